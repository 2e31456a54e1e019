"""What the libraries' templates share."""

import importlib
import math
import textwrap
from types import ModuleType

from chaosplay.core.pysource import Source, invocation, literals
from chaosplay.scenario.client import Client, Timeouts


def template_of(library: str) -> ModuleType:
    return importlib.import_module(f"chaosplay.render.code.{library}_code")


def add_ask(source: Source, variable: str, body: str, *imports: str) -> None:
    """Adds the function that makes one model call with the client in that variable."""
    source.add(_ANSWER, "typing:NamedTuple")
    name = "ask_model" if variable == "client" else f"ask_{variable}"
    indented = textwrap.indent(textwrap.dedent(body), "    ")
    source.add(f"${{async}}def {name}(prompt):{indented}", *imports, client=variable)


def base_url_option(variable: str) -> dict[str, str]:
    """Returns a backup's base URL. The primary needs none, since it reads the environment."""
    return {} if variable == "client" else {"base_url": f"{variable.upper()}_URL"}


def api_key_option(variable: str) -> dict[str, str]:
    """Returns a backup's own key. Without one, its client would send it the primary's."""
    return {} if variable == "client" else {"api_key": f"{variable.upper()}_KEY"}


def common_options(source: Source, client: Client, variable: str, http: str) -> dict[str, str]:
    """Returns the base URL and the timeout. `http` is the module whose Timeout the library takes."""
    options = base_url_option(variable)
    if not isinstance(client.timeout, Timeouts):
        return options | literals(timeout=client.timeout)
    source.needs(http)
    phases = literals(**client.effective.timeouts._asdict())
    return options | {"timeout": invocation(f"{http}.Timeout", phases, math.inf)}


def sdk_options(source: Source, client: Client, variable: str, http_client: str) -> dict[str, str]:
    """Returns the options of an openai or anthropic client. `http_client` names the one for the pool."""
    options = common_options(source, client, variable, "httpx2") | api_key_option(variable)
    options |= literals(max_retries=client.max_retries)
    if client.pool:
        sdk = client.profile.vendor.name
        source.needs(sdk, "httpx2")
        limits = f"limits=httpx2.Limits(max_connections={client.pool})"
        options[http_client] = f"{sdk}.Default${{Async}}HttpxClient({limits})"
    return options


_ANSWER = """
class Answer(NamedTuple):
    text: str
    finished: bool  # it ended normally: not cut short, nor at the token limit
    degraded: str = ""  # why a fallback answered, if one did
"""
