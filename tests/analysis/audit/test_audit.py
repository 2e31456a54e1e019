import json
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.incidents import BUILT_IN, battery
from chaosplay.analysis.audit.users_program import subject_for
from chaosplay.core.jobs import Job
from chaosplay.render.reports.card import draw_card
from chaosplay.scenario import presets
from chaosplay.scenario.document import Document, checked
from chaosplay.ui.app import ChaosApp
from chaosplay.ui.audit.screen import AuditScreen
from tests.support import twins
from tests.support.programs import SAMPLES, left_behind, script
from tests.support.screen import using
from tests.support.shell import invoke, json_of, posix_only, said

pytestmark = posix_only
CAREFUL = sys.executable, str(SAMPLES / "careful.py")


def audit(*words, status):
    report = json.loads(invoke("audit", "--json", *words, status=status).stdout)
    return report, {
        each["name"]: each["verdict"] for each in report["incidents"] if each["verdict"] != "pass"
    }


def test_the_battery_is_the_files_in_its_folder():
    assert sorted(BUILT_IN.split()) == sorted(path.stem for path in presets.in_folder(presets.INCIDENTS))
    assert [each.name for each in battery()] == BUILT_IN.split()[:-1]


def test_a_program_that_does_everything_right_passes():
    report, others = audit("--limit", "60s", "--assume", "any", "--", *CAREFUL, status=0)
    assert (others, report["findings"], report["clock"], report["steps"]) == (
        dict.fromkeys(("invalid", "one-bad-item", "crowd", "recovery"), "skipped"),
        [],
        "skip",
        1,
    )
    worst = report["worst_case"]
    assert worst["requests"] == 3 and 32 <= worst["timeouts"] < 35 and 44 < worst["any"] < 48
    assert left_behind() == []


@pytest.mark.parametrize(
    ("protection", "incident", "verdict", "finding"),
    [
        ("finish", "length", "fail", "cut-at-the-limit"),
        ("hint", "retry-after", "warn", "ignores-retry-after"),
    ],
)
def test_take_one_protection_out_and_it_says_which(protection, incident, verdict, finding):
    flags = "--limit", "60s", "--only", incident
    report, others = audit(*flags, "--", *CAREFUL, protection, status=int(verdict == "fail"))
    assert (others, [each["id"] for each in report["findings"]]) == ({incident: verdict}, [finding])


def test_a_fallback_to_another_model_is_no_retry():
    program = script("""
        for model in "main", "spare":
            for _ in range(3):
                try: sys.exit(print(ask(10, model)))
                except urllib.error.HTTPError as error:
                    if error.code != 503: break
        sys.exit(1)
    """)
    report, others = audit(
        "--only=model-down,bad-key,come-back-tomorrow,outage", "--", *program.words, status=0
    )
    assert (others, [each["id"] for each in report["findings"]]) == (
        {"outage": "warn"},
        ["too-many-requests"],
    )
    reasons = {each["name"]: each["reason"] for each in report["incidents"]}
    assert reasons["model-down"] == "answered by the model spare"


@pytest.mark.thorough
def test_a_hidden_layer_is_measured_and_its_twin_is_saved():
    flags = (
        "--limit=60s",
        "--only=hang,outage",
        "--save-twin=twin.toml",
        "--report=report.md",
        "--junit=junit.xml",
    )
    report, others = audit(*flags, "--", sys.executable, SAMPLES / "misjudged.py", "hidden_layer", status=1)
    worst = report["worst_case"]
    assert (others, worst["requests"], worst["any"]) == ({"hang": "fail"}, 9, None)
    assert 183 < worst["timeouts"] < 195 and 890 < worst["retry_after"] < 910
    twin = {"timeout": 20, "max_retries": 2, "layers": [{"kind": "retry", "retries": 2, "on": "timeouts"}]}
    assert report["twin"] == twin
    assert Document.open("twin.toml").scenario.client == checked({"client": twin}).client
    problems = {each["id"]: each["verdict"] for each in report["problems"]}
    assert problems == {"long-timeout": "fail", "stacked-retries": "warn"}
    markdown = Path("report.md").read_text(encoding="utf-8")
    assert "timeout 20 s, 2 SDK retries, inside 2 outer retries on timeouts; no deadline" in markdown
    assert ElementTree.parse("junit.xml").getroot().attrib.items() >= {"tests": "2", "failures": "1"}.items()


AGENT = """
    TOOLS = [{"type": "function", "function": {"name": "pay", "parameters": {"type": "object"}}}]

    def agent(turns):
        messages = []
        for _ in range(turns):
            body = json.dumps({"model": "m", "messages": messages, "tools": TOOLS}).encode()
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            with urllib.request.urlopen(url, body, 9) as reply:
                message = json.load(reply)["choices"][0]["message"]
            if not message.get("tool_calls"):
                return message["content"]
            messages += [message, {"role": "tool", "content": "paid"}]
        sys.exit("Too many turns.")

    for again in range(int(sys.argv[2]), -1, -1):
        try: sys.exit(print(agent(int(sys.argv[1]))))
        except OSError:
            if not again: raise
"""


@pytest.mark.parametrize(
    ("turns", "retries", "findings"), [(10, 0, []), (10**9, 1, ["tool-loop", "tool-ran-twice"])]
)
def test_it_finds_an_unbounded_loop_and_a_retry_that_runs_a_tool_twice(turns, retries, findings):
    program = *script(AGENT).words, turns, retries
    report, _ = audit(
        "--tools", "pay", "--only", "last-step,tool-loop", "--", *program, status=int(bool(findings))
    )
    assert (report["steps"], [each["id"] for each in report["findings"]]) == (2, findings)
    assert 'offers no tool "pai". Did you mean "pay"' in said(
        invoke("audit", "--tools", "pai", "--", *program, status=2)
    )


def test_with_no_program_it_audits_a_scenarios_client_and_its_commands_open_each_incident():
    report, others = audit("thirty-means-ninety", "--limit", "60", status=1)
    assert (
        report["twin"] is None
        and others.items() >= {"hang": "fail", "trickle": "warn", "invalid": "fail"}.items()
    )
    assert 91.1 < report["worst_case"]["timeouts"] <= 91.5
    for incident in report["incidents"][2:5]:
        run = json.loads(invoke("run", "--json", *shlex.split(incident["command"])[1:]).stdout)
        assert (run["summary"]["requests"], run["summary"]["max"]) == (
            incident["requests"],
            incident["duration"],
        )


@pytest.mark.thorough
def test_the_card_fits_one_screen():
    done = Audit(subject_for(Document.open("thirty-means-ninety").scenario, None), battery(), 60).run()
    assert len(draw_card(done, 120)) <= 50


def test_a_folders_incidents_join_in_and_their_text_stays_text():
    Path("own").mkdir()
    Path("own/[b]<i>|@x.toml").write_text('server.faults = [{kind = "empty"}]')
    result = invoke(
        "audit", "--incidents", "own", "--only", "[b]<i>|@x", "--report", "r.md", "--junit", "j.xml", status=1
    )
    assert "FAIL [b]<i>|@x" in said(result) and r"| \[b\]&lt;i&gt;\|&#64;x |" in Path("r.md").read_text(
        encoding="utf-8"
    )
    assert ElementTree.parse("j.xml").find(".//testcase").get("name") == "[b]<i>|@x"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--only", "hnag"], 'Did you mean "hang"'),
        (["--only", "tool-loop"], "needs --tools"),
        (["--limit", "soon"], "--limit: expected a duration"),
        (["--incidents", "nowhere"], "expected a folder"),
        (["--save-twin", "t.toml"], "for your own program"),
        (["zombie-retries"], "cannot skip time"),
        (["python", "app.py"], "Put -- before a command"),
        (["--", "true"], "sent no request"),
    ],
)
def test_what_cannot_be_audited_is_named(words, message):
    assert message in said(invoke("audit", *words, status=2))


def audit_screen():
    # With a deadline, no probe goes on for hours.
    program = script("import signal; signal.alarm(40); print(ask(30))")
    started = Audit(subject_for(checked({}), program, 2), battery(["healthy,hang"]), 10)
    return ChaosApp(AuditScreen(started, Job(lambda job: started.run())))


def screen_while_curing():
    started = Audit(subject_for(checked({}), script("print(ask())"), 2), battery(["healthy"]), 10)
    started.curing = "trying to cure long-worst-case at services/support/answering/pipeline.py:120"
    return ChaosApp(AuditScreen(started, Job(lambda job: started)))


@using(screen_while_curing, size=(80, 24))
async def test_the_cure_being_tried_leaves_room_for_the_title(user):
    await user.sees("Now trying to cure long-worst-case")
    assert user.text().startswith("audit python") and "app.py Now trying" in user.text()


@using(screen_while_curing, size=(80, 24))
async def test_the_heading_stands_over_the_incidents(user):
    await user.sees("healthy")
    columns, incidents = (user.app.screen.query_one(name) for name in ("#columns", "#incidents"))
    await user.until(lambda: "incident" in columns.render_line(columns.size.height - 1).text)
    heading = columns.render_line(columns.size.height - 1).text
    name_at = incidents.content_region.x + incidents.render_line(0).text.index("healthy")
    assert columns.content_region.x + heading.index("incident") == name_at


@pytest.mark.thorough
@using(audit_screen)
async def test_enter_drops_into_an_incident_where_the_twin_predicts(user):
    await user.sees("1 pass, 1 fail")
    await user.until(lambda: user.app.screen.audit.is_done)
    await user.press("down", "enter")
    await user.sees("with your program's settings: timeout 30 s")
    await user.sees("✓ as predicted")
    await user.press("escape")
    await user.sees("the limit is 10 s")


@pytest.mark.thorough
@pytest.mark.parametrize(
    "keys",
    [
        twins.realistic_client(1, library="httpx").client.to_dict(),
        {"stream": True, "timeout": 120, "layers": [{"kind": "deadline", "limit": 90}]},
        {"library": "gemini", "timeout": 30},
        {"library": "httpx", "timeout": "none", "layers": [{"kind": "deadline", "limit": 25}]},
    ],
    ids=["random", "no chunk timeout", "an unasked retry", "a deadline alone"],
)
def test_a_clients_worst_case_is_within_the_closed_form_and_its_twin_is_true(keys):
    assert twins.compare(checked({"client": keys})) == ([], True)


def test_incidents_that_differ_only_in_their_load_are_each_played_and_every_call_is_judged():
    Path("mine").mkdir()
    for name, keys in (("one", ""), ("six", "load = {calls = 6, concurrency = 6}")):
        Path(f"mine/{name}.toml").write_text(f'server.rate_limit = "1/min"\n{keys}')
    Path("mine/gateway.toml").write_text("server = {delay = 30, gateway.idle = 10}")
    report = json_of("audit", "--incidents", "mine", "--only", "one,six,gateway")
    met = {each["name"]: each for each in report["incidents"]}
    assert (met["one"]["requests"], met["six"]["requests"]) == (1, 15)
    assert all("said that it failed" in met[name]["reason"] for name in ("six", "gateway"))


def test_an_sdk_that_obeys_any_retry_after_has_no_bound_under_it():
    report = Audit(subject_for(checked({"client": {"library": "anthropic", "timeout": 600}}), None), []).run()
    assert report.worst_case.seconds["retry_after"] is None and report.worst_case.seconds["timeouts"] < 1802


def test_a_chunk_timeout_is_no_bound_on_content_that_trickles():
    client = {"library": "langchain", "stream": True, "timeout": 100}
    assert Audit(subject_for(checked({"client": client}), None), []).run().worst_case.seconds["any"] is None


def test_strict_fails_on_a_warning():
    flags = "stacked-retries", "--only", "outage"
    assert audit(*flags, status=0)[1] == {"outage": "warn"}
    assert audit(*flags, "--strict", status=1)[1] == {"outage": "fail"}


def cures_for(client, only):
    done = Audit(subject_for(checked({"client": client}), None), battery([only]), 60).run()
    return {each.signs[0].finding.id: each.signs[0].finding.cures for each in done.problems}


def test_a_cure_that_would_spoil_another_incident_gives_way_or_says_so():
    client = {"timeout": 5, "layers": [{"kind": "retry"}]}
    cures = cures_for(client, "outage,retry-after,out-of-credit")
    assert cures["layers-multiply"][0].words == "Let only the SDK retry"
    assert "it would do worse on retry-after" in cures["hopeless-retried"][0].effect["costs"]


def test_an_empty_incident_is_skipped_and_does_not_pass():
    Path("mine").mkdir()
    Path("mine/nothing.toml").touch()
    (incident,) = json_of("audit", "--incidents", "mine", "--only", "nothing", status=2)["incidents"]
    assert incident["verdict"] == "skipped" and "no [server]" in incident["reason"]


def test_a_hang_that_ends_after_the_usual_horizon_is_watched_to_its_end():
    report = Audit(
        subject_for(checked({"client": {"layers": [{"kind": "retry", "retries": 3}]}}), None), []
    ).run()
    assert report.worst_case.requests == 12 and 7200 < report.worst_case.seconds["timeouts"] < 7210
