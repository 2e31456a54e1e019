"""The command line, in this process and in a fresh one."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from chaosplay.cli import cli

COMMAND = [sys.executable, "-m", "chaosplay"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a POSIX shell")


def invoke(*words, status=0):
    result = CliRunner().invoke(cli, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def json_of(*words, status=0):
    return json.loads(invoke(*words, "--json", status=status).stdout)


def said(result):
    """The output with its line wrapping undone."""
    return " ".join(result.output.split())


def fresh(*words, env=None, **options):
    environment = {**os.environ, **(env or {})}
    return subprocess.run([*COMMAND, *words], capture_output=True, text=True, env=environment, **options)
