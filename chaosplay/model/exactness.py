"""When two runs of the model, with every wait at its shortest and at its longest, bound all others.

If both send the same requests to the same ends, every moment in between moves steadily with the
jitter, and their figures are the true range. Anything that lets one call's timing change another's
fate, or its own later fate, breaks that.
"""

from bisect import bisect_right
from collections import defaultdict

from chaosplay.model.beliefs import Effective
from chaosplay.model.simulation import Simulation
from chaosplay.scenario.faults import Freeze
from chaosplay.scenario.layers import Breaker, Retry
from chaosplay.scenario.schema import Scenario
from chaosplay.trace import events as e


def shares_state(scenario: Scenario) -> bool:
    servers = scenario.providers.values()
    return (
        any(server.slots or server.rate_limit for server in servers)
        or any(isinstance(layer, Breaker) for layer in scenario.client.layers)
        or (scenario.client.sync and bool(scenario.client.deadlines) and _races_when_overlapping(scenario))
    )


def calls_interact(scenario: Scenario, slowest: Simulation) -> bool:
    in_flight = overlap = 0
    for event in slowest.events:
        in_flight += (type(event) is e.CallStarted) - (type(event) is e.CallEnded)
        overlap = max(overlap, in_flight)
    return overlap > Effective.of(scenario.client).pool or (overlap > 1 and _races_when_overlapping(scenario))


def _races_when_overlapping(scenario: Scenario) -> bool:
    return any(fault.first for server in scenario.providers.values() for fault in server.faults) or any(
        isinstance(layer, Retry) and layer.budget is not None for layer in scenario.client.layers
    )


def same_story(scenario: Scenario, one: Simulation, other: Simulation) -> bool:
    faults = [fault for server in scenario.providers.values() for fault in server.faults]
    if any(isinstance(fault, Freeze) for fault in faults):
        # A request that arrives later in a freeze waits less, so durations no longer grow with the jitter.
        return False
    edges = sorted({edge for fault in faults for edge in (fault.start, fault.until) if edge})
    return _story(one, edges) == _story(other, edges)


def _story(run: Simulation, edges: list[float]) -> dict[int | None, int]:
    """For each call, a digest of what happened to it, without the times."""
    digests: dict[int | None, int] = defaultdict(int)
    for event in run.events:
        if type(event) is e.RequestArrived:
            fact: object = (event.provider, bisect_right(edges, event.at))
        elif type(event) is e.AttemptAnswered:
            fact = event.status
        elif type(event) is e.LayerActed:
            fact = event.action
        elif type(event) is e.BackoffStarted and event.layer != "sdk":
            fact = event.layer
        elif type(event) is e.CallEnded:
            fact = (event.outcome, event.error)
        else:
            continue
        digests[event.call] = hash((digests[event.call], fact))
    return digests
