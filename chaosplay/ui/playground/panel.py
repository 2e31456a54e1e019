"""Stands between the knobs and the session, so that a program's `timeout` and `max_retries` turn too.

The scenario's own `[client]` says nothing of a program. So the knobs get a document in which those two keys
hold the overrides at the chosen site. A turn of either is an override, and never reaches the scenario.
"""

from chaosplay.core.errors import InputError
from chaosplay.scenario import edits
from chaosplay.scenario.document import Document
from chaosplay.ui.playground.session import Session
from chaosplay.ui.playground.subjects.alteration import ClientSettings
from chaosplay.ui.widgets.knob_rows import ChosenSite, Parts

_PATHS = ("client.timeout", "client.max_retries")


class Panel:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._shown = session.document
        self._shown_for: object = None

    @property
    def parts(self) -> Parts:
        return self._session.parts

    @property
    def site(self) -> ChosenSite | None:
        return self._session.subject.chosen_site(self._session.document.scenario)

    @property
    def marked(self) -> set[str]:
        return self._session.subject.marked(self._session.marked, self._session.document.scenario)

    @property
    def document(self) -> Document:
        """Returns the same object for as long as the knobs would be the same."""
        document, site = self._session.document, self.site
        if not site:
            return document
        override = self._session.subject.override_in(document.scenario)
        if self._shown_for != (document, site, override):
            self._shown_for = document, site, override
            self._shown = _with_settings(document, override.as_keys())
        return self._shown

    def turn(self, document: Document) -> None:
        session, site = self._session, self.site
        if not site:
            session.turn(document)
            return
        if _settings_in(document) == _settings_in(self.document):
            session.turn(_with_settings(document, _settings_in(session.document)))
            return
        client = document.scenario.client
        if client.max_retries is not None and site.max_retries is None:
            raise InputError("This site calls no SDK whose retries can be overridden.")
        timeout = None if client.timeout is None else client.effective.timeouts.read
        # A knob that is back at the program's own value overrides nothing.
        wanted = ClientSettings(
            None if timeout == site.timeout else timeout,
            None if client.max_retries == site.max_retries else client.max_retries,
        )
        session.alter(session.subject.overridden(session.document.scenario, wanted))


def _settings_in(document: Document) -> edits.Keys:
    return {path.removeprefix("client."): edits.get(document.keys, path) for path in _PATHS}


def _with_settings(document: Document, settings: edits.Keys) -> Document:
    merged = document.keys.get("client", {}) | settings
    client = {name: value for name, value in merged.items() if value is not None}
    return document.with_value("client", client or None)
