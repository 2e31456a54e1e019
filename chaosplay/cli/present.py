import click

from chaosplay.cli import options
from chaosplay.cli.options import Adjustments
from chaosplay.cli.screen import open_app, require_terminal


@click.command("present")
@options.scenario(required=False, many=True)
@options.adjustable
@options.clock("auto")
@options.theme
def command(sources: tuple[str, ...], adjustments: Adjustments, clock: str | None, theme: str | None) -> None:
    """Step through scenarios as a talk. With none given, play the built-in one."""
    from chaosplay.ui.app import ChaosApp
    from chaosplay.ui.talk.screen import Present
    from chaosplay.ui.talk.state import Talk, built_in_talk

    talk = Talk([adjustments.open(source) for source in sources or built_in_talk()], clock)
    require_terminal(instead="run SCENARIO --compare")
    talk.warm_up()
    open_app(ChaosApp(Present(talk), theme))
