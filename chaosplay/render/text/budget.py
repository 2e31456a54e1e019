"""Worst cases, as lines."""

from chaosplay.analysis.gates.budget import Budget
from chaosplay.core.text import exact_seconds, plural, seconds, seconds_beside, seconds_range
from chaosplay.engine.model.worst_case import ASSUMING
from chaosplay.render.canvas.lines import Line, indented, wrapped
from chaosplay.render.text.client import client_phrase, why_retry_after_is_long

# By assumption: what the provider is taken to do.
_REASONS = {
    "timeouts": "the provider sends nothing, so every attempt runs to its timeout",
    "retry_after": "it fails just before each timeout, with the longest Retry-After that the library obeys",
    "any": (
        "it may also trickle bytes, each resetting the timeout; "
        "only a deadline or a total timeout bounds that"
    ),
}
_COLUMN_TITLES = {"timeouts": "all time out", "retry_after": "Retry-After", "any": "any"}
_REASON_COLUMN = 33


def budget_lines(budget: Budget, width: int) -> list[Line]:
    """Shows one client's worst case under each assumption, and the verdict if there is a limit."""
    lines = wrapped([(client_phrase(budget.scenario), "text")], width)
    lines += [_requests_line(budget), []]
    for assumption in _REASONS:
        lines += _assumption_lines(budget, assumption, width)
    if budget.worst.outlives_caller:
        caution = "The client blocks, so its thread goes on sending after the deadline."
        lines += wrapped([(caution, "degraded")], width)
    if budget.limit is not None:
        lines += [[], _verdict_line(budget, budget.limit)]
    return lines


def _requests_line(budget: Budget) -> Line:
    rest = " per failed call"
    if budget.scenario.load.steps > 1:
        rest += f" of {budget.scenario.load.steps} steps"
    if budget.worst.requests > budget.requests:
        rest += f", and up to {budget.worst.requests:,} if failures come fast"
    return [(plural(budget.requests, "request"), "text!"), (rest, "text")]


def _assumption_lines(budget: Budget, assumption: str, width: int) -> list[Line]:
    value = budget.worst.under(assumption)
    figure = seconds_range(budget.worst.timeouts_low, value) if assumption == "timeouts" else seconds(value)
    pointer, role = ("▶", "text!") if assumption == budget.assume else (" ", "dim")
    head = [
        (f"{pointer} {assumption:<12}", role),
        (f"{figure:>17}  ", "error!" if value is None else "text!"),
    ]
    reason = _REASONS[assumption]
    if assumption == "retry_after" and (why := why_retry_after_is_long(budget.scenario.client, value)):
        reason += f" ({why})"
    first, *rest = wrapped([(reason, "dim")], width - _REASON_COLUMN)
    return [head + first, *indented(rest, _REASON_COLUMN)]


def _verdict_line(budget: Budget, limit: float) -> Line:
    worst = budget.worst.under(budget.assume)
    if budget.passed:
        badge = " PASS ", "ok*"
        side = "within"
    else:
        badge = " FAIL ", "error*"
        side = "over"
    comparison = f"{seconds_beside(worst, limit)} is {side} the limit of {exact_seconds(limit)}"
    return [badge, (f" {comparison}, {ASSUMING[budget.assume]}.", "text")]


def table_lines(rows: list[Budget], width: int) -> list[Line]:
    """Shows the worst cases of several clients, a row for each."""
    lines: list[Line] = [[(" timeout  retries   requests      all time out  Retry-After        any", "dim")]]
    lines += [_table_row(row) for row in rows]
    lines.append([])
    for assumption, reason in _REASONS.items():
        lines += wrapped([(f"{_COLUMN_TITLES[assumption]}: {reason}.", "dim")], width, indent=2)
    return lines


def _table_row(budget: Budget) -> Line:
    worst, settings = budget.worst, budget.scenario.client.effective
    if worst.timeouts is None:
        timeout = "none"
        requests = f"{budget.requests} at most"
    else:
        timeout = seconds(settings.timeouts.read)
        requests = str(budget.requests)
    return [
        (f"{timeout:>8}{settings.retries:>9}{requests:>11}", "text"),
        (f"{seconds_range(worst.timeouts_low, worst.timeouts):>18}", "text!"),
        (f"{seconds(worst.retry_after):>13}{seconds(worst.any):>11}", "text"),
    ]
