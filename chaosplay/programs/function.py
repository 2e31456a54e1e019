"""The user's own function as the client. Its calls are timed here; its attempts, by the server."""

import asyncio
import contextlib
import importlib
import inspect
import math
import os
import re
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

from aiohttp import web

from chaosplay.clients.environment import replaced_by
from chaosplay.clients.tenacity_retry import with_tenacity
from chaosplay.clients.threads import in_thread
from chaosplay.clock.spec import REAL
from chaosplay.errors import InputError
from chaosplay.layers.call import Caller, CallError, CallStep, Reply
from chaosplay.live.real_clients import throwaway_provider
from chaosplay.live.run import LiveRun
from chaosplay.programs.environment import pointed_at
from chaosplay.provider.provider import Provider, RequestKey
from chaosplay.scenario.client import Client
from chaosplay.scenario.schema import Scenario
from chaosplay.server.http import CALL_PREFIX, Admission, HttpServer
from chaosplay.server.seen_request import seen_request
from chaosplay.trace.events import BackoffStarted
from chaosplay.trace.inference import ending_events, waiting_layer
from chaosplay.trace.requests import Delivery, SeenRequest

_WARM_UP_PATIENCE = 120


@dataclass
class _Caller:
    step: CallStep
    running: bool = True
    last: SeenRequest | None = None


class UserFunction:
    retrying = staticmethod(with_tenacity)

    def __init__(self, reference: str, stated_timeouts: set[float]) -> None:
        """`stated_timeouts` collects the read timeouts that the function sends in its headers."""
        self._reference, self._stated_timeouts = reference, stated_timeouts
        self._provider, _ = throwaway_provider()
        self._server = HttpServer(self)
        self._callers: dict[int, _Caller] = {}
        self._owners: dict[int, tuple[CallStep, int]] = {}
        self._sent = 0
        self._cleanup = contextlib.ExitStack()
        self._cleanup.enter_context(replaced_by(pointed_at(self._server.origin)))
        # A loop of its own: a function that blocks it would otherwise stop the server too.
        self._their_loop = asyncio.new_event_loop()
        threading.Thread(target=self._turn_their_loop, name="chaosplay-client", daemon=True).start()

    async def warm_up(self, settings: Client) -> float:
        began = time.perf_counter()
        self._function = await in_thread(lambda: _find(self._reference))
        try:
            # On the run's own port, since the function may keep the client that it builds now.
            await asyncio.wait_for(self._invoke(f"{self._server.origin}/v1"), _WARM_UP_PATIENCE)
        except Exception as error:
            raise InputError(
                f"--client {self._reference}: called with the base URL of a healthy server, "
                f"it raised {type(error).__name__}: {error}"
            ) from None
        if not self._sent:
            raise InputError(
                f"--client {self._reference}: it sent no request to the base URL that it was given."
            )
        return time.perf_counter() - began

    def connect(self, settings: Client, provider: Provider) -> Caller:
        self._provider = provider

        async def call(step: CallStep) -> Reply:
            caller = self._callers[step.call] = _Caller(step)
            try:
                result = await self._invoke(f"{self._server.origin}/call/{step.call}/v1")
            except Exception as error:
                raise CallError(type(error).__name__, str(error)) from None
            finally:
                caller.running = False
            answered = caller.last is not None and caller.last.complete
            if isinstance(result, str) and not (answered and result.lstrip().startswith("{")):
                return Reply(result.strip(), True)
            # Other results cannot be compared with the answer; but none is good if no answer went out.
            return Reply("", True, readable=not answered)

        return call

    async def close(self) -> None:
        self._their_loop.call_soon_threadsafe(self._their_loop.stop)
        await self._server.close()
        self._cleanup.close()

    def admit(self, request: web.BaseRequest, api: str, body: bytes) -> Admission:
        self._sent += 1
        prefix = CALL_PREFIX.match(request.path)
        seen = seen_request(request, api, body, self._sent, 0.0)
        if seen.timeout or seen.from_python_sdk:
            self._stated_timeouts.add(seen.timeout or math.inf)
        caller = self._callers.get(int(prefix[1])) if prefix else self._likeliest_sender(seen)
        if caller is None:
            return Admission(self._provider, None, seen)
        step, last = caller.step, caller.last
        seen.start, caller.last = step.recorder.now(), seen
        if last and (last.complete or last.fingerprint != seen.fingerprint):
            step.step, step.tries = step.step + 1, 0
        elif last:
            since = seen.start if last.end is None else last.end
            step.recorder.emit(BackoffStarted(since, step.call, waiting_layer(seen), "inferred"))
        attempt, number = step.start_attempt(self._provider.name, queued=False)
        self._owners[seen.number] = step, attempt
        return Admission(self._provider, RequestKey(step.call, step.step, number), seen)

    def dismiss(self, delivery: Delivery, fault: str) -> None:
        seen = cast(SeenRequest, delivery)
        if seen.number in self._owners:
            step, attempt = self._owners.pop(seen.number)
            seen.end = step.recorder.now()
            for event in ending_events(seen, step.call, attempt):
                step.recorder.emit(event)

    def _likeliest_sender(self, seen: SeenRequest) -> _Caller | None:
        """For a function that ignores the URL it is given, and uses a client that it built earlier."""

        def unlikeliness(caller: _Caller) -> tuple[bool, bool, float]:
            last = caller.last
            if last is None:
                return False, bool(seen.retry_count), -1
            continues = not seen.retry_count or last.retry_count == seen.retry_count - 1
            return last.end is None, not continues, last.end or 0

        return min((each for each in self._callers.values() if each.running), key=unlikeliness, default=None)

    async def _invoke(self, base_url: str) -> object:
        result = await in_thread(lambda: self._function(base_url))
        if inspect.isawaitable(result):
            return await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(_awaited(result), self._their_loop)
            )
        return result

    def _turn_their_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._their_loop) as runner:
            runner.get_loop().run_forever()


def run_function(scenario: Scenario, reference: str, stated_timeouts: set[float]) -> LiveRun:
    # The layers and steps are the user's belief about their code. Only the model plays them.
    played = scenario.with_load(steps=1).model_copy(update={"client": scenario.client.bare()})
    function = partial(UserFunction, reference, stated_timeouts)
    return LiveRun(played, REAL, clients=function, environment=contextlib.nullcontext)


async def _awaited(result: Awaitable[object]) -> object:
    try:
        return await result
    except SystemExit as error:
        raise RuntimeError(f"the call ended with {error!r}") from None


def _find(reference: str) -> Callable[[str], object]:
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise InputError(f"--client {reference}: expected module:function, such as app:ask.")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        function = getattr(
            importlib.import_module(re.sub(r"[/\\]", ".", module.removesuffix(".py")).lstrip(".")), name
        )
    except (Exception, SystemExit) as error:
        raise InputError(f"--client {reference}: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise InputError(f"--client {reference}: {name} is not a function.")
    return cast(Callable[[str], object], function)
