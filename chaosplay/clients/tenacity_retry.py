"""Real tenacity."""

from typing import Any

import tenacity

from chaosplay.layers.call import Caller, Reply, Turn
from chaosplay.layers.retry_rules import RetryBudget, is_transient
from chaosplay.scenario.layers import Retry
from chaosplay.trace.events import microseconds


def with_tenacity(settings: Retry, budget: RetryBudget | None, inner: Caller) -> Caller:
    options: dict[str, Any] = {"reraise": True}
    if settings.delay is not None:
        shape = {"multiplier": settings.delay, "exp_base": settings.factor, "max": settings.max_delay}
        wait: Any = tenacity.wait_random_exponential if settings.jitter else tenacity.wait_exponential
        options["wait"] = wait(**{name: value for name, value in shape.items() if value is not None})
    if settings.on == "transient":
        options["retry"] = tenacity.retry_if_exception(is_transient)
    out_of_tries = tenacity.stop_after_attempt(settings.retries + 1)

    async def call(turn: Turn) -> Reply:
        def stop(state: tenacity.RetryCallState) -> bool:
            if out_of_tries(state):
                return True
            if budget and not budget.withdraw():
                turn.note("no_budget")
                return True
            return False

        def report(state: tenacity.RetryCallState) -> None:
            turn.back_off("tenacity", microseconds(state.upcoming_sleep))

        async def attempt() -> Reply:
            return await inner(turn)

        if budget:
            budget.deposit()
        return await tenacity.AsyncRetrying(stop=stop, before_sleep=report, **options)(attempt)

    return call
