"""The faults that answer late, or never."""

import math
from collections.abc import Iterator, Mapping
from typing import ClassVar, Self

from pydantic import model_validator

from chaosplay.core.keys import values
from chaosplay.core.keys.delay import DELAYS, Lognormal, delay_label, read_delay
from chaosplay.core.keys.table import KeyProblem, key
from chaosplay.core.reply_script import Healthy, Hold, ReplyPart, Wait
from chaosplay.core.text import seconds
from chaosplay.scenario.faults.fault import PAUSES, Fault


class Slow(Fault):
    """Answers in full, after a delay that replaces the server's."""

    main_key = "delay"
    example: ClassVar[Mapping[str, object]] = {"delay": "45s"}

    delay: float | Lognormal = key(
        read_delay,
        "How long the reply takes: one time, or a spread as { p50, p95, p99 }.",
        DELAYS,
        default=...,
    )

    def own_delay(self) -> float | Lognormal:
        return self.delay

    def deed(self) -> str:
        if isinstance(self.delay, Lognormal):
            return f"takes about {seconds(self.delay.p50)} to reply"
        return f"takes {seconds(self.delay)} to reply"

    def name(self) -> str:
        return f"slow {delay_label(self.delay)}"


class Think(Fault):
    """Reasons before it answers. A plain reply is silent meanwhile; a stream opens and sends keep-alives."""

    main_key = "duration"
    example: ClassVar[Mapping[str, object]] = {"duration": "2m"}

    duration: float = key(values.duration, "How long it thinks, on top of the delay.", PAUSES, default=...)
    keepalive: float = key(
        values.positive_duration,
        "How often a stream gets a keep-alive.",
        ("1s", "5s", "15s", "30s"),
        default=15.0,
    )

    def script(self, reply: Healthy) -> Iterator[ReplyPart]:
        if reply.stream:
            yield from reply.opening(0)
            yield Wait(self.duration, self.keepalive)
            yield from reply.rest(0)
        else:
            yield from reply._replace(delay=reply.delay + self.duration).whole()

    def keepalives(self, requests: int, horizon: float) -> float:
        return min(horizon, requests * self.duration) / self.keepalive

    def deed(self) -> str:
        return f"thinks for {seconds(self.duration)}"

    def name(self) -> str:
        return self.deed()


class Drip(Fault):
    """Answers in full, one slow chunk at a time. A plain reply is silent for as long as that would take."""

    main_key = "interval"
    example: ClassVar[Mapping[str, object]] = {"interval": "5s"}

    interval: float = key(values.duration, "The pause after each chunk.", PAUSES, default=...)
    duration: float | None = key(
        values.duration, "The pauses are shortened so that they add up to no more than this.", PAUSES, "any"
    )

    def script(self, reply: Healthy) -> Iterator[ReplyPart]:
        interval = self.interval
        if self.duration is not None:
            interval = min(interval, self.duration / len(reply.chunks))
        if reply.stream:
            return reply._replace(interval=interval).whole()
        return reply._replace(delay=reply.delay + interval * len(reply.chunks)).whole()

    def deed(self) -> str:
        return "is slow to write its reply"


class Hang(Fault):
    """Never answers."""

    def deed(self) -> str:
        return "hangs"

    def script(self, reply: Healthy) -> Iterator[ReplyPart]:
        yield Wait(math.inf)


class Freeze(Fault):
    """Stops work until `until`. Requests keep their slots meanwhile, and are then answered."""

    example: ClassVar[Mapping[str, object]] = {"from": "10s", "until": "20s"}

    @model_validator(mode="after")
    def _thaws(self) -> Self:
        if self.until is None:
            raise KeyProblem("until", "a freeze needs a time to end. For one that never ends, use hang.")
        return self

    def deed(self) -> str:
        return "freezes"

    def script(self, reply: Healthy) -> Iterator[ReplyPart]:
        yield Hold(self.until or 0)
        yield from reply.whole()
