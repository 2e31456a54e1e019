"""Keeps the user's environment out of a run, and points the user's own code at the fake provider."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from urllib.parse import urlsplit

PLACEHOLDER_KEY = "chaosplay-placeholder"

# Even with a base URL and a key given, these add headers (a real Authorization among them), reroute
# calls, change defaults, or stop a client from being built.
_LEAKS = re.compile(
    r"(OPENAI|LANGCHAIN_OPENAI|LANGGRAPH)_.*|LANGSMITH_GATEWAY.*|LANGCHAIN_(TRACING|HANDLER)|LC_OUTPUT_VERSION"
    r"|(HTTPS?|ALL)_PROXY|SSL_CERT_(FILE|DIR)|SSLKEYLOGFILE",
    re.IGNORECASE,
)


def sealed() -> AbstractContextManager[None]:
    """Hiding the variables, rather than passing a value for each, leaves the defaults to the libraries."""
    return replaced_by({name: value for name, value in os.environ.items() if not _LEAKS.fullmatch(name)})


_CREDENTIALS_AND_DETOURS = re.compile(
    r"OPENAI_(ADMIN_KEY|ORG_ID|ORGANIZATION|PROJECT_ID|CUSTOM_HEADERS|PROXY)|AZURE_OPENAI_AD_TOKEN|LANGSMITH_GATEWAY.*"
)


def pointed_at(origin: str) -> dict[str, str]:
    """The environment for the user's own code. Its other traffic keeps its proxies."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not _CREDENTIALS_AND_DETOURS.fullmatch(name)
        # Without an extra package, httpx fails on a SOCKS proxy even for a host that bypasses it.
        and not (name.upper().endswith("_PROXY") and value.lower().startswith("socks"))
    }
    bypassed = [
        environment.get("no_proxy") or environment.get("NO_PROXY"),
        "localhost",
        urlsplit(origin).hostname,
    ]
    return environment | {
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{origin}/v1"),
        **dict.fromkeys(("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY"), PLACEHOLDER_KEY),
        **dict.fromkeys(
            ("NO_PROXY", "no_proxy"), "*" if bypassed[0] == "*" else ",".join(filter(None, bypassed))
        ),
        "AZURE_OPENAI_ENDPOINT": origin,
    }


@contextmanager
def replaced_by(environment: dict[str, str]) -> Iterator[None]:
    """Touches only the variables that differ, so that other changes made meanwhile stay."""
    names = [name for name in {*os.environ, *environment} if os.environ.get(name) != environment.get(name)]
    before = {name: os.environ.get(name) for name in names}
    _put({name: environment.get(name) for name in names})
    try:
        yield
    finally:
        _put(before)


def _put(variables: dict[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
