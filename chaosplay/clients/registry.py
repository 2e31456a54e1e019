"""Finds a library's client by name, importing it only when it is first needed."""

import importlib
import time
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chaosplay.clients.base import RealClient

LIBRARIES = {
    "openai": ("openai_sdk", "OpenAIClient"),
    "langchain": ("langchain_chat", "LangChainClient"),
    "httpx": ("bare_httpx", "HttpxClient"),
}


@cache
def load(library: str) -> "tuple[type[RealClient], float]":
    """The client's class, and the seconds that importing it took."""
    # LangChain stands on the SDK, whose import is part of its cold start whenever it was paid.
    beneath = load("openai")[1] if library == "langchain" else 0.0
    module, name = LIBRARIES[library]
    began = time.perf_counter()
    kind = getattr(importlib.import_module(f"chaosplay.clients.{module}"), name)
    return kind, beneath + time.perf_counter() - began
