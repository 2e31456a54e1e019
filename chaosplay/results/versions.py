"""The libraries' versions, read without importing them."""

from collections.abc import Mapping
from functools import cache

# The model was checked against these; a patch release is taken to behave the same.
TESTED = {
    "openai": ("3.76", "3.77"),
    "langchain-openai": ("1.8",),
    "langchain": ("1.7",),
    "langchain-core": ("1.9",),
    "tenacity": ("9",),
    "httpx": ("0.29",),
    "anthropic": ("2.25",),
    "google-genai": ("3.12",),
}


@cache
def installed_versions() -> dict[str, str]:
    from importlib.metadata import distributions

    versions = {}
    for name in ("chaosplay", *TESTED):
        if found := next(iter(distributions(name=name)), None):
            versions[name] = found.version
    return versions


def untested(versions: Mapping[str, str]) -> list[str]:
    return [
        f"{name} {versions[name]} (tested: {', '.join(f'{each}.x' for each in tested)})"
        for name, tested in TESTED.items()
        if name in versions and not f"{versions[name]}.".startswith(tuple(f"{each}." for each in tested))
    ]
