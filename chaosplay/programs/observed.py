"""What a healthy call and a run have shown of the user's program."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from chaosplay.programs.origins import Stack
from chaosplay.programs.sites import Site


@dataclass
class HealthyRun:
    """What one call did against a healthy provider."""

    bodies: list[int] = field(default_factory=list)
    """The fingerprint of each request."""
    models: list[str] = field(default_factory=list)
    answer: str = ""
    """The provider's last text."""
    shows_answer: bool = False
    failure: str = ""
    asks_for_schema: bool = False
    tools: set[str] = field(default_factory=set)
    took: float = 0.0
    """Real seconds, from the start of the process."""
    sdks: set[str] = field(default_factory=set)
    """The SDKs to which the APIs that it used belong."""
    answers: int = 0
    """How many whole replies it was sent."""
    unanswered_steps: int = 0
    """Steps that it left before their reply was whole."""
    usual_lines: set[str] = field(default_factory=set)
    """What it prints besides the answer, with the digits taken out."""
    asks_for_text: bool = True
    """False if it asks only for embeddings."""
    unserved: list[str] = field(default_factory=list)
    """The routes that it asked for, and that we do not have."""
    files: list[str] = field(default_factory=list)
    """The files that it wrote."""
    problem: str = ""
    """Why this was no healthy call, and what to do about it."""
    sites: list[Site] = field(default_factory=list)
    site_of_each_step: list[int] = field(default_factory=list)
    stacks: set[Stack] = field(default_factory=set)
    imports: dict[str, str] = field(default_factory=dict)
    """The file of each installed module that it loaded, if those may be imported ahead of it."""
    why_cold: str = ""
    """Why there are none of those."""

    @property
    def steps(self) -> int:
        return len(self.bodies)


class Observed(NamedTuple):
    """What a run has shown of a program. A saved run holds it."""

    label: str
    form: str
    steps: int = 1
    models: tuple[str, ...] = ()
    judged_by: Literal["output", "server"] = "output"
    sdk: str = ""
    """The language of the SDK whose headers its requests carry."""
    stream: bool = False
    api: str = "chat"
    timeout: float | None = None
    """As its SDK states it, or as it was seen to fire. None is not known."""
    has_no_timeout: bool = False
    sdk_retries: int = 0
    outer_retries: int = 0
    """This and `sdk_retries` are the most that were seen at one step."""
    tool_runs: int = 0
    """The most times that one call was told to run the same tool at the same turn."""
    doubtful_steps: int = 0
    """Steps that may as well have been retries."""
    notes: tuple[str, ...] = ()
    output: tuple[str, ...] = ()
    """The last lines that it printed."""
    again: tuple[str, ...] = ()
    """The words that name it on our command line."""
    worst_case: Mapping[str, float | None] = {}
    """Its longest call under each assumption that was played. None means that it reached the horizon."""
    watched: float | None = None
    """How long a worst case that reached the horizon was watched."""
    problem: str = ""
    """What was wrong even with its healthy call. Nothing passes then, since any failure would look right."""
    doubt: str = ""
    """Why this run shows nothing about the program, and what to do about it."""
    was_cut_short: bool = False
    """A call was ended before the horizon, because time could not be skipped."""
    files: tuple[str, ...] = ()
    """The files that its healthy call wrote."""
    servers: tuple[str, ...] = ()
    """The other servers that it used."""
    unserved: tuple[str, ...] = ()
    """The routes that it asked for, and that we do not have."""
    sites: tuple[Site, ...] = ()
    is_altered: bool = False
    """It ran with an override or a patch, so the run says nothing of the program as it is."""
    blocking_sleeps: tuple[str, ...] = ()
    """The lines at which a service or a function has slept on the thread of its event loop."""
    calls_were_matched: bool = False
    """A request could not be traced to its call while several were running, so it went to the likeliest."""

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"sites": [site.to_dict() for site in self.sites]}
