"""The playground: knobs, a live timeline, and the prediction beside it."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from textual import on
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from chaosplay.clock.spec import INSTANT, REAL, Clock
from chaosplay.errors import InputError
from chaosplay.jobs import Job
from chaosplay.live.preload import preload
from chaosplay.render import story
from chaosplay.render.cells import Line
from chaosplay.render.scene import Scene
from chaosplay.render.settings import describe_changes
from chaosplay.results.result import Result
from chaosplay.scenario.catalogue import catalogue
from chaosplay.scenario.client import Client
from chaosplay.scenario.document import Document
from chaosplay.text import percent, seconds
from chaosplay.ui.playground.file_actions import FileActions
from chaosplay.ui.playground.session import Session, next_speed
from chaosplay.ui.widgets import quick_edits
from chaosplay.ui.widgets.bars import Hint
from chaosplay.ui.widgets.dialogs import Choice, Prompt
from chaosplay.ui.widgets.knobs import Knobs
from chaosplay.ui.widgets.run_screen import RunScreen

# Long enough for the first frame and its prediction to be out before the libraries take the CPU.
_PRELOAD_AFTER = 0.3
_PREDICTION_PATIENCE = 0.015


class Playground(RunScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "Run"),
        Binding("s", "stop", "Stop"),
        Binding("space", "pause", "Pause or resume"),
        Binding("greater_than_sign", "speed(True)", "Faster"),
        Binding("less_than_sign", "speed(False)", "Slower"),
        Binding("l", "clock", "Choose the clock: auto, real, instant"),
        Binding("u", "undo", "Undo a turn, or the opening of a scenario"),
        Binding("p", "presets", "Pick a preset"),
        Binding("f", "fix", "Apply the fix and compare; or undo it"),
        Binding("P", "pin", "Pin this run, to compare with the next"),
        Binding("z", "freeze", "Freeze or mend the provider, mid-run"),
        Binding("b", "breaker", "Switch the breaker on or off"),
        Binding("e", "endless", "Keep the load going until stopped"),
        Binding("t", "tune", "Tune: find settings that meet the gate"),
        Binding("c", "code", "Show this client as plain Python"),
        Binding("equals_sign", "set_key", "Set any key, as --set does"),
        Binding("o", "open", "Open a scenario file"),
        Binding("w,ctrl+s", "save", "Save the knobs as a file"),
        Binding("W", "save_run", "Save the run, for replay"),
        Binding("k", "hide_knobs", "Hide or show the knobs"),
    ]

    class Predicted(Message):
        pass

    def __init__(self, session: Session, can_leave: bool = False) -> None:
        super().__init__()
        self.session, self._can_leave = session, can_leave
        self.knobs = Knobs(session)
        self.files = FileActions(self, session, self.open)
        self._unfixed: Document | None = None
        self._held: Scene | None = None
        self._last_seen: object = None
        self._frames = 0

    def side_panes(self) -> Sequence[Widget]:
        return (self.knobs,)

    def on_mount(self) -> None:
        self.session.wake = lambda: self.post_message(self.Predicted())
        self.session.predict()
        self.knobs.focus()
        self.set_interval(0.5, self.files.reload_if_edited)
        self.set_timer(_PRELOAD_AFTER, self._preload)

    def on_unmount(self) -> None:
        self.session.close()

    def _preload(self) -> None:
        agent = Client.model_validate(
            {"library": "langchain", "layers": [{"kind": "retry", "via": "middleware"}]}
        )
        # A library that fails to load is reported by the run that needs it.
        Job(lambda job: preload([self.session.document.scenario.client, agent]))

    def scene(self) -> Scene:
        return self._held or self.session.scene()

    def may_advise(self) -> bool:
        """The prediction comes first, and a run on the real clock must have the CPU to itself."""
        run, prediction = self.session.run, self.session.result.prediction
        return bool(prediction and prediction.settled) and not (run and run.clock.is_real)

    def poll(self) -> bool:
        session = self.session
        session.poll()
        if session.problem:
            problem, session.problem = session.problem, ""
            self.say(problem, "error!")
        prediction = session.result.prediction
        seen = session.result.trace, id(prediction), session.busy, session.document
        changed, self._last_seen = seen != self._last_seen, seen
        if changed:
            self.knobs.redraw()
        pace = session.run.pace if session.run else None
        if pace and not changed and not pace.paused and (pace.slowing or pace.speed == math.inf):
            # Painting takes the interpreter from a run that is short of CPU.
            self._frames += 1
            return self._frames % 3 == 0
        return changed or session.busy or not (prediction and prediction.settled)

    @on(Predicted)
    def _predicted(self) -> None:
        if self.poll():
            self.redraw(knobs=False)

    @on(Knobs.Turned)
    def _turned(self) -> None:
        self._message = [], 0.0
        # A small prediction takes a few milliseconds. Waiting for it paints one frame and not two, and
        # flashes no empty timeline.
        if self.session.predictor:
            self.session.predictor.has_news.wait(_PREDICTION_PATIENCE)
        self.poll()
        if self.session.result.prediction:
            self.redraw(knobs=False)

    def status(self) -> Line:
        session = self.session
        run, result = session.run, session.result
        if run and run.begun:
            paused = self._held is not None or bool(run.pace and run.pace.paused)
            slowed = " (slowed: CPU)" if run.pace and run.pace.slowing else ""
            state = ("paused", "degraded*") if paused else ("running", "accent*")
            clock = f"{run.clock} clock{slowed} · {self.scene().now:.1f} s "
        elif result.trace.ended:
            state = ("done", "text*") if result.complete else ("stopped", "degraded*")
            clock = f"{result.conditions.clock} clock · {seconds(result.trace.now)} "
        else:
            settled = result.prediction and result.prediction.settled
            predicting = (
                f"predicting {percent(round(session.predictor.progress[1] if session.predictor else 0, 1))}"
            )
            state = "loading clients" if run else "ready" if settled else predicting, "dim*"
            clock = f"{'' if session.clock else 'auto: '}{session.next_clock()} clock " * bool(
                result.prediction
            )
        return [(clock, "dim"), (f" {state[0]} ", state[1])]

    def sentence(self) -> Line:
        session = self.session
        result = self.scene().result
        if result.trace.ended:
            changes = describe_changes(session.pinned.scenario, result.scenario) if session.pinned else ""
            fix = f"{'Fix' if self._unfixed else 'Changed'}: {changes}. " if changes else ""
            cautions = [(f" {caution}", "degraded") for caution in result.cautions]
            note = f" {session.document.fix_note}" if self._unfixed else ""
            return [(fix, "ok!"), *super().sentence(), *cautions, (note, "text")]
        note = session.document.fix_note if self._unfixed else session.document.scenario.note
        # A note describes its scenario as it was written.
        if result.trace.changes:
            note = story.state_of_play(result)
        elif not self._unfixed and (session.document.is_altered or not note):
            expected = result.prediction.timeline if result.prediction and result.prediction.runs else None
            note = (
                f"In the model, {story.what_happened(Result(result.scenario, expected))}" if expected else ""
            )
        return [("" if session.busy else "Press r to run. ", "accent!"), (note, "text")]

    def hints(self) -> Sequence[Hint]:
        session, crowd = self.session, self.timeline.crowd
        if self.knobs.typing is not None:
            return Hint("enter", "set"), Hint("esc", "cancel", "escape")
        opens = Hint("enter", "these calls" if crowd else "details")
        pane = [Hint("← →", "turn", "right") if self.knobs.has_focus else opens]
        if self.size.width < 100:
            pane.append(Hint("k", "knobs" if self.has_class("-no-knobs") else "wider"))
        pane.append(Hint("tab", "timeline" if self.knobs.has_focus else "knobs"))
        if session.busy:
            frozen = quick_edits.frozen_rule(session.document, session.now) is not None
            hints = [Hint("s", "stop"), Hint("space", "pause"), Hint("< >", "speed", "greater_than_sign")]
            hints += [Hint("z", "mend" if frozen else "freeze"), Hint("b", "breaker")]
            return [*hints, *pane, Hint("e", "endless")]
        hints = [Hint("r", "run"), Hint("p", "presets")]
        hints += [Hint("f", "unfix" if self._unfixed else "fix")] * session.document.has_fix
        hints += [Hint("t", "tune")] * bool(session.document.scenario.gate.given())
        hints += [Hint("esc", "talk", "escape")] * self._can_leave
        hints += [*pane, Hint("c", "code"), Hint("P", "unpin" if session.pinned else "pin")]
        return [*hints, Hint("w", "save"), Hint("^p", "palette", "ctrl+p")]

    def open(self, document: Document) -> None:
        self.session.open(document)
        self._unfixed = self._held = None
        self.knobs.reset()
        self.timeline.reset()
        self.say("")

    def leave(self) -> None:
        if self._can_leave:
            self.dismiss()

    def action_run(self) -> None:
        self._held = None
        self.session.start()
        self.say("")

    def action_stop(self) -> None:
        self._held = None
        self.session.stop()
        self.say("")

    def action_pause(self) -> None:
        run = self.session.run
        if self._held:
            self._held = None
            self.say("")
        elif run and run.pace:
            run.pace.adjust(paused=not run.pace.paused)
            self.say("")
        elif run:
            self._held = self.session.scene().frozen()
            self.say("The picture is held. On the real clock the run itself goes on; space catches up.")

    def action_speed(self, faster: bool) -> None:
        session = self.session
        pace = session.run.pace if session.run else None
        speed = next_speed(pace.speed if pace else session.next_clock().speed or 1.0, faster)
        if speed == math.inf and session.result.endless:
            return
        session.clock = Clock(speed)
        if pace:
            pace.adjust(speed=speed)
            self.say("")
        elif session.document.scenario.client.sync:
            self.say("Blocking clients follow the real clock only.")
        else:
            why = "The real clock has one speed. " if session.busy else ""
            self.say(f"{why}The next run uses the {session.clock} clock.")

    def action_clock(self) -> None:
        following = {None: REAL, REAL: INSTANT}
        self.session.clock = following.get(self.session.clock)
        self.say(f"The next run uses the {self.session.clock or 'auto'} clock.")

    def action_fix(self) -> None:
        session = self.session
        if self._unfixed:
            self.open(self._unfixed)
        elif not session.document.has_fix:
            self.say("This scenario has no [fix]. Pin a run with P, turn a knob, and run again to compare.")
        else:
            try:
                unfixed, fixed = session.document, session.document.fixed()
                if fixed.scenario == unfixed.scenario:
                    raise InputError("The knobs already stand as the fix would set them.")
                session.compare_with(fixed)
            except InputError as error:
                self.say(str(error), "error!")
                return
            self._unfixed, self._held = unfixed, None
            self.say("")

    def action_pin(self) -> None:
        session = self.session
        if session.pinned:
            session.pinned = None
            self.say("")
        elif session.result.trace.ended:
            session.pinned = session.result
            session.predict()
            self.say("Pinned. Turn a knob and press r: both runs will share one axis.")
        else:
            self.say("There is no finished run to pin. Press r first.")

    def action_freeze(self) -> None:
        session = self.session
        if session.run and session.run.begun:
            self.change(lambda: session.edit(*quick_edits.toggle_freeze(session.document, session.now)))
        else:
            self.say("z freezes the provider during a run. Press r first; e keeps a run with a rate going.")

    def action_breaker(self) -> None:
        self.change(lambda: self.session.edit(quick_edits.toggle_breaker(self.session.document)))

    def action_endless(self) -> None:
        session = self.session
        self.change(lambda: session.edit(quick_edits.toggle_endless(session.document, session.now)))

    def action_undo(self) -> None:
        self._unfixed = None
        self.change(self.session.undo)

    def action_tune(self) -> None:
        from chaosplay.ui.playground.tune_dialog import TuneDialog

        document = self.session.document
        if not document.scenario.gate.given():
            self.say("Tuning needs a limit to meet. Press a for all knobs, and set one under Gate.")
            return
        self.action_stop()
        sheet = TuneDialog(document, self.session.tier)

        def apply(taken: bool | None) -> None:
            if taken and (tuning := sheet.job.latest) and tuning.winner:
                self.session.compare_with(document.adjusted(tuning.winner.proposal.edits))

        self.app.push_screen(sheet, apply)

    def action_code(self) -> None:
        from chaosplay.ui.widgets.code_dialog import CodeDialog

        self.app.push_screen(CodeDialog(self.session.document))

    def action_presets(self) -> None:
        self.files.pick_preset()

    def action_open(self) -> None:
        self.files.ask_to_open()

    def action_save(self) -> None:
        self.files.ask_to_save()

    def action_save_run(self) -> None:
        self.files.ask_to_save_run()

    def action_set_key(self) -> None:
        def accept(assignment: str) -> None:
            self.session.edit(self.session.document.adjusted([assignment]))

        self.app.push_screen(Prompt("Set a key", "", accept, "KEY=VALUE, such as gate.tiers.ci.p95=8s."))

    def further_actions(self) -> dict[Choice, Callable[[], None]]:
        return {
            Choice(f"Preset: {each.name}", each.title, each.note): partial(self.files.open_preset, each.name)
            for each in catalogue()
        }
