"""Runs the model off the screen's thread."""

import threading
from collections.abc import Callable, Sequence

from chaosplay.model.prediction import Prediction
from chaosplay.model.predictor import predict
from chaosplay.model.simulation import Cancelled, Change
from chaosplay.scenario.schema import Scenario


class Forecaster:
    """Each request cancels the one before it."""

    def __init__(self, wake: Callable[[], object]) -> None:
        self.progress = 1.0
        self._wake = wake
        self._wanted = object()
        self._published = threading.Event()
        self._ready: tuple[object, Prediction | Exception] | None = None

    def request(self, scenario: Scenario, changes: Sequence[Change] = ()) -> None:
        token = self._wanted = object()
        self.progress = 0.0
        self._published.clear()

        def on_progress(share: float) -> None:
            if self._wanted is not token:
                raise Cancelled
            self.progress = share

        def publish(outcome: Prediction | Exception) -> None:
            if self._wanted is token:
                self._ready = token, outcome
                self._published.set()
                self._wake()

        def work() -> None:
            try:
                publish(
                    predict(scenario, changes, on_estimate=publish, on_progress=on_progress, share_cpu=True)
                )
            except Cancelled:
                pass
            except Exception as error:
                publish(error)

        threading.Thread(target=work, name="chaosplay-model", daemon=True).start()

    def wait(self, timeout: float) -> None:
        """For the first result of the latest request."""
        self._published.wait(timeout)

    def cancel(self) -> None:
        self._wanted = object()

    def latest(self) -> Prediction | Exception | None:
        ready = self._ready
        return ready[1] if ready and ready[0] is self._wanted else None
