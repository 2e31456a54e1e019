"""The provider alone, on the real clock, for clients that are not ours."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from aiohttp import web

from chaosplay.core.clock.spec import REAL
from chaosplay.core.trace.events import (
    PRIMARY,
    Billed,
    Event,
    QueueChanged,
    Recorder,
    ScenarioChanged,
    WorkWasted,
)
from chaosplay.core.trace.requests import Delivery, SeenRequest
from chaosplay.engine.live.loop_thread import LoopThread
from chaosplay.engine.live.preconditions import allow_open_files, check_stageable
from chaosplay.programs.request_log import RequestLog
from chaosplay.provider.http.control import control_api
from chaosplay.provider.http.dialect import Writer
from chaosplay.provider.http.seen_request import seen_request
from chaosplay.provider.http.server import Admission, HttpServer, backup_named_in
from chaosplay.provider.provider import Provider
from chaosplay.scenario.document import checked
from chaosplay.scenario.schema import Scenario

REMEMBERED = 20_000
_MOST_CHANGES = 1000


class _Serving(NamedTuple):
    """What is made at the first request, from which time counts."""

    provider: Provider
    recorder: Recorder


class Snapshot(NamedTuple):
    """What a server has seen so far. It does not change as the server goes on."""

    scenario: Scenario
    """As it was at the first request; the events hold the changes since."""
    requests: list[SeenRequest]
    events: list[Event]
    total: int
    """Requests taken, forgotten ones too."""
    unserved: tuple[str, ...] = ()


class Service(LoopThread):
    """Serves from the moment it is made. Methods that end in `_here` belong to its own thread."""

    def __init__(
        self,
        scenario: Scenario,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        describe: Callable[[Snapshot], dict[str, Any]],
        on_request: Callable[[SeenRequest], None] | None = None,
    ) -> None:
        check_stageable(scenario, REAL)
        self.scenario = scenario
        self._initial = scenario
        self.origin = ""
        self.revision = 0
        """Goes up whenever a snapshot would differ."""
        self._on_request = on_request
        self._log = RequestLog(REMEMBERED)
        self._events: deque[Event] = deque(maxlen=REMEMBERED)
        self._changes: deque[ScenarioChanged] = deque(maxlen=_MOST_CHANGES)
        self._backups: dict[str, Provider] = {}
        self._unserved: dict[str, None] = {}
        self._serving: _Serving | None = None
        self._address = host, port
        self._describe = describe
        self._listening = threading.Event()
        super().__init__()
        while not self._listening.wait(0.02):
            self.check()

    async def _main(self) -> None:
        allow_open_files()
        host, port = self._address
        control = control_api(self, lambda: self._describe(self.snapshot()), host)
        server = HttpServer(self, host, port, control)
        self.origin = server.origin
        self._unserved = server.unserved
        self._listening.set()
        try:
            await asyncio.Event().wait()
        finally:
            await server.close()

    @property
    def unserved(self) -> tuple[str, ...]:
        """The routes that were asked for, and that we do not have."""
        return tuple(self._unserved)

    def now(self) -> float:
        """Returns the seconds since the first request."""
        serving = self._serving
        return serving.recorder.now() if serving else 0.0

    def snapshot(self, limit: int = REMEMBERED) -> Snapshot:
        """Returns the latest requests, `limit` at most, with the events since the first of them."""
        requests = self._log.latest(limit)
        since = requests[0].start if requests else 0
        # The deques are copied first, since the serving thread may add to them meanwhile.
        events = [event for event in list(self._events) if event.at >= since]
        changes = list(self._changes)
        return Snapshot(self._initial, requests, [*changes, *events], self._log.total, self.unserved)

    def settle(self, patience: float = 0.25) -> None:
        """Gives the server a moment to notice clients that have just left."""
        give_up = time.monotonic() + patience
        while self._log.in_flight and time.monotonic() < give_up:
            time.sleep(0.005)
        self.check()

    def change(self, scenario: Scenario, label: str) -> None:
        check_stageable(scenario, REAL)
        self.on_its_thread(lambda: self._change_here(scenario, label))

    def close(self) -> None:
        self.stop()
        self.finish()

    def replace_server_here(self, keys: dict[str, Any]) -> None:
        scenario = self.scenario.model_copy(update={"server": checked({"server": keys}).server})
        check_stageable(scenario, REAL)
        if self._serving:
            # By way of no rules at all, so that every `first` counts afresh.
            faultless = scenario.server.model_copy(update={"faults": ()})
            self._serving.provider.configure(faultless, scenario.seed)
        self._change_here(scenario, "settings replaced")

    def reset_here(self) -> None:
        """Forgets all requests, and starts the clock and the rules again. Replies under way play on."""
        if self._serving:
            self._serving.recorder.emit = lambda event: None
        self._initial = self.scenario
        self._serving = None
        for memory in (self._log, self._events, self._changes, self._backups, self._unserved):
            memory.clear()
        self.revision += 1

    def admit(self, request: web.BaseRequest, api: str, body: bytes, writer: Writer) -> Admission:
        serving = self._serving or self._begin()
        name = backup_named_in(request, self.scenario)
        provider = serving.provider if name == PRIMARY else self._backup(name, serving.recorder)
        provider.load = self.scenario.load
        seen = seen_request(request, api, body)
        self._log.add(seen, name, serving.recorder.now() if self._log.total else 0.0)
        self.revision += 1
        return Admission(provider, None, seen)

    def dismiss(self, delivery: Delivery) -> None:
        seen = cast(SeenRequest, delivery)
        self._log.end(seen, self.now())
        self.revision += 1
        if self._on_request:
            self._on_request(seen)

    def _begin(self) -> _Serving:
        recorder = Recorder(self._remember, asyncio.get_running_loop().time)
        provider = Provider(PRIMARY, self.scenario.server, self.scenario.seed, recorder)
        provider.endless = True
        self._serving = _Serving(provider, recorder)
        return self._serving

    def _backup(self, name: str, recorder: Recorder) -> Provider:
        if name not in self._backups:
            self._backups[name] = Provider(name, self.scenario.backups[name], self.scenario.seed, recorder)
            self._backups[name].endless = True
        return self._backups[name]

    def _remember(self, event: Event) -> None:
        # The provider's other events belong to a call, so `attempts.py` makes them once calls are known.
        if type(event) in (QueueChanged, WorkWasted, Billed):
            self._events.append(event)

    def _change_here(self, scenario: Scenario, label: str) -> None:
        self.scenario = scenario
        self.revision += 1
        if self._serving:
            self._changes.append(ScenarioChanged(self.now(), label, scenario.to_dict()))
            self._serving.provider.configure(scenario.server, scenario.seed)
            for name, settings in scenario.backups.items():
                if name in self._backups:
                    self._backups[name].configure(settings, scenario.seed)
        else:
            self._initial = scenario

    def on_its_thread(self, work: Callable[[], None]) -> None:
        """Does the work on the server's thread, and waits until it is done."""

        async def run() -> None:
            work()

        self.check()
        if self._task is None:
            raise RuntimeError("The server has been closed.")
        asyncio.run_coroutine_threadsafe(run(), self._task.get_loop()).result()
