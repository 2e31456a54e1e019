"""Lists what may cure each kind of problem, the smallest change first."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from chaosplay.analysis.patches import retries
from chaosplay.analysis.patches.checks import check_drafts
from chaosplay.analysis.patches.deadlines import OtherSite, deadline_drafts, rounded
from chaosplay.analysis.patches.files import Draft, Files, where_safe
from chaosplay.analysis.patches.long_waits import without_long_waits
from chaosplay.analysis.patches.spellings import with_settings_at_each
from chaosplay.analysis.patches.timeouts import Settings, assumption
from chaosplay.programs.sites import Site
from chaosplay.scenario.server import Server

SLOW = ("no-timeout", "long-timeout", "long-worst-case")
OF_SDK_RETRIES = ("stacked-retries", "late-fallback")
# Retries come first, since a timeout depends on them. A check comes before a deadline, since an SDK may end
# a stream in silence when its signal fires.
IN_ORDER = (*OF_SDK_RETRIES, "hopeless-retried", "unchecked-reply", *SLOW, "long-wait", "no-deadline")
NO_SDK_RETRIES = Settings(retries=0)


class Situation(NamedTuple):
    """What a draft goes by."""

    files: Files
    sites: Sequence[Site]
    """The problem's own, with their lines as they are in those files."""
    settings: Sequence[Settings]
    """Timeouts and retries that would keep the limit, the best first."""
    budget: float
    steps: int
    """Those of a whole call."""
    server: Server
    other_sites: Callable[[], Sequence[OtherSite]]
    """It measures all sites but the problem's first, which takes some runs."""


def drafts_for(id: str, now: Situation) -> Iterator[Draft]:
    site = now.sites[0]
    outer = [each for each in site.retriers if each.place]
    if id in OF_SDK_RETRIES:
        yield from where_safe(partial(_with_settings, now, NO_SDK_RETRIES))
    if id == "stacked-retries":
        yield from where_safe(*(partial(retries.without_the_retrier, now.files, each) for each in outer))
    if id == "hopeless-retried":
        yield from where_safe(*(partial(retries.with_only_useful_retries, now.files, each) for each in outer))
    if id == "unchecked-reply":
        yield from check_drafts(now.files, site)
    if id in SLOW:
        yield from where_safe(*(partial(_with_settings, now, each) for each in now.settings))
    if id in (*SLOW, "long-wait", "no-deadline"):
        yield from deadline_drafts(now.files, site, now.budget, now.steps > 1, now.server, now.other_sites)
    if id == "long-wait":
        clients = filter(None, (site, site.fallback and site.fallback.client))
        yield from where_safe(
            *(partial(without_long_waits, now.files, each, rounded(now.budget)) for each in clients)
        )


def what_a_timeout_assumes(settings: Settings, sites: Sequence[Site], server: Server) -> str:
    if settings.timeout is None:
        return ""
    what = "real replies take less than"
    if all(site.stream for site in sites):
        what = "no real stream is silent for"
    return assumption(settings.timeout, server, f"that {what}")


def guards_of(settings: Settings) -> tuple[str, ...]:
    return ("keep-alive",) if settings.retries is None else retries.GUARDS


def _with_settings(now: Situation, settings: Settings) -> Draft:
    clients = list(now.sites)
    if settings.timeout is not None:
        clients += [site.fallback.client for site in now.sites if site.fallback and site.fallback.client]
        clients = [each for each in clients if not each.timeout or each.timeout > settings.timeout]
    files = with_settings_at_each(now.files, [(each, settings.timeout, settings.retries) for each in clients])
    assumes = what_a_timeout_assumes(settings, now.sites, now.server)
    return Draft(settings.words, files, settings.assignments, assumes, guards_of(settings))
