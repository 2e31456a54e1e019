"""The playground and `replay` are built on this screen: a picture, its story, the advice and the keys."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widget import Widget

from chaosplay.core.errors import InputError
from chaosplay.render.canvas.lines import Line, width_of, wrapped
from chaosplay.render.text.findings import as_flags, numbered_cures
from chaosplay.render.views.advice import Advice
from chaosplay.render.views.explanation import draw_explanation, explanation_title
from chaosplay.render.views.scene import Scene
from chaosplay.results.result import Result
from chaosplay.ui.widgets.advice_pane import AdvicePane
from chaosplay.ui.widgets.adviser import Adviser
from chaosplay.ui.widgets.bars import Hint, KeyBar, title_bar
from chaosplay.ui.widgets.canvas import Canvas, FittedCanvas
from chaosplay.ui.widgets.dialogs import TextDialog, save_prompt, where_written
from chaosplay.ui.widgets.knobs import Knobs
from chaosplay.ui.widgets.picker import Choice
from chaosplay.ui.widgets.timeline import Timeline

if TYPE_CHECKING:
    from chaosplay.analysis.findings.findings import Cure, Finding


FRAME = 1 / 20
_MESSAGE_LASTS = 8.0
# A terminal with fewer rows than this gives the explanation fewer too.
_TALL = 30
_EXPLANATION_ROWS = 9
_EXPLANATION_ROWS_WHEN_SHORT = 6
# The name in the title bar, and a gap that keeps the title apart from the status.
_ROOM_FOR_NAME = 17
# The title bar shows the longest of these that fits.
_WHAT_IT_IS = (
    "What an LLM client really does when its provider misbehaves",
    "LLM clients against a failing provider",
    "LLM clients under faults",
)


class _Message(NamedTuple):
    text: str
    role: str
    expires_at: float


def action_of(binding: Binding) -> str:
    """Returns the name of the binding's action, without its arguments."""
    return binding.action.partition("(")[0]


def _pressing_cautions(result: Result) -> list[str]:
    """Returns the cautions that put the run in doubt. The others, as about the CPU, are footnotes."""
    if result.agrees is False:
        return result.cautions
    return [each for each in result.cautions if each in result.doubts or each in result.facts.notes]


def _class_for(size: int, breakpoints: Iterable[tuple[int, str]]) -> str:
    _, name = max(each for each in breakpoints if each[0] <= size)
    return name


class RunScreen(Screen[None]):
    """Subclasses say what to show. The screen pulls it on a timer, so painting never holds up a run."""

    HORIZONTAL_BREAKPOINTS = [(0, "-tiny"), (60, "-narrow"), (100, "-wide"), (160, "-vast")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (_TALL, "-tall"), (44, "-towering")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "switch_view", "Switch view: timeline, tree, crowd"),
        *(Binding(str(digit), f"cure({digit})", show=False) for digit in range(10)),
        Binding("plus", "zoom(2)", "Zoom in"),
        Binding("minus", "zoom(0.5)", "Zoom out"),
        Binding("O", "order", "Order lanes by start, duration, outcome"),
        Binding("F", "filter", "Filter lanes by outcome"),
        Binding("i", "findings", "Findings, worst cases and method in full"),
        Binding("E", "export", "Export the timeline as SVG or text"),
        Binding("m", "maximise", "Maximise the picture"),
        Binding("escape", "back", "Back out of a zoom, filter or view"),
        Binding("tab", "app.focus_next", "Switch pane"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.timeline = Timeline(self._scene_to_draw, self.heading)
        self.adviser = Adviser()
        self._explanation = FittedCanvas(self._draw_explanation, self._explanation_rows, id="explanation")
        self._advice_pane = AdvicePane(self._advice)
        self._key_bar = KeyBar(self.hints)
        self._findings_shown: Sequence[Finding] | None = None
        self._message: _Message | None = None

    def scene(self) -> Scene:
        raise NotImplementedError

    def status(self) -> Line:
        raise NotImplementedError

    def hints(self) -> Sequence[Hint]:
        raise NotImplementedError

    def poll(self) -> bool:
        """Takes in what has happened. Returns True if the screen may have to change."""
        raise NotImplementedError

    def heading(self) -> Line:
        """Returns the picture's title."""
        result = self.scene().result
        return [(result.scenario.title or result.name, "text!")]

    def invitation(self) -> Line:
        """Returns what stands in place of the measured figures, until there are any."""
        return []

    def remarks(self) -> list[Line]:
        """Returns the paragraphs above the findings."""
        return [[(caution, "degraded")] for caution in _pressing_cautions(self.scene().result)]

    def may_advise(self) -> bool:
        return True

    def first_keys(self) -> Sequence[Hint]:
        """Returns the key presses that help leads with."""
        return ()

    def has_action(self, action: str) -> bool:
        """Says whether help should list the bindings of this action."""
        return True

    def further_choices(self) -> list[Choice]:
        """Returns what the search bar finds here, besides knobs and actions."""
        return []

    def on_unmount(self) -> None:
        self.adviser.close()

    def side_panes(self) -> Sequence[Widget]:
        return ()

    def lower_panes(self) -> Sequence[Widget]:
        return ()

    def compose(self) -> ComposeResult:
        # Textual sets these only after the first frame, which would then be laid out and painted twice.
        self.add_class(_class_for(self.app.size.width, self.HORIZONTAL_BREAKPOINTS), update=False)
        self.add_class(_class_for(self.app.size.height, self.VERTICAL_BREAKPOINTS), update=False)
        yield Canvas(self._draw_title, id="title")
        side = self.side_panes()
        with Container(id="body", classes="-with-side" if side else ""):
            yield Vertical(*side, id="side")
            yield Vertical(self.timeline, *self.lower_panes(), id="main")
            yield Vertical(self._explanation, self._advice_pane, id="lower")
        yield self._key_bar

    def on_mount(self) -> None:
        self._canvases = list(self.query(Canvas))
        self.set_interval(FRAME, self.next_frame)

    def next_frame(self) -> None:
        """Takes in what has happened, and draws as little as that calls for."""
        has_expired = self._message is not None and time.monotonic() > self._message.expires_at
        if has_expired:
            self.drop_message()
        has_changed = self.poll()
        self._update_advice()
        has_new_findings = self.adviser.findings != self._findings_shown
        self._findings_shown = self.adviser.findings
        if not self.is_current:
            return
        if has_changed:
            self.redraw(knobs=False)
            return
        if has_new_findings:
            # The scenario's note makes way for them, and moves to the timeline.
            self.timeline.redraw()
        if has_new_findings or has_expired:
            self._advice_pane.redraw()
        self._key_bar.redraw()

    def _update_advice(self) -> None:
        scene = self.scene()
        self.adviser.follow(scene.result, scene.limits, self.may_advise())

    def on_knobs_turned(self) -> None:
        self.take_turn()

    def take_turn(self) -> None:
        """Shows the effect of a knob that was just turned."""
        self.redraw()

    def redraw(self, knobs: bool = True) -> None:
        for canvas in self._canvases:
            if knobs or not isinstance(canvas, Knobs):
                canvas.redraw()

    def say(self, text: str, role: str = "accent!") -> None:
        """Shows the text for a while in place of the remarks. An empty text brings those back."""
        self._message = _Message(text, role, time.monotonic() + _MESSAGE_LASTS) if text else None
        self.redraw()

    def drop_message(self) -> None:
        self._message = None

    def is_saying(self, text: str) -> bool:
        return self._message is not None and self._message.text == text

    def on_screen_resume(self) -> None:
        self.redraw()

    def on_descendant_focus(self) -> None:
        self.redraw()

    def _draw_title(self, width: int, height: int) -> list[Line]:
        status = self.status()
        room = width - width_of(status) - _ROOM_FOR_NAME
        line = next((text for text in _WHAT_IT_IS if len(text) <= room), "")
        return [title_bar([(" chaosplay ", "accent*"), (f" {line}", "text")], status, width)]

    def _advice(self) -> Advice:
        if self._message:
            return Advice([[(self._message.text, self._message.role)]], self.adviser.findings)
        result = self.scene().result
        pressing = _pressing_cautions(result)
        footnotes = [each for each in result.cautions if each not in pressing]
        return Advice(self.remarks(), self.adviser.findings, footnotes)

    def _scene_to_draw(self) -> Scene:
        """On a short terminal the story keeps its weightiest moments, so that the cure has room."""
        scene = self.scene()
        if self.size.height >= _TALL:
            return scene
        rows_of_figures = 3 if scene.checks or scene.pinned else 2
        return replace(scene, most_moments=_EXPLANATION_ROWS_WHEN_SHORT - rows_of_figures)

    def _explanation_rows(self) -> int:
        return _EXPLANATION_ROWS_WHEN_SHORT if self.size.height < _TALL else _EXPLANATION_ROWS

    def _draw_explanation(self, width: int, most_rows: int) -> list[Line]:
        scene = self._scene_to_draw().with_moments()
        self._explanation.label(explanation_title(scene))
        return draw_explanation(scene, width, most_rows, self.invitation())

    def action_cure(self, number: int) -> None:
        # The findings may be a frame behind the knobs.
        self._update_advice()
        findings = self.adviser.findings
        cures = numbered_cures(findings)
        if 0 < number <= len(cures):
            cure = cures[number - 1]
            finding = next(each for each in findings if cure in each.cures)
            self.take_cure(finding, cure)
            return
        message = "The cures are still being tried." if self.adviser.busy else f"There is no cure {number}."
        if isinstance(self.focused, Knobs):
            message += " To type a knob's value, press enter first."
        self.say(message)

    def take_cure(self, finding: "Finding", cure: "Cure") -> None:
        self.say(f"To try it, open the scenario with {as_flags(cure.edits)}")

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
        """Makes the edit, or says why it was refused."""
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
        """Handles Esc when there is nothing else to back out of."""

    def action_findings(self) -> None:
        from chaosplay.ui.widgets.findings_dialog import FindingsDialog

        def take(number: int | None) -> None:
            if number:
                self.action_cure(number)

        scene = replace(self.scene(), findings=self.adviser.findings)
        is_final = self.may_advise() and not self.adviser.busy
        self.app.push_screen(FindingsDialog(scene, is_final), take)

    def action_export(self) -> None:
        from chaosplay.render.reports.export import export
        from chaosplay.render.reports.page import draw_page

        scene = replace(self.scene(), findings=self.adviser.findings)
        dark = self.app.current_theme.dark
        hint = "A name that ends in .svg gives a picture for slides; any other gives text."
        prompt = save_prompt(
            "Export the timeline",
            f"{scene.result.name}.svg",
            lambda path: export(partial(draw_page, scene), path, dark),
            hint,
        )
        self.app.push_screen(prompt, self.say_saved)

    def show_output(self, output: Iterable[str]) -> None:
        def draw(width: int) -> list[Line]:
            lines = [Text.from_ansi(line).plain for line in list(output)] or ["It has printed nothing."]
            return [row for line in lines for row in wrapped([(line, "text")], width)]

        self.app.push_screen(TextDialog("Output", draw, "↑↓ scroll"))

    def say_saved(self, name: str | None) -> None:
        if name:
            self.say(where_written(name), "ok!")

    def action_help(self) -> None:
        from chaosplay.ui.widgets.help import help_lines

        focused = self.focused
        about: Line = []
        if isinstance(focused, Knobs):
            about = [(f"{focused.current.label}: ", "accent!"), (focused.current.help, "text!")]
        groups: dict[str, Iterable[BindingType]] = {}
        if isinstance(focused, Knobs | Timeline):
            groups[focused.HELP] = focused.BINDINGS
        own = [
            each for each in self.BINDINGS if isinstance(each, Binding) and self.has_action(action_of(each))
        ]
        groups["Anywhere"] = [*own, *RunScreen.BINDINGS, *self.app.BINDINGS]
        draw = partial(help_lines, about, groups, first_keys=self.first_keys())
        self.app.push_screen(TextDialog("Help", draw, "↑↓ scroll"))
