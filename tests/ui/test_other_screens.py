import contextlib
import sys

import pytest

from chaosplay.scenario.document import Document
from chaosplay.ui.app import ChaosApp
from chaosplay.ui.replay.screen import Replay
from chaosplay.ui.talk.screen import Present
from chaosplay.ui.talk.state import Talk, built_in_talk
from chaosplay.ui.watch.screen import Watch
from chaosplay.ui.watch.state import WatchState
from tests.support.scenarios import preset_run
from tests.support.screen import monkey, using

CALLER = """
import httpx, os
print("[b]got", httpx.post(os.environ["OPENAI_BASE_URL"] + "/responses", json={"input": ""}).status_code)
"""


def talk(*names, clock=None):
    return ChaosApp(Present(Talk([Document.open(name) for name in names], clock)))


@using(lambda: talk("stacked-retries", "retry-after"), size=(80, 24))
async def test_a_talk_asks_runs_answers_and_fixes_and_goes_back(user):
    assert "How many requests does one call send?" in user.text()
    assert "9" not in user.text() and "nine" not in user.text()
    await user.press("pagedown")
    await user.sees("call 1")
    assert "predicted" not in user.text()
    await user.press("pagedown")
    await user.sees("predicted 9 ✓")
    await user.press("right")
    await user.sees("max_retries default → 0")
    await user.press("right")
    await user.sees("was 9")
    await user.sees("−6")
    await user.press("right", "pageup", "pageup", "pageup")
    await user.sees("predicted 9 ✓")
    await user.press("k")
    await user.sees("error status")
    await user.press("escape", "end", "left")
    await user.sees("−103 s")


@using(lambda: talk(*built_in_talk(), clock="instant"), size=(80, 24))
async def test_every_slide_of_the_built_in_talk_fits_a_projector(user):
    script = user.screen.talk
    for _ in script.slides:
        await user.until(lambda: not (script.session.busy or script.before.busy))
        user.screen.redraw()
        slide = user.screen.query_one("#slide")
        assert 0 < len(slide.lines) <= slide.size.height and "…" not in user.text(), script.slide
        await user.press("right")
    assert "Take it home" in user.text()


@using(lambda: ChaosApp(Replay(preset_run("retry-after"))))
async def test_a_replay_pauses_steps_and_scrubs(user):
    await user.press("space", "home", ".", ".")
    await user.sees("61.00 of 123 s")
    await user.press("end")
    await user.sees("the call is answered, after 3 requests")
    await user.press("left")
    await user.sees("116.85 of 123 s")
    await user.pilot.click("#scrubber", offset=(1, 0))
    await user.sees("0.00 of 123 s")


def test_watch_draws_a_commands_requests_and_turns_the_provider_live():
    watching = WatchState(Document.open("stacked-retries"), "127.0.0.1", 0, [sys.executable, "-c", CALLER])

    @using(lambda: ChaosApp(Watch(watching)))
    async def steps(user):
        await user.sees("Point your client here")
        await user.press("r")
        await user.sees("[b]got 503")
        await user.sees("≈call 1")
        await user.sees("the provider answers 503")
        await user.press("down", "x", "r")
        await user.sees("[b]got 200")
        await user.sees("the call is answered")
        assert "Two retry layers" not in user.text()
        await monkey(user, 1, 30)

    with contextlib.closing(watching):
        steps()


@pytest.mark.parametrize(
    "make_app", [lambda: talk("breaker", "half-an-answer"), lambda: ChaosApp(Replay(preset_run("breaker")))]
)
def test_random_keys_clicks_and_sizes_never_crash_them(make_app):
    using(make_app)(lambda user: monkey(user, 5, 40))()
