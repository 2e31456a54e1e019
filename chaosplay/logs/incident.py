"""Works out from a log's attempts what happened: the calls, and what they show of the client."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

from chaosplay.core.errors import InputError
from chaosplay.logs.attempts import LoggedAttempt, attempts_in, has_whole_seconds
from chaosplay.logs.calls import Call, announced_chains
from chaosplay.logs.excerpt import Excerpt
from chaosplay.logs.lines import CHAT, DROPPED, NO_REPLY, TIMEOUT, Api, Failure, Limit, Raised, Replied
from chaosplay.scenario.libraries import LIBRARIES
from chaosplay.scenario.libraries.profile import SdkRetries

# An attempt that ends sooner with no reply is taken to have lost its connection.
_SHORTEST_TIMEOUT = 0.95
_CLOCK_SLACK = 0.01
_MOST_RETRIES = 50


@dataclass(frozen=True)
class Incident:
    """What a log shows of the calls to one API."""

    api: Api
    calls: list[Call]
    has_times: bool
    shows_requests: bool
    """If this is false, the log holds only the errors that the SDK raised after its retries."""
    sdk_retries: int | None
    """This is None where the log does not show how many the SDK makes."""
    timeout: float | None
    limit: Limit | None
    to_other_apis: int
    """How many attempts were left out, since they went to an API with fewer failures."""

    @property
    def attempts(self) -> list[LoggedAttempt]:
        return [attempt for call in self.calls for attempt in call]

    @property
    def knows_answer_times(self) -> bool:
        """Whether the `took` of an answer can be trusted. Where calls overlap, it may be another call's."""
        return self.states_times or self.is_one_at_a_time

    @property
    def states_times(self) -> bool:
        """Whether the log says how long each request took, as Ollama's does."""
        return all(call[0].took is not None for call in self.calls)

    @property
    def is_one_at_a_time(self) -> bool:
        return all(
            before[-1].end <= after[0].end - (after[0].took or 0) + 1
            for before, after in pairwise(self.calls)
        )


def incident_in(excerpt: Excerpt) -> Incident:
    everything = attempts_in(excerpt.entries)
    if not everything:
        raise InputError("its errors belong to no request that it shows.")
    api = _most_troubled(everything)
    attempts = [each for each in everything if each.api in (api, None)]
    rules = LIBRARIES[api.library].retries
    has_times = any(entry.at is not None for entry in excerpt.entries)
    shows_replies = any(isinstance(entry, Replied) for entry in excerpt.entries)
    shows_requests = shows_replies or any(each.retry and each.retry.by_sdk for each in attempts)

    for attempt in attempts:
        _read_the_wait(attempt, rules)
    slack = 1.0 if has_whole_seconds(excerpt.entries) else _CLOCK_SLACK
    calls = announced_chains(attempts, slack)
    timeout = _timeout_in(calls, slack) if has_times else None
    if timeout:
        # No reply comes later than the timeout, so one that does is the next call's.
        calls = announced_chains(attempts, slack, longest_attempt=timeout * 1.02 + 0.1)
    if has_times and shows_requests:
        for call in calls:
            for before, attempt in pairwise(call):
                attempt.took = _time_between(before, attempt)

    sdk_retries = _sdk_retries_in(calls, rules) if shows_requests else None
    usual_retries = rules.default if rules else 0
    for call in calls:
        if call[-1].retry:
            most = usual_retries if sdk_retries is None else sdk_retries
            has_gone_on = shows_replies and attempts[-1].end > call[-1].end + call[-1].retry.wait + 1
            call.append(_unlogged_end(call[-1], _retries_at_the_end(call) >= most, has_gone_on))
    _classify_missing_replies(calls, timeout)
    if not shows_requests and rules:
        calls = [_with_hidden_retries(call, rules) for call in calls]

    limits = [entry.limit for entry in excerpt.entries if isinstance(entry, Raised) and entry.limit]
    return Incident(
        api=api,
        calls=calls,
        has_times=has_times,
        shows_requests=shows_requests,
        sdk_retries=sdk_retries,
        timeout=timeout,
        limit=limits[0] if limits else None,
        to_other_apis=len(everything) - len(attempts),
    )


def _most_troubled(attempts: list[LoggedAttempt]) -> Api:
    failures = Counter(each.api for each in attempts if each.failure)
    requests = Counter(each.api for each in attempts if each.api)
    # Of APIs that are otherwise alike, a timeout is least likely to be an embedding's.
    return max(
        requests, key=lambda api: (failures[api], "embeddings" not in api.name, requests[api]), default=CHAT
    )


def _read_the_wait(attempt: LoggedAttempt, rules: SdkRetries | None) -> None:
    """Tells the SDK's own backoff, whose length shows which retry it is, from a wait that was asked for."""
    retry = attempt.retry
    if not (retry and retry.by_sdk and rules):
        return
    counts = [retry.number - 1] if retry.number else range(_MOST_RETRIES)
    fitting = [n for n in counts if rules.backoff(n).low <= retry.wait <= rules.backoff(n).high]
    # A backoff is random to the microsecond, and a header holds whole seconds or milliseconds.
    # Where the wait could be a backoff and the error is no rate limit, milliseconds are too weak a sign.
    places = 1 if fitting and attempt.status != 429 else 3
    is_round = round(retry.wait, places) == retry.wait
    if rules.longest_retry_after and (is_round or retry.wait > rules.longest_wait):
        attempt.asked_wait = retry.wait
        if attempt.failure == NO_REPLY:
            # Only a reply can ask for a wait, so its line is missing.
            attempt.failure = Failure("status", 429)
        fitting = []
    if retry.number:
        attempt.retry_count = retry.number - 1
    elif len(fitting) == 1:
        attempt.retry_count = fitting[0]


def _time_between(before: LoggedAttempt, attempt: LoggedAttempt) -> float:
    return max(0.0, attempt.end - before.end - (before.wait or 0))


def _timeout_in(calls: list[Call], slack: float) -> float | None:
    """Returns how long the attempts with no reply took, if that can be the client's timeout."""
    silent = []
    answered = []
    for call in calls:
        for before, attempt in zip([None, *call], call, strict=False):
            took = attempt.took
            # After another layer's wait come all of the SDK's attempts, which the log may not show.
            if before and before.retry and before.retry.by_sdk:
                took = _time_between(before, attempt)
            if took is None:
                continue
            if attempt.failure in (NO_REPLY, TIMEOUT):
                silent.append(took)
            elif not attempt.failure and before and before.retry_count == 0:
                # After a last retry, an answer may be the next call's.
                answered.append(took)
    long_ones = sorted(took for took in silent if took >= _SHORTEST_TIMEOUT)
    if not long_ones:
        return _timeout_at_first_attempts(calls, slack)
    # 1. A timeout is a round number, and ends each attempt after the same time.
    middle = long_ones[len(long_ones) // 2]
    timeout = round(middle * 2) / 2 if middle < 100 else round(middle, -1)
    agreeing = [took for took in long_ones if abs(took - timeout) <= 0.02 * timeout + 0.05 + slack]
    if any(attempt.failure == TIMEOUT for call in calls for attempt in call):
        return timeout
    if len(agreeing) <= len(long_ones) / 2:
        return None
    # 2. Answers come sooner than the timeout. If they do not, it was the server that ended the attempts.
    return None if answered and min(answered) >= timeout * 0.98 else timeout


def _timeout_at_first_attempts(calls: list[Call], slack: float) -> float | None:
    """Where each call follows the last at once, a first attempt's timeout is the round time between them."""
    gaps = [
        after[0].end - before[-1].end
        for before, after in pairwise(calls)
        if after[0].failure in (NO_REPLY, TIMEOUT) and not before[-1].retry
    ]
    if not gaps:
        return None
    timeout = round(min(gaps) / 5) * 5.0
    return timeout if timeout > 0 and -slack <= min(gaps) - timeout <= 0.2 + slack else None


def _retries_at_the_end(call: Call) -> int:
    """Returns how many retries the SDK announced since the call began, or another layer retried it."""
    count = 0
    for attempt in call:
        if attempt.retry:
            count = count + 1 if attempt.next_retry_count is None else attempt.next_retry_count
            if not attempt.retry.by_sdk:
                count = 0
    return count


def _sdk_retries_in(calls: list[Call], rules: SdkRetries | None) -> int | None:
    if rules is None:
        return None
    stated = [each.retry.most for call in calls for each in call if each.retry and each.retry.most]
    if stated:
        return Counter(stated).most_common(1)[0][0]
    # Where the SDK gave up on an error that it retries, it had used all of its retries.
    given_up = [
        _retries_at_the_end(call[:place])
        for call in calls
        for place, each in enumerate(call)
        if not (each.retry and each.retry.by_sdk) and _is_retried(each, rules)
    ]
    if given_up:
        retried = [each for call in calls for each in call if each.retry and each.retry.by_sdk]
        numbered = max((each.next_retry_count or 1 for each in retried), default=0)
        return min(_MOST_RETRIES, max(numbered, Counter(given_up).most_common(1)[0][0]))
    most_seen = max(_retries_at_the_end(call) for call in calls)
    return min(_MOST_RETRIES, most_seen) if most_seen > rules.default else None


def _is_retried(attempt: LoggedAttempt, rules: SdkRetries) -> bool:
    if (attempt.asked_wait or 0) > (rules.longest_retry_after or math.inf):
        return False
    return attempt.status is None or attempt.status in rules.statuses


def _unlogged_end(last: LoggedAttempt, was_the_last_retry: bool, has_gone_on: bool) -> LoggedAttempt:
    """Returns the attempt that a retry announced, and that no line tells of."""
    assert last.retry
    failure = None
    # Had it failed with retries left, one more would have been announced.
    if was_the_last_retry and last.retry.by_sdk:
        failure = NO_REPLY if has_gone_on else last.failure
    return LoggedAttempt(last.end + last.retry.wait, last.api, failure, is_assumed=True)


def _classify_missing_replies(calls: list[Call], timeout: float | None) -> None:
    """Decides whether each attempt with no reply timed out or lost its connection."""
    attempts = [attempt for call in calls for attempt in call]
    named = {each.failure for each in attempts} & {TIMEOUT, DROPPED}
    is_any_timed = any(each.took is not None for each in attempts if each.failure == NO_REPLY)
    usual = DROPPED if not timeout and (is_any_timed or named == {DROPPED}) else TIMEOUT
    for attempt in attempts:
        if attempt.failure == NO_REPLY:
            is_too_soon = timeout and attempt.took is not None and attempt.took < timeout * 0.8
            attempt.failure = DROPPED if is_too_soon else usual


def _with_hidden_retries(call: Call, rules: SdkRetries) -> Call:
    """Puts before each error the attempts that the SDK makes by default before it raises one."""
    whole = []
    for attempt in call:
        if _is_retried(attempt, rules):
            whole += [replace(attempt, retry=None, is_assumed=True) for _ in range(rules.default)]
        whole.append(attempt)
    return whole
