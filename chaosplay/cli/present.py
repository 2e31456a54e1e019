import click

from chaosplay.cli.options import Adjustments, adjustable, clock_option, scenario_argument
from chaosplay.cli.screen import open_app, require_terminal, theme_option


@click.command("present")
@scenario_argument(required=False, many=True)
@adjustable
@clock_option("auto")
@theme_option
def command(sources: tuple[str, ...], adjustments: Adjustments, clock: str | None, theme: str | None) -> None:
    """Step through scenarios as a talk. With none given, play the built-in one."""
    from chaosplay.ui.app import ChaosApp
    from chaosplay.ui.present import Present
    from chaosplay.ui.talk import Talk, built_in_talk

    talk = Talk([adjustments.open(source) for source in sources or built_in_talk()], clock)
    require_terminal(instead="run SCENARIO --compare")
    talk.warm_up()
    open_app(ChaosApp(Present(talk), theme))
