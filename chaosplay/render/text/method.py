"""The line that says how a run's figures came about."""

from chaosplay.core.clock.spec import INSTANT
from chaosplay.core.text import seconds
from chaosplay.engine.model.prediction import Prediction
from chaosplay.results.result import Result


def method(result: Result) -> str:
    """Says in one line how the figures came about."""
    prediction, conditions = result.prediction, result.conditions
    parts = []
    if result.agrees is not None:
        parts.append(
            "The run agrees with the prediction" if result.agrees else "The run MISSED the prediction"
        )
    if prediction:
        parts.append(_how_predicted(prediction))
    if conditions.clock:
        slack = f", allowing {seconds(result.slack)} for CPU time" if result.slack and prediction else ""
        skips = " (waits are skipped)" if conditions.clock == INSTANT else ""
        parts.append(f"{conditions.clock} clock{skips}{slack}")
    if conditions.worst_lag is not None:
        parts.append(f"timers ran up to {seconds(conditions.worst_lag)} late")
    parts.append(f"seed {result.scenario.seed}")
    if conditions.cold_start:
        parts.append(f"start-up took {seconds(conditions.cold_start)}, not counted")
    if measured := _what_was_measured(result):
        parts.append(measured)
    return " · ".join(parts)


def _how_predicted(prediction: Prediction) -> str:
    if prediction.exact:
        return "the predicted ranges cover all jitter"
    if prediction.runs > 1:
        return f"sampled from {prediction.runs} predicted runs"
    return "one predicted run, with no jitter"


def _what_was_measured(result: Result) -> str | None:
    conditions = result.conditions
    library = result.scenario.client.profile.package
    if result.facts.name and not result.prediction:
        return f"measured with {result.facts.name}"
    if function := result.facts.described_function:
        return f"measured with {function}; the client above is what the prediction was told"
    if library in conditions.versions and not result.has_no_prediction:
        return f"{library} {conditions.versions[library]}"
    return None
