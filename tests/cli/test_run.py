import importlib.metadata
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from chaosplay.cli import cli
from tests.support.scenarios import PRESETS
from tests.support.shell import COMMAND, fresh, invoke, json_of, posix_only, said


def test_the_json_of_a_run():
    run = json_of("run", "thirty-means-ninety")
    (call,) = run["calls"]
    assert (run["version"], run["clock"], run["agrees"], "openai" in run["versions"]) == (
        1,
        "instant",
        True,
        True,
    )
    assert (call["outcome"], call["error"], call["requests"], call["chunks"]) == (
        "error",
        "APITimeoutError",
        3,
        0,
    )
    assert [span["kind"] for span in call["spans"]] == ["attempt", "backoff"] * 2 + ["attempt"]
    assert (call["spans"][1]["start"], call["spans"][1]["layer"], call["spans"][1]["source"]) == (
        30,
        "sdk",
        "backoff",
    )
    assert (run["summary"]["abandoned"], run["summary"]["amplification"], run["summary"]["outcomes"]) == (
        3,
        3,
        {"error": 1},
    )
    assert run["prediction"]["max"] == {"low": 91.125, "high": 91.5}
    assert [
        run["prediction"]["worst_case"][name] for name in ("requests", "timeouts", "retry_after", "any")
    ] == [3, 91.5, 330, None]


def test_an_empty_file_is_one_plain_call():
    Path("empty.toml").touch()
    assert json_of("run", "empty.toml")["summary"]["outcomes"] == {"ok": 1}


def test_the_text_of_a_run_has_the_timeline_the_findings_and_the_clock():
    text = said(invoke("run", "stacked-retries"))
    for part in (
        "#9",
        "3 SDK attempts × 3 middleware attempts",
        "Retry layers multiply",
        "agrees",
        "instant clock",
    ):
        assert part in text


def test_compare_shows_the_gain_and_the_cost():
    assert json_of("run", "stacked-retries", "--compare")["change"]["requests"] == -6
    text = said(invoke("run", "retry-after", "--compare"))
    assert "−1 (cost)" in text and "−103 s" in text and "+ deadline 20 s" in text


@pytest.mark.thorough
def test_a_run_is_saved_exported_and_printed_again():
    ran = invoke("run", "breaker", "--save", "run.json", "--export", "run.txt", "--export", "run.svg")
    assert invoke("replay", "run.json").stdout == ran.stdout == Path("run.txt").read_text(encoding="utf-8")
    assert Path("run.svg").read_text(encoding="utf-8").startswith("<svg")


def test_predict_and_presets():
    assert json_of("predict", "three-layers")["prediction"]["requests"] == {"low": 64, "high": 64}
    assert "64" in invoke("predict", "three-layers").output
    assert [each["name"] for each in json_of("presets")] == PRESETS
    Path("presets").mkdir()
    Path("presets/broken.toml").write_text("[clint]")
    assert "broken Does not open (yours)" in said(invoke("presets"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rnu", "x"], 'Did you mean "run"'),
        (["run", "stacked-retires"], 'Did you mean "stacked-retries"'),
        (["run", "deadline", "--set", "timeout"], "expected KEY=VALUE"),
        (["run", "deadline", "--clock", "fast"], "not a clock"),
        (["run", "deadline", "--seed", "-1"], "seed"),
        (["run", "zombie-retries", "--clock", "instant"], "real clock"),
        (["run", "deadline", "--save", "no/such/run.json"], "cannot be written"),
        (["predict", "retry-storm", "--set", "load.duration=none"], "no end"),
        (["present", "deadline", "nothing.toml"], "neither a file nor a preset"),
        (["deadline"], "needs a terminal"),
        ([], "needs a terminal"),
    ],
)
def test_bad_input_exits_with_2_and_says_why(words, message):
    assert message in invoke(*words, status=2).stderr


def modules_after(statement):
    code = f"import sys\ntry:\n    {statement}\nexcept SystemExit as stop:\n    assert not stop.code\n"
    code += "print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


CLIENTS = {"openai", "langchain_openai", "langchain_core", "httpx", "tenacity", "aiohttp"}


@pytest.mark.parametrize(
    "words", [["predict", "stacked-retries"], ["budget"], ["replay", "run.json"], ["code", "breaker"]]
)
def test_these_commands_load_no_client_and_no_textual(words):
    invoke("run", "deadline", "--save", "run.json")
    assert not modules_after(f"from chaosplay.cli import cli; cli({words})") & {*CLIENTS, "textual"}


def test_the_first_frame_needs_no_client_and_the_plugin_nothing_of_ours():
    assert (
        not modules_after("import chaosplay.cli.play, chaosplay.ui.app, chaosplay.ui.playground.screen")
        & CLIENTS
    )
    loaded = modules_after("import chaosplay.pytest_plugin")
    assert {name for name in loaded if name.startswith("chaosplay")} == {
        "chaosplay",
        "chaosplay.pytest_plugin",
    }


def test_version_and_completion():
    assert invoke("--version").output == f"chaosplay {importlib.metadata.version('chaosplay')}\n"
    done = fresh(
        env={"_CHAOSPLAY_COMPLETE": "bash_complete", "COMP_WORDS": "chaosplay run retry-s", "COMP_CWORD": "2"}
    )
    assert done.stdout == "plain,retry-storm\n"


@pytest.mark.thorough
def test_a_locale_that_is_not_utf_8_gets_ascii():
    done = fresh("predict", "stacked-retries", env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout.isascii(), "?" in done.stdout) == (0, True, False)


@posix_only
@pytest.mark.parametrize(
    ("words", "status"),
    [(["presets"], 0), (["predict", "deadline", "--json"], 0), (["budget", "--limit", "1"], 1)],
)
def test_a_closed_pipe_is_quiet_and_keeps_the_verdict(words, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *words], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, "")


@pytest.mark.thorough
@posix_only
@pytest.mark.parametrize(
    "words",
    [["run", "deadline"], ["run", "deadline", "--libraries"], ["sweep", "deadline", "client.timeout"]],
)
def test_a_closed_pipe_costs_no_report(words):
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([*COMMAND, *words, "--report", "report.txt"], stdout=writer, check=True)
    os.close(writer)
    assert os.path.getsize("report.txt") > 0


@pytest.mark.thorough
@posix_only
@pytest.mark.parametrize(("clock", "status"), [("instant", 0), ("real", 2)])
def test_few_open_files_stop_a_real_run_with_the_reason_and_never_a_virtual_one(clock, status):
    settings = [
        "--set=load.calls=80",
        "--set=load.concurrency=80",
        "--set=client.library=httpx",
        "--set=server.delay=3",
        "--set=client.pool=80",
    ]
    words = [*COMMAND, "run", "pay-thrice", *settings, "--clock", clock, "--json"]
    done = subprocess.run(
        ["sh", "-c", 'ulimit -n 64; exec "$@"', "sh", *words], capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert "ulimit -n" in done.stderr if status else json.loads(done.stdout)["summary"]["ok"] == 80


@pytest.mark.thorough
@posix_only
def test_ctrl_c_does_not_wait_for_a_blocked_thread():
    Path("app.py").write_text(
        "import openai\n\n"
        "def ask(url):\n"
        "    print('asking', flush=True)\n"
        "    openai.OpenAI(base_url=url, timeout=None).responses.create(model='m', input='hi')\n"
    )
    words = [*COMMAND, "run", "thirty-means-ninety", "--client", "app:ask", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A suite that was started in the background would pass on its ignoring of SIGINT.
    with subprocess.Popen(
        words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as process:
        assert [process.stderr.readline() for _ in ("warm-up", "call")] == ["asking\n"] * 2
        process.send_signal(signal.SIGINT)
        out, errors = process.communicate(timeout=60)
    assert (process.returncode, errors, json.loads(out)["stopped"]) == (130, "", True)


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("tune thirty-means-ninety --set gate.max=60", "chaosplay: searching, about"),
        ("sweep retry-budget load.rate 5 --set load.duration=200", "predicted, after"),
        ("audit deadline", "incidents judged, after"),
    ],
)
def test_long_work_shows_its_progress_in_a_log_and_keeps_the_json_clean(words, line, monkeypatch):
    monkeypatch.setattr("chaosplay.cli.output._FIRST_LOG_LINE", 0)
    monkeypatch.setattr("chaosplay.cli.output._LOG_LINE_EVERY", 0)
    result = CliRunner().invoke(cli, [*words.split(), "--json"], catch_exceptions=False)
    assert line in result.stderr and json.loads(result.stdout)


def test_every_flag_of_an_audit_stands_under_its_job():
    under_others = invoke("audit", "--help").stdout.partition("Other options:")[2]
    assert re.findall(r"--[\w-]+", under_others) == ["--help"]
