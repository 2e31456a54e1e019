"""Finds the port on which the user's service is to listen.

A port is free only until somebody binds it, and a service takes seconds to do so. If the system picked it,
the system could meanwhile give it to another run's service or provider, and one run's calls would then count
as the other's. So ports come in turn, from a range that the system does not hand out.
"""

import itertools
import secrets
import socket
from urllib.parse import urlsplit

from chaosplay.core.errors import InputError

# By default, Linux hands out ports from 32768, and macOS and Windows from 49152.
_PORTS = range(20_000, 32_768)
# Each process starts somewhere else, so that two audits seldom meet.
_turns = itertools.count(secrets.randbelow(len(_PORTS)))
_MOST_TRIES = 100


def free_address(url: str) -> tuple[str, int]:
    """Returns the host and port of `--url`, if nothing listens there. `{port}` becomes a free one."""
    parts = urlsplit(url.replace("{port}", "0"))
    host = parts.hostname or ""
    given = 80 if parts.port is None else parts.port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for _ in range(1 if given else _MOST_TRIES):
        port = given or _PORTS[next(_turns) % len(_PORTS)]
        try:
            # Binding, not connecting: whatever listens there already is not ours to talk to.
            with socket.create_server((host, port), family=family):
                return host, port
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0]
    raise InputError(
        f"--url: port {port} cannot be used: {reason}. "
        "chaosplay starts the service itself; write {port} in the command and the URL for a free one."
    )
