"""An audit's report card: the sites, the problems, and then the grid of incidents."""

import math

from rich.cells import cell_len

from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.problems import Problem
from chaosplay.analysis.audit.rows import Cell, Row
from chaosplay.core.text import printable
from chaosplay.programs.credentials import MASK
from chaosplay.render.canvas.lines import Line, fit, fitted, indented, side_by_side, spaces, width_of, wrapped
from chaosplay.render.text import audit as words
from chaosplay.render.text.remedies import hunk_lines
from chaosplay.render.views.bars import COUNTS, Painter
from chaosplay.render.views.scene import Scale

HEADING: Line = [(f"{'':5}{'incident':<13}requests{'time':>11}", "dim")]
# By verdict: its word in a row, that word's role, and the role of the incident's name.
_LOOKS = {
    "pass": ("pass", "ok!", "text"),
    "warn": ("warn", "degraded!", "text"),
    "fail": ("FAIL", "error!", "text!"),
    "accepted": ("acc.", "accent!", "text"),
    "unjudged": ("?", "degraded!", "text"),
    "skipped": ("skip", "dim!", "text"),
    None: ("…", "faint!", "faint"),
}
_IN_THE_GRID = {"pass": ("✓", "ok"), "skipped": ("-", "faint")}
_SITE_HEADINGS = ("site", "", "timeout", "tries", "worst case")
_WIDEST_ROW, _GAP = 60, 2
_NAME, _COLUMN = 19, 5
_INDENT = 5


def draw_card(audit: Audit, width: int) -> list[Line]:
    parts = [
        [_title(audit, width), *doubt_lines(audit, width)],
        site_lines(audit, width),
        *(problem_lines(audit, each, width) for each in words.problems_in_order(audit)),
        _grid(audit, width) if len(audit.sites) > 1 else _table(audit, width),
        summary_lines(audit, width),
        wrapped(words.tally(audit), width),
    ]
    return [line for part in parts if part for line in (*part, [])][:-1]


def _title(audit: Audit, width: int) -> Line:
    verdict = words.headline(audit)
    name = [("audit ", "accent!"), (printable(words.label_of(audit)), "text!")]
    return fitted([*fitted(name, max(20, width - width_of(verdict) - 1)), spaces(1), *verdict], width)


def site_lines(audit: Audit, width: int) -> list[Line]:
    if not audit.sites:
        return []
    rows = [[printable(text) for text in words.site_cells(audit, site)] for site in audit.sites]
    widths = [max(map(cell_len, column)) + _GAP for column in zip(_SITE_HEADINGS, *rows, strict=True)]
    if 2 + sum(widths) > width + _GAP:
        return [
            line
            for site, row in zip(audit.sites, rows, strict=True)
            for line in _site_in_words(words.mark_of(site), row, width)
        ]
    heading = "".join(fit(text, each) for text, each in zip(_SITE_HEADINGS, widths, strict=True))
    lines: list[Line] = [[(f"  {heading}".rstrip(), "dim")]]
    roles = ("text!", "dim", "text", "text", "text!")
    for site, row in zip(audit.sites, rows, strict=True):
        cells = [(fit(text, each), role) for text, each, role in zip(row, widths, roles, strict=True)]
        lines.append(fitted([(f"{words.mark_of(site)} ", "accent!"), *cells], width))
    return lines


def _site_in_words(mark: str, row: list[str], width: int) -> list[Line]:
    """Shows a site where the terminal is too narrow for a table."""
    place, function, timeout, tries, worst = row
    said = f"timeout {timeout}; tries: {tries}" + (f"; worst case {worst}" if worst else "")
    return [
        fitted([(f"{mark} ", "accent!"), (place, "text!"), (f"  {function}", "dim")], width),
        *wrapped([(f"  {said}", "text")], width, indent=2),
    ]


def problem_lines(audit: Audit, problem: Problem, width: int) -> list[Line]:
    verdict = audit.verdict_of(problem)
    word, role, _ = _LOOKS[verdict]
    marks = "".join(f"{words.mark_of(site)} " for site in problem.sites if len(audit.sites) > 1)
    place = f"{printable(str(problem.cause.place))}  " if problem.cause.place else ""
    worst = problem.signs[0]
    what = [(f"{word} ", role), (marks, "accent!"), (place, "text!"), (printable(problem.cause.what), "text")]
    seen_in = words.incidents_of(problem)
    if excuse := words.why_only_a_warning(audit, worst.cell):
        seen_in += f"; it {excuse}"
    lines = wrapped([*what, (f" ({seen_in}) [{problem.cause.id}]", "dim")], width, _INDENT)
    if standing := words.standing_sentence(audit, problem):
        lines += wrapped([spaces(_INDENT), (standing, role)], width, _INDENT)
    if verdict == "accepted" and not audit.patch:
        return lines
    cure = (
        printable(words.cure_sentence(worst, problem)),
        "ok" if worst.finding.cures or problem.remedy else "dim",
    )
    lines += wrapped([spaces(_INDENT), cure], width, _INDENT)
    lines += indented(hunk_lines(problem.remedy), _INDENT) if problem.remedy else []
    if problem is words.problems_in_order(audit)[0]:
        # It is never wrapped, so that it can be pasted.
        lines.append([spaces(_INDENT), (f"$ {printable(audit.command_for(worst.cell))}", "accent")])
        if MASK in audit.command_for(worst.cell):
            note = f"Put your own value back in place of {MASK}. chaosplay never shows one."
            lines += wrapped([spaces(_INDENT), (note, "dim")], width, _INDENT)
    return lines


def _in_columns(heading: Line, rows: list[Line], each: int, width: int) -> list[Line]:
    count = max(1, min((width + _GAP) // (each + _GAP), math.ceil(len(rows) / 8)))
    height = math.ceil(len(rows) / count)
    lines: list[Line] = []
    for at in range(count):
        column = [fitted(line, each) for line in (heading, *rows[at * height : (at + 1) * height])]
        lines = side_by_side(lines, column, at * (each + _GAP))
    return lines


def _grid(audit: Audit, width: int) -> list[Line]:
    heading = [spaces(_NAME), ("".join(fit(words.mark_of(site), _COLUMN) for site in audit.sites), "accent!")]
    rows = [grid_line(audit, row) for row in audit.rows]
    return _in_columns(heading, rows, min(width, _NAME + _COLUMN * len(audit.sites)), width)


def grid_line(audit: Audit, row: Row) -> Line:
    line = [(fit(printable(row.incident.name), _NAME), _LOOKS[row.verdict][2])]
    for site in audit.sites:
        verdict = row.at(site).verdict
        word, role = _IN_THE_GRID.get(verdict or "", _LOOKS[verdict][:2])
        line.append((fit(word, _COLUMN), role))
    return line


def _table(audit: Audit, width: int) -> list[Line]:
    has_two_columns = width >= 80 and len(audit.rows) > 8
    each = min(_WIDEST_ROW, (width - _GAP) // 2 if has_two_columns else width)
    rows = [cell_line(audit, row.worst, each) for row in audit.rows]
    lines = _in_columns(HEADING, rows, each, width if has_two_columns else each)
    if any(mark in text for line in lines for text, _ in line for mark in COUNTS.strip()):
        lines += wrapped(
            [("A raised digit counts the requests that are too close to draw apart.", "dim")], width
        )
    return lines


def cell_line(audit: Audit, cell: Cell, width: int) -> Line:
    word, role, role_of_the_name = _LOOKS[cell.verdict]
    line = [(f"{word:<4} ", role), (fit(cell.incident.name, 18), role_of_the_name)]
    requests = cell.result.summary.requests if cell.result else ""
    if cell.verdict == "unjudged":
        return fitted([*line, (f"{requests:>3}", "text"), (" not judged", "degraded")], width)
    if cell.result is None:
        room = width - width_of(line)
        return fitted([*line, (f" {cell.reason}" if len(cell.reason) < room else "", "dim")], width)
    if excuse := words.why_only_a_warning(audit, cell):
        begins = [line[0], (f"{printable(cell.incident.name)} {words.brief_time(cell)}: ", "text")]
        return fitted(
            [*begins, (excuse if width_of(begins) + len(excuse) <= width else "see --assume any", "dim")],
            width,
        )
    line.append((f"{requests:>3}{words.brief_time(cell):>11} ", "text"))
    call = max(cell.result.calls, key=lambda each: each.duration or 0)
    # Each row has a scale of its own, of at least two seconds.
    end = call.start + max(2.0, 1.001 * (call.duration or 0))
    painter = Painter(Scale(call.start, end, max(0, width - width_of(line))), cell.result.trace.now)
    return fitted(line + painter.call(call, part=range(len(call.attempts))).line(), width)


def doubt_lines(audit: Audit, width: int) -> list[Line]:
    return [line for each in words.doubt_sentences(audit) for line in wrapped([(each, "degraded!")], width)]


def summary_lines(audit: Audit, width: int) -> list[Line]:
    lines: list[Line] = []
    sentences = {
        "skipped": words.skipped_sentence(audit),
        "worst case": words.worst_case_sentence(audit),
        "twin": words.twin_sentence(audit),
        "patch": words.patch_sentence(audit),
    }
    for name, sentence in sentences.items():
        if sentence:
            lines += wrapped([(f"{name:<12}", "dim"), (sentence, "text")], width, indent=12)
    for caution in (*words.stale_sentences(audit), *audit.cautions()):
        lines += wrapped([(caution, "degraded")], width)
    return lines
