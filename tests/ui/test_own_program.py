import json
import shlex
import sys
from pathlib import Path

import pytest

from chaosplay.scenario.document import Document
from chaosplay.ui.app import ChaosApp
from chaosplay.ui.playground.screen import Playground
from chaosplay.ui.playground.session import Session
from tests.support.programs import LIKE_THE_SDK, left_behind, script
from tests.support.screen import monkey, playground, using
from tests.support.shell import posix_only

pytestmark = posix_only
RETRIES = """
    print("[b]starting")
    for _ in range(3):
        try: sys.exit(print(ask(30)))
        except OSError: time.sleep(20)
    sys.exit("no luck")
"""


@pytest.mark.thorough
@using(playground)
async def test_the_gallery_puts_a_program_in_the_playground_and_the_knobs_act_on_it(user):
    script(RETRIES)
    await user.press("p", "down", "enter")
    await user.sees("Its command")
    user.app.screen.query_one("Input").value = shlex.join([sys.executable, "app.py"])
    await user.press("enter", "r")
    await user.sees("the call fails with exit status 1, after 3 requests")
    assert not any(word in user.text() for word in ("predicted", "Two retry layers"))
    await user.press("o")
    await user.sees("[b]starting no luck")
    await user.press("escape")
    await user.go_to("error status")
    await user.press("x", "r")
    await user.sees("the call is answered")


@pytest.mark.thorough
@using(lambda: ChaosApp(Playground(Session(Document.open("thirty-means-ninety"), program=script(RETRIES)))))
async def test_its_run_is_paced_and_any_key_is_safe(user):
    await user.press("i")
    await user.sees("has not run yet")
    await user.press("escape", "r")
    await user.until(lambda: 1 < user.session.now < 150 and user.session.busy)
    await monkey(user, 2, 30)
    user.session.close()
    assert left_behind() == []


def playing(code, *faults, **keys):
    document = Document.of({"server": {"faults": list(faults)}, **keys}, "mine")
    return ChaosApp(Playground(Session(document, "instant", program=script(code))))


async def run_to_its_end(user):
    await user.press("r")
    await user.until(lambda: user.session.result.complete and not user.session.busy)


def gate_of(user):
    return [check.status for check in user.session.scene().checks]


TWO_SITES = "ask(30)\nprint(ask(40))"


@pytest.mark.thorough
@using(lambda: playing(TWO_SITES, {"kind": "hang"}, gate={"max": "20s"}))
async def test_a_knob_overrides_the_chosen_site_and_no_gate_passes_on_that(user):
    await run_to_its_end(user)
    await user.sees("Client at app.py:9")
    await user.sees("(30 s)")
    await user.go_to("site")
    await user.press("right", "right")
    await user.sees("Client at app.py:10")
    await user.sees("(40 s)")
    await user.go_to("timeout")
    await user.press("enter")
    await user.type("5")
    await user.until(lambda: user.session.result.prediction)
    await run_to_its_end(user)
    await user.sees("overridden timeout 5 s at app.py:10")
    assert round(user.session.result.summary.max) == 5
    assert user.session.result.agrees
    assert gate_of(user) == ["unjudged"]
    assert "client" not in user.session.document.keys
    await user.press("X")
    await run_to_its_end(user)
    assert gate_of(user) == ["fail"]


@pytest.mark.thorough
@using(lambda: playing(LIKE_THE_SDK + "\n    print(sdk(30))", {"kind": "status", "status": 503}))
async def test_it_says_when_an_override_had_no_effect_and_a_search_for_cures_can_be_stopped(user):
    await run_to_its_end(user)
    await user.press("1")
    await user.sees("Trying cures")
    await user.press("s")
    assert "Trying cures" not in user.text()
    await user.go_to("max_retries")
    await user.press("left")
    await run_to_its_end(user)
    await user.sees("The override had no effect")
    user.session.close()
    assert left_behind() == []


@pytest.mark.thorough
@using(lambda: playing("print(ask(600))", {"kind": "hang"}))
async def test_a_cure_is_tried_on_the_program_and_can_be_undone(user):
    await run_to_its_end(user)
    before = user.session.result.trace
    await user.press("1")
    await user.until(lambda: user.session.pinned and not user.session.busy)
    assert user.session.pinned.trace is before
    assert user.session.result.summary.max <= 61
    await user.press("u")
    assert user.session.result.trace is before
    assert not user.session.subject.alteration.changes_anything


WITH_THE_SDK = """
    import openai
    client = openai.OpenAI(timeout=20)
    client.embeddings.create(model="e", input="x")
    reply = client.chat.completions.create(model="m", messages=[])
    print(reply.choices[0].message.content)
"""


@pytest.mark.thorough
@using(lambda: playing(WITH_THE_SDK, {"kind": "empty", "site": "app.py:13"}))
async def test_a_fault_follows_its_site_to_the_line_that_a_patch_moves_it_to(user):
    written = Path("app.py").read_text()
    await run_to_its_end(user)
    await user.go_to("timeout")
    await user.press("enter")
    await user.type("7")
    await user.press("c")
    await user.sees("+client = openai.OpenAI(timeout=7)")
    await user.press("escape", "u", "1")
    await user.until(lambda: user.session.pinned and not user.session.busy)
    outcomes = [run.calls[0].outcome for run in (user.session.pinned, user.session.result)]
    assert outcomes == ["wrong", "error"]
    await user.press("c")
    await user.sees("check_reply")
    assert Path("app.py").read_text() == written


@pytest.mark.thorough
@using(lambda: ChaosApp(Playground(Session(Document.of({}, "mine"), "real", program=script("print(ask())")))))
async def test_a_run_that_nothing_predicts_can_be_saved(user):
    await user.press("r")
    await user.until(lambda: user.session.result.complete)
    await user.press("W", "enter")
    await user.until(Path("mine.json").exists)
    assert json.loads(Path("mine.json").read_text())["prediction"] is None


@using(lambda: playing("print(ask())"))
async def test_a_scenario_can_be_opened_though_o_shows_the_output(user):
    await user.press("ctrl+o")
    await user.sees("A scenario file's path")
