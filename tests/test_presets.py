import pytest

from chaosplay.results.play import auto_clock
from chaosplay.scenario.document import Document
from tests.support.scenarios import PRESETS, preset_run

# What each preset shows (requests, outcomes, a finding), and the figure that its fix improves.
SHOWS = {
    "alive-but-silent": (1, {"ok": 1}, "timeout-is-no-bound", "max"),
    "breaker": (11, {"ok": 2, "error": 3, "rejected": 4}, None, "ok"),
    "come-back-tomorrow": (6, {"error": 1}, "layers-multiply", "requests"),
    "deadline": (2, {"error": 1}, None, "ok"),
    "default-is-forever": (1, {"hung": 1}, "no-timeout", "ok"),
    "error-as-answer": (3, {"wrong": 1}, "error-as-answer", "wrong"),
    "error-inside-200": (1, {"wrong": 1}, "empty-answer", "ok"),
    "fallback-chain": (11, {"ok": 1, "degraded": 5}, None, "mean"),
    "half-an-answer": (1, {"wrong": 1}, "partial-answer", "ok"),
    "late-fallback": (4, {"degraded": 1}, "timeout-is-no-bound", "max"),
    "mean-hides-tail": (801, {"ok": 200}, None, "p95"),
    "out-of-credit": (12, {"error": 1}, "hopeless-retried", "requests"),
    "outage-with-a-crowd": (1196, {"ok": 500, "error": 187}, "amplification", "requests"),
    "pay-thrice": (12, {"error": 4}, "wasted-work", "ok"),
    "pool-exhaustion": (12, {"ok": 12}, "pool-wait", "max"),
    "retry-after": (3, {"ok": 1}, "timeout-is-no-bound", "max"),
    "retry-budget": (2400, {"error": 600}, "amplification", "requests"),
    "retry-storm": (3080, {"ok": 280, "error": 1400}, "retry-storm", "ok"),
    "slow-stream": (1, {"ok": 1}, "timeout-is-no-bound", "max"),
    "stacked-retries": (9, {"error": 1}, "layers-multiply", "requests"),
    "stream-stall": (1, {"error": 1}, "timeout-is-no-bound", "ok"),
    "thirty-means-ninety": (3, {"error": 1}, "timeout-is-no-bound", "max"),
    "three-layers": (64, {"error": 1}, "layers-multiply", "requests"),
    "thundering-herd": (900, {"ok": 120, "error": 80}, "lockstep", "ok"),
    "zombie-retries": (3, {"error": 1}, "zombie-retries", "requests"),
}

every_preset = pytest.mark.parametrize("name", PRESETS)


@every_preset
def test_it_shows_what_its_note_says(name):
    requests, outcomes, finding, _ = SHOWS[name]
    result = preset_run(name)
    assert (result.summary.requests, result.summary.outcomes) == (requests, outcomes)
    assert finding in [each.id for each in result.findings] if finding else not result.findings
    assert all((result.scenario.title, result.scenario.note, result.scenario.question))


@every_preset
@pytest.mark.parametrize("fix", [False, True])
def test_it_agrees_with_a_useful_prediction(name, fix):
    result = preset_run(name, fix)
    # On the real clock, whether the times agree is up to the machine's load.
    assert result.agrees or (result.clock == "real" and not {"requests", "ok"} & set(result.misses))
    low, high = result.prediction.requests
    assert 0.9 * result.summary.requests <= low <= high <= 1.1 * result.summary.requests
    assert result.trace.now / (auto_clock(result.scenario, result.prediction).speed or 1) <= 15.5


@every_preset
def test_its_fix_helps_and_leaves_no_finding_but_its_stated_cost(name):
    figure = SHOWS[name][-1]
    before, after = (
        run.summary.outcomes.get(figure, 0) if figure == "wrong" else getattr(run.summary, figure)
        for run in (preset_run(name), preset_run(name, True))
    )
    assert after > before if figure == "ok" else after < 0.6 * before
    assert {finding.id for finding in preset_run(name, True).findings} <= {"repeated-text"}
    assert Document.open(name).fix_note


def test_the_breaker_preset_passes_through_every_state():
    states = [change.state for change in preset_run("breaker").trace.breaker]
    assert states == ["open", "half_open", "open", "half_open", "closed"]
