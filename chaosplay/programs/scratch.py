"""A run's temporary folder, and the guard that cleans up if chaosplay is killed."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from chaosplay.programs import guard
from chaosplay.programs.notes import Notes

PREFIX = "chaosplay-"
# A shell costs next to nothing while it waits. The pipe closes only if we die without ending it.
_WAIT_FOR_OUR_DEATH = 'while read -r line; do sessions=$line; done; exec "$@" $sessions'


class Scratch:
    def __init__(self) -> None:
        self.mark = os.urandom(8).hex()
        """The beginning of a variable's value in each process of the run."""
        self._sessions: set[int] = set()
        self._guard: subprocess.Popen[bytes] | None = None
        self.folder = Path(tempfile.mkdtemp(prefix=PREFIX))
        try:
            self.notes = Notes(self.folder / "notes")
            self._start_the_guard()
        except BaseException:
            # An interrupt may come before there is a guard to clean up.
            guard.remove(self.folder)
            raise

    def _start_the_guard(self) -> None:
        if sys.platform != "win32":
            cleaner = [sys.executable, "-P", guard.__file__]
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _WAIT_FOR_OUR_DEATH, "chaosplay-guard", *cleaner, self.mark, self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                start_new_session=True,
            )

    def watch(self, session: int) -> None:
        """Has the guard end this session's processes, should chaosplay be killed."""
        self._sessions.add(session)
        self._tell_the_guard()

    def forget(self, session: int) -> None:
        """Takes a session that has ended off the guard's list, since its id may soon be somebody else's."""
        self._sessions.discard(session)
        self._tell_the_guard()

    def _tell_the_guard(self) -> None:
        if self._guard and self._guard.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._guard.stdin.write(" ".join(map(str, self._sessions)).encode() + b"\n")

    def close(self) -> None:
        self.notes.catch_up()
        guard.remove(self.folder)
        if self._guard:
            with self._guard as shell:
                shell.kill()
            self._guard = None
