"""Builds a client's layers, innermost first, around the clients that it is handed."""

from typing import Protocol

from chaosplay.layers.breaker import Circuit, with_breaker
from chaosplay.layers.call import Caller
from chaosplay.layers.deadline import Detach, with_deadline
from chaosplay.layers.fallback import with_fallback, with_open_refusal
from chaosplay.layers.retry_rules import RetryBudget
from chaosplay.layers.verify import with_verify
from chaosplay.provider.provider import Provider
from chaosplay.scenario.client import Client
from chaosplay.scenario.layers import Breaker, Deadline, Fallback, Layer, Retry, Verify
from chaosplay.scenario.schema import PRIMARY
from chaosplay.trace.events import BreakerChanged, Recorder


class Clients(Protocol):
    """The third-party part of a run: real libraries over HTTP, or models of them."""

    def connect(self, settings: Client, provider: Provider) -> Caller:
        """The library's call, inside the layers that LangChain runs itself."""

    def with_tenacity(self, settings: Retry, budget: RetryBudget | None, inner: Caller) -> Caller: ...


class Stack:
    """Holds what calls share, so that a breaker or a budget outlives a change of settings."""

    def __init__(
        self, clients: Clients, providers: dict[str, Provider], recorder: Recorder, detach: Detach
    ) -> None:
        self._clients, self._providers, self._recorder, self._detach = clients, providers, recorder, detach
        self._circuit: Circuit | None = None
        self._budgets: list[RetryBudget] = []
        self._connected: dict[str, tuple[Client, Caller]] = {}

    def build(self, client: Client) -> Caller:
        if self._circuit and not any(isinstance(layer, Breaker) for layer in client.layers):
            self._circuit.retire(self._recorder.now())
            self._circuit = None
        spare_budgets, self._budgets = self._budgets, []
        own = tuple(client.langchain_layers)
        caller = self._connect(client.model_copy(update={"layers": own}), PRIMARY)
        for layer in client.layers[len(own) :]:
            caller = self._wrap(layer, caller, client, spare_budgets)
        return caller

    def _wrap(self, layer: Layer, inner: Caller, client: Client, spare_budgets: list[RetryBudget]) -> Caller:
        match layer:
            case Retry():
                return self._clients.with_tenacity(layer, self._budget(layer, spare_budgets), inner)
            case Breaker():
                return with_breaker(self._shared_circuit(layer), inner)
            case Deadline():
                return with_deadline(layer, inner, self._detach if client.sync else None)
            case Fallback(to=str(backup)):
                return with_fallback(inner, backup, self._connect(client.bare(), backup))
            case Fallback():
                return with_open_refusal(inner)
            case Verify():
                return with_verify(inner)
        raise NotImplementedError(layer.kind)

    def _connect(self, settings: Client, provider: str) -> Caller:
        known = self._connected.get(provider)
        if known is None or known[0] != settings:
            known = settings, self._clients.connect(settings, self._providers[provider])
            self._connected[provider] = known
        return known[1]

    def _budget(self, settings: Retry, spare: list[RetryBudget]) -> RetryBudget | None:
        if settings.budget is None:
            return None
        budget = spare.pop(0) if spare else RetryBudget(settings.budget)
        budget.share = settings.budget
        self._budgets.append(budget)
        return budget

    def _shared_circuit(self, settings: Breaker) -> Circuit:
        emit = self._recorder.emit
        self._circuit = self._circuit or Circuit(settings, lambda at, state: emit(BreakerChanged(at, state)))
        self._circuit.settings = settings
        return self._circuit
