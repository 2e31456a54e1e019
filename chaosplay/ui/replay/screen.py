"""Plays a saved run, with pause, speed, scrubbing and stepping."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.widget import Widget

from chaosplay.analysis.gates.limits import checks_so_far
from chaosplay.core.clock.spec import SPEEDS, Clock, next_speed
from chaosplay.core.text import seconds
from chaosplay.render.canvas.lines import Line
from chaosplay.render.views.player import Player
from chaosplay.render.views.scene import Scene
from chaosplay.results.result import Result
from chaosplay.ui.widgets.bars import Hint
from chaosplay.ui.widgets.canvas import Canvas
from chaosplay.ui.widgets.run_screen import RunScreen


class Scrubber(Canvas):
    def __init__(self, player: Player) -> None:
        super().__init__(id="scrubber")
        self._player = player

    def draw(self, width: int, height: int) -> list[Line]:
        player = self._player
        span = player.length - player.start
        done = round((width - 1) * (player.position - player.start) / (span or 1))
        return [[("━" * done, "accent"), ("█", "accent"), ("─" * (width - done - 1), "faint")]]

    def on_mouse_down(self, event: events.MouseEvent) -> None:
        player = self._player
        # The first column is padding.
        column = event.x - 1
        player.seek(player.start + (player.length - player.start) * column / max(1, self.size.width - 1))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button:
            self.on_mouse_down(event)


class Replay(RunScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "pause", "Pause or resume"),
        Binding("left", "scrub(-0.05)", "Scrub back", priority=True),
        Binding("right", "scrub(0.05)", "Scrub forward", priority=True),
        Binding("comma", "next_event(False)", "Go to the previous event"),
        Binding("full_stop", "next_event(True)", "Go to the next event"),
        Binding("greater_than_sign", "speed(True)", "Faster"),
        Binding("less_than_sign", "speed(False)", "Slower"),
        Binding("r,home", "scrub(-1)", "Go to the start"),
        Binding("end", "scrub(1)", "Go to the end"),
    ]

    def __init__(self, saved: Result) -> None:
        super().__init__()
        self.player = Player(saved)
        self._polled_at: float | None = None
        self._position_shown: float | None = None

    def lower_panes(self) -> Sequence[Widget]:
        return (Scrubber(self.player),)

    def scene(self) -> Scene:
        scene = self.player.scene()
        return replace(scene, checks=checks_so_far(scene.limits, scene.result))

    def poll(self) -> bool:
        now = time.monotonic()
        self.player.advance(0.0 if self._polled_at is None else now - self._polled_at)
        self._polled_at = now
        has_moved = self.player.position != self._position_shown
        self._position_shown = self.player.position
        return has_moved

    def status(self) -> Line:
        player = self.player
        if player.ended:
            state = "ended"
        elif player.paused:
            state = "paused"
        else:
            state = f"playing at {Clock(player.speed)}"
        position = f"{player.position:.2f} s of {seconds(player.length)}"
        clock = f"ran on {self.scene().result.conditions.clock} clock · {position} "
        return [(clock, "dim"), (f" {state} ", "degraded*" if player.paused else "accent*")]

    def remarks(self) -> list[Line]:
        note = self.scene().result.scenario.note
        if note and not self.player.ended:
            return [[(note, "text")]]
        return super().remarks()

    def hints(self) -> Sequence[Hint]:
        return (
            Hint("space", "play" if self.player.paused or self.player.ended else "pause"),
            Hint("← →", "scrub", "right"),
            Hint(", .", "event", "full_stop"),
            Hint("< >", "speed", "greater_than_sign"),
            Hint("E", "export"),
            Hint("enter", "details"),
        )

    def action_pause(self) -> None:
        player = self.player
        if player.ended:
            player.paused = False
            player.seek(0)
        else:
            player.paused = not player.paused
        self.redraw()

    def action_scrub(self, share: float) -> None:
        self.player.seek(self.player.position + share * (self.player.length - self.player.start))
        self.redraw()

    def action_next_event(self, forward: bool) -> None:
        self.player.step(forward)
        self.redraw()

    def action_speed(self, faster: bool) -> None:
        self.player.speed = min(SPEEDS[-1], next_speed(self.player.speed, faster))
        self.redraw()
