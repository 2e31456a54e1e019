import re
from dataclasses import replace

import pytest

import chaosplay
from chaosplay.analysis.findings.findings import findings_of
from chaosplay.analysis.findings.registry import KINDS
from chaosplay.core.trace.trace import Trace
from chaosplay.engine.model.simulation import Change
from chaosplay.results.result import Result
from chaosplay.results.saved import load_run
from chaosplay.scenario.document import Document
from tests.support.advice import cured, real
from tests.support.scenarios import HANG, ROOT, deadline, keys_of, play, preset_run, retry, status

SOUND = {
    "timeout": 10,
    "max_retries": 0,
    "layers": [{"kind": "verify"}, retry(on="transient", delay=1), deadline(30)],
}
BREAKER = {"kind": "breaker", "threshold": 1}
BACKUP = {"backups": {"second": {}}, "layers": [{"kind": "fallback", "to": "second"}]}
FREEZE = {"kind": "freeze", "from": 1, "until": 6}
STORM = {"server": {"delay": 0.5, "slots": 2}, "load": {"rate": 3.5, "duration": 30}, "timeout": 1}
PRICED = {"price": {"input": 1, "output": 2}}
# For each finding, a scenario in which it comes first, and what its evidence must say.
EXAMPLES = {
    "partial-answer": (keys_of({"kind": "truncate"}, library="langchain", stream=True), "OpenAI's own API"),
    "error-as-answer": (keys_of({"kind": "garbage"}), "<html>"),
    "empty-answer": (keys_of({"kind": "inband_error"}), "error under status 200"),
    "cut-at-the-limit": (keys_of({"kind": "length"}), 'finish reason was "length"'),
    "refusal-as-answer": (keys_of({"kind": "refusal"}), "refused, with status 200"),
    "invalid-answer": (keys_of({"kind": "invalid"}), "not in the form asked for"),
    "over-token-limit": (keys_of(server={"token_limit": "900/min"}), "takes 1,000, so it can never fit"),
    "gateway-gives-up": (
        keys_of(server={"delay": 9, "gateway": {"idle": 5}}),
        "5 s of silence, and a reply needs 9 s",
    ),
    "silent-drop": (
        keys_of(server={"delay": 9, "gateway": {"idle": 5, "status": "none"}}, timeout=30),
        "a reply needs 9 s. It dropped 3 requests of call 1, and the client waited up to 25 s more",
    ),
    "total-timeout": (
        keys_of(server={"chunk_interval": 3}, library="gemini", stream=True, timeout=10),
        "takes 15 s",
    ),
    "timeout-refused": (keys_of(library="gemini", timeout=5), "under 10 s"),
    "too-costly": (keys_of(server=PRICED, gate={"cost": 0.001}), r"costs \$0.002, over the limit of \$0.001"),
    "paid-for-nothing": (
        keys_of({"kind": "slow", "delay": 99, "first": 1}, server=PRICED, timeout=9),
        r"\$0.002 of \$0.004",
    ),
    "slow-connect": (keys_of({"kind": "blackhole", "first": 1}, timeout=60), "1 attempt waited 60 s"),
    "short-patience": (keys_of(status(503, until=20)), r"lasts 20 s, and call 1 gave up within 1\.\d+ s"),
    "over-quota": (
        keys_of(server={"rate_limit": "2/min"}, load={"calls": 9, "concurrency": 9}),
        "2/min, and 9 callers ask",
    ),
    "over-capacity": (
        keys_of(server={"delay": 1, "slots": 1}, load={"calls": 9, "rate": 3}, timeout=2),
        "1 a second, and the callers send 3 a second",
    ),
    "retry-storm": (keys_of(FREEZE, max_retries=1, **STORM), "the fault ended at 6 s"),
    "backlog": (keys_of(FREEZE, max_retries=0, **STORM), "the fault ended at 6 s"),
    "slow-first-token": (
        keys_of(
            {"kind": "stall", "after": 0, "duration": 100},
            library="langchain",
            stream=True,
            timeout=180,
            chunk_timeout=90,
        ),
        "chunk_timeout is 90 s, and the wait for the first chunk takes 100 s",
    ),
    "wasted-work": (
        keys_of(server={"delay": 32}, timeout=30),
        "timeout is 30 s, and the provider needs 32 s",
    ),
    "begun-stream": (keys_of({"kind": "cut", "first": 1}, stream=True), "max_retries = 2 cannot help"),
    "deadline-too-tight": (keys_of(server={"delay": 3}, layers=[deadline(2)]), "a 2 s deadline"),
    "breaker-open": (
        keys_of(status(503, until=1), load={"calls": 5, "rate": 1}, max_retries=0, layers=[BREAKER]),
        "refused 4 calls while the provider had no fault",
    ),
    "throttle-wait": (
        keys_of(load={"calls": 3, "concurrency": 3}, layers=[{"kind": "throttle", "rate": 0.1}, deadline(5)]),
        "2 calls waited up to 5 s",
    ),
    "never-ends": (
        keys_of({"kind": "stall", "keepalive": 5}, timeout=10, horizon=60),
        "had not ended after 60 s",
    ),
    "not-retried": (
        keys_of(status(429, headers={"Retry-After": 130}, first=1)),
        r"Retry-After: 130\)\. The SDK does not",
    ),
    "out-of-retries": (keys_of(status(503, first=4)), "failed 3 attempts in a row"),
    "provider-down": (keys_of(status(503)), "every time, the provider answers 503"),
    "hopeless-error": (keys_of(status(401)), "no retry cures: the provider answers 401"),
    "too-slow": (
        keys_of(status(429, headers={"Retry-After": 9}, first=1), gate={"max": 5}),
        "100% of the time obeying Retry-After",
    ),
    "worst-case-too-long": (keys_of(timeout=30, gate={"worst_case": 60}), "come to 91.5 s"),
    "too-many-requests": (keys_of(status(503, first=2), gate={"amplification": 2}), "2 by the SDK"),
    "slow-start": (keys_of(gate={"cold_start": "1ms"}), "over the limit of 1 ms"),
    "hopeless-retried": (
        keys_of(status(429, code="insufficient_quota")),
        "3 requests that met an empty account",
    ),
    "layers-multiply": (keys_of(status(503), layers=[retry()]), "3 × 3 attempts allow 9 requests"),
    "late-fallback": (keys_of(HANG, timeout=30, **BACKUP), r"spent 91\.\d s on the primary"),
    "lockstep": (
        keys_of(
            server={"delay": 0.1, "slots": 1, "queue": 0},
            load={"calls": 9, "concurrency": 9},
            max_retries=0,
            layers=[retry(delay=1)],
        ),
        "up to 8 retries arrive at the same moment",
    ),
    "amplification": (
        keys_of(status(503), load={"calls": 50, "rate": 10}),
        "100 were retries for calls that the primary never answered",
    ),
    "pool-wait": (
        keys_of(server={"delay": 2}, load={"calls": 2, "concurrency": 2}, pool=1),
        "waited 2 s",
    ),
    "repeated-text": (
        keys_of({"kind": "cut", "first": 1}, stream=True, max_retries=0, layers=[retry()]),
        "7 chunks",
    ),
    "no-timeout": (keys_of(HANG, library="langchain"), "had not ended after 2 h"),
    "timeout-is-no-bound": (keys_of(server={"chunk_interval": 4}, stream=True, timeout=5), "took 20 s"),
}
# These need the real clock or a program, and are met in the tests of blocking clients, `serve` and `audit`.
ELSEWHERE = {
    "zombie-retries",
    "gave-up",
    "ignores-retry-after",
    "tool-loop",
    "tool-ran-twice",
    "step-dropped",
    "fails-when-healthy",
}

# These need a program, and audit/test_problems.py has one for each.
ELSEWHERE |= {id for id, kind in KINDS.items() if kind.detect.__module__.endswith("in_program")}


@pytest.mark.parametrize("id", sorted(KINDS.keys() - ELSEWHERE))
def test_each_cause_is_named_first_with_its_evidence(id):
    keys, evidence = EXAMPLES[id]
    first = findings_of(chaosplay.run(keys))[0]
    assert first.id == id and re.search(evidence, first.evidence), first


def test_the_released_ids_stay():
    released = (
        "partial-answer error-as-answer empty-answer no-timeout layers-multiply timeout-is-no-bound gave-up"
    )
    released += (
        " hopeless-retried repeated-text zombie-retries retry-storm "
        "wasted-work lockstep amplification pool-wait"
    )
    assert set(released.split()) <= KINDS.keys()


@pytest.mark.parametrize("fault", [status(401), status(429, code="insufficient_quota")])
def test_where_nothing_helps_the_finding_says_so(fault):
    (finding,) = cured(play(fault, **SOUND))
    assert (finding.tried, finding.edits, finding.effect) == (True, [], None)
    assert finding.cure.startswith("No setting of the client")


def test_a_plain_client_on_a_healthy_provider_gets_none():
    assert play(server={"delay": 2}, timeout=30).findings == []


def test_the_cause_comes_before_waste_and_waste_before_cautions():
    result = play(status(503, until=60), library="langchain", layers=[retry()])
    assert [each.id for each in findings_of(result)] == ["short-patience", "layers-multiply", "no-timeout"]


def test_the_prediction_gives_the_findings_before_a_run():
    scenario = chaosplay.load("out-of-credit")
    before = findings_of(Result(scenario, prediction=chaosplay.predict(scenario)))
    assert [each.id for each in before] == [each.id for each in findings_of(preset_run("out-of-credit"))]
    assert all(each.evidence.startswith("Predicted") for each in before)


def test_advice_follows_knobs_that_were_turned_during_the_run():
    run = play(status(503, until=20))
    turned = replace(run, changes=[Change(1.0, chaosplay.load(run.scenario, set={"client.max_retries": 9}))])
    (finding,) = cured(turned)
    assert (finding.id, finding.edits, finding.cure) == (
        "short-patience",
        [],
        "The present settings no longer cause this.",
    )
    assert findings_of(replace(turned, trace=Trace())) == []


def test_a_run_saved_by_the_first_release_gets_findings_too():
    result = load_run(ROOT / "tests" / "released" / "v1-run.json")
    assert any(finding.lost_calls for finding in findings_of(result))


@pytest.mark.parametrize("fault", [status(529), {"kind": "reset"}])
def test_where_no_client_could_get_an_answer_the_cure_is_a_second_provider(fault):
    server = {"delay": {"p50": 0.1, "p95": 0.2}, "price": {"input": 1, "output": 2}}
    before = play(fault, server=server, **SOUND)
    (cure,) = cured(before)[0].cures
    assert cure.side == "provider"
    after = Document.of(before.scenario.to_dict()).adjusted(cure.edits).scenario
    assert after.backups["spare"] == after.server.model_copy(update={"faults": ()})
    assert real(after, seed=1).calls[0].answered_by_a_backup
