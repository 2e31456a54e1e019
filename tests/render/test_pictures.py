import re
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

import pytest

import chaosplay
from chaosplay.core.reply_script import ANSWER
from chaosplay.core.text import percent, seconds, seconds_range
from chaosplay.core.trace.stats import percentile
from chaosplay.programs.origins import Place
from chaosplay.programs.sites import Site
from chaosplay.provider.reply_timing import capacity_of
from chaosplay.render.canvas.blocks import EIGHTHS
from chaosplay.render.canvas.lines import fit, whole_sentences, width_of, wrapped
from chaosplay.render.canvas.roles import Role, parse_role
from chaosplay.render.reports.export import export
from chaosplay.render.reports.page import draw_page
from chaosplay.render.text.moments import moments_of
from chaosplay.render.text.settings import show_value
from chaosplay.render.views.advice import Advice, draw_advice
from chaosplay.render.views.bars import COUNTS
from chaosplay.render.views.charts import Band, Chart
from chaosplay.render.views.crowd import draw_crowd
from chaosplay.render.views.details import draw_details
from chaosplay.render.views.lanes import draw_lanes
from chaosplay.render.views.layout import LEFT
from chaosplay.render.views.scene import Scene, Viewport
from chaosplay.render.views.scoreboard import worst_case_line, worst_case_lines
from chaosplay.render.views.surprises import surprises
from chaosplay.results.result import Result
from chaosplay.scenario.document import Document, checked
from tests.render.runs import modelled, preset_result
from tests.support.advice import cured
from tests.support.scenarios import EACH_PRESET, keys_of, play, retry, status, text_of
from tests.support.shell import invoke


def scene_of(result, **options):
    return Scene(result, result.trace.now, **options)


def test_figures_are_written_without_flattery():
    assert [seconds(value) for value in (0, 0.25, 0.9999, 91.125, None)] == [
        "0 s",
        "250 ms",
        "1 s",
        "91.1 s",
        "unbounded",
    ]
    assert seconds_range(0.375, 0.5) == "375–500 ms"
    assert (percent(0.99999), percent(0.00001), percent(1)) == ("99.9%", "0.1%", "100%")
    assert (percentile([1, 2, 3, 4], 0.5), percentile([0, 10], 0.95)) == (2.5, 9.5)


def test_wide_characters_fit_and_wrapping_loses_nothing():
    assert fit("再試行再試行", 6) == "再試… "
    lines = wrapped([("one two ", "text"), ("three four five", "dim")], 10, indent=2)
    assert text_of(lines) == "one two\n  three\n  four\n  five"


@pytest.mark.parametrize("layers", [[], [retry()], [retry(delay="1ms"), retry(retries=0)]])
def test_instant_attempts_stay_countable(layers):
    result = play(status(503), layers=layers)
    picture = draw_lanes(scene_of(result), Viewport(), 100, 8)
    lane = next(line for line in text_of(picture.lines).splitlines() if line.startswith("call 1"))
    bars = lane[picture.left : picture.left + picture.scale.width]
    assert (
        bars.count("▊") + sum(COUNTS.index(glyph) for glyph in bars if glyph in COUNTS)
        == result.summary.requests
    )
    assert not re.search("[0-9]", bars)


@pytest.mark.parametrize("name", ["half-an-answer", "error-inside-200", "error-as-answer"])
def test_a_wrong_answer_is_never_green(name):
    result = preset_result(name)
    lines = draw_lanes(scene_of(result), Viewport(), 100, 30, headline=True).lines
    roles = {role.rstrip("*!") for line in lines for text, role in line if text.strip()}
    assert "wrong" in roles and "ok" not in roles


def test_half_an_answer_is_shown_beside_the_whole():
    result = preset_result("half-an-answer")
    text = text_of(draw_details(result.calls[0], result, 0, 120))
    assert f"received     {result.calls[0].content}\nfull answer  {ANSWER}" in text


@pytest.mark.parametrize("name", EACH_PRESET)
def test_no_picture_overflows_at_any_size(name):
    scene = scene_of(
        preset_result(name, True), pinned=preset_result(name), limits=preset_result(name).scenario.gate
    )
    for width, height in ((50, 10), (83, 22), (150, 36)):
        for draw in (draw_lanes, partial(draw_lanes, headline=True), draw_crowd):
            for each in (scene, scene_of(preset_result(name))):
                lines = draw(each, Viewport(), width, height).lines
                assert len(lines) <= height
                assert max(map(width_of, lines)) <= width + 2, text_of(lines)


@pytest.mark.thorough
def test_the_crowd_view_reads_true_values_at_its_cursor():
    result = preset_result("retry-storm")
    text = text_of(draw_crowd(scene_of(result), Viewport(moment=5), 120, 30).lines)
    assert text.startswith("5 s") and "28/s first tries" in text and "28/s answered" in text
    assert " 0/s answered" in text_of(draw_crowd(scene_of(result), Viewport(moment=40), 120, 30).lines)
    assert capacity_of(result.scenario) == 30


# In two rows this capacity lies within the first, where no line could be true.
@pytest.mark.parametrize("height", range(3, 15))
def test_a_bar_crosses_the_capacity_line_only_by_exceeding_it_and_never_reaches_the_top(height):
    rates = [28, 30, 30.1, 56]
    chart = Chart("requests", [Band("", "█", "accent", rates)], 56, capacity=[30] * 4)
    rows = [text_of([line]).ljust(LEFT + 4)[LEFT:] for line in chart.draw(height, None)]
    line = next(at for at, row in enumerate(rows) if row[0] == "_")
    assert rows[line][1] == "_" and rows[line][2] in EIGHTHS[1:] and rows[line + 1][1] == "█"
    assert all(row[:2] == "  " for row in rows[:line]) and "█" not in rows[0]


@pytest.mark.thorough
def test_before_stands_together_and_then_after():
    scene = scene_of(preset_result("retry-storm", True), pinned=preset_result("retry-storm"))
    text = text_of(draw_crowd(scene, Viewport(), 100, 22).lines)
    assert re.findall("before|after|requests|outcomes", text) == [
        *("before", "requests", "outcomes"),
        *("after", "requests", "outcomes"),
    ]
    assert all(glyph in text for glyph in ("█ 280 answered", "▓ 1,400 failed", "rejected"))


def test_latency_leads_where_it_is_the_lesson_and_empty_charts_go():
    scene = scene_of(preset_result("mean-hides-tail", True), pinned=preset_result("mean-hides-tail"))
    text = text_of(draw_crowd(scene, Viewport(), 100, 22).lines)
    assert text.startswith(" before  p50") and " after  p50" in text
    assert "queue" not in text and "first tries" not in text


@pytest.mark.thorough
def test_predicted_retries_look_like_retries():
    result = preset_result("retry-storm")
    lines = draw_crowd(
        Scene(Result(result.scenario, prediction=result.prediction)), Viewport(), 100, 22
    ).lines
    assert any("▒▒▒" in text and role == "outer~" for line in lines for text, role in line)


def test_a_small_terminal_shows_every_one_of_a_few_calls():
    text = text_of(
        draw_lanes(scene_of(preset_result("breaker")), Viewport(), 50, 10, headline=True).lines[:-1]
    )
    assert [text.count(mark) for mark in "✗⊘✓"] == [3, 4, 2]


def test_lanes_are_sorted_filtered_and_cut_to_a_moment():
    scene = scene_of(preset_result("mean-hides-tail"))
    calls = scene.result.trace.calls

    def listed(**view):
        return [calls[number] for number in draw_lanes(scene, Viewport(**view), 100, 20).calls]

    assert listed(order="slowest")[0].duration == scene.result.summary.max
    assert listed(only="error") == []
    assert all(call.start <= 50.25 and call.end >= 49.75 for call in listed(around=50))
    assert 10 <= len(listed(around=50)) <= 14


def test_users_text_stays_text_in_every_picture(tmp_path):
    nasty = "[bold red]x[/] \x1b[2J <svg>&"
    result = chaosplay.run(keys_of(status(503, headers={"x": "[/nope] <b>"})) | {"title": nasty})
    page = text_of(draw_page(scene_of(result), 100))
    assert "[bold red]x[/] \\x1b[2J" in page and "\x1b" not in page
    export(partial(draw_page, scene_of(result)), tmp_path / "run.svg")
    svg = (tmp_path / "run.svg").read_text(encoding="utf-8")
    assert "[bold" in "".join(ElementTree.fromstring(svg).itertext())
    assert 'url("http' not in svg


@pytest.mark.parametrize(
    ("written", "role"),
    [
        ("error", Role("error", is_bold=False, is_solid=False, is_faded=False)),
        ("error!", Role("error", is_bold=True, is_solid=False, is_faded=False)),
        ("error~", Role("error", is_bold=False, is_solid=False, is_faded=True)),
        ("error~*", Role("error", is_bold=True, is_solid=True, is_faded=True)),
    ],
)
def test_a_role_is_a_colour_and_its_marks(written, role):
    assert parse_role(written) == role


@pytest.mark.parametrize("width", range(17, 40))
def test_no_number_parts_from_its_unit(width):
    text = text_of(wrapped([("the call takes 9.19 s → 3.75", "ok"), (" s, and 12 min in all", "dim")], width))
    assert all(figure in text for figure in ("9.19 s", "→ 3.75 s", "12 min"))


def test_a_paragraph_that_does_not_fit_loses_whole_sentences():
    paragraph = [("It took 1.5 s. ", "ok"), ("That is long. Far too long.", "dim")]
    assert text_of(whole_sentences(paragraph, 30, 1)) == "It took 1.5 s. That is long."


@pytest.mark.parametrize("name", ["stacked-retries", "stream-stall", "pay-thrice"])
def test_four_rows_hold_the_cause_and_its_cure_whole(name):
    findings = cured(preset_result(name))
    text = " ".join(text_of([row.line for row in draw_advice(Advice([], findings), 78, 4).rows]).split())
    cure = findings[0].cures[0]
    assert all(part in text for part in (findings[0].title, cure.words, *cure.effect["costs"]))
    assert "…" not in text


def test_runs_that_differ_a_hundredfold_get_an_axis_each():
    scene = scene_of(preset_result("default-is-forever", True), pinned=preset_result("default-is-forever"))
    rows = text_of(draw_lanes(scene, Viewport(), 83, 14).lines).splitlines()
    lengths = [row.count("█") for row in rows if row.startswith(("before", "after"))]
    assert len(lengths) == 2 and min(lengths) > 25


def test_the_breakers_predicted_states_stand_beneath_the_measured_ones():
    rows = text_of(draw_lanes(scene_of(preset_result("breaker")), Viewport(), 100, 30).lines).splitlines()
    assert [row.split()[0] for row in rows[2:4]] == ["breaker", "predicted"]
    assert rows[3].count(" open ") == 2


def test_the_providers_lane_shows_the_429s_of_a_limit():
    rows = text_of(draw_crowd(scene_of(preset_result("token-limit")), Viewport(), 100, 20).lines).splitlines()
    assert "429, over the token limit" in rows[1]


def test_a_long_tail_is_spread_over_a_log_axis():
    text = text_of(draw_crowd(scene_of(preset_result("long-tail")), Viewport(), 80, 10).lines)
    *_, lowest_bars, _ = text.splitlines()
    assert "log scale" in text and len(lowest_bars.replace(" ", "")) > 40


def lanes_text(scene, width=83, height=14):
    return text_of(draw_lanes(scene, Viewport(), width, height, headline=True).lines)


def test_a_call_that_gave_up_does_not_look_like_one_that_a_backup_rescued():
    text = lanes_text(scene_of(preset_result("fallback-chain")))
    assert (text.count("↓ backup"), text.count("∅ gave up")) == (3, 2)


def test_the_note_stands_whole_in_free_rows_or_not_at_all():
    result = preset_result("error-inside-200")
    scene = scene_of(result, note=result.scenario.note)
    assert result.scenario.note in " ".join(lanes_text(scene).split())
    assert "gateway" not in lanes_text(scene, 49, 7)


def test_a_broken_stream_is_counted_in_chunks_as_in_its_story():
    (figure, _), *_ = surprises(scene_of(preset_result("stream-stall")))
    assert f"{figure.digits} {figure.caption}" == "4 of 10 chunks came, then an error"


def test_the_worst_case_leads_with_the_longest():
    line = text_of([worst_case_line(preset_result("alive-but-silent"), 78)])
    assert line == "worst case unbounded if bytes trickle in; 31.5 s if all attempts time out"


def test_within_an_instant_a_cause_is_told_before_its_effect():
    texts = [moment.text for moment in moments_of(preset_result("late-fallback", True))]
    assert texts[1:3] == [
        "the deadline passes and cancels the try",
        'the client falls back to backup "second"',
    ]


def test_a_comparisons_breaker_stands_with_the_later_run():
    scene = scene_of(preset_result("breaker", True), pinned=preset_result("breaker"))
    text = text_of(draw_crowd(scene, Viewport(), 100, 22).lines)
    assert re.findall("before|after|breaker|predicted", text) == ["before", "after", "breaker", "predicted"]


def test_a_small_comparison_keeps_the_breakers_prediction():
    scene = scene_of(preset_result("breaker", True), pinned=preset_result("breaker"))
    assert re.search(r"breaker .*\npredicted .*closed", lanes_text(scene, 49, 8))


def test_a_cure_starts_from_the_measured_time():
    result = preset_result("stacked-retries")
    assert f"the call takes {seconds(result.summary.max)} →" in str(cured(result)[0].cures[0])


def test_a_programs_attempts_name_their_sites_if_there_are_several(monkeypatch):
    result = play(status(503, first=1))
    call = result.calls[0]
    places = [Place("app.py", 8, "plan"), Place("app.py", 12, "write")]
    sites = tuple(
        Site(at, str(each), "chat", "m", False, "openai", each) for at, each in enumerate(places, 1)
    )
    for attempt, site in zip(call.attempts, sites, strict=True):
        attempt.site = site.id
    facts = replace(result.facts, sites=sites)
    monkeypatch.setattr(Result, "facts", property(lambda _: facts))
    assert re.findall(r"app.py:\d+", lanes_text(scene_of(result))) == ["app.py:8", "app.py:12"]
    assert "from app.py:12 in write" in text_of(draw_details(call, result, 0, 120))


def test_the_queues_chart_is_labelled_with_its_peak():
    result = preset_result("retry-storm")
    text = text_of(draw_crowd(scene_of(result), Viewport(), 100, 22).lines)
    assert re.search(rf"^ *queue▕.*\nmax {result.trace.deepest_queue:,}▕", text, re.MULTILINE)


def test_the_queues_depth_at_the_cursor_has_a_thousands_separator():
    text = text_of(draw_crowd(scene_of(preset_result("retry-storm")), Viewport(moment=55), 100, 22).lines)
    assert re.search(r"1,\d{3} deep", text)


def test_a_charts_axis_has_thousands_separators():
    chart = Chart("requests", [Band("", "█", "accent", [5000])], 5000)
    assert "4,500/s" in text_of(chart.draw(4, cursor=None))


WHY_DAYS = "(each retry obeys up to 49.7 days)"


def test_a_worst_case_of_days_says_why():
    result = modelled(Document.open("retry-after", assignments=["client.library=anthropic"]).scenario)
    assert f"99.4 days with Retry-After\n{WHY_DAYS}" in text_of(worst_case_lines(result))
    assert f"99.4 days with Retry-After {WHY_DAYS}" in text_of([worst_case_line(result, 120)])
    assert "99.4 days" not in text_of([worst_case_line(result, 80)])


def test_a_budget_of_days_says_why():
    output = invoke("budget", "retry-after", "--set", "client.library=anthropic").output
    assert WHY_DAYS in " ".join(output.split())


@pytest.mark.parametrize(
    "client",
    [
        {"library": "openai"},
        {"library": "anthropic", "max_retries": 0},
        {"library": "anthropic", "layers": [{"kind": "deadline", "limit": 60}]},
    ],
)
def test_a_worst_case_of_minutes_needs_no_reason(client):
    assert "obeys" not in text_of(worst_case_lines(Result(checked({"client": client}))))


@pytest.mark.parametrize("name", ["success", "answered"])
def test_a_gates_share_is_shown_as_a_percentage(name):
    assert show_value(name, 0.9) == "90%"
