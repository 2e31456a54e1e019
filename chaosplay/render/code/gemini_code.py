"""The template for google-genai."""

import math

from chaosplay.core.pysource import Source, invocation
from chaosplay.render.code.parts import add_ask, api_key_option, base_url_option
from chaosplay.scenario.client import Client

_TIMEOUT_NOTE = (
    "# The timeout is in milliseconds. The async client ends a whole attempt then, if aiohttp is installed."
)
# By whether the client streams.
_ASK = {
    False: """
        reply = ${await}$client.models.generate_content(model=MODEL, contents=prompt)
        return Answer(reply.text or "", any(each.finish_reason == "STOP" for each in reply.candidates or []))
    """,
    True: """
        text, finished = "", False
        ${async}for chunk in ${await}$client.models.generate_content_stream(model=MODEL, contents=prompt):
            text += chunk.text or ""
            finished |= any(each.finish_reason == "STOP" for each in chunk.candidates or [])
        return Answer(text, finished)
    """,
}


def write(source: Source, client: Client, variable: str) -> None:
    options = base_url_option(variable)
    lines = []
    timeout = client.effective.timeouts.read
    if timeout != math.inf:
        options["timeout"] = str(round(timeout * 1000))
        lines.append(_TIMEOUT_NOTE)
    if client.max_retries is not None:
        options["retry_options"] = f"genai.types.HttpRetryOptions(attempts={client.max_retries + 1})"
    lines.append(invocation("options = genai.types.HttpOptions", options))
    built = invocation(f"{variable} = genai.Client", api_key_option(variable) | {"http_options": "options"})
    lines.append(built if client.sync else f"{built}.aio")
    source.add("\n".join(lines), "google:genai")
    add_ask(source, variable, _ASK[client.stream])
