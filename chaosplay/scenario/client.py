"""The `[client]` table."""

from itertools import groupby
from typing import Annotated, Self

from pydantic import model_validator

from chaosplay.scenario import values
from chaosplay.scenario.layers import LAYERS, LIMITS, RETRIES, Breaker, Deadline, Layer, Retry
from chaosplay.scenario.table import Key, KeyProblem, Table, list_of, options, toggle

LANGCHAIN_KEYS = ("chunk_timeout", "require_finish_signal")
PHASES = ("connect", "read", "write", "pool")


class Timeouts(Table):
    """Timeouts by phase. Infinity is no timeout; None leaves that phase to the library."""

    connect: Annotated[float | None, Key(values.duration_or_none, "To open a connection.")] = None
    read: Annotated[float | None, Key(values.duration_or_none, "For each read of the reply.")] = None
    write: Annotated[float | None, Key(values.duration_or_none, "For each write of the request.")] = None
    pool: Annotated[float | None, Key(values.duration_or_none, "To get a connection from the pool.")] = None


def _read_timeout(value: object) -> float | Timeouts:
    if isinstance(value, list | tuple) and len(value) == 2:
        # The pair that the libraries take: connect and read, with no limit on the others.
        value = dict(zip(PHASES, (*value, "none", "none"), strict=True))
    return Timeouts.model_validate(value) if isinstance(value, dict) else values.duration_or_none(value)


class Client(Table):
    library: Annotated[
        str,
        options(
            "The real client: the openai SDK, LangChain's ChatOpenAI, or bare httpx.",
            "openai",
            "langchain",
            "httpx",
            common=True,
        ),
    ] = "openai"
    api: Annotated[str, options("Chat Completions, or the Responses API.", "chat", "responses")] = "chat"
    timeout: Annotated[
        float | Timeouts | None,
        Key(
            _read_timeout,
            'Bounds each read, never the whole call. A duration, "none", [connect, read], or '
            "{ connect, read, write, pool }. Left out: 600 s for openai, none for langchain, 5 s for httpx.",
            (*LIMITS, "none"),
            "default",
            common=True,
        ),
    ] = None
    max_retries: Annotated[
        int | None,
        Key(
            values.whole(0, 1000),
            "The SDK's own retries. Left out: 2. httpx retries only connects, which no fault fails.",
            RETRIES,
            "default",
            common=True,
        ),
    ] = None
    stream: Annotated[bool, toggle("Asks for the answer in chunks.", common=True)] = False
    chunk_timeout: Annotated[
        float | None,
        Key(
            values.duration_or_none,
            "LangChain's stream_chunk_timeout, for async streams only. It bounds the wait for each chunk, "
            "and the opening of the stream with all SDK retries. Left out: 120 s.",
            (*LIMITS[3:], "none"),
            "default",
        ),
    ] = None
    require_finish_signal: Annotated[
        bool | None,
        toggle(
            "LangChain raises when a stream ends with no finish reason. Left out: off, as for any "
            "custom base URL; on OpenAI's own API it is on.",
            "default",
        ),
    ] = None
    pool: Annotated[
        int | None,
        Key(
            values.whole(1, 100_000),
            "Connections at most; further attempts wait. Left out: 1,000, or 100 for httpx.",
            (1, 2, 5, 10, 20, 50, 100, 1000),
            "default",
        ),
    ] = None
    sync: Annotated[
        bool, toggle("The blocking client, in threads, which no deadline can cancel. Real clock only.")
    ] = False
    layers: Annotated[tuple[Layer, ...], list_of(LAYERS, at_most=16)] = ()

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        needs_langchain = f'needs library = "langchain", and library is "{self.library}".'
        for key in LANGCHAIN_KEYS:
            if self.library != "langchain" and getattr(self, key) is not None:
                raise KeyProblem(key, f"this setting {needs_langchain}")
        for index, layer in enumerate(self.layers):
            if isinstance(layer, Retry) and layer.inside_langchain:
                if self.library != "langchain":
                    raise KeyProblem(f"layers.{index}.via", f"{layer.via} {needs_langchain}")
                if index and not self.layers[index - 1].inside_langchain:
                    raise KeyProblem(
                        f"layers.{index}.via", f"{layer.via} runs inside LangChain, so it must come first."
                    )
        if [via for via, _ in groupby(layer.via for layer in self.langchain_layers)].count("middleware") > 1:
            raise KeyProblem("layers", "middleware layers share one agent, so they must stand together.")
        if sum(isinstance(layer, Breaker) for layer in self.layers) > 1:
            raise KeyProblem("layers", "there can be at most one breaker.")
        return self

    @property
    def langchain_layers(self) -> list[Retry]:
        return [layer for layer in self.layers if isinstance(layer, Retry) and layer.inside_langchain]

    @property
    def deadlines(self) -> list[Deadline]:
        return [layer for layer in self.layers if isinstance(layer, Deadline)]

    @property
    def has_agent(self) -> bool:
        return any(layer.via == "middleware" for layer in self.langchain_layers)

    def bare(self) -> Self:
        """The same client with no layers, as a fallback calls a backup."""
        return self.model_copy(update={"layers": ()})
