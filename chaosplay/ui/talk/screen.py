"""`present`: a talk, one key at a time."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from chaosplay.errors import InputError
from chaosplay.render import story
from chaosplay.render.cells import Line, wrapped
from chaosplay.text import printable
from chaosplay.ui.playground.screen import Playground
from chaosplay.ui.playground.session import Session
from chaosplay.ui.talk import slides
from chaosplay.ui.talk.state import Talk
from chaosplay.ui.widgets import quick_edits
from chaosplay.ui.widgets.bars import Hint, KeyBar, title_bar
from chaosplay.ui.widgets.canvas import Canvas
from chaosplay.ui.widgets.code_dialog import CodeDialog
from chaosplay.ui.widgets.dialogs import TextDialog
from chaosplay.ui.widgets.help import help_lines
from chaosplay.ui.widgets.run_screen import FRAME

_NEXT = {"question": "run it", "run": "result", "result": "next", "fix": "result", "gain": "next"}


class Present(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,pagedown,down,enter", "move(1)", "Next (also Page Down)"),
        Binding("left,pageup,up,backspace", "move(-1)", "Back (also Page Up)"),
        Binding("home", "move(-1000)", "The first slide"),
        Binding("end", "move(1000)", "The last slide"),
        Binding("space", "pause", "Pause a paced run; else next"),
        Binding("r", "again", "Play this run again"),
        Binding("z", "freeze", "Freeze or mend the provider, mid-run"),
        Binding("k", "knobs", "Open the knobs; Esc comes back"),
        Binding("c", "code", "Show this client as plain Python"),
    ]

    def __init__(self, talk: Talk) -> None:
        super().__init__()
        self.talk = talk

    def compose(self) -> ComposeResult:
        yield Canvas(self._draw_title, id="title")
        yield Canvas(self._draw_slide, id="slide")
        yield KeyBar(self._hints)

    def on_mount(self) -> None:
        self.talk.go_to(0)
        self.set_interval(FRAME, self.redraw)

    def on_unmount(self) -> None:
        self.talk.close()

    def redraw(self) -> None:
        self.talk.poll()
        if self.is_current:
            for canvas in self.query(Canvas):
                canvas.redraw()

    def _draw_title(self, width: int, height: int) -> list[Line]:
        talk = self.talk
        part, phase = talk.slide
        result, run = talk.session.result, talk.session.run
        slowed = " (slowed: CPU)" if run and run.pace and run.pace.slowing else ""
        used = result.conditions.clock
        clock = f"{used} clock{slowed}  " if used and phase not in ("question", "end") else ""
        title = (
            talk.document.scenario.title or talk.document.name if phase in ("result", "fix", "gain") else ""
        )
        steps = [slide.phase for slide in talk.slides if slide.part == part and slide.phase != "end"]
        progress = [("●", "accent") if step == phase else ("○", "faint") for step in steps]
        left = [(" chaosplay ", "accent*")] * (width >= 100)
        left += [
            (f" {part + 1} of {len(talk.documents)}", "accent!"),
            (f" · {printable(title)}" * bool(title), "text!"),
        ]
        return [title_bar(left, [(clock, "dim"), *progress], width)]

    def _draw_slide(self, width: int, height: int) -> list[Line]:
        talk, phase = self.talk, self.talk.slide.phase
        session, document = talk.session, talk.document
        if phase == "question":
            return slides.question_slide(document, width, height)
        if phase == "end":
            return slides.end_slide(list(talk.documents), width, height)
        if session.problem:
            return wrapped([(session.problem, "error!")], width)
        awaited = (
            [talk.before] if phase in ("result", "fix") else [talk.before, session] if phase == "gain" else []
        )
        if any(each.busy for each in awaited):
            return slides.finishing_slide(
                sum(each.share_done for each in awaited) / len(awaited), width, height
            )
        if phase == "result":
            return slides.result_slide(session.result, width, height)
        scene = replace(session.scene(), hide_prediction=True)
        if session.pinned is None:
            return slides.run_slide(scene, [(story.question(document.scenario), "accent!")], width, height)
        if phase == "gain":
            return slides.gain_slide(document, session.pinned, session.result, width, height)
        return slides.run_slide(
            scene, slides.fix_heading(document, session.pinned, session.result), width, height
        )

    def _hints(self) -> Sequence[Hint]:
        phase = self.talk.slide.phase
        forward = "the fix" if phase == "result" and self.talk.document.has_fix else _NEXT.get(phase)
        hints = [Hint("→", forward, "right")] if forward else []
        hints += [Hint("←", "back", "left"), *[Hint("r", "again")] * (phase in ("run", "fix"))]
        theme = "light" if self.app.current_theme.dark else "dark"
        return [*hints, Hint("k", "knobs"), Hint("c", "code"), Hint("d", theme)]

    def action_move(self, by: int) -> None:
        self.talk.go_to(self.talk.at + by)
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if event.widget and event.widget.id == "slide":
            self.action_move(-1 if event.button == 3 else 1)

    def action_pause(self) -> None:
        run = self.talk.session.run
        if run and run.pace:
            run.pace.adjust(paused=not run.pace.paused)
        else:
            self.action_move(1)

    def action_again(self) -> None:
        if self.talk.slide.phase in ("run", "fix"):
            self.talk.session.document = self.talk.document.adjusted(fix=self.talk.slide.phase == "fix")
            self.talk.session.start()

    def action_freeze(self) -> None:
        session = self.talk.session
        if session.run and session.run.begun:
            with contextlib.suppress(InputError):
                session.edit(*quick_edits.toggle_freeze(session.document, session.now))

    def action_knobs(self) -> None:
        if self.talk.session.busy:
            self.talk.session.hurry()
        self.app.push_screen(Playground(Session(self.talk.session.document, self.talk.clock), can_leave=True))

    def action_code(self) -> None:
        self.app.push_screen(CodeDialog(self.talk.session.document))

    def action_help(self) -> None:
        keys = {"The talk": [*self.BINDINGS, *self.app.BINDINGS]}
        self.app.push_screen(TextDialog("Help", lambda width: help_lines([], dict(keys), width), "↑↓ scroll"))
