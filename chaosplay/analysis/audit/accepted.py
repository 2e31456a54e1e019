"""Compares an audit's failures with those that a team has accepted.

An entry stands for the problems of one kind in one function, or at the top level of one file. It names no
line, so it survives edits that move one. It covers only what it lists: a failure is worse if it shows in
another incident or at another site, or if it takes much longer. A renamed function is a new failure, since a
gate never passes on a guess, but updating the file moves its entry along.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from chaosplay.analysis.audit.accept_file import AcceptFile, Entry, Name
from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.problems import Problem, site_of
from chaosplay.analysis.audit.rows import Cell, Sign
from chaosplay.analysis.audit.verdicts import Standing
from chaosplay.core.text import listed, seconds
from chaosplay.programs.sites import Site

# Random backoffs and a busy machine move a time by less than this factor and these seconds together.
_FACTOR, _SLACK = 1.5, 10.0
_OF_THE_PROBES = ("long-worst-case", "worst-case-too-long")
_UP_TO_THE_PACKAGES = re.compile(r".*/(site-packages|dist-packages|node_modules)/")


class Update(NamedTuple):
    text: str
    entries: dict[Name, Entry]
    """Those that the text holds."""


def name_of(problem: Problem) -> Name:
    place = problem.cause.place
    return Name(problem.cause.id, _portable(place.file), place.function) if place else Name(problem.cause.id)


def _portable(file: str) -> str:
    """Returns the path from its package onward, since an installed tool's folder differs between machines."""
    return _UP_TO_THE_PACKAGES.sub("", file.replace("\\", "/"))


def _label_of(site: Site) -> str:
    """Names a site by what an edit elsewhere, or a change of model, leaves as it is."""
    if site.place:
        return f"{_portable(site.place.file)} {site.place.function}".rstrip()
    return f"{site.api} streamed" if site.stream else site.api


def _failing_signs(audit: Audit, problem: Problem) -> list[Sign]:
    """Under `--strict` every warning fails, and not only the one that gave its incident's verdict."""
    return [
        sign
        for sign in problem.signs
        if sign.fails or (audit.strict and sign.cell.verdict in ("fail", "accepted"))
    ]


def _time_of(audit: Audit, sign: Sign) -> float | None:
    """Returns how long its call took, if that is over the limit or has no end."""
    cell = sign.cell
    if sign.finding.id in _OF_THE_PROBES:
        own = audit.worst_cases.get(cell.site.id) if cell.site else None
        times = [each.seconds[audit.assume] or math.inf for each in (own, audit.worst_case) if each]
    else:
        calls = cell.result.calls if cell.result else []
        longest = max(
            (math.inf if call.outcome == "hung" else call.duration or 0 for call in calls), default=0
        )
        times = [longest]
    return next((each for each in times if each == math.inf or each > (audit.limit or math.inf)), None)


def _failures(audit: Audit) -> dict[Name, Entry]:
    """Returns the entries that would accept all that fails, without their reasons."""
    signs: dict[Name, list[Sign]] = {}
    for problem in audit.problems:
        if failing := _failing_signs(audit, problem):
            signs.setdefault(name_of(problem), []).extend(failing)
    failures = {}
    for name, its_signs in sorted(signs.items()):
        sites = {site.id: site for sign in its_signs if (site := site_of(sign, audit.sites))}
        longest = max(_time_of(audit, sign) or 0 for sign in its_signs)
        failures[name] = Entry(
            name,
            tuple(sorted(map(_label_of, sites.values()))),
            tuple(sorted({sign.cell.incident.name for sign in its_signs})),
            longest if longest == math.inf else math.ceil(longest) or None,
        )
    return failures


def _is_much_longer(now: float | None, then: float | None) -> bool:
    return bool(now and then and now > _FACTOR * then + _SLACK)


def _how_it_is_worse(audit: Audit, sign: Sign, entry: Entry, now: Entry) -> str:
    """Returns nothing if the entry covers the sign."""
    site = site_of(sign, audit.sites)
    if site and now.sites.count(_label_of(site)) > entry.sites.count(_label_of(site)):
        # Two sites in one function cannot be told apart without their lines, so both fail.
        return f"at a further site in {_label_of(site)}" if site.place else f"at the site {site.name}"
    if sign.cell.incident.name not in entry.incidents:
        return f"in {sign.cell.incident.name}"
    took = _time_of(audit, sign)
    if _is_much_longer(took, entry.seconds):
        how_long = "with no end" if took == math.inf else f"after {seconds(took)}"
        return f"{how_long}, where {seconds(entry.seconds)} was accepted"
    return ""


def _not_judged(audit: Audit, entry: Entry) -> set[str]:
    """Returns the entry's incidents of which this audit can say nothing."""
    if audit.healthy_problem or (entry.name.problem in _OF_THE_PROBES and not audit.worst_case):
        return set(entry.incidents)
    return set(entry.incidents) - {row.incident.name for row in audit.rows if row.verdict != "unjudged"}


def _stale(audit: Audit, entries: Mapping[Name, Entry], failures: Mapping[Name, Entry]) -> list[Name]:
    return [name for name, entry in entries.items() if name not in failures and not _not_judged(audit, entry)]


def _earlier_names(stale: list[Name], new: list[Name]) -> dict[Name, Name]:
    """Pairs a new failure with a stale entry, where only a rename or a move of its function lies between."""
    pairs = [
        (name, old)
        for name in new
        for old in stale
        if name.problem == old.problem and (name.file == old.file or name.function == old.function)
    ]
    uses = Counter(name for pair in pairs for name in pair)
    return {name: old for name, old in pairs if uses[name] == uses[old] == 1}


def accept(audit: Audit, entries: Mapping[Name, Entry]) -> None:
    """Gives each problem that fails its standing, and accepts the cells in which nothing else fails."""
    failures = _failures(audit)
    stale = _stale(audit, entries, failures)
    earlier = _earlier_names(stale, [name for name in failures if name not in entries])
    covered: set[Cell] = set()
    uncovered: set[Cell] = set()
    for problem in audit.problems:
        signs = _failing_signs(audit, problem)
        if not signs:
            continue
        name = name_of(problem)
        entry = entries.get(name)
        if not (entry and entry.reason):
            uncovered |= {sign.cell for sign in signs}
            audit.standings[problem] = Standing("new", _why_new(entry, earlier.get(name)))
            continue
        ways = []
        for sign in signs:
            if way := _how_it_is_worse(audit, sign, entry, failures[name]):
                ways.append(way)
                uncovered.add(sign.cell)
            else:
                covered.add(sign.cell)
        audit.standings[problem] = Standing("accepted", entry.reason)
        if ways:
            audit.standings[problem] = Standing("worse", f"It now fails {listed(dict.fromkeys(ways), 3)}.")
    for cell in covered - uncovered:
        cell.is_accepted = True
    audit.stale = [*map(str, stale)]


def _why_new(entry: Entry | None, earlier: Name | None) -> str:
    if entry:
        return "Its entry has no reason yet."
    return f"If this is {earlier} under another name, --update moves that entry here." if earlier else ""


def updated(audit: Audit, file: AcceptFile) -> Update:
    """Returns the file as this audit finds it. What the audit did not judge stays as it was."""
    failures = _failures(audit)
    stale = _stale(audit, file.entries, failures)
    new = [name for name in failures if name not in file.entries]
    earlier = _earlier_names(stale, new)
    failures_by_old_name = {earlier.get(name, name): entry for name, entry in failures.items()}
    kept = {}
    for name, entry in file.entries.items():
        if now := failures_by_old_name.get(name):
            kept[name] = _refreshed(entry, now, _not_judged(audit, entry))
        elif name not in stale:
            kept[name] = entry
    added = [failures[name] for name in new if name not in earlier]
    return Update(file.rewritten(kept, added), {entry.name: entry for entry in (*kept.values(), *added)})


def _refreshed(old: Entry, now: Entry, not_judged: set[str]) -> Entry:
    sites, longest = now.sites, now.seconds
    if not_judged:
        sites = tuple(sorted((Counter(old.sites) | Counter(now.sites)).elements()))
        longest = max(old.seconds or 0, now.seconds or 0) or None
    # A time that has barely moved stays as it is, so that the file does not change with each audit.
    if longest and old.seconds:
        has_moved = _is_much_longer(longest, old.seconds) or _is_much_longer(old.seconds, longest)
        longest = longest if has_moved else old.seconds
    return Entry(now.name, sites, tuple(sorted({*now.incidents, *not_judged})), longest, old.reason)
