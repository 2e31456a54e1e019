"""Draws a slide, at each of the stages that the speaker moves it through.

A slide of text has a stage for each bullet. A scenario's slide asks a question, tells the recorded run
moment by moment, gives the answer, and then shows the fix.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from chaosplay.analysis.sweep import Sweep
from chaosplay.core.errors import InputError
from chaosplay.render.canvas.lines import (
    Line,
    blank_lines,
    centred,
    clipped,
    fitted,
    padded,
    plain_text,
    progress_line,
    width_of,
    wrapped,
)
from chaosplay.render.text import story
from chaosplay.render.text.moments import moments_of
from chaosplay.render.text.settings import describe_changes
from chaosplay.render.views.answers import ANSWERS, answer, tipping_point
from chaosplay.render.views.player import Player
from chaosplay.render.views.poster import draw_curve_poster, draw_poster
from chaosplay.render.views.scene import Scene
from chaosplay.scenario.document import Document
from chaosplay.talks.blocks import Block, laid_out
from chaosplay.talks.recordings import Recorded
from chaosplay.talks.talk import Demo, Recording, Slide

_TEXT_WIDTH = 84
# Text is centred as if it were at least this wide, so that a few short lines do not huddle in the middle.
_NARROWEST_TEXT = 40
_QUESTION_WIDTH = 76
_SET_UP_LABEL_WIDTH = 10
_WIDEST_POSTER = 130
_TALLEST_POSTER = 30
_SHORTEST_POSTER = 8
_HEADING_ROWS = 3
# Up to this height, no row can be spared beneath the heading.
_CRAMPED_HEIGHT = 22
# Beneath the picture of a fix, one row tells how the run ended before it, and one how it ends after.
_FIX_STORY_ROWS = 2
_MICROSECOND = 1e-6


class Step(NamedTuple):
    """One stage of a slide: what it shows between two key presses."""

    kind: Literal["text", "question", "moment", "answer", "fix"]
    shown: int = 0
    """How many bullets, or how many of the run's moments, are shown."""


def steps_of(slide: Slide, recorded: Recorded | None) -> list[Step]:
    """Returns a slide's stages in order. A scenario's slide gains its moments once it is recorded."""
    if not slide.demo:
        bullets = sum(block.is_bullet for block in slide.blocks)
        # A slide that opens with a bullet would otherwise start out empty.
        fewest = 1 if slide.blocks[0].is_bullet else 0
        return [Step("text", shown) for shown in range(fewest, bullets + 1)]
    moments = len(moments_of(recorded.before)) if isinstance(recorded, Recording) else 0
    if recorded is None and not slide.demo.sweep:
        # A first moment is held ready, or a key press during the wait would give the answer away.
        moments = 2
    stages = [Step("question")]
    # The last moment is the ending, and comes with the answer.
    stages += [Step("moment", shown) for shown in range(1, moments)]
    stages.append(Step("answer", moments))
    if slide.demo.fixed:
        stages.append(Step("fix"))
    return stages


def moment_of(recording: Recording, stage: Step) -> float:
    """Returns the time in the run up to which a stage shows it."""
    end = recording.before.trace.now
    if stage.kind == "question":
        return 0.0
    if stage.kind != "moment":
        return end
    # A moment is shown with what follows from it, up to the next. Only the answer reaches the end.
    moments = moments_of(recording.before)
    latest = moments[stage.shown - 1]
    following = moments[stage.shown]
    return min(max(latest.at, following.at - _MICROSECOND), end - _MICROSECOND)


def recorded_scene(recording: Recording, stage: Step, player: Player | None = None) -> Scene:
    """Returns the scene of a stage: the whole run, or as much of it as the player has reached."""
    before, after = recording.before, recording.after
    if stage.kind == "fix" and after:
        return Scene(after, after.trace.now, before, length=after.trace.now)
    scene = player.scene() if player else Scene(before, before.trace.now, length=before.trace.now)
    return replace(scene, moments=moments_of(before)[: stage.shown], limits=None)


def draw_step(
    slide: Slide,
    stage: Step,
    recorded: Recorded | None,
    width: int,
    height: int,
    scene: Scene | None = None,
    progress: float | None = None,
) -> list[Line]:
    """Draws a slide at one stage.

    `scene` takes the place of the recording's, for a run that is live or on the move. `progress` is how
    far a recording has come that is being made.
    """
    demo = slide.demo
    if demo is None:
        return draw_text(slide.blocks, stage.shown, width, height)
    if stage.kind == "question":
        return _draw_question(slide, demo, recorded, width, height)
    inner = min(width, _WIDEST_POSTER)
    # The heading always has the same height, so that the picture stays where it is.
    heading = padded(_heading(slide, demo, recorded, stage, inner), _HEADING_ROWS)
    if height > _CRAMPED_HEIGHT:
        heading.append([])
    explanation = _explanation(slide, stage, inner)
    room = max(_SHORTEST_POSTER, min(_TALLEST_POSTER, height - len(heading) - len(explanation)))
    if recorded is None:
        body = _draw_progress(demo, progress, inner, room)
    elif isinstance(recorded, InputError):
        body = wrapped([(str(recorded), "error!")], inner)
    elif isinstance(recorded, Sweep):
        body = draw_curve_poster(recorded, inner, room)
    else:
        body = _draw_run(recorded, stage, scene, inner, room)
    return _in_the_middle([*heading, *body, *explanation], width, height, inner)


def draw_text(blocks: Sequence[Block], bullets: int, width: int, height: int) -> list[Line]:
    """Draws a slide of text as far as so many bullets, each where it will be once all are shown."""
    inner = max(8, min(width - 4, _TEXT_WIDTH))
    if _is_a_title_slide(blocks):
        subtitle = [centred(row, inner) for row in laid_out(blocks[1:], inner)]
        return _in_the_middle([*_banner(blocks[0].text, inner), [], *subtitle], width, height, inner)
    whole = laid_out(blocks, inner)
    airy = len(whole) <= height
    if not airy:
        whole = laid_out(blocks, inner, airy)
    shown = _up_to_bullet(blocks, bullets)
    lines = whole if len(shown) == len(blocks) else laid_out(shown, inner, airy)
    if inner > _NARROWEST_TEXT:
        inner = max(_NARROWEST_TEXT, *map(width_of, whole))
    return _in_the_middle(lines, width, height, inner, full_height=len(whole))


def _is_a_title_slide(blocks: Sequence[Block]) -> bool:
    """Returns whether the blocks begin with a title, and hold no code, list or quote."""
    return blocks[0].kind == "title" and not any(block.kind == "code" or block.prefix for block in blocks)


def _up_to_bullet(blocks: Sequence[Block], bullets: int) -> Sequence[Block]:
    """Returns the blocks that come before the first bullet that is still hidden."""
    places = [at for at, block in enumerate(blocks) if block.is_bullet]
    return blocks[: places[bullets]] if bullets < len(places) else blocks


def _draw_question(
    slide: Slide, demo: Demo, recorded: Recorded | None, width: int, height: int
) -> list[Line]:
    """Draws the speaker's text, or else the set-up, and the question. A title would give the answer away."""
    inner = max(14, min(width - 4, _QUESTION_WIDTH))
    lines = laid_out(_without_heading(slide.blocks), inner) or _draw_set_up(demo, inner)
    lines += [[], [], *_banner(_question_of(slide, demo, recorded), inner)]
    if len(lines) > height:
        lines = [line for line in lines if line]
    return _in_the_middle(lines, width, height, inner)


def _draw_set_up(demo: Demo, width: int) -> list[Line]:
    lines: list[Line] = []
    for name, phrase in story.set_up(demo.document.scenario).items():
        if lines:
            lines.append([])
        label = name.ljust(_SET_UP_LABEL_WIDTH)
        lines += wrapped([(label, "accent!"), (phrase, "text!")], width, indent=_SET_UP_LABEL_WIDTH)
    return lines


def _question_of(slide: Slide, demo: Demo, recorded: Recorded | None) -> str:
    """Returns the speaker's question, or else the scenario's, or else one that its figure answers."""
    if heading := _heading_text(slide.blocks):
        return heading
    if demo.sweep:
        return f"At which {demo.sweep} does it tip over?"
    scenario = demo.document.scenario
    # A scenario's own question is about it as it was written.
    if scenario.question and not demo.document.is_edited:
        return scenario.question
    figure = recorded.figure if isinstance(recorded, Recording) else scenario.figure
    if figure:
        return ANSWERS[figure].words
    return "What happens?"


def _conclusion_of(slide: Slide, demo: Demo) -> str:
    """Returns the speaker's heading for the answer, or else the scenario's title if that still holds."""
    if heading := _heading_text(slide.explanation):
        return heading
    if demo.document.is_edited or demo.sweep:
        return ""
    return demo.document.scenario.title


def outline(slide: Slide, recorded: Recorded | None) -> list[str]:
    """Returns a slide's words for the speaker's eyes: all its text, or its question and its lesson."""
    if slide.demo is None:
        return [block.prefix + block.text for block in slide.blocks]
    question = _question_of(slide, slide.demo, recorded)
    conclusion = _conclusion_of(slide, slide.demo)
    return [question, f"The lesson: {conclusion}"] if conclusion else [question]


def cue(slide: Slide, stage: Step, recorded: Recorded | None) -> str:
    """Says what a stage adds to the one before it, so that the speaker knows what a key press brings."""
    demo = slide.demo
    if demo is None:
        bullets = [block.text for block in slide.blocks if block.is_bullet]
        return bullets[stage.shown - 1]
    if stage.kind == "fix" and demo.fixed:
        _, *words = _describe_fix(demo.document, demo.fixed)
        return "The fix:" + plain_text(words).rstrip()
    if isinstance(recorded, Sweep):
        shown = tipping_point(recorded)
    elif not isinstance(recorded, Recording):
        return "The run, which is not recorded yet" if recorded is None else str(recorded)
    elif stage.kind == "moment":
        return moments_of(recorded.before)[stage.shown - 1].text
    else:
        shown = answer(recorded.figure, recorded.before)
    return f"The answer: {shown.digits} {shown.caption}"


def _heading(slide: Slide, demo: Demo, recorded: Recorded | None, stage: Step, width: int) -> list[Line]:
    """Draws what stands above the picture: the question, the question with its conclusion, or the fix."""
    if stage.kind == "fix" and demo.fixed:
        return clipped(_describe_fix(demo.document, demo.fixed), width, _HEADING_ROWS)
    question = _question_of(slide, demo, recorded)
    conclusion = _conclusion_of(slide, demo) if stage.kind == "answer" else ""
    if not conclusion:
        return clipped([(question, "accent!")], width, _HEADING_ROWS - 1)
    asked = clipped([(question, "dim")], width, _HEADING_ROWS - 1)
    return [*asked, fitted([(f" {conclusion} ", "accent*")], width)]


def _describe_fix(document: Document, fixed: Document) -> Line:
    # The first sentence of a fix's note is its advice, and the rest says what it costs.
    advice, _, cost = document.fix_note.partition(". ")
    changes = describe_changes(document.scenario, fixed.scenario)
    detail = cost
    if advice and not cost:
        detail = f"({changes})"
    return [(" The fix ", "ok*"), (f" {(advice or changes).rstrip('.')}. ", "ok!"), (detail, "text")]


def _explanation(slide: Slide, stage: Step, width: int) -> list[Line]:
    """Draws the speaker's text beneath the picture."""
    if stage.kind == "fix":
        return []
    rows = laid_out(_without_heading(slide.explanation), width, airy=False)
    if stage.kind == "moment":
        # It comes with the answer. Its room is kept free until then, so that the picture does not move.
        return blank_lines(len(rows))
    return rows


def _draw_run(recording: Recording, stage: Step, scene: Scene | None, width: int, height: int) -> list[Line]:
    if scene is None:
        scene = recorded_scene(recording, stage)
    if stage.kind == "fix":
        story_rows = _FIX_STORY_ROWS
    else:
        # A live run may have more moments than the recording.
        story_rows = max(len(moments_of(recording.before)), len(scene.moments))
    return draw_poster(scene, recording.figure, recording.view, story_rows, width, height)


def _draw_progress(demo: Demo, progress: float | None, width: int, height: int) -> list[Line]:
    if progress is None:
        # It is being loaded, which takes too short a time for a notice to be read.
        return blank_lines(height)
    doing = "Predicting the curve…" if demo.sweep else "Recording this run with the real client…"
    lines = blank_lines(height // 2 - 2)
    lines.append(centred([(doing, "text!")], width))
    lines.append(centred(progress_line(progress, min(40, width)), width))
    return padded(lines, height)


def _starts_with_a_heading(blocks: Sequence[Block]) -> bool:
    return bool(blocks) and blocks[0].kind in ("title", "heading")


def _heading_text(blocks: Sequence[Block]) -> str:
    return blocks[0].text if _starts_with_a_heading(blocks) else ""


def _without_heading(blocks: Sequence[Block]) -> Sequence[Block]:
    return blocks[1:] if _starts_with_a_heading(blocks) else blocks


def _banner(text: str, width: int) -> list[Line]:
    """Draws text in the middle of a solid bar."""
    banner = []
    for row in [[], *wrapped([(text, "accent*")], width - 6), []]:
        with_margins = plain_text(centred(row, width))
        banner.append([(with_margins, "accent*")])
    return banner


def _in_the_middle(
    lines: list[Line], width: int, height: int, inner: int, full_height: int = 0
) -> list[Line]:
    """Centres lines that are `inner` wide on the screen, and says so if some do not fit.

    If they are only the beginning of something, `full_height` is the height of all of it.
    """
    if len(lines) > height:
        more = f"… {len(lines) - height + 1} more rows: this needs a larger terminal, or another slide"
        lines = [*lines[: height - 1], [(more, "degraded")]]
    margin = " " * max(0, (width - inner) // 2)
    above = (height - max(full_height, len(lines))) // 2
    return blank_lines(above) + [fitted([(margin, "text"), *line], width) for line in lines]
