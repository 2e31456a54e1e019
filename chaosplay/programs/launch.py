"""Starts one process of the user's program with the shim, reads its output, and ends all that it began."""

import asyncio
import codecs
import contextlib
import json
import os
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from chaosplay.programs.environment import pointed_at
from chaosplay.programs.family import Family
from chaosplay.programs.program import without_keys
from chaosplay.programs.skipping import SkipLoop

SHIM = Path(__file__).with_name("shim")
REAL_PROVIDERS = (
    *("api.openai.com", "openai.azure.com", "api.anthropic.com", "generativelanguage.googleapis.com"),
    *("aiplatform.googleapis.com", "openrouter.ai", "ai-gateway.vercel.sh", "api.groq.com", "api.mistral.ai"),
    *("api.together.xyz", "api.deepseek.com", "api.x.ai"),
)
_KEPT, _LONGEST_LINE = 200_000, 2000


def _squeezed(text: str) -> str:
    return "".join(text.split())


class Output:
    """Keeps the end of an output, and notices the answer anywhere in it, however it is wrapped."""

    def __init__(self, answer: str = "", on_line: Callable[[str], object] | None = None) -> None:
        self.text, self.holds_answer = "", False
        self._answer, self._recent, self._on_line, self._line = _squeezed(answer), "", on_line, ""
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def add(self, data: bytes | str) -> None:
        text = self._decode(data) if isinstance(data, bytes) else data
        self.text = (self.text + text)[-_KEPT:]
        if self._answer and not self.holds_answer:
            self._recent = self._recent[-len(self._answer) :] + _squeezed(text)
            self.holds_answer = self._answer in self._recent
        if self._on_line:
            *lines, self._line = (self._line + text).split("\n")
            if not text or len(self._line) > _LONGEST_LINE:
                lines, self._line = [*lines, *filter(None, [self._line])], ""
            for line in lines[-1000:]:
                self._on_line(without_keys(line[:_LONGEST_LINE]))

    def holds(self, answer: str) -> bool:
        return bool(answer.strip()) and (self.holds_answer or _squeezed(answer) in _squeezed(self.text))

    def last_words(self) -> str:
        lines = [line.strip() for line in self.text[-20_000:].splitlines() if line.strip()]
        # Node ends a crash with its version, and Python with the error.
        errors = [
            line
            for line in lines
            if "Error" in line.partition(":")[0] and not line.startswith(("at ", "raise "))
        ]
        return without_keys((errors or lines or [""])[-1])[:300]


def environment_for(
    loop: SkipLoop, origin: str, backups: Sequence[str], line: int, ports: list[int], skips: bool
) -> dict[str, str]:
    environment = pointed_at(origin, backups, direct=REAL_PROVIDERS)
    settings = {
        "cell": loop.cell_path,
        "line": line,
        "ports": ports,
        "skips": skips,
        "refused": REAL_PROVIDERS,
    }
    return environment | {
        "CHAOSPLAY_SHIM": json.dumps(settings),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(SHIM), environment.get("PYTHONPATH")])),
        "NODE_OPTIONS": (
            f"{environment.get('NODE_OPTIONS', '')} --require "
            f"{json.dumps(str(SHIM / 'start.cjs'), ensure_ascii=False)}"
        ),
        "PYTHONUNBUFFERED": "1",
        # Else it takes uvloop where that is installed, whose waits cannot be skipped.
        **({"UVICORN_LOOP": environment.get("UVICORN_LOOP", "asyncio")} if skips else {}),
    }


class Launched:
    """Running from the moment it is made. It gets no input."""

    def __init__(
        self, loop: SkipLoop, words: Sequence[str], environment: dict[str, str], output: Output
    ) -> None:
        self._family = Family(
            words, environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self._loop, self.output, self._process = loop, output, self._family.process
        loop.families.append(self._family)
        self.exited: asyncio.Future[int] = loop.create_future()
        self._reader = threading.Thread(target=self._read, name="chaosplay-output", daemon=True)
        self._reader.start()
        threading.Thread(target=self._wait, name="chaosplay-wait", daemon=True).start()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while data := os.read(pipe.fileno(), 1 << 16):
                self.output.add(data)
        self.output.add("")

    def _wait(self) -> None:
        def tell() -> None:
            if not self.exited.done():
                self.exited.set_result(status)

        status = self._process.wait()
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(tell)

    def teardown(self) -> float:
        """How long its interpreter took to shut down, which is no part of a call."""
        own = [
            span
            for pid, span in self._loop.teardowns.items()
            if pid == self._process.pid or pid in self._family.ever
        ]
        since, until = max(own, default=(0.0, 0.0))
        return min(until, time.monotonic()) - since

    def end(self) -> None:
        """At once, with all that it started. Its output is then whole."""
        if self._family in self._loop.families:
            self._loop.families.remove(self._family)
            self._family.end()
            self._reader.join(1)
