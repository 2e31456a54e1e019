"""The battery of incidents, and how each is fitted to the program that meets it."""

import glob
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from chaosplay.errors import InputError
from chaosplay.programs.program import HealthyRun
from chaosplay.scenario import presets
from chaosplay.scenario.document import Document
from chaosplay.text import nearest, quoted

BUILT_IN = (
    "healthy blip outage hang trickle retry-after come-back-tomorrow out-of-credit bad-key too-long reset "
    "gateway-page stall cut truncate inband-error garbage length "
    "refusal empty invalid model-down last-step tool-loop"
)


class Incident(NamedTuple):
    name: str
    document: Document
    is_built_in: bool = True

    def assignments(
        self, healthy: HealthyRun, tools: Sequence[str], trickling: Callable[[], tuple[float, float]]
    ) -> list[str]:
        """What fits it to the program, as `--set` takes it."""
        name, found = self.name * self.is_built_in, []
        calls = [f"{{tool={json.dumps(tool, ensure_ascii=False)}}}" for tool in tools]
        if name == "tool-loop":
            found.append(f"server.replies.0.tool={json.dumps(tools[0], ensure_ascii=False)}")
        elif tools and not self.document.scenario.server.replies:
            found.append(f"server.replies=[{', '.join(calls)}]")
        if name == "trickle":
            every, horizon = trickling()
            found += [f"server.faults.0.keepalive={every:g}", f"horizon={horizon:g}"]
        elif name == "model-down" and healthy.models:
            found.append(
                f"server.faults.0.model={json.dumps(glob.escape(healthy.models[0]), ensure_ascii=False)}"
            )
        elif name == "last-step" and (tools or healthy.steps > 1):
            found.append(
                f"server.faults.0.turn={len(tools)}" if tools else f"server.faults.0.skip={healthy.steps - 1}"
            )
        return found

    def why_not(self, healthy: HealthyRun) -> str:
        """The reason that it cannot apply, if there is one."""
        if self.name != "healthy" and not any(self.document.keys.get(table) for table in ("server", "load")):
            return "its file has no [server] and no [load], so nothing would go wrong"
        kinds = {fault.kind for fault in self.document.scenario.server.faults}
        return "it asks for no schema" * (kinds == {"invalid"} and not healthy.asks_for_schema)


def battery(only: Sequence[str] = (), folder: Path | None = None, has_tools: bool = False) -> list[Incident]:
    """A folder's incidents come on top, and replace built-in ones of the same name."""
    found = {
        name: Incident(name, Document.open(presets.INCIDENTS / f"{name}.toml")) for name in BUILT_IN.split()
    }
    if folder is not None:
        if not (os.path.isdir(folder) and presets.in_folder(folder)):
            raise InputError(f"--incidents {folder}: expected a folder that holds scenario files.")
        found |= {
            path.stem: Incident(path.stem, Document.open(path), False) for path in presets.in_folder(folder)
        }
    for name, each in found.items():
        if each.document.scenario.load.endless:
            raise InputError(f'--incidents: {name} has load.duration = "none", and so no end to judge.')
    wanted = [name.strip() for names in only for name in names.split(",")]
    for name in wanted:
        if name not in found:
            raise InputError(f"--only: there is no incident {quoted(name)}.{nearest(name, found)}")
    if not has_tools and found["tool-loop"].is_built_in:
        if "tool-loop" in wanted:
            raise InputError(
                "--only tool-loop needs --tools NAME. Your tools are real, so none is called unasked."
            )
        del found["tool-loop"]
    return [each for name, each in found.items() if not wanted or name in wanted]
