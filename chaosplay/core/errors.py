"""The two errors that users see: bad input of theirs, and a bug of ours."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

INTERRUPTED = 130
"""The exit status by which a shell knows that Ctrl-C ended a command."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names it and says what would work."""


class InternalError(RuntimeError):
    """A bug in chaosplay. It stops the run, and is never a call's outcome."""


# Set by whatever owns the run. Tasks and threads inherit it.
stop_the_run: ContextVar[Callable[[BaseException], None]] = ContextVar("stop_the_run")


def for_the_user(error: BaseException) -> InputError | InternalError:
    """Turns any exception into one of the two that users see. An unexpected one is a bug of ours."""
    if isinstance(error, InputError | InternalError):
        return error
    if isinstance(error, MemoryError):
        return InputError("The memory ran out. Try fewer calls at once.")
    bug = InternalError(f"A bug in chaosplay, not a fault of the client or the scenario: {error!r}")
    bug.__cause__ = error
    return bug


def raised_by_us(error: BaseException) -> bool:
    """Returns whether the innermost frame, Python's own modules aside, is ours and not a library's."""
    innermost = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in sys.stdlib_module_names:
            innermost = package
    return innermost == "chaosplay"


@contextmanager
def called_by_a_library() -> Iterator[None]:
    """Stops the run if a hook of ours raises an exception.

    The library that calls the hook would ignore the exception, or retry it as the provider's failure.
    """
    try:
        yield
    except Exception as error:
        if raised_by_us(error):
            stop_the_run.get()(error)
        raise
