"""The user's program, as the command line names it and as it is started."""

import ipaddress
import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from chaosplay.core.errors import InputError
from chaosplay.core.keys import values
from chaosplay.core.text import quoted
from chaosplay.programs.configs import Config
from chaosplay.programs.credentials import learn_keys, learn_keys_in_headers, without_keys
from chaosplay.programs.shim.chaosplay_shim.settings import Override

FLAGS = {
    "--client": "function",
    "--python": "python",
    "--url": "url",
    "--data": "data",
    "--header": "headers",
    "--drive": "drive",
    "--degraded": "degraded",
    "--env": "env",
    "--isolate": "isolate",
    "--config": "configs",
    "--start-timeout": "start_timeout",
}
_REPEATABLE = ("headers", "env", "configs")
START_TIMEOUT = 60.0


@dataclass(frozen=True)
class Program:
    """The user's program, as our command line names it. `FLAGS` gives the flag for a field."""

    words: tuple[str, ...] = ()
    function: str | None = None
    python: str | None = None
    url: str | None = None
    data: str | None = None
    headers: tuple[str, ...] = ()
    drive: str | None = None
    degraded: str | None = None
    env: tuple[str, ...] = ()
    isolate: bool = False
    configs: tuple[str, ...] = ()
    start_timeout: float | None = None
    overrides: tuple[Override, ...] = ()
    """Settings that the shim puts in the place of its own."""
    patched: tuple[tuple[str, str], ...] = ()
    """Files and their new texts. It then runs in a copy of the working folder that has those."""

    def __post_init__(self) -> None:
        learn_keys([*self.words, *self.env, *re.split("[?&]", self.url or ""), *(self.drive or "").split()])
        learn_keys_in_headers([*self.headers, self.drive or ""])

    @classmethod
    def given(cls, words: Sequence[str] = (), **flags: Any) -> "Program | None":
        """Checks the command line's words and flags, and returns the program that they name, if any.

        A flag that was left out is None.
        """
        if flags.get("start_timeout") is not None:
            try:
                flags["start_timeout"] = values.positive_duration(flags["start_timeout"])
            except ValueError as error:
                raise InputError(f"--start-timeout: {error}") from None
        program = cls(tuple(words), **flags)
        check_variables(program.env)
        program._check_flags_go_together()
        program._check_values()
        return program if words or program.function else None

    def _check_flags_go_together(self) -> None:
        if not (self.words or self.function):
            for flag in ("--degraded", "--env", "--isolate", "--config", "--start-timeout"):
                if getattr(self, FLAGS[flag]):
                    raise InputError(f"{flag} is for your own program. Name it after --, or with --client.")
        if self.function is not None and (self.words or self.url):
            raise InputError("--client names the program: give no command or --url.")
        if self.configs and not self.isolate:
            raise InputError(
                "--config needs --isolate, so that it is written to a copy and not to your files."
            )
        if self.python is not None and self.function is None:
            raise InputError("--python goes with --client.")
        if self.url is not None and not self.words:
            raise InputError("--url needs the command that starts the service, after --.")
        for flag in ("--data", "--header", "--drive"):
            if getattr(self, FLAGS[flag]) not in (None, ()) and self.url is None:
                raise InputError(f"{flag} goes with --url.")
        if self.drive is not None and (self.data is not None or self.headers):
            raise InputError("--drive makes the calls itself, so it takes no --data or --header.")

    def _check_values(self) -> None:
        if self.function is not None:
            module, _, name = self.function.rpartition(":")
            if not (module and name):
                raise InputError(f"--client {self.function}: expected module:function, such as app:ask.")
        if self.url is not None:
            _check_url(self.url.replace("{port}", "1"))
        for assignment in self.configs:
            Config.given(assignment).text()
        for header in self.headers:
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+:[\t -~]*", header, re.ASCII):
                raise InputError("--header: expected 'NAME: VALUE', on one line and in ASCII.")
        if self.drive is not None and not _words_in(self.drive, "--drive: "):
            raise InputError("--drive: expected a command, such as 'python login_and_ask.py {port}'.")
        try:
            re.compile(self.degraded or "")
        except (re.error, RecursionError, OverflowError) as error:
            raise InputError(
                f"--degraded: {quoted(self.degraded)} is not a regular expression: {error}."
            ) from None

    @classmethod
    def typed(cls, text: str) -> "Program | None":
        """Reads what a user typed: a command, perhaps after the flags that our command line takes."""
        words = _words_in(text)
        flags: dict[str, Any] = dict.fromkeys(_REPEATABLE, ())
        while len(words) > 1 and words[0] in FLAGS:
            name = FLAGS[words.pop(0)]
            if name == "isolate":
                flags[name] = True
            elif name in _REPEATABLE:
                flags[name] += (words.pop(0),)
            else:
                flags[name] = words.pop(0)
        if words and words[0] == "--":
            del words[0]
        return cls.given(words, **flags)

    @property
    def form(self) -> Literal["command", "function", "service"]:
        if self.function:
            return "function"
        return "service" if self.url else "command"

    @property
    def calls_share_a_process(self) -> bool:
        return self.form != "command"

    @property
    def label(self) -> str:
        return without_keys(self.function or shlex.join([Path(self.words[0]).name, *self.words[1:]]))

    @property
    def command(self) -> tuple[str, ...]:
        """The words that start its process. A function's or a service's may still hold `{port}`."""
        if self.function:
            return self.python or sys.executable, "-m", "chaosplay_shim.worker", self.function, "{port}"
        return self.words

    @property
    def inputs(self) -> list[str | Path]:
        """All that may name a file of its own, which no output of ours may replace."""
        return [*self.words, *(Config.given(each).template for each in self.configs)]

    @property
    def driver_words(self) -> list[str]:
        return _words_in(self.drive or "")

    def flags(self) -> list[str]:
        """Returns the words that name it on our command line, where they must come last."""
        words = []
        for flag, name in FLAGS.items():
            value = getattr(self, name)
            if value is None or value is False:
                continue
            if name in _REPEATABLE:
                for each in value:
                    words += [flag, each]
            elif name == "isolate":
                words.append(flag)
            elif name == "start_timeout":
                words += [flag, f"{value:g}s"]
            else:
                words += [flag, value]
        if self.words:
            words += ["--", *self.words]
        return [*map(without_keys, words)]

    @property
    def side_effects(self) -> str:
        """The warning that is shown before the program is first run."""
        if self.isolate:
            return "Each run gets a copy of this folder. What it does to a local server is still real."
        return (
            "Its side effects are real: it will store our fake answers wherever it stores real ones. "
            "--isolate keeps it from your files and from other hosts."
        )

    @property
    def time_to_start(self) -> float:
        """The real seconds that it may take to listen, to be imported, or to send its first request."""
        return self.start_timeout or START_TIMEOUT


def _words_in(command: str, what: str = "") -> list[str]:
    try:
        return shlex.split(command, posix=sys.platform != "win32")
    except ValueError as error:
        raise InputError(f"{what}{error}.") from None


def check_variables(assignments: Sequence[str]) -> None:
    """Raises unless each value of `--env` is NAME=VALUE, or the name of a variable that is set."""
    for assignment in assignments:
        name, equals, _ = assignment.partition("=")
        if not re.fullmatch(r"[A-Za-z_][\w.-]*", name) or "\0" in assignment:
            raise InputError("--env: expected NAME=VALUE, or the NAME of a variable to pass on as it is.")
        if not equals and name not in os.environ:
            raise InputError(f"--env {without_keys(name)}: there is no such variable to pass on.")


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
