"""A verdict is a function of a recorded run. These runs come from our own clients, on the instant clock."""

from dataclasses import replace

import pytest

import chaosplay
from chaosplay.analysis.audit.verdicts import judge
from chaosplay.analysis.findings.registry import Severity
from chaosplay.programs.observed import Observed
from tests.support.scenarios import HANG, deadline, keys_of, retry, status

VERIFY = {"kind": "verify"}
TRICKLE = {"kind": "stall", "after": 1, "keepalive": 20}
WAIT_20 = status(429, headers={"Retry-After": 20}, first=1)


def recorded(*faults, **client):
    return chaosplay.run(keys_of(*faults, **{"timeout": 30, "max_retries": 0} | client))


def seen_from_outside(result, **facts):
    observed = Observed("app.py", "command", sdk="python", timeout=30, **facts)
    return replace(result, prediction=None, conditions=result.conditions._replace(program=observed))


def outline(judged):
    return judged.verdict, judged.findings[0].id if judged.findings else None


@pytest.mark.parametrize(
    ("fault", "client", "verdict", "finding"),
    [
        ({"kind": "length"}, {}, "fail", "cut-at-the-limit"),
        ({"kind": "refusal"}, {}, "fail", "refusal-as-answer"),
        ({"kind": "empty"}, {}, "fail", "empty-answer"),
        ({"kind": "empty"}, {"layers": [VERIFY]}, "pass", None),
        ({"kind": "truncate"}, {"stream": True}, "fail", "partial-answer"),
        (HANG, {"timeout": "none"}, "fail", "no-timeout"),
        (HANG, {"max_retries": 2}, "fail", "too-slow"),
        (HANG, {}, "pass", None),
        (TRICKLE, {}, "fail", "never-ends"),
        (TRICKLE, {"layers": [deadline(45)]}, "pass", None),
        (status(503, first=1), {}, "warn", "not-retried"),
        (status(503, first=1), {"max_retries": 1}, "pass", None),
        (status(503), {"max_retries": 2}, "pass", None),
        (status(503), {"max_retries": 5}, "warn", "too-many-requests"),
        (status(503), {"max_retries": 2, "layers": [retry()]}, "warn", "layers-multiply"),
        (status(429, code="insufficient_quota"), {"max_retries": 2}, "warn", "hopeless-retried"),
        (WAIT_20, {"layers": [retry()]}, "warn", "ignores-retry-after"),
        (WAIT_20, {"max_retries": 1}, "pass", None),
        (HANG | {"model": "other"}, {}, "unjudged", None),
    ],
)
def test_the_verdict_is_the_severity_of_the_worst_finding(fault, client, verdict, finding):
    judged = judge(recorded(fault, **client), limit=60)
    assert outline(judged) == (verdict, finding)
    assert not finding or (judged.findings[0].severity is Severity.WARN) == (verdict == "warn")


def test_a_failure_outranks_a_warning_in_the_same_run():
    judged = judge(recorded(HANG, max_retries=2, layers=[retry()]), limit=60)
    assert outline(judged) == ("fail", "too-slow") and judged.reason.endswith("and the limit is 60 s")


def test_with_no_limit_a_long_call_is_a_warning():
    judged = judge(recorded(HANG, timeout=600), limit=None)
    assert (*outline(judged), judged.reason) == ("warn", "timeout-is-no-bound", "it took 10 min")


def test_a_call_with_no_end_is_a_warning_where_the_user_does_not_assume_such_a_provider():
    assert outline(judge(recorded(TRICKLE), 60, may_never_end=True)) == ("warn", "never-ends")


def test_one_wrong_call_among_many_lost_ones_still_fails():
    run = recorded({"kind": "empty", "first": 1}, status(503), library="httpx", load={"calls": 60})
    assert outline(judge(run, 60)) == ("fail", "empty-answer")


def test_a_call_that_fails_with_nothing_wrong_fails_the_incident():
    run = recorded(status(503))
    healthy = replace(run, scenario=chaosplay.load({}), prediction=None)
    assert outline(judge(healthy, 60)) == ("fail", "fails-when-healthy")


def test_a_tool_that_ran_twice_leads_the_other_warnings():
    run = seen_from_outside(recorded(status(503), max_retries=2, layers=[retry()]), tool_runs=2)
    assert outline(judge(run, 60)) == ("warn", "tool-ran-twice")


def test_a_call_that_we_cut_short_is_too_slow_and_is_not_said_to_outlast_its_timeouts():
    run = seen_from_outside(recorded(HANG, horizon=11), was_cut_short=True)
    assert outline(judge(run, 10)) == ("fail", "too-slow")
    assert outline(judge(run, None, may_never_end=True)) == ("warn", None)


@pytest.mark.parametrize(
    ("fault", "verdict"), [(status(503), "unjudged"), ({"kind": "empty"}, "unjudged"), (HANG, "fail")]
)
def test_while_the_healthy_call_goes_wrong_only_a_failure_on_time_stands(fault, verdict):
    run = seen_from_outside(recorded(fault), problem="It failed even then.")
    assert judge(run, 10).verdict == verdict
