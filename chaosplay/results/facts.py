"""What we know of the client that made a run's calls, and how we know it.

Gates, findings and views read these facts. They never ask whether the client was ours, the user's
program, or somebody that only a server saw. This file is the one place that tells those apart.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from chaosplay.core.trace.calls import Attempt
from chaosplay.programs.observed import Observed
from chaosplay.programs.sites import Site
from chaosplay.results.inferred import InferredClient


class Known(StrEnum):
    """How a fact is known."""

    CONFIGURED = "configured"
    """The scenario says so."""
    READ = "read"
    """It was recorded inside the client's process."""
    OBSERVED = "observed"
    """The server saw it in the requests."""
    FITTED = "fitted"
    """It belongs to the settings that best predict what the server saw."""


@dataclass(frozen=True)
class ClientFacts:
    """The defaults describe a client that chaosplay built from the scenario."""

    name: str = ""
    """The command or function that made the calls, where the user named one."""
    described_function: str = ""
    """The user's function, where that made the calls and the scenario's client only describes it."""
    settings_known: Known = Known.CONFIGURED
    """How we know the timeout, retries and layers that the result's scenario gives for the client."""
    attempts_known: Known = Known.READ
    """How we know the attempts and waits. A server sees no pool, breaker or deadline."""
    guessed_grouping: InferredClient | None = None
    """Where nobody marked the calls: the likeliest way to group the requests, and how far off it may be."""

    sites: tuple[Site, ...] = ()
    """The places in a program that make model calls, each with what this run has shown of it."""
    is_altered: bool = False
    """It ran with an override or a patch that the user has not applied, so no gate may pass on it."""
    blocking_sleeps: tuple[str, ...] = ()
    """The lines at which it has slept on the thread of an event loop that its calls share."""
    has_outside_callers: bool = False
    """It is a service, so whatever a call returns leaves the program."""
    calls_were_matched: bool = False
    """Some requests could not be traced to their calls, so only the totals are sure."""

    language: str = ""
    """The language of the SDK whose headers its requests carry."""
    models: tuple[str, ...] = ()
    streams: bool = False
    seen_timeout: float | None = None
    """The timeout that its requests showed. None is not known, and infinity is no timeout."""
    tool_runs: int = 0
    """The most times that one call was told to run the same tool at the same turn."""
    doubtful_steps: int = 0
    """Steps that may as well have been retries."""
    measured_worst_case: Mapping[str, float | None] = field(default_factory=dict)
    """Its longest call under each assumption that was played. None means that it reached the horizon."""
    watched: float | None = None
    """How long a worst case that reached the horizon was watched."""

    problem: str = ""
    """What was wrong even with its healthy call."""
    doubt: str = ""
    """Why the run shows nothing about it."""
    was_cut_short: bool = False
    """A call was ended before the horizon, because time could not be skipped."""
    notes: tuple[str, ...] = ()
    """Cautions about this run of it, as sentences."""
    files: tuple[str, ...] = ()
    """The files that its healthy call wrote."""
    servers: tuple[str, ...] = ()
    """The other servers that it used."""
    unserved: tuple[str, ...] = ()
    """The routes that it asked for, and that we do not have."""
    flags: tuple[str, ...] = ()
    """The words that name it on our command line."""

    def site_of(self, attempt: Attempt) -> Site | None:
        return self.sites[attempt.site - 1] if 0 < attempt.site <= len(self.sites) else None

    @property
    def is_seen_from_inside(self) -> bool:
        """Whether its attempts and waits were recorded in its own process, and not by a server."""
        return self.attempts_known is Known.READ

    @property
    def calls_are_guessed(self) -> bool:
        return self.guessed_grouping is not None

    @property
    def has_own_code(self) -> bool:
        """Whether it runs code that no settings describe, so worst cases and cures are tried on it."""
        return bool(self.name)


def facts_from(
    program: Observed | None, function: str | None, inferred: InferredClient | None, is_predicted: bool
) -> ClientFacts:
    """Gathers what was seen of a program, or inferred by a server. With neither, the client is ours."""
    if inferred:
        return ClientFacts(
            settings_known=Known.OBSERVED,
            attempts_known=Known.OBSERVED,
            guessed_grouping=inferred,
            seen_timeout=inferred.timeout,
        )
    if not program:
        # An older saved run may name a function, and hold nothing else of it.
        return ClientFacts(described_function=function or "")
    if not is_predicted:
        settings_known = Known.OBSERVED
    elif program.form == "function":
        # The scenario's client is what the user believes about the function.
        settings_known = Known.CONFIGURED
    else:
        settings_known = Known.FITTED
    return ClientFacts(
        name=program.label,
        described_function=function or "",
        settings_known=settings_known,
        attempts_known=Known.OBSERVED,
        sites=program.sites,
        is_altered=program.is_altered,
        blocking_sleeps=program.blocking_sleeps,
        has_outside_callers=program.form == "service",
        calls_were_matched=program.calls_were_matched,
        language=program.sdk,
        models=program.models,
        streams=program.stream,
        seen_timeout=math.inf if program.has_no_timeout else program.timeout,
        tool_runs=program.tool_runs,
        doubtful_steps=program.doubtful_steps,
        measured_worst_case=program.worst_case,
        watched=program.watched,
        problem=program.problem,
        doubt=program.doubt,
        was_cut_short=program.was_cut_short,
        notes=program.notes,
        files=program.files,
        servers=program.servers,
        unserved=program.unserved,
        flags=program.again,
    )
