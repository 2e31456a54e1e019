"""The skip clock, on our side: an event loop whose time is shared with the user's program.

The program's time is real time plus an offset, which lies in a small file that all of us map. A shim in
each of its processes (`shim/`) adds the offset to every clock, and knows which threads are asleep. When
our own loop has nothing to do, it asks them (`line.py`). The offset is raised to the next timer, ours or
theirs, only if all of this holds:

1. Every thread of every process is in a wait that the shim understands, and none is about to wake.
2. Every process without a shim merely waits for a child, as a shell does.
3. No socket waits for anybody outside the program, such as a database.
4. Each end of each connection between us has seen every byte that the other end sent.

The third is the hard one. A connection on which another server has begun to reply looks the same as one that
lies idle in a pool. So such a quiet connection holds the clock for a second after its last byte. It holds it
for ten if the program seems to be waiting for it: a task is reading from it, or nothing that we did gives the
program a reason to wait. If we skip after that, `waited_for` remembers it, and a call that then fails
without a fault of ours is not judged.

A lone process is then allowed to skip by itself, up to our next timer, for as long as it touches nothing
outside. That makes periodic timers cheap. Several processes are asked twice, and must not have woken
in between; then we raise the offset for them.

Whatever is not understood looks busy, and takes real time. That may be slow, but it is not wrong.
"""

import asyncio
import math
import mmap
import selectors
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from chaosplay.programs.connections import Connections
from chaosplay.programs.line import Line, Lines
from chaosplay.programs.notes import same_address
from chaosplay.programs.process_tree import ProcessTree
from chaosplay.programs.shim.chaosplay_shim.protocol import Ask, Idle, MaySkip, Sockets

IN_TRANSIT = "requests and replies in transit"

# These are all real seconds.
# How long the loop rests while the same thing holds the clock, and once that has held it for a second.
_LOOK_AGAIN = 0.002
_LOOK_AGAIN_LATER = 0.02
# A shim that says nothing for this long cannot run, because native code holds Python's lock.
_SILENT_SHIM = 2.0
# Left to itself, a watched run goes at real speed for this long, and then ever faster.
_AT_REAL_SPEED = 1.5
_FRAME = 0.04
# The loop never waits for longer than this.
_TICK = 0.2
# The hold after another server's last byte: for any connection, and for one that seems to be waited for.
_SHORT_PAUSE = 1.0
_LONG_PAUSE = 10.0

# These are seconds of the run. The first is how far one skip may go if our loop has no timer.
_LONGEST_SKIP = 86400.0
_SHORTEST_SKIP = 1e-3
# A skip goes this far past a deadline, so that rounding cannot leave it short.
_OVERSHOOT = 1e-6


class _Selector(selectors.DefaultSelector):
    """Lets the loop act at the moment when it would otherwise wait."""

    when_idle: Callable[[float], float]
    tick_if_due: Callable[[], bool]

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self.tick_if_due():
            # The tick may have set a timer, so the timeout is out of date.
            timeout = 0
        events = super().select(0)
        if events or timeout == 0:
            return events
        real_wait = self.when_idle(_LONGEST_SKIP if timeout is None else timeout)
        return super().select(min(_TICK, real_wait))


class _Pace:
    """Holds a run that somebody watches to a speed at which it can be followed."""

    def __init__(self, now: float) -> None:
        self._began = now
        self._allowed = now
        self._moved_at = time.monotonic()

    def allowed(self, now: float, speed: float | None) -> float:
        """Returns how far the run's time may have come by now. That moves once a frame."""
        speed = speed or max(1.0, (now - self._began) / _AT_REAL_SPEED)
        if speed == math.inf:
            return math.inf
        passed = time.monotonic() - self._moved_at
        if passed >= _FRAME:
            # Real time passes anyway. A long hold is not made up for, since the picture would jump.
            self._allowed = now + (speed - 1) * min(_TICK, passed)
            self._moved_at = time.monotonic()
        return self._allowed


class SkipLoop(asyncio.SelectorEventLoop):
    """An event loop on the program's time, which skips ahead when both we and the program are idle."""

    def __init__(self, offset_file: Path) -> None:
        """`offset_file` is made here. It must lie in a folder whose name only this run's processes know."""
        self.may_skip = False
        self.speed: float | None = math.inf
        """The most seconds of the run for a second of real time. None grows as the run goes on."""
        self.on_tick: Callable[[], None] | None = None
        """Called several times in each real second, whatever the clock does."""
        self.explained_until: Callable[[], float] = lambda: math.inf
        """Returns the real moment up to which our own replies explain why the program waits."""
        self.waited_for: dict[str, float] = {}
        """By server: when time was last skipped though the program seemed to be waiting for it."""
        self.held_by: dict[str, float] = defaultdict(float)
        """Real seconds in which the clock could not skip, by what kept it."""
        self.connections = Connections()
        self.process_trees: list[ProcessTree] = []
        self.lines = Lines(password=offset_file.parent.name)

        self.offset_file = offset_file
        offset_file.write_bytes(bytes(8))
        with offset_file.open("r+b") as file:
            self._map = mmap.mmap(file.fileno(), 8)
        self._offset = memoryview(self._map).cast("d")

        self._jobs_in_threads = 0
        self._wakeups_at_first_look: dict[Line, int] | None = None
        self._holder = ""
        self._looked_at = time.monotonic()
        self._rest_until = 0.0
        self._ticked_at = time.monotonic()
        self._moved_at = time.monotonic()
        self._skipped_by_then = 0.0
        self.restart_pace()

        selector = _Selector()
        selector.when_idle = self._when_idle
        selector.tick_if_due = self._tick_if_due
        super().__init__(selector)

    @property
    def skipped(self) -> float:
        return self._offset[0]

    def time(self) -> float:
        return time.monotonic() + self._offset[0]

    @property
    def held_for(self) -> float:
        """The real seconds since time was last skipped."""
        return time.monotonic() - self._moved_at

    def restart_pace(self) -> None:
        self._pace = _Pace(self.time())

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> "asyncio.Future[Any]":  # type: ignore[override]
        """Also holds the clock until the work is done, since the loop looks idle meanwhile."""

        def done(_: object) -> None:
            self._jobs_in_threads -= 1

        future = super().run_in_executor(executor, func, *args)
        self._jobs_in_threads += 1
        future.add_done_callback(done)
        return future

    def _tick_if_due(self) -> bool:
        now = time.monotonic()
        if now < self._ticked_at + _TICK:
            return False
        self._ticked_at = now
        if self.skipped > self._skipped_by_then + _SHORTEST_SKIP:
            self._skipped_by_then = self.skipped
            self._moved_at = now
        if self.on_tick:
            self.on_tick()
        return True

    def _when_idle(self, timeout: float) -> float:
        """Makes the next move towards a skip, and returns how long the loop may really wait.

        `timeout` is the time until our own next timer.
        """
        now = time.monotonic()
        if self._holder:
            self.held_by[self._holder] += now - self._looked_at
        self._looked_at = now
        if not self.may_skip or self._jobs_in_threads:
            self._holder = ""
            return timeout
        if now < self._rest_until:
            return min(timeout, self._rest_until - now)

        # Rule 1: every shim must say that it is idle. An answer wakes the loop, which comes back here.
        if unanswered := self._ask_the_shims():
            if unanswered.busy_with:
                self._holder = unanswered.busy_with
            elif now > unanswered.asked_at + _SILENT_SHIM:
                self._holder = "native code"
            return timeout
        answers = {line: line.take_answer() for line in self.lines.open}

        # Rules 2 to 4: nothing else may be under way.
        earlier_holder = self._holder
        self._holder = self._what_holds([answer.sockets for answer in answers.values()])
        if self._holder:
            rest = self._rest_after(earlier_holder)
            self._wakeups_at_first_look = None
            self._rest_until = now + rest
            return min(timeout, rest)
        return self._skip(answers, timeout - (time.monotonic() - now))

    def _ask_the_shims(self) -> Line | None:
        """Asks each shim that has not been asked yet, and returns the first that still owes its answer."""
        for line in self.lines.open:
            if not line.is_asked and line.answer is None:
                line.ask(Ask())
        for line in self.lines.open:
            if line.is_asked:
                return line
        return None

    def _rest_after(self, earlier_holder: str) -> float:
        if self._holder != earlier_holder:
            # An answer may just be out of date, so the second look comes at once.
            return 0
        return _LOOK_AGAIN_LATER if self.held_by[self._holder] > 1 else _LOOK_AGAIN

    def _what_holds(self, states: list[Sockets]) -> str:
        """Checks rules 2 to 4, given each process's sockets. Returns what breaks one, in the user's words."""
        joined = {line.pid for line in self.lines.open}
        for tree in self.process_trees:
            if holder := tree.holder(joined):
                return holder

        # A process that waits for another of the program's own is no reason to hold: both are idle.
        own = {same_address(name) for state in states for name in state.listens}
        for server in (name for state in states for name in state.awaits):
            if same_address(server) not in own:
                return f"a wait for {server}"
        seem_awaited = []
        for quiet in (each for state in states for each in state.quiet):
            if same_address(quiet.server) in own:
                continue
            pause = _SHORT_PAUSE
            if quiet.is_awaited or quiet.heard_at > self.explained_until():
                pause = _LONG_PAUSE
                seem_awaited.append(same_address(quiet.server))
            if time.time() < quiet.heard_at + pause:
                return f"a wait for {quiet.server}"

        if not self.connections.agree_with(each for state in states for each in state.connections):
            return IN_TRANSIT
        self.waited_for |= dict.fromkeys(seem_awaited, time.time())
        return ""

    def _skip(self, answers: dict[Line, Idle], timeout: float) -> float:
        """Skips as far as the timers and the pace allow, and returns how long the loop may really wait."""
        reach = min(timeout, self._pace.allowed(self.time(), self.speed) - self.time())
        if reach < min(timeout, _SHORTEST_SKIP):
            # The run is ahead of its pace.
            self._rest_until = time.monotonic() + _FRAME
            return max(0.0, min(timeout, _FRAME))
        if len(answers) == 1:
            ((line, answer),) = answers.items()
            line.ask(MaySkip(until=time.time() + self.skipped + reach, wakeups=answer.wakeups))
            return max(0.0, timeout)
        # The processes answered at different moments, so one may have woken another that had answered.
        wakeups = {line: answer.wakeups for line, answer in answers.items()}
        if answers and wakeups != self._wakeups_at_first_look:
            self._wakeups_at_first_look = wakeups
            return 0
        their_timers = [answer.due - time.time() - self.skipped for answer in answers.values() if answer.due]
        self._offset[0] += max(0.0, min([reach, *their_timers]) + _OVERSHOOT)
        self._wakeups_at_first_look = None
        return 0
