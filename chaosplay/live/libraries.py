"""The client libraries outside a run: loading them early, and reading what their objects carry."""

import gc
import json
import subprocess
import sys
from functools import cache
from typing import Any

from chaosplay.clients.environment import sealed
from chaosplay.clients.settings_of import fresh_clients, settings_of
from chaosplay.clock.spec import INSTANT, REAL
from chaosplay.errors import InputError
from chaosplay.live.run import LiveRun, process_lock
from chaosplay.scenario.client import Client
from chaosplay.scenario.schema import Scenario


def warm(client: Client, function: str | None = None) -> float:
    """Make one healthy call with this kind of client. Its cold start, as this process met it."""
    healthy = Scenario.model_validate({}).model_copy(update={"client": client})
    run = (
        LiveRun.of_function(healthy, function)
        if function
        else LiveRun(healthy, REAL if client.sync else INSTANT)
    )
    run.wait()
    if run.error:
        raise run.error
    return run.cold_start or 0.0


def preload(clients: list[Client]) -> None:
    for client in clients:
        warm(kind_of(client))
    # The collector would otherwise walk every imported object again and again, and frames would stutter.
    gc.freeze()


def kind_of(client: Client) -> Client:
    """The client without the settings that make no difference to what must be loaded."""
    layers = [{"kind": "retry", "via": "middleware"}] if client.has_agent else []
    return Client.model_validate(
        {"layers": layers} | {key: getattr(client, key) for key in ("library", "api", "stream", "sync")}
    )


def any_loaded() -> bool:
    return "chaosplay.clients.base" in sys.modules


def fresh_cold_start(client: Client, function: str | None = None) -> float:
    """Only a process's first run starts cold, so later ones have theirs measured in a new process."""
    return _cold_start_of(json.dumps([kind_of(client).to_dict(), function]))


@cache
def _cold_start_of(request: str) -> float:
    # -P keeps files in the user's folder from hiding the libraries.
    words = [sys.executable, "-P", "-m", __name__, request]
    finished = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if finished.returncode:
        raise InputError(f"The cold start could not be measured: {finished.stderr.strip()[-300:]}")
    return float(finished.stdout.split()[-1])


def default_settings() -> dict[str, Client]:
    with process_lock, sealed():
        return fresh_clients()


def read_settings(client: Any) -> Client:
    return settings_of(client)


if __name__ == "__main__":
    keys, reference = json.loads(sys.argv[1])
    print("", warm(Client.model_validate(keys), reference))
