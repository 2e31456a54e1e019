"""Each answer of a program's call is judged, and a wrong one is given its true cause."""

import sys

import pytest

from chaosplay.analysis.findings.findings import findings_of
from chaosplay.programs.environment import pointed_at
from chaosplay.programs.program import Program
from tests.support.programs import call_of, run_of, script
from tests.support.scenarios import status
from tests.support.shell import invoke, posix_only, said

pytestmark = posix_only
ASK_ABOUT = """
    def about(text, tries=1):
        for _ in range(tries):
            try: return ask(messages=[{"role": "user", "content": text}])
            except OSError: pass
        return ""
"""
EACH = ASK_ABOUT + "\n    for document in 'abc': print(about(document, TRIES))"
SUMMED_UP = ASK_ABOUT + "\n    print(about(' '.join(about(document, TRIES) for document in 'abc')))"
STREAMED = """
    print("warming up at", time.time(), file=sys.stderr)
    print("Asking at", time.time())
    body = json.dumps({"model": "m", "messages": [], "stream": True}).encode()
    text = ""
    try:
        for line in urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body):
            if line.startswith(b"data: {"):
                text += json.loads(line[6:])["choices"][0]["delta"].get("content") or ""
    except OSError as error:
        ON_ERROR
    print("Answer:", text)
"""


def ending(program, *faults):
    run = run_of(program, *faults)
    return run.calls[0].outcome, [each.id for each in findings_of(run) if each.lost_calls]


def test_another_steps_answer_does_not_cover_for_a_dropped_one():
    blip = status(503, skip=2, first=1)
    assert ending(script(SUMMED_UP.replace("TRIES", "1")), blip) == ("wrong", ["step-dropped"])
    assert ending(script(SUMMED_UP.replace("TRIES", "2")), blip) == ("ok", [])


def test_a_step_that_is_cut_short_spoils_a_call_whose_last_step_is_whole():
    assert ending(script(SUMMED_UP.replace("TRIES", "1")), {"kind": "length", "first": 1}) == (
        "wrong",
        ["cut-at-the-limit"],
    )


def test_a_dropped_step_that_the_output_owns_up_to_is_degraded():
    program = script(EACH.replace("TRIES", "1").replace('return ""', 'return "skipped"'), degraded="skipped")
    assert run_of(program, status(503, first=1)).calls[0].outcome == "degraded"


@pytest.mark.parametrize(
    ("fault", "on_error", "cause"),
    [
        ({"kind": "truncate"}, "raise", "partial-answer"),
        (status(503), "pass", "empty-answer"),
        (status(503), "text = None; print(error, file=sys.stderr)", "empty-answer"),
        (status(503), "text = str(error)", "error-as-answer"),
    ],
)
def test_neither_a_prefix_nor_a_line_on_stderr_changes_the_cause(fault, on_error, cause):
    assert ending(script(STREAMED.replace("ON_ERROR", on_error)), fault) == ("wrong", [cause])


@pytest.mark.parametrize("users_own", [None, "GOOGLE_API_KEY", "GEMINI_API_KEY"])
def test_we_cause_no_warning_about_geminis_keys(users_own, monkeypatch):
    for name in ("GOOGLE_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    if users_own:
        monkeypatch.setenv(users_own, "a-key-of-the-users")
    given = pointed_at("http://127.0.0.1:1").keys() & {"GOOGLE_API_KEY", "GEMINI_API_KEY"}
    assert given == {users_own or "GEMINI_API_KEY"}


@pytest.mark.thorough
def test_geminis_sdk_prints_nothing_but_the_answer():
    code = (
        "from google import genai; client = genai.Client(); "
        "print(client.models.generate_content(model='m', contents='Hi').text)"
    )
    assert len(run_of(Program((sys.executable, "-c", code))).program.output) == 1


def test_check_counts_a_fallbacks_answer_as_an_answer():
    script("try: print(ask())\nexcept OSError: print(ask(model='spare'))")
    flags = "--set=server.faults.0.model=m", "--set=gate.answered=1"
    report = said(invoke("check", "incidents/outage", *flags, "--", sys.executable, "app.py"))
    assert "answered 100%" in report and "1 of 1 answered, 1 by a fallback" in report


def test_a_spare_request_for_what_was_answered_is_no_dropped_step():
    # A hedge's second try goes out like this if it has waited for the first one's connection.
    program = script("""
        began = time.monotonic()
        print(ask())
        if time.monotonic() - began > 20:
            try: ask()
            except OSError: pass
    """)
    call = call_of(program, {"kind": "slow", "delay": 30, "first": 1}, {"kind": "status", "status": 401})
    assert (call.outcome, call.requests) == ("ok", 2)


def test_an_answer_that_calls_itself_degraded_is_not_put_down_to_a_fallback():
    script("print(ask(), 'slow')")
    flags = "--set=server.faults=[]", "--set=gate.answered=1", "--degraded=slow"
    report = said(invoke("check", "incidents/outage", *flags, "--", sys.executable, "app.py"))
    assert "1 of 1 answered, 1 of them degraded" in report
