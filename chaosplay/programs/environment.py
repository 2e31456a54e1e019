"""The environment for the user's own code: pointed at our server, and without the keys to a real one."""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote, urlsplit

from chaosplay.scenario.schema import backup_variable
from chaosplay.server import DIALECTS

# Gateways that read no base URL, and tracing. With these, requests would leave the machine.
_OTHER_PROVIDERS = r"AI_GATEWAY_API_KEY|LANGSMITH_GATEWAY.*|(LANGSMITH|LANGCHAIN)_(TRACING(_V2)?|API_KEY)"
_WITHHELD = re.compile("|".join([_OTHER_PROVIDERS, *(dialect.withheld for dialect in DIALECTS)]))

# LiteLLM would download a price list, and read keys from a .env file.
_STAY_OFFLINE = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
}


def pointed_at(origin: str, backups: Iterable[str] = (), direct: Iterable[str] = ()) -> dict[str, str]:
    """The program's other traffic keeps its proxies, but for that to the hosts in `direct`."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not _WITHHELD.fullmatch(name)
        # Without an extra package, httpx fails on a SOCKS proxy even for a host that bypasses it.
        and not (name.upper().endswith("_PROXY") and value.lower().startswith("socks"))
    }
    for dialect in DIALECTS:
        environment |= dialect.environment(origin)
    environment |= {backup_variable(name): f"{origin}/backup/{quote(name)}/v1" for name in backups}
    theirs = environment.get("no_proxy") or environment.get("NO_PROXY")
    hosts = (
        "*"
        if theirs == "*"
        else ",".join(filter(None, [theirs, "localhost", urlsplit(origin).hostname, *direct]))
    )
    return environment | {"NO_PROXY": hosts, "no_proxy": hosts, **_STAY_OFFLINE}
