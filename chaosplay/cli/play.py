import click

from chaosplay.cli.options import Adjustments, adjustable, clock_option, scenario_argument, tier_option
from chaosplay.cli.screen import open_app, require_terminal, theme_option
from chaosplay.scenario import presets


@click.command("play")
@scenario_argument(required=False)
@adjustable
@clock_option("auto")
@tier_option
@theme_option
def command(
    source: str | None, adjustments: Adjustments, clock: str | None, tier: str | None, theme: str | None
) -> None:
    """Open the playground. This is the default command."""
    from chaosplay.ui.app import ChaosApp
    from chaosplay.ui.playground import Playground
    from chaosplay.ui.session import Session

    session = Session(adjustments.open(presets.DEFAULT if source is None else source), clock, tier)
    require_terminal(instead="run SCENARIO")
    open_app(ChaosApp(Playground(session), theme))
