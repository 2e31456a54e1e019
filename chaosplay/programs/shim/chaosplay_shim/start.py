"""Installs the shim, around the user's own sitecustomize."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import socket
import sys
from typing import Any, Callable

from . import line, sleepers, sockets, waits
from .patching import patch, rebind_imported_names


def start() -> None:
    settings = json.loads(os.environ["CHAOSPLAY_SHIM"])
    try:
        host = line.Line(settings)
    except OSError:
        # The run is over, and this process was started too late to be part of it.
        os._exit(1)
    if settings["skips"]:
        sleepers.on_sleep = host.settle
        sockets.install(settings["ports"])
        waits.install()
        rebind_imported_names()
    try:
        _run_the_users_own()
    finally:
        # Last, so that no other resolver stands in front of it.
        _refuse_real_providers(host, settings["refused"])


def _run_the_users_own() -> None:
    ours = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    others = [folder for folder in sys.path if os.path.abspath(folder) != ours]
    found = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if found and found.loader:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(found)
        found.loader.exec_module(module)


def _refuse_real_providers(host: line.Line, domains: list[str]) -> None:
    def check(name: object) -> None:
        name = (name.decode("ascii", "replace") if isinstance(name, bytes) else str(name)).lower().rstrip(".")
        if any(f".{name}".endswith(f".{domain}") for domain in domains):
            host.tell({"refused": name})
            raise socket.gaierror(socket.EAI_NONAME, f"chaosplay keeps this program from {name}")

    def look_up(real: Callable[..., Any], host: object, *args: Any, **options: Any) -> Any:
        check(host)
        return real(host, *args, **options)

    def connect(real: Callable[..., Any], self: socket.socket, address: Any) -> Any:
        # Given a name, it does a lookup of its own.
        check(address[0] if isinstance(address, tuple) else "")
        return real(self, address)

    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        patch(socket, name, look_up)
    for name in ("connect", "connect_ex"):
        patch(socket.socket, name, connect)
