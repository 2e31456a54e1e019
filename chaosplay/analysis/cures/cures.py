"""Finds each finding's cures, by playing its moves on the model. `search.py` says how a search works.

A cure must shrink its finding and harm nothing (`effects.py`), first in the draw that stands for the run and
then in the others. Findings are taken worst first, so that a budget which runs out leaves the least important
ones untried. The scenario is the knobs as they stand, so a cure never names what is already done.
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from chaosplay.analysis.changes.moves.move import Move
from chaosplay.analysis.changes.situation import Situation
from chaosplay.analysis.cures.effects import (
    Context,
    broken,
    effect_of,
    holds_in,
    is_cured,
    measured_figures,
    trades_differently,
)
from chaosplay.analysis.cures.search import BudgetSpentError, Search, TrialCache
from chaosplay.analysis.cures.trials import Draw, Proposal, Trial, other_draws, proposals
from chaosplay.analysis.findings.findings import Cure, Finding, findings_of, with_an_end
from chaosplay.analysis.findings.registry import KINDS, Harm
from chaosplay.engine.model.cores import Cores, Heartbeat
from chaosplay.engine.model.jitter import FEW_CALLS
from chaosplay.results.result import Result
from chaosplay.scenario.client import Client
from chaosplay.scenario.gate import Limits
from chaosplay.scenario.schema import Scenario

BUDGET = 400_000
"""The simulated events that a search may take. That is about two seconds of work."""
MOST_CURES = 3

_EVENTS_A_REQUEST = 8
_SECONDS_A_REQUEST = 6e-5
# A real request costs about as much as this many modelled ones, so such a search takes as long as the run.
_TRIALS_FOR_A_MEASURED_RUN = 30
# With a budget for fewer trials than this, a search would end before it had proven anything.
_FEWEST_TRIALS = 8
_USUAL_TRIALS = 15
# Only so many of a finding's proposals, the best ranked, may be played in further draws.
_MOST_CHECKED = 8

Spoils = Callable[[Client], list[str]]
"""Names the other incidents that such a client would get through less well."""


def _spoils_nothing(client: Client) -> list[str]:
    return []


def advise(
    result: Result, limits: Limits | None = None, rehearsed: TrialCache | None = None
) -> list[Finding]:
    """Returns a run's findings, with their cures."""
    budget = budget_for(result.summary.requests)
    return with_cures(findings_of(result, limits), result, limits, budget, rehearsed=rehearsed)


def budget_for(requests: int) -> float:
    """Returns the budget of the search after a measured run, which is larger for a large run."""
    return max(BUDGET, requests * _EVENTS_A_REQUEST * _TRIALS_FOR_A_MEASURED_RUN)


def with_cures(
    findings: list[Finding],
    result: Result,
    limits: Limits | None,
    budget: float = BUDGET,
    watch: Heartbeat = lambda: None,
    spoils: Spoils = _spoils_nothing,
    rehearsed: TrialCache | None = None,
    client_only: bool = False,
) -> list[Finding]:
    """Returns the findings with their cures. Those that cannot be tried within the budget stay as given."""
    findings = list(findings)
    # The model knows no more of the user's own code than `[client]` says.
    if not (findings and result.settings_explain_the_run):
        return findings
    # A cure for a program is tried on that program, and never only on a client that is like it.
    if result.facts.has_own_code:
        return findings
    scenario = with_an_end(result)
    requests = result.prediction.requests.high if result.prediction else scenario.load.expected_calls
    if requests * _EVENTS_A_REQUEST * _FEWEST_TRIALS > budget:
        return findings
    with Cores(watch) as cores, contextlib.suppress(BudgetSpentError):
        search = Search(scenario, limits or scenario.gate, cores, budget, rehearsed)
        cores.expect(usual_seconds_for(requests, trials_played=len(search.cache.trials)))
        finder = CureFinder(search, findings, spoils, bool(result.changes), client_only)
        finder.measured = measured_figures(result)
        for at, finding in enumerate(findings):
            for better in finder.cure(finding):
                findings[at] = better
    return findings


def usual_seconds_for(requests: float, trials_played: int = 0) -> float:
    """Guesses how long the search for a run's cures takes. That only decides whether more cores start."""
    return requests * _SECONDS_A_REQUEST * (_USUAL_TRIALS - trials_played)


def first_cure(findings: Iterable[Finding]) -> Cure | None:
    """Returns the best cure of the worst finding. A lesser finding's cure would leave that one as it is."""
    worst = next(iter(findings), None)
    return worst.cures[0] if worst and worst.cures else None


class _Tried(NamedTuple):
    """A proposal, with its trial in the draw that stands for the run."""

    proposal: Proposal
    trial: Trial


class _Rank(NamedTuple):
    """Orders the proposals that cure a finding. Less is better, and a field only breaks ties in those above.

    The figures are coarse on purpose: a small difference is luck, and should leave the choice to the next.
    """

    incidents_spoiled: int
    """A cure for one incident of an audit should not bring on another."""
    is_a_detour: bool
    """Where a finding has a direct move, a cure that only works around the thing named comes after it."""
    size_if_minor: int
    """For a finding that gets only one cure, the smallest change comes first. For the others this is 0."""
    unanswered: int
    """Answers are what the caller came for. They count in twentieths of the calls."""
    undetected: int
    """A wrong answer or a hang is worse than an error, which the caller can at least act on."""
    broken_limits: int
    """The gate is the user's own word on what matters."""
    not_by_the_primary: int
    """A backup's answer is the second choice. This too counts in twentieths."""
    changes_the_provider: bool
    """The user can always change the client, and often not the provider."""
    finding_left: int
    """The less is left of the finding the better, in fifths of its size."""
    price: int
    """Load and time, in doublings. Load weighs twice as much, since it falls on a provider in trouble."""
    size: int
    """A small change is easier to make and to review."""
    p99: float
    """Where the gate limits p99, the room below that limit settles what is left. Elsewhere this is 0."""


def _twentieths_missing(share: float) -> int:
    # The addend keeps a share such as 0.35 from falling a twentieth short by a rounding error.
    return 20 - math.floor(20 * share + 1e-9)


class CureFinder:
    """Finds the cures of a run's findings, one after another, and reuses earlier cures where they serve."""

    def __init__(
        self,
        search: Search,
        findings: Iterable[Finding],
        spoils: Spoils = _spoils_nothing,
        knobs_turned: bool = False,
        client_only: bool = False,
    ) -> None:
        self._search = search
        self._spoils = cache(spoils)
        self._knobs_turned = knobs_turned
        self._client_only = client_only
        self.measured: dict[str, float] = {}
        """The real run's figures, if there was one. They word the cures, and never choose them."""
        self._offered: list[_Tried] = []
        typical = Draw(search.scenario.seed)
        self._draws = [typical, *other_draws(search.scenario, search.trial_of(search.unchanged, typical))]
        self._draw = self._draw_that_shows({finding.id for finding in findings})
        self._before = search.trial_of(search.unchanged, self._draw)

    def _draw_that_shows(self, sought: set[str]) -> Draw:
        """Picks the draw that stands for the run: the typical one, unless another has more of its findings.

        A real run has jitter of its own, and may meet a trouble that the typical draw just misses.
        """
        search = self._search
        typical = self._draws[0]
        if sought <= search.trial_of(search.unchanged, typical).sizes.keys():
            return typical
        # For a few calls, these are the typical draw and the two ends of the jitter.
        draws = self._draws[:3]
        shown = [len(sought & trial.sizes.keys()) for trial in search.play([search.unchanged], draws)]
        return draws[shown.index(max(shown))]

    def cure(self, finding: Finding) -> Iterator[Finding]:
        """Yields the finding anew with each cure that is proven, since the budget may run out at any time."""
        before = self._before
        if finding.id not in before.sizes:
            # The model does not meet it, so no trial can show it cured.
            if self._knobs_turned:
                yield replace(finding, cure="The present settings no longer cause this.", tried=True)
            return

        # Beside a worse finding, one cure will do for a caution, and for a crowd, whose trials are slow.
        is_caution = KINDS[finding.id].harm == Harm.CAUTION
        is_minor = bool(self._offered) and (is_caution or before.calls > FEW_CALLS)
        if is_minor:
            for earlier in self._offered:
                if is_cured(finding, before, earlier.trial) and self._holds(finding, earlier):
                    yield self._with_cures(finding, [earlier])
                    return

        kind = KINDS[finding.id]
        tried = self._try(kind.moves)
        if kind.last_resort and not any(is_cured(finding, before, each.trial) for each in tried):
            tried += self._try([kind.last_resort])
        helping = [each for each in tried if is_cured(finding, before, each.trial)]
        helping.sort(key=lambda each: self._rank(finding, each, is_minor))
        wanted = 1 if is_minor else MOST_CURES
        chosen: list[_Tried] = []
        for candidate in helping[:_MOST_CHECKED]:
            if all(_is_another_choice(candidate, each) for each in chosen) and self._holds(
                finding, candidate
            ):
                chosen.append(candidate)
                self._offered.append(candidate)
                yield self._with_cures(finding, chosen)
                if len(chosen) == wanted:
                    return
        if not chosen:
            reason = _why_nothing_helps(finding, len(tried), self._search.scenario)
            yield replace(finding, cure=reason, tried=True)

    def _try(self, moves: Iterable[Move]) -> list[_Tried]:
        search = self._search
        now = Situation(search.scenario, search.limits, self._before.baseline)
        proposed = list(proposals(now, moves, search.scenario))
        if self._client_only:
            proposed = [each for each in proposed if not each.changes_the_provider]
        trials = search.play(proposed, [self._draw])
        return [_Tried(proposal, trial) for proposal, trial in zip(proposed, trials, strict=True)]

    def _holds(self, finding: Finding, candidate: _Tried) -> bool:
        """Says whether the proposal helps in every draw, and not by luck in one."""
        if not (candidate.trial.varies or self._before.varies):
            return True
        draws = self._draws
        trials = list(self._search.play([self._search.unchanged, candidate.proposal], draws))
        pairs = zip(trials[: len(draws)], trials[len(draws) :], strict=True)
        return all(holds_in(finding, before, after) for before, after in pairs)

    def _rank(self, finding: Finding, candidate: _Tried, is_minor: bool) -> _Rank:
        before, after = self._before, candidate.trial
        load = (1 + after.requests) / (1 + before.requests)
        time = (1 + after.mean) / (1 + before.mean)
        size = self._search.size_of(candidate.proposal)
        return _Rank(
            incidents_spoiled=len(self._spoils(candidate.proposal.scenario.client)),
            is_a_detour=KINDS[finding.id].direct_move not in (None, candidate.proposal.move),
            size_if_minor=size if is_minor else 0,
            unanswered=_twentieths_missing(after.answered),
            undetected=after.undetected,
            broken_limits=len(broken(after)),
            not_by_the_primary=_twentieths_missing(after.success),
            changes_the_provider=candidate.proposal.changes_the_provider,
            finding_left=round(5 * after.sizes.get(finding.id, 0) / before.sizes[finding.id]),
            price=round(math.log2(load * math.sqrt(time))),
            size=size,
            p99=after.p99 if self._search.limits.p99 else 0,
        )

    def _with_cures(self, finding: Finding, chosen: list[_Tried]) -> Finding:
        cures = tuple(self._as_cure(finding, each) for each in chosen)
        return replace(finding, cure=str(cures[0]), cures=cures, tried=True)

    def _as_cure(self, finding: Finding, chosen: _Tried) -> Cure:
        search, proposal = self._search, chosen.proposal
        draws = search.draws_of(proposal)
        ends_of_the_jitter = [
            (search.trial_of(search.unchanged, draw), search.trial_of(proposal, draw))
            for draw in self._draws
            if draw.jitter is not None and draw in draws
        ]
        other_costs = []
        if spoiled := self._spoils(proposal.scenario.client):
            other_costs.append(f"it would do worse on {' and '.join(spoiled)}")
        load = proposal.scenario.load
        is_batch = load.rate is None and load.expected_calls > 1
        seeds = [
            search.trial_of(proposal, draw) for draw in self._draws if draw.jitter is None and draw in draws
        ]
        context = Context(self.measured, seeds)
        effect = effect_of(
            finding,
            self._before,
            chosen.trial,
            is_batch,
            len(draws),
            ends_of_the_jitter,
            context,
            other_costs,
        )
        side = "provider" if proposal.changes_the_provider else "client"
        return Cure(proposal.words, list(proposal.edits), effect, proposal.why, side)


def _is_another_choice(candidate: _Tried, chosen: _Tried) -> bool:
    """Says whether a candidate is worth offering beside a chosen cure: it differs in kind, and in effect."""
    if candidate.proposal.move == chosen.proposal.move:
        return False
    if _what_it_sets(candidate.proposal) == _what_it_sets(chosen.proposal):
        return False
    if candidate.proposal.changes_the_provider != chosen.proposal.changes_the_provider:
        return True
    return trades_differently(candidate.trial, chosen.trial)


def _what_it_sets(proposal: Proposal) -> set[str]:
    """Returns the edits without their values. A table keeps its first key, which for a layer is its kind."""
    return {edit.partition("," if "{" in edit else "=")[0] for edit in proposal.edits}


def _why_nothing_helps(finding: Finding, tried: int, scenario: Scenario) -> str:
    if not finding.size:
        return "The fallback already covers it."
    if KINDS[finding.id].harm == Harm.BEYOND_THE_CLIENT:
        if scenario.backups:
            return "No setting of the client helps."
        return f"No setting of the client gets an answer. To get one, {KINDS[finding.id].usual_cure}."
    if tried > 1:
        return f"None of the {tried} changes tried helps without making something else worse."
    return "No change to the client helps without making something else worse."
