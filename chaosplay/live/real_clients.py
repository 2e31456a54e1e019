"""The real clients, each joined to a server for its provider."""

import itertools
import time

from aiohttp import web

from chaosplay.clients import registry
from chaosplay.clients.base import RealClient
from chaosplay.clients.tenacity_retry import with_tenacity
from chaosplay.layers.call import Caller, Turn
from chaosplay.provider.provider import TICKET_HEADER, Provider, Ticket
from chaosplay.scenario.client import Client
from chaosplay.scenario.schema import PRIMARY, Server
from chaosplay.server.front import Front
from chaosplay.trace.events import Recorder
from chaosplay.trace.inference import Delivery


def throwaway_provider() -> tuple[Provider, Turn]:
    """A healthy provider and a call to make to it, neither of which leaves a trace."""
    recorder = Recorder(lambda event: None, time.monotonic)
    return Provider(PRIMARY, Server(), 0, recorder), Turn(recorder, 0, 0, 0.0, itertools.count())


class _TicketDesk:
    """Our own clients say whose each request is."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider

    def admit(
        self, request: web.BaseRequest, api: str, body: bytes
    ) -> tuple[Provider, Ticket | None, Delivery]:
        stamp = request.headers.get(TICKET_HEADER)
        return self._provider, Ticket(*map(int, stamp.split())) if stamp else None, Delivery()

    def dismiss(self, delivery: Delivery, fault: str) -> None:
        """The client's own tap records how the attempt went."""


class RealClients:
    with_tenacity = staticmethod(with_tenacity)

    def __init__(self) -> None:
        self._fronts: dict[Provider, Front] = {}
        self._built: list[RealClient] = []

    def connect(self, settings: Client, provider: Provider) -> Caller:
        if provider not in self._fronts:
            self._fronts[provider] = Front(_TicketDesk(provider))
        kind, _ = registry.load(settings.library)
        self._built.append(kind(settings, provider.name, f"{self._fronts[provider].origin}/v1"))
        return self._built[-1]

    async def warm_up(self, settings: Client) -> float:
        """The cold start: seconds to import and build this client, and make one call."""
        _, importing = registry.load(settings.library)
        began = time.perf_counter()
        provider, turn = throwaway_provider()
        # The scenario's timeouts could be shorter than a first call takes.
        patient = settings.model_copy(update={"timeout": 60.0, "chunk_timeout": None})
        await self.connect(patient, provider)(turn)
        return importing + time.perf_counter() - began

    async def close(self) -> None:
        for client in self._built:
            await client.tap.shut()
        for front in self._fronts.values():
            await front.close()
