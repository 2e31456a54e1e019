"""Tuning, with its progress and its result."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from chaosplay.advice.tune import Tuning, tune
from chaosplay.jobs import Job
from chaosplay.render.cells import Line, progress_line, wrapped
from chaosplay.render.tuning import tuning_lines
from chaosplay.scenario.document import Document
from chaosplay.ui.widgets.dialogs import TextDialog


class TuneDialog(TextDialog):
    """Dismissed with True when the user takes the winner."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,a", "apply", "Apply the winner")]

    def __init__(self, document: Document, tier: str | None) -> None:
        super().__init__("What should I set?", self._lines, "enter apply the winner")
        self.job: Job[Tuning] = Job(lambda job: tune(document, tier, job.report))

    def on_mount(self) -> None:
        self._ticker = self.set_interval(0.1, self._tick)

    def on_unmount(self) -> None:
        self.job.cancel()

    def _tick(self) -> None:
        if self.job.done.is_set():
            self._ticker.stop()
        self.fill()

    def _lines(self, width: int) -> list[Line]:
        if self.job.latest:
            return tuning_lines(self.job.latest, width)
        if self.job.error:
            return wrapped([(str(self.job.error), "degraded")], width)
        stage, share = self.job.progress
        doing = "Confirming with the real client…" if stage == "confirming" else "Searching on the model…"
        return [[(doing, "text")], progress_line(share, width)]

    def action_apply(self) -> None:
        if self.job.done.is_set():
            self.finish(True)
