"""Saved runs: the JSON of `run --json`, written and read back."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from chaosplay.core.clock.spec import Clock
from chaosplay.core.errors import InputError
from chaosplay.core.files import read_text
from chaosplay.core.keys.table import written
from chaosplay.core.trace import codec
from chaosplay.core.trace.events import BreakerChanged
from chaosplay.core.trace.stats import PERCENTILES, Totals
from chaosplay.core.trace.trace import Trace
from chaosplay.engine.model.prediction import COUNTS, Prediction, Range
from chaosplay.engine.model.worst_case import WorstCase
from chaosplay.programs.observed import Observed
from chaosplay.results.result import Conditions, Result, changes_in
from chaosplay.scenario.document import checked
from chaosplay.scenario.schema import VERSION

MAX_SAVED_BYTES = 512 * 1024 * 1024

Amount = Annotated[int | float, Field(ge=0, lt=1e15)]


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class _Range(_Part):
    low: Amount
    high: Amount


class _Duration(_Range):
    call: int


class _Prediction(_Part):
    exact: bool
    runs: int
    worst_case: WorstCase
    durations: list[_Duration]
    events: list[dict[str, Any]]

    def restored(self, data: dict[str, Any]) -> Prediction:
        found = {
            name: _Range.model_validate(data.get(name))
            for name in (*COUNTS, *PERCENTILES, *data.keys() & {"cost"})
        }
        parts: dict[str, Any] = {name: Range(each.low, each.high) for name, each in found.items()}
        parts["durations"] = {each.call: Range(each.low, each.high) for each in self.durations}
        timeline = Trace(codec.decode(self.events))
        return Prediction(
            self.exact,
            self.runs,
            worst_case=self.worst_case,
            timeline=timeline,
            calls=len(timeline.calls),
            **parts,
        )


class _Summary(_Part):
    cold_start: Amount | None


class _Run(_Part):
    name: str
    clock: str
    function: str | None
    stated_timeout: Amount | Literal["none"] | None
    versions: dict[str, str]
    scenario: dict[str, Any]
    summary: _Summary
    worst_lag: Amount | None
    slowed: bool
    prediction: _Prediction | None
    events: list[dict[str, Any]]
    forgotten: Totals | None
    program: Observed | None = None


def run_to_dict(result: Result, findings: Iterable[Any]) -> dict[str, Any]:
    """Returns the JSON of `run --json`, which is also a saved run."""
    trace, conditions = result.trace, result.conditions
    return {
        "version": VERSION,
        "name": result.name,
        "clock": str(conditions.clock),
        "stated_timeout": written(conditions.stated_timeout),
        **{name: getattr(conditions, name) for name in ("function", "versions", "worst_lag", "slowed")},
        "program": conditions.program.to_dict() if conditions.program else None,
        "scenario": result.scenario.to_dict(),
        "stopped": not result.complete,
        "summary": asdict(result.summary),
        **{name: getattr(result, name) for name in ("agrees", "misses", "slack", "cautions")},
        "findings": [finding.to_dict() for finding in findings],
        "calls": [call.to_dict() for call in result.calls],
        "breaker": [_breaker_change_to_dict(change) for change in trace.breaker],
        "changes": [{"at": change.at, "label": change.label} for change in trace.changes],
        "prediction": _prediction_to_dict(result.prediction) if result.prediction else None,
        "events": codec.encode(trace.events),
        "forgotten": trace.forgotten_totals(),
    }


def _breaker_change_to_dict(change: BreakerChanged) -> dict[str, Any]:
    """Leaves out the first replica's number, so that one process reads as in the first release."""
    return change._asdict() if change.replica else {"at": change.at, "state": change.state}


def _prediction_to_dict(prediction: Prediction) -> dict[str, Any]:
    return {
        **prediction.to_dict(),
        "durations": [{"call": call, **span._asdict()} for call, span in prediction.durations.items()],
        "events": codec.encode(prediction.timeline.events),
    }


def to_json(data: object) -> str:
    """Writes ASCII, so that it survives any locale. Each item of a long list takes one line."""
    return _laid_out(data, "") + "\n"


def _laid_out(data: object, indent: str) -> str:
    deeper = indent + "  "
    if isinstance(data, dict) and any(isinstance(value, dict | list) and value for value in data.values()):
        lines = [f"{deeper}{json.dumps(key)}: {_laid_out(value, deeper)}" for key, value in data.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(data, list) and data and isinstance(data[0], dict):
        return (
            "[\n" + ",\n".join(deeper + json.dumps(item, allow_nan=False) for item in data) + f"\n{indent}]"
        )
    return json.dumps(data, allow_nan=False)


def read_versioned(path: Path, what: str) -> dict[str, Any]:
    try:
        data = json.loads(read_text(path, MAX_SAVED_BYTES))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not {what}, or a damaged one: the JSON is not valid ({error}).") from None
    version = data.get("version") if isinstance(data, dict) else None
    if not isinstance(data, dict) or type(version) is not int or version < 1:
        raise InputError(f"{path}: not {what}: it has no version number.")
    if version > VERSION:
        raise InputError(
            f"{path}: its version is newer than this chaosplay reads ({VERSION}). Upgrade chaosplay."
        )
    return data


def load_run(path: Path) -> Result:
    data = read_versioned(path, "a saved run")
    if "events" not in data:
        raise InputError(f"{path}: not a saved run: it has no events. Save one with `chaosplay run --json`.")
    return run_from_dict(data, path)


def run_from_dict(data: dict[str, Any], path: Path) -> Result:
    """Reads back what `run_to_dict` gave. An error names `path` as the file that held it."""
    try:
        run = _Run.model_validate(data)
        trace = Trace(codec.decode(run.events))
        conditions = Conditions(
            clock=Clock.named(run.clock),
            cold_start=run.summary.cold_start,
            worst_lag=run.worst_lag,
            slowed=run.slowed,
            versions=run.versions,
            function=run.function,
            stated_timeout=math.inf if run.stated_timeout == "none" else run.stated_timeout,
            program=run.program,
        )
        prediction = run.prediction.restored(data["prediction"]) if run.prediction else None
        scenario = checked(run.scenario, under="scenario.")
        result = Result(scenario, trace, prediction, run.name, conditions, changes_in(trace))
        if run.forgotten:
            result.trace.restore(run.forgotten)
        if not (trace.ended and result.summary):
            raise ValueError("its events stop before the run's end")
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(f"{path}: a damaged run: {where}: {problem['msg'].lower()}.") from None
    except (LookupError, ArithmeticError):
        raise InputError(f"{path}: a damaged run: its events do not fit together.") from None
    except ValueError as error:
        raise InputError(f"{path}: a damaged run: {str(error).rstrip('.')}.") from None
    return result
