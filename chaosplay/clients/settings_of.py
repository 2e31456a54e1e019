"""Reads the timeouts and retries that client objects really carry."""

import math
from typing import Any

from chaosplay.errors import InputError
from chaosplay.scenario.client import PHASES, Client
from chaosplay.scenario.document import checked


def settings_of(client: Any) -> Client:
    """For an OpenAI, AsyncOpenAI or ChatOpenAI object, or an httpx client."""
    keys: dict[str, Any] = {"library": "openai"}
    # By its fields, since LangChain's wrappers pass attributes through and would hide what they add.
    if "root_async_client" in getattr(type(client), "model_fields", ()):
        sdk = client.root_async_client
        chunk_timeout = getattr(client, "stream_chunk_timeout", None) or "none"
        keys = {"library": "langchain", "chunk_timeout": chunk_timeout}
    elif hasattr(type(client), "with_options") and hasattr(client, "max_retries"):
        sdk = client
    elif hasattr(type(client), "build_request") and hasattr(client, "timeout"):
        return Client.model_validate(
            {"library": "httpx", "timeout": _phases(client.timeout), "max_retries": 0}
        )
    else:
        raise InputError(
            f"Expected an OpenAI, AsyncOpenAI or ChatOpenAI object, got {type(client).__name__}."
        )
    return checked(
        {"client": {**keys, "timeout": _phases(sdk.timeout), "max_retries": sdk.max_retries}}
    ).client


def _phases(timeout: Any) -> dict[str, object]:
    if isinstance(timeout, tuple | list):
        limits = [*timeout, None, None][:4]
    else:
        limits = [getattr(timeout, phase, timeout) for phase in PHASES]
    return {
        phase: "none" if limit in (None, math.inf) else limit
        for phase, limit in zip(PHASES, limits, strict=True)
    }


def fresh_clients() -> dict[str, Client]:
    """Untouched clients, by the code that builds them. None of them sends anything."""
    import httpx
    import openai
    from langchain_openai import ChatOpenAI

    key: Any = "unused"
    built: dict[str, Any] = {
        "openai.OpenAI()": openai.OpenAI(api_key=key),
        "ChatOpenAI()": ChatOpenAI(api_key=key),
        "ChatOpenAI(timeout=30)": ChatOpenAI(api_key=key, timeout=30),
        "ChatOpenAI(max_retries=0)": ChatOpenAI(api_key=key, max_retries=0),
        "ChatOpenAI(timeout=(3, 30))": ChatOpenAI(api_key=key, timeout=(3, 30)),
        "httpx.Client()": httpx.Client(),
    }
    return {code: settings_of(client) for code, client in built.items()}
