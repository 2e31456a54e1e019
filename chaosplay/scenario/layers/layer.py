"""Defines what every layer must provide, and the questions that any layer can be asked.

Code outside a layer never asks for its type. It asks what the layer does: whether it limits time, retries,
refuses calls, and so on. The base class answers no to each, and a layer overrides the answers that differ.
"""

import math
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from typing import ClassVar, Literal, NamedTuple, Protocol, Self, TypeVar

from chaosplay.core.keys.table import Kind
from chaosplay.core.pysource import Source
from chaosplay.core.trace.events import Recorder
from chaosplay.scenario.layers.call import Caller, CallError, CallStep, Reply
from chaosplay.scenario.libraries.retriers import Waits

Detach = Callable[[Caller, CallStep], Awaitable[Reply]]
MayRetry = Callable[[CallError, CallStep], bool]


class SharedState:
    """Holds what all calls through a layer share. It outlives a change of the layer's settings."""

    def retire(self, now: float) -> None:
        """Is called when the layer is taken away during a run."""


S = TypeVar("S", bound=SharedState)


class Surroundings(Protocol):
    """Gives a layer what it needs from the run around it, be that a real run or the model's."""

    recorder: Recorder
    replica: int
    """The number of the client's copy that is being built, from 0."""
    tokens_a_step: int
    detach: Detach | None
    """For a blocking client: makes a call that goes on when it is cancelled, as one in a thread does."""

    def shared(self, fresh: S) -> S:
        """Returns the state of that type from before the settings changed, or else the fresh one."""

    def backup(self, name: str) -> Caller:
        """Returns a caller for that backup provider, with no layers."""

    def retrying(self, waits: Waits, retries: int, may_retry: MayRetry, inner: Caller) -> Caller:
        """Returns `inner` inside a retry loop that has these waits."""


class Cost(NamedTuple):
    """The most that one step of a call can take, up to some layer."""

    requests: int
    seconds: float
    raises: bool = True
    """Whether a failure still comes out as an exception, which the layers further out can act on."""
    call_limit: float = math.inf
    """A deadline further in, which all steps share."""
    outside_limit: float = 0.0
    """The part of `seconds` that this shared deadline does not cover."""
    has_own_error: bool = False
    """A layer may raise something other than a timeout, even if every attempt times out."""

    def plus(self, requests: int, seconds: float) -> "Cost":
        """Returns the cost with more requests, and more time that no deadline further in covers."""
        return self._replace(
            requests=self.requests + requests,
            seconds=self.seconds + seconds,
            outside_limit=self.outside_limit + seconds,
        )


class Assumed(NamedTuple):
    """What a worst case assumes of the waits and of the provider."""

    bare: Cost
    """The cost of the client with no layers."""
    steps: int
    longest_waits: bool
    """Every wait with jitter is as long as it can be. Otherwise each is as short as it can be."""
    picks_errors: bool
    """The provider may send whichever error costs most."""


class Wrapper(NamedTuple):
    """The function that stands for a layer in take-home code."""

    name: str
    head: str
    inner: str
    """The call of the function inside it."""
    inner_as_arguments: str
    backup: str
    tokens_a_step: int


class Retrying(NamedTuple):
    """How a layer repeats a call that has failed."""

    by: str
    """The library that does it."""
    retries: int
    on: str | None
    is_budgeted: bool
    has_jitter: bool
    waits: Waits
    """The waits as they were set, without the library's defaults."""


class Refusing(NamedTuple):
    """When a layer refuses calls without sending them, and for how long."""

    threshold: int
    cooldown: float


class Layer(Kind):
    depth: ClassVar[int] = 9
    """A new layer goes outside the layers of this depth or less, and inside the others."""
    at_most_one: ClassVar[bool] = False
    makes_calls_queue: ClassVar[bool] = False
    """Calls wait their turn in it, for as long as it takes."""
    catches_errors: ClassVar[bool] = False
    """When the layers inside it fail, it replies in their place: from a backup, or with an open refusal."""
    gives_up_early: ClassVar[bool] = False
    """It ends a failing call before the layers inside it would, so a fallback around it starts sooner."""
    checks_replies: ClassVar[bool] = False
    """It raises on an empty or unfinished reply, which would otherwise pass for an answer."""
    trims_the_tail: ClassVar[bool] = False
    """It is there for the slowest few calls, so p99 is the figure that shows it."""

    @abstractmethod
    def label(self) -> str:
        """Returns a phrase that names the layer in a sentence, such as "a 30 s deadline"."""

    @abstractmethod
    def wrap(self, inner: Caller, around: Surroundings) -> Caller:
        """Returns a caller that adds the layer's behaviour to `inner`."""

    @abstractmethod
    def worst_case(self, inner: Cost, assumed: Assumed) -> Cost:
        """Returns the most that a step can cost with this layer, given the most without it."""

    @abstractmethod
    def write(self, source: Source, function: Wrapper) -> None:
        """Adds the same behaviour to take-home code."""

    @property
    def couples(self) -> Literal["all calls", "overlapping calls"] | None:
        """Says which calls can affect each other through this layer. Their prediction cannot be exact."""
        return "all calls"

    @property
    def inside(self) -> str | None:
        """Names the client library that runs this layer as part of its own call, if one does."""
        return None

    @property
    def time_limit(self) -> float | None:
        """Gives the seconds after which it ends whatever runs inside it. Its `limit` key sets them."""
        return None

    @property
    def retrying(self) -> Retrying | None:
        """Says how it repeats a failed call, if it does."""
        return None

    @property
    def refusing(self) -> Refusing | None:
        """Says when it refuses calls without sending them, if it does."""
        return None

    @property
    def backup(self) -> str | None:
        """Names the backup provider that it calls, if it calls one."""
        return None

    @property
    def catches_only(self) -> str | None:
        """Names the kind of error to which it limits itself, if it catches errors. Its `on` key sets that."""
        return None

    @property
    def counts_from_call(self) -> bool:
        """Says whether its time runs from the start of the call, and so is shared by all steps."""
        return False

    def twice_as_wide(self) -> Self:
        """Returns the layer set to let twice as many calls through. One with no queue stays as it is."""
        return self


class Stateless(Layer):
    """A layer in which calls share nothing, so that none can affect another."""

    @property
    def couples(self) -> None:
        return None
