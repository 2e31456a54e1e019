"""The order of a talk's slides, and the runs behind them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from chaosplay.clock.spec import REAL, Clock
from chaosplay.errors import InputError
from chaosplay.live.limits import check_playable
from chaosplay.live.preload import preload
from chaosplay.scenario import presets
from chaosplay.scenario.document import Document
from chaosplay.ui.playground.session import Session

Phase = Literal["question", "run", "result", "fix", "gain", "end"]
_BUILT_IN = "thirty-means-ninety retry-after half-an-answer stacked-retries retry-budget retry-storm"


def built_in_talk() -> list[str]:
    """From one slow call to a retry storm and its cure."""
    return [str(presets.BUILT_IN / f"{name}.toml") for name in _BUILT_IN.split()]


class Slide(NamedTuple):
    part: int
    phase: Phase


class Talk:
    def __init__(self, documents: Sequence[Document], clock: str | None = None) -> None:
        self.documents, self.clock = documents, clock
        self.slides: list[Slide] = []
        for part, document in enumerate(documents):
            for each in (document, document.fixed()) if document.has_fix else (document,):
                try:
                    check_playable(
                        each.scenario,
                        REAL if each.scenario.client.sync else Clock.named(clock or "auto") or REAL,
                    )
                except InputError as error:
                    raise InputError(f"{document.source}: {error}") from None
            phases = get_args(Phase)[: 5 if document.has_fix else 3]
            self.slides += [Slide(part, phase) for phase in phases]
        self.slides.append(Slide(len(documents) - 1, "end"))
        self.at = 0
        self._sessions: dict[tuple[int, bool], Session] = {}

    @property
    def slide(self) -> Slide:
        return self.slides[self.at]

    @property
    def document(self) -> Document:
        return self.documents[self.slide.part]

    @property
    def session(self) -> Session:
        """The run that this slide shows."""
        return self._session(self.slide.phase in ("fix", "gain"))

    @property
    def before(self) -> Session:
        return self._session(False)

    def warm_up(self) -> None:
        fixed = [document.fixed() for document in self.documents if document.has_fix]
        preload(each.scenario.client for each in (*self.documents, *fixed))

    def go_to(self, at: int) -> None:
        """A run that has finished is shown again as it was; one left halfway starts over, unless hurried."""
        self.at = min(max(0, at), len(self.slides) - 1)
        part, phase = self.slide
        needed = [] if phase in ("question", "end") else [self._session(False), self.session]
        for session in self._sessions.values():
            if session not in needed and not session.hurried:
                session.stop()
        if phase in ("result", "fix", "gain"):
            self._session(False).hurry()
        if phase == "gain":
            self.session.hurry()
        elif phase in ("run", "fix") and not (self.session.result.complete or self.session.hurried):
            self.session.start()
        self._session(self.documents[part].has_fix and phase == "result")

    def poll(self) -> None:
        for (part, fixed), session in self._sessions.items():
            session.poll()
            if fixed:
                session.pinned = self._sessions[part, False].result

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()

    def _session(self, fixed: bool) -> Session:
        """Made on first use, which starts its prediction."""
        key = self.slide.part, fixed
        if key not in self._sessions:
            session = Session(self.document.fixed() if fixed else self.document, self.clock)
            session.pinned = self._session(False).result if fixed else None
            session.predict()
            self._sessions[key] = session
        return self._sessions[key]
