"""Writes the README's picture: the app, after a real run of its first preset."""

import asyncio
from pathlib import Path

from chaosplay.render.export import without_web_fonts
from chaosplay.scenario import presets
from chaosplay.scenario.document import Document
from chaosplay.ui.app import ChaosApp
from chaosplay.ui.playground.screen import Playground
from chaosplay.ui.playground.session import Session


async def main():
    session = Session(Document.open(presets.DEFAULT))
    app = ChaosApp(Playground(session))
    async with app.run_test(size=(120, 36)) as pilot:
        await pilot.press("r")
        while session.busy:
            await pilot.pause(0.2)
        await pilot.pause(0.5)
        while app.screen.adviser.busy or app.screen.curve.busy:
            await pilot.pause(0.2)
        await pilot.pause(0.2)
        assert session.result.agrees, "the run missed its prediction"
        picture = without_web_fonts(app.export_screenshot())
    Path(__file__).with_name("playground.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main())
