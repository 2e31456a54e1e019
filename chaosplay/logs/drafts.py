"""Writes the scenarios that could have led to an incident, those that are truest to its times first."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import median

from chaosplay.core.keys.values import LONGEST_DURATION
from chaosplay.core.text import plural, seconds
from chaosplay.core.trace.stats import percentile
from chaosplay.logs.attempts import LoggedAttempt
from chaosplay.logs.faults import USUAL_ERROR_DELAY, Failures
from chaosplay.logs.incident import Incident
from chaosplay.logs.lines import TIMEOUT, Failure
from chaosplay.logs.settings import Section, Setting, assumed, duration, read
from chaosplay.scenario.faults.fault import APIS
from chaosplay.scenario.libraries import LIBRARIES

_USUAL_DELAY = 1.0
_ASSUMED_TIMEOUT = 60.0
_ENOUGH_FOR_A_SPREAD = 5
_SEEDS = 8
_MOST_FAULTS = 10
# Among so many calls, a window for each stray failure would only copy chance.
_CROWD = 50
_MOST_FAULTS_IN_A_CROWD = 4
_FROM_THE_LOG = "read: between two of the log's requests"
_FROM_A_RUN = "fitted: so that the same requests meet it"

Draft = list[Section]


def drafts_for(incident: Incident, starts_in_a_run: Callable[[Draft], Sequence[float]]) -> Iterator[Draft]:
    """Yields the drafts to try, in order.

    `starts_in_a_run` plays a draft, and returns the times at which its attempts begin.
    """
    answer_time = _usual_answer_time(incident)
    start_of = _start_estimator(incident, answer_time)
    attempts = sorted(incident.attempts, key=start_of)
    logged_starts = [start_of(attempt) - start_of(attempts[0]) for attempt in attempts]
    failures = Failures(attempts, incident.has_times, _aim_of(incident))
    loads = _loads_of(incident, start_of)
    server = Section("[server]", [_delay_of(incident, answer_time), *_rate_limit_of(incident)])
    client = _client_of(incident)

    def draft(faults: list[Section], load: list[Setting], seed: int = 0) -> Draft:
        top = _horizon_of(incident)
        if seed:
            top.append(Setting("seed", seed, "fitted: the closest of those tried"))
        return [Section("", top), server, *faults, *client, Section("[load]", load + _size_of(incident))]

    most_faults = _MOST_FAULTS if len(incident.calls) <= _CROWD else _MOST_FAULTS_IN_A_CROWD
    if len(failures.runs()) <= most_faults:
        # 1. Outages at the log's own times.
        if incident.has_times and len(incident.calls) > 1:
            for load in loads:
                yield draft(failures.as_outages(logged_starts, _FROM_THE_LOG), load)
        # 2. A scenario's calls come more evenly than the log's did, so the outages move with them.
        scripts = [draft(failures.as_script(), load) for load in loads]
        for load, script in zip(loads, scripts, strict=True):
            starts = starts_in_a_run(script)
            if len(starts) == len(attempts):
                yield draft(failures.as_outages(starts, _FROM_A_RUN), load)
        # 3. Where jitter carries requests across the edges of any window, they are counted instead.
        yield from scripts
    # 4. Chances, which match only as closely as the seed lets them.
    shares = failures.as_shares(logged_starts, _FROM_THE_LOG if incident.has_times else "assumed")
    for seed in range(_SEEDS):
        for load in loads:
            yield draft(shares, load, seed)


def _rate_limit_of(incident: Incident) -> list[Setting]:
    limit = incident.limit
    if limit is None:
        return []
    name = "token_limit" if limit.counts_tokens else "rate_limit"
    return [read(name, f"{limit.amount}/{limit.period}", "the 429 states it")]


def _size_of(incident: Incident) -> list[Setting]:
    limit = incident.limit
    if limit and limit.counts_tokens and limit.requested:
        return [read("prompt_tokens", limit.requested, "what the 429 says was requested")]
    return []


def _answer_times(incident: Incident) -> list[float]:
    return sorted(each.took for each in incident.attempts if not each.failure and each.took is not None)


def _gaps_before_answers(incident: Incident) -> list[float]:
    """Returns the most that each answer at a first attempt can have taken, if calls come one at a time."""
    if not (incident.has_times and incident.is_one_at_a_time):
        return []
    pairs = pairwise(incident.calls)
    return [after[0].end - before[-1].end for before, after in pairs if not after[0].failure]


def _usual_answer_time(incident: Incident) -> float:
    if times := _answer_times(incident):
        # No answer can have taken as long as the timeout.
        return min(median(times), 0.95 * (incident.timeout or math.inf))
    most = min([*_gaps_before_answers(incident), (incident.timeout or math.inf) / 2])
    return max(0.0, min(most, _USUAL_DELAY))


def _delay_of(incident: Incident, usual: float) -> Setting:
    times = _answer_times(incident)
    if not (times and incident.knows_answer_times):
        return assumed("delay", duration(usual), "the log does not show how long an answer takes")
    where = f"from {plural(len(times), 'answer')}"
    # Unless times are stated, only the answers to retries have one, and they are too few for a spread.
    slow = percentile(times, 0.95)
    if incident.states_times and len(times) >= _ENOUGH_FOR_A_SPREAD and slow > 1.5 * usual > 0.01:
        return read("delay", {"p50": duration(usual), "p95": duration(slow)}, where)
    return read("delay", duration(usual), where)


def _start_estimator(incident: Incident, answer_time: float) -> Callable[[LoggedAttempt], float]:
    """Returns a function that estimates when an attempt began, since a log shows only when it ended.

    An attempt whose duration is not known is taken to have lasted as long as others like it.
    """
    times: dict[Failure | None, list[float]] = defaultdict(list)
    for attempt in incident.attempts:
        if attempt.failure and attempt.took is not None:
            times[attempt.failure].append(attempt.took)
    usual: dict[Failure | None, float] = {None: answer_time, TIMEOUT: incident.timeout or 0}
    usual |= {failure: median(known) for failure, known in times.items()}

    def start_of(attempt: LoggedAttempt) -> float:
        if not incident.has_times or attempt.is_assumed or not incident.shows_requests:
            return attempt.end
        if attempt.took is not None:
            return attempt.end - attempt.took
        return attempt.end - usual.get(attempt.failure, USUAL_ERROR_DELAY)

    return start_of


def _aim_of(incident: Incident) -> list[Setting]:
    """Returns the setting that aims the faults at the failing API, if the log shows other APIs too."""
    name = incident.api.name
    # The scenario's own client must be able to call that API, or it would meet no fault.
    if incident.to_other_apis and name in APIS and name != "embeddings":
        return [read("api", name, "the log has other APIs too")]
    return []


def _loads_of(incident: Incident, start_of: Callable[[LoggedAttempt], float]) -> list[list[Setting]]:
    count = len(incident.calls)
    calls = read("calls", count)
    in_turn = [calls, assumed("concurrency", 1, "each call follows the last with no pause")]
    if count == 1:
        return [[calls]]
    if not incident.has_times:
        return [in_turn]
    starts = sorted(start_of(call[0]) for call in incident.calls)
    span = starts[-1] - starts[0]
    loads = []
    if span > 0:
        rate = max(0.0001, float(f"{(count - 1) / span:.4g}"))
        loads.append([calls, read("rate", rate, f"on average, over {seconds(span)}")])
    if incident.is_one_at_a_time:
        busy = sum(call[-1].end - start_of(call[0]) for call in incident.calls[:-1])
        loads.insert(0 if busy > 0.9 * span else 1, in_turn)
    moves = sorted([(start + 0.01, 1) for start in starts] + [(call[-1].end, -1) for call in incident.calls])
    under_way = list(accumulate(move for _, move in moves))
    usual_most = round(percentile(sorted(under_way), 0.8))
    for callers in dict.fromkeys([max(under_way), usual_most, count if not span else 0]):
        if callers > 1:
            loads.append([calls, assumed("concurrency", callers, "about so many calls overlap")])
    return loads or [in_turn]


def _horizon_of(incident: Incident) -> list[Setting]:
    longest = max(call[-1].end - call[0].end + (incident.timeout or 0) for call in incident.calls)
    if longest < 3600:
        return []
    return [assumed("horizon", duration(min(2 * longest, LONGEST_DURATION)), "twice the longest call")]


def _client_of(incident: Incident) -> list[Section]:
    profile = LIBRARIES[incident.api.library]
    failures = {each.failure for each in incident.attempts}
    settings = [assumed("library", profile.name, "it stands for whatever called this API")]
    if incident.api.name == "responses":
        settings.append(read("api", "responses"))
    if incident.timeout:
        settings.append(read("timeout", duration(incident.timeout), "how long it waited for no reply"))
    elif TIMEOUT in failures and profile.timeouts.read != LIBRARIES["openai"].timeouts.read:
        settings.append(assumed("timeout", duration(_ASSUMED_TIMEOUT), "the log does not show it"))
    elif profile.retries is None:
        settings.append(assumed("timeout", "none", "Ollama's client sets none"))
    if incident.sdk_retries is not None:
        settings.append(read("max_retries", incident.sdk_retries))
    if any(failure and failure.status == 200 for failure in failures):
        settings.append(assumed("stream", True, "a reply broke after its headers"))
    return [Section("[client]", settings), Section("[[client.layers]]", _outer_retries_of(incident))]


def _outer_retries_of(incident: Incident) -> list[Setting]:
    by_call = [
        [each.retry.wait for each in call if each.retry and not each.retry.by_sdk] for call in incident.calls
    ]
    waits = max(by_call, key=len)
    if not waits:
        return []
    settings = [
        read("kind", "retry", "tenacity's lines"),
        read("retries", len(waits), "the most in one call"),
        read("delay", duration(waits[0])),
    ]
    if len(waits) > 1 and waits[0]:
        growth = max(after / before for before, after in pairwise(waits) if before)
        settings.append(read("factor", max(1, min(10, round(growth, 1)))))
        settings.append(read("max_delay", duration(max(waits)), "the longest wait"))
    return settings
