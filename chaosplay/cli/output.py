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

from chaosplay.render.cells import Line
from chaosplay.render.palette import TERMINAL, Palette
from chaosplay.results.saved import to_json
from chaosplay.text import printable

_PIPE_WIDTH, _WIDEST = 100, 140
_QUIET_FOR = 0.7
# For a terminal that cannot show the real glyphs.
_ASCII = str.maketrans(
    "█▊■▅▆▇▄▖━▀▘▓▒▁▂▃─╍–−╌·░┊┃╻│▏▕▎┫×✗⊘✓•≈∞…▲↓▶→",
    "######=====%%___----..::|||||||xxx+*~~~^v>>",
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


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Appears only on a terminal, and only once the work has taken a while. Users' prints go to stderr."""
    console = Console(stderr=True)
    bar = Progress(
        console=console, transient=True, redirect_stdout=False, redirect_stderr=False, auto_refresh=False
    )
    task, due = bar.add_task("", total=1), time.monotonic() + _QUIET_FOR

    def update(stage: str, share: float) -> None:
        nonlocal due
        if console.is_terminal and time.monotonic() > due:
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
def preview() -> Iterator[Callable[[list[Line]], None]]:
    """Shows work in progress on a terminal, and takes it away again."""
    console = Console(stderr=True)
    if not (console.is_terminal and console.encoding.startswith("utf")):
        yield lambda lines: None
        return
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        yield lambda lines: live.update(Palette(TERMINAL).text(lines), refresh=True)


def notice(text: str) -> None:
    print(f"chaosplay: {printable(text)}", file=sys.stderr, flush=True)


@contextmanager
def exiting_with(status: int) -> Iterator[None]:
    """Print the verdict in here: a reader that has left must not turn a failed gate into a pass."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        discard_stdout()
    sys.exit(status)


def discard_stdout() -> None:
    """After a broken pipe, so that Python's last flush does not complain either."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
