"""The application: themes, the command palette, and the keys that work on every screen."""

import gc
import signal
import sys
import threading
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.markup import escape
from textual.screen import Screen
from textual.theme import Theme

from chaosplay.report.draw.palette import DARK, LIGHT
from chaosplay.text import printable
from chaosplay.ui.canvas import Canvas
from chaosplay.ui.sheets import key_name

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
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "switch_theme", "Dark or light"),
        Binding("question_mark", "screen.help", "Help"),
        Binding("ctrl+p", "command_palette", "Every action and preset, by name"),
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
            for sign in (signal.SIGINT, signal.SIGTERM):
                signal.signal(sign, lambda *_: self.call_later(self.action_interrupt))

    def on_ready(self) -> None:
        gc.enable()

    def action_interrupt(self) -> None:
        self.exit(return_code=INTERRUPTED)

    def action_switch_theme(self) -> None:
        self.theme = "chaosplay-light" if self.current_theme.dark else "chaosplay-dark"
        for screen in self.screen_stack:
            screen.query(Canvas).refresh()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Every key's action, from the one place where each is described, and every preset."""
        from chaosplay.scenario.catalogue import catalogue
        from chaosplay.ui.playground import Playground

        listed = set()
        for node, binding, *_ in screen.active_bindings.values():
            ours = any(
                type(each) is Binding and each.action == binding.action
                for kind in type(node).__mro__
                if kind.__module__.startswith("chaosplay")
                for each in vars(kind).get("BINDINGS", ())
            )
            if (
                ours
                and binding.description
                and binding.action not in listed
                and binding.action != "command_palette"
            ):
                listed.add(binding.action)
                yield SystemCommand(
                    binding.description,
                    f"key: {escape(key_name(binding))}",
                    partial(self.run_action, binding.action, node),
                )
        if isinstance(screen, Playground):
            for entry in catalogue():
                name, title = (escape(printable(text)) for text in (entry.name, entry.title))
                yield SystemCommand(f"Preset: {name}", title, partial(screen.filing.open_preset, entry.name))
