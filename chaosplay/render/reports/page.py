"""A whole run on one page, for a pipe, a bug report or a slide."""

from chaosplay.core.text import plural
from chaosplay.render.canvas.lines import Line, wrapped
from chaosplay.render.text import story
from chaosplay.render.text.client import program_phrase
from chaosplay.render.text.findings import findings_lines
from chaosplay.render.text.method import method
from chaosplay.render.views import scoreboard
from chaosplay.render.views.crowd import draw_crowd
from chaosplay.render.views.details import content_lines
from chaosplay.render.views.lanes import draw_lanes
from chaosplay.render.views.scene import Scene, Viewport
from chaosplay.results.result import Result

_MOST_LANES = 24
_MOST_CALLS_LISTED = 10


def heading(result: Result, width: int, without: str = "") -> list[Line]:
    """Shows a run's name and title, then each part of its set-up except the one named by `without`."""
    title = f" · {result.scenario.title}" if result.scenario.title else ""
    lines = wrapped([(result.name or "scenario", "accent!"), (title, "text!")], width)
    for name, phrase in _known_set_up(result).items():
        if name != without:
            lines += wrapped([(f"{name:<10}", "dim"), (phrase, "text")], width, indent=10)
    return lines


def _known_set_up(result: Result) -> dict[str, str]:
    """Leaves out the scenario's client and load where they are not what made the calls."""
    parts = story.set_up(result.scenario)
    if result.facts.calls_are_guessed:
        return {"provider": parts["provider"]}
    if result.facts.name and result.has_no_prediction:
        return {"provider": parts["provider"], "program": program_phrase(result.facts), "load": parts["load"]}
    return parts


def timeline_lines(scene: Scene, width: int) -> list[Line]:
    if scene.lane_count > _MOST_LANES:
        return draw_crowd(scene, Viewport(), width, height=30 if scene.pinned else 25).lines
    *rows, legend = draw_lanes(scene, Viewport(), width, height=24 if scene.lane_count == 1 else 100).lines
    return [*(row for row in rows if row), legend]


def draw_page(scene: Scene, width: int) -> list[Line]:
    return [*draw_run(scene, width), *draw_conclusions(scene, width)]


def draw_run(scene: Scene, width: int) -> list[Line]:
    """Draws the top of the page. It needs no findings, and so can be shown while cures are sought."""
    result = scene.result
    lines = heading(result, width)
    for doubt in result.doubts:
        lines += wrapped([(doubt, "degraded!")], width)
    lines += [[], *timeline_lines(scene, width), []]
    lines += [*scoreboard.draw_scoreboard(scene, width), []]
    if result.prediction and result.prediction.timeline.totals.calls < result.prediction.calls:
        shown = result.prediction.timeline.totals.calls
        lines += wrapped([(f"All calls go alike. The picture shows the first {shown:,}.", "dim")], width)
    if result.begun:
        lines += outcome_lines(result, width)
    if scene.checks:
        lines += wrapped(scoreboard.gate_line(scene.checks, result.complete), width)
    return lines


def draw_conclusions(scene: Scene, width: int) -> list[Line]:
    """Draws the rest of the page: the findings with their cures, the cautions and the method."""
    result = scene.result
    lines = findings_lines(scene.findings, width, result.facts.has_own_code and not result.facts.is_altered)
    # The cautions begin with the doubts, which stand at the top of the page.
    for caution in result.cautions[len(result.doubts) :]:
        lines += wrapped([(caution, "degraded")], width)
    return [*lines, *wrapped([(method(result), "dim")], width)]


def outcome_lines(result: Result, width: int) -> list[Line]:
    """Says what happened, with an example of each bad ending and what the failures cost."""
    summary = result.summary
    lines = wrapped([(story.what_happened(result), "text!")], width)
    failed = [call for call in result.calls if call.error and call.reason]
    if failed and result.facts.name:
        lines += wrapped([("it said  ", "dim"), (failed[0].reason, "error")], width, indent=9)
    wrong = [call for call in result.calls if call.outcome == "wrong"]
    if wrong:
        lines += content_lines(wrong[0], result.scenario, width)
    for reason, count in summary.degraded.items():
        lines += wrapped([(_degraded_calls(result, reason, count), "degraded")], width, indent=2)
    if summary.calls > 1 or summary.abandoned or summary.wasted_cost:
        lines += wrapped(scoreboard.waste_line(summary), width)
    return lines


def _degraded_calls(result: Result, reason: str, count: int) -> str:
    calls = [call for call in result.calls if call.outcome == "degraded" and call.reason == reason]
    listed = ", ".join(str(call.id + 1) for call in calls[:_MOST_CALLS_LISTED])
    if count > _MOST_CALLS_LISTED:
        listed += ", …"
    return f"↓ {plural(count, 'call')} ({listed}): {reason}"
