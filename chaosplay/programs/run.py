"""A measured run of the user's program: one healthy call, and then the scenario."""

import asyncio
import contextlib
import math
import select
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from aiohttp import web

from chaosplay.clock.spec import INSTANT, REAL, SKIP, Clock
from chaosplay.errors import InputError
from chaosplay.live.limits import allow_open_files, check_playable, check_stageable
from chaosplay.live.run import LiveRun
from chaosplay.programs.forms import FORMS, PATIENCE, Form, Setting
from chaosplay.programs.launch import environment_for
from chaosplay.programs.outcomes import healthy_run
from chaosplay.programs.program import HealthyRun, Observed, Program
from chaosplay.programs.runner import MOST_REQUESTS, ProgramRunner
from chaosplay.programs.skipping import SkipLoop
from chaosplay.scenario.client import Client
from chaosplay.scenario.schema import Load, Scenario
from chaosplay.scenario.server import Server
from chaosplay.server.dialect import Writer
from chaosplay.server.http import Admission, HttpServer
from chaosplay.text import seconds
from chaosplay.trace.events import Recorder
from chaosplay.trace.requests import Delivery

MOST_PROCESSES = 32
_OUTPUT_LINES, _SAVED_LINES = 2000, 200
# Less than this is the program's ordinary work.
_WORTH_SAYING = 3.0
_NATIVE = {
    "uvloop": (
        "uvloop keeps the real clock, so its waits are not skipped and its timers may disagree with Python's."
    ),
    "litellm.router": (
        "LiteLLM's Router keeps the real clock for its cooldowns, so they outlast skipped time."
    ),
    "grpc": (
        "gRPC keeps the real clock, and its waits cannot be seen, so a timeout around one may fire early."
    ),
}


class ProgramRun(LiveRun):
    def __init__(
        self,
        scenario: Scenario,
        program: Program,
        clock: Clock | None,
        *,
        healthy: HealthyRun | None = None,
        on_line: Callable[[str], object] = len,
        most_requests: int = MOST_REQUESTS,
    ) -> None:
        """With no clock it is paced to be watched. A command needs no healthy call if one is given."""
        load = scenario.load
        at_once = min(load.expected_calls, max(load.concurrency or 1, (load.rate or 0) * 2))
        if program.form == "command" and at_once > MOST_PROCESSES:
            raise InputError(
                "load: each call of a command is a process, "
                f"and more than {MOST_PROCESSES} would run at once. "
                "Use --client or --url for a crowd, or a smaller load."
            )
        self.program, self.healthy, self._on_line, self._most = program, healthy, on_line, most_requests
        self.output: deque[str] = deque(maxlen=_OUTPUT_LINES)
        self._skips = clock != REAL and hasattr(select, "poll")
        self._wants_to_skip = clock != REAL
        self._current: ProgramRunner | None = None
        self._speed = clock.speed if clock else None
        self._check(scenario)
        self._loop = SkipLoop()
        super().__init__(scenario, REAL)

    def _check(self, scenario: Scenario) -> None:
        check_stageable(scenario, SKIP)
        # The scenario's client plays no part.
        clock = INSTANT if self._speed == math.inf else REAL
        check_playable(scenario.model_copy(update={"client": Client()}), clock)

    @property
    def clock(self) -> Clock:
        loop = self._loop
        return SKIP if self._skips and (loop.was_joined or not self.healthy) else REAL

    @property
    def begun(self) -> bool:
        return bool(self._playing and self._current and self._current.has_begun)

    def now(self) -> float:
        return super().now() if self.begun else 0.0

    def set_speed(self, speed: float) -> None:
        self._speed = self._loop.speed = speed

    @property
    def held_for_long(self) -> str:
        """What has kept the clock from skipping, once that is worth saying."""
        held = dict(self._loop.held_by)
        longest = max(held, key=held.__getitem__, default="")
        is_told = held.get(longest, 0) > _WORTH_SAYING
        return (
            f"The clock was held by {longest}, so {seconds(round(held[longest]))} passed for real."
            if is_told
            else ""
        )

    @property
    def observed(self) -> Observed:
        healthy, loop, runner = self.healthy or HealthyRun(), self._loop, self._current
        known = runner.observed if runner else Observed(self.program.label, self.program.form)
        notes = {
            f"Even against a healthy provider it failed: {healthy.failure}": healthy.failure,
            "Its healthy output lacks the answer, "
            "so calls are judged by what the server sent.": healthy.bodies and not healthy.shows_answer,
            "It ran on the real clock: only Python 3.9 and later, "
            "and Node, can skip, and not on Windows.": self._wants_to_skip and self.clock.is_real,
            self.held_for_long: self.held_for_long,
            _refusal(loop.refused): loop.refused,
            "Calls overlapped, so each request went to the likeliest. The totals are exact.": runner
            and runner.had_to_match,
            **{f"{_NATIVE[name]} Check with --clock real.": loop.skipped for name in loop.native},
        }
        return known._replace(
            steps=max(1, healthy.steps),
            models=tuple(healthy.models),
            judged_by="output" if healthy.shows_answer else "server",
            notes=tuple(note for note, applies in notes.items() if applies),
            output=tuple(self.output)[-_SAVED_LINES:] if self.done else (),
            again=tuple(self.program.flags()),
        )

    @contextlib.contextmanager
    def _runner(self) -> Iterator[asyncio.Runner]:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            yield runner

    def admit(self, request: web.BaseRequest, api: str, body: bytes, writer: Writer) -> Admission:
        assert self._current
        if not self._current.has_sent:
            # Until now it was starting.
            self._loop.held_by.clear()
        return self._current.admit(request, api, body, writer)

    def dismiss(self, delivery: Delivery, fault: str) -> None:
        assert self._current
        self._current.dismiss(delivery, fault)

    def _take_line(self, line: str) -> None:
        self.output.append(line)
        self._on_line(line)

    async def _main(self) -> None:
        allow_open_files()
        loop, scenario, began = self._loop, self.scenario, time.monotonic()
        server = HttpServer(self, wrap=loop.connections.count)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(server.close)
            line = await stack.enter_async_context(loop.line_for_shims())

            def environment(origin: str, ports: list[int]) -> dict[str, str]:
                return environment_for(
                    loop, origin, [*scenario.backups], line, [server.port, *ports], self._skips
                )

            form = FORMS[self.program.form](
                self.program, Setting(loop, server.origin, environment, self._take_line)
            )
            # A service may call the provider as it starts.
            self._current = first = self._healthy_runner(form)
            await stack.enter_async_context(form.running())
            loop.may_skip = self._skips
            if not (self.healthy and form.starts_at_first_request):
                await self._call_healthy(first, began)
            assert self.healthy
            self.cold_start = round(self.healthy.took, 6)
            self.output.clear()
            recorder = Recorder(self._events.append, loop.time)
            self._current = runner = ProgramRunner(scenario, form, recorder, self.healthy, 1, self._most)
            self._playing = runner, recorder
            loop.speed = self._speed
            loop.restart_pace()
            if not self._skips:
                self._probe_lag(time.perf_counter())
            await runner.play()

    def _healthy_runner(self, form: Form) -> ProgramRunner:
        def healed(server: Server) -> Server:
            replies = tuple(each.model_copy(update={"repeat": None}) for each in server.replies or ())
            return Server().model_copy(update={"chunks": server.chunks, "replies": replies})

        scenario = self.scenario
        parts: dict[str, Any] = {"server": healed(scenario.server), "load": Load()}
        parts["backups"] = {name: healed(server) for name, server in scenario.backups.items()}
        recorder = Recorder(lambda event: None, self._loop.time)
        return ProgramRunner(scenario.model_copy(update=parts), form, recorder, HealthyRun(), 0)

    async def _call_healthy(self, runner: ProgramRunner, began: float) -> None:
        playing, program = asyncio.ensure_future(runner.play()), self.program
        try:
            # Real time, since a program that keeps a core busy would take hours to reach the horizon.
            patience = began + min(PATIENCE, max(10, self.scenario.horizon))
            while not playing.done() and (runner.has_sent or time.monotonic() < patience):
                await asyncio.wait([playing], timeout=5 + self._loop.skipped)
        finally:
            playing.cancel()
            await asyncio.wait([playing])
        if not playing.cancelled():
            playing.result()
        healthy = (
            healthy_run(*runner.last, time.monotonic() - began)
            if runner.last
            else HealthyRun(failure="it was still running")
        )
        who = f"--client {program.function}" if program.function else program.label
        if self._loop.refused and not healthy.bodies:
            raise InputError(f"{who}: {_refusal(self._loop.refused)}")
        if program.function and healthy.failure:
            raised = "raised " * bool(runner.last and runner.last[1].message)
            raise InputError(
                f"{who}: called with the base URL of a healthy server, "
                f"it {raised}{healthy.failure.removeprefix('it ')}"
            )
        if not healthy.bodies:
            ending = (
                f" It ended with {healthy.failure}"
                if runner.last and runner.last[1].message
                else f" ({healthy.failure})" * bool(healthy.failure)
            )
            raise InputError(
                f"{who}: it sent no request to the base URL that it was given, "
                f"which is also in OPENAI_BASE_URL and the like.{ending}"
            )
        self.healthy = healthy


def _refusal(hosts: set[str]) -> str:
    return (
        f"It tried to reach {', '.join(sorted(hosts))}, and was refused. "
        "Take the base URL from OPENAI_BASE_URL or the like, not from the code."
    )
