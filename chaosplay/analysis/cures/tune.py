"""Searches the moves for the smallest change that meets a gate. `search.py` says how a search works.

The file's own settings come first, then each single move. If none passes, the few that come nearest are
each extended by a further move, and so on. What passes must hold in other draws, and then with the real
client on another seed.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from chaosplay.analysis.changes.moves.move import MOVES
from chaosplay.analysis.changes.situation import Situation
from chaosplay.analysis.cures.out_of_reach import why_impossible
from chaosplay.analysis.cures.search import Search, curable
from chaosplay.analysis.cures.trials import (
    Draw,
    Proposal,
    Trial,
    counting_lost_answers,
    other_draws,
    proposals,
    seed_after,
)
from chaosplay.analysis.gates.limits import require_judgeable
from chaosplay.analysis.gates.measured import judge
from chaosplay.analysis.gates.verdict import Check, verdict
from chaosplay.core.jobs import Progress
from chaosplay.core.text import lower_first, plural
from chaosplay.core.trace.figures import FIGURES
from chaosplay.engine.model.cores import Cores
from chaosplay.engine.model.worst_case import worst_case
from chaosplay.results.play import play
from chaosplay.results.result import Result
from chaosplay.scenario.document import Document
from chaosplay.scenario.gate import Limits
from chaosplay.scenario.schema import VERSION

_MOST_MOVES = 3
"""A change is made of at most so many moves."""
_MOST_EXTENDED = 3
"""So many of the nearest misses each get a further move."""
_MOST_SHOWN = 5
_MOST_OTHER_DRAWS = 8
_MOST_CONFIRMATIONS = 3
"""Of each group that passes in the model, so many are played with the real client, which is slow."""
_MOST_TRAFFIC = 400_000
"""Beyond single moves, the search ends once its candidates have made so many calls and requests."""
_SECONDS_A_REQUEST = 2e-3
"""A whole search takes about this long for each request of the scenario."""


class Rank(NamedTuple):
    """Orders the changes that meet the gate. Less is better, and a field only breaks ties in those above."""

    size: int
    """All of them pass, and the smallest change is what was asked for."""
    unanswered: float
    """A gate may allow lost calls, but nobody wants them. It counts in whole percents, since less is luck."""
    waiting: float
    """The mean time of a call. It counts to two digits, since less is luck."""
    not_by_the_primary: float
    """A backup's answer is the second choice."""
    amplification: float
    """Load falls on a provider in trouble. It counts in tenths."""
    p95: float
    """All else being equal, the shorter tail wins."""


class Nearness(NamedTuple):
    """Orders the changes that miss the gate, to choose which get a further move. Less is nearer."""

    shortfall: float
    """It is rounded, so that a difference that is only luck leaves the choice to the size."""
    size: int
    """A further move will add to it, and the smallest change wins in the end."""


class Candidate(NamedTuple):
    """A proposal, with its trial on the scenario's own seed and the size of its change."""

    proposal: Proposal
    trial: Trial
    size: int

    @property
    def passes(self) -> bool:
        return verdict(self.trial.checks) == "pass"

    @property
    def shortfall(self) -> float:
        """Measures how far it is from the gate. Each broken limit adds a little, however near the miss."""
        return sum(0.1 + _miss(check) for check in self.trial.checks if check.status == "fail")

    def rank(self) -> Rank:
        return Rank(
            size=self.size,
            unanswered=1 - round(self.trial.answered, 2),
            waiting=float(f"{self.trial.mean:.2g}"),
            not_by_the_primary=1 - round(self.trial.success, 2),
            amplification=round(self.trial.amplification, 1),
            p95=self.trial.p95,
        )

    def nearness(self) -> Nearness:
        return Nearness(round(self.shortfall, 2), self.size)


def _miss(check: Check) -> float:
    """Puts misses of all kinds on one scale: 1 is a tenth of the calls lost, or e times the limit."""
    value = math.inf if check.value is None else check.value
    if FIGURES[check.name].more_is_better:
        return 10 * (check.limit - value)
    # The bounds keep a call without end, and a limit of zero, from outweighing everything else.
    return math.log(min(1e3, value / (check.limit or 1e-3)))


@dataclass
class Tuning:
    """What `tune` tried and what it found."""

    limits: Limits
    tried: list[Candidate] = field(default_factory=list)
    """Every candidate in the order played. The first is the scenario as it is."""
    best: list[Candidate] = field(default_factory=list)
    """The winner, and then the runners-up."""
    winner: Candidate | None = None
    confirmation: Result | None = None
    """The last run with the real client, which is the winner's if there is one."""
    confirmed_checks: list[Check] = field(default_factory=list)
    impossible: str = ""
    """Why no setting of the client could pass, where that can be shown."""
    own_seed_only: bool = False
    """The winner passes on the scenario's own seed, and was not seen to pass on others."""

    def why_not(self) -> str:
        """Says why there is no winner."""
        if self.impossible:
            return self.impossible
        nearest = min(self.tried, key=lambda candidate: (candidate.shortfall, candidate.size))
        if nearest.passes:
            how, checks = "failed with the real client", self.confirmed_checks
        else:
            how, checks = "still misses", nearest.trial.checks
        missed = "; ".join(str(check) for check in checks if check.status != "pass")
        return (
            f"Not found, in {plural(len(self.tried), 'setting')} of {', '.join(self._what_was_varied())}. "
            f"The nearest ({nearest.proposal.words}) {how}: {missed}."
        )

    def _what_was_varied(self) -> list[str]:
        own = self.tried[0].proposal.scenario.client
        names = []
        for candidate in self.tried:
            client = candidate.proposal.scenario.client
            names += [name for name, value in client if name != "layers" and value != getattr(own, name)]
            names += [f"a {layer.kind} layer" for layer in client.layers if layer not in own.layers]
        return list(dict.fromkeys(names))

    def to_dict(self) -> dict[str, Any]:
        confirmation = None
        if self.confirmation:
            confirmation = {
                "seed": self.confirmation.scenario.seed,
                "summary": asdict(self.confirmation.summary),
                "checks": [check.to_dict() for check in self.confirmed_checks],
            }
        return {
            "version": VERSION,
            "winner": self._described(self.winner) if self.winner else None,
            "out_of_reach": None if self.winner else self.why_not(),
            "impossible": bool(self.impossible),
            "confirmation": confirmation,
            "best": [self._described(candidate) for candidate in self.best],
            "map": [self._described(candidate) for candidate in self.tried],
        }

    def _described(self, candidate: Candidate) -> dict[str, Any]:
        proposal, trial = candidate.proposal, candidate.trial
        client = proposal.scenario.client
        timeout = client.effective.timeouts.read
        retriers = client.outer_retriers
        worst = worst_case(client, proposal.scenario.load.steps)
        return {
            "change": proposal.words,
            "assignments": list(proposal.edits),
            "timeout": None if timeout == math.inf else timeout,
            "retries": retriers[-1].retries if retriers else client.effective.retries,
            "deadline": client.deadlines[-1] if client.deadlines else None,
            "success": trial.success,
            "answered": trial.answered,
            "p95": trial.p95,
            "requests_per_call": trial.requests / max(1, trial.calls),
            "worst_case": worst.under(self.limits.assumption),
            "passes": candidate.passes,
            "failed": [check.name for check in trial.checks if check.status != "pass"],
        }


def tune(
    document: Document,
    tier: str | None = None,
    progress: Progress = lambda stage, share: None,
    on_start: Callable[[Tuning], object] = lambda tuning: None,
) -> Tuning:
    """Searches for the smallest change to the client that meets the scenario's gate, on the given tier.

    `on_start` gets the tuning once the settings as they are have been tried.
    """
    scenario = document.scenario
    limits = curable(scenario.gate.on_tier(tier))
    require_judgeable(limits, scenario.load, document.source)
    tuning = Tuning(limits)

    def report_progress() -> None:
        # Nobody knows how many candidates it will take, so the bar only ever nears its end.
        progress("searching", 1 - 0.99 ** len(tuning.tried))

    with Cores(report_progress) as cores:
        _Tuner(Search(scenario, limits, cores), tuning, progress).run(cores, on_start)
    return tuning


class _Tuner:
    """Decides which proposals to play, and fills in the tuning as it goes."""

    def __init__(self, search: Search, tuning: Tuning, progress: Progress) -> None:
        self._search = search
        self._tuning = tuning
        self._progress = progress
        self._own_draw = Draw(search.scenario.seed)
        self._least_answered = 0.0

    def run(self, cores: Cores, on_start: Callable[[Tuning], object]) -> None:
        scenario, tuning, limits = self._search.scenario, self._tuning, self._tuning.limits

        # 1. The settings as they are may do.
        (own,) = self._try([self._search.unchanged])
        on_start(tuning)
        if limits.success is None and limits.answered is None:
            # The gate does not ask for answers, so a change must keep those that there are.
            self._least_answered = own.trial.answered
        if own.passes and self._confirm([own], scenario.seed):
            return

        # 2. The provider's settings may show that no search can succeed.
        tuning.impossible = why_impossible(scenario, limits, self._least_answered)
        if tuning.impossible:
            return

        # 3. Smaller changes come first, so the first to be confirmed is the winner.
        cores.expect(own.trial.requests * _SECONDS_A_REQUEST)
        for group in self._groups_by_size(own):
            if self._confirm(self._best_that_hold(_passing(group)), seed_after(scenario)):
                return

        # 4. A gate is judged on the scenario's own seed, so what passes only there still passes.
        tuning.own_seed_only = self._confirm(_passing(tuning.tried[1:])[:_MOST_SHOWN], scenario.seed)

        # 5. The real client has jitter of its own, so it may pass where the model just missed.
        if not (tuning.winner or own.passes) and own.trial.varies and own.shortfall < 1:
            self._confirm([own], scenario.seed)

    def _groups_by_size(self, own: Candidate) -> Iterator[list[Candidate]]:
        """Plays changes of one move, then of two, and so on. Yields them grouped by size, smallest first."""
        search = self._search
        bases = [own]
        extended: set[tuple[str, ...]] = set()
        for moves in range(1, _MOST_MOVES + 1):
            extended.update(base.proposal.edits for base in bases)
            fresh = sorted(self._one_move_further(bases), key=search.size_of)
            for _, group in groupby(fresh, key=search.size_of):
                if moves > 1 and search.traffic_in(self._own_draw) > _MOST_TRAFFIC:
                    return
                yield self._try(list(group))
            bases = _nearest([each for each in self._tuning.tried if each.proposal.edits not in extended])

    def _one_move_further(self, bases: list[Candidate]) -> list[Proposal]:
        """Lists the untried proposals that add one move to any of the bases."""
        seen = {candidate.proposal.edits for candidate in self._tuning.tried}
        fresh = []
        for base in bases:
            now = Situation(base.proposal.scenario, self._tuning.limits, base.trial.baseline)
            for proposal in proposals(now, MOVES, self._search.scenario):
                if proposal.edits not in seen:
                    seen.add(proposal.edits)
                    fresh.append(proposal._replace(words=_both(base.proposal, proposal)))
        return fresh

    def _try(self, proposed: list[Proposal]) -> list[Candidate]:
        candidates = []
        trials = self._search.play(proposed, [self._own_draw], self._least_answered)
        for proposal, trial in zip(proposed, trials, strict=True):
            candidate = Candidate(proposal, trial, self._search.size_of(proposal))
            candidates.append(candidate)
            self._tuning.tried.append(candidate)
        return candidates

    def _best_that_hold(self, ranked: list[Candidate]) -> list[Candidate]:
        """Keeps the first few that pass in other draws, and none that repeats the figures of a better one."""
        best: dict[Rank, Candidate] = {}
        for candidate in ranked:
            if len(best) < _MOST_SHOWN and candidate.rank() not in best and self._holds(candidate):
                best[candidate.rank()] = candidate
        return list(best.values())

    def _holds(self, candidate: Candidate) -> bool:
        if not candidate.trial.varies:
            return True
        draws = other_draws(self._search.scenario, candidate.trial)[:_MOST_OTHER_DRAWS]
        trials = list(self._search.play([candidate.proposal], draws, self._least_answered))
        return all(verdict(trial.checks) == "pass" for trial in trials)

    def _confirm(self, candidates: list[Candidate], seed: int) -> bool:
        """Plays the first few with the real client until one passes and so wins. Says whether one did."""
        tuning = self._tuning
        for at, candidate in enumerate(candidates[:_MOST_CONFIRMATIONS]):
            scenario = candidate.proposal.scenario.model_copy(update={"seed": seed})
            result = play(scenario, progress=lambda stage, share: self._progress("confirming", share))
            # Only a change can be blamed for lost answers.
            least_answered = self._least_answered if candidate.proposal.edits else 0
            tuning.confirmation = result
            tuning.confirmed_checks = counting_lost_answers(
                judge(tuning.limits, result), result, least_answered
            )
            if verdict(tuning.confirmed_checks) == "pass":
                tuning.winner = candidate
                tuning.best = candidates[at:]
                return True
        return False


def _passing(candidates: list[Candidate]) -> list[Candidate]:
    """Returns the candidates that meet the gate, the best first. The shorter worst case settles a tie."""
    passing = (each for each in candidates if each.passes)
    return sorted(passing, key=lambda each: (each.rank(), each.trial.worst_if_silent))


def _nearest(candidates: list[Candidate]) -> list[Candidate]:
    """Picks the few nearest to the gate, one a move, or they might all be one move with several values."""
    farthest_first = sorted(candidates, key=Candidate.nearness, reverse=True)
    nearest_by_move = {each.proposal.move: each for each in farthest_first}
    return sorted(nearest_by_move.values(), key=Candidate.nearness)[:_MOST_EXTENDED]


def _both(first: Proposal, second: Proposal) -> str:
    """Joins the words of two changes into one sentence."""
    if not first.edits:
        return second.words
    return f"{first.words}; {lower_first(second.words)}"
