"""An audit names each cause once, at its line."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.incidents import battery
from chaosplay.analysis.audit.users_program import subject_for
from chaosplay.analysis.findings.findings import findings_of
from chaosplay.programs.program import Program
from chaosplay.render.code.program import python_for
from chaosplay.render.reports.audit import audit_json
from chaosplay.scenario.document import checked
from tests.programs.test_sites import installed_tool, line_of
from tests.support.programs import LIKE_THE_SDK, left_behind, needs_node, run_of, script
from tests.support.scenarios import status
from tests.support.shell import posix_only

pytestmark = posix_only


def audited(program, only, limit=60, with_probes=False, **options):
    subject = subject_for(checked({}), program, 2, **options)
    return Audit(subject, battery([only]), limit, with_probes=with_probes).run()


def problems_of(audit):
    return {each.cause.id: str(each.cause.place) for each in audit.problems}


def test_each_site_meets_each_incident_and_the_worst_cases_add_up():
    program = script("""
        ask(timeout=40)  # first
        print(ask(timeout=30, n=1))  # second
    """)
    done = audited(program, "hang", with_probes=True)
    assert [round(done.worst_cases[id].seconds["timeouts"]) for id in (1, 2)] == [40, 30]
    assert round(done.worst_case.seconds["timeouts"]) == 70
    assert problems_of(done) == {"long-worst-case": line_of("# first")}
    (hang,) = audit_json(done)["incidents"]
    assert (hang["verdict"], [each["verdict"] for each in hang["sites"]]) == ("fail", ["fail", "pass"])


SHARED_DEADLINE = """
    end = time.monotonic() + 55
    def left(): return max(0.001, end - time.monotonic())
    ask(timeout=min({first}, left()))
    ask(timeout=left(), n=1)
    print(ask(timeout={last}, n=2))
"""


@pytest.mark.thorough
@pytest.mark.parametrize(("first", "last", "worst"), [(600, 50, 105), (20, 50, 105), (600, "left()", 55)])
def test_a_site_outside_a_shared_deadline_adds_to_it(first, last, worst):
    done = audited(script(SHARED_DEADLINE.format(first=first, last=last)), "hang", with_probes=True)
    assert worst - 5 < done.worst_case.seconds["timeouts"] < worst + 2
    assert done.passed == (worst < 60)


DRIPPING = """
    def read(deadline, stream):
        # A stream is given up after 10 s with no content, whatever else comes.
        body = json.dumps({"model": "m", "messages": [], "stream": stream}).encode()
        began = heard = time.monotonic()
        for line in urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, 10):
            if line.startswith(b"data:") or not stream: heard = time.monotonic()
            if time.monotonic() > min(heard + 10, began + deadline): raise TimeoutError
"""


@pytest.mark.thorough
@pytest.mark.parametrize(
    "calls",
    [
        "read(50, True); read(30, False)",
        "read(30, False); read(50, True)",
        "read(20, True); read(60, True)",
        "read(60, True); read(20, True)",
    ],
)
def test_a_stream_that_only_its_deadline_ends_adds_to_the_other_sites(calls):
    subject = subject_for(checked({}), script(DRIPPING + "    " + calls.replace("; ", "\n    ")), 2)
    with contextlib.closing(subject):
        whole_call = subject.worst_cases(60)
        worst = [whole_call.under(each) for each in ("timeouts", "retry_after", "any")]
    assert worst == sorted(worst)
    assert 75 < worst[-1] < 95


def test_faults_with_one_cause_are_one_problem():
    done = audited(script("print(ask())"), "length,refusal,empty")
    assert problems_of(done) == {"unchecked-reply": line_of("urlopen")}
    assert len(audit_json(done)["findings"]) == 3


def test_a_swallowed_error_is_named_at_its_handler_and_hides_no_other_problem():
    program = script("""
        try: print(ask())
        except Exception: print("Sorry.")  # swallowed
    """)
    problems = problems_of(audited(program, "outage,hang,length"))
    assert problems == {
        "swallowed-error": line_of("# swallowed"),
        "unchecked-reply": line_of("urlopen"),
        "long-timeout": line_of("urlopen"),
    }


def test_an_installed_tools_handler_is_named_and_its_loop_is_not_called_yours():
    program = installed_tool("""
        def main():
            for _ in range(2):
                try: return print(ask())
                except KeyboardInterrupt: return
                except OSError: print("Sorry.")  # swallowed
    """)
    done = audited(program, "outage")
    handler = line_of("# swallowed", "lib/site-packages/tool/__init__.py").removeprefix("lib/site-packages/")
    assert problems_of(done) == {"swallowed-error": handler}
    assert done.sites[0].retriers[0].name.startswith("the tool's loop at tool/__init__.py:")


@pytest.mark.parametrize(("end", "words"), [("content_filter", "# a test"), ("tool_calls", "urlopen")])
def test_a_test_for_a_tool_call_is_no_check_of_the_reply(end, words):
    program = script("")
    returning = "        return json.load(reply)"
    testing = f"""        choice = json.load(reply)["choices"][0]
        if choice["finish_reason"] == "{end}": sys.exit(1)  # a test
        return choice["message"]["content"]

print(ask())
"""
    Path("app.py").write_text(Path("app.py").read_text().partition(returning)[0] + testing)
    assert problems_of(audited(program, "length")) == {"unchecked-reply": line_of(words)}


STREAMING = """
    def main():
        body = json.dumps({"model": "m", "messages": [], "stream": True}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = urllib.request.Request(url, body, {"x-stainless-lang": "python"})
        for _ in range(2):
            try:
                with urllib.request.urlopen(request, timeout=600) as reply:
                    for line in reply:
                        if line.startswith(b"data: {"):
                            print(json.loads(line[6:])["choices"][0]["delta"].get("content") or "", end="")
                return
            except Exception: print("Sorry.")
"""


def test_a_tool_that_streams_and_swallows_is_blamed_only_for_what_was_seen():
    done = audited(installed_tool(STREAMING), "outage,stall,length")
    problems = {each.cause.id: each for each in done.problems}
    assert problems.keys() == {"swallowed-error", "unchecked-reply", "long-timeout"}
    assert problems["unchecked-reply"].incidents == ["length"]
    assert "or the check's error is swallowed" in problems["unchecked-reply"].cause.what


def test_time_that_went_on_waits_is_not_blamed_on_the_timeout():
    program = script("""
        for _ in range(2):
            try: sys.exit(print(ask()))  # the loop
            except OSError: time.sleep(120)
        sys.exit(1)
    """)
    assert problems_of(audited(program, "outage")) == {"long-wait": line_of("# the loop")}


@pytest.mark.thorough
def test_a_program_that_asks_again_for_a_bad_reply_has_checked_it():
    program = script("""
        for _ in range(3):
            if answer := ask(): sys.exit(print(answer))  # the loop
    """)
    done = audited(program, "empty", limit=None, with_probes=True)
    assert problems_of(done)["swallowed-error"] == line_of("# the loop")
    assert "unchecked-reply" not in problems_of(done)
    assert not audit_json(done)["twin"].get("layers")


@pytest.mark.parametrize("incident", ["outage", "bad-key"])
def test_two_libraries_that_retry_beneath_one_line_are_two_problems(incident):
    Path("site-packages").mkdir()
    for name in ("first", "second"):
        retrying = f"""
    def call():
        try: return sdk(model="{name}")
        except OSError: return sdk(model="{name}")
    """
        script(LIKE_THE_SDK + retrying, name=f"site-packages/{name}.py")
    path = f"PYTHONPATH={Path('site-packages').absolute()}"
    done = audited(script("import first, second\nprint(first.call(), second.call())", env=(path,)), incident)
    named = [(each.cause.what.split()[0], [site.model for site in each.sites]) for each in done.problems]
    assert sorted(named) == [("first", ["first"]), ("second", ["second"])]


NARROW = """
    try: print(ask(10, model="main"))
    except urllib.error.HTTPError as error:  # narrow
        if error.code < 500: raise
        print(ask(10, model="spare"))
"""


def test_a_fallback_that_leaves_an_error_out_is_named_at_its_handler():
    program = script(NARROW)
    done = audited(program, "model-down,model-retired,bad-key")
    assert problems_of(done) == {"fallback-not-used": line_of("# narrow")}
    assert [row.verdict for row in done.rows] == ["pass", "pass", "warn"]
    (found,) = findings_of(run_of(program, status(400, model="main")))
    assert (found.id, str(found.place)) == ("fallback-not-used", line_of("# narrow"))


def test_a_fallback_that_answered_late_is_not_told_to_add_one():
    program = script(
        LIKE_THE_SDK
        + """
    try: print(sdk(pause=40))
    except OSError: print(sdk(model="spare"))
    """
    )
    (found,) = findings_of(run_of(program, status(503, model="main")))
    assert found.id == "late-fallback"
    assert "120 s" in found.evidence
    assert "turn off the retries" in found.cure


@pytest.mark.parametrize(("handling", "problems"), [("raise", ["batch-ended"]), ("print('skipped')", [])])
def test_a_batch_must_outlast_one_bad_item(handling, problems):
    code = f"""
        for item in range(4):
            try: print(ask(user=str(item)))
            except OSError: {handling}
    """
    assert list(problems_of(audited(script(code, degraded="skipped"), "one-bad-item"))) == problems


def test_a_reader_that_chokes_on_keep_alives_is_named():
    program = script("""
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        body = json.dumps({"model": "m", "messages": [], "stream": True}).encode()
        for line in urllib.request.urlopen(url, body, 30):
            if line.strip() and b"[DONE]" not in line:
                print(json.loads(line[6:])["choices"][0]["delta"].get("content") or "", end="")
    """)
    assert list(problems_of(audited(program, "keep-alive"))) == ["chokes-on-keep-alives"]


def test_a_reply_that_is_asked_for_again_is_no_provider_that_never_recovers():
    program = script("""
        for _ in range(4):
            if answer := ask(): sys.exit(print(answer))
        sys.exit("No use.")
    """)
    found = findings_of(run_of(program, {"kind": "empty"}))[0]
    assert (found.id, "3 more times" in found.evidence) == ("asks-again", True)


@needs_node
def test_nodes_own_limit_is_named_beneath_a_longer_timeout():
    Path("app.mjs").write_text("""
        const body = '{"model":"m","messages":[]}';
        const options = { method: "POST", body, signal: AbortSignal.timeout(1200000) };
        console.log(await (await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, options)).text());
    """)
    found = findings_of(run_of(Program(("node", "app.mjs")), {"kind": "slow", "delay": 400}))[0]
    assert (found.id, "headersTimeout" in found.evidence) == ("timeout-beneath", True)


FUNCTIONS = """
    import asyncio, threading
    slots = threading.Semaphore(8)
    one = threading.Lock()

    def leaks(url):
        slots.acquire()  # leaked
        answer = ask(10)
        slots.release()
        return answer

    def leaks_under_a_deadline(url):
        if not slots.acquire(timeout=15): raise TimeoutError  # timed
        answer = ask(10)
        slots.release()
        return answer

    def takes_turns(url):
        with one:  # serial
            return ask(10)

    async def blocks(url):
        return ask(10)

    async def well(url):
        with slots:
            return await asyncio.to_thread(ask, 10)
"""


@pytest.mark.parametrize(
    ("function", "only", "problems"),
    [
        ("leaks", "recovery", {"no-recovery": "# leaked"}),
        ("takes_turns", "crowd", {"waits-to-send": "# serial"}),
        ("blocks", "crowd", {"blocked-loop": "urlopen"}),
        ("well", "crowd,recovery", {}),
    ],
)
def test_what_calls_do_to_one_another_is_named(function, only, problems):
    script(FUNCTIONS)
    done = audited(Program(function=f"app:{function}"), only)
    assert problems_of(done) == {id: line_of(words) for id, words in problems.items()}


def test_a_deadline_does_not_turn_a_leak_into_a_pass():
    script(FUNCTIONS)
    done = audited(Program(function="app:leaks_under_a_deadline"), "recovery")
    assert (problems_of(done), done.passed) == ({"no-recovery": line_of("# timed")}, False)


def with_a_library(library, before=""):
    Path("site-packages").mkdir()
    Path("site-packages/library.py").write_text(f"import os, threading, time\n{library}\n")
    code = f"{before}\nimport library\nprint(ask(getattr(library, 'TIMEOUT', 5)))"
    return script(code, env=(f"PYTHONPATH={Path('site-packages').absolute()}",))


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux starts warm")
@pytest.mark.parametrize(
    ("library", "before", "start"),
    [
        ("URL = os.environ['OPENAI_BASE_URL']", "", "warm"),
        ("threading.Thread(target=time.sleep, args=[99], daemon=True).start()", "", "cold"),
        ("LOG = open('log', 'a')", "", "cold"),
        ("TIMEOUT = int(os.environ.get('WAIT', 5))", "os.environ['WAIT'] = '90'", "cold"),
    ],
    ids=["safe", "a thread", "a file", "a variable"],
)
def test_runs_start_warm_only_where_that_changes_no_verdict(library, before, start):
    program = with_a_library(library, before)
    warm, cold = (audit_json(audited(program, "hang,blip", may_start_warm=each)) for each in (True, False))
    assert (warm["start"], cold["start"]) == (start, "cold")
    assert bool(warm["why_cold"]) == (start == "cold")
    assert [each["verdict"] for each in warm["incidents"]] == [each["verdict"] for each in cold["incidents"]]
    assert warm["sites"] == cold["sites"]
    assert left_behind() == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux starts warm")
def test_an_installed_tool_that_finds_its_home_as_it_is_imported_starts_warm():
    program = installed_tool("""
        import library
        CACHE = os.path.expanduser("~/answer")
        def main():
            if not os.path.exists(CACHE):
                with open(CACHE, "w") as cache: cache.write(ask())
            print(open(CACHE).read())
    """)
    Path("lib/site-packages/library.py").touch()
    Path("lib/pyvenv.cfg").touch()
    report = audit_json(audited(replace(program, isolate=True), "blip"))
    assert (report["start"], report["why_cold"], report["incidents"][0]["requests"]) == ("warm", None, 1)


@pytest.mark.thorough
def test_geminis_retries_on_a_reused_connection_are_its_sdks():
    client = {"library": "gemini", "max_retries": 2, "layers": [{"kind": "retry", "retries": 1}]}
    Path("client.py").write_text(python_for(checked({"client": client})), encoding="utf-8")
    (site,) = run_of(Program((sys.executable, "client.py")), status(503)).facts.sites
    assert [(each.name, each.tries) for each in site.retriers] == [("tenacity", 2), ("the SDK", 3)]


def test_a_scripted_reply_may_hold_any_letter():
    base = checked({"server": {"replies": [{"text": "Fine 🙂\x7f", "repeat": True}]}})
    done = Audit(subject_for(base, script("print(ask())")), battery(["outage"]), with_probes=False).run()
    assert done.is_judged
    assert done.cells[0].document.scenario.server.replies == base.server.replies
