"""The app holds the themes, the search bar, and the keys that work on every screen."""

import gc
import signal
import sys
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme

from chaosplay.core.errors import INTERRUPTED
from chaosplay.core.jobs import Job
from chaosplay.render.canvas.palette import DARK, LIGHT
from chaosplay.ui.widgets.bars import is_typing
from chaosplay.ui.widgets.canvas import Canvas
from chaosplay.ui.widgets.dialogs import Dialog
from chaosplay.ui.widgets.knobs import Knobs
from chaosplay.ui.widgets.picker import Choice, Picker
from chaosplay.ui.widgets.run_screen import RunScreen

# Curves and cures rest this long after a key press, while its picture is drawn.
_KEY_PRESS_TAKES = 0.1


def _theme(name: str, colours: Mapping[str, str]) -> Theme:
    return Theme(
        name=f"chaosplay-{name}",
        dark=name == "dark",
        primary=colours["accent"],
        accent=colours["accent"],
        foreground=colours["text"],
        background=colours["background"],
        surface=colours["surface"],
        success=colours["ok"],
        warning=colours["degraded"],
        error=colours["error"],
        variables={
            "border-blurred": colours["faint"],
            "text-muted": colours["dim"],
            "block-cursor-foreground": colours["background"],
        },
    )


class ChaosApp(App[None]):
    TITLE = "chaosplay"
    ENABLE_COMMAND_PALETTE = False
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "switch_theme", "Dark or light"),
        Binding("question_mark", "screen.help", "Help"),
        Binding("slash,ctrl+p,equals_sign", "search", "Find or set anything", priority=True),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "interrupt", priority=True),
    ]

    def __init__(self, first_screen: Screen[Any], theme: str | None = None) -> None:
        super().__init__()
        self._first_screen = first_screen
        self.register_theme(_theme("dark", DARK))
        self.register_theme(_theme("light", LIGHT))
        self.theme = f"chaosplay-{theme or 'dark'}"
        self.animation_level = "none"

    def get_default_screen(self) -> Screen[Any]:
        return self._first_screen

    def on_mount(self) -> None:
        # The run, the model and the screen take turns on one interpreter; short turns keep keys prompt.
        sys.setswitchinterval(0.001)
        if threading.current_thread() is threading.main_thread() and not self.is_headless:
            for sign in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGQUIT", signal.SIGTERM)):
                signal.signal(sign, lambda *_: self.call_later(self.action_interrupt))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            Job.give_way(_KEY_PRESS_TAKES)
        await super().on_event(event)

    def on_ready(self) -> None:
        # `chaosplay play` turns the collector off until the first frame is out.
        gc.enable()

    def action_interrupt(self) -> None:
        self.exit(return_code=INTERRUPTED)

    def action_switch_theme(self) -> None:
        self.theme = "chaosplay-light" if self.current_theme.dark else "chaosplay-dark"
        for screen in self.screen_stack:
            for canvas in screen.query(Canvas):
                canvas.redraw()
                canvas.refresh()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "search":
            # Where text is being typed, / and = are letters.
            return not isinstance(self.screen, Dialog) and not is_typing(self)
        return True

    async def action_search(self) -> None:
        # Textual's own palette closes twice when keys come fast, and takes the screen beneath with it.
        from chaosplay.ui.widgets.knob_search import KnobSearch

        choices: list[Choice] = []
        offers = None
        if panels := self.screen.query(Knobs):
            knob_search = KnobSearch(panels.first())
            choices += knob_search.choices
            offers = knob_search.offers
        if isinstance(self.screen, RunScreen):
            choices += self.screen.further_choices()
        choices += self._actions_as_choices()
        hint = "a knob, a preset or an action; or a value, as in slots 3 or 429"
        # Awaited, so that the letters that follow at once go to the bar.
        await self.push_screen(Picker("Find", choices, offers, hint))

    def _actions_as_choices(self) -> list[Choice]:
        from chaosplay.ui.widgets.help import key_name

        # An action with several key presses is listed once, with the first.
        by_name: dict[str, Choice] = {}
        for active in self.screen.active_bindings.values():
            binding = active.binding
            # Textual's own bindings are all hidden.
            if binding.show and binding.description and binding.action != "search":
                run = partial(self.run_action, binding.action, active.node)
                choice = Choice(binding.description, f"key {key_name(binding)}", "", run, "action")
                by_name.setdefault(choice.name, choice)
        return list(by_name.values())
