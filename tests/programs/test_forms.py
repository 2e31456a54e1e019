import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from chaosplay.core.errors import InputError
from chaosplay.programs.ports import free_address
from chaosplay.programs.program import Program
from chaosplay.programs.scratch import Scratch
from chaosplay.render.text.moments import moments_of
from chaosplay.results.saved import load_run
from tests.support import program_differential
from tests.support.programs import LIKE_THE_SDK, SAMPLES, call_of, left_behind, run_of, script, serve
from tests.support.scenarios import HANG, status
from tests.support.shell import COMMAND, invoke, json_of, posix_only, said

pytestmark = posix_only
# Programs that a look at their requests alone would misjudge.
MISJUDGED = f"""{LIKE_THE_SDK}
    def growing():
        for turns in range(1, 41):
            try: return sdk(text="Go on. " * turns)
            except OSError: pass
        sys.exit("No length was accepted.")

    def two_models():
        try: return sdk(10)
        except OSError: return sdk(10, "spare")

    def hidden_layer(url):
        for tries_left in 2, 1, 0:
            try: return sdk(20, url=url)
            except TimeoutError:
                if not tries_left: raise

    async def no_deadline(url):
        import asyncio
        return await asyncio.to_thread(sdk, 30, url=url)

    def prefixed(url):
        return "Bot: " + sdk(url=url)

    def twelve():
        for _ in range(12):
            try: print(sdk(retries=0))
            except OSError: pass

    if __name__ == "__main__":
        print(globals()[sys.argv[1]]())
"""


def service(path):
    words = (sys.executable, "-m", "uvicorn", "--app-dir", str(SAMPLES), "--port", "{port}", "service:api")
    return Program(words, url=f"http://127.0.0.1:{{port}}{path}")


def gate(name, faults, status, *limits, form="command"):
    Path("gate.toml").write_text(
        f"server.faults = {faults}\nclient.layers = [{{kind = 'deadline', limit = 30}}]"
    )
    script(MISJUDGED)
    program = ["--client", f"app:{name}"] if form == "function" else ["--", sys.executable, "app.py", name]
    words = ["check", "gate.toml", "--json", *(f"--set=gate.{limit}" for limit in limits), *program]
    (report,) = json.loads(invoke(*words, status=status).stdout)["scenarios"]
    return {check["name"]: check for check in report["checks"]}, report["summary"]


def test_a_layer_that_only_a_hang_shows_is_measured_whatever_the_scenario_plays():
    checks, summary = gate(
        "hidden_layer", "[{kind='status', status=503}]", 1, "worst_case=100", form="function"
    )
    assert summary["requests"] == 3 and 183 < checks["worst_case"]["value"] < 195


@pytest.mark.thorough
def test_a_deadline_that_only_the_scenario_has_does_not_pass():
    checks, _ = gate("no_deadline", "[]", 1, "worst_case=600", "assume=any", form="function")
    assert (checks["worst_case"]["status"], checks["worst_case"]["value"]) == ("fail", None)


def test_two_models_make_one_call():
    checks, summary = gate("two_models", "[{kind='hang'}]", 1, "amplification=3")
    assert checks["amplification"]["value"] == 6 and 62.2 < summary["max"] < 70


def test_the_story_of_a_fallback_to_another_model_has_no_outer_retry_and_no_recovery():
    script(MISJUDGED)
    result = run_of(Program((sys.executable, "app.py", "two_models")), status(404, model="main"))
    assert [moment.text for moment in moments_of(result)][1:] == [
        "the client falls back to the model spare",
        "the call is answered by the model spare",
    ]


@pytest.mark.parametrize(("name", "amplification", "status"), [("growing", 40, 1), ("twelve", 1, 0)])
def test_retries_and_steps_are_told_apart_by_the_healthy_run(name, amplification, status):
    checks, _ = gate(name, "[{kind='status', status=400}]", status, "amplification=2")
    assert checks["amplification"]["value"] == amplification


def test_an_answer_anywhere_in_the_output_is_ok():
    assert gate("prefixed", "[]", 0, "success=1", form="function")[1]["outcomes"] == {"ok": 1}


@pytest.mark.thorough
def test_what_the_real_clock_does_not_show_is_unjudged_with_the_command_that_would():
    script("print(ask())")
    result = invoke(
        "check",
        "deadline",
        "--set=server.faults=[]",
        "--set=gate.worst_case=60",
        "--clock=real",
        "--",
        sys.executable,
        "app.py",
        status=2,
    )
    assert "chaosplay audit --limit 60s --assume timeouts --" in said(result)


def test_steps_with_one_body_leave_amplification_unjudged_where_they_could_be_retries():
    script("""
        for step in range(5):
            for again in (True, True, False):
                try: print(ask()); break
                except OSError:
                    if not again: raise
    """)
    flags = "--set=client={}", "--set=gate.amplification=2"
    assert "last-step" in said(
        invoke("check", "stacked-retries", *flags, "--", sys.executable, "app.py", status=2)
    )


FALLS_BACK = """
    try: print(ask(5))
    except OSError: print({})
"""


@pytest.mark.parametrize(
    ("otherwise", "outcome", "reason"),
    [
        ("ask(url=os.environ['CHAOSPLAY_BACKUP_EU_WEST_URL'])", "degraded", 'answered by backup "eu-west"'),
        ("'Sorry, try later'", "degraded", "its output says 'Sorry'"),
        ("1 / 0", "error", "ZeroDivisionError: division by zero"),
    ],
)
def test_outcomes_come_from_the_output_and_from_who_answered(otherwise, outcome, reason):
    program = script(FALLS_BACK.format(otherwise), degraded="Sorry")
    call = call_of(program, HANG | {"model": "m*"}, backups={"eu-west": {}})
    assert (call.outcome, call.reason) == (outcome, reason)


def test_an_output_without_the_answer_is_judged_by_the_server_and_says_so():
    program = script("try: ask()\nexcept OSError: pass\nprint('done')")
    run = run_of(program, status(503, skip=1), load={"calls": 2})
    assert [call.outcome for call in run.calls] == ["ok", "wrong"] and "what the server sent" in run.cautions[
        0
    ]


AGENT = """
    parameters = {"query": {"type": "string"}, "page": {"type": "integer"}}
    schema = {"type": "object", "properties": parameters, "required": list(parameters)}
    body = {"model": "main", "messages": [{"role": "user", "content": "Hi"}]}
    body["tools"] = [{"type": "function", "function": {"name": "search", "parameters": schema}}]
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    while True:
        try: response = urllib.request.urlopen(url, json.dumps(body).encode())
        except OSError: continue
        reply = json.load(response)["choices"][0]["message"]
        if not reply.get("tool_calls"): break
        (call,) = reply["tool_calls"]
        print("searched for {query!r}, page {page}".format(**json.loads(call["function"]["arguments"])))
        body["messages"] += [reply, {"role": "tool", "tool_call_id": call["id"], "content": "Nothing found."}]
    print(reply["content"])
"""


@pytest.mark.parametrize("uses_langgraph", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_an_agent_calls_its_tool_only_when_the_script_says_so_and_a_retry_gets_the_same_turn(uses_langgraph):
    agent = Program((sys.executable, str(SAMPLES / "agent.py"))) if uses_langgraph else script(AGENT)
    replies = [{"tool": "search", "arguments": {"query": "retries"}}, {"text": "All done, and well."}]
    run = run_of(agent, status(503, skip=1, first=2), server={"replies": replies})
    assert (run.program.steps, run.summary.requests, run.summary.amplification, run.summary.ok) == (
        2,
        4,
        2,
        1,
    )
    assert run.program.output == ("searched for 'retries', page 0", "All done, and well.")


@pytest.mark.thorough
def test_a_service_hangs_for_half_an_hour():
    call = call_of(service("/ask"), HANG)
    assert (call.error, call.requests) == ("status 500", 3) and 1801 < call.duration < 1830
    assert left_behind() == []


@pytest.mark.thorough
def test_a_service_gets_the_load_so_its_breaker_shows():
    run = run_of(service("/guarded"), status(503, until=15), load={"rate": 0.1, "calls": 9})
    assert [call.requests for call in run.calls] == [3, 0, 0, 0, 0, 0, 0, 1, 1]
    assert [call.error for call in run.calls[:2]] == ["status 502", "status 503"] and run.summary.ok == 2


def test_a_port_that_is_taken_is_never_asked():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="cannot be used"):
        run_of(Program(("true",), url=f"http://127.0.0.1:{taken.getsockname()[1]}/"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--url", "http://example.test/ask", "--", "true"], "on loopback"),
        (["--url", "http://127.0.0.1:1/"], "needs the command"),
        (
            ["--url", "http://127.0.0.1:{port}/", "--", "false"],
            "ended with exit status 1, and did not listen",
        ),
        (["--client", "a:b", "--", "true"], "give no command"),
        (["--client", "a:b", "--python", "nowhere"], "Cannot run nowhere"),
        (["--degraded", "(", "--", "true"], "not a regular expression"),
        (["--", "true"], "sent no request to the base URL"),
        (["--", sys.executable, "-c", "import nonesuch"], "ModuleNotFoundError"),
        (["--", sys.executable, "-c", "import time; time.sleep(1e6)"], "sent no request"),
        (
            ["--set=load.calls=99", "--set=load.concurrency=99", "--", "true"],
            "Use --client or --url for a crowd",
        ),
    ],
)
def test_a_program_that_cannot_be_used_is_named(words, message):
    assert message in said(invoke("run", "deadline", *words, status=2))


UNRULY = {
    "never ends": ("print(ask())\nwhile True: time.sleep(50)", "hung"),
    "ignores SIGTERM": ("import signal; signal.signal(15, signal.SIG_IGN); ask(); time.sleep(1e6)", "hung"),
    "floods": ("print(ask()); print(('x' * 999 + '\\n') * 30_000)", "ok"),
    "reads stdin": ("sys.stdin.read(); print(ask())", "ok"),
    "leaves a daemon": (
        "import subprocess; subprocess.Popen('setsid sleep 300 &', shell=True).wait(); print(ask())",
        "ok",
    ),
    "is killed": ("ask(); os.kill(os.getpid(), 9)", "error"),
}


@pytest.mark.parametrize("way", UNRULY)
def test_whatever_it_does_there_is_a_result_and_nothing_is_left(way, capfd):
    code, outcome = UNRULY[way]
    script(code)
    flags = "--set=server.faults=[]", "--set=horizon=600", "--json"
    run = json.loads(invoke("run", "deadline", *flags, "--", sys.executable, "app.py").stdout)
    assert (run["summary"]["outcomes"], left_behind(), capfd.readouterr().out) == ({outcome: 1}, [], "")


@pytest.mark.parametrize(
    "error", ["asyncio.CancelledError", "BaseException", "SystemExit", "KeyboardInterrupt"]
)
def test_whatever_a_function_raises_is_its_outcome(error):
    script(f"""
        import asyncio, subprocess
        async def call(url):
            subprocess.run(["echo", "noise"])
            try: return ask(url=url)
            except OSError: raise {error}
    """)
    run = json_of("run", "stacked-retries", "--client", "app:call")
    assert run["calls"][0]["error"] == error.rpartition(".")[2]


@pytest.mark.parametrize("sign", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_however_chaosplay_is_ended_the_program_ends(sign, tmp_path):
    script(
        "ask(); open('running', 'w').write('.') if os.path.exists('once') else "
        "sys.exit(open('once', 'w').close())\nwhile True: pass"
    )
    words = [*COMMAND, "run", "deadline", "--set=server.faults=[]", "--", sys.executable, "app.py"]
    with subprocess.Popen(
        words,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        # A test run that a shell put in the background passes on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not Path("running").exists():
            time.sleep(0.02)
        process.send_signal(getattr(signal, sign))
    while left_behind():
        time.sleep(0.02)
    assert list(tmp_path.glob("chaosplay-*")) == []


def test_a_programs_run_is_saved_and_replayed_without_its_keys():
    script("print('sk-' + 'a' * 30); print(ask(30))")
    page = said(invoke("run", "thirty-means-ninety", "--save", "run.json", "--", sys.executable, "app.py"))
    assert "skip clock" in page and "A 30 s timeout" not in page and "predicted" not in page
    saved = load_run(Path("run.json"))
    assert saved.program.output[0] == "(a key)" and saved.summary.outcomes == {"error": 1}
    assert "app.py" in said(invoke("replay", "run.json"))


def test_serve_has_backups_and_a_script_too(capfd):
    script("print(ask(url=os.environ['CHAOSPLAY_BACKUP_B_URL']))")
    done = serve(
        capfd,
        "stacked-retries",
        '--set=backups.b.replies=[{text="From b."}]',
        "--",
        sys.executable,
        "app.py",
    )
    assert "From b." in done.stdout and 'answered by backup "b"' in done.stdout


@pytest.mark.parametrize("seed", [1, 3, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in (0, 2))])
def test_take_home_code_as_an_outside_program_does_as_predicted(seed):
    assert program_differential.disagreements(program_differential.comparable(seed))[1] == []


@pytest.mark.thorough
def test_the_sdks_module_level_client_finds_us():
    Path("app.py").write_text(
        'import openai\nprint(openai.responses.create(model="m", input="Hi").output_text)', encoding="utf-8"
    )
    assert run_of(Program((sys.executable, "app.py"))).summary.ok == 1


def test_runs_side_by_side_never_get_one_port():
    ports = [free_address("http://127.0.0.1:{port}/")[1] for _ in range(2000)]
    assert len(set(ports)) == len(ports)
    with socket.create_server(("127.0.0.1", 0)) as picked_by_the_system:
        assert picked_by_the_system.getsockname()[1] > max(ports)


def test_an_interrupt_before_the_guard_has_started_leaves_no_folder(monkeypatch):
    def interrupt(*words, **options):
        raise KeyboardInterrupt

    Path("tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", "tmp")
    monkeypatch.setattr("subprocess.Popen", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Scratch()
    assert not list(Path("tmp").iterdir())
