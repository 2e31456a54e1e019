"""What the help and findings dialogs hold."""

from collections.abc import Iterable
from itertools import chain

from textual.binding import Binding, BindingType
from textual.keys import format_key

from chaosplay.render import scoreboard
from chaosplay.render.advice import findings_lines
from chaosplay.render.bars import LEGEND
from chaosplay.render.cells import Line, side_by_side, wrapped
from chaosplay.render.page import method, outcome_lines
from chaosplay.render.scene import MARKS, Scene
from chaosplay.render.verdicts import check_lines

_OUTCOMES = {
    "ok": "the full answer, from the primary",
    "degraded": "a backup's answer, or an open refusal",
    "error": "an exception",
    "rejected": "the open breaker refused its last try",
    "wrong": "no exception, and no full answer",
    "hung": "nothing, by the horizon",
}
_WORDS = (
    "A call is what your code makes; an attempt is one try; a request is an attempt that reached the "
    "server. ×9 counts a call's requests."
)
_KEY_NAMES = {"pageup": "pgup", "pagedown": "pgdn", "escape": "esc", "enter": "enter", "space": "space"}


def key_name(binding: Binding) -> str:
    key = binding.key.split(",")[0]
    return _KEY_NAMES.get(key) or format_key(key)


def help_lines(about: Line, groups: dict[str, Iterable[BindingType]], width: int) -> list[Line]:
    lines = [*wrapped(about, width), []] if about else []
    for title, bindings in groups.items():
        keys = [each for each in bindings if isinstance(each, Binding) and each.description]
        rows = [[(f"{key_name(each):>7} ", "accent!"), (each.description, "text")] for each in keys]
        lines.append([(title, "text!")])
        if width >= 90 and max(len(each.description) for each in keys) <= width // 2 - 9:
            lines += side_by_side(rows[: (len(rows) + 1) // 2], rows[(len(rows) + 1) // 2 :], width // 2)
        else:
            lines += [line for row in rows for line in wrapped(row, width, indent=8)]
        lines.append([])
    lines.append([("Reading the timeline", "text!")])
    lines += wrapped(
        [(_WORDS, "text")],
        width,
    )
    legend = [[(glyph, role), (f" {meaning}   ", "dim")] for glyph, role, meaning in LEGEND.values()]
    lines += wrapped([*chain(*legend)], width)
    return lines + [
        [(f"{MARKS[name]} {name:<9}", name + "!"), (meaning, "text")] for name, meaning in _OUTCOMES.items()
    ]


def details_lines(scene: Scene, width: int) -> list[Line]:
    result = scene.result
    lines = [*outcome_lines(result, width), []] if result.begun and result.is_measured else []
    lines += [*findings_lines(scene.findings, width), []]
    if not scene.findings:
        lines += [[("No finding: nothing here shows a fault in this client.", "ok")], []]
    lines += [*scoreboard.worst_case_lines(result), []]
    if checks := scoreboard.gate_checks(scene):
        heading = "The gate" if result.is_measured else "The gate, as predicted"
        lines += [[(heading, "text!")], *check_lines(checks, width), []]
    for caution in result.cautions:
        lines += wrapped([(caution, "degraded")], width)
    return lines + wrapped([(method(result), "dim")], width)
