"""Serves the control API under /_chaosplay/, with which a test reads and changes a running server."""

import asyncio
import ipaddress
from collections.abc import Callable
from typing import Any, Protocol

from aiohttp import web

from chaosplay.core.errors import InputError
from chaosplay.provider.http.body import parse_object
from chaosplay.provider.http.server import CONTROL_PREFIX, Handler, error_response
from chaosplay.scenario.schema import Scenario

_ROUTES = "GET and PUT server, POST reset, GET trace"


class Controlled(Protocol):
    """The server that the API drives. Its methods are called on its own thread."""

    scenario: Scenario

    def replace_server_here(self, keys: dict[str, Any]) -> None: ...

    def reset_here(self) -> None: ...


def control_api(service: Controlled, describe_trace: Callable[[], dict[str, Any]], host: str) -> Handler:
    """Returns the handler of the control API, for a server that listens on that host."""

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        if _is_from_a_web_page(request, host):
            return error_response(
                403, "The control API takes no requests from a browser or by a domain name."
            )
        match request.method, request.path.removeprefix(CONTROL_PREFIX):
            case "PUT", "server":
                try:
                    service.replace_server_here(parse_object(await request.read()))
                except InputError as error:
                    return error_response(400, str(error))
            case "POST", "reset":
                service.reset_here()
            case "GET", "trace":
                # In a thread, so that a long trace delays no reply that is being timed.
                return await asyncio.to_thread(lambda: web.json_response(describe_trace()))
            case "GET", "server":
                pass
            case _:
                return error_response(
                    404, f"Unknown route. Under {CONTROL_PREFIX} there are: {_ROUTES}.", "unknown_url"
                )
        return web.json_response(service.scenario.server.to_dict())

    return handle


def _is_from_a_web_page(request: web.BaseRequest, own_host: str) -> bool:
    # Browsers mark what a page sends to another site.
    if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
        return True
    # A page that rebinds its own domain to our address is not marked, but its domain shows in Host.
    host = _without_port(request.headers.get("Host", "").lower())
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return "." in host and host != own_host.lower()
    return False


def _without_port(address: str) -> str:
    if address.startswith("["):
        return address[1:].partition("]")[0]
    return address.partition(":")[0]
