"""One call of a program while it runs. It emits the call's events as its requests come and go."""

import math
import time
from collections.abc import Iterable, Sequence

from chaosplay.core.reply_script import Chunk, Finish, Head
from chaosplay.core.trace import events as e
from chaosplay.engine.runner.outcomes import Verdict
from chaosplay.programs import attempts
from chaosplay.programs.grouping import CallSteps
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.origins import sender_of
from chaosplay.programs.request_log import ProgramRequest, RequestLog
from chaosplay.programs.sites import site_for
from chaosplay.provider.request_ids import RequestId


class LiveCall:
    def __init__(self, number: int, recorder: e.Recorder, log: RequestLog, healthy: HealthyRun) -> None:
        self.number = number
        self.grouped = CallSteps(healthy.bodies, healthy.stacks)
        self.began: float | None = None
        """A command's call begins only at its first request."""
        self.began_for_real = time.time()
        """On the real wall clock. Until the call begins, this is when its process was started."""
        self._recorder = recorder
        self._log = log
        self._sites = healthy.sites

    @property
    def requests(self) -> list[ProgramRequest]:
        return self.grouped.requests

    def begin(self) -> None:
        if self.began is None:
            self.began = self._recorder.now()
            self.began_for_real = time.time()
            self._recorder.emit(e.CallStarted(self.began, self.number, max(1, self.grouped.healthy_steps)))

    def add(self, request: ProgramRequest, provider: str) -> RequestId:
        """Logs a request as the next attempt of this call, which must have begun."""
        self._log.add(request, provider, self._recorder.now())
        request.attempt = len(self.requests)
        request.listener = self
        step = self.grouped.add(request)
        tries = self.grouped.steps[step]
        if len(tries) > 1:
            request.site = tries[0].site
            request.sender = sender_of(tries[-2].origin, request.origin)
            if request.is_aimed_like(tries[0]):
                # A last try after a loop is still that loop's.
                alike = (each for each in tries[1:-1] if each.is_aimed_like(request))
                same = next((each for each in alike if each.retrier.is_same_as(request.retrier)), request)
                request.sender = same.sender
            self._emit(attempts.before_a_retry(tries, self.requests[-2], self.number))
        elif site := site_for(request, self._sites):
            request.site = site.id
            if request.stack and (
                other := request.goes_elsewhere_than([provider], [site.model], [site.vendor])
            ):
                # It has not even tried the site's own model.
                self._recorder.emit(e.LayerActed(request.start, self.number, "fallback", other))
        self._recorder.emit(attempts.started(request, self.number, request.attempt, step, request.site))
        return RequestId(self.number, step, len(tries) - 1)

    def sent(self, request: ProgramRequest, outputs: Sequence[object]) -> None:
        """Records parts of a reply as they go out."""
        now = self._recorder.now()
        request.last_sent = now
        for output in outputs:
            if isinstance(output, Head):
                self._recorder.emit(e.AttemptAnswered(now, self.number, request.attempt, 200))
            elif isinstance(output, Chunk):
                request.text += output.text
                self._recorder.emit(e.ChunkReceived(now, self.number))
            elif isinstance(output, Finish):
                request.text = output.text

    def end(self, request: ProgramRequest, ending: e.Ending | None = None) -> None:
        """Ends a request, unless it has ended. `ending` overrides what the server saw."""
        if request.end is not None:
            return
        self._log.end(request, self._recorder.now())
        request.ended_for_real = time.time()
        if ending:
            request.ending = ending
        elif request.has_timed_out:
            request.ending = e.Ending.TIMEOUT
        self._emit(attempts.ended(request, self.number, request.attempt, is_live=True))

    def finish(self, verdict: Verdict, teardown: float) -> None:
        """Ends the call. `teardown` is how long its process took to shut down, which is no part of it."""
        self.begin()
        self.grouped.is_over = True
        began = self.began or 0
        last_seen = max([began, *(each.end or each.start for each in self.requests[-5:])])
        at = e.microseconds(max(last_seen, self._recorder.now() - teardown))
        self._recorder.emit(e.CallEnded(at, self.number, e.microseconds(at - began), *verdict))

    def explained_until(self) -> float:
        """Returns the real moment up to which a reply of ours, or the lack of one, explains a wait."""
        # A request that is still open has no end yet. One that failed is a reason to back off.
        ends = (self.grouped.last_try(step).ended_for_real for step in self.grouped.unanswered)
        return max(ends, default=-math.inf)

    def _emit(self, events: Iterable[e.Event]) -> None:
        for event in events:
            self._recorder.emit(event)
