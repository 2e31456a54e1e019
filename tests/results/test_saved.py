import contextlib
import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaosplay.analysis.advised import Run
from chaosplay.core.errors import InputError
from chaosplay.render.reports.page import draw_page
from chaosplay.render.text.method import method
from chaosplay.render.views.crowd import draw_crowd
from chaosplay.render.views.details import draw_details
from chaosplay.render.views.player import Player
from chaosplay.render.views.scene import Scene, Viewport
from chaosplay.results.saved import load_run, to_json
from chaosplay.scenario.document import Document
from tests.support.scenarios import ROOT, preset_run

RELEASED = ROOT / "tests" / "released"


@pytest.mark.parametrize(
    "name", ["stacked-retries", "breaker", "default-is-forever", "pool-exhaustion", "fallback-chain"]
)
def test_a_saved_run_opens_whole(name):
    preset_run(name).save(Path("run.json"))
    assert to_json(Run.of(load_run(Path("run.json"))).to_dict()) == Path("run.json").read_text()


def test_the_files_of_version_1_still_open_whole():
    saved = json.loads((RELEASED / "v1-run.json").read_text())
    result = load_run(RELEASED / "v1-run.json")
    opened = json.loads(to_json(Run.of(result).to_dict()))
    assert opened["summary"].items() >= saved["summary"].items()
    for part in ("calls", "breaker", "changes", "agrees", "events", "prediction"):
        assert opened[part] == saved[part]
    assert Document.open(RELEASED / "v1-scenario.toml").scenario == result.scenario


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "JSON is not valid"),
        (lambda text: "[]", "no version"),
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "newer"),
        (lambda text: text.replace('"events"', '"other"'), "no events"),
        (lambda text: text.replace('"attempt": 1,', '"attempt": 99,'), "do not fit together"),
        (lambda text: text.replace('"outcome": "error"', '"outcome": "fine"'), r"event \d+ \(call_ended\)"),
        (lambda text: text.replace('"at": 0.25', '"at": NaN'), "out of range"),
    ],
)
def test_a_damaged_or_newer_run_is_named(damage, message):
    Path("run.json").write_text(damage(to_json(preset_run("stacked-retries").to_dict())))
    with pytest.raises(InputError, match=rf"run\.json: .*{message}"):
        load_run(Path("run.json"))


def places(data):
    items = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    for key, value in items:
        yield data, key
        yield from places(value)


@pytest.mark.thorough
@settings(max_examples=150)
@given(
    st.randoms(use_true_random=True),
    st.sampled_from([None, -1, 0, 3, 1e14, 1e308, "", "x", [], {}, True, "delete"]),
)
def test_any_damage_gives_a_message_or_a_run_that_can_be_drawn(tmp_path_factory, dice, value):
    data = json.loads((RELEASED / "v1-run.json").read_text())
    holder, key = dice.choice(list(places({name: part for name, part in data.items() if name != "calls"})))
    holder[key] = value
    if value == "delete":
        del holder[key]
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(data))
    with contextlib.suppress(InputError):
        result = load_run(path)
        player = Player(result)
        player.seek(result.trace.now / 2)
        assert draw_page(Scene(result, result.trace.now), 100) and draw_crowd(
            player.scene(), Viewport(), 80, 20
        )
        assert all(draw_details(call, result, 0, 80) for call in result.calls)


def test_a_replay_steps_from_event_to_event_and_back():
    player = Player(preset_run("retry-after"))
    seen = []
    for forward in (True, True, True, False):
        player.step(forward)
        seen.append((player.position, player.scene().result.summary.requests))
    assert seen == [(1, 1), (61, 2), (62, 2), (61, 2)]
    player.seek(1e9)
    assert player.scene().result.agrees


def test_a_run_is_packed_by_its_name_and_keeps_its_predicted_cost():
    run = preset_run("silent-gateway")
    run.save(path := Path("run.json.gz"))
    assert json.loads(gzip.decompress(path.read_bytes()))["summary"]["cost"] == 0.63
    saved = load_run(path)
    assert (saved.summary, saved.prediction.cost) == (run.summary, (0.63, 0.63))
    assert saved.calls[0].attempts[0].ended_by_gateway
    for damaged in (path.read_bytes()[:-20], b"{}"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="not a whole gzip file"):
            load_run(path)


def test_an_older_run_of_a_function_still_says_what_was_measured():
    saved = json.loads((RELEASED / "v1-run.json").read_text())
    Path("run.json").write_text(json.dumps(saved | {"function": "app:ask"}))
    assert "measured with app:ask" in method(load_run(Path("run.json")))
