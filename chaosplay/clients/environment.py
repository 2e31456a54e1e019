"""Keeps the user's environment out of a run."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

# Even with a base URL and a key given, these add headers (a real Authorization among them), reroute
# calls, change defaults, or stop a client from being built.
_LEAKS = re.compile(
    r"(OPENAI|LANGCHAIN_OPENAI|LANGGRAPH)_.*|LANGSMITH_GATEWAY.*|LANGCHAIN_(TRACING|HANDLER)|LC_OUTPUT_VERSION"
    r"|(HTTPS?|ALL)_PROXY|SSL_CERT_(FILE|DIR)|SSLKEYLOGFILE",
    re.IGNORECASE,
)


@contextmanager
def sealed() -> Iterator[None]:
    """Hiding the variables, rather than passing a value for each, leaves the defaults to the libraries."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if _LEAKS.fullmatch(name)}
    try:
        yield
    finally:
        os.environ.update(hidden)
