"""Writes presets.md from the presets."""

from pathlib import Path

from chaosplay.scenario.catalogue import SYMPTOMS
from chaosplay.scenario.document import Document

PAGE = Path(__file__).with_name("presets.md")


def page():
    lines = [
        "# Presets",
        "",
        "Open one with `chaosplay NAME`, or print it with `chaosplay "
        "run NAME --compare`, which also plays its fix.",
        "Written by `docs/make_presets.py`.",
        "",
        "| Symptom | Preset | What happens | The fix |",
        "|---|---|---|---|",
    ]
    for symptom, names in SYMPTOMS.items():
        for at, name in enumerate(names.split()):
            document = Document.open(PAGE.parents[1] / "presets" / f"{name}.toml")
            link = f"[`{name}`](../presets/{name}.toml)"
            lines.append(
                f"| {symptom * (not at)} | {link} | {document.scenario.title} | {document.fix_note} |"
            )
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
