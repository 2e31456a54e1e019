"""A talk to hand out: its slides as SVG files, and one page that holds them, with or without the notes."""

import html
from collections.abc import Sequence
from pathlib import Path

from chaosplay.core.errors import InputError
from chaosplay.core.jobs import Progress
from chaosplay.core.text import printable
from chaosplay.render.canvas.lines import Line, padded
from chaosplay.render.canvas.palette import DARK, LIGHT
from chaosplay.render.canvas.svg import svg_of
from chaosplay.render.reports.outputs import HANDOUT, SVG, Output, check_outputs
from chaosplay.talks.recordings import Recorded, record
from chaosplay.talks.slides import Step, draw_step, steps_of
from chaosplay.talks.talk import Recording, Slide

_WIDTH = 96
_USUAL_HEIGHT = 25
_GREATEST_HEIGHT = 2000
_PAGE = """<!doctype html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ max-width: 56rem; margin: 2rem auto; padding: 0 1rem; font: 1.1rem/1.5 system-ui, sans-serif;
  background: {surface}; color: {text} }}
section {{ margin-bottom: 3rem }} svg {{ display: block; margin-bottom: .75rem; break-inside: avoid }}
h2 {{ font-size: 1rem; color: {dim} }}
</style></head><body>
{sections}
</body></html>
"""


def export_talk(
    slides: Sequence[Slide], folder: Path, dark: bool, with_notes: bool, progress: Progress
) -> Path:
    """Plays the talk's runs, and writes its pictures and its page into a folder. Returns the page's path."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder: {error.strerror}.") from None
    page = Output("--report", folder / "index.html", HANDOUT)
    # This comes before the runs, which take a while.
    page.check()
    colours = DARK if dark else LIGHT
    sections = []
    files: dict[Output, str] = {}
    for number, slide in enumerate(slides, 1):
        progress("running", number / len(slides))
        recorded = record(slide.demo).result() if slide.demo else None
        if isinstance(recorded, InputError):
            raise InputError(f"slide {number}: {recorded}")
        pictures = []
        for stage in _printed_stages(slide, recorded):
            picture = svg_of([_draw_for_paper(slide, stage, recorded)], _WIDTH, colours, f"Slide {number}")
            name = f"{number:02}-{stage.kind}" if slide.demo else f"{number:02}"
            files[Output("--report", folder / f"{name}.svg", SVG)] = picture
            pictures.append(picture)
        sections.append(_section(number, recorded, pictures, slide.notes if with_notes else ()))
    files[page] = _PAGE.format(title=_as_html(_title_of(slides)), sections="\n".join(sections), **colours)
    check_outputs(files)
    for output, text in files.items():
        output.write(text)
    return folder / "index.html"


def _printed_stages(slide: Slide, recorded: Recorded | None) -> list[Step]:
    """Returns a scenario's question, answer and fix; or for a slide of text, the stage that shows it all."""
    stages = steps_of(slide, recorded)
    if slide.demo:
        return [stage for stage in stages if stage.kind != "moment"]
    return [stages[-1]]


def _draw_for_paper(slide: Slide, stage: Step, recorded: Recorded | None) -> list[Line]:
    height = _USUAL_HEIGHT
    if stage.kind in ("text", "question"):
        # Text that is too long for a screen is whole on paper.
        unbounded = draw_step(slide, stage, recorded, _WIDTH, _GREATEST_HEIGHT)
        height = max(height, sum(1 for line in unbounded if line))
    return padded(draw_step(slide, stage, recorded, _WIDTH, height), height)


def _section(number: int, recorded: Recorded | None, pictures: Sequence[str], notes: Sequence[str]) -> str:
    heading = f"Slide {number}"
    if isinstance(recorded, Recording):
        heading += ", recorded with the real client"
    paragraphs = "".join(f"<p>{_as_html(note)}</p>\n" for note in notes)
    return f"<section>\n<h2>{heading}</h2>\n{''.join(pictures)}{paragraphs}</section>"


def _title_of(slides: Sequence[Slide]) -> str:
    if slides and slides[0].blocks:
        return slides[0].blocks[0].text
    return "chaosplay"


def _as_html(text: str) -> str:
    return html.escape(printable(text))
