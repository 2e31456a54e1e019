"""The plain Python that builds a scenario's client and layers with the real libraries."""

import math
import re
import textwrap

from chaosplay.report import code_layers
from chaosplay.scenario.client import PHASES, Client, Timeouts
from chaosplay.scenario.layers import Fallback, Retry
from chaosplay.scenario.schema import Scenario
from chaosplay.text import printable

_ANSWER = """
class Answer(NamedTuple):
    text: str
    finished: bool  # it came with a finish reason
    degraded: str = ""  # why a fallback answered, if one did
"""

# Each body is written for async code; `_blocking` turns it into its blocking twin.
_ASK = {
    ("openai", "chat", False): """
        messages = [{"role": "user", "content": prompt}]
        reply = await client.chat.completions.create(model=MODEL, messages=messages)
        if not getattr(reply, "choices", None):  # under status 200, the SDK raises nothing for an error
            return Answer("", False)
        return Answer(reply.choices[0].message.content or "", bool(reply.choices[0].finish_reason))
    """,
    ("openai", "chat", True): """
        text, finished = "", False
        messages = [{"role": "user", "content": prompt}]
        stream = await client.chat.completions.create(model=MODEL, messages=messages, stream=True)
        async with stream:
            async for chunk in stream:
                for choice in chunk.choices:
                    text += choice.delta.content or ""
                    finished |= bool(choice.finish_reason)
        return Answer(text, finished)
    """,
    ("openai", "responses", False): """
        reply = await client.responses.create(model=MODEL, input=prompt)
        return Answer(getattr(reply, "output_text", ""), getattr(reply, "status", "") == "completed")
    """,
    ("openai", "responses", True): """
        text, finished = "", False
        async with await client.responses.create(model=MODEL, input=prompt, stream=True) as stream:
            async for event in stream:
                if event.type == "response.output_text.delta":
                    text += event.delta
                finished |= event.type == "response.completed"
        return Answer(text, finished)
    """,
    ("httpx", "chat", False): """
        body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}]}
        response = await client.post("chat/completions", json=body)
        choice = response.raise_for_status().json().get("choices", [{}])[0]
        return Answer(choice.get("message", {}).get("content", ""), bool(choice.get("finish_reason")))
    """,
    ("httpx", "chat", True): """
        text, finished = "", False
        body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}], "stream": True}
        async with client.stream("POST", "chat/completions", json=body) as response:
            if response.is_error:
                await response.aread()
                response.raise_for_status()
            async for line in response.aiter_lines():
                if line.startswith("data: {"):
                    for choice in json.loads(line[6:]).get("choices", []):
                        text += choice["delta"].get("content") or ""
                        finished |= bool(choice.get("finish_reason"))
        return Answer(text, finished)
    """,
    ("httpx", "responses", False): """
        response = await client.post("responses", json={"model": MODEL, "input": prompt})
        reply = response.raise_for_status().json()
        parts = [part for item in reply["output"] for part in item.get("content", [])]
        return Answer("".join(part.get("text", "") for part in parts), reply["status"] == "completed")
    """,
    ("httpx", "responses", True): """
        text, finished = "", False
        body = {"model": MODEL, "input": prompt, "stream": True}
        async with client.stream("POST", "responses", json=body) as response:
            if response.is_error:
                await response.aread()
                response.raise_for_status()
            async for line in response.aiter_lines():
                if line.startswith("data: {"):
                    event = json.loads(line[6:])
                    if event["type"] == "response.output_text.delta":
                        text += event["delta"]
                    finished |= event["type"] == "response.completed"
        return Answer(text, finished)
    """,
    ("langchain", "model", False): """
        message = await client.ainvoke(prompt)
        return Answer(str(message.text), bool(message.response_metadata.get("finish_reason")))
    """,
    ("langchain", "model", True): """
        text, finished = "", False
        async for chunk in client.astream(prompt):
            text += chunk.text
            finished |= bool(chunk.response_metadata.get("finish_reason"))
        return Answer(text, finished)
    """,
    ("langchain", "agent", False): """
        state = await client.ainvoke({"messages": [("user", prompt)]})
        message = state["messages"][-1]
        return Answer(str(message.text), bool(message.response_metadata.get("finish_reason")))
    """,
    ("langchain", "agent", True): """
        # The "messages" items are the chunks to show; after a retry they start again.
        state = {"messages": [("user", prompt)]}
        async for mode, item in client.astream(state, stream_mode=["messages", "values"]):
            if mode == "values":
                message = item["messages"][-1]
        return Answer(str(message.text), bool(message.response_metadata.get("finish_reason")))
    """,
}

# What each name in the generated code needs, in the order of the import block.
_IMPORTS = (
    {
        r"asyncio\.": "import asyncio",
        r"json\.loads": "import json",
        r"os\.environ": "import os",
        r"\btime\.": "import time",
        r"ThreadPoolExecutor": "from concurrent.futures import ThreadPoolExecutor",
        r"ContextVar": "from contextvars import ContextVar",
        r"NamedTuple": "from typing import NamedTuple",
    },
    {
        r"httpx\.": "import httpx",
        r"httpx2\.": "import httpx2",
        r"\bopenai\.[A-Z]": "import openai",
        r"tenacity\.": "import tenacity",
        r"create_agent": "from langchain.agents import create_agent",
        r"ModelRetryMiddleware": "from langchain.agents.middleware import ModelRetryMiddleware",
        r"ChatOpenAI": "from langchain_openai import ChatOpenAI",
    },
)


def python_for(scenario: Scenario) -> str:
    client = scenario.client
    blocks = ['MODEL = "gpt-5-mini"  # or yours', _build(client, "client", None)]
    blocks += [*_langchain_layers(client), _ANSWER]
    blocks.append(_ask(client, "ask_model", "client"))
    backups: dict[str, str] = {}
    for layer in client.layers:
        if isinstance(layer, Fallback) and layer.to and layer.to not in backups:
            name = f"backup_{len(backups) + 1}"
            backups[layer.to] = f"ask_{name}"
            blocks.append(f"# The backup {layer.to!a}.\n" + _build(client, name, f"{name.upper()}_BASE_URL"))
            blocks.append(_ask(client.bare(), f"ask_{name}", name))
    blocks += code_layers.blocks(scenario, backups)
    run = 'call("Say hello.")' if client.sync else 'asyncio.run(call("Say hello."))'
    blocks.append(f'if __name__ == "__main__":\n    print({run})')
    body = "\n\n\n".join(block.strip("\n") for block in blocks)
    body = _blocking(body) if client.sync else body
    imports = ["\n".join(line for use, line in group.items() if re.search(use, body)) for group in _IMPORTS]
    # The title is quoted and goes on the third line, where it cannot be read as an encoding declaration.
    heading = "# Reads OPENAI_API_KEY, and OPENAI_BASE_URL if it is set.\n#\n"
    heading += (
        f"# The client of {printable(scenario.title)[:200]!r}.\n"
        if scenario.title
        else "# A scenario's client.\n"
    )
    return heading + "\n\n".join([*imports, body]) + "\n"


def _blocking(code: str) -> str:
    code = re.sub(r"\b(async|await) ", "", code)
    code = re.sub(r"\.a(invoke|stream|read|iter_lines)\(", r".\1(", code)
    return (
        code.replace("AsyncHttpx", "Httpx").replace(".Async", ".").replace("http_async_client", "http_client")
    )


def _ask(client: Client, name: str, variable: str) -> str:
    form = ("agent" if client.has_agent else "model") if client.library == "langchain" else client.api
    body = (
        textwrap.dedent(_ASK[client.library, form, client.stream])
        .strip("\n")
        .replace("client.", f"{variable}.")
    )
    return f"async def {name}(prompt):\n{textwrap.indent(body, '    ')}"


def _limit(seconds: float | None) -> str:
    return "None" if seconds in (None, math.inf) else code_layers.literal(seconds)


def _build(client: Client, variable: str, url_variable: str | None) -> str:
    http = "httpx" if client.library == "httpx" else "httpx2"
    options = {"base_url": f'os.environ["{url_variable}"]'} if url_variable else {}
    if isinstance(client.timeout, Timeouts):
        usual = {"openai": (5, 600, 600, 600), "httpx": (5, 5, 5, 5), "langchain": (None,) * 4}[
            client.library
        ]
        phases = (
            f"{phase}={_limit(getattr(client.timeout, phase) or default)}"
            for phase, default in zip(PHASES, usual, strict=True)
        )
        options["timeout"] = f"{http}.Timeout({', '.join(phases)})"
    elif client.timeout is not None:
        options["timeout"] = _limit(client.timeout)
    limits = f"limits={http}.Limits(max_connections={client.pool})" if client.pool else ""
    if client.library == "httpx":
        options.setdefault("base_url", 'os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")')
        options["headers"] = '{"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}'
        if client.max_retries:
            limits = limits or "limits=httpx.Limits(max_connections=100)"
            options["transport"] = f"httpx.AsyncHTTPTransport(retries={client.max_retries}, {limits})"
        elif limits:
            options["limits"] = limits.partition("=")[2]
        return code_layers.invocation(f"{variable} = httpx.AsyncClient", options)
    if client.max_retries is not None:
        options["max_retries"] = str(client.max_retries)
    if limits:
        name = "http_client" if client.library == "openai" else "http_async_client"
        options[name] = f"openai.DefaultAsyncHttpxClient({limits})"
    if client.library == "openai":
        return code_layers.invocation(f"{variable} = openai.AsyncOpenAI", options)
    if client.api == "responses":
        options["use_responses_api"] = "True"
    if client.chunk_timeout is not None:
        options["stream_chunk_timeout"] = _limit(client.chunk_timeout)
    if client.require_finish_signal is not None:
        options["require_finish_signal"] = str(client.require_finish_signal)
    return code_layers.invocation(f"{variable} = ChatOpenAI", {"model": "MODEL", **options})


def _langchain_layers(client: Client) -> list[str]:
    blocks: list[str] = []
    middleware: list[str] = []
    layers = client.langchain_layers
    for position, layer in enumerate(layers):
        if layer.via == "with_retry":
            blocks.append(_with_retry(layer))
            continue
        kind = "ModelRetryMiddleware"
        if middleware:
            kind += str(len(middleware) + 1)
            blocks.append(
                f'class {kind}(ModelRetryMiddleware):\n    """An agent takes one middleware of each name."""'
            )
        options = code_layers.literals(
            max_retries=layer.retries,
            initial_delay=layer.delay,
            backoff_factor=layer.factor,
            max_delay=layer.max_delay,
            jitter=layer.jitter,
            on_failure=layer.on_failure,
        )
        middleware.insert(0, code_layers.invocation(kind, options))
        if all(later.via != "middleware" for later in layers[position + 1 :]):
            blocks.append(f"client = create_agent(client, middleware=[{', '.join(middleware)}])")
    return blocks


def _with_retry(layer: Retry) -> str:
    jitter = 0 if layer.jitter is False else None
    waits = code_layers.literals(
        initial=layer.delay, exp_base=layer.factor, max=layer.max_delay, jitter=jitter
    )
    options = {"stop_after_attempt": str(layer.retries + 1)}
    if waits:
        options["exponential_jitter_params"] = code_layers.invocation("dict", waits)
    return code_layers.invocation("client = client.with_retry", options)
