"""Descriptions of a client, all built from the same phrases for its timeout, retries and layers."""

import math

from chaosplay.core.text import exact_seconds, plural, seconds
from chaosplay.render.text.settings import show_value
from chaosplay.results.facts import ClientFacts
from chaosplay.results.inferred import InferredClient
from chaosplay.scenario.client import Client
from chaosplay.scenario.layers.layer import Layer
from chaosplay.scenario.schema import Scenario

_RETRIED_ON = {"timeouts": " on timeouts", "transient": " on transient errors"}
_MOST_MODELS = 3
# Nobody expects a library to obey a longer Retry-After than this.
_LONG_RETRY_AFTER = 3600


def _timeout(limit: float) -> str:
    return "no timeout" if limit == math.inf else f"timeout {exact_seconds(limit)}"


def _retries(count: int, whose: str = "") -> str:
    """Returns "2 retries" or, if told whose they are, "2 SDK retries"."""
    return plural(count, f"{whose} retry".lstrip(), f"{whose} retries".lstrip())


def _inside(layer: Layer) -> str:
    return f"inside {layer.label()}"


def client_phrase(scenario: Scenario) -> str:
    """Describes a scenario's client as it is configured, for the heading of a run."""
    client = scenario.client
    parts = [client.profile.label]
    if client.sync:
        parts.append("blocking")
    if client.stream:
        parts.append("streaming")
    if client.pool:
        parts.append(f"pool of {client.pool}")
    parts.append(_configured_timeout(scenario))
    parts.append(_retries(client.effective.retries))
    parts.extend(_inside(layer) for layer in client.layers)
    return ", ".join(parts)


def _configured_timeout(scenario: Scenario) -> str:
    if scenario.client.timeout is None:
        return "default timeout"
    timeouts = scenario.client.effective.timeouts
    if timeouts.connect < timeouts.read and scenario.fails_connections:
        return f"{_timeout(timeouts.read)} ({seconds(timeouts.connect)} to connect)"
    return _timeout(timeouts.read)


def client_in_brief(client: Client) -> str:
    """Describes a client in as few words as its knobs use, for a title."""
    parts = []
    if client.profile.module:
        parts.append(client.library)
    if client.timeout is not None:
        parts.append(f"timeout {show_value('timeout', client.effective.timeouts.read)}")
    # Beside a layer's retries, the client's own must say whose they are.
    parts.append(_retries(client.effective.retries, "SDK" if client.outer_retriers else ""))
    for layer in client.layers:
        retry = layer.retrying
        parts.append(_retries(retry.retries, "outer") if retry else layer.kind)
    return "; ".join(parts)


def why_retry_after_is_long(client: Client, worst: float | None) -> str:
    """Explains a worst case with Retry-After that is made of very long waits. It is empty for any other."""
    rules = client.profile.retries
    if (
        rules
        and client.effective.retries
        and worst
        and worst >= rules.longest_retry_after > _LONG_RETRY_AFTER
    ):
        return f"each retry obeys up to {seconds(rules.longest_retry_after)}"
    return ""


def program_phrase(facts: ClientFacts) -> str:
    """Describes a program by what its requests showed."""
    parts = [facts.name, ", ".join(facts.models[:_MOST_MODELS])]
    if facts.streams:
        parts.append("streaming")
    if facts.seen_timeout:
        parts.append(_timeout(facts.seen_timeout))
    return "; ".join(part for part in parts if part)


def appears_to_have(client: InferredClient) -> str:
    """Describes a client that only a server saw, and says how each setting is known."""
    if client.timeout is None:
        timeout = "timeout unknown"
    elif client.timeout == math.inf:
        timeout = f"{_timeout(client.timeout)} (its SDK states none)"
    elif client.timeout_stated:
        timeout = f"{_timeout(client.timeout)} (from its header)"
    else:
        timeout = f"{_timeout(client.timeout)} (inferred from when it hung up)"
    retries = []
    if client.sdk_retries:
        retries.append(f"at least {_retries(client.sdk_retries, 'SDK')}")
    if client.outer_retries:
        retries.append(f"{_retries(client.outer_retries, 'outer')} (inferred)")
    return f"The client appears to have: {timeout}, {', '.join(retries) or 'no retry seen'}."


def twin_in_words(client: Client) -> str:
    """Describes a twin. It names no library, since the program may behave alike with another."""
    settings = client.effective
    timeout = _timeout(settings.timeouts.read)
    if settings.timeouts.read == math.inf and client.deadlines:
        timeout += " before its deadline"
    parts = [timeout]
    if settings.chunk_timeout < math.inf:
        parts.append(f"{seconds(settings.chunk_timeout)} for each chunk")
    if client.profile.retries:
        parts.append(_retries(settings.retries, "SDK"))
    for layer in client.layers:
        if retry := layer.retrying:
            parts.append(f"inside {_retries(retry.retries, 'outer')}{_RETRIED_ON.get(retry.on or '', '')}")
        else:
            parts.append(_inside(layer))
    words = ", ".join(parts)
    return words if client.deadlines else f"{words}; no deadline"
