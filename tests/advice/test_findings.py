import pytest

import chaosplay
from chaosplay.advice.findings import findings_of
from chaosplay.render.story import what_happened
from chaosplay.results.result import Result
from tests.support.scenarios import HANG, deadline, play, preset_run, retry, status

SOUND = {
    "timeout": 10,
    "max_retries": 0,
    "layers": [{"kind": "verify"}, retry(on="transient", delay=1), deadline(30)],
}


@pytest.mark.parametrize(
    "fault",
    [
        HANG,
        status(503),
        status(429, code="insufficient_quota"),
        {"kind": "garbage"},
        {"kind": "stall", "keepalive": 1},
    ],
)
def test_a_sound_client_gets_no_finding(fault):
    assert play(fault, **SOUND).findings == []


def test_a_plain_client_on_a_healthy_provider_gets_none():
    assert play(server={"delay": 2}, timeout=30).findings == []


def test_the_prediction_gives_the_findings_before_a_run():
    scenario = chaosplay.load("out-of-credit")
    before = findings_of(Result(scenario, prediction=chaosplay.predict(scenario)))
    assert [each.id for each in before] == [each.id for each in preset_run("out-of-credit").findings]
    assert all(each.evidence.startswith("In the model") for each in before)


def test_a_result_that_depends_on_the_finish_signal_says_so():
    (finding,) = play({"kind": "truncate"}, library="langchain", stream=True, timeout=5).findings
    assert "OpenAI's own API" in finding.evidence
    assert finding.cure == "client.require_finish_signal = true"


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("stacked-retries", "1 call sent 9 requests: 3 SDK attempts × 3 middleware attempts."),
        ("three-layers", "4 SDK attempts × 4 middleware attempts × 4 tenacity attempts."),
        ("half-an-answer", "no error, but only 40 of 83 characters."),
        ("breaker", "The breaker opened twice, and a good probe closed it."),
    ],
)
def test_the_sentence_says_what_happened(name, sentence):
    assert sentence in what_happened(preset_run(name))


def test_no_product_is_claimed_where_the_attempts_do_not_multiply_out():
    result = play(status(503, first=4), layers=[retry()])
    assert what_happened(result).startswith("1 call sent 5 requests. It was answered")
