"""The user's program: how it is started, and what a run has shown of it."""

import ipaddress
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from chaosplay.errors import InputError
from chaosplay.text import quoted

FLAGS = {
    "--client": "function",
    "--python": "python",
    "--url": "url",
    "--data": "data",
    "--degraded": "degraded",
}
_KEY = re.compile(r"\b(?:sk-|AIza)[\w-]{16,}")


def without_keys(text: str) -> str:
    """A program may print a key that it read from a file."""
    return _KEY.sub("(a key)", text)


@dataclass(frozen=True)
class Program:
    words: tuple[str, ...] = ()
    function: str | None = None
    python: str | None = None
    url: str | None = None
    data: str | None = None
    degraded: str | None = None

    @classmethod
    def given(cls, words: Sequence[str] = (), **flags: Any) -> "Program | None":
        """From the command line's words and flags, of which None is one that was left out."""
        program = cls(tuple(words), **flags)
        for wrong, message in (
            (
                program.function is not None and (words or program.url),
                "--client names the program: give no command or --url.",
            ),
            (program.python is not None and program.function is None, "--python goes with --client."),
            (
                program.url is not None and not words,
                "--url needs the command that starts the service, after --.",
            ),
            (program.data is not None and program.url is None, "--data goes with --url."),
            (
                program.degraded is not None and not (words or program.function),
                "--degraded is for your own program.",
            ),
        ):
            if wrong:
                raise InputError(message)
        if program.function is not None and not all(program.function.rpartition(":")):
            raise InputError(f"--client {program.function}: expected module:function, such as app:ask.")
        if program.url is not None:
            _check_url(program.url.replace("{port}", "1"))
        try:
            re.compile(program.degraded or "")
        except (re.error, RecursionError, OverflowError) as error:
            raise InputError(
                f"--degraded: {quoted(program.degraded)} is not a regular expression: {error}."
            ) from None
        return program if words or program.function else None

    @classmethod
    def typed(cls, text: str) -> "Program | None":
        """A command, or all that names a program on our command line."""
        try:
            words = shlex.split(text, posix=sys.platform != "win32")
        except ValueError as error:
            raise InputError(f"{error}.") from None
        flags = {}
        while words[:1] and words[0] in FLAGS and words[1:]:
            flags[FLAGS[words[0]]], words = words[1], words[2:]
        return cls.given(words[words[:1] == ["--"] :], **flags)

    @property
    def form(self) -> Literal["command", "function", "service"]:
        return "function" if self.function else "service" if self.url else "command"

    @property
    def label(self) -> str:
        return without_keys(self.function or shlex.join([Path(self.words[0]).name, *self.words[1:]]))

    def flags(self) -> list[str]:
        """The words that name it on our command line. They must come last."""
        named = {flag: getattr(self, name) for flag, name in FLAGS.items()}
        words = [word for flag, value in named.items() if value is not None for word in (flag, value)]
        return [*map(without_keys, (*words, *["--"] * bool(self.words), *self.words))]


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_local = parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname or "").is_loopback
        is_usable = is_local and parts.scheme == "http" and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise InputError(
            f"--url {quoted(url)}: expected plain HTTP on loopback, such as http://127.0.0.1:8000/ask."
        )


@dataclass
class HealthyRun:
    """What one call did against a healthy provider."""

    bodies: list[int] = field(default_factory=list)
    """The fingerprint of each request."""
    models: list[str] = field(default_factory=list)
    answer: str = ""
    """The provider's last text."""
    shows_answer: bool = False
    failure: str = ""
    asks_for_schema: bool = False
    tools: set[str] = field(default_factory=set)
    took: float = 0.0
    """Real seconds, from the start of the process."""
    sdks: set[str] = field(default_factory=set)
    """Of the providers that it asked."""

    @property
    def steps(self) -> int:
        return len(self.bodies)


class Observed(NamedTuple):
    """What a run has shown of a program. A saved run holds it."""

    label: str
    form: str
    steps: int = 1
    models: tuple[str, ...] = ()
    judged_by: Literal["output", "server"] = "output"
    sdk: str = ""
    """The language of the SDK whose headers its requests carry."""
    stream: bool = False
    api: str = "chat"
    timeout: float | None = None
    """As its SDK states it, or as it was seen to fire. None is not known."""
    has_no_timeout: bool = False
    sdk_retries: int = 0
    outer_retries: int = 0
    """Both are the most that were seen."""
    tool_runs: int = 0
    """The most times that one call was told to run the same tool at the same turn."""
    doubtful_steps: int = 0
    """Steps that may as well have been retries."""
    notes: tuple[str, ...] = ()
    output: tuple[str, ...] = ()
    """Its last lines."""
    again: tuple[str, ...] = ()
    """The words that name it on our command line."""
    worst_case: Mapping[str, float | None] = {}
    """By assumption, where that was measured. None reached the horizon."""
