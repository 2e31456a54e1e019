"""The knob panel has one row a setting. Arrows turn it through sensible values; typing sets an exact one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple, Protocol

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from chaosplay.core.errors import InputError
from chaosplay.core.text import plural
from chaosplay.render.canvas.lines import Line, wrapped
from chaosplay.scenario.document import Document, ScenarioError
from chaosplay.ui.widgets import knob_edits
from chaosplay.ui.widgets.canvas import Canvas
from chaosplay.ui.widgets.knob_drawing import ARROW_WIDTH, TypedValue, draw_knob, left_arrow_column
from chaosplay.ui.widgets.knob_folding import unfolded
from chaosplay.ui.widgets.knob_rows import ChosenSite, Knob, Parts, knob_that_matters, knobs_for, typed_form
from chaosplay.ui.widgets.picker import Choice, Picker

# The first row is a heading.
_FIRST_KNOB = 1


class Editable(Protocol):
    """This is what the knobs show and change."""

    @property
    def document(self) -> Document: ...

    @property
    def site(self) -> ChosenSite | None: ...

    @property
    def marked(self) -> set[str]: ...

    @property
    def parts(self) -> Parts: ...

    def turn(self, document: Document) -> None: ...


class _Built(NamedTuple):
    """Holds the knobs, and what they were built from."""

    document: Document
    shows_all: bool
    knobs: list[Knob]


def _find_again(knob: Knob, was_at: int, knobs: list[Knob]) -> int:
    """Returns the place of a knob in a new list, or of its nearest neighbour if it has gone."""
    namesakes = [at for at, each in enumerate(knobs) if each.label == knob.label]
    for at in namesakes:
        if knobs[at].identity == knob.identity:
            return at
    # A knob that was switched on or off keeps its name, though not its path.
    for at in namesakes:
        if "off" in (knobs[at].kind, knob.kind):
            return at
    at = min(was_at, len(knobs) - 1)
    return at + 1 if knobs[at].kind == "heading" else at


class Knobs(Canvas, can_focus=True):
    HELP = "Knobs"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "Previous knob"),
        Binding("down,j", "move(1)", "Next knob"),
        Binding("pageup", "move(-10)", "Ten knobs up"),
        Binding("pagedown", "move(10)", "Ten knobs down"),
        Binding("left", "turn(False)", "Turn the knob down"),
        Binding("right", "turn(True)", "Turn the knob up"),
        Binding("enter", "activate", "Type a value"),
        Binding("x,delete,backspace", "remove", "Remove the fault or layer; or back to the default"),
        Binding("left_square_bracket,shift+up", "reorder(False)", "Move the fault or layer up"),
        Binding("right_square_bracket,shift+down", "reorder(True)", "Move the fault or layer down"),
        Binding("a", "toggle_all", "Show all knobs, or the common ones"),
    ]

    class Turned(Message):
        """The screen redraws the knobs with their picture: Textual would hold a second frame back."""

    def __init__(self, editable: Editable) -> None:
        super().__init__(id="knobs")
        self.editable = editable
        self._shows_all = False
        self._top = 0
        self._knob_by_row: list[int] = []
        self.reset()

    def reset(self) -> None:
        self.cursor = _FIRST_KNOB
        self.problem = ""
        """Why the latest value was refused."""
        self._typed: TypedValue | None = None
        self._built: _Built | None = None

    @property
    def is_typing(self) -> bool:
        return self._typed is not None

    @property
    def knobs(self) -> list[Knob]:
        """Returns the knobs of the document as it is now. The cursor stays on its knob when they change."""
        document, before = self.editable.document, self._built
        if before and before.document is document and before.shows_all == self._shows_all:
            return before.knobs
        knobs = knobs_for(document, self._shows_all, self.editable.parts, self.editable.site)
        self._built = _Built(document, self._shows_all, knobs)
        if before:
            self.cursor = _find_again(before.knobs[self.cursor], self.cursor, knobs)
        else:
            self.cursor = knob_that_matters(document, knobs)
        return knobs

    @property
    def current(self) -> Knob:
        knobs = self.knobs
        return knobs[self.cursor]

    def select(self, path: str) -> None:
        """Moves the cursor to a knob, and shows all knobs if that one is hidden."""
        if not self._select_if_shown(path):
            self._shows_all = True
            self._select_if_shown(path)

    def _select_if_shown(self, path: str) -> bool:
        for at, knob in enumerate(self.knobs):
            if path in (knob.path, knob.item):
                self.cursor = at
                self.problem = ""
                return True
        return False

    def select_marked(self) -> None:
        """Moves to the first knob that a cure has changed, which on a small terminal may be out of view."""
        marked = self.editable.marked
        for at, knob in enumerate(self.knobs):
            if knob.is_among(marked):
                self.cursor = at
                return

    def show(self) -> None:
        self.screen.remove_class("-no-knobs", "-maximised")
        self.focus()
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        knobs, marked = self.knobs, self.editable.marked
        beneath_cursor = self._draw_beneath_cursor(width)
        room = height - len(beneath_cursor)
        shown: Sequence[int] = range(len(knobs))
        if len(knobs) > room and not self._shows_all:
            shown = unfolded(knobs, self.cursor, marked, room)
        lines: list[Line] = []
        knob_by_row: list[int] = []
        for at in shown:
            has_cursor = at == self.cursor
            rows = [draw_knob(knobs[at], width, has_cursor and self.has_focus, knobs[at].is_among(marked))]
            if has_cursor:
                rows += beneath_cursor
            lines += rows
            knob_by_row += [at] * len(rows)
        self._scroll_to_cursor(knob_by_row, height)
        self._knob_by_row = knob_by_row[self._top : self._top + height]
        hidden = sum(knob.kind != "heading" for at, knob in enumerate(knobs) if at not in self._knob_by_row)
        self.label([("↑ ↓", "accent!"), (f" {plural(hidden, 'more knob')}", "dim")] if hidden else [])
        return self._with_help(lines[self._top : self._top + height], width, height)

    def _scroll_to_cursor(self, knob_by_row: list[int], height: int) -> None:
        """Scrolls as little as shows the cursor's rows, and one more on either side."""
        first = knob_by_row.index(self.cursor)
        end = first + knob_by_row.count(self.cursor)
        top = max(self._top, end + 1 - height)
        self._top = max(0, min(top, first - 1, len(knob_by_row) - height))

    def _with_help(self, lines: list[Line], width: int, height: int) -> list[Line]:
        """Puts the current knob's help at the foot of the panel, if there is room to spare."""
        help_lines = wrapped([(self.current.help, "dim")], width) if self.has_focus else []
        gap = height - len(lines) - len(help_lines)
        if gap <= 0:
            return lines
        blank: Line = []
        return lines + [blank] * gap + help_lines

    def _draw_beneath_cursor(self, width: int) -> list[Line]:
        lines = [self._typed.draw(width)] if self._typed else []
        if self.problem:
            lines += wrapped([(f" ✗ {self.problem}", "error")], width, indent=3)
        return lines

    def apply(self, change: Callable[[Document], Document]) -> None:
        """Changes the document. A bad value is explained beside its knob, and the last good one stays."""
        path = self.current.path
        try:
            self.editable.turn(change(self.editable.document))
            self._stop_typing()
        except ScenarioError as error:
            if error.key == path:
                self.problem = error.problem
            else:
                self.problem = f"{error.key.rpartition('.')[2]}: {error.problem}"
        except InputError as error:
            self.problem = str(error)
        self.post_message(self.Turned())

    def _stop_typing(self) -> None:
        self._typed = None
        self.problem = ""

    def _take_typed(self) -> bool:
        """Sets what was typed, if anything, and stops typing. Returns False if the value was refused."""
        typed = self._typed
        if typed and not typed.is_selected:
            self.apply(lambda document: knob_edits.typed(document, self.current, typed.text))
            if self.problem:
                typed.is_selected = True
                return False
        self._stop_typing()
        return True

    def action_move(self, by: int) -> None:
        if not self._take_typed():
            return
        stops = [at for at, knob in enumerate(self.knobs) if knob.kind != "heading"]
        self.cursor = stops[min(max(stops.index(self.cursor) + by, 0), len(stops) - 1)]
        self.redraw()

    def action_turn(self, up: bool) -> None:
        if self.current.is_button:
            self.action_activate()
        else:
            self.apply(lambda document: knob_edits.turned(document, self.current, up))

    def action_activate(self) -> None:
        knob = self.current
        if knob.kind == "more":
            self.action_toggle_all()
        elif knob.path == "backups":
            self.apply(knob_edits.added_backup)
        elif knob.kind == "add":
            self._ask_what_to_add(knob)
        elif knob.key or knob.kind == "off":
            self._typed = TypedValue("" if knob.kind == "off" else typed_form(knob, self.editable.document))
            self.redraw()
            self.post_message(self.Turned())

    def _ask_what_to_add(self, knob: Knob) -> None:
        choices = [
            Choice(name, "", kind.about(), partial(self._add, knob.path, name))
            for name, kind in knob_edits.kinds_of(knob.path).items()
        ]
        self.app.push_screen(Picker(f"Add a {knob.adds}", choices))

    def _add(self, list_path: str, kind: str) -> None:
        before = self.editable.document
        self.apply(lambda document: knob_edits.added(document, list_path, kind))
        if not self.problem:
            self.select(knob_edits.place_of_new(before, self.editable.document, list_path))
            self.redraw()

    def action_remove(self) -> None:
        self.apply(lambda document: knob_edits.removed(document, self.current))

    def action_reorder(self, down: bool) -> None:
        knob = self.current
        self.apply(lambda document: knob_edits.moved(document, knob, down))
        if not self.problem:
            list_path, _, index = knob.item.rpartition(".")
            new_index = int(index) + (1 if down else -1)
            self._select_if_shown(f"{list_path}.{new_index}")
            self.redraw()

    def action_toggle_all(self) -> None:
        self._shows_all = not self._shows_all
        self.redraw()

    def on_key(self, event: events.Key) -> None:
        typed = self._typed
        if typed is None:
            return
        if event.key == "enter":
            typed.is_selected = False
            self._take_typed()
        elif event.key == "escape":
            self._stop_typing()
        elif event.key in ("backspace", "delete", "ctrl+u"):
            typed.erase(everything=event.key == "ctrl+u")
        elif event.key in ("left", "right", "end"):
            typed.is_selected = False
        elif event.is_printable and event.character:
            typed.insert(event.character)
        else:
            return
        event.stop()
        event.prevent_default()
        self.redraw()
        self.post_message(self.Turned())

    def on_paste(self, event: events.Paste) -> None:
        if self._typed:
            self._typed.insert(" ".join(event.text.splitlines()))
            self.redraw()

    def on_click(self, event: events.Click) -> None:
        spot = event.get_content_offset(self)
        if spot is None or spot.y >= min(len(self._knob_by_row), len(self.lines)):
            return
        at = self._knob_by_row[spot.y]
        # The rows on screen may be a frame behind the document.
        if at >= len(self.knobs):
            return
        if self.knobs[at].kind != "heading":
            was_typing = self.is_typing
            self._take_typed()
            # Setting what was typed may move the rows, so that click does nothing more.
            if not was_typing:
                self._click_knob(at, self.lines[spot.y], spot.x)
        self.redraw()

    def _click_knob(self, at: int, row: Line, column: int) -> None:
        had_cursor = at == self.cursor
        self.cursor = at
        left_arrow = left_arrow_column(row)
        if self.current.shown and column >= self.size.width - ARROW_WIDTH:
            self.action_turn(up=True)
        elif left_arrow is not None and left_arrow - 1 <= column < left_arrow + ARROW_WIDTH:
            self.action_turn(up=False)
        elif had_cursor or self.current.is_button or (left_arrow is not None and column > left_arrow):
            self.action_activate()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self._take_typed()
        self._typed = None
        self.redraw()
