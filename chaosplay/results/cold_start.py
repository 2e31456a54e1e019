"""Measures a client's cold start in a new process, since only a process's first run starts cold."""

import json
import subprocess
import sys
from functools import cache

from chaosplay.core.errors import InputError
from chaosplay.engine.live.preload import kind_of, warm
from chaosplay.scenario.client import Client
from chaosplay.scenario.document import checked


def any_client_loaded() -> bool:
    return "chaosplay.engine.clients.base" in sys.modules


def fresh_cold_start(client: Client) -> float:
    return _cold_start_of(json.dumps(kind_of(client)))


@cache
def _cold_start_of(request: str) -> float:
    # -P keeps files in the user's folder from hiding the libraries.
    words = [sys.executable, "-P", "-m", __name__, request]
    finished = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if finished.returncode:
        raise InputError(f"The cold start could not be measured: {finished.stderr.strip()[-300:]}")
    return float(finished.stdout.split()[-1])


if __name__ == "__main__":
    print("", warm(checked({"client": json.loads(sys.argv[1])}).client))
