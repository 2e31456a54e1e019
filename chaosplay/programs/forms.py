"""The ways to make one call of a program: run a command, or call a function. `services.py` has the rest."""

import asyncio
import contextlib
import json
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Any

from chaosplay.core.errors import InputError
from chaosplay.core.text import seconds
from chaosplay.programs.clocked import ClockedLauncher, ClockedProcess
from chaosplay.programs.credentials import without_keys
from chaosplay.programs.output import Ended, Output
from chaosplay.programs.sentences import MORE_TIME

_LONGEST_REPLY = 1 << 22


class DidNotStart(InputError):
    """A function's or a service's process ended, or was not ready in time."""


class Form(ABC):
    """One way to make a program's calls: as a command, a function or a service."""

    starts_at_first_request = False
    """Whether a call's time begins only then, because before it the program is starting."""

    def __init__(self, launcher: ClockedLauncher) -> None:
        self.program = launcher.program
        self._launcher = launcher
        self._loop = launcher.loop

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keeps the process that all calls share, if there is one, ready for them."""
        yield

    @abstractmethod
    async def call(self, number: int, answer: str) -> Ended:
        """Makes one call. `answer` is the text to look for in its output."""

    def call_from(self, port: int) -> int | None:
        """Returns the number of the call that connected to the program from this port."""
        return None


def exit_of(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"signal {-status}"


class CommandForm(Form):
    """Each call is a process of its own."""

    starts_at_first_request = True

    async def call(self, number: int, answer: str) -> Ended:
        return await run_to_its_end(self._launcher.launch(self.program.words, number, answer))


async def run_to_its_end(process: ClockedProcess) -> Ended:
    try:
        status = await process.exited
    finally:
        process.end()
    if status:
        return Ended(process.output, exit_of(status), process.output.last_words(), process.teardown())
    return Ended(process.output, teardown=process.teardown())


class FunctionForm(Form):
    """One process imports the function, and calls it when told. The shim's `worker.py` runs in it."""

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        # The replies that we wait for, by call. The one under None tells how the import went.
        self._waiting: dict[int | None, asyncio.Future[dict[str, Any]]] = {None: self._loop.create_future()}
        listener = self._loop.connections.count(socket.create_server(("127.0.0.1", 0)))
        port = listener.getsockname()[1]
        words = [word.replace("{port}", str(port)) for word in self.program.command]
        server = await asyncio.start_server(self._listen, sock=listener, limit=_LONGEST_REPLY)
        with contextlib.closing(server):
            self._process = self._launcher.launch(words, ports=[port])
            try:
                await self._until_it_is_imported()
                yield
            finally:
                self._process.end()

    async def _until_it_is_imported(self) -> None:
        flag = f"--client {self.program.function}"
        try:
            reply = await asyncio.wait_for(self._reply_to(None), self.program.time_to_start)
        except TimeoutError:
            allowed = seconds(self.program.time_to_start)
            raise DidNotStart(f"{flag}: it was still importing after {allowed}. {MORE_TIME}") from None
        if "error" in reply:
            raise DidNotStart(without_keys(f"{flag}: {reply['error']}: {reply['message']}"))

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._to_worker = writer
        with contextlib.suppress(ConnectionError, asyncio.CancelledError), contextlib.closing(writer):
            while (line := await reader.readline()).endswith(b"\n"):
                reply = json.loads(line)
                if waiting := self._waiting.get(reply["call"]):
                    waiting.set_result(reply)

    def _order(self, number: int, url: str | None) -> None:
        """Tells the worker to make a call with this base URL, or with None to cancel it."""
        if not self._to_worker.is_closing():
            self._to_worker.write(json.dumps([number, url]).encode() + b"\n")

    async def _reply_to(self, number: int | None) -> dict[str, Any]:
        """Waits for the worker's reply. If its process ends first, that is given as the error."""
        reply: asyncio.Future[Any] = self._waiting[number]
        exited = self._process.exited
        try:
            await asyncio.wait([reply, exited], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
        if reply.done():
            return dict(reply.result())
        self._process.end()
        return {
            "error": exit_of(exited.result()),
            "message": f"its process ended. {self._process.output.last_words()}".strip(),
        }

    async def call(self, number: int, answer: str) -> Ended:
        self._waiting[number] = self._loop.create_future()
        self._order(number, f"{self._launcher.origin_for(number)}/v1")
        try:
            reply = await self._reply_to(number)
        except asyncio.CancelledError:
            self._order(number, None)
            raise
        output = Output(answer)
        output.add(reply.get("output", ""))
        return Ended(output, reply.get("error", ""), without_keys(reply.get("message", "")))
