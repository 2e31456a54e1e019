"""The user's command, run against the fake provider."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Sequence

from chaosplay.errors import InputError
from chaosplay.programs.environment import pointed_at

_GRACE = 2.0


class Command:
    """In a process group of its own, so that ending it also ends whatever it started."""

    def __init__(
        self,
        words: Sequence[str],
        origin: str,
        backups: Iterable[str],
        on_line: Callable[[str], None] | None = None,
        output_to_stderr: bool = False,
    ) -> None:
        """With `on_line`, its output goes there, and it gets no input; else it shares our terminal."""
        captured, self._ended = on_line is not None, False
        try:
            self._process = subprocess.Popen(
                list(words),
                env=pointed_at(origin, backups) | ({"PYTHONUNBUFFERED": "1"} if captured else {}),
                stdin=subprocess.DEVNULL if captured else None,
                stdout=subprocess.PIPE if captured else sys.stderr if output_to_stderr else None,
                stderr=subprocess.STDOUT if captured else None,
                start_new_session=True,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise InputError(f"Cannot run {words[0]}: {error.strerror}.") from None
        if on_line:
            threading.Thread(target=self._read, args=(on_line,), name="chaosplay-output", daemon=True).start()

    @property
    def status(self) -> int | None:
        """None while it runs."""
        if self._process.poll() is not None:
            # At once, while the group's id cannot yet belong to anybody else.
            self.end()
        return self._process.returncode

    def end(self) -> None:
        if self._ended:
            return
        self._ended = True
        if sys.platform == "win32":
            subprocess.run(
                ["taskkill", "/T", "/F", "/PID", str(self._process.pid)], capture_output=True, check=False
            )
        else:
            for sign in (signal.SIGTERM, signal.SIGKILL):
                with contextlib.suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                    os.killpg(self._process.pid, sign)
                    self._process.wait(_GRACE)
        self._process.wait()

    def _read(self, on_line: Callable[[str], None]) -> None:
        output = self._process.stdout
        assert output is not None
        with output:
            while line := output.readline(2000):
                on_line(line.rstrip("\n"))
