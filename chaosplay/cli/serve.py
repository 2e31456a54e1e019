import contextlib
import signal
import sys
import time
from collections import deque
from functools import partial

import click

from chaosplay.cli import options, output
from chaosplay.cli.options import Adjustments, WithTrailingCommand
from chaosplay.gates.limits import judge, limits_for_a_server
from chaosplay.gates.verdict import verdict
from chaosplay.programs.command import Command
from chaosplay.render.served import describe, log_line, summary_lines
from chaosplay.render.verdicts import check_lines
from chaosplay.results.served import served_result
from chaosplay.text import seconds
from chaosplay.trace.requests import SeenRequest

# The log is written by the main thread, so that a slow reader never delays a reply.
_LOG_EVERY, _LOG_BACKLOG = 0.05, 50_000


@click.command("serve", cls=WithTrailingCommand)
@options.serving
@options.json
def command(
    source: str | None,
    words: list[str],
    port: int,
    host: str,
    calls: int | None,
    adjustments: Adjustments,
    tier: str | None,
    as_json: bool,
) -> None:
    """Run the provider alone, for your own code. With a COMMAND, run that against it and apply the [gate].

    A COMMAND is ended at the scenario's horizon, counted from its first request, or if none from its start.
    The first line of stdout is the base URL. With --json, that line and the log go to stderr.
    """
    from chaosplay.programs.service import Service

    document = adjustments.open(source)
    limits = limits_for_a_server(document, tier) if words else None
    log: deque[SeenRequest] = deque(maxlen=_LOG_BACKLOG)
    stream = sys.stderr if as_json else sys.stdout
    signals: list[int] = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"):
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
        service = Service(
            document.scenario, host, port, describe=partial(describe, calls=calls), on_request=log.append
        )
        cleanup.callback(service.close)
        write(f"{service.origin}/v1\n")
        child = (
            Command(words, service.origin, document.scenario.backups, output_to_stderr=as_json)
            if words
            else None
        )
        if child:
            cleanup.callback(child.end)
        since, called, hung = time.monotonic(), False, False
        while not (signals or hung) and (child is None or child.status is None):
            time.sleep(_LOG_EVERY)
            service.check()
            write_log()
            if not called and (called := service.now() > 0):
                since = time.monotonic() - service.now()
            hung = bool(child) and time.monotonic() - since > document.scenario.horizon
        status = child.status if child else None
        hung = hung and status is None
        service.settle()
        write_log()
        snapshot, horizon_at = service.snapshot(), service.now() if hung else None
    result = served_result(snapshot, document.name, calls, horizon_at)
    checks = judge(limits, result) if limits and not signals else []
    interrupted = signal.SIGINT in signals or (words and signals)
    by_gate = {"unjudged": 2, "fail": 1}.get(verdict(checks), 0)
    with output.exiting_with(130 if interrupted else 1 if status or hung else by_gate):
        if as_json:
            ending = {"command_status": status, "hung": hung, "checks": [check.to_dict() for check in checks]}
            output.show_json(describe(snapshot, result=result) | ending)
            return
        lines = [[], *summary_lines(result, snapshot.total, output.width())]
        if hung:
            horizon = seconds(document.scenario.horizon)
            lines.append(
                [(f"The command was still running at the horizon, {horizon}, and was ended.", "error!")]
            )
        elif status:
            lines.append([(f"The command failed, with status {status}.", "error!")])
        output.show(lines + check_lines(checks, output.width()))
