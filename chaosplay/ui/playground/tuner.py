"""Tuning in the main view: its progress, and then a walk through the settings that meet the gate."""

from chaosplay.advice.trials import Proposal
from chaosplay.advice.tune import Tuning, tune
from chaosplay.errors import InputError
from chaosplay.jobs import Job
from chaosplay.render.cells import Line, progress_line, wrapped
from chaosplay.render.tuning import tuning_lines, walk_of
from chaosplay.ui.playground.session import Reason, Session


class Tuner:
    name, title = "tune", "What should I set?"

    def __init__(self, session: Session) -> None:
        self._session, self._base = session, session.document
        self._job: Job[Tuning] = Job(lambda job: tune(self._base, session.tier, job.report))
        self._at, self._expected = 0, self._base

    @property
    def busy(self) -> bool:
        return not self._job.done.is_set()

    @property
    def is_stale(self) -> bool:
        """The knobs were turned some other way, so its results are not about them."""
        return self._session.document.scenario != self._expected.scenario

    def close(self) -> None:
        self._job.cancel()

    def _proposals(self) -> list[Proposal]:
        return [each.proposal for each in walk_of(self._job.latest)] if self._job.latest else []

    def step(self, up: bool) -> None:
        proposals = self._proposals()
        if 0 <= (at := self._at + (1 if up else -1)) < len(proposals):
            self._at, self._expected = at, self._base.adjusted(proposals[at].edits)
            self._session.edit(self._expected)

    def take(self) -> None:
        """Run the chosen settings beside those that tuning began from. With none chosen, the winner."""
        for proposal in self._proposals()[max(1, self._at) :][:1]:
            self._session.edit(self._base)
            reason = Reason(proposal.words, "The gate failed", proposal.why)
            self._session.cure(self._base.adjusted(proposal.edits), reason)

    def draw(self, width: int, height: int) -> list[Line]:
        job = self._job
        if job.error and not isinstance(job.error, InputError):
            raise job.error
        if job.error:
            return wrapped([(str(job.error), "degraded")], width)
        if job.latest:
            lines = tuning_lines(job.latest, width, self._at)
            chosen = [row for row, line in enumerate(lines) if any(role == "ok*" for _, role in line)]
            return lines[max(0, max(chosen, default=0) + 2 - height) :]
        stage, share = job.progress
        doing = "Confirming with the real client…" if stage == "confirming" else "Predicting other settings…"
        return [[(doing, "text")], progress_line(share, width)]
