"""The application: themes, the command palette, and the keys that work on every screen."""

import gc
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme

from chaosplay.render.palette import DARK, LIGHT
from chaosplay.ui.widgets.canvas import Canvas
from chaosplay.ui.widgets.dialogs import Choice, Dialog, Picker
from chaosplay.ui.widgets.help import key_name

INTERRUPTED = 130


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
        Binding("ctrl+p", "palette", "Every action and preset, by name"),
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

    def on_ready(self) -> None:
        gc.enable()

    def action_interrupt(self) -> None:
        self.exit(return_code=INTERRUPTED)

    def action_switch_theme(self) -> None:
        self.theme = "chaosplay-light" if self.current_theme.dark else "chaosplay-dark"
        for screen in self.screen_stack:
            screen.query(Canvas).refresh()

    def action_palette(self) -> None:
        """Textual's own palette closes twice when keys come fast, and takes the screen beneath with it."""
        if isinstance(self.screen, Dialog):
            return
        actions: dict[Choice, Callable[[], Any]] = {}
        for node, binding, *_ in self.screen.active_bindings.values():
            # Textual's own bindings are all hidden.
            if binding.show and binding.description and binding.action != "palette":
                known = any(choice.name == binding.description for choice in actions)
                choice = Choice(binding.description, key_name(binding), "")
                actions |= {} if known else {choice: partial(self.run_action, binding.action, node)}
        actions |= getattr(self.screen, "further_actions", dict)()

        def run(name: str | None) -> None:
            for choice in (each for each in actions if each.name == name):
                self.call_later(actions[choice])

        self.push_screen(Picker("Actions", list(actions)), run)
