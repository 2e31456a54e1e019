"""The subject is the user's own program, which each run starts afresh.

Nothing predicts a program at first. After its first whole run on the skip clock it is run a few more times,
to fit a twin: the client settings that behave as it does. From then on the twin gives it a prediction.

Each site has a twin of its own, and so has each site of a patched program. An override needs none: it is
laid over the twin's settings. The scenario always names sites by the lines of the user's files, even while a
patch has moved them.
"""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from chaosplay.core.clock.spec import REAL, SKIP, Clock, next_speed
from chaosplay.core.errors import InputError
from chaosplay.engine.model.prediction import Prediction
from chaosplay.programs.observed import Observed
from chaosplay.programs.program import Program
from chaosplay.programs.sites import Site
from chaosplay.render.canvas.lines import Line
from chaosplay.render.text.client import twin_in_words
from chaosplay.render.text.settings import show_value
from chaosplay.results.play import caught_up
from chaosplay.results.result import Conditions, Result
from chaosplay.scenario.client import Client
from chaosplay.scenario.document import Document
from chaosplay.scenario.schema import Scenario
from chaosplay.ui.playground import bindings
from chaosplay.ui.playground.subjects.alteration import Alteration, ClientSettings
from chaosplay.ui.playground.subjects.subject import (
    NO_NEWS,
    Launched,
    News,
    NewSpeed,
    SessionView,
    Subject,
    heading_for_caller,
    status_line,
    status_of_run,
)
from chaosplay.ui.widgets.bars import Hint
from chaosplay.ui.widgets.knob_rows import ChosenSite, Parts

# These modules load when they are first needed, so that the first frame does not wait for them.
if TYPE_CHECKING:
    from chaosplay.analysis.audit.remedies import Remedy
    from chaosplay.analysis.audit.twin import Twin
    from chaosplay.programs.run import ProgramRun
    from chaosplay.ui.playground.subjects.further_runs import FurtherRuns

_ROOM_FOR_NAME = 40
_SECONDS_TO_END = 3
# The speed keys step from here while the user has chosen no speed.
_USUAL_SPEED = 5.0
_BEFORE_FIRST_RUN = (
    "It is run once against a healthy provider, and then against this one. It needs nothing installed."
)


_NO_CURE = "No change that was tried on your program helps here. i shows what to do by hand."


class _TwinKey(NamedTuple):
    patched: tuple[tuple[str, str], ...]
    site_id: int


class UsersProgram(Subject):
    parts = Parts.ALL_BUT_CLIENT
    actions = bindings.FOR_ANY_RUN | {"output", "diff", "as_it_is"}
    first_keys = bindings.FIRST_KEYS
    finds_own_cures = True

    def __init__(self, program: Program) -> None:
        self._program = program
        self.alteration: Alteration = Alteration(program)
        self._latest_run: ProgramRun | None = None
        self._sites: Sequence[Site] = ()
        """Those of the program as it is, once it has run."""
        self._site_id = 1
        """That of the site which is predicted."""
        self._twins: dict[_TwinKey, Twin | None] = {}
        """None says that no twin fits."""
        self._can_be_fitted = False
        self._fitting: tuple[_TwinKey, FurtherRuns[Twin | None]] | None = None
        self._curing: tuple[Result, FurtherRuns[Remedy | None]] | None = None
        self._unheeded: set[tuple[int, str]] = set()
        """The sites' ids and the settings whose latest override was seen to have no effect."""

    def take_audit(self, sites: Sequence[Site], twins: "dict[int, Twin]") -> None:
        """Takes what an audit has found out, so that it need not be found out again."""
        self._sites = sites
        self._twins = {_TwinKey((), site.id): twins.get(site.id) for site in sites}

    # Its sites, and what is changed at them

    @property
    def _sites_in_force(self) -> Sequence[Site]:
        """Returns the sites with the patch, if there is one, and without any override."""
        remedy = self.alteration.remedy
        if remedy and remedy.program.patched and len(remedy.after.facts.sites) == len(self._sites):
            return remedy.after.facts.sites
        return self._sites

    def _id_aimed_at(self, scenario: Scenario) -> int:
        if len(self._sites) < 2:
            return 1
        from chaosplay.analysis.audit.twin import site_aimed_at

        return site_aimed_at(scenario, self._sites).id

    def _site_in(self, scenario: Scenario) -> Site:
        return self._sites_in_force[self._id_aimed_at(scenario) - 1]

    def chosen_site(self, scenario: Scenario) -> ChosenSite | None:
        """Returns None until a run has shown the program's sites."""
        if not self._sites:
            return None
        site = self._site_in(scenario)
        names = tuple(each.name for each in self._sites)
        return ChosenSite(names[site.id - 1], *ClientSettings.seen_at(site), names)

    def override_in(self, scenario: Scenario) -> ClientSettings:
        return self.alteration.override_at(self._site_in(scenario))

    def overridden(self, scenario: Scenario, settings: ClientSettings) -> Alteration:
        return self.alteration.overridden(self._site_in(scenario), settings)

    def marked(self, turned: set[str], scenario: Scenario) -> set[str]:
        # A pinned run's scenario holds the twin, which differs in ways that nobody has turned.
        of_the_provider = {
            path
            for path in turned
            if not (path.startswith("client") or path.endswith((".site", ".model", ".api")))
        }
        return of_the_provider | {f"client.{name}" for name in self._altered_settings(scenario)}

    def _altered_settings(self, scenario: Scenario) -> list[str]:
        """Names the settings at the chosen site that an override or the patch has changed."""
        if not self._sites:
            return []
        site = self._site_in(scenario)
        own = ClientSettings.seen_at(self._sites[site.id - 1]).given()
        in_force = ClientSettings.seen_at(site).given() | self.alteration.override_at(site).given()
        return [name for name, value in in_force.items() if value != own.get(name)]

    @property
    def as_it_is(self) -> Alteration:
        return Alteration(self._program)

    def diff(self) -> tuple[str, str]:
        """Returns a title, and the cure or the overrides as a diff. Raises InputError if there is none."""
        from chaosplay.analysis.patches.one_run import diff_that_sets

        remedy = self.alteration.remedy
        if remedy and remedy.hunk:
            return "The cure, as it was tried on your program", remedy.hunk
        if not self.alteration.changes_anything:
            raise InputError("Nothing is changed yet. After a run, 1 tries a cure.")
        overrides = [(site, self.alteration.override_at(site)) for site in self._sites]
        diff = diff_that_sets([(site, *each) for site, each in overrides if each.given()])
        if not diff:
            raise InputError(f"No safe edit was found. Set it by hand: {self._overrides_in_words()}.")
        return "The override as an edit, which itself is untried", diff

    def _overrides_in_words(self) -> str:
        return "; ".join(
            f"{override} at {own.name}"
            for own, site in zip(self._sites, self._sites_in_force, strict=True)
            if (override := self.alteration.override_at(site)).given()
        )

    def _aimed(self, scenario: Scenario) -> Scenario:
        if not self.alteration.remedy:
            return scenario
        from chaosplay.analysis.patches.one_run import following_the_patch

        return following_the_patch(scenario, self.alteration.remedy)

    # The prediction, and a run

    @property
    def _twin_key(self) -> _TwinKey:
        return _TwinKey(self.alteration.program.patched, self._site_id)

    @property
    def _twin(self) -> "Twin | None":
        twin = self._twins.get(self._twin_key)
        if not (twin and self.alteration.program.overrides):
            return twin
        override = self.alteration.override_at(self._sites_in_force[self._site_id - 1])
        heeded = {
            name: value
            for name, value in override.as_keys().items()
            if value is not None and (self._site_id, name) not in self._unheeded
        }
        return twin._replace(client=Client.model_validate(twin.client.to_dict() | heeded))

    @property
    def is_predicted(self) -> bool:
        return self._twins.get(self._twin_key) is not None

    def as_modelled(self, scenario: Scenario) -> Scenario:
        twin = self._twin
        return twin.in_place_of_the_client(scenario) if twin else self._aimed(scenario)

    def before_a_run(self, document: Document) -> Result:
        self._site_id = self._id_aimed_at(document.scenario)
        conditions = Conditions(program=Observed(self._program.label, self._program.form))
        result = Result(self.as_modelled(document.scenario), name=document.name, conditions=conditions)
        return result if self.is_predicted else result.as_observed()

    def launch(
        self, scenario: Scenario, prediction: Prediction | None, clock: Clock | None
    ) -> Launched | None:
        if self.is_predicted and prediction is None:
            return None
        from chaosplay.programs.run import ProgramRun

        run = ProgramRun(self._aimed(scenario), self.alteration.program, clock)
        self._latest_run = run
        return Launched(run, lambda result: caught_up(result, run))

    def may_advise(self, view: SessionView) -> bool:
        if not view.result.is_measured:
            return False
        prediction = view.result.prediction
        return not self.is_predicted or (prediction is not None and prediction.settled)

    # Between runs

    def poll(self, view: SessionView) -> News:
        if view.busy:
            return NO_NEWS
        if view.result.trace.ended and self._learn_from(view.result, view.document.scenario):
            return News(has_new_client=True)
        if self._curing:
            return self._follow_curing(*self._curing, view.result)
        if self._fitting:
            return self._follow_fitting(*self._fitting)
        if self._can_be_fitted and self._twin_key not in self._twins:
            from chaosplay.ui.playground.subjects.further_runs import fitting

            without_overrides = replace(self.alteration.program, overrides=())
            self._fitting = self._twin_key, fitting(self._aimed(view.document.scenario), without_overrides)
        return NO_NEWS

    def _learn_from(self, result: Result, scenario: Scenario) -> bool:
        """Notes what a run has shown. Returns True if that changes the prediction."""
        sites = result.facts.sites
        # Fitting meets hangs, which only a program that skips its waits gets through in good time.
        self._can_be_fitted |= result.complete and result.conditions.clock == SKIP
        if sites and not self.alteration.changes_anything:
            if _settings_by_name(sites) == _settings_by_name(self._sites):
                self._sites = sites
            else:
                # The program has been edited, or this is its first run.
                self._sites, self._twins = sites, {}
                self._site_id = self._id_aimed_at(scenario)
        before = set(self._unheeded)
        for site in sites:
            override = self.alteration.override_at(site)
            self._unheeded -= {(site.id, name) for name in override.given()}
            self._unheeded |= {(site.id, name) for name in override.not_in_force_at(site)}
        return self.is_predicted and before != self._unheeded

    def _follow_fitting(self, key: _TwinKey, fitting: "FurtherRuns[Twin | None]") -> News:
        job = fitting.job
        if not job.done.is_set():
            return NO_NEWS
        self._fitting = None
        self._twins[key] = job.latest
        if key != self._twin_key:
            return NO_NEWS
        if job.error:
            return News(problem=str(job.error))
        if not job.latest:
            return News(problem="No client of ours behaves like this program, so there is no prediction.")
        return News(has_new_client=True)

    def try_cures(self, view: SessionView) -> None:
        """Begins to look for a cure of the latest run. Raises InputError if this is not the time for it."""
        if self.alteration.changes_anything:
            raise InputError("Cures are tried on your program as it is. X goes back to that.")
        if view.busy or not view.result.complete:
            raise InputError("A cure needs a whole run to compare with. r plays one.")
        if not self._curing:
            from chaosplay.ui.playground.subjects.further_runs import curing

            self.stop_work()
            self._curing = view.result, curing(view.document, self._program)

    def _follow_curing(self, before: Result, curing: "FurtherRuns[Remedy | None]", shown: Result) -> News:
        job = curing.job
        if shown.trace is not before.trace:
            # A knob has turned, so the cure would be for another scenario.
            self.stop_work()
            return NO_NEWS
        if not job.done.is_set():
            return NO_NEWS
        self._curing = None
        if job.latest:
            return News(cure=Alteration(job.latest.program, job.latest))
        return News(problem=str(job.error or _NO_CURE))

    @property
    def is_working(self) -> bool:
        return bool(self._fitting or self._curing)

    def stop_work(self) -> None:
        if self._fitting:
            self._fitting[1].close()
        if self._curing:
            self._curing[1].close()
        self._fitting = self._curing = None
        if self._latest_run:
            self._latest_run.wait(_SECONDS_TO_END)

    def change_speed(self, view: SessionView, faster: bool) -> NewSpeed | None:
        current = view.clock.speed if view.clock else None
        speed = max(1.0, next_speed(current or _USUAL_SPEED, faster))
        if view.run and self._latest_run:
            self._latest_run.set_speed(speed)
        clock = Clock(speed)
        return NewSpeed(clock, f"Waits are skipped at {clock}.".replace("at instant", "at once"))

    # What the screen says of it

    @property
    def output(self) -> Iterable[str]:
        return self._latest_run.output if self._latest_run else ()

    @property
    def as_typed(self) -> str:
        return shlex.join(self._program.flags()).removeprefix("-- ")

    def heading(self, view: SessionView) -> Line:
        heading = heading_for_caller(self._program.label, _ROOM_FOR_NAME, view.document.scenario)
        if not self.alteration.changes_anything:
            return heading
        return [("patched: " if self.alteration.program.patched else "overridden: ", "degraded!"), *heading]

    def status(self, view: SessionView) -> Line:
        if line := status_of_run(view):
            return line
        clock = REAL if view.clock == REAL else SKIP
        return status_line(f"{clock} clock ", "starting your program" if view.run else "ready", "dim*")

    def hints(self, view: SessionView, cure: list[Hint], pane: list[Hint]) -> list[Hint]:
        if view.busy:
            first = [Hint("s", "stop"), Hint("< >", "speed", "greater_than_sign")]
        elif self._curing:
            first = [Hint("s", "stop")]
        elif self.alteration.changes_anything:
            first = [Hint("r", "run"), Hint("c", "diff"), Hint("u", "undo"), Hint("X", "as it is")]
        elif view.result.complete:
            first = [Hint("r", "run"), Hint("1", "try a cure")]
        else:
            first = [Hint("r", "run")]
        return [
            *first,
            Hint("o", "output"),
            Hint("/", "find", "slash"),
            Hint("p", "presets"),
            *pane,
            Hint("i", "findings"),
        ]

    def is_moving(self, view: SessionView) -> bool:
        return view.busy

    def invitation(self) -> Line:
        return [("Press r to run", "accent!"), (" your program.", "dim")]

    def remarks(self, view: SessionView) -> list[Line]:
        if self._curing:
            return [[("Trying cures on a copy of your program. ", "accent!"), ("s stops that.", "dim")]]
        if self.alteration.changes_anything:
            return self._about_the_alteration(view.result)
        if self._fitting:
            return [
                [("Running your program a few more times to learn its settings, for a prediction.", "dim")]
            ]
        if twin := self._twin:
            return [
                [
                    ("Predicted by a client of ours with your program's settings: ", "dim"),
                    (f"{twin_in_words(twin.client)}.", "text"),
                ]
            ]
        if not view.busy and not view.result.begun:
            return [[(_BEFORE_FIRST_RUN, "text")]]
        return []

    def _about_the_alteration(self, result: Result) -> list[Line]:
        paragraphs: list[Line] = []
        remedy = self.alteration.remedy
        if remedy and remedy.hunk:
            said = f" {remedy.words}, in a copy of your files. {remedy.assumes}"
            paragraphs.append([(" patched ", "ok*"), (said, "text")])
        if overrides := self._overrides_in_words():
            said = f" {overrides}. Your files are as they were."
            paragraphs.append([(" overridden ", "degraded*"), (said, "text")])
        if result.trace.ended:
            for site in result.facts.sites:
                paragraphs += _about_unheeded(self.alteration.override_at(site), site)
        return paragraphs


def _settings_by_name(sites: Sequence[Site]) -> dict[str, ClientSettings]:
    return {site.name: ClientSettings.seen_at(site) for site in sites}


def _about_unheeded(override: ClientSettings, site: Site) -> list[Line]:
    paragraphs: list[Line] = []
    seen = ClientSettings.seen_at(site).given()
    for name in override.not_in_force_at(site):
        if name in seen:
            said = f"The override had no effect: {site.name} ran with {name} {show_value(name, seen[name])}."
        else:
            said = f"The override may have had no effect: {site.name} showed no {name}."
        paragraphs.append([(said, "error!")])
    return paragraphs
