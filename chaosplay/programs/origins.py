"""Reads a request's origin, which the shim sends with it, and compares the stacks of two requests."""

import os
from functools import cache
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from chaosplay.core.text import printable
from chaosplay.programs.shim.chaosplay_shim.origin import Frame, Origin

YOU = "you"
"""Stands where a library's name would, for the program's own code."""
GEMINI_SDKS = ("google.genai", "@google/genai")


class Place(NamedTuple):
    """A line of the program's own code."""

    file: str
    line: int
    function: str = ""
    folder: str = ""
    """Where an installed tool's file lies. It is empty for the user's own code."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def path(self) -> str:
        """Where its file can be read."""
        return os.path.join(self.folder, self.file)

    @classmethod
    def of(cls, frame: Frame) -> "Place":
        function = "" if frame.function.startswith("<") else frame.function
        return cls(printable(frame.file), frame.line, printable(function), frame.folder)


Stack = tuple[Place, ...]
"""The program's own lines, outermost first."""


class Sender(NamedTuple):
    """Who sent a request again."""

    by: str
    """A package, or YOU."""
    place: Place | None
    """The line of the program's own loop. For a library, the program's line that is nearest to it."""
    depth: int
    """How many frames lie outside it."""


class Retrier(NamedTuple):
    """Something that sends a site's requests again."""

    by: str
    """A package, "you" for the program's own loop, or "" where only a server saw it."""
    tries: int
    """The most that it was seen to make, or as many as its settings allow."""
    place: Place | None = None
    is_sdk: bool = False
    depth: int = 0
    """How many frames lie outside it."""

    @property
    def loop(self) -> str:
        """What to call it, if it is a loop of the program's own."""
        return "the tool's loop" if self.place and self.place.folder else "your loop"

    @property
    def name(self) -> str:
        if self.is_sdk:
            return "the SDK"
        if self.by == YOU:
            return f"{self.loop} at {self.place}"
        return self.by or "an outer layer"

    @property
    def layer(self) -> str:
        """Its name as the waits of a trace have it."""
        if self.is_sdk:
            return "sdk"
        return self.name if self.by else "outer"

    def is_same_as(self, other: "Retrier") -> bool:
        """One function of the program's is one retrier, though it may try again at several lines."""
        if self.by == other.by == YOU and self.place and other.place:
            return (self.place._replace(line=0), self.depth) == (other.place._replace(line=0), other.depth)
        return self.name == other.name


@cache
def _reader() -> TypeAdapter[Origin]:
    return TypeAdapter(Origin)


def origin_in(header: str | None) -> Origin | None:
    """Returns the origin, with a file only in those frames that are the program's own."""
    try:
        origin = _reader().validate_json(header) if header else None
    except ValidationError:
        return None
    if origin is None:
        return None
    frames = _with_one_owner(_in_their_folder(origin.frames, origin.installed_in))
    own_packages = {each.package for each in frames if each.file}
    is_built_by_the_program = origin.built and origin.built[0].package in own_packages
    built = _in_their_folder(origin.built, origin.installed_in) if is_built_by_the_program else ()
    return origin._replace(frames=frames, built=built)


def _in_their_folder(frames: tuple[Frame, ...], folder: str) -> tuple[Frame, ...]:
    return tuple(each._replace(folder=folder) if each.file and each.package else each for each in frames)


def _tool_of(frames: tuple[Frame, ...]) -> list[str]:
    return [each.package for each in frames if each.file and each.package]


def _with_one_owner(frames: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """Keeps the files of the program's frames only, and makes one frame of each stretch in a library.

    The package that a command starts is the program only if no code of the user's runs inside it.
    """
    has_users_code = any(each.file and not each.package for each in frames)
    own_package = "" if has_users_code or not _tool_of(frames) else _tool_of(frames)[-1]
    kept: list[Frame] = []
    for frame in frames:
        if frame.file and frame.package == own_package:
            kept.append(frame)
        elif not kept or kept[-1].file or kept[-1].package != frame.package:
            kept.append(Frame(frame.number, printable(frame.package)))
    return tuple(kept)


def places_in(origin: Origin | None) -> Stack:
    """Returns the program's lines on a request's stack, outermost first. A recursion counts once."""
    places = [Place.of(frame) for frame in origin.frames if frame.file] if origin else []
    innermost_first = {str(place): place for place in reversed(places)}
    return tuple(reversed(innermost_first.values()))


def library_called_in(frames: tuple[Frame, ...]) -> str:
    """Returns the package that the program's innermost line calls, or "" for the standard library."""
    own = [at for at, frame in enumerate(frames) if frame.file]
    following = frames[own[-1] + 1 :] if own else ()
    return following[0].package if following else ""


def shared_depth(earlier: Origin | None, later: Origin | None) -> int:
    """Counts the later request's frames, down to the deepest that was already running for the earlier."""
    if not (earlier and later):
        return 0
    running = {frame.number for frame in earlier.frames}
    return max((at for at, frame in enumerate(later.frames, 1) if frame.number in running), default=0)


def sender_of(earlier: Origin | None, later: Origin | None) -> Sender | None:
    """Finds who sent the later of two tries: the deepest function that ran for both holds the loop."""
    depth = shared_depth(earlier, later) - 1
    if later is None or depth < 0:
        return None
    frames = later.frames
    if frames[depth].file:
        return Sender(YOU, Place.of(frames[depth]), depth)
    # A library may have another do its retrying, as Gemini's SDK has tenacity.
    if 0 < depth < len(frames) - 1:
        outside = frames[depth - 1]
        inside = frames[depth + 1]
        # Before Python 3.14, a coroutine that awaits an object such as aiohttp's request drops off the stack
        # while an exception is thrown through it. That hides the SDK's inner frame on a reused connection.
        is_inside_the_sdk = outside.package in GEMINI_SDKS and not inside.file
        if not outside.file and (outside.package == inside.package or is_inside_the_sdk):
            depth -= 1
    # A decorator is best known by the function that it wraps.
    nearest = [each for each in (*frames[depth + 1 : depth + 2], *reversed(frames[:depth])) if each.file]
    return Sender(frames[depth].package, Place.of(nearest[0]) if nearest else None, depth)
