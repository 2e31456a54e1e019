"""Grouping and judging, as functions of recorded requests."""

import pytest

from chaosplay.core.trace.events import Ending
from chaosplay.programs.grouping import CallSteps, likeliest_calls, sdk_chains, unlikeliness
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.outcomes import judge
from chaosplay.programs.output import Ended, Output
from chaosplay.programs.request_log import ProgramRequest

ANSWER = "The whole answer."


def request(body, at=0.0, **fields):
    """Returns a request that is still open."""
    return ProgramRequest(**{"api": "chat", "model": "m", "fingerprint": body, "start": at, **fields})


def answered(body, at=0.0, **fields):
    return request(body, at, **{"text": ANSWER, **fields}, end=at + 1, ending=200, status=200, complete=True)


def failed(body, at=0.0, **fields):
    return request(body, at, end=at + 1, ending=503, status=503, **fields)


def starts(groups):
    return [[each.start for each in group] for group in groups]


def test_an_sdks_retry_joins_the_failed_request_with_its_body_and_the_count_before():
    requests = [
        failed("a", 0),
        failed("b", 1),
        failed("b", 3, retry_count=1),
        answered("a", 4, retry_count=1),
    ]
    assert starts(sdk_chains(requests)) == [[0, 4], [1, 3]]


@pytest.mark.parametrize(
    ("first", "second", "calls"),
    [
        (failed("a"), failed("a", 76), 1),
        (failed("a"), failed("a", 77), 2),
        (failed("a"), failed("b", 2), 2),
        (failed("a"), failed("a", 0.5), 2),
        (answered("a"), failed("a", 2), 2),
        (request("a", end=1), failed("a", 0.95), 1),
    ],
    ids=["soon after", "too late", "another body", "overlapping", "after an answer", "noticed late"],
)
def test_a_fresh_request_is_an_outer_retry_only_soon_after_its_body_failed(first, second, calls):
    assert len(likeliest_calls(sdk_chains([first, second]))) == calls


def test_a_told_number_of_calls_cuts_at_the_plainest_breaks():
    chains = sdk_chains([failed("a", 0), failed("b", 2), answered("b", 50), failed("b", 52)])
    assert starts(likeliest_calls(chains, 2)) == [[0, 2, 50], [52]]


def call_of(healthy_bodies, *requests):
    call = CallSteps(healthy_bodies)
    for each in requests:
        call.add(each)
    return call


@pytest.mark.parametrize(
    ("healthy_bodies", "requests", "steps"),
    [
        ("aa", [failed("a"), request("a", retry_count=1)], [0, 0]),
        ("ab", [failed("a"), request("b")], [0, 1]),
        ("ab", [failed("a"), request("a")], [0, 0]),
        ("a", [request("a"), request("a")], [0, 0]),
        ("", [request("a"), request("a")], [0, 1]),
        ("ab", [answered("a"), failed("b"), request("a")], [0, 1, 0]),
        ("a", [failed("a"), failed("x"), request("y")], [0, 0, 0]),
        ("abc", [failed("a"), request("x")], [0, 0]),
        ("abc", [failed("a"), answered("b"), request("x")], [0, 1, 2]),
        ("a", [answered("a"), request("x")], [0, 1]),
    ],
    ids=[
        "the SDK says so",
        "the next healthy body",
        "the same body again",
        "before we noticed that it left",
        "with no healthy call to go by",
        "started over",
        "a retry that grows",
        "a new body straight after a failure",
        "a new body later",
        "nothing has failed",
    ],
)
def test_a_request_is_a_retry_or_a_new_step(healthy_bodies, requests, steps):
    call = CallSteps(healthy_bodies)
    assert [call.add(each) for each in requests] == steps


def test_a_repeated_body_after_a_failure_is_doubtful_until_every_healthy_body_has_come():
    assert call_of("aaa", failed("a"), failed("a")).doubtful_steps == 1
    assert call_of("aaa", failed("a"), failed("a"), failed("a")).doubtful_steps == 0


def test_a_request_that_names_no_call_goes_to_the_likeliest():
    calls = {
        "is waiting": call_of("", request("a")),
        "was answered": call_of("", answered("a")),
        "failed later": call_of("", failed("a", 5, retry_count=0)),
        "failed first": call_of("", failed("a", 2, retry_count=1)),
        "has sent nothing": call_of(""),
    }

    def ranked(new):
        return sorted(calls, key=lambda name: unlikeliness(calls[name], new))

    assert ranked(request("a")) == [
        "has sent nothing",
        "failed first",
        "failed later",
        "was answered",
        "is waiting",
    ]
    assert ranked(request("a", retry_count=1))[0] == "failed later"


def test_leaving_after_the_stated_timeout_is_a_timeout():
    assert request("a", end=9.9, timeout=10).has_timed_out
    assert not request("a", end=9.9, timeout=10, last_sent=5).has_timed_out
    assert not request("a", end=9.9, timeout=10, ending=Ending.CANCELLED).has_timed_out


def verdict_of(printed, *requests, bodies="a", shows_answer=True):
    healthy = HealthyRun(
        list(bodies),
        ["m"],
        ANSWER,
        shows_answer,
        sdks={"openai"},
        answers=len(bodies),
        usual_lines={"Took s"},
    )
    output = Output(ANSWER)
    output.add(printed)
    verdict = judge(call_of(bodies, *requests), Ended(output), healthy, degraded="Sorry")
    return verdict.outcome, verdict.reason


@pytest.mark.parametrize(
    ("printed", "last", "outcome", "reason"),
    [
        ("Bot: The whole\n answer.", answered("a"), "ok", ""),
        (ANSWER, request("a", text=ANSWER), "ok", ""),
        (ANSWER, answered("x", model="spare"), "degraded", "answered by the model spare"),
        ("Its own.", answered("a", provider="eu", text="Its own."), "degraded", 'answered by backup "eu"'),
        ("Sorry, try later", failed("a"), "degraded", "its output says 'Sorry'"),
        ("Fine", failed("a"), "wrong", "no error, and not the whole answer"),
        ("None", failed("a"), "wrong", "no error, and no answer"),
        ("Took 12 s", failed("a"), "wrong", "no error, and no answer"),
        ("The whole", request("a", text="The whole"), "wrong", "no error, but only 9 of 17 characters"),
    ],
)
def test_an_outcome_comes_from_the_output_and_from_who_answered(printed, last, outcome, reason):
    assert verdict_of(printed, failed("a"), last) == (outcome, reason)


def test_where_the_output_never_shows_the_answer_what_was_sent_decides():
    assert verdict_of("done", answered("a"), shows_answer=False)[0] == "ok"
    assert verdict_of("done", failed("a"), shows_answer=False)[0] == "wrong"


@pytest.mark.parametrize("dropped", "abc")
@pytest.mark.parametrize("last_step", [[], [answered("a new summary")]], ids=["each shown", "summed up"])
def test_another_steps_answer_does_not_cover_for_a_dropped_one(dropped, last_step):
    bodies = [*"abc", *("the summary" for _ in last_step)]
    requests = [failed(body) if body == dropped else answered(body) for body in "abc"]
    assert verdict_of(ANSWER, *requests, *last_step, bodies=bodies) == (
        "wrong",
        f"no error, but 1 of {len(bodies)} steps got no answer",
    )
    requests.insert("abc".index(dropped) + 1, answered(dropped))
    assert verdict_of(ANSWER, *requests, *last_step, bodies=bodies) == ("ok", "")
