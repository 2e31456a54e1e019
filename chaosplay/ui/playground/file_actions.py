"""Opens, saves and reloads scenario files, and saves runs."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from chaosplay.core.errors import InputError
from chaosplay.core.files import Watched
from chaosplay.render.text.story import summed_up
from chaosplay.scenario import edits, presets
from chaosplay.scenario.document import Document, checked
from chaosplay.ui.playground.session import Session
from chaosplay.ui.widgets.dialogs import Prompt, save_prompt
from chaosplay.ui.widgets.run_screen import RunScreen

_WORDS_IN_A_FILE_NAME = 5


def _is_users_own(document: Document) -> bool:
    return document.path is not None and not presets.is_built_in(document.path)


def _suggested_title(document: Document) -> str:
    """Returns the document's title if the user chose it, and else one that describes its knobs."""
    title = document.scenario.title
    on_disk = edits.parse_toml(document.text)
    # A title that was made from the knobs goes stale with them.
    is_made_up = title == summed_up(checked(on_disk))
    was_retitled = document.keys.get("title") != on_disk.get("title")
    if title and (was_retitled or (_is_users_own(document) and not is_made_up)):
        return title
    return summed_up(document.scenario)


def _suggested_file_name(document: Document) -> str:
    if _is_users_own(document):
        return str(document.path)
    words = re.findall(r"\w+", document.scenario.title.lower())
    if document.is_edited and words:
        return f"{'-'.join(words[:_WORDS_IN_A_FILE_NAME])}.toml"
    return f"{document.name}.toml"


class FileActions:
    def __init__(self, screen: RunScreen, session: Session, show: Callable[[Document], None]) -> None:
        self._screen = screen
        self._session = session
        self._show = show
        self._watch(session.document.path)

    def _watch(self, path: Path | None) -> None:
        self._path = path
        self._watched = Watched([path])

    def open(self, source: str) -> None:
        self._take(Document.open(source))

    def _take(self, document: Document) -> None:
        self._watch(document.path)
        self._session.saved_keys = document.keys
        self._show(document)

    def open_with(self, opener: Callable[[], Document]) -> None:
        self._screen.change(lambda: self._take(opener()))

    def ask_to_open(self) -> None:
        prompt = Prompt("Open", "", self.open, "A scenario file's path, or a preset's name.")
        self._screen.app.push_screen(prompt)

    def ask_to_save(self) -> None:
        """Asks for a title if the knobs were turned, and then for a file."""
        document = self._session.document
        if not document.is_edited:
            self._ask_where(document)
            return

        def ask_where(title: str | None) -> None:
            if title is not None:
                self._ask_where(document.retitled(title))

        hint = ""
        if edits.parse_toml(document.text).get("title"):
            hint = "A new title leaves out the old note, question and fix, which were about other knobs."
        prompt = Prompt("A title for it", _suggested_title(document), document.retitled, hint)
        self._screen.app.push_screen(prompt, ask_where)

    def _ask_where(self, document: Document) -> None:
        hint = "The gallery will list it. A file in ./presets also opens by its name alone."
        name = _suggested_file_name(document)
        prompt = save_prompt("Save the knobs", name, partial(self._save, document), hint, ".toml")
        self._screen.app.push_screen(prompt, self._say_saved)

    def _save(self, document: Document, path: Path) -> None:
        from chaosplay.scenario.saving import save

        if path.parent in presets.user_folders():
            # If this fails, so does saving, which says why.
            with contextlib.suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
        text = save(document, path)
        # The file is safe, even if the gallery cannot be told of it.
        with contextlib.suppress(OSError):
            presets.note_as_saved(path)
        saved = replace(document, source=str(path), path=path, text=text, keys=edits.parse_toml(text))
        self._session.document = saved
        self._session.saved_keys = saved.keys
        self._session.result = replace(self._session.result, name=saved.name)
        self._watch(path)

    def _say_saved(self, typed_name: str | None) -> None:
        # The file's name may have gained a suffix since it was typed.
        if typed_name:
            self._screen.say_saved(self._session.document.source)

    def ask_to_save_run(self) -> None:
        from chaosplay.analysis.advised import Run

        result = self._session.result
        is_settled = result.prediction is not None and result.prediction.settled
        if not result.trace.ended or (self._session.subject.is_predicted and not is_settled):
            self._screen.say("There is no finished run to save. Press r first.")
            return
        hint = "Play it again with `chaosplay replay`."
        run = Run.of(result, self._screen.adviser.findings)
        prompt = save_prompt("Save the run", f"{result.name}.json", run.save, hint)
        self._screen.app.push_screen(prompt, self._screen.say_saved)

    def reload_if_edited(self) -> None:
        document = self._session.document
        if document.path != self._path:
            # An undo has gone back to another file.
            self._watch(document.path)
        if not self._watched.was_edited():
            return
        try:
            self._session.edit(document.reloaded())
            self._screen.say(f"Reloaded {document.source}.", "ok!")
        except InputError as error:
            self._screen.say(f"Not reloaded: {error}", "error!")
