import contextlib

import pytest

from chaosplay.core.errors import InputError
from chaosplay.scenario import edits
from chaosplay.scenario.document import Document
from chaosplay.scenario.faults import FAULTS
from chaosplay.scenario.layers import LAYERS
from chaosplay.ui.playground.implied_settings import with_implied_settings
from chaosplay.ui.widgets import knob_edits
from chaosplay.ui.widgets.knob_drawing import draw_knob
from chaosplay.ui.widgets.knob_folding import unfolded
from chaosplay.ui.widgets.knob_rows import changed_paths, knob_that_matters, knobs_for, typed_form
from tests.support.scenarios import PRESETS, ROOT, text_of
from tests.support.screen import playground, using

EVERY_KEY = ROOT / "tests" / "released" / "v1-scenario.toml"


@using(playground)
async def test_the_common_knobs_show_without_scrolling(user):
    for label in ("delay", "error status", "headers", "first", "until", "stream stall", "library", "timeout"):
        assert label in user.text()
    for label in ("max_retries", "outer retries", "breaker", "deadline", "calls", "rate", "all knobs"):
        assert label in user.text()


@using(playground)
async def test_a_turn_moves_the_prediction(user):
    await user.go_to("max_retries")
    await user.press("right")
    await user.sees("requests 12")
    await user.does("enter 0 enter")
    await user.sees("requests 3")
    await user.press("x")
    await user.sees("(2)")


@using(playground)
async def test_a_bad_value_is_explained_beside_its_knob_and_the_last_good_one_stays(user):
    await user.go_to("timeout")
    await user.does("enter 1,5s enter")
    assert "comma is ambiguous" in user.text() and user.scenario.client.timeout == 30
    await user.type("read=2s; pool=1s")
    assert (user.scenario.client.timeout.read, "ambiguous" in user.text()) == (2, False)
    await user.go_to("headers")
    await user.press("enter")
    await user.type("Retry-After: 2; x-q: [b]r")
    assert user.scenario.server.faults[0].headers == {"Retry-After": "2", "x-q": "[b]r"}
    assert not user.session.busy


@using(playground)
async def test_a_typed_value_is_set_on_leaving_its_knob_unless_it_is_refused(user):
    await user.go_to("delay")
    await user.does("enter 2 down")
    assert (user.scenario.server.delay, user.screen.knobs.current.label) == (2, "error status")
    await user.does("enter 7 down")
    assert user.screen.knobs.current.label == "error status" and "✗" in user.text()
    await user.does("escape k enter 3 enter j j enter 5")
    await user.press("tab")
    assert (user.scenario.server.delay, user.scenario.server.faults[0].headers) == (3, {"Retry-After": "5"})


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("load.rate", 2),
        ("load.concurrency", 5),
        ("load.duration", "30s"),
        ("load.arrivals", "poisson"),
        ("server.slots", 3),
        ("server.queue", 5),
        ("server.rate_limit", "5/s"),
        ("client.pool", 5),
        ("server.faults", [{"kind": "freeze", "from": 10, "until": 20}]),
        ("server.faults", [{"kind": "status", "probability": 0.1}]),
        ("client.layers", [{"kind": "breaker"}]),
    ],
)
def test_a_knob_that_needs_calls_brings_them(path, value):
    before = Document.of({})
    after = with_implied_settings(before.scenario, knob_edits.assigned(before, path, value))
    assert after.scenario.load.expected_calls >= 5
    assert edits.get(after.keys, path) == value


def test_a_load_that_was_set_up_is_left_alone():
    herd = Document.open("thundering-herd")
    guarded = knob_edits.added(herd, "client.layers", "breaker")
    assert with_implied_settings(herd.scenario, guarded) is guarded


@using(playground)
async def test_layers_are_added_moved_and_removed(user):
    def kinds():
        return [layer.kind for layer in user.scenario.client.layers]

    await user.go_to("deadline")
    await user.press("right")
    await user.go_to("+ layer")
    await user.press("enter")
    await user.type("breaker")
    assert kinds() == ["retry", "breaker", "deadline"]
    await user.press("]")
    assert kinds() == ["retry", "deadline", "breaker"]
    shown = user.screen.knobs.knobs
    await user.press("]")
    assert user.screen.knobs.knobs == shown
    await user.press("[")
    assert kinds() == ["retry", "breaker", "deadline"]
    await user.press("[")
    assert "must come first" in user.text()
    await user.press("x")
    assert kinds() == ["retry", "deadline"]


@using(playground)
async def test_the_mouse_turns_knobs_and_presses_keys(user):
    knobs = user.screen.knobs
    await user.click(knobs, (knobs.outer_size.width - 2, 2))
    assert user.scenario.server.delay == 0.5
    await user.click(user.screen.query_one("#keys"), (2, 0))
    await user.sees("after 9 requests")
    await user.sees("measured")


def test_whatever_a_file_says_has_a_knob_that_takes_its_value_back():
    document = Document.open(EVERY_KEY)
    knobs = {knob.path: knob for knob in knobs_for(document, everything=True) if knob.key}

    def paths(value, above):
        if above in knobs or not isinstance(value, dict | list):
            yield above
        else:
            items = value.items() if isinstance(value, dict) else enumerate(value)
            for name, item in items:
                yield from paths(item, f"{above}.{name}".lstrip("."))

    for path in paths(document.keys, ""):
        if not (path.startswith(("fix", "version")) or path.endswith("kind")):
            assert (
                knob_edits.typed(document, knobs[path], typed_form(knobs[path], document)).scenario
                == document.scenario
            )


def test_every_knob_turns_both_ways_to_an_end():
    start = Document.open(EVERY_KEY)
    turned = 0
    for knob in knobs_for(start, everything=True):
        for up in (True, False):
            with contextlib.suppress(InputError):
                turned += knob_edits.turned(start, knob, up).keys != start.keys
    assert turned > 150


@pytest.mark.parametrize(
    ("path", "kind"),
    [*(("server.faults", kind) for kind in FAULTS), *(("client.layers", kind) for kind in LAYERS)],
)
def test_every_kind_can_be_added(path, kind):
    document = knob_edits.added(Document.open("stacked-retries"), path, kind)
    assert len(edits.get(document.keys, path)) == 2


def test_leaving_langchain_hands_its_retries_to_tenacity():
    client = knob_edits.assigned(Document.open("stacked-retries"), "client.library", "openai").scenario.client
    assert (client.layers[0].via, client.layers[0].retries) == ("tenacity", 2)


@using(playground)
async def test_while_a_value_is_typed_the_bar_offers_no_key_that_is_a_letter(user):
    await user.press("enter")
    await user.sees("enter set esc cancel")
    assert "q quit" not in user.text()


@pytest.mark.parametrize("name", PRESETS)
def test_nine_rows_hold_the_promised_knobs_beside_the_one_that_matters(name):
    document = Document.open(name)
    knobs = knobs_for(document, everything=False)
    cursor = knob_that_matters(document, knobs)
    shown = unfolded(knobs, cursor, (), 9)
    promised = {"delay", "error status", "headers", "stream stall", "timeout"}
    assert len(shown) <= 9 and cursor in shown
    assert promised <= {knobs[at].label for at in shown}


@pytest.mark.parametrize(
    ("name", "label"),
    [("stacked-retries", "max_retries"), ("retry-storm", "breaker"), ("token-limit", "token_limit")],
)
def test_a_preset_opens_on_the_knob_that_matters(name, label):
    document = Document.open(name)
    knobs = knobs_for(document, everything=False)
    assert knobs[knob_that_matters(document, knobs)].label == label


def test_only_the_knobs_that_changed_are_starred():
    before = Document.open("stacked-retries", assignments=["client.timeout={read=5, pool=1}"])
    after = before.with_value("client.layers.0", None).with_value("client.timeout.read", 9)
    paths = changed_paths(before.scenario, after.scenario)
    starred = [knob.label for knob in knobs_for(after, everything=False) if knob.is_among(paths)]
    assert starred == ["timeout", "outer retries"]


@pytest.mark.parametrize("name", ["three-layers", "fallback-chain"])
def test_no_two_layers_have_one_label(name):
    knobs = knobs_for(Document.open(name), everything=False)
    labels = [knob.label for knob in knobs if knob.kind == "item" and knob.item.startswith("client")]
    assert len(labels) == len(set(labels)) > 1


@pytest.mark.parametrize("name", ["long-tail", "retry-after", "pay-thrice"])
@pytest.mark.parametrize("width", [27, 31])
def test_a_value_that_does_not_fit_loses_whole_entries(name, width):
    rows = [draw_knob(knob, width, False, False) for knob in knobs_for(Document.open(name), everything=False)]
    assert "…" not in text_of(rows)


@pytest.mark.parametrize("kind", ["deadline", "breaker"])
def test_a_layer_that_hastens_the_backup_goes_inside_the_fallback(kind):
    document = knob_edits.added(Document.open("late-fallback"), "client.layers", kind)
    assert [layer.kind for layer in document.scenario.client.layers] == [kind, "fallback"]
