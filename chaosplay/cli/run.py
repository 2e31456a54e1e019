import sys
from pathlib import Path

import click

from chaosplay.advice.run import Run
from chaosplay.cli import options, output
from chaosplay.cli.options import FILE, Adjustments
from chaosplay.errors import InputError
from chaosplay.render.cells import wrapped
from chaosplay.render.page import draw_page, export
from chaosplay.render.scene import Scene
from chaosplay.render.settings import describe_changes
from chaosplay.results.play import Interrupted, play
from chaosplay.results.result import Result


@click.command("run")
@options.scenario()
@options.adjustable
@options.clock("instant")
@options.client
@click.option("--compare", is_flag=True, help="Run it as it is and with its [fix], and show both.")
@click.option("--save", type=FILE, metavar="RUN.json", help="Save the run, for `chaosplay replay`.")
@click.option(
    "--export",
    "exports",
    type=FILE,
    multiple=True,
    metavar="FILE",
    help="Write the timeline: SVG if FILE ends in .svg, else text.",
)
@options.json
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
        documents.append(adjustments._replace(fix=True).open(source))
    results: list[Result] = []
    interrupted = False
    try:
        with output.progress_bar() as progress:
            for document in documents:
                results.append(
                    play(document.scenario, clock, name=document.name, function=client, progress=progress)
                )
    except Interrupted as stop:
        if not stop.result.trace.ended:
            raise
        results.append(stop.result)
        interrupted = True
    *earlier, result = results
    scene = Scene(result, result.trace.now, earlier[0] if earlier else None, result.scenario.gate)
    if as_json:
        output.show_json(_comparison(earlier[0], result) if earlier else Run.of(result).to_dict())
    else:
        output.show(draw_page(scene, output.width()))
        if earlier:
            changes = describe_changes(earlier[0].scenario, result.scenario)
            said = [("The fix: ", "ok!"), (f"{changes}. {documents[0].fix_note}", "text")]
            output.show(wrapped(said, output.width()))
    if save:
        Run.of(result).save(save)
    for path in exports:
        export(scene, path)
    if interrupted:
        sys.exit(130)


def _comparison(before: Result, after: Result) -> dict[str, object]:
    one, other = before.summary, after.summary
    figures = ("requests", "ok", "amplification", "abandoned", "mean", "p50", "p95", "p99", "max")
    change = {name: round((getattr(other, name) or 0) - (getattr(one, name) or 0), 6) for name in figures}
    runs = {"before": Run.of(before).to_dict(), "after": Run.of(after).to_dict()}
    return {"version": before.scenario.version, "change": change, **runs}
