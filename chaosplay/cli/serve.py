"""`chaosplay serve`: the provider alone, with a log of its requests and a summary at the end."""

import contextlib
import signal
import sys
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TextIO

import click

from chaosplay.analysis.findings.findings import findings_of
from chaosplay.analysis.gates.limits import judge_served, limits_for_a_server
from chaosplay.analysis.gates.verdict import Check, verdict
from chaosplay.analysis.served import describe
from chaosplay.cli import options, output
from chaosplay.cli.options import Adjustments, WithTrailingCommand
from chaosplay.core.errors import INTERRUPTED
from chaosplay.core.text import printable, seconds
from chaosplay.core.trace.requests import SeenRequest
from chaosplay.programs.command import Command
from chaosplay.programs.program import check_variables
from chaosplay.render.canvas.lines import Line, wrapped
from chaosplay.render.reports.served import cautions_of, log_line, summary_lines
from chaosplay.render.text.verdicts import check_lines
from chaosplay.results.served import served_result

if TYPE_CHECKING:
    from chaosplay.programs.standalone import Service

_LOOK_EVERY = 0.05
_LOG_BACKLOG = 50_000


class _Log:
    """Prints each request. The main thread does the writing, so that a slow reader never delays a reply."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._unwritten: deque[SeenRequest] = deque(maxlen=_LOG_BACKLOG)
        self._routes_told: set[str] = set()

    def add(self, request: SeenRequest) -> None:
        self._unwritten.append(request)

    def write(self, text: str) -> None:
        # A script may read the URL and then close the pipe; the server carries on.
        with contextlib.suppress(BrokenPipeError):
            self._stream.write(text)
            self._stream.flush()

    def catch_up(self, unserved: Sequence[str]) -> None:
        """Writes the requests that have ended, and the routes that we lack, since it last did."""
        requests = [self._unwritten.popleft() for _ in range(len(self._unwritten))]
        if requests:
            self.write("".join(f"{log_line(request)}\n" for request in requests))
        for route in unserved:
            if route not in self._routes_told:
                self._routes_told.add(route)
                self.write(f"not served: {printable(route)}\n")


class _CommandEnding(NamedTuple):
    status: int | None = None
    """None if there was no command, or it was still running."""
    hung: bool = False
    """It was still running at the horizon."""


@click.command("serve", cls=WithTrailingCommand)
@options.serving
@options.json
def command(
    source: str | None,
    words: list[str],
    port: int,
    host: str,
    calls: int | None,
    env: tuple[str, ...],
    adjustments: Adjustments,
    tier: str | None,
    as_json: bool,
) -> None:
    """Run the provider alone, for your own code. With a COMMAND, run that against it and apply the [gate].

    A COMMAND is ended at the scenario's horizon, counted from its first request, or if none from its start.
    The first line of stdout is the base URL. With --json, that line and the log go to stderr.
    """
    from chaosplay.programs.standalone import Service

    document = adjustments.open(source)
    check_variables(env)
    limits = limits_for_a_server(document, tier) if words else None
    horizon = document.scenario.horizon
    log = _Log(sys.stderr if as_json else sys.stdout)
    signals = _catch_signals()

    with contextlib.ExitStack() as cleanup:
        service = Service(
            document.scenario, host, port, describe=partial(describe, calls=calls), on_request=log.add
        )
        cleanup.callback(service.close)
        log.write(f"{service.origin}/v1\n")
        child = None
        if words:
            child = Command(words, service.origin, document.scenario.backups, env, output_to_stderr=as_json)
            cleanup.callback(child.end)
        ending = _serve_until_the_end(service, child, horizon, log, signals)
        service.settle()
        log.catch_up(service.unserved)
        snapshot = service.snapshot()
        stopped_at = service.now()

    result = served_result(snapshot, document.name, calls, stopped_at if ending.hung else None)
    checks = judge_served(limits, result, snapshot.requests) if limits and not signals else []
    cautions = cautions_of(snapshot.unserved, child)
    # With no command, SIGTERM is the usual way to stop a server.
    was_interrupted = bool(signals) if words else signal.SIGINT in signals
    with output.exiting_with(INTERRUPTED if was_interrupted else _exit_status(ending, checks)):
        if as_json:
            more = {
                "command_status": ending.status,
                "hung": ending.hung,
                "checks": [check.to_dict() for check in checks],
                "cautions": cautions,
            }
            output.show_json(describe(snapshot, result=result) | more)
            return
        lines = [[], *summary_lines(result, findings_of(result), snapshot.total, stopped_at, output.width())]
        for caution in cautions:
            lines += wrapped([(caution, "degraded")], output.width())
        output.show(lines + _ending_lines(ending, horizon) + check_lines(checks, output.width()))


def _catch_signals() -> list[int]:
    """Returns a list to which each signal that would have ended us is added from now on."""
    caught: list[int] = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, frame: caught.append(number))
    return caught


def _serve_until_the_end(
    service: "Service", child: Command | None, horizon: float, log: _Log, signals: list[int]
) -> _CommandEnding:
    """Writes the log until a signal comes, or the command ends or reaches the horizon."""
    # We keep this moment ourselves, since the control API can start the server's clock again.
    counted_from = time.monotonic()
    has_had_a_request = False
    is_overdue = False
    while not signals and not is_overdue and (child is None or child.status is None):
        time.sleep(_LOOK_EVERY)
        service.check()
        log.catch_up(service.unserved)
        if not has_had_a_request and service.now() > 0:
            has_had_a_request = True
            counted_from = time.monotonic() - service.now()
        is_overdue = child is not None and time.monotonic() - counted_from > horizon
    if child is None:
        return _CommandEnding()
    status = child.status
    return _CommandEnding(status, hung=is_overdue and status is None)


def _exit_status(ending: _CommandEnding, checks: Sequence[Check]) -> int:
    if verdict(checks) == "unjudged":
        return 2
    if ending.status or ending.hung or verdict(checks) == "fail":
        return 1
    return 0


def _ending_lines(ending: _CommandEnding, horizon: float) -> list[Line]:
    if ending.hung:
        return [
            [(f"The command was still running at the horizon, {seconds(horizon)}, and was ended.", "error!")]
        ]
    if ending.status:
        return [[(f"The command failed, with status {ending.status}.", "error!")]]
    return []
