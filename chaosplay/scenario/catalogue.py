"""The presets, described for a list."""

from pathlib import Path
from typing import NamedTuple

from chaosplay.errors import InputError
from chaosplay.scenario import presets
from chaosplay.scenario.document import Document


class Entry(NamedTuple):
    name: str
    title: str
    note: str
    path: Path
    own: bool


def catalogue() -> list[Entry]:
    """A preset that does not open is listed with the reason, so that its owner can mend it."""
    entries = []
    for name, path in presets.available().items():
        try:
            scenario = Document.open(path).scenario
            title, note = scenario.title, scenario.note
        except InputError as error:
            title, note = "Does not open", str(error)
        entries.append(Entry(name, title, note, path, not presets.is_built_in(path)))
    return entries
