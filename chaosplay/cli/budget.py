from collections.abc import Iterator
from typing import Any

import click

from chaosplay.analysis.gates.budget import Budget, reference_table
from chaosplay.cli import options, output
from chaosplay.cli.options import Adjustments
from chaosplay.core.errors import InputError
from chaosplay.render.text.budget import budget_lines, table_lines
from chaosplay.scenario import edits
from chaosplay.scenario.document import Document, ScenarioError
from chaosplay.scenario.schema import VERSION


@click.command("budget")
@options.scenario(required=False)
@click.option("--timeout", metavar="DURATION|none", help="The client's timeout. Default: the SDK's 10 min.")
@click.option("--retries", metavar="N", help="The SDK's retries. Default: 2.")
@click.option("--wrapper-retries", metavar="N", help="Retries of a layer around the SDK.")
@click.option(
    "--wrapper-delay", metavar="DURATION", help="That layer's wait before each retry. Default: none."
)
@click.option("--deadline", metavar="DURATION", help="A limit on the whole call.")
@options.limit("Pass or fail by this.")
@options.adjustable
@options.json
def command(
    source: str | None,
    adjustments: Adjustments,
    limit: float | None,
    assume: str | None,
    as_json: bool,
    **flags: str | None,
) -> None:
    """Compute a call's worst case, with no server. Bare, print a reference table."""
    given = {name: value for name, value in flags.items() if value is not None}
    if source is None and not (given or limit is not None or adjustments.assignments or adjustments.fix):
        rows = reference_table()
        if as_json:
            output.show_json({"version": VERSION, "table": [row.to_dict() for row in rows]})
        else:
            output.show(table_lines(rows, output.width()))
        return
    scenario = _with_flags(adjustments.open(source), given).scenario
    budget = Budget.of(scenario, assume or scenario.gate.assumption, limit or scenario.gate.worst_case)
    with output.exiting_with(int(budget.passed is False)):
        if as_json:
            output.show_json({"version": VERSION, **budget.to_dict()})
        else:
            output.show(budget_lines(budget, output.width()))


def _with_flags(document: Document, given: dict[str, str]) -> Document:
    if "wrapper_delay" in given and "wrapper_retries" not in given:
        raise InputError("--wrapper-delay needs --wrapper-retries.")
    for flag, changes in _changes_for(given, len(document.scenario.client.layers)):
        keys = document.keys
        for path, value in changes.items():
            keys = edits.put(keys, path, value)
        try:
            document = document.with_keys(keys)
        except ScenarioError as error:
            raise InputError(f"{flag}: {error.problem}") from None
    return document


def _changes_for(given: dict[str, str], layers: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each flag with the keys that it sets. New layers go around the scenario's own."""
    if "timeout" in given:
        yield "--timeout", {"client.timeout": given["timeout"]}
    if "retries" in given:
        yield "--retries", {"client.max_retries": given["retries"]}
    if "wrapper_retries" in given:
        wrapper = f"client.layers.{layers}"
        yield (
            "--wrapper-retries",
            {wrapper: {"kind": "retry", "factor": 1, "retries": given["wrapper_retries"]}},
        )
        if "wrapper_delay" in given:
            yield "--wrapper-delay", {f"{wrapper}.delay": given["wrapper_delay"]}
        layers += 1
    if "deadline" in given:
        deadline = {"kind": "deadline", "scope": "call", "limit": given["deadline"]}
        yield "--deadline", {f"client.layers.{layers}": deadline}
