"""Defines what the session and the screen ask of a subject, so that neither asks which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, NamedTuple, Protocol

from textual.widget import Widget

from chaosplay.core.clock.pace import Pace
from chaosplay.core.clock.spec import Clock
from chaosplay.core.errors import InputError
from chaosplay.core.text import seconds
from chaosplay.engine.model.prediction import Prediction
from chaosplay.render.canvas.lines import Line, fit
from chaosplay.render.text.story import set_up
from chaosplay.results.result import Result
from chaosplay.scenario.document import Document
from chaosplay.scenario.gate import Limits
from chaosplay.scenario.schema import Scenario
from chaosplay.ui.playground.subjects.alteration import Alteration, ClientSettings
from chaosplay.ui.widgets.bars import Hint
from chaosplay.ui.widgets.knob_rows import ChosenSite, Parts


class Run(Protocol):
    """This is as much of a `LiveRun` as the playground uses."""

    @property
    def begun(self) -> bool: ...

    @property
    def done(self) -> bool: ...

    @property
    def error(self) -> Exception | None: ...

    @property
    def clock(self) -> Clock: ...

    @property
    def pace(self) -> Pace | None: ...

    def now(self) -> float: ...

    def change(self, scenario: Scenario, label: str) -> None: ...

    def stop(self) -> None: ...


class Launched(NamedTuple):
    run: Run
    catch_up: Callable[[Result], Result]
    """It returns the result with all that the run has done since."""
    notice: str = ""
    """What the user should be told about this run at once."""


class SessionView(NamedTuple):
    """Holds what a subject may know of its session, at one moment."""

    document: Document
    uncured: Document
    """The document before the cures that are in force."""
    is_cured: bool
    result: Result
    pinned: Result | None
    run: Run | None
    busy: bool
    is_paused: bool
    now: float
    clock: Clock | None
    """The clock that the user has chosen, if any."""
    share_predicted: float


class News(NamedTuple):
    """Holds what a subject has found out by itself since it was last polled."""

    problem: str = ""
    document: Document | None = None
    """The knobs, if something other than the user has turned them."""
    has_new_client: bool = False
    """Whether `as_modelled` has changed, so that the prediction must be made again."""
    cure: Alteration | None = None
    """A change that was seen to help the user's program, to be played beside the latest run."""


NO_NEWS = News()


class NewSpeed(NamedTuple):
    clock: Clock
    message: str


class Subject(ABC):
    """The defaults are those of a subject that has nothing special to do or to say."""

    parts: ClassVar[Parts]
    """Which knobs it has."""
    actions: ClassVar[frozenset[str]]
    """Which of the actions in bindings.py it has."""
    first_keys: ClassVar[Sequence[Hint]] = ()
    """The key presses that help leads with."""
    applies_cures: ClassVar[bool] = False
    """Whether a cure can be tried by turning the knobs."""
    finds_own_cures: ClassVar[bool] = False
    """Whether it has no cures to offer until `try_cures` has run it again."""
    reuses_prediction: ClassVar[bool] = False
    """Whether the result before a run is always the scenario and its prediction, and nothing else."""
    alteration: Alteration | None = None
    """What has been changed of it apart from the scenario. None if it has nothing that could be."""

    # How a run goes

    @property
    @abstractmethod
    def is_predicted(self) -> bool:
        """Says whether there are client settings for a prediction to go by."""

    @abstractmethod
    def before_a_run(self, document: Document) -> Result:
        """Returns the result to show until a run begins."""

    @abstractmethod
    def launch(
        self, scenario: Scenario, prediction: Prediction | None, clock: Clock | None
    ) -> Launched | None:
        """Begins a run, or returns None to be asked again. Raises InputError if it cannot be played."""

    @abstractmethod
    def may_advise(self, view: SessionView) -> bool:
        """Says whether findings and cures may take the CPU now."""

    def as_modelled(self, scenario: Scenario) -> Scenario:
        """Returns the scenario with the client that the prediction goes by."""
        return scenario

    def limits_to_judge(self, limits: Limits) -> Limits:
        """Returns the gate's limits without those that cannot be measured of this subject."""
        return limits

    def poll(self, view: SessionView) -> News:
        """Looks after the subject's own work, once a frame."""
        return NO_NEWS

    @property
    def is_working(self) -> bool:
        """Says whether it is at work between runs."""
        return False

    @property
    def has_crashed(self) -> bool:
        """Says whether the app must end, so that the command can report an error."""
        return False

    def stop_work(self) -> None:
        """Ends its work between runs, and waits for what a stopped run has started."""
        return

    def preload(self, scenario: Scenario) -> None:
        """Begins to import what the first run will need."""
        return

    # Its knobs

    def chosen_site(self, scenario: Scenario) -> ChosenSite | None:
        """Returns the site whose settings the knobs override, or None if they turn only the scenario."""
        return None

    def override_in(self, scenario: Scenario) -> ClientSettings:
        """Returns what is overridden at the chosen site."""
        return ClientSettings()

    def overridden(self, scenario: Scenario, settings: ClientSettings) -> Alteration:
        """Returns its alteration, with these settings at the chosen site."""
        raise InputError("Only your own program has settings to override.")

    def marked(self, turned: set[str], scenario: Scenario) -> set[str]:
        """Returns the paths of the knobs to mark, given those that differ from the pinned run."""
        return turned

    # What its actions do

    def change_speed(self, view: SessionView, faster: bool) -> NewSpeed | None:
        """Changes the speed of the run, if any, and returns the clock for the next. None changes nothing."""
        return None

    def clear(self) -> None:
        """Forgets the requests so far, without ending the run."""
        return

    def try_cures(self, view: SessionView) -> None:
        """Begins to look for a cure of the latest run, which `poll` brings as news."""
        return

    @property
    def as_it_is(self) -> Alteration | None:
        """Returns the alteration that takes back all others."""
        return None

    def diff(self) -> tuple[str, str]:
        """Returns a title, and its alteration as a diff. Raises InputError if there is none to show."""
        raise InputError("Only your own program has changes to show as a diff.")

    @property
    def output(self) -> Iterable[str]:
        """Returns the lines that it has printed in its latest run."""
        return ()

    @property
    def as_typed(self) -> str:
        """Returns what the user would type under "My own program" to choose it."""
        return ""

    # What the screen says of it

    @abstractmethod
    def heading(self, view: SessionView) -> Line:
        """Returns the picture's title."""

    @abstractmethod
    def status(self, view: SessionView) -> Line:
        """Returns the right end of the title bar."""

    @abstractmethod
    def hints(self, view: SessionView, cure: list[Hint], pane: list[Hint]) -> list[Hint]:
        """Returns the key bar's hints, the most useful first, with those for a cure and the focused pane."""

    @abstractmethod
    def is_moving(self, view: SessionView) -> bool:
        """Says whether the screen must be drawn again even though the session seems the same."""

    def has_picture(self, result: Result) -> bool:
        return True

    def moment_to_draw(self, result: Result, now: float) -> float:
        return now

    def invitation(self) -> Line:
        """Returns what stands in place of the measured figures before a run."""
        return []

    def remarks(self, view: SessionView) -> list[Line]:
        """Returns paragraphs about itself, to stand above the findings."""
        return []

    def note(self, document: Document) -> str:
        """Returns the scenario's note, if that is true of this subject."""
        return ""

    def lower_panes(self) -> Sequence[Widget]:
        return ()


def heading_for_caller(name: str, room: int, scenario: Scenario) -> Line:
    """Returns a title for a client that is not ours. The scenario's own title is about its own client."""
    provider = set_up(scenario)["provider"]
    return [(fit(name, room).rstrip(), "text!"), (f" · provider: {provider}", "text")]


def status_line(clock: str, state: str, role: str) -> Line:
    return [(clock, "dim"), (f" {state} ", role)]


def status_of_run(view: SessionView) -> Line | None:
    """Returns the status during a run or after it, and None before it has begun."""
    run, result = view.run, view.result
    if run and run.begun:
        slowed = " (slowed: CPU)" if run.pace and run.pace.slowing else ""
        clock = f"{run.clock} clock{slowed} · {view.now:.1f} s "
        if view.is_paused:
            return status_line(clock, "paused", "degraded*")
        return status_line(clock, "running", "accent*")
    if result.trace.ended:
        clock = f"{result.conditions.clock} clock · {seconds(result.trace.now)} "
        if result.complete:
            return status_line(clock, "done", "text*")
        return status_line(clock, "stopped", "degraded*")
    return None
