import click

from chaosplay.cli.options import (
    Adjustments,
    WithTrailingCommand,
    adjustable,
    host_option,
    port_option,
    scenario_argument,
    tier_option,
)
from chaosplay.cli.screen import open_app, require_terminal, theme_option


@click.command("watch", cls=WithTrailingCommand)
@scenario_argument(required=False)
@port_option
@host_option
@adjustable
@tier_option
@theme_option
def command(
    source: str | None,
    words: list[str],
    port: int,
    host: str,
    adjustments: Adjustments,
    tier: str | None,
    theme: str | None,
) -> None:
    """Like serve, inside the app: turn the provider's knobs while your own code calls it."""
    from chaosplay.ui.app import ChaosApp
    from chaosplay.ui.watch import Watch
    from chaosplay.ui.watching import Watching

    watching = Watching(adjustments.open(source), host, port, words, tier)
    try:
        require_terminal(instead="serve")
        watching.run_command()
        open_app(ChaosApp(Watch(watching), theme), on_hangup=watching.end_command)
    finally:
        watching.close()
