"""Tuning, with its progress and its result."""

import threading
from typing import ClassVar

from textual.binding import Binding, BindingType

from chaosplay.errors import InputError
from chaosplay.model.simulation import Cancelled
from chaosplay.report.draw.cells import Line, wrapped
from chaosplay.report.draw.verdicts import tuning_lines
from chaosplay.report.tune import Tuning, tune
from chaosplay.scenario.document import Document
from chaosplay.ui.dialogs import Sheet


class TuneSheet(Sheet):
    """Dismissed with True when the user takes the winner."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,a", "apply", "Apply the winner")]

    def __init__(self, document: Document, tier: str | None) -> None:
        super().__init__("What should I set?", self._lines, "enter apply the winner")
        self.tuning: Tuning | None = None
        self._problem, self._stage, self._share, self._left = "", "searching", 0.0, False
        self._thread = threading.Thread(
            target=self._search, args=(document, tier), name="chaosplay-tune", daemon=True
        )

    def on_mount(self) -> None:
        self._thread.start()
        self._ticker = self.set_interval(0.1, self._tick)

    def on_unmount(self) -> None:
        self._left = True

    def _tick(self) -> None:
        if not self._thread.is_alive():
            self._ticker.stop()
        self.fill()

    def _search(self, document: Document, tier: str | None) -> None:
        def progress(stage: str, share: float) -> None:
            if self._left:
                raise Cancelled
            self._stage, self._share = stage, share

        try:
            self.tuning = tune(document, tier, progress)
        except Cancelled:
            pass
        except InputError as error:
            self._problem = str(error)

    def _lines(self, width: int) -> list[Line]:
        if self.tuning:
            return tuning_lines(self.tuning, width)
        if self._problem:
            return wrapped([(self._problem, "degraded")], width)
        done = round(self._share * width)
        doing = (
            "Searching on the model…" if self._stage == "searching" else "Confirming with the real client…"
        )
        return [[(doing, "text")], [("━" * done, "accent"), ("─" * (width - done), "faint")]]

    def action_apply(self) -> None:
        if self.tuning or self._problem:
            self.finish(bool(self.tuning and self.tuning.winner))
