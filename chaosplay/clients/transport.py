"""Sees every attempt of a real client, from a transport wrapped around the library's own."""

import asyncio
import json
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
from chaosplay.errors import called_by_a_library
from chaosplay.layers.call import CallStep
from chaosplay.provider.provider import REQUEST_KEY_HEADER
from chaosplay.steps import is_hopeless
from chaosplay.trace.events import AttemptAnswered, AttemptEnded, AttemptSent, Ending

current_step: ContextVar[CallStep] = ContextVar("current_step")

# Left out of the trace: they say nothing about the fault, and a date or an id would stop runs from repeating.
_ROUTINE_HEADERS = set(b"date server content-length transfer-encoding content-type x-request-id".split())
# Only plain HTTP is spoken, and loading certificates takes longer than a whole instant run.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def error_code(body: bytes) -> object:
    try:
        return json.loads(body)["error"]["code"]
    except ValueError:
        return None


class TracingTransport(
    httpx.BaseTransport, httpx.AsyncBaseTransport, httpx2.BaseTransport, httpx2.AsyncBaseTransport
):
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

    @called_by_a_library()
    def _begin(self, request: Any) -> "_Attempt":
        if self._closed:
            # This thread has outlived its run. No layer retries a cancellation.
            raise asyncio.CancelledError
        step = current_step.get()
        with self._lock:
            queued = self._in_use >= self._size
            self._in_use += 1
            number, in_step = step.start_attempt(self._provider, queued)
        attempt = _Attempt(self, step, number)
        # A header, since connections are reused and the server cannot tell whose request it has.
        request.headers[REQUEST_KEY_HEADER] = f"{step.call} {step.step} {in_step}"
        if queued:
            waiting_for_pool.set(True)
            request.extensions["trace"] = attempt.connected if self._sync else attempt.connected_async
        return attempt

    def release(self) -> None:
        with self._lock:
            self._in_use -= 1


class _Attempt(httpx.SyncByteStream, httpx.AsyncByteStream, httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Follows one attempt, and stands in for its response's body to see how that ends."""

    def __init__(self, transport: TracingTransport, step: CallStep, number: int) -> None:
        self._transport, self._number = transport, number
        self._recorder, self._call = step.recorder, step.call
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
            with called_by_a_library():
                yield
        except (httpx.PoolTimeout, httpx2.PoolTimeout):
            self._end(Ending.POOL_TIMEOUT)
            raise
        except (httpx.TimeoutException, httpx2.TimeoutException):
            self._end(Ending.TIMEOUT)
            raise
        except (httpx.ConnectError, httpx2.ConnectError):
            self._end(Ending.NO_CONNECTION)
            raise
        except Exception:
            self._end(Ending.CUT if self._status else Ending.RESET)
            raise
        except asyncio.CancelledError:
            self._end(Ending.CANCELLED)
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
        self._end(self._status)
        self._body.close()

    async def aclose(self) -> None:
        self._end(self._status)
        await self._body.aclose()

    def _seen(self, data: bytes) -> bytes:
        if self._status != 200:
            self._error_body += data
        return data

    @called_by_a_library()
    def _end(self, ending: int | Ending) -> None:
        if not self._ended:
            self._ended = True
            waiting_for_pool.set(False)
            self._transport.release()
            hopeless = self._status > 200 and is_hopeless(self._status, error_code(self._error_body))
            self._recorder.emit(
                AttemptEnded(self._recorder.now(), self._call, self._number, ending, hopeless)
            )
