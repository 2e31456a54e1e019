"""The HTTP front of a provider: routes, bodies, and listening on either kind of loop."""

import asyncio
import json
import logging
import re
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Protocol

from aiohttp import web

from chaosplay.clock.virtual import VirtualLoop
from chaosplay.errors import InputError
from chaosplay.provider.provider import Provider, Ticket
from chaosplay.server.chat import Chat
from chaosplay.server.dialect import BadRequest, Dialect
from chaosplay.server.embeddings import Embeddings
from chaosplay.server.error_bodies import error_object
from chaosplay.server.responses import Responses
from chaosplay.server.wire import deliver
from chaosplay.trace.inference import Delivery

LARGEST_BODY = 32 * 1024 * 1024
CONTROL_PREFIX = "/_chaosplay/"

_APIS: dict[str, Callable[[dict[str, Any], int], Dialect]] = {
    "chat/completions": Chat,
    "responses": Responses,
    "embeddings": Embeddings,
}
# With or without /v1, under Azure's /openai/deployments/NAME, or under one call's own prefix.
_ROUTE = re.compile(
    r"(?:/call/\d{1,9})?(?:/v1)?(?:/openai(?:/v1|/deployments/[^/]+)?)?"
    r"/(chat/completions|responses|embeddings|models)(?:(?<=models)/(.+))?/?"
)
# aiohttp logs a traceback, with the bytes, for each malformed request; the client gets its 400 anyway.
_QUIET = logging.Logger("chaosplay.server", logging.CRITICAL)

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class Desk(Protocol):
    """Takes requests in: says whose each is, and hears how it went."""

    def admit(
        self, request: web.BaseRequest, api: str, body: bytes
    ) -> tuple[Provider, Ticket | None, Delivery]:
        """The provider that serves it, its ticket, and the record of its reply."""

    def dismiss(self, delivery: Delivery, fault: str) -> None: ...


def error_response(status: int, message: str, code: str | None = None) -> web.Response:
    return web.json_response({"error": error_object(status, code, message)}, status=status)


class Front:
    """Listens from the moment it is made; `close` ends every connection at once."""

    def __init__(
        self, desk: Desk, host: str = "127.0.0.1", port: int = 0, control: Handler | None = None
    ) -> None:
        self._desk, self._control = desk, control
        loop = asyncio.get_running_loop()
        self._server = web.Server(
            self._handle,
            request_factory=partial(web.BaseRequest, loop=loop, client_max_size=LARGEST_BODY + 1),
            handler_cancellation=True,
            access_log=None,
            logger=_QUIET,
        )
        self._listener: asyncio.Task[asyncio.Server] | None = None
        if isinstance(loop, VirtualLoop):
            self.port = loop.listen(self._server)
        else:
            bound = _bind(host, port)
            self.port = bound.getsockname()[1]
            self._listener = loop.create_task(loop.create_server(self._server, sock=bound, backlog=4096))
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}.get(host, host)
        self.origin = f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{self.port}"

    async def close(self) -> None:
        if self._listener:
            (await self._listener).close()
        for connection in self._server.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.sleep(0)
        await self._server.shutdown(1)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._route(request)
        except BadRequest as error:
            return error_response(400, str(error))
        except web.HTTPRequestEntityTooLarge:
            return error_response(413, f"The body is larger than the limit of {LARGEST_BODY >> 20} MB.")
        except web.RequestPayloadError:
            return error_response(400, "The body could not be read.")
        except ConnectionError:
            raise
        except Exception as error:
            message = f"A bug in chaosplay, not a fault of the scenario: {type(error).__name__}: {error}"
            return error_response(500, message, "chaosplay_bug")

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        path = request.path
        route = _ROUTE.fullmatch(path)
        if route is None:
            if self._control and path.startswith(CONTROL_PREFIX):
                return await self._control(request)
            served = ", ".join(f"/v1/{api}" for api in (*_APIS, "models"))
            return error_response(
                404, f"Unknown route: {request.method} {path}. Served: {served}.", "unknown_url"
            )
        api = route[1]
        method = "GET" if api == "models" else "POST"
        if request.method != method:
            return error_response(405, f"{path} takes {method}, not {request.method}.")
        if api == "models":
            model = {"id": route[2] or "chaosplay", "object": "model", "created": 0, "owned_by": "chaosplay"}
            return web.json_response(model if route[2] else {"object": "list", "data": [model]})
        body = await request.read()
        dialect = _APIS[api](parse_object(body), len(body))
        provider, ticket, delivery = self._desk.admit(request, api, body)
        exchange = provider.accept(ticket, dialect.stream)
        try:
            return await deliver(request, exchange, dialect, delivery)
        finally:
            provider.leave(exchange)
            self._desk.dismiss(delivery, exchange.fault)


def parse_object(body: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        raise BadRequest("The body is not valid JSON.") from None
    if not isinstance(parsed, dict):
        raise BadRequest("The body must be a JSON object.")
    return parsed


def _bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        # The default backlog loses half of 500 simultaneous requests.
        return socket.create_server((host, port), family=family, backlog=4096)
    except (OSError, UnicodeError, OverflowError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"Cannot listen on {host}:{port}: {reason}.") from None
