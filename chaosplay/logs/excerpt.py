"""Reads a log of any length in flat memory, and keeps the stretch of it that has the most failures."""

import gzip
import io
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from chaosplay.core.errors import InputError
from chaosplay.core.files import READ_ERRORS, why_unreadable
from chaosplay.logs.lines import WHAT_IS_READ, Entry, Replied, Retrying, entries_in

MOST_CHARACTERS = 2_000_000_000
LONGEST_LINE = 8000
_BLOCK = 500
_BLOCKS_KEPT = 10
MOST_KEPT = _BLOCK * _BLOCKS_KEPT
# After so long a silence, what follows belongs to another incident.
_LONGEST_SILENCE = 3600.0


class Excerpt(NamedTuple):
    entries: list[Entry]
    left_out: int
    """How many lines of a known form lie outside it."""


def lines_of_file(path: Path) -> Iterator[str]:
    """Yields the lines of a file, of a packed file, or of standard input for "-"."""
    try:
        if str(path) == "-":
            if sys.stdin is None:
                raise InputError("standard input is closed.")
            yield from lines_of(io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "replace"))
        else:
            opener = gzip.open if path.suffix.lower() == ".gz" else open
            with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
                yield from lines_of(file)
    except READ_ERRORS as error:
        raise InputError(f"cannot be read: {why_unreadable(error)}.") from None


def lines_of(file: IO[str]) -> Iterator[str]:
    """Yields the beginning of each line, so that no line can fill the memory."""
    characters = 0
    is_a_new_line = True
    while piece := file.readline(LONGEST_LINE):
        if not characters and piece.count("\0") > len(piece) / 3:
            raise InputError("this is a binary or UTF-16 file. If it is a log, save it as UTF-8.")
        characters += len(piece)
        if characters > MOST_CHARACTERS:
            raise InputError(
                f"this is more than the limit of {MOST_CHARACTERS / 1e9:g} GB. Give a part of it."
            )
        if is_a_new_line:
            yield piece
        is_a_new_line = piece[-1] == "\n"


class _Block(NamedTuple):
    entries: list[Entry]
    failures: int
    follows_a_silence: bool


def _blocks_of(entries: Iterable[Entry]) -> Iterator[_Block]:
    block: list[Entry] = []
    failures = 0
    follows_a_silence = False
    latest = None
    announced = 0.0
    for entry in entries:
        at = entry.at
        is_silence = at is not None and latest is not None and abs(at - latest) > _LONGEST_SILENCE + announced
        if is_silence and isinstance(entry, Replied) and entry.took and at and latest:
            is_silence = abs(at - latest) > _LONGEST_SILENCE + entry.took
        if is_silence or len(block) == _BLOCK:
            yield _Block(block, failures, follows_a_silence)
            block = []
            failures = 0
            follows_a_silence = is_silence
        block.append(entry)
        latest = at
        announced = entry.wait if type(entry) is Retrying else 0.0
        if type(entry) is not Replied or entry.status >= 400:
            failures += 1
    yield _Block(block, failures, follows_a_silence)


def worst_stretch(lines: Iterable[str]) -> Excerpt:
    """Returns the stretch with the most failures, or raises an InputError if no line has a known form."""
    recent: deque[_Block] = deque(maxlen=_BLOCKS_KEPT)
    worst: list[_Block] = []
    worst_rank = (-1, 0, 0)
    total = 0
    for block in _blocks_of(entries_in(lines)):
        total += len(block.entries)
        if block.follows_a_silence:
            recent.clear()
        recent.append(block)
        # Of stretches with as many failures, the best is the longest, and then one that shows their end.
        failures = sum(each.failures for each in recent)
        rank = failures, sum(len(each.entries) for each in recent), -block.failures
        if rank > worst_rank:
            worst_rank = rank
            worst = list(recent)
    if not total:
        raise InputError(f"no line says anything of an LLM's API. These are read: {WHAT_IS_READ}.")
    entries = [entry for block in worst for entry in block.entries]
    return Excerpt(entries, total - len(entries))
