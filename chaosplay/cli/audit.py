import contextlib
import shlex
from collections.abc import Callable
from pathlib import Path

import click

from chaosplay.analysis.audit.accept_file import AcceptFile
from chaosplay.analysis.audit.accepted import accept, updated
from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.setup import Setup
from chaosplay.analysis.patches.mending import cure
from chaosplay.cli import options, output
from chaosplay.cli.options import FILE, Adjustments, WithTrailingCommand
from chaosplay.cli.screen import open_app, require_terminal
from chaosplay.core.clock.spec import REAL, SKIP
from chaosplay.core.errors import InputError
from chaosplay.core.jobs import Job
from chaosplay.core.text import plural
from chaosplay.programs.program import Program
from chaosplay.render.reports.audit import audit_json, audit_junit, twin_document
from chaosplay.render.reports.card import draw_card
from chaosplay.render.reports.described import audit_report
from chaosplay.render.reports.formats import report_outputs, write_reports
from chaosplay.render.reports.outputs import (
    ACCEPTED,
    AUDIT_REPORT,
    JUNIT,
    PATCH,
    PATCH_HEADING,
    TWIN,
    Output,
    check_outputs,
)
from chaosplay.scenario import presets
from chaosplay.scenario.saving import to_toml


@click.command("audit", cls=WithTrailingCommand)
@options.scenario(required=False)
@options.program
@options.limit("Fail a call that takes longer.")
@click.option("--strict", is_flag=True, help="Fail on a warning too.")
@click.option("--accept", "accepted", type=FILE, metavar="FILE", help="Let the failures that it lists pass.")
@click.option("--update", is_flag=True, help="Write the --accept file from this audit, and keep its reasons.")
@click.option(
    "--only", multiple=True, metavar="NAME", help="Play just this incident, with no worst cases or twin."
)
@click.option("--incidents", type=FILE, metavar="FOLDER", help="Play this folder's scenario files too.")
@click.option(
    "--tools",
    multiple=True,
    metavar="NAME",
    help="Have the provider call this tool of yours. It really runs.",
)
@click.option(
    "--jobs", type=click.IntRange(1, 32), metavar="N", help="Runs at a time. Default: one a core, up to 8."
)
@click.option("--clock", type=click.Choice(["skip", "real"]), help="Default: skip.")
@click.option(
    "--cold", is_flag=True, help="Start every run afresh, and none as a fork that has imported its libraries."
)
@click.option(
    "--patch",
    type=FILE,
    metavar="FILE",
    help="Write a diff that mends what it can, as tried on your program.",
)
@click.option(
    "--save-twin",
    type=FILE,
    metavar="FILE",
    help="Write the client that behaves like the program, as a scenario.",
)
@options.reports()
@options.sarif
@click.option("--junit", type=FILE, metavar="FILE", help="Write JUnit XML here.")
@click.option("--app", is_flag=True, help="Open the report as a screen, where enter drops into an incident.")
@options.adjustable
@options.theme
@options.json
def command(
    source: str | None,
    program: Program | None,
    limit: float | None,
    assume: str | None,
    strict: bool,
    accepted: Path | None,
    update: bool,
    only: tuple[str, ...],
    incidents: Path | None,
    tools: tuple[str, ...],
    jobs: int | None,
    clock: str | None,
    cold: bool,
    patch: Path | None,
    save_twin: Path | None,
    reports: tuple[Path, ...],
    sarif: Path | None,
    junit: Path | None,
    app: bool,
    adjustments: Adjustments,
    theme: str | None,
    as_json: bool,
) -> None:
    """Play every incident against your program. With none, against a SCENARIO's client."""
    document = adjustments.open(source)
    if not program and (tools or save_twin or patch):
        raise InputError(
            "--tools, --patch and --save-twin are for your own program. Name it after --, or with --client."
        )
    if update and not accepted:
        raise InputError("--update writes the file that --accept names: add --accept FILE.")
    setup = Setup(
        document.scenario,
        program,
        limit=limit,
        assume=assume,
        strict=strict,
        only=only,
        incidents=incidents,
        tools=tools,
        jobs=jobs,
        clock=REAL if clock == "real" else SKIP,
        cold=cold,
        wants_a_patch=bool(patch),
        wants_a_twin=bool(save_twin),
    )
    # A notice would be written over the app's screen.
    notify = (lambda news: None) if app else output.notice
    audit = setup.audit(notify)
    report_files = report_outputs(reports, sarif, AUDIT_REPORT)
    outputs = (
        Output("--junit", junit, JUNIT),
        Output("--save-twin", save_twin, TWIN),
        Output("--patch", patch, PATCH),
    )
    accept_file = Output("--accept", accepted, ACCEPTED)
    inputs = [
        *(program.inputs if program else ()),
        document.path,
        *(presets.in_folder(incidents) if incidents else ()),
    ]
    check_outputs([accept_file, *report_files, *outputs], inputs)
    known = AcceptFile.open(accepted, to_update=update) if accepted else None
    if app:
        require_terminal(instead="audit")
    if program:
        runs = f"about {audit.runs_for_a_site} times for each place that calls a model"
        manner = "one at a time" if setup.runs_at_a_time == 1 else f"{setup.runs_at_a_time} at a time"
        output.notice(f"Running {program.label} {runs}, {manner}. {program.side_effects}")

    def finish(audit: Audit) -> None:
        # Cures are judged by the verdicts as they are, so those come before any is accepted.
        cure(audit, wants_a_patch=bool(patch))
        if known and update:
            _update(audit, AcceptFile.open(known.path, to_update=True), accept_file, notify)
        elif known:
            accept(audit, known.entries)

    job: Job[Audit] = Job(lambda job: audit.run(finish))

    def end() -> None:
        audit.subject.stop()
        job.done.wait(10)

    try:
        if app:
            _open_screen(audit, job, theme, end)
        else:
            with output.preview(lambda: draw_card(audit, output.width()), audit.state) as refresh:
                job.result(refresh)
    finally:
        end()
    if job.error:
        raise job.error
    if not audit.is_done:
        raise KeyboardInterrupt
    with output.exiting_with(audit.exit_status):
        try:
            if as_json:
                output.show_json(audit_json(audit))
            else:
                output.show(draw_card(audit, output.width()))
        finally:
            _write(audit, *outputs)
            write_reports(report_files, lambda: audit_report(audit, inputs), lambda: audit_json(audit))


def _update(audit: Audit, known: AcceptFile, file: Output, notify: Callable[[str], object]) -> None:
    """Rewrites the `--accept` file, and judges the audit by what it then holds."""
    update = updated(audit, known)
    file.write(update.text)
    accept(audit, update.entries)
    unexplained = sum(not entry.reason for entry in update.entries.values())
    to_do = f" Fill in {plural(unexplained, 'empty reason')}: an entry accepts nothing without one."
    entries = plural(len(update.entries), "entry", "entries")
    notify(f"Wrote {file.path}, with {entries}.{to_do if unexplained else ''}")


def _open_screen(audit: Audit, job: Job[Audit], theme: str | None, end: Callable[[], None]) -> None:
    from chaosplay.ui.app import ChaosApp
    from chaosplay.ui.audit.screen import AuditScreen

    with contextlib.suppress(SystemExit):
        open_app(ChaosApp(AuditScreen(audit, job), theme), on_hangup=end)


def _write(audit: Audit, junit: Output, twin: Output, patch: Output) -> None:
    if patch.path and audit.patch:
        # Both tools pass over text that comes before the first file.
        patch.write(f"{PATCH_HEADING}.\n\n{audit.patch.diff}" if audit.patch.diff else "")
        if audit.patch.diff:
            output.notice(f"Wrote {patch.path}. To apply it: git apply {shlex.quote(str(patch.path))}")
    if junit.path:
        junit.write(audit_junit(audit))
    if twin.path and audit.twin:
        twin.write(to_toml(twin_document(audit, audit.twin)))
    elif twin.path:
        output.notice(f"No twin fits this program, so {twin.path} was not written.")
