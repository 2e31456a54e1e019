import json
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from chaosplay.programs.origins import Place
from chaosplay.render.reports.markdown import markdown_of
from chaosplay.render.reports.report import Item, Picture, Report, Table
from chaosplay.render.reports.sarif import sarif_of
from chaosplay.render.reports.web_page import html_of
from tests.support.scenarios import ROOT
from tests.support.shell import invoke

NASTY = "</pre><script>x</script> <img src=//a> [a](b) ``` *b* | @all {0} \x1b[1m"
GATED = 'client = {library = "httpx", timeout = 30}\nserver.delay = 9\n\n[gate]\nmax = 5\n'
ALL_KINDS = ("--report=r.md", "--report=r.html", "--report=r.json", "--sarif=r.sarif")


def nasty_report():
    picture = Picture(NASTY, lambda width: [[(NASTY, "text")]])
    item = Item(
        NASTY, "fail", NASTY, Place(NASTY, 1), NASTY, NASTY, NASTY, NASTY, [f"+{NASTY}"], {}, NASTY, picture
    )
    table = Table(NASTY, [NASTY], [[NASTY]])
    items = [item, item._replace(verdict="accepted")]
    return Report("audit", NASTY, "fail", NASTY, [NASTY], items, [NASTY], [table], [picture], [NASTY], NASTY)


def markup_in(page):
    """Returns the names of its tags and attributes."""
    names = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: names.update([tag], dict(attributes))
    parser.feed(page)
    return names


def read(name):
    return Path(name).read_text(encoding="utf-8")


def results_in(log):
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(read(ROOT / "tests" / "render" / "sarif" / "sarif-2.1.0-rtm.5.json"))
    jsonschema.Draft4Validator(schema).validate(log)
    return log["runs"][0]["results"]


def applied(text, replacements):
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for each in reversed(replacements):
        region = each["deletedRegion"]
        start, end = (
            starts[region[f"{side}Line"] - 1] + region[f"{side}Column"] - 1 for side in ("start", "end")
        )
        text = text[:start] + each["insertedContent"]["text"] + text[end:]
    return text


def test_users_text_stays_text_in_a_page_and_in_markdown():
    comment = MarkdownIt("commonmark").enable("table").render(markdown_of(nasty_report()))
    for page in (html_of(nasty_report()), comment):
        assert not markup_in(page) & {"script", "img", "a", "em", "link", "src", "href"}
        assert "&lt;script&gt;" in page and "\x1b" not in page


def test_users_text_is_no_placeholder_or_link_in_sarif():
    first, second = results_in(sarif_of(nasty_report()))
    assert "{{0}}" in first["message"]["text"] and r"\[a\](b)" in first["message"]["text"]
    assert re.fullmatch(r"[\w%/.-]+", first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])
    assert first["partialFingerprints"] != second["partialFingerprints"]


def test_markdown_fits_a_comment_however_much_was_found():
    report = nasty_report()
    text = markdown_of(report._replace(items=report.items * 1000))
    assert len(text) < 65_536 and "does not fit in a comment" in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a\nb\nc\n", "x\na\nB\nc\nd\n"),
        ("a\r\né\x0c😀", "a\r\né\x0c😀!\r\nb"),
        ("a\nb\nc", "a\nc"),
    ],
)
def test_a_fix_turns_the_file_as_it_is_into_the_one_that_was_tried(old, new):
    Path("app.py").write_bytes(old.encode())
    item = Item("id", "fail", "What.", Place("app.py", 1), cure="Cure.", cured_files={"app.py": new})
    (result,) = results_in(sarif_of(Report("audit", "app", "fail", "", items=[item])))
    assert applied(old, result["fixes"][0]["artifactChanges"][0]["replacements"]) == new


def test_an_audit_leads_with_what_is_new_and_suppresses_what_is_accepted():
    Path("k.toml").write_text(
        '[[accept]]\nproblem = "unchecked-reply"\nreason = "Known."\nincidents = ["empty"]'
    )
    Path("s.toml").write_text('client = {library = "httpx", timeout = 30}')
    invoke("audit", "s.toml", "--only=empty,hang", "--limit=20", "--accept=k.toml", *ALL_KINDS, status=1)
    for page in (read("r.md"), read("r.html")):
        assert page.index("New.") < page.index("Accepted: Known.")
    new, known = results_in(json.loads(read("r.sarif")))
    assert new["level"] == "error" and "suppressions" not in new
    assert known["suppressions"] == [{"kind": "external", "status": "accepted", "justification": "Known."}]


@pytest.mark.parametrize(("command", "status"), [("check", 1), ("run", 0)])
def test_a_broken_limit_is_reported_at_its_line_in_every_kind(command, status):
    Path("s.toml").write_text(GATED)
    for _ in range(2):
        invoke(command, "s.toml", *ALL_KINDS, status=status)
    assert "max 9 s, limit 5 s" in read("r.md") and "max 9 s, limit 5 s" in read("r.html")
    assert "svg" in markup_in(read("r.html")) and json.loads(read("r.json"))["version"] == 1
    place = results_in(json.loads(read("r.sarif")))[0]["locations"][0]["physicalLocation"]
    assert place == {"artifactLocation": {"uri": "s.toml"}, "region": {"startLine": 5}}


@pytest.mark.thorough
def test_the_last_fix_of_a_real_audit_mends_the_program():
    Path("app.py").write_bytes((ROOT / "tests" / "corpus" / "openai_plain.py").read_bytes())
    audit = ("audit", "--only=hang,empty", "--limit=60")
    invoke(*audit, "--patch=fix.diff", *ALL_KINDS, "--", sys.executable, "app.py", status=1)
    assert "and the one after" in read("r.html") and "<h2>The patch</h2>" in read("r.html")
    fixes = [each["fixes"][0]["artifactChanges"][0] for each in results_in(json.loads(read("r.sarif")))]
    texts = [applied(read("app.py"), each["replacements"]) for each in fixes]
    assert len(set(texts)) == 2
    Path("app.py").write_text(max(texts, key=len), encoding="utf-8")
    invoke(*audit, "--", sys.executable, "app.py")


def test_warnings_are_folded_away_only_beside_something_weightier():
    warning, failure = Item("w", "warn", "What."), Item("f", "fail", "What.")
    report = Report("run", "s", "", "")
    assert "<details>" not in markdown_of(report._replace(items=[warning]))
    assert "<summary>1 warning" in markdown_of(report._replace(items=[failure, warning]))


def test_one_flag_writes_what_save_and_export_do():
    Path("s.toml").write_text(GATED)
    invoke("run", "s.toml", "--report=a.json", "--save=b.json", "--report=a.svg", "--export=b.svg")
    assert read("a.json") == read("b.json") and read("a.svg") == read("b.svg")


def test_a_broken_limit_is_placed_in_the_gate_and_not_at_a_delay_with_the_same_key():
    Path("slow.toml").write_text(
        'client.library = "httpx"\nserver.delay = {p50 = 2, p95 = 3}\nload.calls = 10\n[gate]\np50 = 1\n'
    )
    invoke("check", "slow.toml", "--sarif=r.sarif", status=1)
    (broken,) = (each for each in results_in(json.loads(read("r.sarif"))) if each["ruleId"] == "gate-p50")
    assert broken["locations"][0]["physicalLocation"]["region"]["startLine"] == 5
