"""The report card as a screen. Enter drops into an incident."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from chaosplay.analysis.audit.audit import Audit
from chaosplay.core.jobs import Job
from chaosplay.core.text import printable
from chaosplay.render.canvas.lines import Line, fitted, spaces, width_of, wrapped
from chaosplay.render.reports import card
from chaosplay.render.text.audit import label_of, mark_of, tally
from chaosplay.ui.playground.screen import Playground
from chaosplay.ui.playground.session import Session
from chaosplay.ui.playground.subjects.users_program import UsersProgram
from chaosplay.ui.widgets.bars import Hint, KeyBar, title_bar
from chaosplay.ui.widgets.canvas import Canvas
from chaosplay.ui.widgets.dialogs import TextDialog
from chaosplay.ui.widgets.help import help_lines


class AuditScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "Previous incident"),
        Binding("down,j", "move(1)", "Next incident"),
        Binding("enter", "open", "Open this incident in the playground"),
        Binding("i", "findings", "All findings, with their cures"),
    ]

    def __init__(self, audit: Audit, job: Job[Audit]) -> None:
        super().__init__()
        self.audit = audit
        self._job = job
        self.at = 0
        """The row that is picked."""
        self._top = 0

    def compose(self) -> ComposeResult:
        yield Canvas(self._draw_title, id="title")
        yield Canvas(self._draw_columns, id="columns")
        yield Canvas(self._draw_rows, id="incidents")
        yield Canvas(self._draw_details, id="details")
        yield KeyBar(self._hints)

    def on_mount(self) -> None:
        self.set_interval(0.2, self.redraw)

    def redraw(self) -> None:
        if self._job.error:
            # The command raises it, once the terminal is back.
            self.app.exit()
        if self.is_current:
            self.query_one("#columns").styles.height = len(self._draw_columns(self.size.width, 0))
            for canvas in self.query(Canvas):
                canvas.redraw()

    def _hints(self) -> Sequence[Hint]:
        return Hint("↑ ↓", "pick", "down"), Hint("enter", "open in the playground"), Hint("i", "findings")

    def _draw_title(self, width: int, height: int) -> list[Line]:
        left = [(" audit ", "accent*"), (f" {printable(label_of(self.audit))}", "text!")]
        status = tally(self.audit)[:2]
        if self.audit.curing and not self.audit.is_done:
            # The counts and the cure together would leave no room for the title.
            cure = status[1:]
            status = fitted(cure, min(width_of(cure), width * 2 // 3))
        return [title_bar(left, status, width)]

    @property
    def _has_marks(self) -> bool:
        return len(self.audit.sites) > 1

    def _draw_columns(self, width: int, height: int) -> list[Line]:
        """Draws the sites, and the heading of the incidents."""
        return [*card.site_lines(self.audit, width), [spaces(2 if self._has_marks else 0), *card.HEADING]]

    def _draw_rows(self, width: int, height: int) -> list[Line]:
        self._top = max(min(self._top, self.at), self.at - height + 1)
        lines = []
        for at, cell in enumerate(self.audit.cells):
            reason = printable(cell.reason) if cell.result else ""
            mark = f"{mark_of(cell.site)} " if cell.site else "  "
            line = [
                ("▶ " if at == self.at else "  ", "accent!"),
                (mark if self._has_marks else "", "accent"),
                *card.cell_line(self.audit, cell, min(60, width // 2 + 8)),
            ]
            lines.append(fitted([*line, (f" {reason}", "text!" if at == self.at else "dim")], width))
        return lines[self._top : self._top + height]

    def _draw_details(self, width: int, height: int) -> list[Line]:
        cell = self.audit.cells[self.at]
        scenario = cell.incident.document.scenario
        lines: list[Line] = []
        if self.audit.healthy_problem and cell.reason != self.audit.healthy_problem:
            lines += wrapped([(self.audit.healthy_problem, "degraded!")], width)
        title = f"{scenario.title}. " if scenario.title else ""
        lines += wrapped([(title, "text!"), (scenario.note, "dim")], width)
        problems = [each for each in self.audit.problems if cell in each.cells]
        for problem in problems:
            lines += card.problem_lines(self.audit, problem, width)
        if cell.verdict and not problems:
            lines += wrapped([(f"{cell.verdict}: {printable(cell.reason)}", "text")], width)
        return [fitted(line, width) for line in (*lines, [], *card.summary_lines(self.audit, width))]

    def action_move(self, by: int) -> None:
        self.at = min(max(0, self.at + by), len(self.audit.cells) - 1)
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if event.widget is None or event.widget.id != "incidents":
            return
        if spot := event.get_content_offset(event.widget):
            clicked = self._top + spot.y
            if clicked == self.at:
                self.action_open()
            else:
                self.action_move(clicked - self.at)

    def action_open(self) -> None:
        if not (self.audit.is_done and self.is_current):
            self.notify("The audit is still running.")
            return
        program = self.audit.subject.program
        cell = self.audit.cells[self.at]
        subject = None
        if program:
            subject = UsersProgram(program)
            subject.take_audit(self.audit.sites, self.audit.twins)
        session = Session(cell.document, subject=subject)
        self.app.push_screen(Playground(session, can_leave=True))
        session.start()

    def action_findings(self) -> None:
        def draw(width: int) -> list[Line]:
            lines = card.doubt_lines(self.audit, width)
            for problem in self.audit.problems:
                lines += [*card.problem_lines(self.audit, problem, width), []]
            return lines + card.summary_lines(self.audit, width)

        self.app.push_screen(TextDialog("Findings", draw, "↑↓ scroll"))

    def action_help(self) -> None:
        keys = {"The audit": [*self.BINDINGS, *self.app.BINDINGS]}
        self.app.push_screen(TextDialog("Help", lambda width: help_lines([], dict(keys), width), "↑↓ scroll"))
