"""Makes a scenario's calls with a program, gives each request to its call, and ends calls in time."""

import asyncio
import math
import time
from collections import deque
from typing import NamedTuple, cast

from aiohttp import web

from chaosplay.core.text import seconds
from chaosplay.core.trace.events import Ending, Recorder
from chaosplay.core.trace.requests import Delivery
from chaosplay.engine.runner.load import LoadRunner
from chaosplay.engine.runner.outcomes import Verdict
from chaosplay.programs.forms import Form
from chaosplay.programs.grouping import CallSteps, unlikeliness
from chaosplay.programs.healthy import rejoinder_in
from chaosplay.programs.live_call import LiveCall
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.observer import Observer
from chaosplay.programs.origins import origin_in, places_in
from chaosplay.programs.outcomes import judge
from chaosplay.programs.output import Ended, Output
from chaosplay.programs.request_log import ProgramRequest, RequestLog
from chaosplay.programs.shim.chaosplay_shim.origin import HEADER as ORIGIN_HEADER
from chaosplay.programs.sites import names_for
from chaosplay.programs.skipping import SkipLoop
from chaosplay.provider.http.dialect import StreamWriter, Writer
from chaosplay.provider.http.seen_request import sdk_language, seen_request
from chaosplay.provider.http.server import PREFIX, Admission, backup_named_in
from chaosplay.scenario.schema import Scenario

# A call that sends more has a loop with no end, and would fill the memory before it reached the horizon.
MOST_REQUESTS = 10_000
# So many calls are remembered after their end, since threads that a call has left behind may still send.
_REMEMBERED = 200
# These three are real seconds. A clock that has not skipped for this long counts as held.
_HELD = 3.0
# How far a call may exceed its limit before we end it.
_GRACE_WHILE_HELD = 1.0
_GRACE_WHILE_SKIPPING = 30.0


class Bounds(NamedTuple):
    """When we stop watching a call, besides at the horizon."""

    requests: int = MOST_REQUESTS
    limit: float = math.inf
    """A call that has taken longer is watched further only while time can be skipped."""


class FinishedCall(NamedTuple):
    steps: CallSteps
    ended: Ended


class ProgramRunner(LoadRunner):
    """Plays a scenario's load through a `Form`, and judges each call as it ends."""

    def __init__(
        self,
        scenario: Scenario,
        form: Form,
        recorder: Recorder,
        bounds: Bounds,
        healthy: HealthyRun | None,
    ) -> None:
        """With no `healthy`, this runner makes the healthy call itself."""
        super().__init__(scenario, recorder)
        self._form = form
        self._bounds = bounds
        self._makes_the_healthy_call = healthy is None
        self._healthy = healthy or HealthyRun()
        # In URLs the healthy call is number 0, so that it is none of the calls that follow.
        self._first_in_urls = 0 if healthy is None else 1
        self._clock = cast(SkipLoop, self._loop)
        self._log = RequestLog(_REMEMBERED)
        self._running: dict[int, LiveCall] = {}
        self._horizons: dict[int, asyncio.Timeout] = {}
        self._over: deque[LiveCall] = deque(maxlen=_REMEMBERED)
        self._cut_short: set[int] = set()
        self.observer = Observer(form.program, self._healthy.sites)
        self.has_begun = not form.starts_at_first_request
        self.last: FinishedCall | None = None
        self.slow_starts = 0
        """Calls that were ended because they had sent no request in the time allowed for a start."""
        self.has_lost_a_call = False
        self.skipped_over: set[str] = set()
        """The servers that a call seemed to wait for as time was skipped, before it failed unexplained."""
        self.configure(scenario)

    @property
    def has_sent(self) -> bool:
        return self._log.total > 0

    @property
    def _clock_has_begun(self) -> bool:
        return self.has_begun

    async def _call(self, number: int) -> None:
        call = LiveCall(number, self._recorder, self._log, self._healthy)
        program = self._form.program
        try:
            async with asyncio.timeout(max(program.time_to_start, self._scenario.horizon)) as horizon:
                self._running[number] = call
                self._horizons[number] = horizon
                if not self._form.starts_at_first_request:
                    self._begin(call)
                ended = await self._form.call(self._first_in_urls + number, self._healthy.answer)
            is_matched = self.observer.observed.calls_were_matched
            verdict = judge(call.grouped, ended, self._healthy, program.degraded, is_matched)
        except TimeoutError:
            verdict = self._still_running(call)
            ended = Ended(Output(), f"it was {verdict.reason}")
            for request in call.requests:
                call.end(request, Ending.CANCELLED)
        self._finish(call, ended, verdict)

    def _finish(self, call: LiveCall, ended: Ended, verdict: Verdict) -> None:
        if verdict.outcome != "ok":
            self.has_lost_a_call = True
            self._look_for_signs_of_a_wrong_skip(call)
        del self._running[call.number]
        del self._horizons[call.number]
        if not self.has_begun:
            self._start_the_clock()
        call.finish(verdict, ended.teardown)
        self.last = FinishedCall(call.grouped, ended)
        self._over.append(call)
        self.observer.see_call(call.grouped, self._scenario.server)
        self._in_flight -= 1
        self._wake()

    def _start_the_clock(self) -> None:
        self.has_begun = True
        self._recorder.origin = self._recorder.time()

    def _begin(self, call: LiveCall) -> None:
        if not self.has_begun:
            self._start_the_clock()
            self._wake()
        if call.began is None:
            call.begin()
            self._end_call_in(call, self._scenario.horizon)

    def admit(self, request: web.BaseRequest, api: str, body: bytes, writer: Writer) -> Admission:
        provider = backup_named_in(request, self._scenario)
        origin = origin_in(request.headers.get(ORIGIN_HEADER))
        record = ProgramRequest.extending(
            seen_request(request, api, body),
            model=writer.model,
            stream=writer.stream,
            is_conversation=isinstance(writer, StreamWriter),
            turn=writer.turn,
            rejoinder=rejoinder_in(body),
            writer=writer,
            origin=origin,
            stack=places_in(origin),
            has_sdk=bool(sdk_language(request)),
            language=origin.language if origin else sdk_language(request),
        )
        if origin and origin.timeout and 0 < origin.timeout < math.inf:
            # A header may round it, or may tell of the timeout that an override has replaced.
            record.timeout = origin.timeout
        call = self._sender_of(record, request.path)
        if call is None:
            # A function or a service has sent it as it started, outside any call.
            return Admission(self.providers[provider], None, Delivery())
        is_running = not call.grouped.is_over
        if is_running:
            self._begin(call)
        self.observer.see_body(body, call.grouped, self._healthy.answer)
        request_id = call.add(record, provider)
        self.observer.see_request(call.grouped.steps[request_id.step], sdk_language(request))
        if is_running and len(call.requests) == self._bounds.requests:
            self._end_call_in(call, 0)
        sites = self._healthy.sites
        site = sites[record.site - 1] if record.site else None
        return Admission(self.providers[provider], request_id, record, sites=names_for(record, site, sites))

    def dismiss(self, delivery: Delivery) -> None:
        if isinstance(delivery, ProgramRequest) and delivery.listener:
            delivery.listener.end(delivery)

    def _sender_of(self, request: ProgramRequest, path: str) -> LiveCall | None:
        calls = [*self._running.values(), *self._over]
        number = self._call_named_by(request, path)
        for call in calls:
            if call.number + self._first_in_urls == number and self._may_have_sent(call, request):
                return call
        if len(self._running) > 1:
            self.observer.see_a_guess()
        return min(calls, key=lambda call: unlikeliness(call.grouped, request), default=None)

    def _call_named_by(self, request: ProgramRequest, path: str) -> int | None:
        """Returns the number, as URLs have it, of the call that a request descends from."""
        origin = request.origin
        if origin and origin.call is not None:
            return origin.call
        if origin and (number := self._form.call_from(origin.caller_port)) is not None:
            return number
        prefix = PREFIX.match(path)
        return int(prefix["call"]) if prefix and prefix["call"] else None

    def _may_have_sent(self, call: LiveCall, request: ProgramRequest) -> bool:
        """Tells whether a request that names this call is really its own.

        A worker or a client that an ended call has left behind may serve later calls, under its name.
        """
        if not call.grouped.is_over or self._form.starts_at_first_request:
            return True
        tries = map(call.grouped.last_try, call.grouped.unanswered)
        return any(each.fingerprint == request.fingerprint for each in tries) and bool(request.retry_count)

    def explained_until(self) -> float:
        """Returns the real moment up to which our own replies explain why every running call waits."""
        return min((call.explained_until() for call in self._running.values()), default=math.inf)

    def end_overdue_calls(self) -> None:
        """Ends the calls that have used up their real time. No timer can do that, since those are skipped."""
        is_held = self._clock.held_for > _HELD or not self._clock.may_skip
        allowed = self._bounds.limit + (_GRACE_WHILE_HELD if is_held else _GRACE_WHILE_SKIPPING)
        for call in self._running.values():
            waited = time.time() - call.began_for_real
            if self._is_starting(call):
                if waited > self._form.program.time_to_start:
                    self._end_call_in(call, 0)
            elif waited > allowed:
                self._cut_short.add(call.number)
                self._end_call_in(call, 0)

    def _end_call_in(self, call: LiveCall, delay: float) -> None:
        horizon = self._horizons[call.number]
        if not horizon.expired():
            horizon.reschedule(self._recorder.time() + delay)

    def _is_starting(self, call: LiveCall) -> bool:
        # A function or a service may still load a library in its healthy call.
        return not call.requests and (call.began is None or self._makes_the_healthy_call)

    def _still_running(self, call: LiveCall) -> Verdict:
        """Returns the verdict on a call that we have ended, which says how long it was watched."""
        if self._is_starting(call):
            self.slow_starts += 1
            watched = seconds(self._form.program.time_to_start)
        elif len(call.requests) >= self._bounds.requests:
            watched = f"{self._bounds.requests:,} requests"
        elif call.number in self._cut_short:
            self.observer.see_call_cut_short()
            watched = seconds(math.floor(self._recorder.now() - (call.began or 0)))
        else:
            watched = seconds(self._scenario.horizon)
        return Verdict("hung", None, f"still running after {watched}")

    def _look_for_signs_of_a_wrong_skip(self, call: LiveCall) -> None:
        # A request that the client left explains nothing: a timer around something else may have fired.
        if all(each.complete or each.ending is Ending.ABANDONED for each in call.requests):
            waited_for = self._clock.waited_for
            self.skipped_over |= {name for name, when in waited_for.items() if when > call.began_for_real}
