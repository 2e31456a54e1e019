"""Shows all the findings of a run, with its worst cases, its gate and the method."""

from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from chaosplay.render.canvas.lines import Line, wrapped
from chaosplay.render.reports.page import outcome_lines
from chaosplay.render.text.findings import findings_lines
from chaosplay.render.text.method import method
from chaosplay.render.text.verdicts import check_lines
from chaosplay.render.views import scoreboard
from chaosplay.render.views.scene import Scene
from chaosplay.ui.widgets.dialogs import TextDialog


class FindingsDialog(TextDialog):
    """It is dismissed with a cure's number when the user takes one."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding(str(digit), f"take({digit})") for digit in range(1, 10)]

    def __init__(self, scene: Scene, is_final: bool) -> None:
        has_cures = any(finding.cures for finding in scene.findings)
        hint = "a digit applies its cure" if has_cures else ""
        super().__init__("Findings", partial(_draw, scene, is_final), hint)

    def action_take(self, number: int) -> None:
        self.finish(number)


def _draw(scene: Scene, is_final: bool, width: int) -> list[Line]:
    result = scene.result
    # A client that is judged by playing it has nothing to show before that.
    if result.facts.has_own_code and not result.begun:
        return [[("Your program has not run yet. Press r.", "text")]]
    lines: list[Line] = []
    if result.begun and result.is_measured:
        lines += [*outcome_lines(result, width), []]
    lines += [*findings_lines(scene.findings, width), []]
    if not scene.findings and is_final:
        lines += [[("No finding: nothing here shows a fault in this client.", "ok")], []]
    elif not scene.findings:
        lines += [[("The findings are not ready yet.", "dim")], []]
    lines += [*scoreboard.worst_case_lines(result), []]
    if scene.checks:
        heading = "The gate" if result.is_measured else "The gate, as predicted"
        lines += [[(heading, "text!")], *check_lines(scene.checks, width), []]
    for caution in result.cautions:
        lines += wrapped([(caution, "degraded")], width)
    return lines + wrapped([(method(result), "dim")], width)
