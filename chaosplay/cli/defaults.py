import math

import click

from chaosplay.cli import output
from chaosplay.cli.options import json_option
from chaosplay.report import versions
from chaosplay.report.draw.cells import Line, wrapped
from chaosplay.scenario.client import PHASES
from chaosplay.scenario.schema import VERSION
from chaosplay.text import seconds


@click.command("defaults")
@json_option
def command(as_json: bool) -> None:
    """Print the timeouts and retries that freshly built clients really carry."""
    from chaosplay.live.libraries import default_settings

    rows = []
    for code, client in default_settings().items():
        limits = {phase: getattr(client.timeout, phase) for phase in PHASES}
        timeout = {phase: None if limit == math.inf else limit for phase, limit in limits.items()}
        rows.append((code, timeout, client.max_retries, client.chunk_timeout))
    if as_json:
        keys = ("client", "timeout", "max_retries", "chunk_timeout")
        clients = [dict(zip(keys, row, strict=True)) for row in rows]
        output.show_json({"version": VERSION, "versions": versions.installed(), "clients": clients})
        return
    lines: list[Line] = [
        [(f"{'client':<28}" + "".join(f"{name:>8}" for name in (*PHASES, "retries", "chunk")), "dim")]
    ]
    for code, timeout, retries, chunk in rows:
        cells = [
            (f"{seconds(limit):>8}", "text") if limit else (f"{'none':>8}", "error!")
            for limit in timeout.values()
        ]
        lines.append(
            [
                (f"{code:<28}", "accent"),
                *cells,
                (f"{retries:>8}{seconds(chunk) if chunk else '–':>8}", "text"),
            ]
        )
    found = ", ".join(
        f"{name} {version}" for name, version in versions.installed().items() if name != "chaosplay"
    )
    output.show([*lines, [], *wrapped([(f"Read from the objects, with {found}.", "dim")], output.width())])
