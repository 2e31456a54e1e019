"""The line between chaosplay and a shim: who says what, and when.

Each process of the program opens one TCP connection on loopback. A message is one line of JSON: an object
with the fields of a class below, and that class's name as its `type`. chaosplay's end is `programs/line.py`.
The shims' ends are `line.py` here and `node/line.cjs`, which must be changed along with this file.

    The shim             chaosplay
    Hello    ───────▶                  Once, as the process starts or is forked.
             ◀───────    Ask           Whenever chaosplay has nothing to do.
    Busy     ───────▶                  Ten times a second, for as long as it cannot answer.
    Idle     ───────▶                  The answer, as soon as the whole process waits.
             ◀───────    MaySkip       Only to a lone process, and only if nothing holds the clock.
    Idle     ───────▶                  The answer, once it has skipped as far as it may. Busy can come first.
    Exiting  ───────▶                  Once, as Python begins to shut down. Node does not send it.

`Ask` and `MaySkip` are questions. At most one is open on a line, so a shim may take whatever it reads for one
whole message. A shim that cannot skip time never answers, which holds the clock. When the line closes, the
run is over or chaosplay was killed, and the shim ends its process.

What must outlast a process that dies is not sent here, but written to a file: see `programs/notes.py`.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple, Union


class Connection(NamedTuple):
    """A socket of the program's that may have chaosplay at its other end."""

    port: int
    """The port at the calling end, by which both ends know the connection."""
    is_outgoing: bool
    """The program connected to chaosplay. Otherwise it accepted this, from a caller that may be anybody."""
    sent: int | None
    """Bytes so far. None is not known, as after a fork."""
    received: int | None
    """Bytes so far. None is not known, or means that some lie unread."""


class QuietConnection(NamedTuple):
    """A socket on which another server spoke last. It may be idle, or in the middle of a reply."""

    server: str
    heard_at: float
    """When its last byte came, on the real wall clock."""
    is_awaited: bool
    """The program seems to be reading from it."""


class Sockets(NamedTuple):
    """The state of all of a process's sockets."""

    connections: list[Connection]
    listens: list[str]
    """The addresses on which it listens."""
    awaits: list[str]
    """The other servers that it is surely waiting for."""
    quiet: list[QuietConnection]


class Hello(NamedTuple):
    """A process joins the clock."""

    pid: int
    offset_file: str
    """Only this run's processes know the name of that file's folder, so it serves as a password."""


class Ask(NamedTuple):
    """The shim is to answer as soon as its process is idle."""


class MaySkip(NamedTuple):
    """The shim may raise the offset itself, timer by timer, while its process touches nothing outside."""

    until: float
    """The limit, on the program's wall clock."""
    wakeups: int
    """The count in the shim's last `Idle`. If it has moved on since, this permission is out of date."""


class Busy(NamedTuple):
    """The process is not idle yet."""

    cause: str
    """Words for the user, such as "a thread in main() of app.py"."""


class Idle(NamedTuple):
    """Every thread of the process waits, and none is about to wake."""

    due: float | None
    """Its earliest timer, on the program's wall clock. With None, it has no timer."""
    wakeups: int
    """A count that goes up whenever the process wakes."""
    native_clocks: list[str]
    """The modules that it has loaded which keep the real clock."""
    sockets: Sockets


class Exiting(NamedTuple):
    """The program's own code has ended. The time from here on is no part of a call."""


Question = Union[Ask, MaySkip]
Message = Union[Hello, Ask, MaySkip, Busy, Idle, Exiting]
_TYPES: dict[str, Any] = {each.__name__: each for each in (Hello, Ask, MaySkip, Busy, Idle, Exiting)}


def encode(message: Message) -> bytes:
    fields = {"type": type(message).__name__, **_as_json(message)}
    return json.dumps(fields).encode() + b"\n"


def decode(line: bytes) -> Message:
    fields = json.loads(line)
    message_type = _TYPES[fields.pop("type")]
    if message_type is Idle:
        fields["sockets"] = _sockets_from(fields["sockets"])
    message: Message = message_type(**fields)
    return message


def _as_json(value: Any) -> Any:
    """Turns named tuples into objects, which `json` would write as lists."""
    if isinstance(value, tuple):
        return {name: _as_json(field) for name, field in value._asdict().items()}  # type: ignore[attr-defined]
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    return value


def _sockets_from(fields: dict[str, Any]) -> Sockets:
    return Sockets(
        connections=[Connection(**each) for each in fields["connections"]],
        listens=fields["listens"],
        awaits=fields["awaits"],
        quiet=[QuietConnection(**each) for each in fields["quiet"]],
    )
