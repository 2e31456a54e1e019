"""The user's command, run beside the fake provider in real time."""

import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Sequence

from chaosplay.programs.environment import pointed_at
from chaosplay.programs.family import Family

_GRACE = 2.0


class Command:
    """For `serve` and `watch`. Ending it also ends whatever it started."""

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
        self._family = Family(
            words,
            pointed_at(origin, backups) | ({"PYTHONUNBUFFERED": "1"} if captured else {}),
            stdin=subprocess.DEVNULL if captured else None,
            stdout=subprocess.PIPE if captured else sys.stderr if output_to_stderr else None,
            stderr=subprocess.STDOUT if captured else None,
            encoding="utf-8",
            errors="replace",
        )
        self._process = self._family.process
        if on_line:
            threading.Thread(target=self._read, args=(on_line,), name="chaosplay-output", daemon=True).start()

    @property
    def status(self) -> int | None:
        """None while it runs."""
        if self._process.poll() is not None:
            # At once, while its session's id cannot yet belong to anybody else.
            self.end()
        return self._process.returncode

    def end(self) -> None:
        if not self._ended:
            self._ended = True
            self._family.end(_GRACE)

    def _read(self, on_line: Callable[[str], None]) -> None:
        output = self._process.stdout
        assert output is not None
        with output:
            while line := output.readline(2000):
                on_line(line.rstrip("\n"))
