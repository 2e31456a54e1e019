"""The `sweep` command, which draws one key's curve while its points are still being played."""

from functools import partial
from pathlib import Path

import click

from chaosplay.analysis.sweep import Sweep, sweep
from chaosplay.cli import options, output
from chaosplay.cli.options import Adjustments
from chaosplay.core.errors import InputError
from chaosplay.core.jobs import Job
from chaosplay.core.text import plural
from chaosplay.render.canvas.lines import Line
from chaosplay.render.reports.export import export, is_a_picture, pictures_among
from chaosplay.render.reports.outputs import check_outputs
from chaosplay.render.views.curve import sweep_page
from chaosplay.scenario import edits

_MOST_VALUES = 200


@click.command("sweep")
@options.scenario()
@click.argument("key")
@click.argument("given", nargs=-1, metavar="[VALUE]...")
@options.adjustable
@options.reports(".svg or .txt")
@options.exports
@options.theme
@options.json
def command(
    source: str,
    key: str,
    given: tuple[str, ...],
    adjustments: Adjustments,
    reports: tuple[Path, ...],
    exports: tuple[Path, ...],
    theme: str | None,
    as_json: bool,
) -> None:
    """Predict one KEY across values, by default its knob's, and find the cliff."""
    if len(given) > _MOST_VALUES:
        raise InputError(f"{len(given):,} values are more than the limit of {_MOST_VALUES}.")
    if not all(map(is_a_picture, reports)):
        raise InputError("sweep writes a report only as .svg or .txt. Use --json for its figures.")
    document = adjustments.open(source)
    values = [edits.typed_value(key, text) for text in given]
    check_outputs(pictures_among(reports, exports), [document.path])
    job: Job[Sweep] = Job(lambda job: sweep(document, key, values, job.publish, job.heartbeat))

    def so_far() -> list[Line]:
        return sweep_page(job.latest, document.name, output.width()) if job.latest else []

    def state() -> str:
        played = len(job.latest.points) if job.latest else 0
        return f"{plural(played, 'value')} predicted"

    with output.preview(so_far, state) as refresh:
        curve = job.result(refresh)
    with output.even_if_unread():
        if as_json:
            output.show_json(curve.to_dict())
        else:
            output.show(sweep_page(curve, document.name, output.width()))
    for path in (*reports, *exports):
        export(partial(sweep_page, curve, document.name), path, dark=theme != "light")
