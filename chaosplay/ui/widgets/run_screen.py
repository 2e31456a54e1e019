"""The screen beneath the playground, `watch` and `replay`: a timeline, the figures, a sentence, the keys."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widget import Widget

from chaosplay.errors import InputError
from chaosplay.render import scoreboard, story
from chaosplay.render.advice import findings_lines
from chaosplay.render.cells import Line, fitted, wrapped
from chaosplay.render.export import export
from chaosplay.render.page import draw_page
from chaosplay.render.scene import Scene
from chaosplay.ui.widgets.adviser import Adviser
from chaosplay.ui.widgets.bars import Hint, KeyBar, title_bar
from chaosplay.ui.widgets.canvas import Canvas, FittedCanvas
from chaosplay.ui.widgets.dialogs import TextDialog, save_prompt
from chaosplay.ui.widgets.help import details_lines, help_lines
from chaosplay.ui.widgets.knobs import Knobs
from chaosplay.ui.widgets.timeline import Timeline

FRAME = 1 / 20
_MESSAGE_LASTS = 8.0


class RunScreen(Screen[None]):
    """Subclasses say what to show. The screen pulls it on a timer, so painting never holds up a run."""

    HORIZONTAL_BREAKPOINTS = [(0, "-tiny"), (60, "-narrow"), (100, "-wide"), (160, "-vast")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "switch_view", "Switch between lanes and the crowd"),
        Binding("plus", "zoom(2)", "Zoom in"),
        Binding("minus", "zoom(0.5)", "Zoom out"),
        Binding("O", "order", "Order lanes by start, duration, outcome"),
        Binding("F", "filter", "Filter lanes by outcome"),
        Binding("i", "findings", "Findings, gate and method in full"),
        Binding("E", "export", "Export the timeline as SVG or text"),
        Binding("m", "maximise", "Maximise the timeline"),
        Binding("escape", "back", "Back out of a zoom, filter or view"),
        Binding("tab", "app.focus_next", "Switch pane"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.timeline = Timeline(self.scene)
        self.adviser = Adviser()
        self._advised: object = None
        self._key_bar = KeyBar(self.hints)
        self._message: tuple[Line, float] = ([], 0.0)

    def scene(self) -> Scene:
        raise NotImplementedError

    def status(self) -> Line:
        raise NotImplementedError

    def hints(self) -> Sequence[Hint]:
        raise NotImplementedError

    def poll(self) -> bool:
        """Take in what has happened. True if the screen may have to change."""
        raise NotImplementedError

    def sentence(self) -> Line:
        return [(story.what_happened(self.scene().result), "text!")]

    def may_advise(self) -> bool:
        return True

    def on_unmount(self) -> None:
        self.adviser.close()

    def side_panes(self) -> Sequence[Widget]:
        return ()

    def lower_panes(self) -> Sequence[Widget]:
        return ()

    def compose(self) -> ComposeResult:
        yield Canvas(self._draw_title, id="title")
        with Horizontal(id="body"):
            yield from self.side_panes()
            with Vertical():
                yield self.timeline
                yield from self.lower_panes()
                yield FittedCanvas(
                    self._draw_figures, lambda: max(4, min(15, self.size.height // 3 - 2)), id="figures"
                )
        yield Canvas(self._draw_sentence, id="sentence")
        yield self._key_bar

    def on_mount(self) -> None:
        self._canvases = list(self.query(Canvas))
        self.set_interval(FRAME, self._tick)

    def _tick(self) -> None:
        expired = bool(self._message[0]) and time.monotonic() > self._message[1]
        if expired:
            self._message = [], 0.0
        changed, scene = self.poll(), self.scene()
        self.adviser.follow(scene.result, scene.limits, self.may_advise())
        advised, self._advised = self.adviser.findings != self._advised, self.adviser.findings
        if (changed or advised or expired) and self.is_current:
            self.redraw(knobs=False)
        elif self.is_current:
            self._key_bar.redraw()

    def redraw(self, knobs: bool = True) -> None:
        for canvas in self._canvases:
            if knobs or not isinstance(canvas, Knobs):
                canvas.redraw()

    def say(self, text: str, role: str = "accent!") -> None:
        """Shown for a while in place of the sentence."""
        self._message = [(text, role)] if text else [], time.monotonic() + _MESSAGE_LASTS
        self.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()

    def on_descendant_focus(self) -> None:
        self.redraw()

    def _draw_title(self, width: int, height: int) -> list[Line]:
        result = self.scene().result
        return [title_bar(result.name, result.scenario.title, self.status(), width)]

    def _draw_sentence(self, width: int, height: int) -> list[Line]:
        said = self._message[0] or self.sentence()
        lines = wrapped(said, width)
        if len(lines) > height and self.scene().result.trace.ended and said[-1][1] == "text":
            # The last part only adds to the story, and is in the findings too.
            lines = wrapped(said[:-1] or said, width)
        if len(lines) > height:
            lines[height - 1] = [*wrapped(lines[height - 1], width - 2)[0], (" …", "dim")]
        return lines

    def _draw_figures(self, width: int, most: int) -> list[Line]:
        scene = self.scene()
        result = scene.result
        lines = scoreboard.draw_scoreboard(scene, width, brief=most < (14 if self.timeline.crowd else 9))
        if checks := scoreboard.gate_checks(scene):
            lines.append(scoreboard.gate_line(checks, result.complete or bool(result.inferred)))
        if (
            result.begun
            and scene.lane_count > 1
            and most - len(lines) > 1
            and (result.summary.abandoned or self.timeline.crowd)
        ):
            lines.append(scoreboard.waste_line(result.summary))
        listed = findings_lines(self.adviser.findings, width, with_edits=False)
        self._label_figures(len(self.adviser.findings))
        return [fitted(line, width) for line in (lines + listed)[:most]]

    def _label_figures(self, findings: int) -> None:
        result, figures = self.scene().result, self.query_one("#figures")
        prediction, verdict = (
            result.prediction,
            {True: " ✓ agrees", False: " ✗ missed", None: ""}[result.agrees],
        )
        kind = f" ({'exact' if prediction.exact else 'sampled'})" if prediction and prediction.settled else ""
        title = "As the server sees it" if result.inferred else f"Prediction{kind}{verdict}"
        subtitle = f"i: {findings} finding{'s' * (findings > 1)}" if findings else ""
        if (title, subtitle) != (figures.border_title, figures.border_subtitle or ""):
            figures.border_title, figures.border_subtitle = title, subtitle

    def action_switch_view(self) -> None:
        self.timeline.switch_view()
        self.redraw()

    def action_zoom(self, factor: float) -> None:
        self.timeline.zoom(factor)

    def action_order(self) -> None:
        self.timeline.next_order()

    def action_filter(self) -> None:
        self.timeline.next_filter()

    def action_hide_knobs(self) -> None:
        self.toggle_class("-no-knobs")
        self.set_focus(self.timeline if self.has_class("-no-knobs") else self.side_panes()[0])

    def change(self, edit: Callable[[], object]) -> None:
        try:
            edit()
            self.say("")
        except InputError as error:
            self.say(str(error), "error!")

    def action_maximise(self) -> None:
        self.toggle_class("-maximised")
        self.timeline.focus()

    def action_back(self) -> None:
        if self.has_class("-maximised") and not self.timeline.view.around:
            self.remove_class("-maximised")
        elif not self.timeline.back_out():
            self.leave()
        self.say("")

    def leave(self) -> None:
        """Esc with nothing else to back out of."""

    def action_findings(self) -> None:
        scene = replace(self.scene(), findings=self.adviser.findings)
        self.app.push_screen(TextDialog("Findings", lambda width: details_lines(scene, width)))

    def action_export(self) -> None:
        scene, dark = replace(self.scene(), findings=self.adviser.findings), self.app.current_theme.dark
        hint = "A name that ends in .svg gives a picture for slides; any other gives text."
        prompt = save_prompt(
            "Export the timeline",
            f"{scene.result.name}.svg",
            lambda path: export(partial(draw_page, scene), path, dark),
            hint,
        )
        self.app.push_screen(prompt, self.saved)

    def saved(self, name: str | None) -> None:
        if name:
            self.say(f"Wrote {name}.", "ok!")

    def action_help(self) -> None:
        focused, about = self.focused, []
        groups = {"Anywhere": [*type(self).BINDINGS, *RunScreen.BINDINGS, *self.app.BINDINGS]}
        if isinstance(focused, Knobs):
            about = [(f"{focused.current.label}: ", "accent!"), (focused.current.help, "text!")]
        if isinstance(focused, Knobs | Timeline):
            groups = {focused.HELP: focused.BINDINGS, **groups}
        self.app.push_screen(
            TextDialog("Help", lambda width: help_lines(about, dict(groups), width), "↑↓ scroll")
        )
