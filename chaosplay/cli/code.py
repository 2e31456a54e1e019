import click

from chaosplay.cli import options
from chaosplay.cli.options import Adjustments
from chaosplay.render.code.program import python_for


@click.command("code")
@options.scenario()
@options.adjustable
def command(source: str, adjustments: Adjustments) -> None:
    """Print the plain Python that builds this client and its layers."""
    click.echo(python_for(adjustments.open(source).scenario), nl=False)
