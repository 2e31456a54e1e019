"""Short ways to write and play a scenario."""

from functools import cache
from pathlib import Path

import pytest

import chaosplay
from chaosplay.scenario import presets

ROOT = Path(__file__).parents[2]
PRESETS = [path.stem for path in presets.in_folder(presets.BUILT_IN)]
_SLOW = ("retry-storm", "retry-budget", "outage-with-a-crowd", "thundering-herd", "zombie-retries")
EACH_PRESET = [pytest.param(name, marks=[pytest.mark.thorough] * (name in _SLOW)) for name in PRESETS]
HANG = {"kind": "hang"}


def status(number, **keys):
    return {"kind": "status", "status": number, **keys}


def retry(via="tenacity", **keys):
    return {"kind": "retry", "via": via, **keys}


def deadline(limit, **keys):
    return {"kind": "deadline", "limit": limit, **keys}


def keys_of(*faults, server=None, load=None, backups=None, gate=None, seed=0, horizon=7200, **client):
    keys = {"server": {**(server or {}), "faults": list(faults)}, "client": client, "seed": seed}
    return keys | {"load": load or {}, "backups": backups or {}, "gate": gate or {}, "horizon": horizon}


def play(*faults, clock=None, **keys):
    """A real run. On a virtual clock it must also agree with the model."""
    result = chaosplay.run(keys_of(*faults, **keys), clock=clock)
    assert result.agrees or result.clock == "real", result.misses
    return result


def one_call(*faults, **keys):
    (call,) = play(*faults, **keys).calls
    return call


@cache
def preset_run(name, fix=False):
    return chaosplay.run(name, fix=fix)


def text_of(lines):
    return "\n".join("".join(text for text, _ in line).rstrip() for line in lines)
