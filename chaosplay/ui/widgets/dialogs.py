"""Small modal screens. Users' text reaches them as Rich Text, never as markup."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeVar

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from chaosplay.errors import InputError
from chaosplay.render.cells import Line
from chaosplay.text import printable
from chaosplay.ui.widgets.canvas import palette_of

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", "Close")]

    def __init__(self, title: str, keys: str = "") -> None:
        super().__init__()
        self._heading, self._keys = title, keys

    def framed(self, frame: Vertical | VerticalScroll) -> Vertical | VerticalScroll:
        frame.add_class("dialog")
        frame.border_title = Text(printable(self._heading))
        frame.border_subtitle = f"{self._keys} · esc close".lstrip(" ·")
        return frame

    def finish(self, result: T | None) -> None:
        # Two keys in quick succession may both ask to close.
        if self.is_active:
            self.dismiss(result)

    def action_close(self) -> None:
        self.finish(None)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.finish(None)


class TextDialog(Dialog[bool]):
    """Lines to read."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,question_mark,enter", "close", "Close")]

    def __init__(self, title: str, draw: Callable[[int], list[Line]], keys: str = "") -> None:
        super().__init__(title, keys)
        self._draw = draw

    def compose(self) -> ComposeResult:
        with self.framed(VerticalScroll()):
            yield Static()

    def on_mount(self) -> None:
        self.fill()

    def on_resize(self) -> None:
        self.fill()

    def fill(self) -> None:
        # The frame, its padding and the scroll bar take five columns.
        width = max(10, min(104, self.app.size.width - 2) - 5)
        for body in self.query(Static):
            body.update(palette_of(self.app).text(self._draw(width)))


class Choice(NamedTuple):
    name: str
    title: str
    note: str


class Picker(Dialog[str]):
    """A list that narrows as the user types, with the highlighted item's note beneath it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", "Previous"),
        Binding("down", "move(1)", "Next"),
        Binding("pageup", "move(-8)", "Page up"),
        Binding("pagedown", "move(8)", "Page down"),
    ]

    def __init__(self, title: str, choices: Sequence[Choice], current: str = "") -> None:
        super().__init__(title, "↑↓ move · enter choose")
        self._choices, self._shown, self._current = choices, list(choices), current

    def compose(self) -> ComposeResult:
        with self.framed(Vertical(id="picker")):
            yield Input(placeholder="type to search", compact=True)
            options = OptionList(compact=True)
            options.can_focus = False
            yield options
            yield Static(id="note")

    def on_mount(self) -> None:
        self.query_one("#picker").styles.height = len(self._choices) + 8
        self._narrow("")

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def _narrow(self, query: str) -> None:
        words = query.lower().split()
        found = [each for each in self._choices if all(word in " ".join(each).lower() for word in words)]
        self._shown = sorted(
            found, key=lambda each: (each.name != query, not all(word in each.name for word in words))
        )
        options, palette = self.query_one(OptionList), palette_of(self.app)
        width = max(len(each.name) for each in self._choices)
        options.set_options(
            Text.assemble(
                (printable(each.name).ljust(width + 2), "bold"),
                printable(each.title or each.note),
                no_wrap=True,
                overflow="ellipsis",
            )
            for each in self._shown
        )
        names = [each.name for each in self._shown]
        start = names.index(self._current) if self._current in names and not words else 0
        options.highlighted = start if names else None
        if not self._shown:
            self.query_one("#note", Static).update(Text("Nothing matches.", palette["dim"]))

    @on(OptionList.OptionHighlighted)
    def _show_note(self, event: OptionList.OptionHighlighted) -> None:
        for choice in self._shown[event.option_index : event.option_index + 1]:
            self.query_one("#note", Static).update(Text(printable(choice.note)))

    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _take(self) -> None:
        at = self.query_one(OptionList).highlighted
        if at is not None:
            self.finish(self._shown[at].name)

    def action_move(self, by: int) -> None:
        options = self.query_one(OptionList)
        if options.highlighted is not None:
            options.highlighted = min(max(0, options.highlighted + by), len(self._shown) - 1)


class Prompt(Dialog[str]):
    """Asks for one line, and stays open with the reason for as long as `accept` raises InputError."""

    def __init__(self, title: str, value: str, accept: Callable[[str], object], hint: str = "") -> None:
        super().__init__(title, "enter confirm")
        self._value, self._accept, self._hint = value, accept, hint

    def compose(self) -> ComposeResult:
        with self.framed(Vertical()):
            yield Input(self._value, compact=True)
            yield Static(Text(self._hint), id="note")

    @on(Input.Submitted)
    def _submit(self, event: Input.Submitted) -> None:
        if not self.is_active:
            return
        try:
            self._accept(event.value.strip())
        except InputError as error:
            self.query_one("#note", Static).update(Text(printable(str(error)), palette_of(self.app)["error"]))
        else:
            self.finish(event.value.strip())


def save_prompt(title: str, name: str, write: Callable[[Path], object], hint: str = "") -> Prompt:
    """Asks before it overwrites."""
    warned = [""]

    def accept(text: str) -> None:
        if not text or "\0" in text:
            raise InputError("Type a file's name.")
        path = Path(os.path.expanduser(text))
        if os.path.isfile(path) and warned[0] != text:
            warned[0] = text
            raise InputError(f"{text} exists. Overwrite it? Enter again overwrites; or change the name.")
        write(path)

    return Prompt(title, name, accept, hint)
