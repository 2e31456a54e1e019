"""A run's figures beside their prediction, its worst cases, and the gate's verdict."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from chaosplay.analysis.gates.verdict import Check, verdict
from chaosplay.core.text import count_range, money, plural, seconds, seconds_range
from chaosplay.core.trace.events import Ending
from chaosplay.core.trace.figures import FIGURES
from chaosplay.core.trace.stats import PERCENTILES, SAMPLES_NEEDED, Summary
from chaosplay.core.trace.trace import Trace
from chaosplay.engine.model.prediction import COUNTS, JUDGED
from chaosplay.render.canvas.lines import Line, Piece, fit, side_by_side, width_of
from chaosplay.render.text.client import why_retry_after_is_long
from chaosplay.render.views.scene import Scene
from chaosplay.results.result import Result

# The word and the role of each status of a check.
STATUS = {
    "pass": ("PASS", "ok"),
    "fail": ("FAIL", "error"),
    "uncertain": ("MAY FAIL", "degraded"),
    "unjudged": ("NOT JUDGED", "degraded"),
}
# With fewer calls, the slowest says more than a percentile does.
_MANY_CALLS = 20
_NEVER_ARRIVED = (Ending.CONNECT_TIMEOUT, Ending.NO_CONNECTION, Ending.POOL_TIMEOUT)
_CALLS_LOOKED_AT = 20
_NO_CHANGE = ("same", "dim")
_WITH_RETRY_AFTER = "with Retry-After"


def shown(figure: str, value: float | None) -> str:
    return "–" if value is None else FIGURES[figure].show(value)


def predicted(result: Result, figure: str) -> str:
    """Writes a figure's predicted range, or an ellipsis while there is none."""
    prediction = result.prediction
    ends = prediction.range(figure) if prediction else None
    if prediction is None or ends is None:
        return "…"
    if figure == "cost":
        low, high = map(money, ends)
        text = low if low == high else f"{low}–{high}"
    elif FIGURES[figure].is_time:
        text = seconds_range(*ends)
    else:
        text = count_range(*ends)
    return text if prediction.settled else f"≈ {text}"


def difference(figure: str, before: float | None, after: float | None) -> Piece:
    """Writes how a figure changed, in the colour of a gain or of a cost."""
    if before is None or after is None or shown(figure, before) == shown(figure, after):
        return _NO_CHANGE
    has_risen = after > before
    change = f"{'+' if has_risen else '−'}{shown(figure, abs(after - before))}"
    if has_risen == FIGURES[figure].more_is_better:
        return change, "ok"
    return f"{change} (cost)", "degraded"


class _Table(NamedTuple):
    """A table of figures. Each list is a heading, followed by a cell for each figure."""

    labels: list[Piece]
    sources: list[list[Piece]]
    """The earlier run and the prediction, where they are shown, and last the measurement."""
    changes: list[Piece] | None
    """The differences from the earlier run, once both have ended."""


def _table(scene: Scene, brief: bool, with_prediction: bool) -> _Table:
    result = scene.result
    names = _figure_names(scene, brief)
    labels = {name: FIGURES[name].label for name in names}
    if result.scenario.backups:
        # A backup's answer is an answer too, and is not counted here.
        labels["ok"] = "by primary"
    if scene.lane_count < _MANY_CALLS and _has_attempts_that_never_arrived(scene.told):
        labels["requests"] = "requests that arrived"
    with_prediction = with_prediction and not result.has_no_prediction
    sources = []
    changes = None
    if scene.pinned:
        before, after = scene.pinned.summary, result.summary
        sources.append([("before", "dim"), *((_figure_of(before, name, True), "text") for name in names)])
        if result.complete:
            changes = [("change", "dim")]
            changes += [difference(name, getattr(before, name), getattr(after, name)) for name in names]
    if with_prediction:
        sources.append(_predicted_cells(scene, names))
    sources.append(_measured_cells(scene, names, with_total=bool(scene.pinned) or not with_prediction))
    table = _Table([("", "dim"), *((labels[name], "dim") for name in names)], sources, changes)
    if scene.pinned and result.trace.totals.fallbacks:
        # Without this figure, a fallback would show only its costs.
        _insert_backups_answers(table, names.index("ok") + 2, scene.pinned, result)
    return table


def _insert_backups_answers(table: _Table, at: int, earlier: Result, later: Result) -> None:
    before, after = earlier.trace.totals.fallbacks, later.trace.totals.fallbacks
    table.labels.insert(at, ("by backup", "dim"))
    first, *predictions, last = table.sources
    first.insert(at, (shown("ok", before), "text"))
    for each in predictions:
        each.insert(at, ("–", "faint"))
    last.insert(at, (shown("ok", after), "text!"))
    if table.changes:
        table.changes.insert(at, difference("ok", before, after))


def _has_attempts_that_never_arrived(result: Result) -> bool:
    return any(attempt.ending in _NEVER_ARRIVED for call in result.calls for attempt in call.attempts)


def _figure_names(scene: Scene, brief: bool) -> list[str]:
    result = scene.result
    calls = max(scene.lane_count, result.summary.calls)
    if calls < _MANY_CALLS:
        names = [*COUNTS, "max"]
    elif calls >= SAMPLES_NEEDED["p99"] and _tail_matters(scene):
        names = [*COUNTS, "p99"] if brief else [*JUDGED[:-1], "p99", "max"]
    else:
        names = [*COUNTS, "p95"] if brief else list(JUDGED)
    if result.latest.has_prices:
        names.append("cost")
    if misses := result.misses:
        # A figure that missed its prediction is always shown.
        names = [name for name in (*COUNTS, *PERCENTILES, "cost") if name in names or name in misses]
    return names


def _tail_matters(scene: Scene) -> bool:
    """Whether p99 is gated, or either run has a layer that is there to shorten it."""
    layers = list(scene.result.latest.client.layers)
    if scene.pinned:
        layers += scene.pinned.latest.client.layers
    return bool(scene.result.scenario.gate.p99) or any(layer.trims_the_tail for layer in layers)


def _figure_of(summary: Summary, name: str, with_total: bool) -> str:
    text = shown(name, getattr(summary, name))
    return f"{text} of {summary.calls:,}" if name == "ok" and with_total else text


def _measured_cells(scene: Scene, names: list[str], with_total: bool) -> list[Piece]:
    result = scene.result
    summary, misses = result.summary, result.misses
    if scene.pinned:
        heading = "after"
    elif result.facts.calls_are_guessed:
        heading = "inferred"
    else:
        heading = "measured"
    cells = [(heading, "dim")]
    for name in names:
        text = _figure_of(summary, name, with_total) if result.begun else "–"
        if name == "max" and "hung" in summary.outcomes:
            text = f"over {text}"
        if misses is None:
            cells.append((text, "accent!" if result.begun else "faint"))
        elif name in misses:
            cells.append((f"{text} ✗ missed", "error!"))
        else:
            cells.append((f"{text} ✓", "text!"))
    return cells


def _predicted_cells(scene: Scene, names: list[str]) -> list[Piece]:
    result, prediction = scene.result, scene.prediction
    if prediction and result.endless:
        moment = scene.now if result.begun else prediction.timeline.now
        return _predicted_by(prediction.timeline, moment, names)
    texts = {name: predicted(result, name) for name in names}
    if prediction and prediction.runs and not scene.pinned:
        texts["ok"] += f" of {prediction.calls:,}"
    return [("predicted", "dim"), *((text, "model!") for text in texts.values())]


def _predicted_by(expected: Trace, moment: float, names: list[str]) -> list[Piece]:
    """Reads one predicted run up to a moment, since a run with no end has no totals."""
    counts = {}
    if moment <= expected.now:
        requests = bisect_right(expected.first_requests, moment) + bisect_right(
            expected.retry_requests, moment
        )
        counts = {"requests": requests, "ok": bisect_right(expected.answers, moment)}
    cells = [(f"≈ {counts[name]:,}" if name in counts else "–", "model!") for name in names]
    return [(f"predicted by {seconds(round(moment))}", "dim"), *cells]


def _aligned(columns: Sequence[list[Piece]], gap: int = 2) -> list[Line]:
    """Sets columns side by side, with a gap after each that is not empty."""
    longest = [max(len(text) for text, _ in column) for column in columns]
    widths = [length + gap if length else 0 for length in longest]
    return [
        [(fit(text, width), role) for (text, role), width in zip(row, widths, strict=True)]
        for row in zip(*columns, strict=True)
    ]


def _fits(table: list[Line], width: int) -> bool:
    # The spaces after the last column may be cut off.
    return width_of(table[0]) - 2 <= width


def figure_rows(scene: Scene, width: int, most: int) -> list[Line]:
    """Gives the earlier run, the prediction and the measurement a row each, in at most `most` rows."""
    result = scene.result
    has_both_runs = scene.pinned is not None and result.begun
    table = _table(scene, brief=True, with_prediction=most > 2 or not has_both_runs)
    rows = table.sources[:most] if result.begun else table.sources[:-1]
    if not rows:
        return []
    for changes, gap in ((table.changes, 2), (None, 2), (None, 1)):
        lines = _labelled_rows(table.labels, rows, changes, gap)
        if _fits(lines, width):
            break
    return lines


def _labelled_rows(
    labels: list[Piece], rows: list[list[Piece]], changes: list[Piece] | None, gap: int
) -> list[Line]:
    """Puts its label before every figure, and its change after the figure in the last row."""
    columns = [[row[0] for row in rows]]
    for place in range(1, len(labels)):
        columns.append([labels[place]] * len(rows))
        columns.append([row[place] for row in rows])
        if changes and changes[place] != _NO_CHANGE:
            columns.append([("", "dim")] * (len(rows) - 1) + [changes[place]])
    return _aligned(columns, gap)


def _bound(value: float | None) -> Piece:
    return seconds(value), "error!" if value is None else "text!"


def worst_case_lines(result: Result) -> list[Line]:
    """Gives the worst case under each assumption, where the client's settings are known well enough."""
    if result.facts.has_own_code:
        # Its worst case is measured, and no formula gives it.
        return []
    guess = result.facts.guessed_grouping
    if guess and not (guess.retries_ran_out and guess.timeout):
        return []
    worst, client = result.worst_case, result.latest.client
    bounds = []
    if worst.any is None or worst.any != worst.timeouts:
        bounds += [(worst.timeouts, "if all attempts time out"), (worst.retry_after, _WITH_RETRY_AFTER)]
    bounds.append((worst.any, "if bytes trickle in" if worst.any is None else "whatever happens"))
    width = max(len(seconds(value)) for value, _ in bounds)
    name = "worst case (calls are guessed): " if guess else "worst case: "
    lines = [[(name, "dim"), (plural(worst.requests, "request"), "text!"), (" a call", "dim")]]
    for value, assumption in bounds:
        text, role = _bound(value)
        lines.append([(f"{text:>{width}} ", role), (assumption, "dim")])
        if assumption == _WITH_RETRY_AFTER and (why := why_retry_after_is_long(client, value)):
            lines.append([(f"({why})", "dim")])
    if client.pool and worst.timeouts != worst.any:
        lines.append([("plus any wait for a connection", "degraded")])
    if worst.timeouts is None and any(layer.makes_calls_queue for layer in client.layers):
        lines.append([("a throttle's queue has no bound", "degraded")])
    if worst.outlives_caller:
        lines.append([("requests go on after the deadline", "degraded")])
    return lines


def worst_case_line(result: Result, width: int) -> Line:
    """Gives the longest that a call can take and why, and then the time by timeouts alone if that fits."""
    worst = result.worst_case
    line: Line = [("worst case ", "dim"), _bound(worst.any)]
    if worst.timeouts == worst.any:
        if worst.outlives_caller:
            return [*line, ("; its requests go on after that", "dim")]
        return [*line, (" with no timeout" if worst.any is None else " whatever happens", "dim")]
    if worst.any is None:
        why = " if bytes trickle in"
    elif result.latest.client.effective.unasked_retry:
        why = " if a lost connection is retried"
    else:
        why = " whatever happens"
    line.append((why, "dim"))
    milder = [(worst.timeouts, " if all attempts time out"), (worst.timeouts, " by timeouts alone")]
    # A bound by timeouts would read as untrue beneath a call that a Retry-After has made longer.
    if any(wait.was_asked_for for call in result.calls[:_CALLS_LOOKED_AT] for wait in call.backoffs):
        words = f" {_WITH_RETRY_AFTER}"
        if why_long := why_retry_after_is_long(result.latest.client, worst.retry_after):
            words += f" ({why_long})"
        milder = [(worst.retry_after, words)]
    for bound, words in milder:
        in_full = [*line, ("; ", "dim"), _bound(bound), (words, "dim")]
        if width_of(in_full) <= width:
            return in_full
    return line


def worst_case_change(before: Result, after: Result) -> Line:
    """Gives the first of the worst cases that clearly differs between two runs, or nothing if none does."""
    if not (before.facts.is_seen_from_inside and after.facts.is_seen_from_inside):
        return []
    old, new = before.worst_case, after.worst_case
    for was, now, assumption in (
        (old.any, new.any, "whatever happens"),
        (old.timeouts, new.timeouts, "if all attempts time out"),
    ):
        shorter, longer = sorted(math.inf if each is None else each for each in (was, now))
        if longer > 1.1 * shorter:
            if now is None and any(layer.makes_calls_queue for layer in after.latest.client.layers):
                assumption = "if calls pile up in the throttle's queue"
            return [
                ("worst case ", "dim"),
                _bound(was),
                (" → ", "dim"),
                _bound(now),
                (f" {assumption}", "dim"),
            ]
    return []


def waste_line(summary: Summary, width: float = math.inf) -> Line:
    """Says what the failures cost the callers and the provider, in as many whole phrases as fit."""
    phrases = [[("finished calls took ", "dim"), (seconds(summary.waiting), "text!"), (" in all", "dim")]]
    if summary.wasted_cost:
        of_all = f" of {money(summary.cost or 0)} paid for unused replies"
        phrases.append([(money(summary.wasted_cost), "error!"), (of_all, "dim")])
    if summary.abandoned:
        count = f"{summary.abandoned:,}", "text!"
        phrases.append(
            [count, (" abandoned, costing the provider ", "dim"), (seconds(summary.wasted), "text!")]
        )
    line = phrases[0]
    for phrase in phrases[1:]:
        longer = [*line, (" · ", "dim"), *phrase]
        if width_of(longer) <= width:
            line = longer
    return line


def gate_line(checks: Sequence[Check], measured: bool, width: float = math.inf) -> Line:
    """Gives the gate's verdict, with the checks that decided it."""
    status = verdict(checks)
    word, role = STATUS[status]
    deciding = [check for check in checks if check.status == status]
    line = [(f" gate {word} ", role + "*"), (" " if measured else " predicted: ", "dim")]
    if status == "unjudged":
        return [*line, (deciding[-1].note if deciding else "", "text")]
    phrases = [f"{check.name} {check.figure}, {check.bound}" for check in deciding]
    said = "; ".join(phrases)
    while len(phrases) > 1 and width_of(line) + len(said) > width:
        phrases.pop()
        said = f"{'; '.join(phrases)}; and {len(deciding) - len(phrases)} more"
    return [*line, (said, "text")]


def _full_table(scene: Scene, with_prediction: bool) -> list[Line]:
    table = _table(scene, brief=False, with_prediction=with_prediction)
    columns = [table.labels, *table.sources]
    if table.changes:
        columns.append(table.changes)
    return _aligned(columns)


def draw_scoreboard(scene: Scene, width: int) -> list[Line]:
    """Draws a row for each figure, with the worst cases beside the table if they fit, else beneath it."""
    table = _full_table(scene, with_prediction=True)
    if scene.result.complete and not _fits(table, width):
        table = _full_table(scene, with_prediction=False)
    worst = worst_case_lines(scene.result)
    if not worst:
        return table
    room_for_table = width - max(map(width_of, worst))
    if width_of(table[0]) > room_for_table:
        return [*table, worst_case_line(scene.result, width)]
    return side_by_side(table, worst, min(room_for_table, max(42, width_of(table[0]) + 2)))
