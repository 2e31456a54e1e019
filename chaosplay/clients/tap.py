"""Sees every attempt of a real client, from a transport wrapped around the library's own."""

import asyncio
import ssl
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import httpx
import httpx2

from chaosplay.clock.virtual import waiting_for_pool
from chaosplay.layers.call import Turn
from chaosplay.layers.retry_rules import is_hopeless
from chaosplay.provider.provider import TICKET_HEADER
from chaosplay.trace.events import AttemptAnswered, AttemptEnded, AttemptSent

current_turn: ContextVar[Turn] = ContextVar("current_turn")

# Left out of the trace: they say nothing about the fault, and `date` would stop runs from repeating.
_ROUTINE_HEADERS = {b"date", b"server", b"content-length", b"transfer-encoding", b"content-type"}
# Only plain HTTP is spoken, and loading certificates takes longer than a whole instant run.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class RunOver(BaseException):
    """Ends a thread that outlived its run. Not an Exception, so that no layer retries it."""


class Tap(httpx.BaseTransport, httpx.AsyncBaseTransport, httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    def __init__(
        self, http: ModuleType, provider: str, sync: bool, limits: Any, connect_retries: int = 0
    ) -> None:
        transport = http.HTTPTransport if sync else http.AsyncHTTPTransport
        self._inner = transport(
            verify=_NO_CERTIFICATES, trust_env=False, limits=limits, retries=connect_retries
        )
        self._provider, self._sync, self._size = provider, sync, limits.max_connections
        self._lock = threading.Lock()
        self._in_use = 0
        self._closed = False

    def handle_request(self, request: Any) -> Any:
        attempt = self._begin(request)
        with attempt.watching():
            return attempt.answered(self._inner.handle_request(request))

    async def handle_async_request(self, request: Any) -> Any:
        attempt = self._begin(request)
        with attempt.watching():
            return attempt.answered(await self._inner.handle_async_request(request))

    async def shut(self) -> None:
        self._closed = True
        if self._sync:
            self._inner.close()
        else:
            await self._inner.aclose()

    def _begin(self, request: Any) -> "_Attempt":
        if self._closed:
            raise RunOver
        turn = current_turn.get()
        with self._lock:
            queued = self._in_use >= self._size
            self._in_use += 1
            number, in_step = turn.start_attempt(self._provider, queued)
        attempt = _Attempt(self, turn, number)
        # A header, since connections are reused and the server cannot tell whose request it has.
        request.headers[TICKET_HEADER] = f"{turn.call} {turn.step} {in_step}"
        if queued:
            waiting_for_pool.set(True)
            request.extensions["trace"] = attempt.connected if self._sync else attempt.connected_async
        return attempt

    def release(self) -> None:
        with self._lock:
            self._in_use -= 1


class _Attempt(httpx.SyncByteStream, httpx.AsyncByteStream, httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Follows one attempt, and stands in for its response's body to see how that ends."""

    def __init__(self, tap: Tap, turn: Turn, number: int) -> None:
        self._tap, self._recorder, self._call, self._number = tap, turn.recorder, turn.call, number
        self._status = 0
        self._error_body = b""
        self._sent = self._ended = False
        self._body: Any = None

    def connected(self, event: str, info: object) -> None:
        """httpcore reports nothing until the pool has handed out a connection."""
        if not self._sent:
            self._sent = True
            waiting_for_pool.set(False)
            self._recorder.emit(AttemptSent(self._recorder.now(), self._call, self._number))

    async def connected_async(self, event: str, info: object) -> None:
        self.connected(event, info)

    def answered(self, response: Any) -> Any:
        self._status, self._body, response.stream = response.status_code, response.stream, self
        headers = tuple(
            (name.decode(), value.decode(errors="replace"))
            for name, value in response.headers.raw
            if name.lower() not in _ROUTINE_HEADERS
        )
        self._recorder.emit(
            AttemptAnswered(self._recorder.now(), self._call, self._number, self._status, headers)
        )
        return response

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            yield
        except (httpx.PoolTimeout, httpx2.PoolTimeout):
            self._end("pool timeout")
            raise
        except (httpx.TimeoutException, httpx2.TimeoutException):
            self._end("timeout")
            raise
        except (httpx.ConnectError, httpx2.ConnectError):
            self._end("no connection")
            raise
        except Exception:
            self._end("cut" if self._status else "reset")
            raise
        except asyncio.CancelledError:
            self._end("cancelled")
            raise

    def __iter__(self) -> Iterator[bytes]:
        with self.watching():
            for data in self._body:
                yield self._seen(data)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self.watching():
            async for data in self._body:
                yield self._seen(data)

    def close(self) -> None:
        self._end(str(self._status))
        self._body.close()

    async def aclose(self) -> None:
        self._end(str(self._status))
        await self._body.aclose()

    def _seen(self, data: bytes) -> bytes:
        if self._status != 200:
            self._error_body += data
        return data

    def _end(self, result: str) -> None:
        if not self._ended:
            self._ended = True
            waiting_for_pool.set(False)
            self._tap.release()
            hopeless = self._status > 200 and is_hopeless(
                self._status, self._error_body.decode(errors="replace")
            )
            self._recorder.emit(
                AttemptEnded(self._recorder.now(), self._call, self._number, result, hopeless)
            )
