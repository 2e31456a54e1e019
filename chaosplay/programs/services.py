"""A service as the program: one process listens, and each call is a request to it, or a run of a driver."""

import asyncio
import contextlib
import socket
import time
from collections import deque
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

import aiohttp

from chaosplay.core.text import seconds
from chaosplay.programs import event_stream
from chaosplay.programs.clocked import ClockedProcess
from chaosplay.programs.connections import Counted
from chaosplay.programs.credentials import without_keys
from chaosplay.programs.forms import DidNotStart, Form, exit_of, run_to_its_end
from chaosplay.programs.output import Ended, Output
from chaosplay.programs.ports import free_address
from chaosplay.programs.sentences import MORE_TIME

_LONGEST_STREAM = 1 << 22
_CONNECTIONS_REMEMBERED = 2000
_calling: ContextVar[int] = ContextVar("calling")


class ServiceForm(Form):
    """One process listens, and each call is an HTTP request to it."""

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        url = str(self.program.url)
        host, port = free_address(url)
        self._url = url.replace("{port}", str(port))
        self._method = "GET" if self.program.data is None else "POST"
        self._port = port
        self._connections: deque[tuple[Counted, int]] = deque(maxlen=_CONNECTIONS_REMEMBERED)
        words = [word.replace("{port}", str(port)) for word in self.program.words]
        process = self._launcher.launch(words, own_port=port)
        # Each call gets a connection of its own, by which its requests are traced back to it.
        connector = aiohttp.TCPConnector(limit=0, force_close=True, socket_factory=self._new_socket)
        self._session = aiohttp.ClientSession(
            connector=connector, timeout=aiohttp.ClientTimeout(), cookie_jar=aiohttp.DummyCookieJar()
        )
        process.exited.add_done_callback(lambda _: process.end())
        try:
            await self._until_it_listens(process, host, port)
            yield
        finally:
            process.end()
            await self._session.close()

    def _new_socket(self, address: tuple[Any, ...]) -> Counted:
        connection = self._loop.connections.count(socket.socket(*address[:3]))
        self._connections.appendleft((connection, _calling.get()))
        return connection

    def call_from(self, port: int) -> int | None:
        return next((call for each, call in self._connections if port and each.caller_port == port), None)

    async def _until_it_listens(self, process: ClockedProcess, host: str, port: int) -> None:
        give_up = time.monotonic() + self.program.time_to_start
        while not process.exited.done() and time.monotonic() < give_up:
            try:
                _, writer = await asyncio.open_connection(host, port)
            except OSError:
                await asyncio.sleep(0.02)
            else:
                writer.close()
                return
        if process.exited.done():
            what = f"ended with {exit_of(process.exited.result())}"
            advice = ""
        else:
            what = f"had {seconds(self.program.time_to_start)}"
            advice = MORE_TIME
        process.end()
        said = [f"{self.program.label} {what}, and did not listen on port {port}.", advice]
        raise DidNotStart(" ".join(filter(None, [*said, process.output.last_words()])))

    async def call(self, number: int, answer: str) -> Ended:
        url = self._url.replace("{call}", str(number))
        body = _body_options((self.program.data or "").replace("{call}", str(number)))
        headers = body.pop("headers", {})
        for header in self.program.headers:
            name, _, value = header.partition(":")
            headers[name.title()] = value.strip().replace("{call}", str(number))
        output = Output(answer)
        _calling.set(number)
        try:
            sending = self._session.request(self._method, url, headers=headers, allow_redirects=False, **body)
            async with sending as response:
                if response.status == 405 and self._method == "GET":
                    self._method = "POST"
                    return await self.call(number, answer)
                error_event = await _read(response, output)
        except aiohttp.ClientError as error:
            return Ended(output, "no reply", type(error).__name__)
        if response.status >= 400:
            return Ended(output, f"status {response.status}", output.last_words())
        if error_event:
            return Ended(output, "an error event", without_keys(error_event))
        return Ended(output)


async def _read(response: aiohttp.ClientResponse, output: Output) -> str | None:
    """Reads a reply into the output, and returns the data of its error event if it has one."""
    if response.content_type not in event_stream.CONTENT_TYPES:
        async for piece in response.content.iter_any():
            output.add(piece)
        return None
    body = bytearray()
    async for piece in response.content.iter_any():
        body += piece[: _LONGEST_STREAM - len(body)]
    raw = body.decode("utf-8", "replace")
    streamed = event_stream.read_stream(raw, response.content_type)
    output.add(streamed.text)
    # `--degraded` may be written for the events as they were sent.
    output.add(raw, is_stderr=True)
    return streamed.error


class DrivenServiceForm(ServiceForm):
    """Each call is one run of the command that `--drive` gives, which may log in and keep a session."""

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._drivers: dict[int, ClockedProcess] = {}
        async with super().running():
            yield

    async def call(self, number: int, answer: str) -> Ended:
        words = [
            word.replace("{port}", str(self._port)).replace("{call}", str(number))
            for word in self.program.driver_words
        ]
        self._drivers[number] = self._launcher.launch(
            words, number, answer, own_port=self._port, is_a_driver=True
        )
        try:
            return await run_to_its_end(self._drivers[number])
        finally:
            del self._drivers[number]

    def call_from(self, port: int) -> int | None:
        if len(self._drivers) < 2:
            return None
        return next(
            (number for number, driver in self._drivers.items() if port in driver.local_ports()), None
        )


def _body_options(data: str) -> dict[str, Any]:
    """Returns aiohttp's options for sending `--data`, as JSON if it looks like that and else as a form."""
    if not data:
        return {}
    is_json = data.lstrip().startswith(("{", "["))
    content_type = "application/json" if is_json else "application/x-www-form-urlencoded"
    return {"data": data.encode("utf-8", "replace"), "headers": {"Content-Type": content_type}}
