"""Launches a program's processes so that they share the skip clock, and lets its loop await their ends."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from chaosplay.programs.launch import Launched, Surroundings, guarding_shim
from chaosplay.programs.output import Output
from chaosplay.programs.program import Program
from chaosplay.programs.scratch import Scratch
from chaosplay.programs.skipping import SkipLoop
from chaosplay.programs.warm import Template

# As a driver, one of these only waits for the service. Its own time limit, if it has one, is not kept.
_HTTP_TOOLS = ("curl", "wget")


class ClockedProcess:
    """A process that the clock waits for, until `end` is called."""

    def __init__(self, launched: Launched, output: Output, loop: SkipLoop) -> None:
        self._launched = launched
        self._loop = loop
        self.output = output
        self.exited: asyncio.Future[int] = loop.create_future()
        """Gets its exit status."""
        loop.process_trees.append(launched.tree)
        threading.Thread(target=self._wait, name="chaosplay-wait", daemon=True).start()

    def _wait(self) -> None:
        status = self._launched.process.wait()
        # The loop may have closed.
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._set_status, status)

    def _set_status(self, status: int) -> None:
        if not self.exited.done():
            self.exited.set_result(status)

    def teardown(self) -> float:
        """Returns how long its interpreter took to shut down, which is no part of a call."""
        tree = self._launched.tree
        return self._loop.lines.teardown_among({tree.root, *tree.pids_ever_seen})

    def local_ports(self) -> set[int]:
        """Returns the ports at its own end of its connections."""
        return {each.laddr.port for each in self._launched.tree.sockets()}

    def end(self) -> None:
        """Ends it at once, with all that it started. A second call does nothing."""
        if self._launched.tree in self._loop.process_trees:
            self._loop.process_trees.remove(self._launched.tree)
            self._launched.end()


@dataclass
class ClockedLauncher:
    """Starts the processes of one run."""

    program: Program
    loop: SkipLoop
    scratch: Scratch
    origin: str
    """The URL of our server, with no path."""
    server_port: int
    backups: Iterable[str]
    skips: bool
    on_line: Callable[[str], object]
    is_first: bool = False
    """Whether the next process makes the first healthy call, and so is to note its files and imports."""
    template: Template | None = None

    def origin_for(self, call: int) -> str:
        """Returns an origin that names a call, so that we know whose each request is."""
        return f"{self.origin}/call/{call}"

    def launch(
        self,
        words: Sequence[str],
        call: int | None = None,
        answer: str = "",
        ports: Sequence[int] = (),
        own_port: int | None = None,
        is_a_driver: bool = False,
    ) -> ClockedProcess:
        """Starts a process for one call, or with None for them all.

        `answer` is looked for in its output. `ports` are any on which we serve it, besides the provider's.
        `own_port` is a service's, which its variables may name.
        """
        line_port = self.loop.lines.port
        for port in (self.server_port, line_port, *ports):
            # So that none is reported as another server that the program used.
            self.scratch.notes.add("listens", f"127.0.0.1:{port}")
        shim = guarding_shim(self.scratch)._replace(
            notes_writes=self.is_first and not self.program.isolate,
            notes_imports=self.is_first and not is_a_driver,
            chaosplay_ports=[self.server_port, *ports],
            line_port=line_port,
            offset_file=str(self.loop.offset_file),
            skips=self.skips,
            overrides=self.program.overrides,
        )
        surroundings = Surroundings(
            origin=self.origin if call is None else self.origin_for(call),
            backups=self.backups,
            variables=[each.replace("{port}", str(own_port or "{port}")) for each in self.program.env],
            shim=shim,
            isolating_proxy=self.origin if self.program.isolate else None,
            patched=() if is_a_driver else self.program.patched,
            configs=self.program.configs,
        )
        output = Output(answer, self.on_line)
        start = self.template.fork if self.template and not is_a_driver else None
        launched = Launched(words, surroundings, self.scratch, output, start=start)
        if is_a_driver:
            launched.tree.passive += _HTTP_TOOLS
        return ClockedProcess(launched, output, self.loop)
