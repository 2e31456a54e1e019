"""The `tune` command, which prints the winning change and the `check` command that tries it."""

import shlex

import click

from chaosplay.analysis.cures.tune import Tuning, tune
from chaosplay.cli import options, output
from chaosplay.cli.options import Adjustments
from chaosplay.core.jobs import Job
from chaosplay.core.text import printable
from chaosplay.render.text.tuning import starting_lines, tuning_lines


@click.command("tune")
@options.scenario()
@options.adjustable
@options.tier
@options.json
def command(source: str, adjustments: Adjustments, tier: str | None, as_json: bool) -> None:
    """Search for the smallest change to the client that meets a scenario's [gate]."""
    job = Job[Tuning](lambda job: tune(adjustments.open(source), tier, job.report, job.publish))
    if not as_json:
        with output.progress_bar() as progress:
            as_it_is = job.first_estimate(progress).tried[0]
        with output.even_if_unread():
            output.show(starting_lines(as_it_is, output.width()))
    with output.progress_bar() as progress:
        tuning = job.result(progress)
    lines = tuning_lines(tuning, output.width())
    if tuning.winner and tuning.winner.proposal.edits:
        tuned = Adjustments((*adjustments.assignments, *tuning.winner.proposal.edits), adjustments.fix, None)
        words = ["chaosplay", "check", source, *tuned.words()]
        if adjustments.seed is not None:
            words += ["--seed", str(adjustments.seed)]
        if tier:
            words += ["--tier", tier]
        lines += [[], [("Try them with:", "text")], [(f"  {printable(shlex.join(words))}", "accent")]]
    with output.exiting_with(0 if tuning.winner else 1):
        if as_json:
            output.show_json(tuning.to_dict())
        else:
            output.show(lines)
