"""Opens, saves and reloads scenario files, and saves runs."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from chaosplay.errors import InputError
from chaosplay.scenario import presets
from chaosplay.scenario.catalogue import catalogue
from chaosplay.scenario.document import Document
from chaosplay.ui.playground.session import Session
from chaosplay.ui.widgets.dialogs import Choice, Picker, Prompt, save_prompt
from chaosplay.ui.widgets.run_screen import RunScreen

Stamp = tuple[Path, int, int] | None


def _stamp(path: Path | None) -> Stamp:
    try:
        return (path, (stat := os.stat(path)).st_mtime_ns, stat.st_size) if path else None
    except OSError:
        return None


class FileActions:
    def __init__(self, screen: RunScreen, session: Session, show: Callable[[Document], None]) -> None:
        self._screen, self._session, self._show = screen, session, show
        self._loaded = self._seen = _stamp(session.document.path)

    def open(self, source: str) -> None:
        document = Document.open(source)
        self._loaded = self._seen = _stamp(document.path)
        self._show(document)

    def open_preset(self, name: str | None) -> None:
        if name:
            source = str(presets.available().get(name, name)) if os.path.exists(name) else name
            self._screen.change(lambda: self.open(source))

    def pick_preset(self) -> None:
        choices = [Choice(each.name, each.title + " (yours)" * each.own, each.note) for each in catalogue()]
        self._screen.app.push_screen(
            Picker("Presets", choices, self._session.document.name), self.open_preset
        )

    def ask_to_open(self) -> None:
        self._screen.app.push_screen(
            Prompt("Open", "", self.open, "A scenario file's path, or a preset's name.")
        )

    def ask_to_save(self) -> None:
        document = self._session.document

        def write(path: Path) -> None:
            from chaosplay.scenario.saving import save

            text = save(document, path)
            self._session.document = replace(document, source=str(path), path=path, text=text)
            self._session.result = replace(self._session.result, name=self._session.document.name)
            self._loaded = self._seen = _stamp(path)

        own = document.path and not presets.is_built_in(document.path)
        hint = "Comments are kept. A file in ./presets shows up in the picker."
        name = str(document.path) if own else f"{document.name}.toml"
        self._screen.app.push_screen(save_prompt("Save the knobs", name, write, hint), self._screen.saved)

    def ask_to_save_run(self) -> None:
        from chaosplay.advice.run import Run

        result = self._session.result
        if not (result.trace.ended and result.prediction and result.prediction.settled):
            self._screen.say("There is no finished run to save. Press r first.")
            return
        hint = "Play it again with `chaosplay replay`."
        prompt = save_prompt(
            "Save the run", f"{result.name}.json", Run.of(result, self._screen.adviser.findings).save, hint
        )
        self._screen.app.push_screen(prompt, self._screen.saved)

    def reload_if_edited(self) -> None:
        document = self._session.document
        before, self._seen = self._seen, _stamp(document.path)
        # Only a file that has stood still for one look is read: an editor may be halfway through writing it.
        if self._seen is None or self._seen != before or self._seen == self._loaded:
            return
        self._loaded = self._seen
        try:
            self._session.edit(document.reloaded())
            self._screen.say(f"Reloaded {document.source}.", "ok!")
        except InputError as error:
            self._screen.say(f"Not reloaded: {error}", "error!")
