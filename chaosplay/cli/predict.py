from dataclasses import asdict

import click

from chaosplay.cli import output
from chaosplay.cli.options import Adjustments, adjustable, json_option, scenario_argument
from chaosplay.model.predictor import predict
from chaosplay.report.draw.page import draw_page
from chaosplay.report.draw.scene import Scene
from chaosplay.report.result import Result


@click.command("predict")
@scenario_argument()
@adjustable
@json_option
def command(source: str, adjustments: Adjustments, as_json: bool) -> None:
    """Print what the model expects, with no server and no client library."""
    document = adjustments.open(source)
    scenario = document.scenario
    with output.progress_bar() as progress:
        prediction = predict(scenario, on_progress=lambda share: progress("predicting", share))
    result = Result(scenario, prediction=prediction, name=document.name)
    if as_json:
        output.show_json(
            {
                "version": scenario.version,
                "scenario": scenario.to_dict(),
                "prediction": prediction.to_dict(),
                "findings": [asdict(finding) for finding in result.findings],
            }
        )
    else:
        output.show(draw_page(Scene(result, limits=scenario.gate), output.width()))
