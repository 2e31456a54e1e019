"""A measured run."""

import asyncio
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

from chaosplay.clients.environment import sealed
from chaosplay.clock.pace import Pace
from chaosplay.clock.spec import REAL, Clock
from chaosplay.clock.virtual import VirtualLoop
from chaosplay.errors import InputError
from chaosplay.live.limits import OUT_OF_FILES, check_playable, watch_open_files
from chaosplay.live.loop_thread import LoopThread
from chaosplay.runner.runner import Runner
from chaosplay.runner.stack import Clients
from chaosplay.scenario.client import Client
from chaosplay.scenario.schema import Scenario
from chaosplay.trace.events import AttemptEnded, Event, Recorder, ScenarioChanged

# A run borrows two things that the whole process shares: the environment, and the global `random`,
# from which the libraries draw their jitter.
process_lock = threading.RLock()
_LAG_PROBE = 0.02


class Troupe(Clients, Protocol):
    """Clients that really send."""

    async def warm_up(self, settings: Client) -> float: ...

    async def close(self) -> None: ...


def _real_clients() -> Troupe:
    from chaosplay.live.real_clients import RealClients

    return RealClients()


class LiveRun:
    """Starts at once. Every method may be called from any thread, and none but `wait` blocks."""

    def __init__(
        self,
        scenario: Scenario,
        clock: Clock,
        *,
        on_screen: bool = False,
        troupe: Callable[[], Troupe] = _real_clients,
        environment: Callable[[], AbstractContextManager[None]] = sealed,
    ) -> None:
        check_playable(scenario, clock)
        self.scenario = scenario
        self.pace = None if clock.speed is None else Pace(clock.speed, share_cpu=on_screen)
        self.cold_start: float | None = None
        self.worst_lag = 0.0
        self.stated_timeouts: set[float] = set()
        """The read timeouts that a user's function has sent in its headers."""
        self._troupe, self._environment = troupe, environment
        self._events: deque[Event] = deque()
        self._playing: tuple[Runner, Recorder] | None = None
        self._short_of_files = False
        self._thread = LoopThread(self._play, self._new_loop, self._borrow_process)
        self._thread.start()

    @classmethod
    def of_function(cls, scenario: Scenario, reference: str) -> "LiveRun":
        """With the user's own `module:function` as the client."""
        from chaosplay.live.user_function import UserFunction

        # The layers and steps are the user's belief about their code. Only the model plays them.
        load = scenario.load.model_copy(update={"steps": 1})
        played = scenario.model_copy(update={"client": scenario.client.bare(), "load": load})
        return cls(played, REAL, troupe=lambda: UserFunction(reference), environment=nullcontext)

    @property
    def clock(self) -> Clock:
        return Clock(self.pace.speed if self.pace else None)

    @property
    def begun(self) -> bool:
        """False while libraries load and the client warms up."""
        return self._playing is not None

    @property
    def done(self) -> bool:
        return self._thread.done

    @property
    def error(self) -> BaseException | None:
        if self._short_of_files:
            return InputError(f"{OUT_OF_FILES} A virtual clock needs none.")
        return self._thread.error

    def now(self) -> float:
        if self._playing is None:
            return 0.0
        return self.pace.position() if self.pace else self._playing[1].now()

    def take_events(self) -> list[Event]:
        return [self._events.popleft() for _ in range(len(self._events))]

    def wait(self, timeout: float | None = None) -> bool:
        return self._thread.wait(timeout)

    def stop(self) -> None:
        self._thread.stop()
        if self.pace:
            # Ending needs the loop to turn; the knock above keeps it from jumping first.
            self.pace.steer(paused=False)

    def change(self, scenario: Scenario, label: str) -> None:
        def apply() -> None:
            if self._playing:
                runner, recorder = self._playing
                recorder.emit(ScenarioChanged(recorder.now(), label, scenario.to_dict()))
                runner.configure(scenario)

        def at_a_quiet_moment() -> None:
            loop = asyncio.get_running_loop()
            if isinstance(loop, VirtualLoop):
                loop.call_between(loop.time(), apply)
            else:
                apply()

        check_playable(scenario, self.clock)
        self._thread.call(at_a_quiet_moment)

    def _new_loop(self) -> asyncio.AbstractEventLoop:
        return VirtualLoop(self.pace) if self.pace else asyncio.new_event_loop()

    @contextmanager
    def _borrow_process(self) -> Iterator[None]:
        with process_lock, self._environment():
            state = random.getstate()
            try:
                yield
            finally:
                random.setstate(state)

    async def _play(self) -> None:
        loop = asyncio.get_running_loop()
        if not self.pace:
            watch_open_files(self._run_out_of_files)
        troupe = self._troupe()
        self.stated_timeouts = getattr(troupe, "stated_timeouts", self.stated_timeouts)
        try:
            self.cold_start = await troupe.warm_up(self.scenario.client)
            recorder = Recorder(self._events.append if self.pace else self._record_on_real_clock, loop.time)
            runner = Runner(self.scenario, troupe, recorder)
            random.seed(self.scenario.seed)
            # Building the clients is no part of any timing.
            recorder.origin = loop.time()
            if self.pace:
                self.pace.restart()
            else:
                self._probe_lag(time.perf_counter())
            self._playing = runner, recorder
            await runner.play()
        finally:
            await troupe.close()

    def _probe_lag(self, due: float) -> None:
        now = time.perf_counter()
        self.worst_lag = max(self.worst_lag, now - due)
        asyncio.get_running_loop().call_later(_LAG_PROBE, self._probe_lag, now + _LAG_PROBE)

    def _record_on_real_clock(self, event: Event) -> None:
        self._events.append(event)
        # No fault refuses a connection, so this is the machine's doing.
        if type(event) is AttemptEnded and event.result == "no connection":
            self._run_out_of_files()

    def _run_out_of_files(self) -> None:
        self._short_of_files = True
        self.stop()
