"""A modelled openai, ChatOpenAI or httpx client: timeouts, the SDK's retries, and reading the reply."""

import asyncio
import math

from chaosplay.layers.call import Reply, Turn
from chaosplay.layers.retry_rules import is_hopeless
from chaosplay.model import beliefs, failures
from chaosplay.model.jitter import Jitter
from chaosplay.model.pool import Pool
from chaosplay.provider.exchange import Exchange
from chaosplay.provider.provider import Provider, Ticket
from chaosplay.scenario.client import Client
from chaosplay.steps import Chunk, ErrorEvent, Finish, Head, Refusal, Signal
from chaosplay.trace.events import AttemptAnswered, AttemptEnded, AttemptSent, microseconds

# What an attempt came to, where the SDK's own loop gets to decide on a retry.
Setback = Refusal | str


class ModelledLibrary:
    def __init__(self, settings: Client, provider: Provider, jitter: Jitter) -> None:
        self._library, self._api, self._stream = settings.library, settings.api, settings.stream
        self._needs_finish = bool(settings.require_finish_signal)
        self._effective = beliefs.Effective.of(settings)
        self._provider, self._jitter = provider, jitter
        self._pool = Pool(self._effective.pool, fair=settings.library != "httpx")
        self._loop = asyncio.get_running_loop()

    async def __call__(self, turn: Turn) -> Reply:
        if self._effective.chunk_timeout == math.inf:
            return await self._with_sdk_retries(turn, None)
        # LangChain's chunk timeout also bounds the opening of a stream, with every SDK retry in it.
        try:
            async with asyncio.timeout(self._effective.chunk_timeout) as opening:
                return await self._with_sdk_retries(turn, opening)
        except TimeoutError:
            raise failures.chunk_timeout() from None

    async def _with_sdk_retries(self, turn: Turn, opening: asyncio.Timeout | None) -> Reply:
        retry = 0
        while True:
            result = await self._attempt(turn, opening)
            if isinstance(result, Reply):
                return result
            wait = self._sdk_wait(result, retry) if retry < self._effective.retries else None
            if wait is None:
                if isinstance(result, str):
                    raise failures.transport_error(self._library, result)
                raise failures.status_error(self._library, result)
            turn.back_off("sdk", microseconds(wait[0]), wait[1])
            await asyncio.sleep(wait[0])
            retry += 1

    def _sdk_wait(self, setback: Setback, retry: int) -> tuple[float, str] | None:
        if isinstance(setback, Refusal):
            if not beliefs.sdk_retries(setback):
                return None
            hint = beliefs.retry_hint(setback)
            asked = self._jitter.pick(hint[0]) if hint else 0
            if hint and asked > 0:
                return (asked, hint[1]) if asked <= beliefs.LONGEST_RETRY_AFTER else None
        return self._jitter.pick(beliefs.sdk_backoff(retry)), "backoff"

    async def _attempt(self, turn: Turn, opening: asyncio.Timeout | None) -> Reply | Setback:
        recorder = turn.recorder
        connected = self._pool.take()
        attempt, number = turn.start_attempt(self._provider.name, queued=not connected)
        result, hopeless, exchange, read_to_the_end = "cancelled", False, None, False
        try:
            if not connected:
                connected = await self._pool.wait(self._effective.pool_timeout)
                if not connected:
                    result = "pool timeout"
                    return result
                recorder.emit(AttemptSent(recorder.now(), turn.call, attempt))
            exchange = self._provider.accept(Ticket(turn.call, turn.step, number), self._stream)
            result, got = await self._read(turn, attempt, exchange, opening)
            read_to_the_end = result.isdecimal() and not (self._stream and isinstance(got, Exception))
            if isinstance(got, Exception):
                raise got
            if isinstance(got, Refusal):
                hopeless = is_hopeless(got.status, failures.refusal_text(got))
            return got
        finally:
            recorder.emit(AttemptEnded(recorder.now(), turn.call, attempt, result, hopeless))
            if exchange:
                self._provider.leave(exchange)
            if connected:
                self._pool.give_back(still_open=read_to_the_end)

    async def _read(
        self, turn: Turn, attempt: int, exchange: Exchange, opening: asyncio.Timeout | None
    ) -> tuple[str, Reply | Setback | Exception]:
        """The attempt's result on the wire, and what the library makes of it."""
        recorder, library, stream = turn.recorder, self._library, self._stream
        read_timeout, chunk_timeout = self._effective.read_timeout, self._effective.chunk_timeout
        content, finished, answered, chunk_due = "", False, False, math.inf
        while True:
            until_chunk = microseconds(chunk_due - self._loop.time()) if chunk_due != math.inf else math.inf
            outputs = await exchange.receive(min(read_timeout, until_chunk))
            if not outputs:
                if until_chunk <= read_timeout:
                    return "cancelled", failures.chunk_timeout()
                return self._broken("timeout", answered)
            for output in outputs:
                error: Exception | None = None
                if isinstance(output, (Refusal, Head)):
                    status = output.status if isinstance(output, Refusal) else 200
                    recorder.emit(AttemptAnswered(recorder.now(), turn.call, attempt, status, output.headers))
                    if isinstance(output, Refusal):
                        return str(status), output
                    answered = True
                    if opening:
                        opening.reschedule(None)
                elif isinstance(output, Chunk):
                    content += output.text
                    turn.receive(output.text)
                elif isinstance(output, Finish):
                    content, finished = output.text, True
                elif output is Signal.END:
                    if stream and self._needs_finish and not finished:
                        return "200", failures.incomplete_stream()
                    return "200", Reply(content, finished)
                elif output is Signal.FILLER:
                    continue
                elif output is Signal.SEVER:
                    return self._broken("cut" if answered else "reset", answered)
                elif isinstance(output, ErrorEvent):
                    error = failures.inband_error(library, self._api, stream, output.code)
                elif output is Signal.GARBAGE and not stream:
                    error, content = failures.html_error(library, self._api), "<html>…</html>"
                elif output is Signal.GARBAGE or Signal.SEVER not in outputs:
                    error = failures.broken_json()
                if error:
                    return "200", error
                chunk_due = self._loop.time() + chunk_timeout

    def _broken(self, result: str, answered: bool) -> tuple[str, Setback | Exception]:
        # Once a stream is handed to the caller, it is out of the SDK's retry loop.
        return result, failures.transport_error(
            self._library, result
        ) if answered and self._stream else result
