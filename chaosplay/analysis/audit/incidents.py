"""The battery of incidents, and how each is fitted to the program that meets it.

An incident's name and folder decide nothing. All that an audit does with it follows from its keys.
"""

import glob
import os
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from chaosplay.analysis.changes.drafts import as_toml
from chaosplay.core.errors import InputError
from chaosplay.core.reply_script import Asked, header
from chaosplay.core.text import nearest, quoted
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.sites import Site
from chaosplay.scenario import presets
from chaosplay.scenario.document import Document
from chaosplay.scenario.faults.content import Invalid, OfContent
from chaosplay.scenario.faults.delays import Hang
from chaosplay.scenario.faults.fault import Fault
from chaosplay.scenario.faults.mid_reply import Stall

BUILT_IN = (
    "healthy blip outage hang trickle keep-alive retry-after come-back-tomorrow out-of-credit bad-key "
    "too-long reset gateway-page stall cut truncate inband-error garbage length refusal empty invalid "
    "model-down model-retired provider-down last-step one-bad-item crowd recovery tool-loop"
)


Trickling = Callable[[], tuple[float, float]]
"""Returns how often a byte must come to keep the program waiting, and how long to keep that up."""


class Incident(NamedTuple):
    name: str
    document: Document
    is_built_in: bool = True
    is_for_each_site: bool = True
    """False for a scenario that the user has played, and that must stay as it was."""

    @property
    def fit_to(self) -> str | None:
        return self.document.scenario.fit_to if self.is_for_each_site else None

    @property
    def trickles(self) -> bool:
        """Whether keep-alives come and no answer ever does, which only a deadline can end."""
        faults = self.document.scenario.server.faults
        return any(isinstance(each, Stall) and each.keepalive and each.duration is None for each in faults)

    def stands_for(self, assumption: str) -> bool:
        """Whether this incident fails when the worst case under that assumption is over the limit."""
        if assumption == "any":
            return self.trickles
        faults = self.document.scenario.server.faults
        if assumption == "timeouts":
            return any(isinstance(each, Hang) and each.takes_every_request for each in faults)
        passing = [each.refusal_of(Asked(stream=False)) for each in faults if each.first]
        return any(each and header(each.headers, "retry-after") for each in passing)

    def sites_among(self, sites: Sequence[Site]) -> list[Site]:
        """Returns the sites at which it is played, one at a time. With none, it is played once, as it is."""
        faults = self.document.scenario.server.faults
        if not self.is_for_each_site:
            return []
        # These keys pick a part of the whole call already.
        if any(each.site or each.skip or each.turn for each in faults) and self.fit_to != "one_of_many":
            return []
        if self.fit_to in ("first_model", "vendor"):
            return list(sites)
        return list(sites) if any(_is_aimed_at(fault, site) for fault in faults for site in sites) else []

    def assignments(
        self, healthy: HealthyRun, site: Site | None, tools: Sequence[str], trickling: Trickling
    ) -> list[str]:
        """Returns what fits it to the program and the site, as `--set` takes it."""
        found = []
        if site and len(healthy.sites) > 1:
            faults = range(len(self.document.scenario.server.faults))
            found += [f"server.faults.{index}.site={as_toml(site.name)}" for index in faults]
        if self.fit_to == "first_tool":
            found.append(f"server.replies.0.tool={as_toml(tools[0])}")
        elif tools and not self.document.scenario.server.replies:
            calls = ", ".join(f"{{tool={as_toml(tool)}}}" for tool in tools)
            found.append(f"server.replies=[{calls}]")
        steps = site.steps if site else healthy.steps
        if self.fit_to == "read_timeout":
            every, horizon = trickling()
            found += [f"server.faults.0.keepalive={every:g}", f"horizon={horizon:g}"]
        elif self.fit_to == "first_model":
            model = site.model if site else healthy.models[0]
            found.append(f"server.faults.0.model={as_toml(glob.escape(model))}")
        elif self.fit_to == "vendor" and site:
            found.append(f"server.faults.0.api={as_toml(site.vendor)}")
        elif self.fit_to == "last_step" and tools and steps > 1:
            found.append(f"server.faults.0.turn={len(tools)}")
        elif self.fit_to == "last_step" and steps > 1:
            found.append(f"server.faults.0.skip={steps - 1}")
        return found

    def why_not(self, healthy: HealthyRun, site: Site | None, calls_share_a_process: bool) -> str:
        """Says why it cannot apply to this program or this site, or nothing if it can."""
        if not any(self.document.keys.get(table) for table in ("server", "load")):
            return "its file has no [server] and no [load], so nothing would go wrong"
        if self.fit_to == "service" and not calls_share_a_process:
            return "it is no service"
        if self.fit_to == "one_of_many" and not (site and site.is_a_batch):
            return "it makes no batch"
        faults = self.document.scenario.server.faults
        asks_for_schema = site.asks_for_schema if site else healthy.asks_for_schema
        if faults and all(isinstance(each, Invalid) for each in faults) and not asks_for_schema:
            return "it asks for no schema"
        asks_for_text = site.is_conversation if site else healthy.asks_for_text
        if faults and all(isinstance(each, OfContent) for each in faults) and not asks_for_text:
            return "it asks only for embeddings"
        is_fitted = self.fit_to in ("first_model", "vendor")
        if site and not is_fitted and not any(_is_aimed_at(each, site) for each in faults):
            return "its faults are for another model or API"
        return ""

    def check(self) -> None:
        scenario, where = self.document.scenario, f"--incidents: {self.name}"
        faults, replies = scenario.server.faults, scenario.server.replies
        if scenario.load.endless:
            raise InputError(f'{where} has load.duration = "none", and so no end to judge.')
        if self.fit_to == "first_tool" and not (replies and replies[0].tool):
            raise InputError(f'{where} has fit_to = "first_tool", so its first reply must call a tool.')
        if self.fit_to == "read_timeout" and not (faults and isinstance(faults[0], Stall)):
            raise InputError(f'{where} has fit_to = "read_timeout", so its first fault must be a stall.')
        if self.fit_to in ("first_model", "last_step", "vendor", "one_of_many") and not faults:
            raise InputError(f'{where} has fit_to = "{self.fit_to}", so it needs a fault.')


def _is_aimed_at(fault: Fault, site: Site) -> bool:
    return fault.api in (None, site.api, site.vendor) and fnmatchcase(site.model, fault.model or "*")


def battery(only: Sequence[str] = (), folder: Path | None = None, has_tools: bool = False) -> list[Incident]:
    """Returns the incidents to play. A folder's come on top, and replace built-in ones of the same name."""
    found = {
        name: Incident(name, Document.open(presets.INCIDENTS / f"{name}.toml")) for name in BUILT_IN.split()
    }
    if folder is not None:
        if not (os.path.isdir(folder) and presets.in_folder(folder)):
            raise InputError(f"--incidents {folder}: expected a folder that holds scenario files.")
        found |= {
            path.stem: Incident(path.stem, Document.open(path), False) for path in presets.in_folder(folder)
        }
    for each in found.values():
        each.check()
    wanted = [name.strip() for names in only for name in names.split(",")]
    for name in wanted:
        if name not in found:
            raise InputError(f"--only: there is no incident {quoted(name)}.{nearest(name, found)}")
        if found[name].fit_to == "first_tool" and not has_tools:
            raise InputError(
                f"--only {name} needs --tools NAME. Your tools are real, so none is called unasked."
            )
    playable = [each for each in found.values() if has_tools or each.fit_to != "first_tool"]
    return [each for each in playable if not wanted or each.name in wanted]
