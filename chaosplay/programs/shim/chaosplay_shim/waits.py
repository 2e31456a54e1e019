"""The standard library's clocks and waits, on the program's time. A wait that is not here looks busy."""

from __future__ import annotations

import _multiprocessing  # type: ignore[import-not-found]
import _thread
import datetime
import gc
import importlib
import math
import os
import queue
import select
import selectors
import subprocess
import sys
import threading
import time
from typing import Any, Callable

from . import sleepers
from .patching import patch
from .sleepers import Sleeper, Watcher, deadline_in, now, ready_among

Real = Callable[..., Any]
# For waits that nothing can wake: how often they look.
_LOOK_EVERY = 0.002
# Longer than any horizon, and short enough for poll().
_FOR_EVER = 2e6
# A process that multiprocessing starts beside workers that are not forked. It acts only on what it is sent.
_TRACKER = "multiprocessing.resource_tracker"


def install() -> None:
    _patch_clocks()
    patch(time, "sleep", _sleep)
    patch(select, "select", _select)
    for name in ("PollSelector", "EpollSelector", "KqueueSelector", "SelectSelector"):
        if hasattr(selectors, name):
            patch(getattr(selectors, name), "select", _selector_select)
    patch(threading.Thread, "join", _join)
    patch(os, "read", _read)
    if hasattr(os, "waitid"):
        patch(os, "waitpid", _waitpid)
    patch(subprocess.Popen, "communicate", _communicate)
    if f"from {_TRACKER} import main" in " ".join(getattr(sys, "orig_argv", ())):
        patch(importlib.import_module(_TRACKER), "main", _track)
    # Condition makes its waiters with `_allocate_lock`, and Event, Semaphore, Queue and Future rest on that.
    vars(threading).update(Lock=Lock, _allocate_lock=Lock, RLock=RLock)
    vars(queue).update(SimpleQueue=SimpleQueue)
    vars(_multiprocessing).update(SemLock=SemLock)


def _patch_clocks() -> None:
    for name in ("time", "monotonic", "perf_counter"):
        patch(time, name, lambda real: real() + sleepers.offset[0])
        patch(time, f"{name}_ns", lambda real: real() + int(sleepers.offset[0] * 1e9))
    for name in ("localtime", "gmtime", "ctime"):
        patch(time, name, lambda real, seconds=None: real(time.time() if seconds is None else seconds))
    patch(time, "strftime", lambda real, form, moment=None: real(form, moment or time.localtime()))
    of_cpu = time.CLOCK_PROCESS_CPUTIME_ID, time.CLOCK_THREAD_CPUTIME_ID
    patch(time, "clock_gettime", lambda real, clock: real(clock) + sleepers.offset[0] * (clock not in of_cpu))

    def local(cls: Any, tz: Any = None) -> Any:
        return cls.fromtimestamp(time.time(), tz)

    def universal(cls: Any) -> Any:
        return local(cls, datetime.timezone.utc).replace(tzinfo=None)

    # The class is changed in place, through the dictionary behind its read-only view. A subclass in its
    # stead would break pickle, and each library that looks up a value by its type.
    (methods,) = gc.get_referents(vars(datetime.datetime))
    methods.update(real_methods=dict(methods), now=classmethod(local), utcnow=classmethod(universal))


def _sleep(real: Real, seconds: float) -> None:
    deadline = deadline_in(seconds) if seconds > 0 else real(seconds) or 0
    while now() < deadline:
        Sleeper(deadline).sleep()


def _until(attempt: Callable[[], Any], timeout: float | None, sleeper: Callable[[float], Sleeper]) -> Any:
    deadline = deadline_in(timeout)
    while not (result := attempt()) and now() < deadline:
        sleeper(deadline).sleep()
    return result


def _select(real: Real, reads: Any, writes: Any, errors: Any, timeout: float | None = None) -> Any:
    lists = list(reads), list(writes), list(errors)
    watches: dict[int, int] = {}
    for files, event in zip(lists, (select.POLLIN, select.POLLOUT, select.POLLPRI)):
        for descriptor in (each if isinstance(each, int) else each.fileno() for each in files):
            watches[descriptor] = watches.get(descriptor, 0) | event

    def attempt() -> Any:
        return found if any(found := real(*lists, 0)) else None

    return _until(attempt, timeout, lambda deadline: Watcher(deadline, list(watches.items()))) or ([], [], [])


def _selector_select(real: Real, self: Any, timeout: float | None = None) -> Any:
    def sleeper(deadline: float) -> Sleeper:
        watches = [
            (key.fd, select.POLLIN * (key.events & selectors.EVENT_READ) | select.POLLOUT * (key.events > 1))
            for key in list(self.get_map().values())
        ]
        return Watcher(
            deadline, [(self.fileno(), select.POLLIN)] if hasattr(self, "fileno") else watches, watches
        )

    return _until(lambda: real(self, 0), timeout, sleeper)


def _read(real: Real, descriptor: int, size: int) -> Any:
    watches = [(descriptor, select.POLLIN)]
    if size and os.get_blocking(descriptor):
        _until(lambda: ready_among(watches), None, lambda deadline: Watcher(deadline, watches))
    return real(descriptor, size)


def _join(real: Real, self: threading.Thread, timeout: float | None = None) -> None:
    def has_ended() -> bool:
        return self not in threading.enumerate() or not self.is_alive()

    real(self, 0)
    if _until(has_ended, timeout, lambda deadline: Sleeper(deadline, has_ended, _LOOK_EVERY)):
        real(self)


def _waitpid(real: Real, pid: int, options: int) -> Any:
    def has_ended() -> bool:
        try:
            return bool(os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))
        except ChildProcessError:
            return True

    if pid > 0 and not options:
        _until(has_ended, None, lambda deadline: Sleeper(deadline, has_ended, _LOOK_EVERY))
    return real(pid, options)


def _communicate(real: Real, self: Any, input: Any = None, timeout: float | None = None) -> Any:
    """With no timeout, a lone pipe is read in native code."""
    return real(self, input, _FOR_EVER if timeout is None and (self.stdout or self.stderr) else timeout)


def _track(real: Real, pipe: int) -> Any:
    """It reads its pipe in native code, so it counts as asleep whenever that is open and empty."""
    sleepers.asleep[_thread.get_ident()] = Watcher(math.inf, [(pipe, select.POLLIN)])
    try:
        return real(pipe)
    finally:
        sleepers.asleep.clear()


class _Waiting:
    """The threads that wait for a lock or a queue."""

    _waiting: list[Sleeper]

    def _wait_for(self, attempt: Callable[[], Any], timeout: float | None) -> Any:
        deadline = deadline_in(timeout)
        while True:
            # In line before the attempt, so that a release just after it is not missed.
            self._waiting.append(sleeper := Sleeper(deadline))
            try:
                if (result := attempt()) or now() >= deadline:
                    return result
                sleeper.sleep()
            finally:
                self._waiting.remove(sleeper)

    def _wake_all(self) -> None:
        for sleeper in self._waiting[:]:
            sleeper.wake()


class Lock(_Waiting):
    _make: Any = staticmethod(_thread.allocate_lock)

    def __init__(self) -> None:
        self._real, self._waiting = self._make(), []

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._real.acquire(False):
            return True
        return bool(
            blocking and self._wait_for(lambda: self._real.acquire(False), None if timeout < 0 else timeout)
        )

    def release(self) -> None:
        self._real.release()
        if self._waiting:
            self._wake_all()

    __enter__ = acquire

    def __exit__(self, *error: object) -> None:
        self.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_real"), name)


class RLock(Lock):
    _make = staticmethod(threading.RLock)

    def _release_save(self) -> Any:
        """Condition lets go of an RLock through this."""
        state = self._real._release_save()
        self._wake_all()
        return state


class SimpleQueue(queue.SimpleQueue, _Waiting):  # type: ignore[type-arg]
    def __init__(self) -> None:
        self._waiting = []

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        super().put(item)
        self._wake_all()

    def put_nowait(self, item: Any) -> None:
        self.put(item)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        def attempt() -> list[Any]:
            try:
                return [self.get_nowait()]
            except queue.Empty:
                return []

        for item in self._wait_for(attempt, timeout if block else 0):
            return item
        raise queue.Empty


class SemLock(_multiprocessing.SemLock):  # type: ignore[misc]
    """Beneath multiprocessing's locks and queues, on which the idle workers of a pool wait."""

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        real = super().acquire

        def sleeper(deadline: float) -> Sleeper:
            return Sleeper(deadline, lambda: not self._is_zero(), _LOOK_EVERY)

        return bool(_until(lambda: real(False), timeout if block else 0, sleeper))

    __enter__ = acquire
