"""The settings of the layers that wrap a call, listed in LAYERS."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Self

from pydantic import model_validator

from chaosplay.scenario import values
from chaosplay.scenario.delay import DELAYS
from chaosplay.scenario.table import Key, KeyProblem, Kind, options, toggle
from chaosplay.text import plural, seconds

LIMITS = ("1s", "2s", "3s", "5s", "10s", "15s", "20s", "30s", "45s", "1m", "2m", "5m", "10m")
RETRIES = (0, 1, 2, 3, 4, 5, 6, 8, 10)
# Which retry library each of these keys belongs to.
OWN_KEYS = {"on_failure": "middleware", "on": "tenacity", "budget": "tenacity"}


class Layer(Kind):
    @property
    def inside_langchain(self) -> bool:
        """Whether LangChain runs this layer as part of its own call."""
        return False

    def label(self) -> str:
        return self.kind


class Retry(Layer):
    """Tries again after an exception, with a real retry library."""

    main_key = "retries"
    example: ClassVar[Mapping[str, object]] = {"retries": 2}

    via: Annotated[
        str,
        options(
            "Who retries: tenacity, LangChain's ModelRetryMiddleware in an agent, or its with_retry(). "
            "The last two need langchain, and come before other layers.",
            "tenacity",
            "middleware",
            "with_retry",
            common=True,
        ),
    ] = "tenacity"
    retries: Annotated[
        int, Key(values.whole(0, 1000), "Tries after the first. Each repeats every retry inside it.", RETRIES)
    ] = 2
    delay: Annotated[
        float | None,
        Key(
            values.duration,
            "The first wait. Left out: 1 s for LangChain's two, and no wait at all for tenacity.",
            DELAYS[:9],
            "default",
            common=True,
        ),
    ] = None
    factor: Annotated[
        float | None,
        Key(
            values.real(1, 100), "Multiplies the wait after each try. Left out: 2.", (1, 1.5, 2, 3), "default"
        ),
    ] = None
    max_delay: Annotated[
        float | None,
        Key(
            values.duration, "The longest wait. Left out: 60 s for middleware, else none.", LIMITS, "default"
        ),
    ] = None
    jitter: Annotated[
        bool | None,
        toggle(
            "The library's own kind: ±25% for middleware and 0–1 s more for with_retry (both on by "
            "default); anything from 0 to the wait for tenacity (off by default).",
            "default",
        ),
    ] = None
    on_failure: Annotated[
        str | None,
        options(
            "Middleware only. After the last try: raise, or (its default) answer with the error's text.",
            "error",
            "continue",
            left_out="default",
            common=True,
        ),
    ] = None
    on: Annotated[
        str | None,
        options(
            "Tenacity only. transient skips hopeless errors: an empty account, an open breaker, "
            "and 4xx other than 408, 409 and 429.",
            "any",
            "transient",
            left_out="any",
        ),
    ] = None
    budget: Annotated[
        float | None,
        Key(
            values.share,
            "Tenacity only. All calls share a bucket of 10 retries, and each adds this fraction of one.",
            ("5%", "10%", "20%", "50%"),
            "off",
        ),
    ] = None

    @model_validator(mode="after")
    def _keys_fit_the_library(self) -> Self:
        for key, via in OWN_KEYS.items():
            if getattr(self, key) is not None and self.via != via:
                raise KeyProblem(key, f'only via = "{via}" has this setting, and via is "{self.via}".')
        return self

    @property
    def inside_langchain(self) -> bool:
        return self.via != "tenacity"

    def label(self) -> str:
        budget = "" if self.budget is None else " on a budget"
        return f"{self.via} with {plural(self.retries, 'retry', 'retries')}{budget}"


class Breaker(Layer):
    """Fails calls at once, sending nothing, while the provider seems to be down. Shared by all calls."""

    main_key = "threshold"
    example: ClassVar[Mapping[str, object]] = {"threshold": 3, "cooldown": "10s"}

    threshold: Annotated[
        int, Key(values.whole(1, 10**6), "Failures in a row that open the breaker.", (1, 2, 3, 5, 10, 20, 50))
    ] = 3
    cooldown: Annotated[
        float,
        Key(
            values.positive_duration, "How long it stays open before it lets a probe by.", LIMITS, common=True
        ),
    ] = 30.0
    probes: Annotated[
        int, Key(values.whole(1, 10**6), "Calls let by at a time while half-open.", (1, 2, 3, 5))
    ] = 1

    def label(self) -> str:
        return f"a breaker that opens after {plural(self.threshold, 'failure')}"


class Deadline(Layer):
    """Cancels everything inside it after a total time. Only this bounds a call whatever the provider does."""

    main_key = "limit"
    example: ClassVar[Mapping[str, object]] = {"limit": "30s"}

    limit: Annotated[float, Key(values.positive_duration, "The total time allowed.", LIMITS)]
    scope: Annotated[
        str, options("Whether the time is for each step, or counts from the call's start.", "step", "call")
    ] = "step"

    def label(self) -> str:
        return f"a {seconds(self.limit)} deadline"


class Fallback(Layer):
    """On an exception, calls a backup with the same client and no layers, or gives up openly."""

    main_key = "to"

    to: Annotated[
        str | None,
        Key(
            values.name,
            "A backup's name. Left out: give up, with empty content and the reason.",
            (),
            "give up",
        ),
    ] = None

    def label(self) -> str:
        return f"a fallback to {self.to}" if self.to else "an open refusal"


class Verify(Layer):
    """Raises unless the reply has content and a finish reason."""

    def label(self) -> str:
        return "a check of the reply"


LAYERS: dict[str, type[Layer]] = {
    "retry": Retry,
    "breaker": Breaker,
    "deadline": Deadline,
    "fallback": Fallback,
    "verify": Verify,
}
