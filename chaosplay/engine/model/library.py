"""Models a client library from its profile: its timeouts, its own retries, and how it reads a reply.

An attempt takes a connection from the pool, sends its request straight to the provider, and reads the
outputs of the exchange. It comes to one of three things. A `Reply` goes to the caller. A `Setback` goes to
the library's retry loop. A `CallError` passes that loop by, as does any failure of a stream that has begun.
"""

import asyncio
import itertools
import math
from copy import copy
from typing import Self

from chaosplay.core.reply_script import Chunk, ErrorEvent, Finish, Head, Output, Refusal, Signal, is_hopeless
from chaosplay.core.trace import events as e
from chaosplay.core.trace.events import Ending, WaitSource, microseconds
from chaosplay.engine.model.jitter import Jitter
from chaosplay.engine.model.pool import Pool
from chaosplay.engine.model.retry_headers import retry_hint, should_retry
from chaosplay.provider.exchange import Exchange
from chaosplay.provider.provider import Provider
from chaosplay.provider.request_ids import Dialling, RequestId
from chaosplay.scenario.client import Client
from chaosplay.scenario.layers.call import CallError, CallStep, Reply
from chaosplay.scenario.libraries.profile import Window

Setback = Refusal | Ending
"""This is a failure on which the library's own loop gets to decide whether to retry."""

_LOST_CONNECTION = (Ending.RESET, Ending.NO_CONNECTION)


class ModelledLibrary:
    """Makes a step's model call to one provider, as the library would."""

    def __init__(self, settings: Client, provider: Provider, jitter: Jitter) -> None:
        profile = settings.profile
        self._provider = provider
        self._jitter = jitter
        self._api = settings.api
        self._stream = settings.stream
        self._asked = settings.asked
        self._effective = settings.effective
        self._needs_finish = bool(settings.require_finish_signal)
        self._retry_rules = profile.retries
        self._exceptions = profile.exceptions
        self._connect_waits = profile.connect_waits
        self._connect_retries = (settings.max_retries or 0) if profile.connect_waits else 0
        self._slow_to_return = profile.slow_to_return
        self._pool = Pool(self._effective.pool, profile.fair_pool, self._effective.timeouts.pool)
        self._loop = asyncio.get_running_loop()

    def with_a_new_pool(self) -> Self:
        """Returns the same library as another process has it."""
        other = copy(self)
        other._pool = self._pool.unused_copy()
        return other

    async def __call__(self, step: CallStep) -> Reply:
        if self._effective.chunk_timeout == math.inf:
            return await self._with_own_retries(step, None)
        # LangChain's chunk timeout also bounds the opening of a stream, with every SDK retry in it.
        try:
            async with asyncio.timeout(self._effective.chunk_timeout) as opening:
                return await self._with_own_retries(step, opening)
        except TimeoutError:
            raise _chunk_timeout() from None

    async def _with_own_retries(self, step: CallStep, opening: asyncio.Timeout | None) -> Reply:
        """Plays the library's retry loop. `opening` is a timeout that is lifted once a reply begins."""
        retry = 0
        while True:
            result = await self._attempt(step, opening)
            if isinstance(result, Reply):
                return result
            wait = self._wait_before_retry(result, retry)
            if wait is None:
                raise self._error_for(result)
            seconds, source = wait
            step.back_off("sdk", microseconds(seconds), source)
            await asyncio.sleep(seconds)
            retry += 1

    def _wait_before_retry(self, setback: Setback, retry: int) -> tuple[float, WaitSource] | None:
        """Returns how long the library waits before that retry and why, or None if it gives up."""
        # 1. google-genai retries a lost connection once even with no retries set, after whole seconds.
        unasked = self._effective.unasked_retry
        if unasked and retry == 0 and setback in _LOST_CONNECTION:
            seconds = self._jitter.pick(Window(unasked.low, unasked.high + 1)) // 1
            return min(unasked.high, seconds), "backoff"

        # 2. Otherwise it needs a retry left, and a failure of a kind that it retries.
        rules = self._retry_rules
        if rules is None or retry >= self._effective.retries:
            return None
        hint = None
        if isinstance(setback, Refusal):
            if not should_retry(setback, rules):
                return None
            if rules.longest_retry_after:
                hint = retry_hint(setback, rules.caps_retry_after)
        elif setback not in rules.endings:
            return None

        # 3. A header that asks for a wait replaces the backoff, unless it asks for none at all. Where it
        #    asks for too long, one SDK waits its longest and another gives up.
        if hint:
            window, source = hint
            asked = self._jitter.pick(window)
            if asked > rules.longest_retry_after and not rules.caps_retry_after:
                return None
            if asked > 0:
                return min(asked, rules.longest_retry_after), source

        return self._jitter.pick(rules.backoff(retry)), "backoff"

    async def _attempt(self, step: CallStep, opening: asyncio.Timeout | None) -> Reply | Setback:
        recorder = step.recorder
        provider = self._provider
        has_connection = self._pool.take()
        attempt, number_in_step = step.start_attempt(provider.name, queued=not has_connection)
        request_id = RequestId(step.call, step.step, number_in_step)
        total_due = self._total_timeout_due()
        # These stand if the attempt is cancelled.
        ending: int | Ending = Ending.CANCELLED
        exchange = None
        hopeless = False
        was_read_to_the_end = False
        try:
            if not has_connection:
                has_connection = await self._pool.wait()
                if not has_connection:
                    ending = Ending.POOL_TIMEOUT
                    return ending
                recorder.emit(e.AttemptSent(recorder.now(), step.call, attempt))
                await self._pool.hand_over(
                    connects_late=provider.fails_connections and not self._slow_to_return
                )
            if provider.fails_connections and (failure := await self._connect(request_id, total_due)):
                ending = failure
                return ending
            exchange = provider.accept(request_id, self._asked)
            ending, result = await self._read(step, attempt, exchange, opening, total_due)
            was_read_to_the_end = isinstance(ending, int)
            if isinstance(result, CallError):
                if self._stream:
                    was_read_to_the_end = False
                raise result
            hopeless = isinstance(result, Refusal) and is_hopeless(result.status, result.visible_code)
            return result
        finally:
            recorder.emit(e.AttemptEnded(recorder.now(), step.call, attempt, ending, hopeless))
            if exchange:
                provider.leave(exchange)
            if has_connection:
                self._pool.give_back(still_open=was_read_to_the_end and not provider.fails_connections)

    def _total_timeout_due(self) -> float:
        """Returns when a total timeout ends an attempt that begins now, or infinity if there is none."""
        effective = self._effective
        if not effective.is_total or effective.timeouts.read == math.inf:
            return math.inf
        due = self._loop.time() + effective.timeouts.read
        return self._jitter.rounded_up(due) if effective.overshoot else due

    async def _connect(self, request_id: RequestId, total_due: float) -> Ending | None:
        """Tries to connect as often as the library does. Returns how the last try failed, if all did."""
        dialling = Dialling(request_id, self._asked, itertools.count())
        effective = self._effective
        for retry in range(self._connect_retries + 1):
            # The first retry follows at once.
            if self._connect_waits and retry > 1:
                await asyncio.sleep(self._connect_waits.backoff(retry - 2).low)
            due = total_due if effective.is_total else self._loop.time() + effective.timeouts.connect
            try:
                async with asyncio.timeout_at(due):
                    await self._provider.connect(dialling)
                return None
            except TimeoutError:
                failure = Ending.CONNECT_TIMEOUT
            except ConnectionRefusedError:
                failure = Ending.NO_CONNECTION
        return failure

    async def _read(
        self,
        step: CallStep,
        attempt: int,
        exchange: Exchange,
        opening: asyncio.Timeout | None,
        total_due: float,
    ) -> tuple[int | Ending, Reply | Setback | CallError]:
        """Reads a reply. Returns how the attempt ends on the wire, and what the library makes of that."""
        recorder = step.recorder
        read_timeout = self._effective.timeouts.read
        chunk_due = math.inf
        head: Head | None = None
        content = ""
        finished = False
        while True:
            if total_due != math.inf:
                read_timeout = microseconds(total_due - self._loop.time())
            elif self._stream and head:
                read_timeout = self._effective.stream_timeout
            until_chunk = microseconds(chunk_due - self._loop.time()) if chunk_due != math.inf else math.inf
            outputs = await exchange.receive(min(read_timeout, until_chunk))
            if not outputs:
                if until_chunk <= read_timeout:
                    return Ending.CANCELLED, _chunk_timeout()
                return self._broken(Ending.TIMEOUT, head)

            for output in outputs:
                if isinstance(output, Refusal):
                    status, headers = output.status, output.traced_headers
                    recorder.emit(e.AttemptAnswered(recorder.now(), step.call, attempt, status, headers))
                    return status, output
                if isinstance(output, Head):
                    recorder.emit(e.AttemptAnswered(recorder.now(), step.call, attempt, 200, ()))
                    head = output
                    if opening:
                        opening.reschedule(None)
                elif isinstance(output, Chunk):
                    content += output.text
                    step.receive(output.text)
                elif isinstance(output, Finish):
                    content = output.text
                    finished = True
                elif output is Signal.END:
                    if self._stream and self._needs_finish and not finished:
                        return 200, CallError("IncompleteStreamError", "no finish signal")
                    was_cut_short = head is not None and head.flaw == "length"
                    return 200, Reply(content, finished and not was_cut_short)
                elif output is Signal.FILLER:
                    # A keep-alive starts the read timeout again, but not the chunk timeout.
                    continue
                elif output is Signal.SEVER:
                    return self._broken(Ending.CUT if head else Ending.RESET, head)
                elif error := self._error_for_bad_content(output, outputs):
                    return 200, error
                elif output is Signal.GARBAGE:
                    content = "<html>…</html>"
                chunk_due = self._loop.time() + self._effective.chunk_timeout

    def _broken(self, ending: Ending, head: Head | None) -> tuple[Ending, Setback | CallError]:
        """Returns the result of `_read` for a reply that timed out or lost its connection."""
        if head and self._stream:
            # Once a stream is handed to the caller, it is out of the library's retry loop.
            return ending, self._error_for(ending)
        return ending, ending

    def _error_for_bad_content(self, output: Output, batch: list[Output]) -> CallError | None:
        """Returns what is raised for an error, garbage or half a body under status 200, if anything is."""
        exceptions = self._exceptions
        if isinstance(output, ErrorEvent):
            if self._stream:
                name = exceptions.event_by_code.get(output.code, exceptions.error_event)
            else:
                name = exceptions.error_object
            return self._error(name, output.code, 200, output.code) if name else None
        if output is Signal.GARBAGE and not self._stream:
            name = exceptions.html_page.get(self._api)
            return CallError(name, "an HTML page") if name else None
        if output is Signal.HALF_BODY and Signal.SEVER in batch:
            # The connection breaks before the library gets to parse anything.
            return None
        return CallError(exceptions.broken_chunk if self._stream else "JSONDecodeError", "broken JSON")

    def _error_for(self, setback: Setback) -> CallError:
        """Returns what the library raises when it does not retry a setback."""
        exceptions = self._exceptions
        if isinstance(setback, Ending):
            return CallError(exceptions.transport[setback], setback.value)
        status = setback.status
        other = exceptions.other_5xx if status >= 500 else exceptions.other_4xx
        name = exceptions.statuses.get(status, other)
        return self._error(name, f"status {status}", status, setback.visible_code)

    def _error(self, usual_name: str, message: str, status: int, code: str | None) -> CallError:
        name = self._exceptions.by_code.get((usual_name, code or ""), usual_name)
        return CallError(name, message, is_hopeless(status, code))


def _chunk_timeout() -> CallError:
    return CallError("StreamChunkTimeoutError", "no chunk in time")
