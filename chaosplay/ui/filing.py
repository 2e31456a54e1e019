"""The playground's dealings with files: presets, opening, reloading and saving."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from chaosplay.errors import InputError
from chaosplay.scenario import presets
from chaosplay.scenario.catalogue import catalogue
from chaosplay.scenario.document import Document
from chaosplay.ui.dialogs import Choice, Picker, Prompt, save_prompt

if TYPE_CHECKING:
    from chaosplay.ui.playground import Playground

Stamp = tuple[Path, int, int] | None


def _stamp(path: Path | None) -> Stamp:
    try:
        return (path, (stat := os.stat(path)).st_mtime_ns, stat.st_size) if path else None
    except OSError:
        return None


class Filing:
    def __init__(self, screen: "Playground") -> None:
        self._screen, self._session = screen, screen.session
        self._loaded = self._seen = _stamp(screen.session.document.path)

    def open(self, source: str) -> None:
        document = Document.open(source)
        self._loaded = self._seen = _stamp(document.path)
        self._screen.open(document)

    def open_preset(self, name: str | None) -> None:
        try:
            if name:
                self.open(str(presets.available().get(name, name)) if os.path.exists(name) else name)
        except InputError as error:
            self._screen.say(str(error), "error!")

    def pick_preset(self) -> None:
        choices = [Choice(each.name, each.title + " (yours)" * each.own, each.note) for each in catalogue()]
        self._screen.app.push_screen(
            Picker("Presets", choices, self._session.document.name), self.open_preset
        )

    def ask_to_open(self) -> None:
        self._screen.app.push_screen(
            Prompt("Open", "", self.open, "A scenario file's path, or a preset's name.")
        )

    def ask_for_key(self) -> None:
        def accept(assignment: str) -> None:
            self._session.edit(self._session.document.adjusted([assignment]))

        self._screen.app.push_screen(
            Prompt("Set a key", "", accept, "KEY=VALUE, such as gate.tiers.ci.p95=8s.")
        )

    def ask_to_save(self) -> None:
        document = self._session.document

        def write(path: Path) -> None:
            from chaosplay.scenario.saving import save

            text = save(document, path)
            self._session.document = replace(document, source=str(path), path=path, text=text)
            self._session.result.name = self._session.document.name
            self._loaded = self._seen = _stamp(path)

        own = document.path and not presets.is_built_in(document.path)
        hint = "Comments are kept. A file in ./presets shows up in the picker."
        name = str(document.path) if own else f"{document.name}.toml"
        self._screen.app.push_screen(save_prompt("Save the knobs", name, write, hint), self._screen.saved)

    def ask_to_save_run(self) -> None:
        from chaosplay.report.saved import save_run

        result = self._session.result
        if not (result.trace.ended and result.prediction and result.prediction.settled):
            self._screen.say("There is no finished run to save. Press r first.")
            return
        hint = "Play it again with `chaosplay replay`."
        prompt = save_prompt("Save the run", f"{result.name}.json", lambda path: save_run(result, path), hint)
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
