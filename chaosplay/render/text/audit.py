"""An audit in sentences, which its card, its screen and its reports share."""

from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.problems import Problem
from chaosplay.analysis.audit.rows import Cell, Sign
from chaosplay.core.text import (
    exact_seconds,
    listed,
    lower_first,
    number,
    over,
    plural,
    printable,
    seconds,
    time_unit,
)
from chaosplay.programs.origins import YOU
from chaosplay.programs.sites import Site
from chaosplay.render.canvas.lines import Line
from chaosplay.render.text.client import twin_in_words
from chaosplay.render.text.remedies import remedy_sentence
from chaosplay.render.text.story import set_up

_CIRCLED_NUMBERS = 20
_VERDICTS = ("pass", "warn", "accepted", "fail", "unjudged", "skipped")


def label_of(audit: Audit) -> str:
    return audit.subject.name or set_up(audit.subject.base)["client"]


def brief_time(cell: Cell) -> str:
    """Says how long the incident's slowest call took."""
    if cell.result is None:
        return ""
    call = max(cell.result.calls, key=lambda each: each.duration or 0)
    took = call.duration or 0
    if call.outcome == "hung":
        return over(took)
    if time_unit(took)[0] != "s":
        return seconds(took)
    return f"{number(took, 1 if took < 10 else 0)} s"


def tally(audit: Audit) -> Line:
    counts = audit.verdicts
    said = ", ".join(f"{counts[name]} {name}" for name in _VERDICTS if counts[name])
    runs = plural(audit.subject.runs, "run")
    if audit.curing and not audit.is_done:
        return [(f"Incidents: {said}.", "text!"), (f" Now {printable(audit.curing)}.", "dim")]
    if not audit.is_done:
        return [(f"{said} so far. {runs} done." if said else f"{runs} done.", "dim")]
    if audit.passed:
        word = " PASS ", "ok*"
    elif counts["fail"]:
        word = " FAIL ", "error*"
    else:
        word = " NOT JUDGED ", "degraded*"
    span = seconds(audit.subject.played)
    limit = f" A call may take {exact_seconds(audit.limit)}." if audit.limit else ""
    return [word, (f" Incidents: {said}.", "text!"), (f"{limit} {runs} played {span}.", "dim")]


def headline(audit: Audit) -> Line:
    """Returns the verdict, with the count of problems."""
    if not audit.is_done:
        return []
    verdicts = [audit.verdict_of(each) for each in audit.problems]
    failing = [each for each in audit.problems if audit.verdict_of(each) == "fail"]
    counts = []
    if failing:
        sites = {site.id for problem in failing for site in problem.sites}
        where = f" at {plural(len(sites), 'site')}" if len(audit.sites) > 1 else ""
        counts.append(plural(len(failing), "problem") + where)
    if accepted := verdicts.count("accepted"):
        counts.append(f"{accepted} accepted")
    if warnings := verdicts.count("warn"):
        counts.append(plural(warnings, "warning"))
    return [tally(audit)[0], (f" {', '.join(counts)}" if counts else "", "text!")]


def problems_in_order(audit: Audit) -> list[Problem]:
    """Returns those that fail, then the warnings, and last those that the team already knows."""
    return sorted(audit.problems, key=lambda each: ("fail", "warn", "accepted").index(audit.verdict_of(each)))


def standing_sentence(audit: Audit, problem: Problem) -> str:
    """Says how a problem compares with the `--accept` file, if there is one."""
    standing = audit.standings.get(problem)
    if standing is None:
        return ""
    begins = {"new": "New.", "worse": "Worse than was accepted.", "accepted": "Accepted:"}
    return f"{begins[standing.status]} {standing.note}".rstrip()


def stale_sentences(audit: Audit) -> list[str]:
    return [f"The entry for {name} no longer applies. --update removes it." for name in audit.stale]


def mark_of(site: Site) -> str:
    return chr(ord("①") + site.id - 1) if site.id <= _CIRCLED_NUMBERS else f"({site.id})"


def site_cells(audit: Audit, site: Site) -> list[str]:
    """Returns a site's place, function, timeout, retries and worst case, for a table."""
    worst = audit.worst_cases.get(site.id)
    timeout = exact_seconds(site.timeout) if site.timeout else "not known"
    unmeasured = "not measured" if audit.is_done else ""
    return [
        str(site.place) if site.place else site.name,
        (site.place.function if site.place else "") or (site.api if site.place else ""),
        "none" if site.has_no_timeout else timeout,
        _tries_at(site, "none" if audit.has_probes else "none seen"),
        worst.in_words(audit.assume) if worst else unmeasured,
    ]


def _tries_at(site: Site, if_none: str) -> str:
    """Lists who tries how often, outermost first."""
    tries = []
    for each in site.retriers:
        names = {YOU: each.loop, "": "outer layer"}
        tries.append(f"{'SDK' if each.is_sdk else names.get(each.by, each.by)} ×{each.tries}")
    retries = " · ".join(tries) or if_none
    return f"{retries}, then {site.fallback.to}" if site.fallback else retries


def why_only_a_warning(audit: Audit, cell: Cell) -> str:
    """Explains a call with no end that does not fail, beside shorter ones that do."""
    is_excused = cell.incident.trickles and audit.assume != "any" and cell.verdict == "warn"
    return "fails with --assume any" if is_excused else ""


def incidents_of(problem: Problem) -> str:
    return listed(problem.incidents, 4)


def doubt_sentences(audit: Audit) -> list[str]:
    """Says what a reader must know before any verdict: that the healthy call was not, or what is unjudged."""
    sentences = [audit.healthy_problem] if audit.healthy_problem else []
    for reason, rows in audit.doubts().items():
        if reason == audit.healthy_problem:
            sentences.append(f"Until then, {plural(len(rows), 'incident')} cannot be judged.")
        else:
            sentences.append(f"Not judged: {listed((row.incident.name for row in rows), 4)}. {reason}")
    if audit.is_done and not audit.is_judged and not audit.doubts():
        sentences.append("Every incident was skipped, so nothing was judged.")
    return sentences


def skipped_sentence(audit: Audit) -> str:
    """Says why incidents were skipped, for a grid, which has no room for that."""
    skipped = [row for row in audit.rows if row.verdict == "skipped" and len(audit.sites) > 1]
    return " ".join(f"{row.incident.name}: {row.reason.rstrip('.')}." for row in skipped)


def worst_case_sentence(audit: Audit) -> str:
    worst = audit.worst_case
    if not worst:
        return ""
    requests = plural(worst.requests, "request")
    if worst.seconds["timeouts"] is None:
        requests = f"at least {requests}"
    at_most = "if bytes trickle in" if worst.seconds["any"] is None else "whatever happens"
    return (
        f"a call can take {worst.in_words('timeouts')} if every attempt times out, "
        f"{worst.in_words('retry_after')} with Retry-After, and {worst.in_words('any')} {at_most}. "
        f"One step sends {requests}."
    )


def twin_sentence(audit: Audit) -> str:
    """Says how well the twins predicted, or why there are none. It is empty if none was sought."""
    was_sought = audit.has_probes and not (audit.subject.known_client or audit.healthy_problem)
    if not (was_sought and audit.is_done) or audit.why_no_worst_case:
        return ""
    if audit.twin is None:
        why = (
            "its calls could not be watched to their end"
            if audit.was_held
            else "no client of ours is like it"
        )
        return f"none, since {why}."
    tested = [cell for cell in audit.cells if cell.twin_matches is not None]
    missed = [cell.incident.name for cell in tested if not cell.twin_matches]
    score = f"predicted {len(tested) - len(missed)} of {plural(len(tested), 'run')} that it was not fitted to"
    if missed:
        score += (
            f", but not {listed(dict.fromkeys(missed), 4)}. "
            "Only the playground's predictions use it: every verdict here was measured"
        )
    if len(audit.sites) > 1:
        return f"a simulated client with each site's settings {score}."
    return f"{twin_in_words(audit.twin.client)}. A simulated client with those settings {score}."


def cure_sentence(sign: Sign, problem: Problem) -> str:
    """Returns the cure that was tried, on the program or on the model, or else what to do."""
    if problem.remedy:
        return remedy_sentence(problem.remedy, problem.incidents[0])
    advice = problem.cause.advice
    return sign.finding.cure if sign.finding.cures else f"Not tried: {lower_first(advice)}"


def patch_sentence(audit: Audit) -> str:
    """Says what the patch mends, or that one could be asked for."""
    patch = audit.patch
    if patch is None:
        can_be_patched = audit.is_done and audit.skips and any(each.cause.place for each in audit.problems)
        return "--patch FILE writes a diff, and tries it on your program first." if can_be_patched else ""
    if not patch.diff:
        return patch.why_none or (
            "none of the changes that we know helps." if audit.problems else "none is needed."
        )
    said = "the patched program fails no incident."
    if patch.fails:
        said = f"the patched program still fails {listed(patch.fails, 8)}."
    if patch.too_long:
        said += f" Its whole call can take {patch.too_long}."
    failed = [row.incident.name for row in audit.rows if row.verdict in ("fail", "accepted")]
    if mended := [name for name in failed if name not in patch.fails]:
        said += f" The patch mends {listed(mended, 8)}."
    if warnings := len(patch.leaves) - len(patch.fails):
        said += f" It leaves a warning in {plural(warnings, 'incident')}."
    return said
