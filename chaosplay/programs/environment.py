"""The environment for the user's own code: pointed at our server, and without the keys to a real one."""

import os
import re
from urllib.parse import urlsplit

from chaosplay.server import DIALECTS

# Providers that we do not serve. With these, a fallback would reach the real one, and be billed.
_OTHER_PROVIDERS = (
    r"ANTHROPIC_(API_KEY|AUTH_TOKEN|PROFILE|CUSTOM_HEADERS)|(GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|AI_GATEWAY)_API_KEY"
    r"|GOOGLE_GENAI_USE_(VERTEXAI|ENTERPRISE)|LANGSMITH_GATEWAY.*"
)
_WITHHELD = re.compile("|".join([_OTHER_PROVIDERS, *(dialect.withheld for dialect in DIALECTS)]))


def pointed_at(origin: str) -> dict[str, str]:
    """The program's other traffic keeps its proxies."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not _WITHHELD.fullmatch(name)
        # Without an extra package, httpx fails on a SOCKS proxy even for a host that bypasses it.
        and not (name.upper().endswith("_PROXY") and value.lower().startswith("socks"))
    }
    for dialect in DIALECTS:
        environment |= dialect.environment(origin)
    theirs = environment.get("no_proxy") or environment.get("NO_PROXY")
    direct = (
        "*" if theirs == "*" else ",".join(filter(None, [theirs, "localhost", urlsplit(origin).hostname]))
    )
    return environment | {"NO_PROXY": direct, "no_proxy": direct}
