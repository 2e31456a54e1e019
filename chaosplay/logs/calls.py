"""Joins a log's attempts into calls, by the waits that the client announced between them."""

import math
from collections.abc import Sequence
from itertools import pairwise

from chaosplay.logs.attempts import LoggedAttempt

Call = list[LoggedAttempt]


def announced_chains(
    attempts: Sequence[LoggedAttempt], slack: float, longest_attempt: float = math.inf
) -> list[Call]:
    """Joins each announced retry to the attempt that it led to. Times may be off by `slack`.

    An attempt that gets no reply and is not retried leaves no line, so a chain may end in a wait.
    """
    in_turn = _join_announced(attempts, slack, longest_attempt, most_waiting=1)
    most_retries = max((attempt.next_retry_count or 0 for attempt in attempts), default=0)
    for chain, following in pairwise(in_turn):
        last = chain[-1]
        # Only of a call whose attempts got no reply, and whose retries are spent, is a silent end likely.
        is_spent = last.status is None and last.next_retry_count == most_retries > 1
        is_over = last.wait is None or (is_spent and following[0].end >= last.end + last.wait)
        if following[0].retry_count or not is_over:
            # So the calls were not made one at a time, which is the simplest reading.
            return _join_announced(attempts, slack, longest_attempt, most_waiting=len(attempts))
    return in_turn


def _join_announced(
    attempts: Sequence[LoggedAttempt], slack: float, longest: float, most_waiting: int
) -> list[Call]:
    """Joins each attempt to the chain whose wait has been over for longest, if their retry counts agree."""
    chains: list[Call] = []
    waiting: list[Call] = []
    for attempt in attempts:
        ready = []
        for place, chain in enumerate(waiting):
            last = chain[-1]
            took = attempt.end - last.end - (last.wait or 0)
            counts = attempt.retry_count, last.next_retry_count
            if -slack <= took <= longest + slack and (None in counts or counts[0] == counts[1]):
                ready.append((-took, place))
        if ready:
            chain = waiting.pop(min(ready)[1])
        else:
            chain = []
            chains.append(chain)
            del waiting[: max(0, len(waiting) + 1 - most_waiting)]
        chain.append(attempt)
        if attempt.wait is not None:
            waiting.append(chain)
    return chains
