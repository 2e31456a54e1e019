"""Holds the playground's state, without the screen: the knobs' document, its prediction, and the run.

states.py says how a run comes and goes. All that depends on who makes the calls is asked of the subject.
"""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

from chaosplay.analysis.gates.limits import checks_so_far
from chaosplay.core.clock.spec import INSTANT, Clock
from chaosplay.core.errors import InputError
from chaosplay.engine.model.simulation import Change
from chaosplay.programs.program import Program
from chaosplay.render.text.settings import describe_changes
from chaosplay.render.views.scene import Scene
from chaosplay.results.result import Result
from chaosplay.scenario.document import Document
from chaosplay.ui.playground.applied_cures import AppliedCure, AppliedCures, Reason
from chaosplay.ui.playground.implied_settings import with_implied_settings
from chaosplay.ui.playground.predictor import Predictor
from chaosplay.ui.playground.states import Event, State, after
from chaosplay.ui.playground.subjects.alteration import Alteration
from chaosplay.ui.playground.subjects.our_client import OurClient
from chaosplay.ui.playground.subjects.subject import Launched, Run, SessionView, Subject
from chaosplay.ui.widgets.knob_rows import Parts, changed_paths

_MOST_UNDOS = 200


class _CureToCome(NamedTuple):
    document: Document
    reason: Reason


class _Implied(NamedTuple):
    """Describes the settings that a turn brought along, and holds the document that it led to."""

    document: Document
    description: str


class _BeforeAltering(NamedTuple):
    """Holds what the session held before the user's program was overridden or patched."""

    alteration: Alteration
    result: Result
    pinned: Result | None


def _subject_for(program: Program | None) -> Subject:
    if not program:
        return OurClient()
    # It is imported here, so that the usual first frame does not wait for it.
    from chaosplay.ui.playground.subjects.users_program import UsersProgram

    return UsersProgram(program)


class Session:
    """`poll` takes in what other threads have produced. Only stopping a program blocks, until it ends."""

    def __init__(
        self,
        document: Document,
        clock: str | None = None,
        tier: str | None = None,
        program: Program | None = None,
        subject: Subject | None = None,
    ) -> None:
        """The subject is the one given, or else the program, or else our client."""
        self.subject = subject or _subject_for(program)
        self.clock = Clock.named(clock or "auto")
        """The clock that the user has chosen. None leaves it to the subject."""
        self.tier = tier
        # An unknown tier is refused now, while the command line can still say so.
        document.scenario.gate.on_tier_if_any(tier)
        self.document = document
        self.saved_keys = document.keys
        self.result = self.subject.before_a_run(document)
        self.pinned: Result | None = None
        self.predictor = Predictor()
        self.state = State.IDLE
        self.problem = ""
        """Why the last run or prediction failed, or will be slow, for the screen to take and show."""
        self._history: deque[Document | _BeforeAltering] = deque(maxlen=_MOST_UNDOS)
        self._cures = AppliedCures()
        self._implied: _Implied | None = None
        self._clock_for_this_run: Clock | None = None
        """While a run waits: the clock that it must use, whatever the user has chosen."""
        self._launched: Launched | None = None
        """While a run plays: that run."""
        self._cure_to_come: _CureToCome | None = None
        """While a baseline waits or plays: the cure that follows it."""

    # What there is to show

    @property
    def run(self) -> Run | None:
        return self._launched.run if self._launched else None

    @property
    def busy(self) -> bool:
        return self.state is not State.IDLE

    @property
    def is_under_way(self) -> bool:
        """Says whether a run has got past loading its client, so that a turned knob acts on it."""
        return self.run is not None and self.run.begun

    @property
    def is_paused(self) -> bool:
        return bool(self.run and self.run.pace and self.run.pace.paused)

    @property
    def now(self) -> float:
        if self.run:
            return max(self.run.now(), self.result.trace.now)
        return self.result.trace.now

    @property
    def parts(self) -> Parts:
        return self.subject.parts

    @property
    def marked(self) -> set[str]:
        """Returns the paths of the knobs that differ from the pinned run."""
        if not self.pinned:
            return set()
        return changed_paths(self.pinned.scenario, self.document.scenario)

    @property
    def reason(self) -> Reason | None:
        """Returns the reason for the cure in force, if there is one."""
        cure = self._cures.in_force(self.document)
        return cure.reason if cure else None

    @property
    def is_fixed(self) -> bool:
        """Says whether the scenario's own [fix] is the cure in force."""
        return self.reason is not None and not self.reason.problem

    @property
    def has_unsaved_changes(self) -> bool:
        # The [fix] is in the file already.
        document = self._cures.uncured(self.document) if self.is_fixed else self.document
        return document.keys != self.saved_keys and self.document.is_altered

    @property
    def implied_changes(self) -> str:
        """Describes what the latest turn brought along, while the knobs stand as it left them."""
        if self._implied and self._implied.document is self.document:
            return self._implied.description
        return ""

    def view(self) -> SessionView:
        return SessionView(
            document=self.document,
            uncured=self._cures.uncured(self.document),
            is_cured=self.reason is not None,
            result=self.result,
            pinned=self.pinned,
            run=self.run,
            busy=self.busy,
            is_paused=self.is_paused,
            now=self.now,
            clock=self.clock,
            share_predicted=self.predictor.share_done,
        )

    def scene(self) -> Scene:
        gate = self.document.scenario.gate
        limits = self.subject.limits_to_judge(gate.on_tier(self.tier) if self.tier in gate.tiers else gate)
        now = self.subject.moment_to_draw(self.result, self.now)
        return Scene(self.result, now, self.pinned, limits, checks=checks_so_far(limits, self.result))

    # The subject

    def use(self, program: Program | None) -> None:
        """Puts the program in place of the scenario's client. None goes back to that client."""
        self.close()
        self.subject = _subject_for(program)
        documents = [each for each in self._history if isinstance(each, Document)]
        self._history = deque(documents, maxlen=_MOST_UNDOS)
        self._forget_comparisons()
        self.predict()

    def alter(self, alteration: Alteration) -> None:
        """Overrides or patches the user's program. A run under way begins again, to take it up."""
        present = self.subject.alteration
        if present is None or alteration.program == present.program:
            return
        self._history.append(_BeforeAltering(present, self.result, self.pinned))
        if not alteration.changes_anything and present.remedy:
            self.pinned = None
        self.subject.alteration = alteration
        self._begin_afresh()

    def _undo_alteration(self, before: _BeforeAltering) -> None:
        self.close()
        self.subject.alteration = before.alteration
        self.pinned = before.pinned
        self.predict()
        if before.result.trace.ended:
            self.result = before.result
            self._predict_with_new_client()

    # The knobs

    def open(self, document: Document) -> None:
        self._history.append(self.document)
        self._switch_to(document)

    def _switch_to(self, document: Document) -> None:
        self.close()
        self.document = document
        self._forget_comparisons()
        self.predict()

    def with_implied_settings(self, document: Document) -> Document:
        """Adds what the edited document needs to show something. A run under way keeps its load."""
        if self.run:
            return document
        prediction = self.result.prediction
        longest_call = prediction.max.high if prediction else 0.0
        return with_implied_settings(self.document.scenario, document, longest_call)

    def turn(self, document: Document) -> None:
        """Takes an edit that was made by hand, along with the settings that it implies."""
        completed = self.with_implied_settings(document)
        self.edit(completed)
        if completed is not document:
            self._implied = _Implied(completed, describe_changes(document.scenario, completed.scenario))

    def edit(self, document: Document, label: str = "") -> None:
        """Takes an edit that can be undone. Raises InputError if the run under way cannot take it."""
        previous = self.document
        self._set_knobs(document, label)
        if previous.keys != document.keys:
            self._history.append(previous)

    def undo(self) -> None:
        """Goes back to the knobs before the last turn or cure, or before another scenario was opened."""
        if self.state.has_cure_to_come:
            self.stop()
            return
        if not self._history:
            return
        earlier = self._history[-1]
        if isinstance(earlier, _BeforeAltering):
            self._undo_alteration(earlier)
            self._history.pop()
            return
        cure = self._cures.in_force(self.document)
        if cure and cure.document_before is earlier:
            self._cures.forget_latest()
            self._undo_cure(cure)
        else:
            self._go_back_to(earlier)
        self._history.pop()

    def _undo_cure(self, cure: AppliedCure) -> None:
        if not cure.result_before.trace.ended:
            # It was applied in the middle of a run, like any turn of a knob.
            self._go_back_to(cure.document_before)
            return
        self.close()
        self.document = cure.document_before
        self.result = cure.result_before
        self.pinned = cure.pinned_before
        self._predict_again()

    def _go_back_to(self, document: Document) -> None:
        if document.source == self.document.source:
            self._set_knobs(document)
        else:
            self._switch_to(document)

    def _set_knobs(self, document: Document, label: str = "") -> None:
        before, edited = self.document.scenario, document.scenario
        if before == edited:
            self.document = document
        elif self.run and self.run.begun:
            self.run.change(self.subject.as_modelled(edited), label or describe_changes(before, edited))
            self.document = document
        else:
            self.document = document
            self._begin_afresh()

    def _begin_afresh(self) -> None:
        """Predicts the knobs as they now stand, and asks again for the run that was asked for, if any."""
        was_busy = self.busy
        if was_busy:
            self._abandon_run()
        self.predict()
        if was_busy:
            self._fire(Event.START)

    # Cures

    def cure(self, document: Document, reason: Reason) -> None:
        """Pins a whole run of the knobs as they stand, and plays the cured document beside it."""
        result = self.result
        if result.trace.ended and result.prediction and (result.complete or result.endless):
            self._play_cured(document, reason)
        elif result.endless:
            # There will never be a whole run to compare with, so the cure joins this one.
            self._remember_cure(document, reason)
            self.edit(document, reason.change)
        else:
            self._cure_to_come = _CureToCome(document, reason)
            self._ask_for_run(Event.START_BASELINE, INSTANT)

    def apply_fix(self) -> None:
        """Applies the scenario's own [fix] as a cure. Raises InputError if there is nothing to apply."""
        document = self.document
        if not document.has_fix:
            raise InputError("This scenario has no [fix]. After a run, a digit applies a cure.")
        fixed = document.fixed()
        if fixed.scenario == document.scenario:
            raise InputError("The knobs already stand as the fix would set them.")
        changes = describe_changes(document.scenario, fixed.scenario)
        self.cure(fixed, Reason(f"The fix: {changes}", "", document.fix_note))

    def _remember_cure(self, document: Document, reason: Reason) -> None:
        self._cures.add(AppliedCure(document.scenario, reason, self.document, self.result, self.pinned))

    def _play_cured(self, document: Document, reason: Reason) -> None:
        self._remember_cure(document, reason)
        self.pinned = self.result
        self.edit(document)
        self.start()

    def _forget_comparisons(self) -> None:
        self.pinned = None
        self._cures = AppliedCures()

    # The run

    def start(self) -> None:
        self._ask_for_run(Event.START, None)

    def stop(self) -> None:
        if not self.busy:
            self.subject.stop_work()
        self._fire(Event.STOP)
        if self.run:
            self.run.stop()

    def close(self) -> None:
        self._abandon_run()
        self.predictor.cancel()

    def poll(self) -> None:
        self._take_prediction()
        if self.state.is_waiting:
            self._launch_if_ready()
        if self._launched:
            self._follow_run(self._launched)
        self._take_subjects_news()

    def _fire(self, event: Event) -> None:
        self.state = after(self.state, event)

    def _ask_for_run(self, event: Event, clock: Clock | None) -> None:
        self._abandon_run()
        result = self.result
        is_about_these_knobs = result.scenario == self.document.scenario and not result.trace.changes
        if self.subject.reuses_prediction and is_about_these_knobs and not result.endless:
            self.result = Result(result.scenario, prediction=result.prediction, name=self.document.name)
        else:
            self.predict()
        self._clock_for_this_run = clock
        self._fire(event)
        self.poll()

    def _launch_if_ready(self) -> None:
        clock = self._clock_for_this_run or self.clock
        try:
            self._launched = self.subject.launch(self.document.scenario, self.result.prediction, clock)
        except InputError as error:
            self.problem = str(error)
            self._fire(Event.REFUSE)
            return
        if self._launched:
            self.problem = self._launched.notice
            self._fire(Event.LAUNCH)

    def _follow_run(self, launched: Launched) -> None:
        # This is read first, so that no event can arrive between the last catching up and the end.
        is_done = launched.run.done
        self.result = launched.catch_up(self.result)
        if self.subject.is_predicted:
            self._keep_prediction_current()
        if is_done:
            self._end_run(launched.run)

    def _end_run(self, run: Run) -> None:
        cure = self._cure_to_come if self.state.has_cure_to_come else None
        self._launched = None
        self._fire(Event.END)
        if run.error:
            self.problem = str(run.error)
            self.predict()
        elif not self.result.begun:
            self.predict()
        elif cure and self.result.complete:
            self._play_cured(cure.document, cure.reason)

    def _abandon_run(self) -> None:
        if self.run:
            self.run.stop()
        self.subject.stop_work()
        self._launched = None
        self._fire(Event.ABANDON)

    def _take_subjects_news(self) -> None:
        news = self.subject.poll(self.view())
        if news.problem:
            self.problem = news.problem
        if news.document:
            self.document = news.document
        if news.has_new_client:
            self._predict_with_new_client()
        if news.cure:
            before = self.result
            self.alter(news.cure)
            self.pinned = before
            self.start()

    # The prediction

    def predict(self) -> None:
        """Forgets the last run, and predicts the knobs as they stand."""
        self.result = self.subject.before_a_run(self.document)
        self.predictor.reset_outlook()
        self._predict_again()

    def _predict_again(self) -> None:
        if self.subject.is_predicted:
            self.predictor.predict(self.result)

    def _predict_with_new_client(self) -> None:
        modelled = self.subject.as_modelled
        changes = [Change(at, modelled(scenario)) for at, scenario in self.result.changes]
        self.result = replace(self.result, scenario=modelled(self.result.scenario), changes=changes)
        self._predict_again()

    def _take_prediction(self) -> None:
        job = self.predictor.job
        if job and job.error:
            self.problem = str(job.error)
            self.predictor.cancel()
            if self.state.is_waiting:
                self._fire(Event.REFUSE)
        elif job and job.latest:
            self.result = replace(self.result, prediction=job.latest)

    def _keep_prediction_current(self) -> None:
        result = self.result
        if self.predictor.should_look_further(result, self.now):
            self.predictor.look_further(result)
        elif not self.predictor.covers_every_change(result):
            # The old prediction stays in view meanwhile, but nothing may be judged by it.
            if result.prediction:
                self.result = replace(result, prediction=replace(result.prediction, settled=False))
            self.predictor.predict(self.result)
