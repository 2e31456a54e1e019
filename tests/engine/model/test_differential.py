import math
from dataclasses import replace
from itertools import product

import pytest

import chaosplay
from chaosplay.core.reply_script import QUOTA_CODES, TOO_LONG
from chaosplay.core.trace.trace import Trace
from chaosplay.engine.model import predictor
from chaosplay.engine.model.jitter import FEW_CALLS, Jitter
from chaosplay.engine.model.simulation import simulate
from chaosplay.engine.model.worst_case import worst_case
from chaosplay.scenario.document import checked
from chaosplay.scenario.faults import FAULTS
from chaosplay.scenario.layers import LAYERS
from chaosplay.scenario.libraries import LIBRARIES
from chaosplay.scenario.libraries.openai import OPENAI
from tests.support.differential import MISSED, disagreements
from tests.support.random_scenarios import crowded_pool, fleet, random_scenario
from tests.support.scenarios import HANG, keys_of, play, retry, status

# The last is the first seed with a black hole.
USUAL_SEEDS = [*range(64), 100]
FURTHER_SEEDS = [
    pytest.param(seed, marks=pytest.mark.thorough) for seed in range(200) if seed not in USUAL_SEEDS
]

APIS = [(name, "chat") for name in LIBRARIES]
APIS += [(name, "responses") for name, library in LIBRARIES.items() if "api" not in library.lacks]
STATUSES = (400, 402, 404, 413, 422, 429, 500, 501, 529)
CODES = (*QUOTA_CODES[-2:], TOO_LONG, "server_error", "odd")
INBAND = {"kind": "inband_error"}
WITHOUT_CODES = [*map(status, STATUSES), INBAND]
# Each code comes inside a reply, and with one status.
EACH_ERROR = [
    *WITHOUT_CODES,
    *(INBAND | {"code": code} for code in CODES),
    *(status(number, code=code) for number, code in zip((429, 402, 400, 500, 404), CODES, strict=True)),
]
FURTHER_ERRORS = [
    error
    for number, code in product(STATUSES, CODES)
    if (error := status(number, code=code)) not in EACH_ERROR
]


def assert_agreement(scenario):
    """Fails unless the real run keeps to the model. Both are seeded, so what holds once holds always."""
    # A few calls' sampled range only grows with more runs, so one that holds after 12 needs no more.
    with pytest.MonkeyPatch.context() as patch:
        if scenario.load.expected_calls <= FEW_CALLS:
            patch.setattr(predictor, "MOST_RUNS", 12)
        kind, found = disagreements(scenario)
    if kind == MISSED:
        kind, found = disagreements(scenario)
    assert found == []
    assert kind != MISSED


@pytest.mark.parametrize(
    "errors",
    [
        pytest.param(EACH_ERROR, id="each"),
        pytest.param(FURTHER_ERRORS, id="further", marks=pytest.mark.thorough),
    ],
)
@pytest.mark.parametrize(("library", "api"), APIS)
@pytest.mark.parametrize("stream", [False, True])
def test_every_error_has_the_name_and_the_retries_that_the_profile_gives(library, api, stream, errors):
    layers = [retry(retries=1, on="transient")]
    if library == "langchain":
        layers.insert(0, retry("middleware", retries=1, delay=0, on_failure="error"))
    # One call a second, each in a fault's window of its own.
    faults = [error | {"until": second + 1} for second, error in enumerate(errors)]
    client = {"library": library, "api": api, "stream": stream, "max_retries": 0, "layers": layers}
    assert_agreement(checked(keys_of(*faults, load={"calls": len(faults), "rate": 1}, **client)))


@pytest.mark.parametrize("seed", [*USUAL_SEEDS, *FURTHER_SEEDS])
def test_real_clients_do_what_the_model_says(seed):
    assert_agreement(random_scenario(seed))


def test_the_usual_seeds_meet_every_library_layer_and_fault():
    scenarios = [random_scenario(seed) for seed in USUAL_SEEDS]
    assert {each.client.library for each in scenarios} == set(LIBRARIES)
    assert {layer.kind for each in scenarios for layer in each.client.layers} == set(LAYERS)
    assert {fault.kind for each in scenarios for fault in each.server.faults} == set(FAULTS)


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.thorough) for n in range(6, 40))]
)
def test_so_they_do_in_a_fleet(seed):
    assert_agreement(fleet(seed))


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(40))
def test_so_they_do_when_they_queue_for_connections(seed):
    assert_agreement(crowded_pool(seed))


@pytest.mark.parametrize(("library", "durations"), [("openai", [3, 4]), ("httpx", [2, 4])])
def test_with_httpx_a_calls_next_step_jumps_the_queue_for_a_connection(library, durations):
    load = {"calls": 2, "concurrency": 2, "steps": 2}
    result = play(server={"delay": 1}, load=load, library=library, pool=1)
    assert [call.duration for call in result.calls] == durations


def test_with_httpx_the_pool_timeout_starts_again_whenever_a_connection_comes_free():
    load = {"calls": 4, "concurrency": 4}
    assert play(server={"delay": 2}, load=load, library="httpx", pool=1, timeout=3).summary.ok == 4
    assert play(server={"delay": 2}, load=load, max_retries=0, pool=1, timeout=3).summary.ok == 2


@pytest.mark.parametrize(("library", "requests"), [("openai", 2), ("httpx", 1)])
def test_a_hedge_that_queues_behind_the_winner_is_sent_by_the_sdk_but_not_by_httpx(library, requests):
    result = play(server={"delay": 1}, library=library, pool=1, layers=[{"kind": "hedge", "after": 0.3}])
    assert (result.summary.requests, result.agrees) == (requests, True)


@pytest.mark.parametrize(("library", "requests"), [("openai", 1), ("anthropic", 1), ("langchain", 2)])
def test_a_queued_hedge_that_must_connect_anew_is_sent_only_by_langchain(library, requests):
    # A provider that may refuse a connection keeps none open.
    refuses_later, hedge = {"kind": "refuse", "from": 500}, {"kind": "hedge", "after": 0.3}
    result = play(
        refuses_later, server={"delay": 1}, library=library, pool=1, layers=[hedge], clock="instant"
    )
    assert (result.summary.requests, result.agrees) == (requests, True)


def test_a_wrong_belief_shows_as_a_miss(monkeypatch):
    believed = replace(OPENAI, retries=OPENAI.retries._replace(longest_retry_after=60))
    monkeypatch.setitem(LIBRARIES, "openai", believed)
    keys = keys_of(status(429, headers={"Retry-After": 90}))
    assert disagreements(checked(keys))[1]
    result = chaosplay.run(keys)
    assert (result.agrees, result.misses) == (False, ["requests", "p50", "p95", "max"])
    result = replace(result, conditions=result.conditions._replace(versions={"openai": "3.99.0"}))
    assert "openai 3.99.0 (tested: 3.76.x, 3.77.x)" in result.cautions[0]
    result = replace(result, conditions=result.conditions._replace(versions={"openai": "3.77.2"}))
    assert "tested" not in " ".join(result.cautions)


def test_the_closed_form_for_timeouts_is_what_a_silent_provider_brings_about():
    for seed in range(400):
        # It leaves out waits for a connection, which a hedge's second try may have.
        client = random_scenario(seed).client.model_copy(update={"pool": None})
        keys = {"client": client.to_dict(), "server": {"faults": [HANG]}, "horizon": "7d"}
        scenario = checked(keys | {"backups": {"second": {"faults": [HANG]}}})
        trace = Trace()
        simulate(scenario, Jitter(1.0), trace=trace)
        (ending,) = trace.in_order
        bound = worst_case(client).timeouts
        # A throttle may have no bound, though one call alone never waits in it.
        has_a_queue = any(layer.makes_calls_queue for layer in client.layers)
        assert (bound is None) == (ending.outcome == "hung") or (has_a_queue and not bound), seed
        if bound is not None:
            assert ending.duration <= bound + 1e-5, seed
            # Only a breaker, a throttle, a budget or a shared deadline may leave the bound loose.
            may_be_loose = any(layer.couples or layer.counts_from_call for layer in client.layers)
            # A provider that refuses the timeout is never silent.
            may_be_loose |= client.profile.vendor.refuses_timeout(client.asked.timeout)
            assert may_be_loose or ending.duration == pytest.approx(bound), seed


def test_no_late_failure_with_the_longest_retry_after_exceeds_its_closed_form():
    for seed in range(150):
        client = random_scenario(seed).client.model_copy(update={"timeout": 10.0})
        for code in (400, 429):
            fault = status(code, headers={"Retry-After": 120, "x-should-retry": "true"})
            server = {"delay": 9.999, "faults": [fault]}
            keys = {
                "client": client.to_dict(),
                "server": server,
                "backups": {"second": server},
                "horizon": "7d",
            }
            (duration,) = simulate(checked(keys), Jitter(1.0)).durations
            assert duration <= (worst_case(client).retry_after or math.inf) + 1e-5, seed
