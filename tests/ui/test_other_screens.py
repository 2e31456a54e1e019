import contextlib
import sys

from chaosplay.scenario.document import Document
from chaosplay.ui.app import ChaosApp
from chaosplay.ui.replay.screen import Replay
from chaosplay.ui.watch.screen import Watch
from chaosplay.ui.watch.state import WatchState
from tests.support.scenarios import preset_run
from tests.support.screen import monkey, using

CALLER = """
import httpx, os
print("[b]got", httpx.post(os.environ["OPENAI_BASE_URL"] + "/responses", json={"input": ""}).status_code)
"""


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


@using(lambda: ChaosApp(Replay(preset_run("breaker"))))
async def test_random_keys_clicks_and_sizes_never_crash_a_replay(user):
    await monkey(user, 5, 40)
