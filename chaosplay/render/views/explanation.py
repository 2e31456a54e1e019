"""What stands beneath the picture: the story's moments, and the figures beside their prediction."""

from collections.abc import Sequence

from chaosplay.core.text import seconds
from chaosplay.render.canvas.lines import Line, fitted, padded, side_by_side, width_of, wrapped
from chaosplay.render.text.moments import moments_of
from chaosplay.render.text.moments.moment import NUMERALS, Moment
from chaosplay.render.views import scoreboard
from chaosplay.render.views.scene import Scene
from chaosplay.results.result import Result

_STORY_WIDTH = 80
_TIME_WIDTH = 7
_LEAST_ROWS_OF_FIGURES = 2
# With more rows than this, there is room for the cost of the failures.
_FEW_ROWS = 7


def explanation_title(scene: Scene) -> Line:
    """Says whether the explanation is of a run or of its prediction, and whether those agree."""
    result = scene.result
    if result.facts.calls_are_guessed:
        title = "As the server sees it" if result.begun else "Waiting for a request"
    elif result.begun or result.has_no_prediction:
        title = "What happened"
    else:
        title = "What the prediction says"
    line = [(title, "text!")]
    if result.agrees is not None:
        line.append((" ✓ as predicted", "ok") if result.agrees else (" ✗ not as predicted", "error!"))
    return line


def story_lines(moments: Sequence[Moment], predicted: bool = False, tight: bool = False) -> list[Line]:
    """Draws a line for each moment. With `tight`, the times get no more columns than the longest needs."""
    times = [seconds(max(0, round(moment.at, 6))) for moment in moments]
    time_width = max(map(len, times), default=0) if tight else _TIME_WIDTH
    lines = []
    for numeral, moment, when in zip(NUMERALS, moments, times, strict=False):
        if predicted:
            role = "model"
        elif moment is moments[-1]:
            role = moment.role + "!"
        else:
            role = moment.role
        lines.append(
            [(f"{numeral} ", moment.role + "!"), (f"{when:>{time_width}}  ", "dim"), (moment.text, role)]
        )
    return lines


def draw_explanation(scene: Scene, width: int, most: int, unmeasured: Line) -> list[Line]:
    """Draws the story and the figures, side by side if there is room, in at most `most` rows.

    `unmeasured` stands in for the measured figures until there are any.
    """
    figures_width = 90 if scene.pinned else 70
    if width >= _STORY_WIDTH + figures_width:
        story = _story(scene, _STORY_WIDTH - 1, most)
        figures = _figures(scene, width - _STORY_WIDTH, most, most > _FEW_ROWS, unmeasured)
        lines = side_by_side(story, figures, _STORY_WIDTH)
    else:
        story = _story(scene, width, most - _LEAST_ROWS_OF_FIGURES)
        room = most - len(story)
        figures = _figures(scene, width, room, most > _FEW_ROWS, unmeasured)
        lines = story + figures
    return [fitted(line, width) for line in lines[:most]]


def _story(scene: Scene, width: int, room: int) -> list[Line]:
    """Tells the moments so far, and keeps rows for those to come, so that nothing jumps during a run."""
    result = scene.result
    coming = len(moments_of(Result(result.scenario, scene.expected))) if scene.expected else len(NUMERALS)
    lines = story_lines(scene.moments, predicted=not result.begun)
    if any(width_of(line) > width for line in lines):
        lines = story_lines(scene.moments, predicted=not result.begun, tight=True)
    for place in reversed(range(len(lines))):
        if width_of(lines[place]) > width:
            rows = wrapped(lines[place], width, indent=width_of(lines[place][:-1]))
            if len(lines) - 1 + len(rows) <= room:
                lines[place : place + 1] = rows
    return padded(lines, min(max(3, coming), scene.most_moments))


def _figures(scene: Scene, width: int, room: int, with_waste: bool, unmeasured: Line) -> list[Line]:
    result = scene.result
    gate = []
    if scene.checks:
        gate.append(
            scoreboard.gate_line(scene.checks, result.complete or result.facts.calls_are_guessed, width)
        )
    # Some cures change nothing but the worst case, so it comes before the prediction.
    change = scoreboard.worst_case_change(scene.pinned, result) if scene.pinned else []
    lines = scoreboard.figure_rows(scene, width, max(2, room - len(gate) - bool(change)))
    if not result.begun:
        lines.append(unmeasured)
    lines += gate
    if change:
        lines.append(change)
    elif _worst_case_matters(scene):
        lines.append(scoreboard.worst_case_line(result, width))
    if with_waste and scene.lane_count > 1 and result.summary.abandoned:
        lines.append(scoreboard.waste_line(result.summary, width))
    return lines


def _worst_case_matters(scene: Scene) -> bool:
    """Whether the gate limits the worst case, or a lone call comes near it."""
    result, durations = scene.result, scene.told.trace.durations
    if not result.facts.is_seen_from_inside or not durations:
        return False
    if "worst case" in scene.time_limits:
        return True
    return scene.lane_count == 1 and durations[-1] >= 0.9 * (
        result.worst_case.timeouts or result.scenario.horizon
    )
