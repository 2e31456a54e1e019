"""One run of the model."""

import asyncio
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from chaosplay.clock.pace import Pace
from chaosplay.clock.virtual import VirtualLoop
from chaosplay.errors import for_the_user
from chaosplay.model.clients import ModelledClients
from chaosplay.model.jitter import Jitter
from chaosplay.runner.runner import Runner
from chaosplay.scenario.schema import Scenario
from chaosplay.trace.events import CallEnded, Event, Recorder, RequestArrived
from chaosplay.trace.stats import PERCENTILES, percentile


class Change(NamedTuple):
    """Knobs turned during a run."""

    at: float
    scenario: Scenario


class Simulation:
    def __init__(self, events: list[Event]) -> None:
        self.events = events

    @cached_property
    def endings(self) -> list[CallEnded]:
        return [event for event in self.events if type(event) is CallEnded]

    @cached_property
    def figures(self) -> dict[str, float]:
        durations = sorted(ending.duration for ending in self.endings) or [0.0]
        return {
            "requests": sum(type(event) is RequestArrived for event in self.events),
            "ok": sum(ending.outcome == "ok" for ending in self.endings),
            **{name: percentile(durations, share) for name, share in PERCENTILES.items()},
        }


def simulate(
    scenario: Scenario,
    jitter: Jitter,
    changes: Sequence[Change] = (),
    watch: Callable[[list[Event]], None] | None = None,
    share_cpu: bool = False,
) -> Simulation:
    """`watch` sees the events so far every few milliseconds, and may raise to end the simulation."""
    events: list[Event] = []
    loop = VirtualLoop(Pace(share_cpu=share_cpu))
    interruption: list[BaseException] = []

    def interrupt(error: BaseException) -> None:
        if not (interruption or loop.is_closed()):
            interruption.append(error)
            task.cancel()

    def emit_and_watch(event: Event) -> None:
        events.append(event)
        if watch and not len(events) & 511 and not interruption:
            try:
                watch(events)
            except BaseException as error:
                interrupt(error)

    async def play() -> None:
        recorder = Recorder(emit_and_watch if watch else events.append, loop.time)
        runner = Runner(scenario, ModelledClients(jitter), recorder)
        for change in changes:
            loop.call_between(change.at, partial(runner.configure, change.scenario))
        await runner.play()

    def on_stray_exception(loop: object, context: dict[str, Any]) -> None:
        interrupt(for_the_user(context.get("exception") or RuntimeError(context["message"])))

    loop.set_exception_handler(on_stray_exception)
    task = loop.create_task(play())
    try:
        loop.run_until_complete(task)
    except asyncio.CancelledError:
        raise interruption[0] from interruption[0].__cause__
    finally:
        loop.close()
    return Simulation(events)
