"""The modelled clients and retry libraries, as the runner asks for them."""

import asyncio
from collections.abc import Callable

from chaosplay.layers.call import Caller, Reply, Turn, error_name
from chaosplay.layers.retry_rules import RetryBudget, is_transient
from chaosplay.model import beliefs
from chaosplay.model.failures import ModelledError
from chaosplay.model.jitter import Jitter
from chaosplay.model.library import ModelledLibrary
from chaosplay.provider.provider import Provider
from chaosplay.scenario.client import Client
from chaosplay.scenario.layers import Retry
from chaosplay.trace.events import microseconds


class ModelledClients:
    def __init__(self, jitter: Jitter) -> None:
        self._jitter = jitter

    def connect(self, settings: Client, provider: Provider) -> Caller:
        caller: Caller = ModelledLibrary(settings, provider, self._jitter)
        for layer in settings.langchain_layers:
            retries = beliefs.retries_of(layer, settings)
            if layer.via == "with_retry":
                caller = self._retrying(layer, retries, lambda error: True, None, caller)
            else:
                caller = self._retrying(layer, retries, _middleware_retries, None, caller)
                if layer.on_failure != "error":
                    caller = _error_as_answer(retries, caller)
        return caller

    def with_tenacity(self, settings: Retry, budget: RetryBudget | None, inner: Caller) -> Caller:
        worth_it = is_transient if settings.on == "transient" else lambda error: True
        return self._retrying(settings, settings.retries, worth_it, budget, inner)

    def _retrying(
        self,
        layer: Retry,
        retries: int,
        worth_it: Callable[[Exception], bool],
        budget: RetryBudget | None,
        inner: Caller,
    ) -> Caller:
        async def call(turn: Turn) -> Reply:
            if budget:
                budget.deposit()
            for retry in range(retries):
                try:
                    return await inner(turn)
                except Exception as error:
                    if not worth_it(error):
                        raise
                    if budget and not budget.withdraw():
                        turn.note("no_budget")
                        raise
                wait = self._jitter.pick(beliefs.layer_backoff(layer, retry))
                turn.back_off(layer.via, microseconds(wait))
                await asyncio.sleep(wait)
            return await inner(turn)

        return call


def _middleware_retries(error: Exception) -> bool:
    return not isinstance(error, ModelledError) or error.middleware_retries


def _error_as_answer(retries: int, inner: Caller) -> Caller:
    async def call(turn: Turn) -> Reply:
        try:
            return await inner(turn)
        except Exception as error:
            # An error that the middleware would not retry is raised, whatever `on_failure` says.
            if not _middleware_retries(error):
                raise
            return Reply(f"Model call failed after {retries + 1} attempts with {error_name(error)}", False)

    return call
