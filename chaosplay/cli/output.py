"""Printing: reports on stdout, progress on stderr."""

import codecs
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

from rich.console import Console
from rich.live import Live
from rich.progress import Progress

from chaosplay.core.text import printable
from chaosplay.render.canvas.lines import Line
from chaosplay.render.canvas.palette import TERMINAL, Palette
from chaosplay.results.saved import to_json

_PIPE_WIDTH, _WIDEST = 100, 140
_QUIET_FOR = 0.7
# A log keeps every line, so it gets few.
_FIRST_LOG_LINE, _LOG_LINE_EVERY = 5.0, 15.0
# For a terminal that cannot show the real glyphs.
_ASCII = str.maketrans(
    "█▊■▅▆▇▄▖━▀▘▓▒▁▂▃─╍–−╌·░┊┃╻│▏▕▎┫×✗⊘✓•≈∞…▲↓▶→∅║▚▞",
    "######=====%%___----..::|||||||xxx+*~~~^v>>0|&&",
)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # Rich would exit with status 1, which here means a failed gate.
        raise BrokenPipeError


def width() -> int:
    console = _Console()
    return min(max(40, console.width), _WIDEST) if console.is_terminal else _PIPE_WIDTH


def show(lines: list[Line], stderr: bool = False) -> None:
    console = _Console(stderr=stderr)
    if not codecs.lookup(console.encoding).name.startswith("utf"):
        lines = [[(text.translate(_ASCII), role) for text, role in line] for line in lines]
    console.print(Palette(TERMINAL).text(lines), soft_wrap=True)


def show_json(data: object) -> None:
    sys.stdout.write(to_json(data))


class _ProgressLog:
    """Tells of long work in plain lines, where stderr is a file or a CI job's log."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._due = self._began + _FIRST_LOG_LINE

    def tell(self, state: str) -> None:
        now = time.monotonic()
        if now >= self._due:
            self._due = now + _LOG_LINE_EVERY
            notice(f"{state}, after {now - self._began:.0f} s")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Appears once the work has taken a while. Users' prints go to stderr meanwhile."""
    console = Console(stderr=True)
    bar = Progress(
        console=console, transient=True, redirect_stdout=False, redirect_stderr=False, auto_refresh=False
    )
    task = bar.add_task("", total=1)
    due = time.monotonic() + _QUIET_FOR
    log = _ProgressLog()

    def update(stage: str, share: float) -> None:
        nonlocal due
        if not console.is_terminal:
            log.tell(f"{stage}, about {share:.0%} done")
        elif time.monotonic() > due:
            due = time.monotonic() + 0.1
            bar.start()
            bar.update(task, description=stage, completed=share, refresh=True)

    try:
        with redirect_stdout(sys.stderr):
            yield update
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def preview(draw: Callable[[], list[Line]], state: Callable[[], str]) -> Iterator[Callable[..., None]]:
    """Gives a function to call often. A terminal shows the work so far, and a log its state in words."""
    console = Console(stderr=True)
    if not (console.is_terminal and console.encoding.startswith("utf")):
        log = _ProgressLog()
        yield lambda *progress: log.tell(state())
        return
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        yield lambda *progress: live.update(Palette(TERMINAL).text(draw()), refresh=True)


def notice(text: str) -> None:
    print(f"chaosplay: {printable(text)}", file=sys.stderr, flush=True)


@contextmanager
def even_if_unread() -> Iterator[None]:
    """Print in here if the command has more to do: a reader that leaves, as `head` does, cannot end it."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        discard_stdout()


@contextmanager
def exiting_with(status: int) -> Iterator[None]:
    """Print the verdict in here: a reader that has left must not turn a failed gate into a pass."""
    with even_if_unread():
        yield
    sys.exit(status)


def discard_stdout() -> None:
    """After a broken pipe, so that Python's last flush does not complain either."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
