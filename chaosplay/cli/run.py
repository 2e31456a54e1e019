import sys
from pathlib import Path

import click

from chaosplay.cli import output
from chaosplay.cli.options import (
    Adjustments,
    adjustable,
    client_option,
    clock_option,
    json_option,
    scenario_argument,
)
from chaosplay.errors import InputError
from chaosplay.report.draw.cells import wrapped
from chaosplay.report.draw.page import draw_page, export
from chaosplay.report.draw.scene import Scene
from chaosplay.report.measure import Interrupted, measure
from chaosplay.report.result import Result
from chaosplay.report.saved import save_run
from chaosplay.report.settings import describe_changes

_FILE = click.Path(path_type=Path)


@click.command("run")
@scenario_argument()
@adjustable
@clock_option("instant")
@client_option
@click.option("--compare", is_flag=True, help="Run it as it is and with its [fix], and show both.")
@click.option("--save", type=_FILE, metavar="RUN.json", help="Save the run, for `chaosplay replay`.")
@click.option(
    "--export",
    "exports",
    type=_FILE,
    multiple=True,
    metavar="FILE",
    help="Write the timeline: SVG if FILE ends in .svg, else text.",
)
@json_option
def command(
    source: str,
    adjustments: Adjustments,
    clock: str | None,
    client: str | None,
    compare: bool,
    save: Path | None,
    exports: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Play a scenario with the real client, and print its timeline beside the prediction."""
    if compare and adjustments.fix:
        raise InputError("--compare runs the scenario both without and with its [fix]: leave out --fix.")
    documents = [adjustments.open(source)]
    if compare:
        documents.append(Adjustments(adjustments.assignments, True, adjustments.seed).open(source))
    results: list[Result] = []
    interrupted = False
    try:
        with output.progress_bar() as progress:
            for document in documents:
                results.append(
                    measure(document.scenario, clock, name=document.name, client=client, progress=progress)
                )
    except Interrupted as stop:
        if not stop.result.trace.ended:
            raise
        results.append(stop.result)
        interrupted = True
    *earlier, result = results
    scene = Scene(result, result.trace.now, earlier[0] if earlier else None, result.scenario.gate)
    if as_json:
        output.show_json(_comparison(earlier[0], result) if earlier else result.to_dict())
    else:
        output.show(draw_page(scene, output.width()))
        if earlier:
            changes = describe_changes(earlier[0].scenario, result.scenario)
            output.show(
                wrapped(
                    [("The fix: ", "ok!"), (f"{changes}. {documents[0].fix_note}", "text")], output.width()
                )
            )
    if save:
        save_run(result, save)
    for path in exports:
        export(scene, path)
    if interrupted:
        sys.exit(130)


def _comparison(before: Result, after: Result) -> dict[str, object]:
    one, other = before.summary, after.summary
    figures = ("requests", "ok", "amplification", "abandoned", "mean", "p50", "p95", "p99", "max")
    change = {name: round((getattr(other, name) or 0) - (getattr(one, name) or 0), 6) for name in figures}
    return {
        "version": before.scenario.version,
        "change": change,
        "before": before.to_dict(),
        "after": after.to_dict(),
    }
