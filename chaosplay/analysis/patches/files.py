"""The program's files as they stand, with the changes that have been accepted so far."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from chaosplay.analysis.patches.editing import Editor, NoSafeEdit, unified_diff
from chaosplay.programs.source import SourceFile, parsed, source_file


class NothingToChange(NoSafeEdit):
    """The file already says what the edit would make it say."""


class Files:
    def __init__(self, patched: Mapping[str, str]) -> None:
        self.patched = dict(patched)

    def open(self, name: str) -> SourceFile:
        """Raises NoSafeEdit for a file that a patch in the working folder cannot change."""
        if name in self.patched:
            return parsed(name, self.patched[name])
        path = Path(name)
        is_in_the_folder = not path.is_absolute() and path.resolve() == Path.cwd().resolve() / path
        file = source_file(name) if is_in_the_folder else None
        if file is None:
            raise NoSafeEdit
        return file

    def with_edits(self, editor: Editor) -> "Files":
        if editor.text == editor.file.text:
            raise NothingToChange
        return Files(self.patched | {editor.file.name: editor.text})


def diff_between(before: Files, after: Files) -> str:
    return unified_diff({name: before.open(name).text for name in after.patched}, after.patched)


class Draft(NamedTuple):
    """A change that may cure a problem."""

    words: str
    files: Files
    """With the change made."""
    settings: tuple[str, ...] = ()
    assumes: str = ""
    guards: tuple[str, ...] = ()
    """The incidents that such a change is likeliest to spoil."""


def where_safe(*makers: Callable[[], Draft]) -> Iterator[Draft]:
    """Yields the drafts that can be made."""
    for make in makers:
        try:
            yield make()
        except NoSafeEdit:
            continue
