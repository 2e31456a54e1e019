"""What the commands that open the app share."""

import locale
import sys
from typing import TYPE_CHECKING

import click

from chaosplay.errors import InputError

if TYPE_CHECKING:
    from chaosplay.ui.app import ChaosApp

theme_option = click.option("--theme", type=click.Choice(["dark", "light"]), help="The colours to start in.")


def has_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def require_terminal(instead: str) -> None:
    if not has_terminal():
        raise InputError(f"This needs a terminal. In a script or a pipe, use `chaosplay {instead}`.")
    if "utf" not in sys.stderr.encoding.lower():
        raise InputError(
            f"This needs a UTF-8 terminal, and the locale says {locale.getencoding()}. "
            f"Set LANG=C.UTF-8, or use `chaosplay {instead}`."
        )


def open_app(app: "ChaosApp") -> None:
    app.run()
    sys.exit(app.return_code)
