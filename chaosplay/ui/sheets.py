"""What the help, findings, code and tuning dialogs hold."""

import threading
from collections.abc import Iterable
from typing import ClassVar

from rich.syntax import Syntax
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.keys import format_key
from textual.widgets import Static

from chaosplay.errors import InputError
from chaosplay.files import write_text
from chaosplay.model.simulation import Cancelled
from chaosplay.report.code import python_for
from chaosplay.report.draw import scoreboard
from chaosplay.report.draw.bars import LEGEND
from chaosplay.report.draw.cells import Line, side_by_side, wrapped
from chaosplay.report.draw.page import method, outcome_lines
from chaosplay.report.draw.scene import MARKS, Scene
from chaosplay.report.draw.verdicts import check_lines, tuning_lines
from chaosplay.report.tune import Tuning, tune
from chaosplay.scenario.document import Document
from chaosplay.ui.dialogs import Dialog, Sheet, save_prompt

_OUTCOMES = {
    "ok": "the full answer, from the primary",
    "degraded": "a backup's answer, or an open refusal",
    "error": "an exception",
    "rejected": "refused at once by the open breaker",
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
        [
            (
                _WORDS,
                "text",
            )
        ],
        width,
    )
    lines += wrapped(
        [
            piece
            for glyph, role, meaning in LEGEND.values()
            for piece in ((glyph, role), (f" {meaning}   ", "dim"))
        ],
        width,
    )
    return lines + [
        [(f"{MARKS[name]} {name:<9}", name + "!"), (meaning, "text")] for name, meaning in _OUTCOMES.items()
    ]


def findings_lines(scene: Scene, width: int) -> list[Line]:
    result = scene.result
    lines = [*outcome_lines(result, width), []] if result.begun and result.measured_findings else []
    for finding in result.findings:
        lines += [*scoreboard.finding_lines(finding, width, with_evidence=True), []]
    if not result.findings:
        lines += [[("No finding: nothing here shows a fault in this client.", "ok")], []]
    lines += [*scoreboard.worst_case_lines(result), []]
    if checks := scoreboard.gate_checks(scene):
        lines += [
            [("The gate" if result.measured_findings else "The gate, as predicted", "text!")],
            *check_lines(checks, width),
            [],
        ]
    for caution in result.cautions:
        lines += wrapped([(caution, "degraded")], width)
    return lines + wrapped([(method(result), "dim")], width)


class CodeSheet(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "copy", "Copy"),
        Binding("w", "write", "Write to a file"),
        Binding("q,c", "close", "Close"),
    ]

    def __init__(self, document: Document) -> None:
        super().__init__("This client, in plain Python", "y copy · w write to a file")
        self.code = python_for(document.scenario)

    def compose(self) -> ComposeResult:
        theme = "github-dark" if self.app.current_theme.dark else "xcode"
        with self.framed(VerticalScroll()):
            yield Static(
                Syntax(
                    self.code,
                    "python",
                    theme=theme,
                    background_color=self.app.current_theme.background,
                    word_wrap=True,
                )
            )

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.code)
        self.query_one(
            VerticalScroll
        ).border_subtitle = "sent to the terminal's clipboard · w write to a file · esc close"

    def action_write(self) -> None:
        self.app.push_screen(
            save_prompt("Write the code", "client.py", lambda path: write_text(path, self.code))
        )


class TuneSheet(Sheet):
    """Dismissed with True when the user takes the winner."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,a", "apply", "Apply the winner")]

    def __init__(self, document: Document, tier: str | None) -> None:
        super().__init__("What should I set?", self._lines, "enter apply the winner")
        self.tuning: Tuning | None = None
        self._problem, self._stage, self._share, self._left = "", "searching", 0.0, False
        self._thread = threading.Thread(
            target=self._search, args=(document, tier), name="chaosplay-tune", daemon=True
        )

    def on_mount(self) -> None:
        self._thread.start()
        self._ticker = self.set_interval(0.1, self._tick)

    def on_unmount(self) -> None:
        self._left = True

    def _tick(self) -> None:
        if not self._thread.is_alive():
            self._ticker.stop()
        self.fill()

    def _search(self, document: Document, tier: str | None) -> None:
        def progress(stage: str, share: float) -> None:
            if self._left:
                raise Cancelled
            self._stage, self._share = stage, share

        try:
            self.tuning = tune(document, tier, progress)
        except Cancelled:
            pass
        except InputError as error:
            self._problem = str(error)

    def _lines(self, width: int) -> list[Line]:
        if self.tuning:
            return tuning_lines(self.tuning, width)
        if self._problem:
            return wrapped([(self._problem, "degraded")], width)
        done = round(self._share * width)
        doing = (
            "Searching on the model…" if self._stage == "searching" else "Confirming with the real client…"
        )
        return [[(doing, "text")], [("━" * done, "accent"), ("─" * (width - done), "faint")]]

    def action_apply(self) -> None:
        if self.tuning or self._problem:
            self.finish(bool(self.tuning and self.tuning.winner))
