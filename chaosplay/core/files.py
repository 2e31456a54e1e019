"""Reading and writing users' files, with errors that name the cause."""

import gzip
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from chaosplay.core.errors import InputError

# A small file can unpack to gigabytes. Saved runs pack to about a twentieth.
_MAX_PACKING_RATIO = 100
_BYTES_ALLOWED_AT_ANY_RATIO = 32 * 1024 * 1024

READ_ERRORS = (OSError, EOFError, zlib.error)


def _too_large(path: Path, max_bytes: int) -> InputError:
    return InputError(f"{path}: the file is larger than the limit of {max_bytes // 1024:,} KB.")


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def why_unreadable(error: Exception) -> str:
    """Puts one of READ_ERRORS into words. Those that are not the system's come from gzip."""
    return getattr(error, "strerror", None) or "its name ends in .gz, and it is not a whole gzip file"


def _first_bytes(path: Path, count: int) -> bytes:
    try:
        with gzip.open(path) if _is_packed(path) else path.open("rb") as file:
            return file.read(count)
    except READ_ERRORS as error:
        raise InputError(f"{path}: cannot be read: {why_unreadable(error)}.") from None


def beginning_of(path: Path) -> str:
    """Returns enough of a file to tell what kind it is."""
    return _first_bytes(path, 16_384).decode("utf-8-sig", "replace")


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    allowed = max_bytes
    # A pipe has no size to look at beforehand.
    if os.path.isfile(path):
        size = os.path.getsize(path)
        if _is_packed(path):
            allowed = min(max_bytes, max(_BYTES_ALLOWED_AT_ANY_RATIO, _MAX_PACKING_RATIO * size))
        elif size > max_bytes:
            raise _too_large(path, max_bytes)
    data = _first_bytes(path, allowed + 1)
    if len(data) > max_bytes:
        raise _too_large(path, max_bytes)
    if len(data) > allowed:
        raise InputError(
            f"{path}: it unpacks to more than {_MAX_PACKING_RATIO} times its size, which is the limit. "
            "If you trust it, unpack it first with gunzip."
        )
    return data


def read_text(path: Path, max_bytes: int) -> str:
    """Reads a UTF-8 file, and unpacks it if its name ends in .gz. Any failure is an InputError."""
    if os.path.isdir(path):
        raise InputError(f"{path}: this is a folder, not a file.")
    data = _read_bytes(path, max_bytes)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}: line {line} is not UTF-8 text. If this is not a binary file, save it as UTF-8."
        ) from None


def write_text(path: Path, text: str) -> None:
    """Replaces a file whole, or leaves it as it was. The text is packed if the name ends in .gz."""
    data = text.encode("utf-8", "replace")
    if _is_packed(path):
        data = gzip.compress(data, mtime=0)
    target = Path(os.path.realpath(path))
    try:
        if path.exists() and not path.is_file():
            # A pipe or /dev/stdout is written to, never replaced.
            path.write_bytes(data)
        elif target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"{path}: cannot be written: the file is read-only.")
        else:
            _replace_atomically(target, data)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


def _replace_atomically(target: Path, data: bytes) -> None:
    draft = target.parent / f".chaosplay-{uuid.uuid4().hex}"
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


class _Stamp(NamedTuple):
    modified_ns: int
    size: int


def _stamp_of(path: Path) -> _Stamp | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return _Stamp(stat.st_mtime_ns, stat.st_size)


class Watched:
    """Tells when one of some files has been edited."""

    def __init__(self, paths: Iterable[Path | None]) -> None:
        self._paths = [path for path in paths if path]
        self._last_seen = self._stamps()
        self._last_reported = self._last_seen

    def _stamps(self) -> list[_Stamp | None]:
        return [_stamp_of(path) for path in self._paths]

    def was_edited(self) -> bool:
        """Returns True once for each edit. It is meant to be called on a timer."""
        stamps = self._stamps()
        if stamps != self._last_seen:
            # A write may be half done, so the files must stand still from one look to the next.
            self._last_seen = stamps
            return False
        if not any(stamps) or stamps == self._last_reported:
            return False
        self._last_reported = stamps
        return True
