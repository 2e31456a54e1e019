"""A provider: each request meets the rate limit, a full queue, the fault rules, and then waits for a slot."""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

from chaosplay.provider.bucket import Bucket
from chaosplay.provider.draws import draw
from chaosplay.provider.exchange import Exchange
from chaosplay.scenario.faults import Fault, Freeze
from chaosplay.scenario.schema import Server
from chaosplay.steps import Asked, Headers, Healthy, Refusal, Step, Wait, answer_chunks, in_pieces
from chaosplay.trace import events as e
from chaosplay.trace.events import Met, Recorder, microseconds

# A provider that runs until it is stopped has to refuse somewhere, or its queue would fill the memory.
ENDLESS_QUEUE = 50_000
REQUEST_KEY_HEADER = "x-chaosplay-key"


class RequestKey(NamedTuple):
    """Which request this is: of which call and step, and how many came before it in that step."""

    call: int | None
    step: int
    number: int


class Provider:
    def __init__(self, name: str, settings: Server, seed: int, recorder: Recorder) -> None:
        self.name = name
        self._recorder = recorder
        self._loop = asyncio.get_running_loop()
        self.endless = False
        self._waiting: OrderedDict[Exchange, None] = OrderedDict()
        self._working: dict[Exchange, None] = {}
        self._refusing: dict[Exchange, None] = {}
        self._bucket: Bucket | None = None
        self._matches: list[int] = []
        self._arrivals = self._mended_at = self._reported_depth = 0
        self._starting = False
        self.settings = Server()
        self.configure(settings, seed)

    def configure(self, settings: Server, seed: int) -> None:
        """For requests that arrive from now on. Rules left as they were keep their count."""
        counted = list(zip(self.settings.faults, self._matches, strict=True))
        self._matches = []
        for fault in settings.faults:
            same = next((at for at, (old, _) in enumerate(counted) if old == fault), None)
            self._matches.append(0 if same is None else counted.pop(same)[1])
        now = self._recorder.now()
        if settings.rate_limit != self.settings.rate_limit:
            self._bucket = Bucket(settings.rate_limit, now) if settings.rate_limit else None
        self.settings, self._seed = settings, seed
        self._slots = settings.slots or math.inf
        self._chunks = answer_chunks(settings.chunks)
        if not any(isinstance(fault, Freeze) and fault.covers(now) for fault in settings.faults):
            self._mended_at = self._arrivals
            for exchange in [each for each in self._working if each.held]:
                exchange.thaw()
        self._start_waiting()

    def accept(self, key: RequestKey | None, asked: Asked) -> Exchange:
        now = self._recorder.now()
        self._arrivals += 1
        key = key or RequestKey(None, self._arrivals, 0)
        passes, headers = self._bucket.take(now) if self._bucket else (True, ())
        met: Met = (
            "rate limit"
            if not passes
            else "queue full"
            if self._is_full()
            else self._matching_rule(key, asked, now)
        )
        self._recorder.emit(e.RequestArrived(now, self.name, key.call, key.number > 0, met))
        if met in ("rate limit", "queue full"):
            return self._refuse(Refusal(503 if passes else 429, headers), met)
        fault = self.settings.faults[met] if isinstance(met, int) else None
        exchange = self._exchange(self._script(fault, key, asked, headers), fault.kind if fault else "")
        if self._waiting or len(self._working) >= self._slots:
            self._waiting[exchange] = None
            self._start_waiting()
        else:
            self._working[exchange] = None
            exchange.start()
        return exchange

    def leave(self, exchange: Exchange) -> None:
        """The client has gone, with or without its reply."""
        if not (exchange.finished or exchange.abandoned):
            self._recorder.emit(e.RequestAbandoned(self._recorder.now(), self.name))
            exchange.abandon(self.settings.finish_abandoned)

    def close(self, clients_left: bool) -> None:
        self._starting = True
        for exchange in [*self._waiting, *self._working, *self._refusing]:
            if clients_left:
                self.leave(exchange)
            exchange.finish()

    def _is_full(self) -> bool:
        queue = self.settings.queue
        if queue is None and not self.endless:
            return False
        return len(self._working) >= self._slots and len(self._waiting) >= (
            ENDLESS_QUEUE if queue is None else queue
        )

    def _matching_rule(self, key: RequestKey, asked: Asked, now: float) -> Met:
        for index, fault in enumerate(self.settings.faults):
            spared = fault.skip or 0
            is_spent = fault.first is not None and self._matches[index] >= spared + fault.first
            if is_spent or not (fault.covers(now) and fault.concerns(asked)):
                continue
            if fault.probability is None or draw(self._seed, self.name, index, *key) < fault.probability:
                self._matches[index] += 1
                if self._matches[index] > spared:
                    return index
        return "healthy"

    def _script(self, fault: Fault | None, key: RequestKey, asked: Asked, headers: Headers) -> Iterator[Step]:
        delay = fault.own_delay() if fault else None
        if delay is None:
            delay = self.settings.delay
        if not isinstance(delay, float):
            delay = delay.quantile(draw(self._seed, self.name, "delay", *key))
        chunks = self._chunks if asked.text is None else in_pieces(asked.text, self.settings.chunks)
        reply = Healthy(asked.stream, delay, chunks, self.settings.chunk_interval, headers)
        if isinstance(fault, Freeze):
            return self._unless_mended(self._arrivals, fault, reply)
        return fault.script(reply) if fault else reply.whole()

    def _unless_mended(self, arrival: int, freeze: Freeze, reply: Healthy) -> Iterator[Step]:
        """Decided when the request gets its slot, since the freeze may be ended while it queues."""
        yield from reply.whole() if arrival <= self._mended_at else freeze.script(reply)

    def _exchange(self, script: Iterator[Step], fault: str) -> Exchange:
        return Exchange(script, fault, self._loop, self._recorder.origin, self._finished)

    def _refuse(self, refusal: Refusal, why: str) -> Exchange:
        exchange = self._exchange(iter((Wait(0.0), refusal)), why)
        self._refusing[exchange] = None
        exchange.start()
        return exchange

    def _finished(self, exchange: Exchange) -> None:
        if exchange.abandoned and exchange.started is not None:
            worked = microseconds(self._loop.time() - exchange.started)
            self._recorder.emit(e.WorkWasted(self._recorder.now(), self.name, worked))
        self._working.pop(exchange, None)
        self._refusing.pop(exchange, None)
        if self._waiting:
            self._waiting.pop(exchange, None)
            self._start_waiting()

    def _start_waiting(self) -> None:
        # An exchange can finish as it starts; this loop then goes on, rather than one more inside it.
        if self._starting:
            return
        self._starting = True
        while self._waiting and len(self._working) < self._slots:
            exchange, _ = self._waiting.popitem(last=False)
            self._working[exchange] = None
            exchange.start()
        self._starting = False
        if len(self._waiting) != self._reported_depth:
            self._reported_depth = len(self._waiting)
            self._recorder.emit(e.QueueChanged(self._recorder.now(), self.name, self._reported_depth))
