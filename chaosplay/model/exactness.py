"""Decides whether a prediction is exact.

All that the model cannot know is each backoff's jitter, since the provider's draws are seeded. So it
plays a scenario twice, with every wait at its shortest and at its longest. Suppose that both runs send
the same requests to the same ends. Then any jitter in between does too, each duration lies between the
two, and the two runs give the true range of every figure.

That reasoning fails when timing can change what happens. A call may take the slot, token, connection or
`first` fault that another would have had, or open a breaker on it. Or a longer wait may carry a request
across the edge of a fault's window. This module looks for each of those. If it finds one, the predictor
samples many runs instead.
"""

from bisect import bisect_right
from collections import defaultdict

from chaosplay.layers.deadline import Deadline
from chaosplay.model.simulation import Simulation
from chaosplay.scenario.faults import Freeze
from chaosplay.scenario.schema import Scenario
from chaosplay.trace import events as e


def shares_state(scenario: Scenario) -> bool:
    servers = scenario.providers.values()
    client = scenario.client
    leaves_threads = client.sync and bool(client.layers_of(Deadline))
    return (
        any(server.slots or server.rate_limit for server in servers)
        or any(layer.couples == "all calls" for layer in client.layers)
        or (leaves_threads and _races_when_overlapping(scenario))
    )


def calls_interact(scenario: Scenario, slowest: Simulation) -> bool:
    in_flight = overlap = 0
    for event in slowest.events:
        in_flight += (type(event) is e.CallStarted) - (type(event) is e.CallEnded)
        overlap = max(overlap, in_flight)
    return overlap > scenario.client.effective.pool or (overlap > 1 and _races_when_overlapping(scenario))


def _races_when_overlapping(scenario: Scenario) -> bool:
    return any(fault.first for server in scenario.providers.values() for fault in server.faults) or any(
        layer.couples for layer in scenario.client.layers
    )


def same_events(scenario: Scenario, one: Simulation, other: Simulation) -> bool:
    faults = [fault for server in scenario.providers.values() for fault in server.faults]
    if any(isinstance(fault, Freeze) for fault in faults):
        # A request that arrives later in a freeze waits less, so durations no longer grow with the jitter.
        return False
    edges = sorted({edge for fault in faults for edge in (fault.start, fault.until) if edge})
    return _digests(one, edges) == _digests(other, edges)


def _digests(run: Simulation, edges: list[float]) -> dict[int | None, int]:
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
