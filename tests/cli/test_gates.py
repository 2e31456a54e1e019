import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.shell import invoke, json_of, said

TAIL = """
server = { delay = 1, faults = [{ kind = "slow", delay = 20, probability = 0.1 }] }
client = { library = "httpx", timeout = 60 }
load = { calls = 100 }
gate = { p95 = 5, tiers.ci = { p95 = 25 } }
"""


@pytest.fixture(autouse=True)
def tail(own_surroundings):
    Path("tail.toml").write_text(TAIL)


def test_the_reference_table():
    rows = json_of("budget")["table"]
    assert [
        (row["timeout"], row["retries"], row["requests"], row["low"], row["worst_case"]["timeouts"])
        for row in rows
    ] == [
        (None, 2, 3, None, None),
        (600, 2, 3, 1801.125, 1801.5),
        (30, 2, 3, 91.125, 91.5),
        (30, 0, 1, 30, 30),
        (10, 1, 2, 20.375, 20.5),
        (5, 2, 3, 16.125, 16.5),
        (5, 0, 1, 5, 5),
    ]
    assert "30 min" in invoke("budget").output


@pytest.mark.parametrize(
    ("flags", "status", "parts"),
    [
        ("--timeout none --limit 60", 1, ["FAIL unbounded"]),
        ("--timeout 10 --wrapper-retries 2 --limit 60", 1, ["9 requests", "93.4–94.5 s", "FAIL"]),
        ("--timeout 30 --limit 91.5", 0, ["PASS", "5.5 min", "unbounded"]),
        ("--timeout 30 --limit 100 --assume retry_after", 1, ["FAIL 5.5 min"]),
        ("--timeout 30 --deadline 45 --limit 45 --assume any", 0, ["PASS", "2 requests"]),
        ("--timeout 10 --retries 0 --wrapper-retries 3 --wrapper-delay 2", 0, ["4 requests", "46 s"]),
        ("stacked-retries --fix", 0, ["3 requests", "92.3–93.8 s"]),
        ("--timeout soon", 2, ["--timeout: expected a duration"]),
        ("--retries -1", 2, ["--retries"]),
        ("--limit nan", 2, ["--limit"]),
        ("--wrapper-delay 1", 2, ["needs --wrapper-retries"]),
    ],
)
def test_budget(flags, status, parts):
    text = said(invoke("budget", *flags.split(), status=status))
    assert all(part in text for part in parts), text


@pytest.mark.thorough
def test_a_failed_gate_lists_the_slowest_calls_and_a_command_that_shows_them_again():
    (report,) = json_of("check", "tail.toml", "--seed", 4, status=1)["scenarios"]
    assert (report["p50"], report["p95"], report["samples"], report["seed"], report["clock"]) == (
        1,
        20,
        100,
        4,
        "instant",
    )
    assert report["cold_start"] > 0 and "httpx" in report["versions"]
    assert report["diagnosis"].startswith("Only the tail")
    again = json_of(*shlex.split(report["command"])[1:])
    assert [again["calls"][slow["id"]]["duration"] for slow in report["slowest"]] == [20] * 5
    assert "20 s in 1 attempt (status 200)" in said(invoke("check", "tail.toml", status=1))


def test_the_median_tells_when_everything_slowed():
    assert "Everything slowed" in said(invoke("check", "tail.toml", "--set", "server.delay=9", status=1))


@pytest.mark.parametrize(("name", "needed"), [("p50", 10), ("p90", 50), ("p95", 100), ("p99", 500)])
def test_a_percentile_needs_five_samples_beyond_it(name, needed):
    gate = f"gate={{{name}=30}}"
    refused = invoke(
        "check", "tail.toml", "--set", gate, "--set", f"load.calls={needed - 1}", "--warn-only", status=2
    )
    assert f"load.calls = {needed}" in refused.stderr
    invoke("check", "tail.toml", "--set", gate, "--set", f"load.calls={needed}")


def test_no_limits_and_an_unknown_tier_are_errors_that_outrank_a_failure():
    assert "no limit" in invoke("check", "tail.toml", "deadline", status=2).stderr
    assert 'Did you mean "ci"' in invoke("check", "tail.toml", "--tier", "cii", status=2).stderr


@pytest.mark.thorough
def test_tiers_and_warn_only(monkeypatch):
    assert "FAIL" in invoke("check", "tail.toml", "--warn-only").output
    monkeypatch.setenv("CHAOSPLAY_TIER", "ci")
    assert json_of("check", "tail.toml")["passed"]


def test_a_limit_met_by_failing_fast_is_marked():
    text = said(invoke("check", "tail.toml", "--set", 'server.faults=[{kind="status"}]'))
    assert "met only because calls failed fast" in text


def test_a_measured_call_can_fail_a_worst_case_that_the_formula_passes():
    (check,) = json_of("check", "retry-after", "--set", "gate.worst_case=60", status=1)["scenarios"][0][
        "checks"
    ]
    assert (check["value"], "31.5 s" in check["note"]) == (123, True)
    invoke("check", "retry-after", "--set", "gate.worst_case=30", "--set", "server.faults=[]", status=1)
    invoke("check", "retry-after", "--set", "gate.worst_case=32", "--set", "server.faults=[]")


def test_cold_start_has_its_own_limit_even_in_a_warm_process():
    invoke("run", "tail.toml")
    (report,) = json_of("check", "tail.toml", "--set", 'gate={cold_start="1ms", max=30}', status=1)[
        "scenarios"
    ]
    assert {check["name"]: check["status"] for check in report["checks"]} == {
        "max": "pass",
        "cold_start": "fail",
    }


@pytest.mark.thorough
def test_a_folder_with_reports_and_a_baseline():
    Path("<b&d>.toml").write_text('title = "\\u001b"\n[clint]')
    invoke("check", ".", "--report", "old.json", "--junit", "junit.xml", status=2)
    suites = ElementTree.parse("junit.xml").getroot()
    assert [suites.get(name) for name in ("tests", "failures", "errors")] == ["2", "1", "1"]
    # What junit-10.xsd, Jenkins's schema, allows on the root.
    assert set(suites.attrib) <= {"name", "time", "tests", "failures", "errors"}
    assert [suite.get("skipped") for suite in suites] == ["0", "0"]
    assert [each["status"] for each in json.loads(Path("old.json").read_text())["scenarios"]] == [
        "unjudged",
        "fail",
    ]
    text = said(invoke("check", "tail.toml", "--set", "server.delay=2", "--baseline", "old.json", status=1))
    assert "p50 +1 s (+100%), p95 unchanged" in text and "Everything slowed" in text
    assert "not a report" in invoke("check", "tail.toml", "--baseline", "junit.xml", status=2).stderr


@pytest.mark.thorough
def test_the_mean_hides_a_tail_that_the_fix_removes():
    (report,) = json_of("check", "mean-hides-tail", status=1)["scenarios"]
    assert report["mean"] < 15 < report["p95"]
    invoke("check", "mean-hides-tail", "--fix")


@pytest.mark.thorough
@pytest.mark.parametrize("library", ["httpx", "openai"])
def test_tune_finds_settings_that_check_then_passes(library):
    given = ["--set", "gate.success=0.97", "--set", "gate.worst_case=5", "--set", f"client.library={library}"]
    tuning = json_of("tune", "tail.toml", *given)
    assert {cell["passes"] for cell in tuning["map"]} == {True, False}
    assert tuning["confirmation"]["seed"] == 1
    invoke("check", "tail.toml", *given, *(f"--set={each}" for each in tuning["winner"]["assignments"]))


def test_the_command_that_tune_offers_keeps_the_seed():
    report = said(invoke("tune", "thirty-means-ninety", "--set", "gate.max=60", "--seed", "7"))
    assert report.rstrip().endswith("--seed 7")


def test_tune_names_the_limit_that_is_out_of_reach():
    given = ["--set", "gate.success=0.9", "--set", 'server.faults=[{kind="status"}]']
    assert "success is out of reach" in said(invoke("tune", "tail.toml", *given, status=1))


def test_a_hung_call_is_endless_however_short_the_horizon():
    hanging = ["--set", 'server.faults=[{kind="stall", keepalive=1}]', "--set", "horizon=2"]
    (report,) = json_of(
        "check", "tail.toml", *hanging, "--set", "gate={p95=5, max=5, worst_case=100}", status=1
    )["scenarios"]
    assert [(check["status"], check["value"]) for check in report["checks"]] == [("fail", None)] * 3
    assert "gate FAIL" in invoke("predict", "tail.toml", *hanging).output


def test_tune_does_not_meet_a_latency_limit_by_failing_every_call():
    assert "p95 is out of reach" in said(invoke("tune", "tail.toml", "--set", "server.delay=9", status=1))


def test_an_empty_value_does_not_take_a_limit_away():
    assert "has no value" in invoke("check", "tail.toml", "--set", "gate.p95=", status=2).stderr


def test_a_scenario_without_the_tier_that_another_names_keeps_its_limits():
    Path("other.toml").write_text("gate.max = 1")
    assert json_of("check", ".", "--tier", "ci")["passed"]


def test_budget_takes_a_scenarios_limit_and_shows_a_narrow_miss():
    text = said(invoke("budget", "thirty-means-ninety", "--set", "gate.worst_case=91.49", status=1))
    assert "91.5 s is over the limit of 91.49 s" in text


def test_check_takes_the_limit_as_audit_and_budget_do():
    assert invoke("check", "thirty-means-ninety", "--limit", "92s", status=0)
    assert "91.5 s" in said(invoke("check", "thirty-means-ninety", "--limit", "91s", status=1))
    assert invoke("check", "thirty-means-ninety", "--limit", "92s", "--assume", "any", status=1)
