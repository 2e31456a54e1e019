"""A measured run of the user's program: one healthy call, and then the scenario.

Both are played on one server and one clock, each by a `ProgramRunner` of its own.
"""

import asyncio
import contextlib
import math
import select
import time
from collections import deque
from collections.abc import Callable, Iterator

from aiohttp import web

from chaosplay.core.clock.spec import INSTANT, REAL, SKIP, Clock
from chaosplay.core.errors import InputError
from chaosplay.core.trace.events import Recorder
from chaosplay.core.trace.requests import Delivery
from chaosplay.engine.live.preconditions import (
    allow_open_files,
    check_one_replica,
    check_playable,
    check_stageable,
)
from chaosplay.engine.live.run import LiveRun
from chaosplay.programs import sentences
from chaosplay.programs.cautions import Evidence, long_hold
from chaosplay.programs.clocked import ClockedLauncher
from chaosplay.programs.credentials import learn_keys_sent, without_keys
from chaosplay.programs.forms import CommandForm, Form, FunctionForm
from chaosplay.programs.healthy import healthy_run, rejection_of_our_reply
from chaosplay.programs.observed import HealthyRun, Observed
from chaosplay.programs.program import Program
from chaosplay.programs.runner import Bounds, ProgramRunner
from chaosplay.programs.scratch import Scratch
from chaosplay.programs.services import DrivenServiceForm, ServiceForm
from chaosplay.programs.skipping import SkipLoop
from chaosplay.programs.warm import Template
from chaosplay.programs.written import written_since
from chaosplay.provider.http.dialect import Writer
from chaosplay.provider.http.server import Admission, HttpServer
from chaosplay.scenario.client import Client
from chaosplay.scenario.schema import Load, Scenario
from chaosplay.scenario.server import Server

MOST_PROCESSES = 32
_OUTPUT_LINES = 2000
_SAVED_LINES = 200
# A healthy call gets this long even where the limit is shorter, since all else is read from it.
_HEALTHY_CALL = 10.0
_USUAL_BOUNDS = Bounds()
_FORMS: dict[str, type[Form]] = {"command": CommandForm, "function": FunctionForm, "service": ServiceForm}


class ProgramRun(LiveRun):
    """Holds the server, the clock and the processes of one run of a program, in a thread of its own."""

    def __init__(
        self,
        scenario: Scenario,
        program: Program,
        clock: Clock | None,
        *,
        healthy: HealthyRun | None = None,
        on_line: Callable[[str], object] | None = None,
        bounds: Bounds = _USUAL_BOUNDS,
        template: Template | None = None,
        plays: bool = True,
    ) -> None:
        """With no clock it is paced to be watched. `healthy` is from an earlier run with the same script.

        Unless it `plays`, it ends after the healthy call.
        """
        self.program = program
        self.healthy = healthy
        self.output: deque[str] = deque(maxlen=_OUTPUT_LINES)
        self._on_line = on_line
        self._bounds = bounds
        self._template = template
        self._plays = plays
        self._wants_to_skip = clock != REAL
        # The shim's waits need poll(), which Windows lacks.
        self._skips = self._wants_to_skip and hasattr(select, "poll")
        self._speed = clock.speed if clock else None
        self._current: ProgramRunner | None = None
        self._unserved: dict[str, None] = {}
        # Before anything is made that would have to be cleaned up.
        self._check(scenario)
        if program.form == "command" or program.drive:
            _check_processes_needed(scenario.load)
        self._scratch = Scratch()
        self._notes = self._scratch.notes
        self._loop = SkipLoop(self._scratch.folder / "clock")
        super().__init__(scenario, REAL)

    def _check(self, scenario: Scenario) -> None:
        check_stageable(scenario, SKIP)
        check_one_replica(scenario)
        # The scenario's client plays no part.
        clock = INSTANT if self._speed == math.inf else REAL
        check_playable(scenario.model_copy(update={"client": Client()}), clock)

    @property
    def clock(self) -> Clock:
        """The clock that the program is on, as far as can be told yet."""
        if self._loop.skipped:
            return SKIP
        has_no_shim = self.begun and not self._loop.lines.was_joined
        if not self._skips or has_no_shim or self._notes.of("real clock"):
            return REAL
        return SKIP

    @property
    def begun(self) -> bool:
        return bool(self._playing and self._current and self._current.has_begun)

    def now(self) -> float:
        return super().now() if self.begun else 0.0

    def set_speed(self, speed: float) -> None:
        self._speed = speed
        self._loop.speed = speed

    @property
    def held_for_long(self) -> str:
        """A sentence about what has kept the clock from skipping, once that is worth saying."""
        return long_hold(self._loop)

    @property
    def observed(self) -> Observed:
        healthy = self.healthy or HealthyRun()
        evidence = self._evidence(healthy)
        if evidence.runner:
            from_requests = evidence.runner.observer.observed
        else:
            from_requests = Observed(self.program.label, self.program.form)
        cautions = evidence.cautions(
            has_begun=self.begun, wanted_to_skip=self._wants_to_skip, is_on_skip_clock=self.clock == SKIP
        )
        lines = tuple(self.output)[-_SAVED_LINES:] if self.done else ()
        return from_requests._replace(
            steps=max(1, healthy.steps),
            models=tuple(healthy.models),
            judged_by="output" if healthy.shows_answer else "server",
            notes=tuple(map(without_keys, cautions)),
            # A credential may have been printed before the request from which we learned it.
            output=tuple(map(without_keys, lines)),
            again=tuple(self.program.flags()),
            problem=healthy.problem,
            doubt=without_keys(evidence.doubt()) if self.done else "",
            files=tuple(healthy.files),
            is_altered=bool(self.program.overrides or self.program.patched),
            blocking_sleeps=tuple(self._notes.of("sleeps")) if self.program.form != "command" else (),
            servers=tuple(self._notes.servers()),
            unserved=tuple(map(without_keys, evidence.unserved)),
        )

    def _evidence(self, healthy: HealthyRun) -> Evidence:
        return Evidence(self.program, healthy, self._current, self._loop, self._notes, tuple(self._unserved))

    def admit(self, request: web.BaseRequest, api: str, body: bytes, writer: Writer) -> Admission:
        assert self._current
        learn_keys_sent(request.headers)
        if not self._current.has_sent:
            # Until now it was starting.
            self._loop.held_by.clear()
            if not self.healthy:
                self._note_open_connections()
        return self._current.admit(request, api, body, writer)

    def dismiss(self, delivery: Delivery) -> None:
        assert self._current
        self._current.dismiss(delivery)

    def _note_open_connections(self) -> None:
        for tree in self._loop.process_trees:
            for kind, address in tree.connections():
                self._notes.add(kind, address)

    def _take_line(self, line: str) -> None:
        self.output.append(line)
        if self._on_line:
            self._on_line(line)

    @contextlib.contextmanager
    def _runner(self) -> Iterator[asyncio.Runner]:
        with contextlib.closing(self._scratch), asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            yield runner

    async def _main(self) -> None:
        allow_open_files()
        server = HttpServer(
            self,
            wrap=self._loop.connections.count,
            on_proxy_request=lambda host: self._notes.add("refused", host),
        )
        self._unserved = server.unserved
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(server.close)
            await stack.enter_async_context(self._loop.lines.listening())
            launcher = ClockedLauncher(
                program=self.program,
                loop=self._loop,
                scratch=self._scratch,
                origin=server.origin,
                server_port=server.port,
                backups=self.scenario.backups,
                skips=self._skips,
                on_line=self._take_line,
                is_first=not (self.healthy or self._template),
                template=self._template,
            )
            form = (DrivenServiceForm if self.program.drive else _FORMS[self.program.form])(launcher)
            if not self._plays:
                await self._call_healthy(form, stack)
                return
            await self._get_ready(form, stack)
            launcher.is_first = False
            await self._play(form)

    async def _get_ready(self, form: Form, stack: contextlib.AsyncExitStack) -> None:
        """Makes the healthy call if one is needed, and leaves the form running until the stack closes."""
        if not (form.starts_at_first_request or self.program.isolate):
            # A function or a service is warmed up by its healthy call, even if we know what that will do.
            await self._call_healthy(form, stack)
            return
        if not self.healthy:
            async with contextlib.AsyncExitStack() as own_process:
                await self._call_healthy(form, own_process)
        await self._start(form, stack)

    async def _play(self, form: Form) -> None:
        assert self.healthy
        self.cold_start = round(self.healthy.took, 6)
        self.output.clear()
        recorder = Recorder(self._events.append, self._loop.time)
        runner = ProgramRunner(self.scenario, form, recorder, self._bounds, self.healthy)
        self._hand_over_to(runner)
        self._playing = runner, recorder
        self._loop.speed = self._speed
        self._loop.restart_pace()
        if not self._skips:
            self._probe_lag(time.perf_counter())
        await runner.play()

    def _hand_over_to(self, runner: ProgramRunner) -> None:
        self._current = runner
        self._loop.on_tick = runner.end_overdue_calls
        self._loop.explained_until = runner.explained_until

    async def _start(self, form: Form, stack: contextlib.AsyncExitStack) -> ProgramRunner:
        """Starts a function's or a service's process. The provider is healthy, since it may be called."""
        scenario = _one_healthy_call(self.scenario, self.program)
        unrecorded = Recorder(lambda event: None, self._loop.time)
        bounds = Bounds(limit=max(_HEALTHY_CALL, min(self._bounds.limit, self.scenario.horizon)))
        runner = ProgramRunner(scenario, form, unrecorded, bounds, healthy=None)
        self._hand_over_to(runner)
        # The time allowed for a start is real time.
        self._loop.may_skip = False
        await stack.enter_async_context(form.running())
        self._loop.may_skip = self._skips
        return runner

    async def _call_healthy(self, form: Form, stack: contextlib.AsyncExitStack) -> None:
        """Makes one call against a healthy provider, and keeps what it shows as `self.healthy`."""
        began = time.monotonic()
        # By the file system's clock, which may lag behind ours.
        began_on_disk = self._notes.path.stat().st_ctime_ns
        runner = await self._start(form, stack)
        await runner.play()
        assert runner.last
        healthy = healthy_run(runner.last.steps, runner.last.ended, time.monotonic() - began)
        healthy.unserved = list(self._unserved)
        healthy.imports = self._notes.imports()
        healthy.why_cold = self._notes.why_cold()
        if self.healthy:
            if healthy.failure or not healthy.bodies:
                # A cache or a lock has spoiled this warm-up, and the run itself will show that.
                return
            healthy.files = self.healthy.files
        elif not self.program.isolate:
            healthy.files = written_since(began_on_disk, self._notes.of("wrote"))
        if not healthy.bodies or (self.program.function and healthy.failure):
            who = f"--client {self.program.function}" if self.program.function else self.program.label
            raise InputError(without_keys(f"{who}: {self._evidence(healthy).why_unusable()}"))
        if healthy.failure:
            healthy.problem = without_keys(sentences.healthy_failure(self.program, healthy))
        else:
            healthy.problem = rejection_of_our_reply(runner.last.steps, healthy)
        self.healthy = healthy


def _check_processes_needed(load: Load) -> None:
    # At a rate, a call is taken to last for two seconds.
    at_once = min(load.expected_calls, max(load.concurrency or 1, (load.rate or 0) * 2))
    if at_once > MOST_PROCESSES:
        raise InputError(
            "load: each call of a command is a process, "
            f"and more than {MOST_PROCESSES} would run at once. "
            "Use --client or --url for a crowd, or a smaller load."
        )


def _one_healthy_call(scenario: Scenario, program: Program) -> Scenario:
    changes = {
        "server": healed(scenario.server),
        "backups": {name: healed(server) for name, server in scenario.backups.items()},
        "load": Load(),
        "horizon": max(scenario.horizon, program.time_to_start),
    }
    return scenario.model_copy(update=changes)


def healed(server: Server) -> Server:
    """Returns the provider with no trouble in it. It keeps its script, but calls no tool for ever."""
    replies = tuple(
        each.model_copy(update={"repeat": None}) if each.tool else each for each in server.replies or ()
    )
    return Server().model_copy(update={"chunks": server.chunks, "replies": replies})
