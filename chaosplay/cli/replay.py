from pathlib import Path

import click

from chaosplay.cli import output
from chaosplay.cli.screen import has_terminal, open_app, require_terminal, theme_option
from chaosplay.report.draw.page import draw_page
from chaosplay.report.draw.scene import Scene
from chaosplay.report.saved import load_run


@click.command("replay")
@click.argument("path", metavar="RUN.json", type=click.Path(path_type=Path))
@theme_option
def command(path: Path, theme: str | None) -> None:
    """Play a saved run, with no client library. Without a terminal, print it."""
    result = load_run(path)
    if not has_terminal():
        output.show(draw_page(Scene(result, result.trace.now, limits=result.scenario.gate), output.width()))
        return
    from chaosplay.ui.app import ChaosApp
    from chaosplay.ui.replay import Replay

    require_terminal(instead="replay RUN.json | cat")
    open_app(ChaosApp(Replay(result), theme))
