"""Writes a page to a file."""

import io
from collections.abc import Callable
from pathlib import Path

from rich.color import Color
from rich.console import Console
from rich.terminal_theme import TerminalTheme

from chaosplay.files import write_text
from chaosplay.render.cells import Line, fitted
from chaosplay.render.palette import DARK, LIGHT, TERMINAL, Palette

_WIDTH = 100


def export(draw: Callable[[int], list[Line]], path: Path, dark: bool = True) -> None:
    """As SVG if the name ends in .svg, else as plain text."""
    lines = draw(_WIDTH)
    if path.suffix.lower() != ".svg":
        write_text(path, Palette(TERMINAL).text(lines).plain + "\n")
        return
    colours = DARK if dark else LIGHT
    console = Console(file=io.StringIO(), width=_WIDTH, record=True, color_system="truecolor", no_color=False)
    console.print(Palette(colours).text(fitted(line, _WIDTH) for line in lines))
    background, text = (Color.parse(colours[role]).get_truecolor() for role in ("background", "text"))
    svg = console.export_svg(title="chaosplay", theme=TerminalTheme(background, text, [text] * 8))
    write_text(path, without_web_fonts(svg))


def without_web_fonts(svg: str) -> str:
    """Rich's SVG fetches its font from a CDN. A slide must work with no network, and tell nobody."""
    start, end = svg.find("@font-face"), svg.find("}", svg.rfind("@font-face"))
    return svg[:start] + svg[end + 1 :] if start >= 0 else svg
