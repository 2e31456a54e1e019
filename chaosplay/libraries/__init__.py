"""What the client libraries do, as plain data taken from their source. None of them is imported here."""

from chaosplay.libraries.httpx import HTTPX
from chaosplay.libraries.langchain import LANGCHAIN
from chaosplay.libraries.openai import OPENAI

LIBRARIES = {library.name: library for library in (OPENAI, LANGCHAIN, HTTPX)}
