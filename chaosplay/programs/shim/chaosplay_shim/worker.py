"""Calls the user's function whenever the host says so, each call in a thread of its own."""

from __future__ import annotations

import asyncio
import importlib
import inspect
import json
import os
import re
import socket
import sys
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from typing import Any, Callable

_LONGEST = 200_000


def _find(reference: str) -> Callable[[str], object]:
    module, _, name = reference.rpartition(":")
    found: Callable[[str], object] = getattr(
        importlib.import_module(re.sub(r"[/\\]", ".", module.removesuffix(".py")).lstrip(".")), name
    )
    if not callable(found):
        raise TypeError(f"{name} is not a function.")
    return found


def _failure(error: BaseException) -> dict[str, Any]:
    return {"error": type(error).__name__, "message": str(error)[:2000]}


def _success(result: object) -> dict[str, Any]:
    return {"output": str(result)[:_LONGEST]}


async def _awaited(result: Awaitable[object]) -> dict[str, Any]:
    """Whatever it raises is its outcome. Else SystemExit, for one, would stop the loop."""
    try:
        return _success(await result)
    except BaseException as error:
        return _failure(error)


def main(reference: str, port: int) -> None:
    line, turn, loop = (
        socket.create_connection(("127.0.0.1", port)),
        threading.Lock(),
        asyncio.new_event_loop(),
    )
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    running: dict[int, Future[dict[str, Any]]] = {}

    def tell(message: dict[str, Any]) -> None:
        with turn:
            line.sendall(json.dumps(message).encode() + b"\n")

    def call(function: Callable[[str], object], number: int, url: str) -> None:
        try:
            result = function(url)
            if inspect.isawaitable(result):
                running[number] = asyncio.run_coroutine_threadsafe(_awaited(result), loop)
                outcome = running[number].result()
            else:
                outcome = _success(result)
        except BaseException as error:
            outcome = _failure(error)
        running.pop(number, None)
        tell({"call": number, **outcome})

    sys.path.insert(0, os.getcwd())
    try:
        function = _find(reference)
    except BaseException as error:
        tell({"call": None, **_failure(error)})
        return
    tell({"call": None})
    threading.Thread(target=loop.run_forever, daemon=True).start()
    for order in line.makefile():
        number, url = json.loads(order)
        if url:
            threading.Thread(target=call, args=(function, number, url), daemon=True).start()
        elif future := running.get(number):
            # It has reached the horizon. A blocking call cannot be stopped.
            future.cancel()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
