"""Collects what a program's requests show of its client at each site: its SDK, timeout and retries."""

from collections import Counter
from collections.abc import Sequence

from chaosplay.programs.grouping import CallSteps
from chaosplay.programs.observed import Observed
from chaosplay.programs.origins import Retrier
from chaosplay.programs.program import Program
from chaosplay.programs.request_log import ProgramRequest
from chaosplay.programs.sites import Fallback, Site, joined, retriers_set_in, site_of
from chaosplay.scenario.server import Server

_MOST_RETRIES_COUNTED = 100


class Observer:
    def __init__(self, program: Program, sites: Sequence[Site]) -> None:
        self.observed = Observed(program.label, program.form, sites=tuple(sites))
        self._has_seen_a_conversation = False
        self._sites_seen: set[int] = set()

    def see_request(self, tries: Sequence[ProgramRequest], language: str) -> None:
        """Takes the tries at a step, of which the last is new, and the language of its SDK."""
        known = self.observed
        request = tries[-1]
        api = known.api
        if request.is_conversation and not self._has_seen_a_conversation:
            self._has_seen_a_conversation = True
            api = request.short_api
        timeouts = [each for each in (known.timeout, tries[0].timeout) if each]
        retriers = retriers_in(tries[: 1 + _MOST_RETRIES_COUNTED])
        sdk_tries = max((each.tries for each in retriers if each.is_sdk), default=1)
        outer_retries = sum(not each.is_an_sdk_retry for each in tries[1 : 1 + _MOST_RETRIES_COUNTED])
        self.observed = known._replace(
            sdk=known.sdk or language,
            stream=known.stream or request.stream,
            api=api,
            timeout=max(timeouts, default=None),
            has_no_timeout=known.has_no_timeout or (tries[0].has_no_timeout and request.language == "python"),
            sdk_retries=max(known.sdk_retries, request.retry_count or 0, sdk_tries - 1),
            outer_retries=max(known.outer_retries, outer_retries),
            sites=tuple(
                self._updated(site, tries, retriers) if site.id == request.site else site
                for site in known.sites
            ),
        )

    def _updated(self, site: Site, tries: Sequence[ProgramRequest], retriers: Sequence[Retrier]) -> Site:
        first = tries[0]
        request = tries[-1]
        if first.model != site.model:
            # This step began on the fallback, whose settings are not the site's.
            return site
        if site.id not in self._sites_seen:
            self._sites_seen.add(site.id)
            # An override may have changed them since the healthy call.
            site = site._replace(
                timeout=first.timeout, has_no_timeout=first.has_no_timeout, retriers=retriers_set_in(first)
            )
        other = request.goes_elsewhere_than([first.provider], [first.model], [first.sdk])
        if other and not site.fallback:
            by, place, _ = request.sender or ("", None, 0)
            site = site._replace(
                fallback=Fallback(
                    request.sdk if request.sdk != first.sdk else other,
                    by,
                    place,
                    site_of([request], site.id, other, place),
                )
            )
        return site._replace(retriers=joined(site.retriers, retriers))

    def see_body(self, body: bytes, call: CallSteps, answer: str) -> None:
        """Notices where a request holds the half of an answer that an earlier step of its call was sent."""
        cut = [each for each in map(call.last_try, call.unanswered) if each.text and each.text != answer]
        # A half is the beginning of a whole answer, which the body may hold too.
        ids = {each.site for each in cut if body.count(each.text.encode()) > body.count(answer.encode())}
        if ids:
            sites = [
                site._replace(passes_on_half_answers=True) if site.id in ids else site
                for site in self.observed.sites
            ]
            self.observed = self.observed._replace(sites=tuple(sites))

    def see_a_guess(self) -> None:
        self.observed = self.observed._replace(calls_were_matched=True)

    def see_call(self, call: CallSteps, server: Server) -> None:
        """Takes a call that has ended, and the provider whose script it was played."""
        scripted_tools = {reply.tool for reply in server.replies or () if reply.tool}
        tool_runs = Counter(
            (each.turn, each.tool_called)
            for each in call.requests
            if each.complete and each.tool_called in scripted_tools
        )
        self.observed = self.observed._replace(
            tool_runs=max([self.observed.tool_runs, *tool_runs.values()]),
            doubtful_steps=self.observed.doubtful_steps + call.doubtful_steps,
        )

    def see_call_cut_short(self) -> None:
        self.observed = self.observed._replace(was_cut_short=True)


def retriers_in(tries: Sequence[ProgramRequest]) -> list[Retrier]:
    """Returns who retried a step, each with its longest run of tries. A fallback's retries are left out."""
    found: list[Retrier] = []
    running: dict[str, Retrier] = {}
    for request in tries[1:]:
        if not request.is_aimed_like(tries[0]):
            continue
        retrier = request.retrier
        if retrier.name in running:
            retrier = retrier._replace(tries=running[retrier.name].tries + 1)
        # Each try of an outer layer starts those inside it afresh.
        running = {
            name: each
            for name, each in running.items()
            if not each.is_sdk and (retrier.is_sdk or each.depth < retrier.depth)
        }
        running[retrier.name] = retrier
        found.append(retrier)
    return list(joined((), found))
