"""Sums up an audit's findings as problems: one for each cause, at the line where it can be mended.

A finding says what a run showed, such as an empty answer or a call that took too long. Several of them often
have one cause, and the same finding can have several. So each rule here takes a finding with all that the
audit knows of its site, and the first that applies names the problem. Problems of one kind at one line are
one.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from chaosplay.analysis.audit.remedies import Remedy
from chaosplay.analysis.audit.rows import Cell, Sign
from chaosplay.analysis.gates.worst_case import time_in_attempts
from chaosplay.core.text import exact_seconds, listed, over, plural, seconds, sentence_case
from chaosplay.core.trace.calls import Call
from chaosplay.programs.origins import YOU, Place, Retrier
from chaosplay.programs.sites import Site
from chaosplay.programs.source import (
    CALLS,
    first_line,
    handlers_around,
    line_beside,
    retry_decorator_in,
    source_file,
)
from chaosplay.scenario.faults.content import OfContent

_WRONG = (
    *("partial-answer", "cut-at-the-limit", "empty-answer", "refusal-as-answer", "invalid-answer"),
    *("error-as-answer", "step-dropped"),
)
_SLOW = ("too-slow", "never-ends", "no-timeout", "worst-case-too-long", "timeout-is-no-bound")
_OF_WAITING = ("blocked-loop", "no-recovery", "waits-to-send")
_LOST = ("not-retried", "begun-stream", "out-of-retries")
_FLAWS = {
    **dict.fromkeys(("length", "truncate", "cut"), "cut short"),
    "refusal": "refused",
    "empty": "empty",
    "invalid": "in the wrong form",
    "garbage": "garbled",
    "inband_error": "an error",
}
# The timeouts of OpenAI's and Anthropic's SDKs and of LiteLLM's router, where they are given none.
_DEFAULT_TIMEOUTS = (600, 6000)
_ENDLESS_TRIES = 100
# A test for a tool call reads the same field, and is no check of the reply.
_CHECK_OF_THE_END = r"(finish_?[rR]eason|stop_reason)(?!\W*[!=]=\W*(tool_|function_call))"


class Cause(NamedTuple):
    id: str
    place: Place | None
    what: str
    """One sentence that says what is wrong, and what comes of it."""
    advice: str
    retrier: str = ""
    """The retrier that it is about, which keeps two libraries' problems at one line apart."""


@dataclass(eq=False)
class Problem:
    cause: Cause
    """As its worst sign shows it."""
    signs: list[Sign] = field(default_factory=list)
    """The worst come first."""
    sites: list[Site] = field(default_factory=list)
    remedy: Remedy | None = None

    @property
    def fails(self) -> bool:
        return any(sign.fails for sign in self.signs)

    @property
    def cells(self) -> list[Cell]:
        return list(dict.fromkeys(sign.cell for sign in self.signs))

    @property
    def incidents(self) -> list[str]:
        return list(dict.fromkeys(cell.incident.name for cell in self.cells))


class _Evidence(NamedTuple):
    """A sign, with what the whole audit has shown of its site."""

    sign: Sign
    site: Site
    call: Call
    """The slowest of its run."""
    swallows_errors: bool
    limit: float | None

    @property
    def id(self) -> str:
        return self.sign.finding.id

    @property
    def took(self) -> str:
        duration = self.call.duration or 0
        return over(duration) if self.call.outcome == "hung" else seconds(duration)

    @property
    def settings_place(self) -> Place | None:
        """Where its timeout and its SDK's retries can be set."""
        return self.site.built or self.site.line_of_the_call

    @property
    def retriers(self) -> list[Retrier]:
        """Those of its site that retried in this run, outermost first."""
        names = {
            "the SDK" if wait.layer == "sdk" else wait.by or "an outer layer"
            for wait in self.call.retry_waits
        }
        assert self.sign.cell.result
        seen = self.sign.cell.result.facts.sites[self.site.id - 1 : self.site.id]
        return [each for site in seen for each in site.retriers if each.name in names]

    @property
    def within_the_limit(self) -> str:
        return f"within {exact_seconds(self.limit)}" if self.limit else "in good time"


def _unchecked(place: Place | None) -> Cause:
    """Returns the cause for a reply that nothing checks. `_sharpen` names the flaws that get through."""
    advice = "Check how the reply ended and that it has content, and raise an error if not."
    return Cause("unchecked-reply", place, "The reply is not checked.", advice)


def _of_a_wrong_answer(seen: _Evidence) -> Cause | None:
    if seen.id not in _WRONG:
        return None
    site = seen.site
    faults = seen.sign.cell.document.scenario.server.faults
    came_with_status_200 = any(
        each.ending == 200 and isinstance(each.met, int) for each in seen.call.attempts
    )
    took_half = seen.call.missing == "the end"
    if _has_asked_again(seen.call):
        is_unchecked = False
    elif seen.swallows_errors:
        # A check may have raised an error that was then swallowed, unless half an answer was seen to get
        # through.
        is_of_content = all(isinstance(each, OfContent) for each in faults)
        is_unchecked = took_half or (is_of_content and site.passes_on_half_answers)
    else:
        is_unchecked = came_with_status_200 or took_half
    if is_unchecked and seen.id == "invalid-answer":
        what = "The reply is not validated, so one in the wrong form passes for an answer."
        return Cause(
            "unvalidated-reply",
            site.line_of_the_call,
            what,
            "Parse it with the schema that it was asked for.",
        )
    if is_unchecked:
        return _unchecked(site.line_of_the_call)
    advice = "Let the error through. Or say in the output what is missing, and match that with --degraded."
    if _has_asked_again(seen.call) and not seen.swallows_errors:
        what = "It sees that a reply is no use and asks again, but then gives up with no error."
        loops = [_line_of(each) for each in seen.retriers if not each.is_sdk]
        return Cause("swallowed-error", next(filter(None, loops), site.place), what, advice)
    swallowing = [each.place for each in handlers_around(site.stack) if not each.raises]
    what = "An error is swallowed, so the call seems to succeed without its answer."
    if seen.id == "step-dropped":
        what = "An error is swallowed, so the call goes on without this step's answer."
    return Cause("swallowed-error", swallowing[0] if swallowing else site.place, what, advice)


def _has_asked_again(call: Call) -> bool:
    """Whether a step was sent again after a spoiled reply with status 200, so that it was noticed."""
    spoiled = Counter(each.step for each in call.attempts if each.status == 200 and isinstance(each.met, int))
    return max(spoiled.values(), default=0) > 1


def _of_a_slow_call(seen: _Evidence) -> Cause | None:
    if seen.id not in _SLOW:
        return None
    site, call = seen.site, seen.call
    outer = [each for each in seen.retriers if not each.is_sdk]
    # Among many calls, one may be slow only because the program made it wait.
    others = seen.sign.cell.judged.findings if seen.sign.cell.judged else ()
    if waiting := [each for each in others if each.id in _OF_WAITING]:
        return _as_found(seen.sign._replace(finding=waiting[0]), site)
    # 1. No timeout matters to a loop that never gives up.
    if endless := [
        each for each in site.retriers if each.tries >= _ENDLESS_TRIES or _never_gives_up(each, seen)
    ]:
        what = (
            f"{_as_subject(endless[0])} retries without end, "
            "so an outage holds a call for as long as it lasts."
        )
        return Cause("endless-retry", _line_of(endless[0]) or site.place, what, "Give up after a few tries.")
    # 2. Nor does it to a reply that keeps sending bytes.
    if seen.sign.cell.incident.trickles and seen.id != "worst-case-too-long":
        advice = "Put a deadline around the whole call. A timeout only limits each silence."
        if site.is_blocking:
            advice += " That needs the async client, since a blocking call cannot be cancelled."
        what = f"A reply that trickles in holds the call for {seen.took}."
        if call.outcome == "hung":
            what = f"The call has no deadline, so a reply that trickles in holds it for {seen.took}."
        return Cause("no-deadline", site.line_of_the_call, what, advice)
    # 3. The time went on waits that the provider asked for.
    asked_for = sum((wait.end or call.end or 0) - wait.start for wait in call.backoffs if wait.was_asked_for)
    is_asleep = call.outcome == "hung" and bool(call.attempts) and call.attempts[-1].status == 429
    if asked_for > (call.duration or 0) / 2 or is_asleep:
        what = f"It waits for as long as Retry-After says, which held a call for {seen.took}."
        place = _line_of(outer[-1]) if outer else seen.settings_place
        return Cause("long-wait", place, what, "Give up when the wait is too long, or add a deadline.")
    # 4. Or on a retrier's own waits, which no timeout shortens.
    if (
        seen.retriers
        and seen.id != "worst-case-too-long"
        and time_in_attempts(call) < (call.duration or 0) / 2
    ):
        outermost = seen.retriers[0]
        what = f"{_as_subject(outermost)} waits so long between tries that a call took {seen.took}."
        advice = "Wait less between tries, or add a deadline."
        return Cause("long-wait", _line_of(outermost) or seen.settings_place, what, advice)
    if seen.id == "worst-case-too-long":
        what = sentence_case(seen.sign.finding.evidence)
        advice = "Shorten the timeouts, or put one deadline around the whole call."
        return Cause("long-worst-case", seen.sign.finding.place or site.place, what, advice)
    advice = f"Set a timeout here, so that all of a call's tries end {seen.within_the_limit}."
    spare = site.fallback.client if site.fallback and call.turned_to_a_fallback else None
    if spare and _has_no_timeout_of_its_own(spare) and not _has_no_timeout_of_its_own(site):
        what = f"The fallback's client has no timeout of its own, so a hang holds a call for {seen.took}."
        return Cause("no-timeout", spare.built or spare.line_of_the_call, what, advice)
    if _has_no_timeout_of_its_own(site):
        what = f"The client has no timeout of its own, so a hang holds a call for {seen.took}."
        return Cause("no-timeout", seen.settings_place, what, advice)
    tries = sum(each.site == site.id for each in call.attempts)
    waits = f"waits {exact_seconds(site.timeout)}" if site.timeout else "waits long"
    each_try = f" on each of {tries} tries" if tries > 1 else ""
    what = f"The client {waits}{each_try}, so a hang holds a call for {seen.took}."
    advice = f"Shorten the timeout, or retry less, so that all of a call's tries end {seen.within_the_limit}."
    return Cause("long-timeout", seen.settings_place, what, advice)


def _has_no_timeout_of_its_own(site: Site) -> bool:
    # An installed tool may pass on the SDK's default as a setting of its own, as aider does.
    is_the_default = site.has_sdk and site.timeout in _DEFAULT_TIMEOUTS and not site.is_installed
    return site.has_no_timeout or is_the_default


def _never_gives_up(retrier: Retrier, seen: _Evidence) -> bool:
    """Says whether a loop of the program's was still retrying, after many tries, when we stopped watching."""
    is_still_failing = seen.call.outcome == "hung" and all(each.end for each in seen.call.attempts[:-1])
    return (
        is_still_failing
        and not retrier.is_sdk
        and any(map(retrier.is_same_as, seen.retriers))
        and retrier.tries > 10
    )


def _line_of(retrier: Retrier) -> Place | None:
    """Returns the line to blame for a retrier: its decorator's, if it has one."""
    place = retrier.place
    file = source_file(place.path) if place and retrier.by != YOU else None
    decorator = retry_decorator_in(file, place.line) if place and file else None
    return place._replace(line=first_line(decorator)) if place and decorator else place


def _of_retries(seen: _Evidence) -> Cause | None:
    site = seen.site
    retriers = seen.retriers
    if not retriers:
        return None
    outer = retriers[0]
    place = _line_of(outer) or seen.settings_place
    if seen.id in ("layers-multiply", "too-many-requests") and outer.tries >= _ENDLESS_TRIES:
        return None
    if seen.id in ("layers-multiply", "too-many-requests") and len(retriers) > 1:
        inner = listed(each.name for each in retriers[1:])
        requests = plural(sum(each.site == site.id for each in seen.call.attempts) // site.steps, "request")
        what = f"{_as_subject(outer)} retries on top of {inner}, so one failing step sends {requests}."
        if site.steps > 1:
            what = f"{_as_subject(outer)} retries on top of {inner}, so their tries multiply."
        advice = "Keep one of them, and turn off the retries of the rest."
        return Cause("stacked-retries", place, what, advice, outer.by)
    if seen.id == "hopeless-retried":
        error = seen.sign.cell.incident.document.scenario.title.lower() or "an error"
        what = f"{_as_subject(outer)} asks again when no retry can help, as when {error}."
        if outer.is_sdk:
            advice = "The SDK has no setting for this, and it costs only those few requests."
            return Cause("sdk-retries-in-vain", place, what, advice)
        advice = "Retry only timeouts, lost connections, rate limits and 5xx."
        return Cause("hopeless-retried", place, what, advice, outer.by)
    if seen.id == "ignores-retry-after":
        what = f"{_as_subject(outer)} asks again sooner than Retry-After says, which only earns another 429."
        place = line_beside(outer.place, CALLS, r"^[\w.]*(sleep|wait|delay|setTimeout)\w*\(") or place
        advice = "Wait for as long as the header says, or give up if that is too long."
        return Cause(seen.id, place, what, advice, outer.by)
    return None


def _of_a_needless_loss(seen: _Evidence) -> Cause | None:
    if seen.id not in _LOST:
        return None
    what = "One failure loses the call, though a retry would have been answered."
    return Cause("no-retry", seen.settings_place, what, "Retry once or twice, in one place.")


_RULES: Sequence[Callable[[_Evidence], Cause | None]] = (
    _of_a_wrong_answer,
    _of_a_slow_call,
    _of_retries,
    _of_a_needless_loss,
)


def _as_found(sign: Sign, site: Site | None) -> Cause:
    """A finding that names its cause itself is a problem as it stands."""
    found = sign.finding
    place = found.place or (site.place if site else None)
    advice = sentence_case(found.cure.removeprefix("Not tried: "))
    return Cause(found.id, place, f"{found.title}. {sentence_case(found.evidence)}", advice)


def _as_subject(retrier: Retrier) -> str:
    """A package keeps its own spelling at the start of a sentence."""
    return retrier.name if retrier.name == retrier.by else sentence_case(retrier.name)


def site_of(sign: Sign, sites: Sequence[Site]) -> Site | None:
    """Returns the site that a sign is about, with all that is known of it."""
    id = sign.finding.site or (sign.cell.site.id if sign.cell.site else 0)
    return sites[id - 1] if 0 < id <= len(sites) else None


def problems_in(signs: Sequence[Sign], sites: Sequence[Site], limit: float | None) -> list[Problem]:
    """Takes the signs worst first, and returns the problems in that order."""
    swallowing = {site.id for sign in signs if _is_a_swallowed_error(sign) and (site := site_of(sign, sites))}
    problems: dict[tuple[str, str, str], Problem] = {}
    for sign in signs:
        site = site_of(sign, sites)
        cause = None
        if site and sign.cell.result:
            call = max(sign.cell.result.calls, key=lambda each: each.duration or 0)
            seen = _Evidence(sign, site, call, site.id in swallowing, limit)
            cause = next(filter(None, (rule(seen) for rule in _RULES)), None)
        elif sign.finding.id in _WRONG and not _is_a_swallowed_error(sign):
            cause = _unchecked(None)
        cause = cause or _as_found(sign, site)
        where = str(cause.place or (site and site.name))
        problem = problems.setdefault((cause.id, where, cause.retrier), Problem(cause))
        problem.signs.append(sign)
        if site and site not in problem.sites:
            problem.sites = sorted([*problem.sites, site])
    for problem in problems.values():
        _sharpen(problem, sites, swallowing)
    return _without_echoes(_with_one_deadline(list(problems.values()), sites))


def _sharpen(problem: Problem, sites: Sequence[Site], swallowing: set[int]) -> None:
    """Adds to a cause what only all of its signs can tell."""
    cause = problem.cause
    sharing = [site for site in sites if site.line_of_the_call == cause.place]
    if len(problem.sites) == 1 < len(sharing) and cause.id in ("unchecked-reply", "no-deadline"):
        # The helper's other callers do not have this problem, so it is this caller's.
        cause = cause._replace(place=problem.sites[0].place)
    if cause.id == "unchecked-reply":
        kinds = {fault.kind for cell in problem.cells for fault in cell.document.scenario.server.faults}
        flaws = [*dict.fromkeys(words for kind, words in _FLAWS.items() if kind in kinds)] or ["spoiled"]
        either = " or ".join(filter(None, [", ".join(flaws[:-1]), flaws[-1]]))
        lack = "The reply is not checked"
        if problem.sites and all(site.stream and site.id in swallowing for site in problem.sites):
            # A stream is shown as it comes, so half of it gets out even where its end is checked.
            lack += ", or the check's error is swallowed"
        cause = cause._replace(what=f"{lack}, so one that is {either} passes for an answer.")
        if check := line_beside(cause.place, ("if_statement",), _CHECK_OF_THE_END):
            what = f"This check lets through a reply that is {either}, which then passes for an answer."
            cause = cause._replace(
                place=check, what=what, advice="Accept only the ends that mean a whole answer."
            )
    problem.cause = cause


def _with_one_deadline(problems: list[Problem], sites: Sequence[Site]) -> list[Problem]:
    """Sites that lack a deadline need only one, if a line of the program leads to them and to no other."""
    lacking = [each for each in problems if each.cause.id == "no-deadline"]
    own = sorted({site for each in lacking for site in each.sites})
    others = {place for site in sites if site not in own for place in site.stack}
    shared = [place for place in own[0].stack if all(place in site.stack for site in own)] if own else []
    if len(lacking) < 2 or not shared or shared[-1] in others:
        return problems
    first = lacking[0]
    first.cause = first.cause._replace(place=shared[-1])
    first.signs = [sign for each in lacking for sign in each.signs]
    first.sites = own
    return [each for each in problems if each not in lacking[1:]]


def _is_a_swallowed_error(sign: Sign) -> bool:
    """Says whether a wrong answer followed an error status, which only the program can have hidden."""
    attempts = [each for call in sign.cell.result.calls for each in call.attempts] if sign.cell.result else []
    return sign.finding.id in _WRONG and any((each.status or 0) >= 400 for each in attempts)


def _without_echoes(problems: list[Problem]) -> list[Problem]:
    """Folds a problem into another at the same sites that explains it."""
    explained_by = {
        "too-many-requests": ("stacked-retries", "endless-retry", "late-fallback"),
        "layers-multiply": ("stacked-retries", "endless-retry"),
        "long-worst-case": ("no-timeout", "long-timeout", "endless-retry"),
        "waits-to-send": ("no-recovery",),
    }
    kept = []
    for problem in problems:
        causes = explained_by.get(problem.cause.id, ())
        sites = set(problem.sites)
        others = [each for each in problems if each.cause.id in causes and sites <= set(each.sites)]
        if others:
            others[0].signs += problem.signs
        else:
            kept.append(problem)
    return sorted(kept, key=lambda problem: not problem.fails)
