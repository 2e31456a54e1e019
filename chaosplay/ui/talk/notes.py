"""Shows the speaker's notes, what comes next and a clock, for a talk that runs in another terminal."""

import time
from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from chaosplay.render.canvas.lines import Line, clipped, padded, wrapped
from chaosplay.talks.speaker import Place, read_place
from chaosplay.ui.widgets.bars import Hint, KeyBar, title_bar
from chaosplay.ui.widgets.canvas import Canvas
from chaosplay.ui.widgets.dialogs import TextDialog
from chaosplay.ui.widgets.help import key_lines

_READ_EVERY = 0.1
_WIDEST_TEXT = 100
_ROWS_FOR_NEXT_STEP = 3
_NO_TALK = (
    "No talk is running.",
    "Start one in another terminal on this computer, with `chaosplay present` or "
    "`chaosplay present TALK.md`. Its notes will appear here, and follow its slides.",
)


def note_lines(notes: Sequence[str], width: int) -> list[Line]:
    """Draws a slide's notes, with an empty row between them."""
    if not notes:
        return wrapped([("This slide has no notes. A note is an HTML comment.", "dim")], width)
    lines: list[Line] = []
    for note in notes:
        if lines:
            lines.append([])
        lines += wrapped([(note, "text!")], width)
    return lines


def _what_comes_next(place: Place, width: int) -> list[Line]:
    lines: list[Line] = []
    if place.next_step:
        lines += [[], [("Next key press", "accent!")]]
        lines += clipped([(place.next_step, "text")], width, _ROWS_FOR_NEXT_STEP)
    lines += [[], [("Next slide" if place.next_slide else "This is the last slide", "accent!")]]
    for paragraph in place.next_slide:
        lines += wrapped([(paragraph, "text")], width, indent=2)
    return lines


class SpeakerNotes(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "scroll_notes(1)", "Scroll long notes down"),
        Binding("up", "scroll_notes(-1)", "Scroll them up"),
        Binding("r", "restart", "Start the talk's clock again from zero"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._place = read_place()
        self._restarted_at = 0.0
        self._scrolled = 0

    def compose(self) -> ComposeResult:
        yield Canvas(self._draw_title, id="title")
        yield Canvas(self._draw_notes, id="slide")
        yield KeyBar(self._hints)

    def on_mount(self) -> None:
        self.set_interval(_READ_EVERY, self._follow)

    def _follow(self) -> None:
        place = read_place()
        if place and self._place and place.slide != self._place.slide:
            self._scrolled = 0
        self._place = place
        for canvas in self.query(Canvas):
            canvas.redraw()

    def _hints(self) -> Sequence[Hint]:
        return [Hint("r", "restart the clock")] if self._place else []

    def _draw_title(self, width: int, height: int) -> list[Line]:
        place = self._place
        time_of_day = (f"now {time.strftime('%H:%M')} ", "dim")
        if place is None:
            return [title_bar([(" Speaker's notes", "accent!")], [time_of_day], width)]
        where = [
            (f" Slide {place.slide} of {place.slides}", "accent!"),
            (f", press {place.step} of {place.steps}", "dim"),
        ]
        began_at = max(place.began_at or 0, self._restarted_at)
        minutes, seconds = divmod(int(max(0, time.time() - began_at)) if began_at else 0, 60)
        return [title_bar(where, [(f"{minutes} min {seconds:02} s spoken   ", "text!"), time_of_day], width)]

    def _draw_notes(self, width: int, height: int) -> list[Line]:
        width = min(width, _WIDEST_TEXT)
        place = self._place
        if place is None:
            return note_lines(_NO_TALK, width)
        notes = [*wrapped([(place.title, "dim")], width), [], *note_lines(place.notes, width)]
        coming = _what_comes_next(place, width)
        # What comes next begins half way down, and gives way to long notes until a third is left.
        room = max(2, height // 2, min(len(notes), height - min(len(coming), height // 3)))
        self._scrolled = max(0, min(self._scrolled, len(notes) - room))
        shown = notes[self._scrolled :]
        if len(shown) > room:
            shown = [*shown[: room - 1], [("Press ↓ for more", "degraded")]]
        return [*padded(shown, room), *coming][:height]

    def action_scroll_notes(self, by: int) -> None:
        self._scrolled += by
        self._follow()

    def action_restart(self) -> None:
        self._restarted_at = time.time()
        self._follow()

    def action_help(self) -> None:
        def draw(width: int) -> list[Line]:
            return key_lines("The speaker's notes", [*self.BINDINGS, *self.app.BINDINGS], width)

        self.app.push_screen(TextDialog("Help", draw))
