"""Each kind of slide, as lines."""

from chaosplay.render import scoreboard, story
from chaosplay.render.cells import Line, centred, fitted, progress_line, wrapped
from chaosplay.render.crowd import draw_crowd
from chaosplay.render.details import content_lines
from chaosplay.render.headline import LargeFigure, in_large_digits, main_figures
from chaosplay.render.lanes import draw_lanes, lanes_fit
from chaosplay.render.scene import MARKS, Scene, Viewport
from chaosplay.render.settings import describe_changes
from chaosplay.results.result import Result
from chaosplay.scenario.document import Document
from chaosplay.text import plural, seconds

_TEXT_WIDTH = 88


def _paragraph(line: Line, width: int) -> list[Line]:
    return [centred(row, width) for row in wrapped(line, min(width - 2, _TEXT_WIDTH))]


def _in_the_middle(lines: list[Line], height: int) -> list[Line]:
    if len(lines) > height:
        lines = [line for line in lines if line]
    return [[]] * max(0, (height - len(lines)) // 2) + lines


def question_slide(document: Document, width: int, height: int) -> list[Line]:
    """The set-up and one question. The title and the note would give the answer away."""
    inner = min(width - 4, 72)
    facts: list[Line] = []
    for name, phrase in story.set_up(document.scenario).items():
        for row, line in enumerate(wrapped([(phrase, "text!")], inner - 10)):
            facts.append(fitted([(f"{'' if row else name:<10}", "accent!"), *line], inner))
        facts.append([])
    rows = wrapped([(story.question(document.scenario), "accent*")], inner - 6)
    banner = [[("", "text")], *rows, [("", "text")]]
    asked = [[("".join(text for text, _ in row).center(inner), "accent*")] for row in banner]
    return _in_the_middle([centred(line, width) if line else [] for line in (*facts, [], *asked)], height)


def run_slide(scene: Scene, heading: Line, width: int, height: int) -> list[Line]:
    if lanes_fit(scene, height - 4):
        top = [*wrapped(heading, width)[:3], []]
        return top + draw_lanes(scene, Viewport(), width, max(1, height - len(top)), headline=True).lines
    summary = scene.result.summary
    tally = f" {plural(summary.requests, 'request')} · {summary.ok:,} of {summary.calls:,} answered "
    top = wrapped(heading[:2], width)[:2]
    crowd = draw_crowd(scene, Viewport(), width, max(1, height - len(top) - 1))
    return [*top, *crowd.lines, centred([(tally, "text*")], width)]


def result_slide(result: Result, width: int, height: int) -> list[Line]:
    misses = result.misses

    def prediction(figure: LargeFigure) -> list[Line]:
        mark = (" ✗", "error!") if figure.name in (misses or ()) else (" ✓" * (misses is not None), "text!")
        expected = f"predicted {scoreboard.predicted(result, figure.name)}"
        return [[(expected, "model!"), mark]]

    lines = [*in_large_digits(main_figures(result, result.trace.now), prediction, width, tall=True), []]
    if result.trace.ended:
        lines += [*_paragraph([(story.what_happened(result), "text!")], width), []]
    if wrong := next((call for call in result.calls if call.outcome == "wrong"), None):
        inner = min(width - 2, 96)
        lines += [
            centred(fitted(line, inner), width) for line in content_lines(wrong, result.scenario, inner)
        ]
    else:
        lines += _paragraph([(result.scenario.note, "text")], width)
    return _in_the_middle(lines, height)


def finishing_slide(share: float, width: int, height: int) -> list[Line]:
    """Partial counts in large digits would pass for the result."""
    bar = progress_line(share, min(40, width - 2))
    return _in_the_middle(
        [centred([("Finishing the run…", "text!")], width), [], centred(bar, width)], height
    )


def fix_heading(document: Document, before: Result, after: Result) -> Line:
    changes = describe_changes(before.scenario, after.scenario)
    advice, _, cost = document.fix_note.partition(". ")
    if not advice:
        return [(" The fix ", "ok*"), (f" {changes}", "ok!")]
    details = f"{cost} ({changes})".lstrip()
    return [(" The fix ", "ok*"), (f" {advice.rstrip('.')}. ", "ok!"), (details, "dim")]


def gain_slide(document: Document, before: Result, after: Result, width: int, height: int) -> list[Line]:
    def change(figure: LargeFigure) -> tuple[str, str]:
        was, now = (getattr(each.summary, figure.name) for each in (before, after))
        complete = after.complete and before.complete
        return scoreboard.difference(figure.name, was, now) if complete else ("…", "dim")

    def beside_before(figure: LargeFigure) -> list[Line]:
        (text, role), was = (
            change(figure),
            scoreboard.shown(figure.name, getattr(before.summary, figure.name)),
        )
        return [[(f"was {was}", "text")], [(text, role + "!")]]

    figures = [each._replace(role=change(each)[1].replace("dim", "text")) for each in main_figures(after)]
    lines = [*in_large_digits(figures, beside_before, width, tall=True), []]
    lines += [*_paragraph(fix_heading(document, before, after), width), []]
    if after.trace.ended:
        outcomes = [
            (f"{MARKS[name]} {count:,} {story.OUTCOME_PHRASES[name]}  ", name + "!")
            for name, count in after.summary.outcomes.items()
        ]
        worst = [(f"worst case, whatever the provider does: {seconds(after.worst_case.any)}", "dim")]
        lines += [centred(outcomes, width), centred(worst, width)]
    return _in_the_middle(lines, height)


def end_slide(documents: list[Document], width: int, height: int) -> list[Line]:
    inner = min(width - 2, _TEXT_WIDTH)
    lines: list[Line] = [[("Take it home", "accent!")], []]
    for document in documents:
        lesson = f" {document.fix_note.partition('. ')[0].rstrip('.')}." if document.fix_note else ""
        title = (document.scenario.title or document.name).rstrip(".")
        lines += wrapped([(f"{title}.", "text!"), (lesson, "text")], inner, indent=2)
    lines += [
        [],
        [("chaosplay budget --timeout 30 --limit 60", "accent!"), ("   your own worst case", "dim")],
    ]
    code = f"chaosplay code {documents[-1].name}{' --fix' * documents[-1].has_fix}"
    lines.append([(code, "accent!"), ("   as plain Python", "dim")])
    return _in_the_middle([centred(fitted(line, inner), width) if line else [] for line in lines], height)
