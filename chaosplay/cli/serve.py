import contextlib
import signal
import sys
import time
from collections import deque
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from chaosplay.cli import output
from chaosplay.cli.options import (
    Adjustments,
    WithTrailingCommand,
    adjustable,
    host_option,
    json_option,
    port_option,
    scenario_argument,
    tier_option,
)
from chaosplay.errors import InputError
from chaosplay.live.command import Command
from chaosplay.live.limits import OUT_OF_FILES
from chaosplay.report import gate
from chaosplay.report.draw.cells import Line, wrapped
from chaosplay.report.draw.page import draw_page
from chaosplay.report.draw.scene import Scene
from chaosplay.report.draw.verdicts import check_lines
from chaosplay.report.served import describe, log_line, served_result
from chaosplay.trace.inference import SeenRequest

if TYPE_CHECKING:
    from chaosplay.live.service import Snapshot

# The log is written by the main thread, so that a slow reader never delays a reply.
_LOG_EVERY, _LOG_BACKLOG = 0.05, 50_000


@click.command("serve", cls=WithTrailingCommand)
@scenario_argument(required=False)
@port_option
@host_option
@adjustable
@tier_option
@json_option
def command(
    source: str | None,
    words: list[str],
    port: int,
    host: str,
    adjustments: Adjustments,
    tier: str | None,
    as_json: bool,
) -> None:
    """Run the provider alone, for your own code. With a COMMAND, run that against it and apply the [gate].

    The first line of stdout is the base URL. With --json, that line and the log go to stderr.
    """
    from chaosplay.live.service import Service

    document = adjustments.open(source)
    limits = gate.limits_for_a_server(document, tier) if words else None
    log: deque[SeenRequest] = deque(maxlen=_LOG_BACKLOG)
    stream = sys.stderr if as_json else sys.stdout
    signals: list[int] = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, frame: signals.append(number))

    def write(text: str) -> None:
        # A script may read the URL and then close the pipe; the server carries on.
        with contextlib.suppress(BrokenPipeError):
            stream.write(text)
            stream.flush()

    def write_log() -> None:
        if log:
            write("".join(log_line(log.popleft()) + "\n" for _ in range(len(log))))

    with contextlib.ExitStack() as cleanup:
        service = Service(document.scenario, host, port, describe=describe, on_request=log.append)
        cleanup.callback(service.close)
        write(f"{service.origin}/v1\n")
        child = Command(words, service.origin, output_to_stderr=as_json) if words else None
        if child:
            cleanup.callback(child.end)
        while not (signals or service.short_of_files) and (child is None or child.status is None):
            time.sleep(_LOG_EVERY)
            write_log()
        if service.short_of_files:
            raise InputError(OUT_OF_FILES)
        status = child.status if child else None
        service.settle()
        write_log()
        snapshot = service.snapshot()
    result, _ = served_result(snapshot, document.name)
    checks = gate.judge(limits, result) if limits and not signals else []
    verdict = gate.verdict(checks)
    interrupted = signal.SIGINT in signals or (words and signals)
    with output.exiting_with(
        130 if interrupted else 1 if status else 2 if verdict == "unjudged" else int(verdict == "fail")
    ):
        if as_json:
            output.show_json(
                {
                    **describe(snapshot),
                    "command_status": status,
                    "checks": [asdict(check) for check in checks],
                }
            )
        else:
            output.show(_summary(snapshot, document.name, checks, status))


def _summary(snapshot: "Snapshot", name: str, checks: list[gate.Check], status: int | None) -> list[Line]:
    result, appearance = served_result(snapshot, name)
    width = output.width()
    lines: list[Line] = [[]]
    if result.begun:
        lines += draw_page(Scene(result, result.trace.now, length=result.trace.now), width)
        lines += wrapped([("The client appears to have: ", "dim"), (str(appearance), "text")], width)
    else:
        lines.append([("0 requests arrived.", "text!")])
    if snapshot.total > len(snapshot.requests):
        kept = f"These figures cover the last {len(snapshot.requests):,} of {snapshot.total:,} requests."
        lines.append([(kept, "degraded")])
    if status:
        lines.append([(f"The command failed, with status {status}.", "error!")])
    return lines + check_lines(checks, width)
