"""What a server's requests say about the client behind them."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from chaosplay.report import versions
from chaosplay.report.result import Result
from chaosplay.scenario.client import Client
from chaosplay.scenario.layers import Retry
from chaosplay.scenario.schema import VERSION
from chaosplay.text import plural, seconds
from chaosplay.trace.inference import SeenRequest, inferred_events
from chaosplay.trace.trace import Trace

if TYPE_CHECKING:
    from chaosplay.live.service import Snapshot


class Appearance:
    """The timeout and retries that a client appears to have. Only retries that it used are seen."""

    def __init__(self, requests: list[SeenRequest], trace: Trace) -> None:
        from_sdk = [request for request in requests if request.retry_count is not None]
        stated = [request.timeout for request in requests if request.timeout]
        waited = sorted(
            (request.end or 0) - request.start
            for request in requests
            if request.abandoned and not request.status
        )
        self.is_sdk = bool(from_sdk)
        self.has_no_timeout = any(request.from_python_sdk and not request.timeout for request in requests)
        self.timeout = max(stated) if stated else round(waited[len(waited) // 2], 2) if waited else None
        self.timeout_stated = bool(stated)
        self.sdk_retries = max((request.retry_count or 0 for request in from_sdk), default=0)
        outer = (sum(wait.layer == "outer" for wait in call.backoffs) for call in trace.in_order)
        self.outer_retries = max(outer, default=0)
        lasts = (call.attempts[-1] for call in trace.in_order if call.outcome == "error")
        # A failure that any retry layer would have retried, had it a retry left.
        self.retries_ran_out = any(
            (last.status is None or last.status >= 500) and not last.headers for last in lasts
        )

    def as_client(self) -> Client:
        timeout = float("inf") if self.has_no_timeout else self.timeout
        retries = min(self.outer_retries, 1000)
        layers = (Retry.model_validate({"kind": "retry", "retries": retries}),) if retries else ()
        plain = Client.model_validate({"library": "openai" if self.is_sdk else "httpx"})
        return plain.model_copy(
            update={"timeout": timeout, "max_retries": self.sdk_retries, "layers": layers}
        )

    def __str__(self) -> str:
        if self.has_no_timeout or self.timeout is None:
            timeout = "no timeout (its SDK states none)" if self.has_no_timeout else "timeout unknown"
        else:
            source = "from its header" if self.timeout_stated else "inferred from when it left"
            timeout = f"timeout {seconds(self.timeout)} ({source})"
        parts = [timeout]
        if self.sdk_retries:
            parts.append(f"at least {plural(self.sdk_retries, 'SDK retry', 'SDK retries')}")
        if self.outer_retries:
            parts.append(f"{plural(self.outer_retries, 'outer retry', 'outer retries')} (inferred)")
        return ", ".join(parts if parts[1:] else [timeout, "no retry seen"])


def served_result(snapshot: "Snapshot", name: str = "") -> tuple[Result, Appearance]:
    trace = Trace(inferred_events(snapshot.requests, snapshot.events))
    appearance = Appearance(snapshot.requests, trace)
    scenario = snapshot.scenario.model_copy(update={"client": appearance.as_client()})
    return Result(
        scenario,
        trace,
        None,
        name,
        "real",
        versions=versions.installed(),
        inferred=True,
        retries_ran_out=appearance.retries_ran_out,
    ), appearance


def describe(snapshot: "Snapshot") -> dict[str, Any]:
    """The JSON of the control API's trace."""
    result, appearance = served_result(snapshot)
    return {
        "version": VERSION,
        "inferred": True,
        "total_requests": snapshot.total,
        "summary": asdict(result.summary),
        "client": {name: getattr(appearance, name) for name in ("timeout", "sdk_retries", "outer_retries")},
        "findings": [asdict(finding) for finding in result.findings],
        "requests": [request.to_dict() for request in snapshot.requests],
        "calls": [call.to_dict() for call in result.calls],
    }


def log_line(request: SeenRequest) -> str:
    retry = f"  retry {request.retry_count}" if request.retry_count else ""
    fault = f"  ({request.fault})" if request.fault else ""
    took = (request.end or 0) - request.start
    return (
        f"{request.start:9.3f}s  #{request.number} {request.api}  {request.result}  {took:.3f}s{retry}{fault}"
    )
