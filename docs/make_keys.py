"""Writes keys.md from the schema."""

from pathlib import Path

from chaosplay.render.text.settings import show_value
from chaosplay.scenario.client import Client
from chaosplay.scenario.faults import FAULTS
from chaosplay.scenario.faults.fault import Fault
from chaosplay.scenario.gate import Gate
from chaosplay.scenario.layers import LAYERS
from chaosplay.scenario.replies import ScriptedReply
from chaosplay.scenario.schema import Load, Scenario
from chaosplay.scenario.server import Server

PAGE = Path(__file__).with_name("keys.md")


def table(kind, without=()):
    rows = []
    for name, (attribute, key, default) in kind.described().items():
        if key and name not in without:
            words = all(isinstance(step, str) and key.read(step) == step for step in key.knob_values)
            choices = f" Such as {', '.join(f'`{step}`' for step in key.knob_values)}." * bool(
                words and key.knob_values
            )
            left_out = key.left_out if default in (None, "") else show_value(name, default)
            if kind.model_fields[attribute].is_required():
                left_out = "(needed)"
            choices = choices if name == "code" else choices.replace("Such as", "One of")
            rows.append(f"| `{name}` | {left_out} | {key.help}{choices} |")
    return "\n".join(["| Key | Left out | Meaning |", "|---|---|---|", *rows]) if rows else ""


def kinds(registry, without=()):
    for name, kind in registry.items():
        yield from (f'### `kind = "{name}"`', " ".join(kind.__doc__.split()), table(kind, without))


def page():
    parts = [
        "# Scenario keys",
        "Written from the schema by `docs/make_keys.py`. [scenarios.md](scenarios.md) explains the format.",
        table(Scenario),
        "## `[server]` and `[backups.NAME]`",
        table(Server),
        "## `[[server.faults]]`",
        "These keys pick the requests that a fault of any kind applies to.",
        table(Fault),
        *kinds(FAULTS, Fault.described()),
        "## `[[server.replies]]`",
        "A script for [your own program](your-own-code.md#agents-and-fallbacks). "
        "chaosplay's own clients get the usual answer.",
        table(ScriptedReply),
        "## `[client]`",
        table(Client),
        "## `[[client.layers]]`",
        *kinds(LAYERS),
        "## `[load]`",
        table(Load),
        "## `[gate]` and `[gate.tiers.NAME]`",
        table(Gate),
        "## `[fix]`",
        "Any of the keys above, and a `note` that says what the fix does.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
