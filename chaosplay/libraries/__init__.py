"""What the client libraries do, as plain data taken from their source. None of them is imported here."""

from chaosplay.libraries.anthropic import ANTHROPIC
from chaosplay.libraries.gemini import GEMINI
from chaosplay.libraries.httpx import HTTPX
from chaosplay.libraries.langchain import LANGCHAIN
from chaosplay.libraries.openai import OPENAI

LIBRARIES = {library.name: library for library in (OPENAI, LANGCHAIN, HTTPX, ANTHROPIC, GEMINI)}


def sdk_for(api: str) -> str:
    """The name of the provider's own library."""
    return next((name for name, each in LIBRARIES.items() if api in each.vendor.apis), OPENAI.name)
