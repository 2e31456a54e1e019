"""The `run` command, which plays a scenario once, before and after a change, or with each library."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import click

from chaosplay.analysis.advised import Run
from chaosplay.analysis.audit.remedies import Remedy
from chaosplay.analysis.audit.users_program import UsersProgram
from chaosplay.analysis.cures.cures import first_cure
from chaosplay.analysis.cures.rehearsal import Rehearsal
from chaosplay.analysis.findings.findings import Cure, figure_of, findings_of
from chaosplay.analysis.gates.limits import checks_so_far
from chaosplay.analysis.patches.one_run import following_the_patch, remedy_for
from chaosplay.cli import options, output
from chaosplay.cli.options import FILE, Adjustments, WithTrailingCommand
from chaosplay.core.errors import INTERRUPTED, InputError
from chaosplay.core.jobs import Progress
from chaosplay.engine.model.cores import usable_cores
from chaosplay.programs.program import Program
from chaosplay.render.canvas.lines import Line, wrapped
from chaosplay.render.reports.described import run_report
from chaosplay.render.reports.export import export, export_animation, is_a_picture, is_svg, pictures_among
from chaosplay.render.reports.formats import report_outputs, write_reports
from chaosplay.render.reports.outputs import RUN_REPORT, SAVED_RUN, Output, check_outputs
from chaosplay.render.reports.page import draw_conclusions, draw_page, draw_run, heading
from chaosplay.render.text.findings import findings_lines
from chaosplay.render.text.remedies import remedy_lines, remedy_sentence
from chaosplay.render.text.settings import describe_changes
from chaosplay.render.views.libraries import draw_libraries
from chaosplay.render.views.scene import Scene
from chaosplay.results.libraries import MISSING, play_each
from chaosplay.results.play import Interrupted, play
from chaosplay.results.result import Result
from chaosplay.results.saved import to_json
from chaosplay.scenario.document import Document

_COMPARED = (
    "requests",
    "ok",
    "amplification",
    "abandoned",
    "mean",
    "p50",
    "p95",
    "p99",
    "max",
    "cost",
    "wasted_cost",
)


@click.command("run", cls=WithTrailingCommand)
@options.scenario()
@options.adjustable
@options.clock("instant; for your program, skip")
@options.program
@click.option("--compare", is_flag=True, help="Run it as it is and with its [fix], and show both.")
@click.option("--cure", is_flag=True, help="Run it as it is and with the first cure, and show both.")
@click.option("--libraries", is_flag=True, help="Play it with every installed client, on one axis.")
@options.reports(".md, .html, .sarif, .svg, .txt, or .json for `chaosplay replay`")
@options.sarif
# A released flag, for what `--report RUN.json` does too.
@click.option("--save", type=FILE, hidden=True)
@options.exports
@click.option("--animate", is_flag=True, help="With --report FILE.svg, write the run as an animation.")
@options.theme
@options.json
def command(
    source: str,
    adjustments: Adjustments,
    clock: str | None,
    program: Program | None,
    compare: bool,
    cure: bool,
    libraries: bool,
    reports: tuple[Path, ...],
    sarif: Path | None,
    save: Path | None,
    exports: tuple[Path, ...],
    animate: bool,
    theme: str | None,
    as_json: bool,
) -> None:
    """Play a scenario with the real client, or with your own program, and print its timeline."""
    if compare and adjustments.fix:
        raise InputError("--compare runs the scenario both without and with its [fix]: leave out --fix.")
    if cure and compare:
        raise InputError("--cure applies the first cure, and --compare the [fix]: give one of the two.")
    pictures = pictures_among(reports, exports)
    exports = tuple(each.path for each in pictures if each.path)
    if animate and not any(map(is_svg, exports)):
        raise InputError("--animate needs a picture to write: add --report FILE.svg.")
    document = adjustments.open(source)
    saved = Output("--save", save, SAVED_RUN)
    outputs = report_outputs([path for path in reports if not is_a_picture(path)], sarif, RUN_REPORT)
    check_outputs([saved, *pictures, *outputs], [document.path, *(program.inputs if program else ())])
    if libraries:
        if compare or cure or program or save or animate:
            raise InputError(
                "--libraries goes with none of --compare, --cure, --save, --animate and your own program."
            )
        if outputs:
            raise InputError("--libraries writes a report only as .svg or .txt. Use --json for its figures.")
        _show_each_library(document, clock, exports, theme, as_json)
        return

    fixed = adjustments._replace(fix=True).open(source) if compare else None
    played = _play_all(document, fixed, cure, clock, program)
    before, run = played.before, played.last
    gate = run.scenario.gate
    scene = Scene(run, run.trace.now, before, gate, checks=checks_so_far(gate, run))
    if not as_json:
        with output.even_if_unread():
            output.show(draw_run(scene, output.width()))
    scene = replace(scene, findings=run.findings)
    with output.even_if_unread():
        if as_json:
            output.show_json(_as_json(played, cure))
        else:
            output.show(draw_conclusions(scene, output.width()))
            if before or (cure and not played.is_interrupted):
                output.show(_what_was_changed(played, document))
    if save:
        saved.write(to_json(run.to_dict()))
    for path in exports:
        if animate and is_svg(path):
            export_animation(run, before, figure_of(before or run), path, dark=theme != "light")
        else:
            export(partial(draw_page, scene), path, dark=theme != "light")
    write_reports(
        outputs, lambda: run_report(scene, source, _change_in_words(played), played.remedy), run.to_dict
    )
    if played.is_interrupted:
        sys.exit(INTERRUPTED)


@dataclass
class _Played:
    """What the command has played: the scenario as it is, and perhaps again with its fix or a cure."""

    runs: list[Run] = field(default_factory=list)
    cure: Cure | None = None
    remedy: Remedy | None = None
    """The change to the user's program that the cure stands for."""
    is_interrupted: bool = False

    @property
    def before(self) -> Run | None:
        return self.runs[0] if len(self.runs) > 1 else None

    @property
    def last(self) -> Run:
        return self.runs[-1]


def _play_all(
    document: Document, fixed: Document | None, cure: bool, clock: str | None, program: Program | None
) -> _Played:
    """Plays the scenario, and then the fixed or the cured one. After Ctrl-C, it keeps what there is."""
    played = _Played()
    try:
        with output.progress_bar() as progress:
            played.runs.append(_play_one(document, clock, program, progress))
            changed = fixed
            if cure and program:
                subject = UsersProgram(document.scenario, program, usable_cores())
                subject.on_progress = progress
                if remedy := remedy_for(subject, document):
                    played.remedy = remedy
                    played.cure = remedy.as_cure()
                    aimed = replace(document, scenario=following_the_patch(document.scenario, remedy))
                    played.runs.append(_play_one(aimed, clock, remedy.program, progress))
            elif cure:
                played.cure = first_cure(played.last.findings)
                changed = document.adjusted(played.cure.edits) if played.cure else None
            if changed:
                played.runs.append(_play_one(changed, clock, program, progress))
    except Interrupted as stop:
        if not stop.result.trace.ended:
            raise
        # Whoever pressed Ctrl-C does not want to wait for cures.
        played.runs.append(Run.of(stop.result, findings_of(stop.result)))
        played.is_interrupted = True
    return played


def _play_one(document: Document, clock: str | None, program: Program | None, progress: Progress) -> Run:
    scenario = document.scenario
    # On any other clock, a busy core could show in the measurement.
    is_instant = clock in (None, "instant") and not (program or scenario.client.sync)
    rehearsal = click.get_current_context().with_resource(Rehearsal(scenario, may_use_cores=is_instant))
    result = play(
        scenario,
        clock,
        name=document.name,
        program=program,
        progress=progress,
        notify=output.notice,
        predicted_elsewhere=rehearsal.prediction if rehearsal.has_begun else None,
    )
    return Run.of(result, rehearsal=rehearsal)


def _what_was_changed(played: _Played, document: Document) -> list[Line]:
    """Returns the lines below the page that name the cure or the fix, or say that there was no cure."""
    before = played.before
    if before is None:
        only_lesser = any(finding.cures for finding in played.last.findings)
        why = " The first finding has none, and the other cures would leave it." if only_lesser else ""
        return wrapped([(f"There is no cure to apply.{why}", "text!")], output.width())
    if played.remedy:
        return [[], *remedy_lines(played.remedy, output.width())]
    if played.cure:
        cured = next(finding for finding in before.findings if finding.cures)
        lines = findings_lines([replace(cured, cures=(played.cure,))], output.width())
        return [[], [("Before the cure, and what was predicted of it:", "text!")], *lines]
    changes = describe_changes(before.scenario, played.last.scenario)
    return wrapped([("The fix: ", "ok!"), (f"{changes}. {document.fix_note}", "text")], output.width())


def _change_in_words(played: _Played) -> str:
    if played.remedy:
        return remedy_sentence(played.remedy)
    if played.before:
        return f"The change: {describe_changes(played.before.scenario, played.last.scenario)}."
    return ""


def _show_each_library(
    document: Document, clock: str | None, exports: tuple[Path, ...], theme: str | None, as_json: bool
) -> None:
    with output.progress_bar() as progress:
        results = list(play_each(document.scenario, clock, document.name, progress))

    def page(width: int) -> list[Line]:
        return [*heading(results[0], width, without="client"), [], *draw_libraries(results, width, 99)]

    with output.even_if_unread():
        if as_json:
            output.show_json(_each_library_as_json(results, document))
        else:
            output.show(page(output.width()))
    for path in exports:
        export(page, path, dark=theme != "light")


def _each_library_as_json(results: Sequence[Result], document: Document) -> dict[str, object]:
    runs = {each.scenario.client.library: Run.of(each, findings_of(each)).to_dict() for each in results}
    return {"version": document.scenario.version, "libraries": runs, "not_installed": MISSING}


def _as_json(played: _Played, cure: bool) -> dict[str, object]:
    """Returns a single run as it is saved, and otherwise a comparison, whose `after` may be None."""
    if not (played.before or cure):
        return played.last.to_dict()
    first, last = played.runs[0], played.last
    change = {
        name: round((getattr(last.summary, name) or 0) - (getattr(first.summary, name) or 0), 6)
        for name in _COMPARED
    }
    comparison: dict[str, object] = {
        "version": first.scenario.version,
        "change": change,
        "before": first.to_dict(),
        "after": last.to_dict() if played.before else None,
    }
    if cure:
        comparison["cure"] = played.cure.to_dict() if played.cure else None
    if played.remedy:
        comparison["diff"] = played.remedy.hunk
    return comparison
