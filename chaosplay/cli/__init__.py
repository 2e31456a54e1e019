"""The command line. Each command is a module, imported only when it is asked for."""

import contextlib
import gc
import importlib
import io
import os
import sys
import threading
import traceback
from typing import Any

import click

from chaosplay.core.errors import INTERRUPTED, InputError, for_the_user
from chaosplay.core.text import closest, nearest, printable, quoted

GROUPS = {
    "Explore an incident": ("play", "presets", "from-log", "run", "predict", "replay", "defaults"),
    "Find a cure": ("tune", "sweep", "code"),
    "Test your own program": ("audit", "serve", "watch"),
    "Gate it in CI": ("check", "budget"),
    "Show others": ("present",),
}
COMMANDS = tuple(name for names in GROUPS.values() for name in names)
# EX_SOFTWARE in sysexits.h.
OUR_BUG = 70
_OWN_OPTIONS = ("--help", "-h", "--version")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = cmd_name.replace("-", "_")
        command: click.Command = importlib.import_module(f"chaosplay.cli.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, names in GROUPS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(job):
                formatter.write_dl([(f"{each.name:<8}", each.get_short_help_str(200)) for each in commands])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """With no command named, the playground is meant."""
        if not ctx.resilient_parsing and (not args or args[0] not in (*COMMANDS, *_OWN_OPTIONS)):
            if args and closest(args[0], COMMANDS) and not _is_scenario(args[0]):
                hint = nearest(args[0], COMMANDS)
                ctx.meta["mistyped"] = f"{quoted(args[0])} is not a command, a file or a preset.{hint}"
            args = ["play", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            if "mistyped" in ctx.meta:
                raise InputError(ctx.meta["mistyped"])
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            from chaosplay.cli.output import discard_stdout

            discard_stdout()
            ctx.exit(0)
        except (InputError, OSError) as error:
            click.echo(f"chaosplay: {printable(str(error))}", err=True)
            ctx.exit(2)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            bug = for_the_user(error)
            traceback.print_exception(bug.__cause__)
            click.echo(f"chaosplay: {printable(str(bug))}", err=True)
            ctx.exit(OUR_BUG)


def _is_scenario(word: str) -> bool:
    from chaosplay.scenario import presets

    known = presets.available()
    return word.startswith("-") or os.path.exists(word) or word in known or "-" in word or "." in word


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="chaosplay", message="chaosplay %(version)s")
def cli() -> None:
    """See what an LLM client really does when its provider misbehaves.

    With no command, `chaosplay [SCENARIO]` opens the playground. A SCENARIO is a file or a preset's name.

    Exit status: 0 done; 1 a gate, an audit or a served command failed; 2 bad input, or not judged;
    70 our bug; 130 interrupted.
    """


def main() -> None:
    if sys.stdout is None:
        sys.exit("chaosplay: standard output is closed.")
    # Imports and traces make many objects and little garbage, so the collector can look less often.
    # Its second generation stays small, since a look at that stops the screen.
    gc.set_threshold(20_000, 1)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        cli(prog_name="chaosplay")
    except SystemExit as stop:
        if any(thread.name.startswith("chaosplay-") for thread in threading.enumerate()):
            _leave_at_once(stop.code if isinstance(stop.code, int) else 0)
        raise


def _leave_at_once(status: int) -> None:
    """An orderly exit would wait for a blocked client, or abort in a library that is still loading."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)
