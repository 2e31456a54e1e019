import click

from chaosplay.cli.options import Adjustments, adjustable, scenario_argument
from chaosplay.report.code import python_for


@click.command("code")
@scenario_argument()
@adjustable
def command(source: str, adjustments: Adjustments) -> None:
    """Print the plain Python that builds this client and its layers."""
    click.echo(python_for(adjustments.open(source).scenario), nl=False)
