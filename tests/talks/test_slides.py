from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from chaosplay.analysis.findings.findings import figure_of
from chaosplay.analysis.findings.registry import KINDS
from chaosplay.analysis.sweep import Point, Sweep
from chaosplay.render.canvas.lines import width_of
from chaosplay.render.views.answers import ANSWERS, answer, tipping_point
from chaosplay.render.views.big_number import draw_big_number
from chaosplay.render.views.curve import draw_slide_curve
from chaosplay.render.views.poster import view_of
from chaosplay.scenario.schema import LARGE_FIGURES
from chaosplay.talks.recordings import record
from chaosplay.talks.slides import draw_step, steps_of
from chaosplay.talks.talk import Recording, slides_from
from tests.support.scenarios import preset_run, text_of
from tests.support.shell import invoke, said

SVG = "{http://www.w3.org/2000/svg}"


def test_every_figure_that_can_be_named_can_be_read():
    assert set(ANSWERS) == set(LARGE_FIGURES) >= {kind.figure for kind in KINDS.values()}


@pytest.mark.parametrize(
    ("name", "view", "before", "change"),
    [
        ("stacked-retries", "tree", "9", "9 → 3"),
        ("thirty-means-ninety", "lanes", "91", "91 → 28"),
        ("default-is-forever", "lanes", ">2", None),
        ("half-an-answer", "lanes", "48%", "48% → 100%"),
        ("stream-stall", "lanes", "no", "no → yes"),
        ("pay-thrice", "lanes", "4.20", "4.20 → 1.40"),
    ],
)
def test_one_number_answers_the_question(name, view, before, change):
    run = preset_run(name)
    figure = figure_of(run)
    assert (view_of(run, figure), answer(figure, run).digits) == (view, before)
    assert change in (None, answer(figure, preset_run(name, fix=True), run).digits)


def test_a_change_between_two_units_of_time_names_both():
    before, after = (preset_run("default-is-forever", fix=fix) for fix in (False, True))
    assert answer("max", before).caption == "hours, and still waiting"
    assert answer("max", after, before).caption.startswith(">2 hours before; now ")


@pytest.mark.parametrize(
    ("key", "axis", "caption"),
    [
        ("load.rate", "calls a second", "calls a second is the tipping point: 10%"),
        ("server.delay", "tips over at 2 s", "seconds as server.delay is the tipping point: 10%"),
    ],
)
def test_a_curve_has_a_unit_on_both_axes_and_on_its_number(key, axis, caption):
    points = [Point(1.0, 0.9, 0.9, 1, 1), Point(2.0, 0.1, 0.1, 1, 1)]
    curve = Sweep(key, 1.0, points, (points[0], points[1]), settled=True)
    picture = text_of(draw_slide_curve(curve, 50, 16))
    assert all(each in picture for each in ("calls that get an answer", "100%", " 0%", axis))
    assert tipping_point(curve).caption.startswith(caption)


@pytest.mark.parametrize("name", ["breaker", "default-is-forever", "error-as-answer"])
def test_every_figure_has_large_digits(name):
    for figure in ANSWERS:
        assert "█" in text_of(draw_big_number(answer(figure, preset_run(name)), "text", 40, 12))


@pytest.mark.thorough
def test_the_built_in_talk_fits_a_projector_and_the_storm_has_its_tipping_point():
    answers = []
    for slide in slides_from([]):
        recorded = slide.demo and (
            record(slide.demo).result() if slide.demo.sweep else recording_of(slide.demo)
        )
        for step in steps_of(slide, recorded):
            for width, height in ((78, 21), (98, 25)):
                lines = draw_step(slide, step, recorded, width, height)
                assert 0 < len(lines) <= height and max(map(width_of, lines)) <= width
                assert "…" not in text_of(lines), text_of(lines)
                assert step.kind not in ("answer", "fix") or "██" in text_of(lines)
        if slide.demo:
            shown = tipping_point(recorded) if slide.demo.sweep else answer(recorded.figure, recorded.before)
            answers.append(shown.digits)
    assert answers == ["91", "123", "48%", "9", "4×", ">42", "12.5"]


def recording_of(demo):
    """From the runs that other tests have played."""
    before = preset_run(demo.document.name)
    figure = figure_of(before)
    return Recording(before, preset_run(demo.document.name, fix=True), figure, view_of(before, figure))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


def test_a_handout_has_each_slide_and_the_notes_and_text_stays_text():
    nasty = "<script>x</script> [red]& \x1b[2J"
    long = "\n\n".join(f"row {number}" for number in range(30))
    Path("t.md").write_text(
        f"# `{nasty}`\n<!-- {nasty} -->\n---\n```chaosplay\nscenario = 'stacked-retries'\n```\n---\n{long}"
    )
    invoke("present", "t.md", "--export", "out/slides", "--theme", "light")
    names = ["01.svg", "02-answer.svg", "02-fix.svg", "02-question.svg", "03.svg", "index.html"]
    assert sorted(path.name for path in Path("out/slides").iterdir()) == names
    texts = ["".join(ElementTree.parse(f"out/slides/{name}").getroot().itertext()) for name in names[:-1]]
    assert (
        "<script>x</script> [red]& \\x1b[2J" in texts[0]
        and "predicted 9" in texts[1]
        and "row 29" in texts[4]
    )
    source = Path("out/slides/index.html").read_text(encoding="utf-8")
    page = Page(source)
    assert not page.tags & {"script", "src", "href", "link"} and "url(" not in source and "\x1b" not in source
    assert page.text.count("<script>x</script>") == 3 and source.count("<svg") == 5


def test_a_handout_can_leave_the_notes_out():
    Path("t.md").write_text("# Retries\n<!-- Tell the joke. -->")
    invoke("present", "t.md", "--report", "out", "--without-notes")
    files = [path.read_text(encoding="utf-8") for path in Path("out").iterdir()]
    assert len(files) == 2 and all("Retries" in text and "joke" not in text for text in files)


@pytest.mark.parametrize(
    ("words", "advice"),
    [(["--without-notes"], "give --report FOLDER too"), (["--notes", "breaker"], "give it no talk")],
)
def test_flags_for_notes_that_would_do_nothing_are_refused(words, advice):
    assert advice in said(invoke("present", *words, status=2))


def test_an_animation_grows_nine_requests_with_no_script_and_rests_on_its_last_frame():
    invoke("run", "stacked-retries", "--export", "run.svg", "--animate")
    root = ElementTree.parse("run.svg").getroot()
    assert {each.tag.removeprefix(SVG) for each in root.iter()} == {
        "svg",
        "title",
        "rect",
        "g",
        "text",
        "animate",
    }

    def visible(share):
        for group in root.iter(f"{SVG}g"):
            states = [("0", "visible")]
            for timing in group.iter(f"{SVG}animate"):
                states = zip(timing.get("keyTimes").split(";"), timing.get("values").split(";"), strict=True)
            if [state for at, state in states if float(at) <= share][-1] == "visible":
                yield group

    def failures(groups):
        return sum(each.text == "503" for group in groups for each in group)

    counts = [failures(visible(step / 20)) for step in range(20)]
    assert counts == sorted(counts) and (counts[0], counts[-1]) == (0, 9) and len(set(counts)) > 4
    assert failures(each for each in root.iter(f"{SVG}g") if each.get("visibility") != "hidden") == 9
    assert "--report FILE.svg" in said(invoke("run", "breaker", "--animate", status=2))


def test_a_key_press_before_the_recording_is_ready_does_not_give_the_lesson_away():
    slide, _ = slides_from(["stacked-retries"])
    _, second, *_ = steps_of(slide, None)
    shown = text_of(draw_step(slide, second, None, 78, 21, progress=0.5))
    assert "Recording this run" in shown and slide.demo.document.scenario.title not in shown
