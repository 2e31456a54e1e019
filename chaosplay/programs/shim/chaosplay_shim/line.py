"""The shim's end of the line: it says when the whole process is idle, and skips as far as it is allowed.

A thread of our own listens for questions. Whichever thread finds the process idle gives the answer, and that
is usually the last of the program's threads to fall asleep. The messages are in `protocol`.
"""

from __future__ import annotations

import _socket
import atexit
import contextlib
import math
import mmap
import os
import signal
import sys
import threading
import time
import warnings
from _thread import allocate_lock, start_new_thread
from typing import NamedTuple, NoReturn, cast

from . import clients, settings, sleepers, sockets
from .notes import note
from .protocol import Busy, Exiting, Hello, Idle, MaySkip, Message, Question, Sockets, decode, encode
from .sleepers import READABLE, Sleeper, now, real_monotonic, real_time

# While a question is open, we look this often, and say this often what keeps us busy.
_LOOK_EVERY = 0.003
_EXPLAIN_EVERY = 0.1
# A skip goes this far past a deadline, so that rounding cannot leave it short.
_OVERSHOOT = 1e-6
# Native code that keeps timestamps from the real clock.
_KEEP_REAL_TIME = ("uvloop", "grpc")
# These wait in native code, and put their own functions in the place of ours.
_GREEN_THREADS = ("gevent", "eventlet")


class _IdleMoment(NamedTuple):
    """The process, at a moment when all its threads were asleep."""

    sleeping: list[Sleeper]
    due: float
    """The earliest deadline, on the program's monotonic clock."""
    wakeups: int


class Line:
    def __init__(self) -> None:
        self._settings = settings.current
        self._may_skip = True
        with open(self._settings.offset_file, "r+b") as file:
            sleepers.offset = memoryview(mmap.mmap(file.fileno(), 8)).cast("d")
        self._join()
        atexit.register(self._at_exit)
        # The thread that Python would warn of is ours.
        warnings.filterwarnings("ignore", r"This process .* is multi-threaded", DeprecationWarning)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_a_fork)

    def _join(self) -> None:
        # The class beneath `socket.socket` is not patched, so the line is no part of the program's traffic.
        self._socket = _socket.socket()
        self._socket.connect(("127.0.0.1", self._settings.line_port))
        self._socket.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        self._answering = allocate_lock()
        self._question: Question | None = None
        self._sockets_at_last_skip: Sockets | None = None
        self._listener: int | None = None
        self._offset_of_alarm = sleepers.offset[0]
        self._tell(Hello(os.getpid(), self._settings.offset_file))
        self._listener = start_new_thread(self._listen, ())

    def _at_exit(self) -> None:
        self._look_for_green_threads()
        self._tell(Exiting())

    def keep_real_time(self, reason: str) -> None:
        """Stops answering, so that chaosplay skips no time from now on."""
        self._may_skip = False
        note("real clock", reason)

    def _look_for_green_threads(self) -> None:
        package = str(getattr(time.sleep, "__module__", "")).partition(".")[0]
        if package in _GREEN_THREADS:
            self.keep_real_time(f"time cannot be skipped under {package}")

    def _after_a_fork(self) -> None:
        """The child has none of its parent's other threads, and needs a line of its own."""
        self._socket.close()
        sleepers.asleep.clear()
        sleepers.starting.clear()
        sockets.disown()
        try:
            self._join()
        except OSError:
            os._exit(1)

    def _tell(self, message: Message) -> None:
        with contextlib.suppress(OSError):
            self._socket.sendall(encode(message))

    def _listen(self) -> None:
        explained_at = real_monotonic()
        while True:
            self._look_for_green_threads()
            has_work = self._question is not None and self._may_skip
            if not has_work or sleepers.ready_among([(self._socket.fileno(), READABLE)], _LOOK_EVERY):
                self._take_question()
                explained_at = real_monotonic()
            self.answer_if_idle()
            if self._question is not None and real_monotonic() > explained_at + _EXPLAIN_EVERY:
                explained_at = real_monotonic()
                self._tell(Busy(self._what_runs()))

    def _take_question(self) -> None:
        """Blocks until a question comes, or the line closes."""
        try:
            received = self._socket.recv(4096)
        except ConnectionError:
            received = b""
        except OSError:
            # The program has closed every descriptor, as a daemon does. It now holds the clock.
            self._question = None
            raise SystemExit from None
        if not received:
            self._end_with_chaosplay()
        self._question = cast(Question, decode(received))

    def _end_with_chaosplay(self) -> NoReturn:
        """chaosplay was killed. Neither its files nor this process's session may outlive it."""
        with contextlib.suppress(OSError):
            os.unlink(self._settings.offset_file)
            os.unlink(self._settings.notes_file)
            os.rmdir(os.path.dirname(self._settings.offset_file))
        if hasattr(os, "killpg") and os.getpgid(0) == os.getsid(0):
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    def _what_runs(self) -> str:
        """Says what keeps the process from being idle, in words for the user."""
        if sleepers.has_subinterpreters():
            return "a subinterpreter"
        frames = sys._current_frames()
        for thread in sleepers.awake_threads(dict(sleepers.asleep), self._listener):
            frame = frames.get(thread or 0)
            while frame and frame.f_back and "chaosplay_shim" in frame.f_code.co_filename:
                frame = frame.f_back
            if frame:
                code = frame.f_code
                return f"a thread in {code.co_name}() of {os.path.basename(code.co_filename)}"
        return "threads that keep waking"

    def answer_if_idle(self) -> None:
        """Each thread calls this as it falls asleep, so the last of them answers at once."""
        if self._question is None or not self._may_skip or not self._answering.acquire(False):
            return
        try:
            while (question := self._question) is not None:
                moment = self._idle_moment()
                if moment is None:
                    break
                self._answer(question, moment)
        finally:
            self._answering.release()

    def _idle_moment(self) -> _IdleMoment | None:
        """Returns None unless the process is idle. It also wakes the threads whose deadline has come."""
        # The count is read first and last. If it has not moved, all that was seen between held at once.
        wakeups = sleepers.wakeups
        sleeping = dict(sleepers.asleep)
        due = min([self._catch_up_alarm(), *(each.deadline for each in sleeping.values())])
        moment = now()
        if due <= moment:
            for each in sleeping.values():
                if each.deadline <= moment:
                    each.wake()
            return None
        if sleepers.awake_threads(sleeping, self._listener):
            return None
        if any(each.is_about_to_wake() for each in sleeping.values()):
            return None
        if wakeups != sleepers.wakeups:
            return None
        return _IdleMoment(list(sleeping.values()), due, wakeups)

    def _answer(self, question: Question, moment: _IdleMoment) -> None:
        """Skips to the next deadline if that is allowed, and leaves the question open. Otherwise reports."""
        state = sockets.state(moment.sleeping)
        if isinstance(question, MaySkip) and self._try_to_skip(question, moment, state):
            return
        # Before the answer goes out, since the next question may follow it at once.
        self._sockets_at_last_skip = None
        self._question = None
        due = None if moment.due == math.inf else real_time() + moment.due - real_monotonic()
        native_clocks = [name for name in _KEEP_REAL_TIME if name in sys.modules]
        if clients.has_built_a_router:
            native_clocks.append("litellm.router")
        self._tell(Idle(due, moment.wakeups, native_clocks, state))

    def _try_to_skip(self, question: MaySkip, moment: _IdleMoment, state: Sockets) -> bool:
        # After the first skip chaosplay has not seen the process, so it must have touched nothing outside.
        is_as_seen = question.wakeups == moment.wakeups or (
            self._sockets_at_last_skip == state and not _may_have_children()
        )
        allowed = question.until - real_time() - sleepers.offset[0]
        if not (is_as_seen and allowed > 0 and moment.wakeups == sleepers.wakeups):
            return False
        self._sockets_at_last_skip = state
        sleepers.offset[0] += max(0, min(allowed, moment.due - now()) + _OVERSHOOT)
        return True

    def _catch_up_alarm(self) -> float:
        """Takes skipped time off the process's alarm, which the system counts in real time.

        Returns the alarm's deadline: infinity if there is none, and 0 if it has just been fired.
        """
        skipped = sleepers.offset[0] - self._offset_of_alarm
        self._offset_of_alarm = sleepers.offset[0]
        left, interval = signal.getitimer(signal.ITIMER_REAL)
        if not left:
            return math.inf
        if skipped >= left - 1e-4:
            signal.setitimer(signal.ITIMER_REAL, interval, interval)
            _send_alarm_to_the_main_thread()
            return 0.0
        if skipped:
            left -= skipped
            signal.setitimer(signal.ITIMER_REAL, left, interval)
        return now() + left


def join_the_clock() -> Line:
    try:
        line = Line()
    except OSError:
        # The run is over, and this process was started too late to be part of it.
        os._exit(1)
    sleepers.on_sleep = line.answer_if_idle
    return line


def _send_alarm_to_the_main_thread() -> None:
    main = threading.main_thread().ident or 0
    signal.pthread_kill(main, signal.SIGALRM)
    if sleeper := sleepers.asleep.get(main):
        sleeper.wake()


def _may_have_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    except AttributeError:
        # This system cannot tell.
        pass
    return True
