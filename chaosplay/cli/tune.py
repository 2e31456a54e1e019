import shlex

import click

from chaosplay.cli import output
from chaosplay.cli.options import Adjustments, adjustable, json_option, scenario_argument, tier_option
from chaosplay.report.draw.verdicts import tuning_lines
from chaosplay.report.tune import tune
from chaosplay.text import printable


@click.command("tune")
@scenario_argument()
@adjustable
@tier_option
@json_option
def command(source: str, adjustments: Adjustments, tier: str | None, as_json: bool) -> None:
    """Search for the timeout, retries and deadline that meet a scenario's [gate]."""
    with output.progress_bar() as progress:
        tuning = tune(adjustments.open(source), tier, progress)
    lines = tuning_lines(tuning, output.width())
    if tuning.winner:
        tuned = Adjustments((*adjustments.assignments, *tuning.winner.assignments), adjustments.fix, None)
        words = ["chaosplay", "check", source, *tuned.words(), *(["--tier", tier] if tier else [])]
        lines += [[], [("Try them with:", "text")], [(f"  {printable(shlex.join(words))}", "accent")]]
    with output.exiting_with(0 if tuning.winner else 1):
        if as_json:
            output.show_json(tuning.to_dict())
        else:
            output.show(lines)
