"""Edits are functions of source text. A few patches are also tried end to end; tests/corpus has many more."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import pytest

from chaosplay.analysis.patches import retries
from chaosplay.analysis.patches.checks import check_drafts
from chaosplay.analysis.patches.deadlines import OtherSite, deadline_drafts
from chaosplay.analysis.patches.editing import Editor, NoSafeEdit
from chaosplay.analysis.patches.files import Files, diff_between
from chaosplay.analysis.patches.one_run import diff_that_sets
from chaosplay.analysis.patches.spellings import with_settings
from chaosplay.analysis.patches.timeouts import Settings, Tries, choices
from chaosplay.programs.origins import Place, Retrier
from chaosplay.programs.sites import Site
from chaosplay.scenario.document import checked
from tests.support.programs import NODE, needs_nodes_openai
from tests.support.shell import invoke, posix_only, said

pytestmark = posix_only
NO_FILES = Files({})
SERVER = checked({}).server


def site_in(text, name="app.py", line=1, **facts):
    Path(name).write_bytes(text.encode())
    place = Place(name, line)
    language = "python" if name.endswith(".py") else "js"
    known = {"place": place, "stack": (place,), "built": place, "language": language, "library": "openai"}
    return Site(1, str(place), "chat", "m", False, "openai")._replace(**known | facts)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "c = OpenAI()", "c = OpenAI(timeout=9, max_retries=1)"),
        ("a.py", "c = OpenAI(timeout=60 * 5)  # é", "c = OpenAI(timeout=9, max_retries=1)  # é"),
        ("a.py", "c = ChatOpenAI(request_timeout=None)", "c = ChatOpenAI(request_timeout=9, max_retries=1)"),
        (
            "a.py",
            "c = OpenAI(\r\n\tproject=p,  # ours\r\n)\r\n",
            "c = OpenAI(\r\n\tproject=p,  # ours\r\n\ttimeout=9,\r\n\tmax_retries=1,\r\n)\r\n",
        ),
        ("a.py", "litellm.completion(**ask)", "litellm.completion(**ask, timeout=9, num_retries=1)"),
        ("a.mjs", "const c = new OpenAI();", "const c = new OpenAI({ timeout: 9000, maxRetries: 1 });"),
        (
            "a.ts",
            "const c: X = new Anthropic({\n  apiKey\n});",
            "const c: X = new Anthropic({\n  apiKey,\n  timeout: 9000,\n  maxRetries: 1\n});",
        ),
    ],
)
def test_settings_are_written_in_the_librarys_words_and_the_files_layout(name, before, after):
    files = with_settings(NO_FILES, site_in(before, name), 9, 1)
    assert files.patched == {name: after}
    subprocess.run(
        ["patch", "-s", "--binary", "-p1"], input=diff_between(NO_FILES, files).encode(), check=True
    )
    assert Path(name).read_bytes() == after.encode()


def test_gemini_takes_milliseconds_within_its_options():
    site = site_in("c = genai.Client(http_options=HttpOptions(api_version='v1'))", vendor="gemini")
    assert (
        "HttpOptions(api_version='v1', timeout=12000)"
        in with_settings(NO_FILES, site, 12, None).patched["app.py"]
    )


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("c = OpenAI(timeout=settings.timeout)", {}),
        ("c = OpenAI(**settings)", {}),
        ("c = OpenAI()", {"is_installed": True}),
    ],
)
def test_a_value_that_is_not_the_users_to_edit_there_gets_no_edit(text, facts):
    with pytest.raises(NoSafeEdit):
        with_settings(NO_FILES, site_in(text, **facts), 9, None)


@pytest.mark.parametrize(
    ("vendor", "limit", "delay", "best"),
    [
        ("openai", 60, 0, Settings(15)),
        ("openai", 25, 0, Settings(10, 1)),
        ("openai", 60, 18, Settings(25, 1)),
        ("openai", 60, 40, None),
        ("gemini", 18, 0, None),
    ],
)
def test_a_timeout_fits_the_limit_and_cuts_off_no_reply_that_the_user_has_described(
    vendor, limit, delay, best
):
    site = site_in("", vendor=vendor, retriers=(Retrier(vendor, 3, is_sdk=True),))
    server = checked({"server": {"delay": delay}}).server
    assert next(choices([Tries(site, 3, 2, 600)], [1], limit, server), None) == best


def test_a_check_lets_a_tool_call_through():
    from openai.types.chat import ChatCompletion

    site = site_in("import sys\nask = lambda client: client.create()\n", line=2)
    names = {}
    exec(next(check_drafts(NO_FILES, site)).files.patched["app.py"], names)

    def reply(finish_reason, **message):
        return ChatCompletion.construct(choices=[{"finish_reason": finish_reason, "message": message}])

    calling = reply("tool_calls", tool_calls=[{"id": "1", "type": "function"}])
    assert names["check_reply"](calling) is calling
    for spoiled in reply("length", content="Half"), reply("stop", refusal="No."), reply("stop", content=""):
        with pytest.raises(ValueError, match="reply"):
            names["check_reply"](spoiled)


STREAMING = """import openai

async def ask():
    stream = await client.create(stream=True)
    async for chunk in stream:
        {}
    return 1
"""


def test_a_deadline_covers_the_reading_of_a_stream_and_never_a_yield():
    site = site_in(STREAMING.format("print(chunk)"), line=4, stream=True)
    text = next(deadline_drafts(NO_FILES, site, 57, False, SERVER)).files.patched["app.py"]
    assert text.startswith("import asyncio\n\nimport openai")
    assert "timeout(55):\n        stream = await" in text
    assert "            print(chunk)\n    return 1" in text
    site = site_in(STREAMING.format("yield chunk"), line=4, stream=True)
    drafts = deadline_drafts(NO_FILES, site, 57, False, SERVER)
    assert not any("asyncio.timeout" in each.files.patched["app.py"] for each in drafts)


@pytest.mark.parametrize(("others", "limits"), [([20], [35, 55]), ([math.inf], [25, 55]), ([50], [55])])
def test_a_deadline_leaves_the_other_sites_their_time(others, limits):
    site = site_in(STREAMING.format("print(chunk)"), line=4, stream=True)
    elsewhere = [OtherSite(site._replace(id=2, stack=(Place("app.py", 99),)), each) for each in others]
    texts = [
        each.files.patched["app.py"]
        for each in deadline_drafts(NO_FILES, site, 57, True, SERVER, elsewhere.copy)
    ]
    assert [int(limit) for text in texts for limit in re.findall(r"asyncio.timeout\((\d+)", text)] == limits


@pytest.mark.thorough
def test_a_blocking_client_is_told_to_refuse_a_long_wait():
    text = (
        "from anthropic import Anthropic\n\nclient = Anthropic()\n"
        'client.messages.create(model="m", max_tokens=9, messages=[{"role": "user", "content": "Hi"}])\n'
    )
    Path("app.py").write_text(text, encoding="utf-8")
    flags = ["--json", "--limit=60s", "--only=come-back-tomorrow,retry-after", "--patch=fix.diff"]
    report = json.loads(invoke("audit", *flags, "--", sys.executable, "app.py", status=1).stdout)
    assert "come-back-tomorrow" in report["patch"]["fixes"]
    assert "+from anthropic import Anthropic, DefaultHttpxClient" in report["patch"]["diff"]


def test_a_decorator_goes_with_its_import():
    site_in("import os\nfrom tenacity import retry\n\n@retry(reraise=True)\ndef ask():\n    os.ask()\n")
    draft = retries.without_the_retrier(NO_FILES, Retrier("tenacity", 2, Place("app.py", 6)))
    assert draft.files.patched["app.py"] == "import os\n\ndef ask():\n    os.ask()\n"


PLAIN = """import openai

client = openai.OpenAI({})
reply = client.chat.completions.create(model="m", messages=[])
print(reply.choices[0].message.content)
"""
APP = "--", sys.executable, "app.py"


def audit(*words, status=0):
    return json.loads(invoke("audit", "--json", *words, status=status).stdout)


def test_a_patch_is_tried_on_the_program_and_a_fresh_audit_agrees():
    Path("app.py").write_text(PLAIN.format(""))
    flags = "--limit=60s", "--only=hang,blip,length,empty"
    report = audit(*flags, "--patch=fix.diff", *APP, status=1)
    assert (report["patch"]["fixes"], report["patch"]["leaves"]) == (["hang", "length", "empty"], [])
    assert Path("app.py").read_text() == PLAIN.format("")
    subprocess.run(["git", "apply", "fix.diff"], check=True)
    assert "openai.OpenAI(timeout=15)" in Path("app.py").read_text()
    assert audit(*flags, *APP)["passed"]


@pytest.mark.thorough
@needs_nodes_openai
def test_a_value_from_settings_is_tried_by_override_and_passes_no_gate():
    Path("node_modules").symlink_to(NODE / "node_modules")
    Path("app.mjs").write_text(
        'import OpenAI from "openai";\nconst settings = { timeout: 100000 };\n'
        "const client = new OpenAI(settings);\n"
        'const reply = await client.chat.completions.create({ model: "m", messages: [] }, settings);\n'
    )
    report = audit("--limit=60s", "--only=hang", "--patch=fix.diff", "--", "node", "app.mjs", status=1)
    (problem,) = report["problems"]
    assert (report["patch"]["diff"], report["passed"]) == ("", False)
    assert problem["cure"].startswith("Set a timeout of 15 s at app.mjs:3. Tried on your program by override")


@pytest.mark.thorough
def test_a_change_that_would_spoil_another_incident_is_not_offered():
    # Once it has a timeout of its own, this program gives up before keep-alive's answer comes.
    Path("app.py").write_text(
        "import os, signal, openai\n"
        "client = openai.OpenAI()\n"
        "signal.alarm(2 if isinstance(client.timeout, int) else 0)\n"
        'print(client.chat.completions.create(model="m", messages=[]).choices[0].message.content)\n'
    )
    report = audit("--limit=60s", "--only=hang,keep-alive", "--patch=fix.diff", *APP, status=1)
    assert report["patch"]["diff"] == ""


@pytest.mark.thorough
def test_run_cures_a_program_whose_timeout_is_too_short():
    Path("app.py").write_text(PLAIN.format("timeout=5"))
    Path("slow.toml").write_text('server.delay = "8s"')
    compared = json.loads(invoke("run", "slow.toml", "--cure", "--json", *APP).stdout)
    assert (compared["before"]["summary"]["ok"], compared["after"]["summary"]["ok"]) == (0, 1)
    assert "-client = openai.OpenAI(timeout=5)" in compared["diff"]


def test_a_patch_is_for_a_program():
    assert "for your own program" in said(invoke("audit", "--patch=fix.diff", status=2))


def test_a_name_is_imported_beside_a_star():
    site_in("from tenacity import *\n")
    editor = Editor(NO_FILES.open("app.py"))
    editor.import_name("tenacity", "retry_if_exception")
    assert editor.text == "from tenacity import *\nfrom tenacity import retry_if_exception\n"


def test_overrides_at_sites_that_share_a_client_are_one_edit():
    site = site_in("c = OpenAI()\n")
    diff = diff_that_sets([(site, 9, None), (site._replace(id=2, model="other"), 9, None)])
    assert "+c = OpenAI(timeout=9)" in diff


def test_overrides_at_calls_with_timeouts_of_their_own_are_an_edit_each():
    text = "c = OpenAI(\n    api_key=k,\n)\nc.create(timeout=300)\nc.create()\nc.create(timeout=200)\n"
    site = site_in(text)
    sites = [site._replace(id=line, stack=(Place("app.py", line),)) for line in (4, 5, 6)]
    diff = diff_that_sets([(each, 9, None) for each in sites])
    added = [line for line in diff.splitlines() if line.startswith("+") and "timeout" in line]
    assert added == ["+    timeout=9,", "+c.create(timeout=9)", "+c.create(timeout=9)"]


def test_overrides_are_no_diff_unless_each_is_an_edit():
    site = site_in("d = make_client()\nc = OpenAI()\n", line=2)
    hidden = site_in("d = make_client()\nc = OpenAI()\n", line=1, library="openai", is_installed=True)
    assert diff_that_sets([(site, 9, None), (hidden, 9, None)]) == ""
