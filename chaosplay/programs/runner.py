"""Makes a scenario's calls with the user's program, and knows whose each request is."""

import asyncio
from collections import Counter, deque

from aiohttp import web

from chaosplay.programs.forms import PATIENCE, Ended, Form
from chaosplay.programs.launch import Output
from chaosplay.programs.outcomes import judge
from chaosplay.programs.program import HealthyRun, Observed
from chaosplay.programs.steps import CallSteps, Request
from chaosplay.runner.judge import Verdict
from chaosplay.runner.load import LoadRunner
from chaosplay.scenario.schema import Scenario
from chaosplay.server.dialect import StreamWriter, Writer
from chaosplay.server.http import PREFIX, Admission, backup_named_in
from chaosplay.server.seen_request import sdk_language, seen_request
from chaosplay.text import seconds
from chaosplay.trace.events import CallEnded, Ending, Recorder, microseconds
from chaosplay.trace.requests import Delivery

# A call that sends more has a loop with no end, and would fill the memory before it reached the horizon.
MOST_REQUESTS = 10_000
# Threads that a call has left behind may still send.
_REMEMBERED = 200


class ProgramRunner(LoadRunner):
    def __init__(
        self,
        scenario: Scenario,
        form: Form,
        recorder: Recorder,
        healthy: HealthyRun,
        first_number: int,
        most_requests: int = MOST_REQUESTS,
    ) -> None:
        """URLs count calls from `first_number`, so that the healthy run's is none of this run's."""
        super().__init__(scenario, recorder)
        self._form, self._healthy, self._first, self._most = form, healthy, first_number, most_requests
        self._running: dict[int, tuple[CallSteps, asyncio.Timeout]] = {}
        self._over: deque[CallSteps] = deque(maxlen=_REMEMBERED)
        self.has_begun = not form.starts_at_first_request
        self.has_sent = self.had_to_match = self._has_talked = False
        self.last: tuple[CallSteps, Ended] | None = None
        self.observed = Observed(form.program.label, form.program.form)
        self.configure(scenario)

    @property
    def _clock_has_begun(self) -> bool:
        return self.has_begun

    def _begin(self, call: CallSteps) -> None:
        if not self.has_begun:
            self.has_begun, self._recorder.origin = True, self._recorder.time()
            self._wake()
        if call.began is None:
            call.begin()
            self._running[call.number][1].reschedule(self._recorder.time() + self._scenario.horizon)

    async def _call(self, number: int) -> None:
        call, recorder = CallSteps(number, self._recorder, self._healthy), self._recorder
        try:
            async with asyncio.timeout(max(PATIENCE, self._scenario.horizon)) as horizon:
                self._running[number] = call, horizon
                if not self._form.starts_at_first_request:
                    self._begin(call)
                ended = await self._form.call(self._first + number, self._healthy.answer)
            verdict = judge(call, ended, self._form.program.degraded)
        except TimeoutError:
            is_loop = len(call.requests) >= self._most
            limit = f"{self._most:,} requests" if is_loop else seconds(self._scenario.horizon)
            verdict = Verdict("hung", None, f"still running after {limit}")
            ended = Ended(Output(), f"it was {verdict.reason}")
            for request in call.requests:
                request.end(Ending.CANCELLED)
        del self._running[number]
        if not self.has_begun:
            self.has_begun, recorder.origin = True, recorder.time()
        call.begin()
        call.is_over, self.last = True, (call, ended)
        self._over.append(call)
        last_seen = max([call.began or 0, *(each.seen.end or each.seen.start for each in call.requests[-5:])])
        at = microseconds(max(last_seen, recorder.now() - ended.teardown))
        recorder.emit(CallEnded(at, number, microseconds(at - (call.began or 0)), *verdict))
        told = Counter(
            (each.writer.turn, each.writer.shape.tool)
            for each in call.requests
            if each.complete and each.writer.shape
        )
        scripted = {reply.tool for reply in self._scenario.server.replies or () if reply.tool}
        self.observed = self.observed._replace(
            tool_runs=max(
                [self.observed.tool_runs, *(count for (_, tool), count in told.items() if tool in scripted)]
            ),
            doubtful_steps=self.observed.doubtful_steps + call.doubtful_steps,
        )
        self._in_flight -= 1
        self._wake()

    def admit(self, request: web.BaseRequest, api: str, body: bytes, writer: Writer) -> Admission:
        name, named = backup_named_in(request, self._scenario), PREFIX.match(request.path)
        seen = seen_request(request, api, body, 0, 0.0)
        calls = [*(call for call, _ in self._running.values()), *self._over]
        own = [
            each
            for each in calls
            if named and named["call"] and each.number == int(named["call"]) - self._first
        ]
        # A client that was built in the healthy run keeps that run's URL.
        self.had_to_match |= not own and len(self._running) > 1
        call = min(own or calls, key=lambda each: each.unlikeliness(seen), default=None)
        if call is None:
            return Admission(self.providers[name], None, Delivery())
        self.has_sent = True
        if not call.is_over:
            self._begin(call)
        seen.start, seen.provider = self._recorder.now(), name
        key = call.add(delivery := Request(seen=seen, writer=writer, recorder=self._recorder))
        self._observe(call.steps[key.step], sdk_language(request))
        if len(call.requests) == self._most and not call.is_over:
            self._running[call.number][1].reschedule(self._recorder.time())
        return Admission(self.providers[name], key, delivery)

    def dismiss(self, delivery: Delivery, fault: str) -> None:
        if isinstance(delivery, Request):
            delivery.end()

    def _observe(self, step: list[Request], sdk: str) -> None:
        known, latest = self.observed, step[-1]
        seen, talks = latest.seen, isinstance(latest.writer, StreamWriter)
        self.observed = known._replace(
            sdk=known.sdk or sdk,
            stream=known.stream or latest.writer.stream,
            api=seen.api.partition("/")[0] if talks and not self._has_talked else known.api,
            timeout=max(filter(None, (known.timeout, seen.timeout)), default=None),
            has_no_timeout=known.has_no_timeout or (seen.from_python_sdk and not seen.timeout),
            sdk_retries=max(known.sdk_retries, seen.retry_count or 0),
            outer_retries=max(known.outer_retries, sum(not each.seen.retry_count for each in step[1:101])),
        )
        self._has_talked |= talks
