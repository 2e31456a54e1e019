"""Drives the app by key presses, and reads what it shows."""

import asyncio
import random

from textual.content import Content

from chaosplay.scenario.document import Document
from chaosplay.ui.app import ChaosApp
from chaosplay.ui.playground.gallery import blank
from chaosplay.ui.playground.screen import Playground
from chaosplay.ui.playground.session import Session
from chaosplay.ui.widgets.canvas import Canvas
from chaosplay.ui.widgets.dialogs import Picker
from tests.support.scenarios import text_of


def playground(name="stacked-retries", *assignments, clock="instant", theme=None):
    return ChaosApp(Playground(Session(Document.open(name, assignments=assignments), clock)), theme)


def from_blank():
    return ChaosApp(Playground(Session(blank(), "instant")))


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.screen = pilot, pilot.app, pilot.app.screen
        self.actions = 0

    @property
    def session(self):
        return self.screen.session

    @property
    def scenario(self):
        return self.session.document.scenario

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        await self.press(*text, "enter")

    async def does(self, actions):
        """Keys by name and words to type, with spaces between. Each counts as one action."""
        words = actions.split()
        for before, word in zip(["/", *words], words, strict=False):
            is_typed = len(word) > 1 and word not in ("enter", "escape", "up", "down", "left", "right")
            follows_a_word = isinstance(self.app.screen, Picker) and before != "/" and word != "enter"
            await self.press(*["space"] * follows_a_word, *(word if is_typed else [word]))
        self.actions += len(words)

    async def until(self, condition):
        async with asyncio.timeout(120):
            while not condition():
                await asyncio.sleep(0.01)
        await self.pilot.pause()

    async def settled(self, with_curve=False):
        """Until the run, if any, has ended, and the prediction is final."""
        await self.until(
            lambda: not self.session.busy and getattr(self.session.result.prediction, "settled", False)
        )
        await self.pilot.pause(0.15)
        await self.until(lambda: not self.screen.adviser.busy)
        if with_curve:
            await self.pilot.pause(0.3)
            await self.until(lambda: not self.screen.curve.busy)
        for _ in range(2):
            self.screen.redraw()
            await self.pilot.pause()

    async def go_to(self, label):
        knobs = self.screen.knobs
        target = next(at for at, knob in enumerate(knobs.knobs) if knob.label == label)
        while knobs.cursor != target:
            await self.press("down" if knobs.cursor < target else "up")

    async def sees(self, text):
        await self.until(lambda: text in self.text())

    def text(self):
        shown = [each for each in self.app.screen.query(Canvas) if each.display]
        canvases = [
            f"{Content.from_markup(each.border_title or '').plain} {text_of(each.lines)}" for each in shown
        ]
        statics = [
            str(getattr(each.content, "code", each.content)) for each in self.app.screen.query("Static")
        ]
        return " ".join(" ".join(canvases + statics).split())


def using(make_app, size=(120, 36)):
    """Turns an async test that takes a User into a plain one."""

    def decorate(steps):
        def test():
            async def main():
                async with make_app().run_test(size=size) as pilot:
                    await pilot.pause()
                    await steps(User(pilot))

            asyncio.run(main())

        return test

    return decorate


KEYS = [
    *"rrrs<>lpfPzbecijkKgmvOF+-dax[]?/0113",
    "space",
    "tab",
    "enter",
    "enter",
    *["escape", "up", "down", "left", "right"] * 4,
]


async def monkey(user, seed, steps):
    dice = random.Random(seed)
    for _ in range(steps):
        width, height = user.app.size
        roll = dice.random()
        if roll < 0.08:
            await user.pilot.resize_terminal(*dice.choice([(20, 5), (40, 12), (61, 8), (80, 24), (200, 50)]))
        elif roll < 0.25:
            # Above the bar of keys, whose last one is quit.
            await user.pilot.click(offset=(dice.randrange(width), dice.randrange(height - 1)))
        else:
            await user.press(dice.choice(KEYS))
    assert user.app.is_running and user.app.return_code is None
