"""Settings as people read them, and what differs between two scenarios."""

import math

from chaosplay.core.keys.table import Table
from chaosplay.core.text import exact_seconds, money, number, percent
from chaosplay.scenario.edits import differences
from chaosplay.scenario.schema import Scenario

_PRICES = ("input", "output", "cost")
_SHARES = ("probability", "budget", "success", "answered")
_PLAIN_NUMBERS = ("factor", "rate", "amplification")
_UNITS = {"threshold": " fails", "after": " chunks", "rate": "/s"}
_PROSE = ("title", "note", "question", "figure", "view")


def show_value(name: str, value: object) -> str:
    """Writes a setting's value with its unit, which follows from the name of its key."""
    if isinstance(value, Table):
        value = value.to_dict()
    if value is None:
        return "default"
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return _show_float(name, value)
    if isinstance(value, dict):
        if name == "headers":
            return "; ".join(f"{header}: {text}" for header, text in value.items()) or "none"
        return " ".join(f"{part} {show_value(part, item).replace(' ', '')}" for part, item in value.items())
    return f"{value}{_UNITS.get(name, '')}"


def shorter_forms(name: str, value: object) -> list[str]:
    """Shortens a table by whole entries, the longest form first. "+2" counts those that are left out."""
    if isinstance(value, Table):
        value = value.to_dict()
    if not isinstance(value, dict):
        return []
    entries = list(value.items())
    forms = []
    if name == "price":
        sides = [
            f"{show_value(part, item).removesuffix('.00')} {part.removesuffix('put')}"
            for part, item in entries
        ]
        forms.append(", ".join(sides))
    for kept in reversed(range(1, len(entries))):
        forms.append(f"{show_value(name, dict(entries[:kept]))} +{len(entries) - kept}")
    if name == "headers":
        forms.append(", ".join(value))
    return forms


def _show_float(name: str, value: float) -> str:
    if name in _PRICES:
        return money(value)
    if name in _SHARES:
        return percent(value)
    if name in _PLAIN_NUMBERS:
        return number(value, 4)
    # Every other float is a duration.
    if value == math.inf:
        return "none"
    return exact_seconds(value)


def changed_keys(before: Scenario, after: Scenario) -> dict[str, str]:
    """Says, for the path of each key that differs, what became of it."""
    phrases: dict[str, list[str]] = {}
    for path, old, new in differences(before.to_dict(), after.to_dict()):
        if path not in _PROSE:
            phrases.setdefault(path, []).append(_change_phrase(path.rpartition(".")[2], old, new))
    return {path: ", ".join(each) for path, each in phrases.items()}


def _change_phrase(name: str, old: object, new: object) -> str:
    item = old or new
    # A table with a kind is a whole fault or layer, unless "kind" is the name of a header.
    if isinstance(item, dict) and "kind" in item and name != "headers":
        if not new:
            return f"− {item['kind']}"
        limit = f" {show_value('limit', item['limit'])}" if "limit" in item else ""
        return f"+ {item['kind']}{limit}"
    return f"{name} {show_value(name, old)} → {show_value(name, new)}"


def describe_changes(before: Scenario, after: Scenario) -> str:
    return "; ".join(changed_keys(before, after).values())
