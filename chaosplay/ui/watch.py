"""`watch`: the provider's knobs, and a timeline of whatever calls in."""

import shlex
import time
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget

from chaosplay.errors import InputError
from chaosplay.live.limits import OUT_OF_FILES
from chaosplay.report.draw.cells import Line, fit, wrapped
from chaosplay.report.draw.scene import Scene
from chaosplay.text import plural, printable
from chaosplay.ui import quick_edits
from chaosplay.ui.canvas import Canvas
from chaosplay.ui.chrome import Hint
from chaosplay.ui.dialogs import Sheet
from chaosplay.ui.knobs import Knobs
from chaosplay.ui.stage import Stage
from chaosplay.ui.watching import Watching

_INFER_EVERY = 0.2


class Watch(Stage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "Run the command again"),
        Binding("s", "stop", "Stop the command"),
        Binding("o", "output", "Show all of the command's output"),
        Binding("c", "clear", "Clear, and start the fault rules again"),
        Binding("z", "freeze", "Freeze or mend the provider"),
        Binding("k", "hide_knobs", "Hide or show the knobs"),
    ]

    def __init__(self, watching: Watching) -> None:
        super().__init__()
        self.watching = watching
        self.knobs = Knobs(watching, provider_only=True)
        self._output = Canvas(self._draw_output, id="output")
        self._inferred_at = 0.0

    def side_panes(self) -> Sequence[Widget]:
        return (self.knobs,)

    def lower_panes(self) -> Sequence[Widget]:
        return (self._output,) if self.watching.words else ()

    def on_mount(self) -> None:
        self.knobs.focus()

    def scene(self) -> Scene:
        return self.watching.scene()

    def poll(self) -> bool:
        if time.monotonic() - self._inferred_at < _INFER_EVERY:
            return self.watching.in_flight
        self._inferred_at = time.monotonic()
        if self.watching.poll():
            self.knobs.redraw()
        return True

    def status(self) -> Line:
        return [
            (f"{self.watching.service.origin}/v1", "text!"),
            (" · real clock ", "dim"),
            (" serving ", "accent*"),
        ]

    def sentence(self) -> Line:
        watching = self.watching
        if watching.service.short_of_files:
            return [(OUT_OF_FILES, "error!")]
        if not watching.result.begun:
            return [
                ("Point your client here: ", "text"),
                (f"OPENAI_BASE_URL={watching.service.origin}/v1", "accent!"),
            ]
        summary = watching.result.summary
        part = (
            f"The last {summary.requests:,} of {watching.total:,} requests. "
            if watching.total > summary.requests
            else ""
        )
        abandoned = f" It abandoned {plural(summary.abandoned, 'request')}." if summary.abandoned else ""
        return [
            (f"{part}≈ ", "dim"),
            *super().sentence(),
            (f" The client appears to have: {watching.appearance}.{abandoned}", "text"),
        ]

    def hints(self) -> Sequence[Hint]:
        command = [Hint("r", "rerun"), Hint("o", "output")] if self.watching.words else []
        return [
            *command,
            Hint("c", "clear"),
            Hint("z", "freeze"),
            Hint("← →", "turn", "right"),
            Hint("tab", "pane"),
            Hint("i", "findings"),
        ]

    def _output_lines(self) -> list[str]:
        return [printable(Text.from_ansi(line).plain) for line in list(self.watching.output)]

    def _draw_output(self, width: int, height: int) -> list[Line]:
        status = self.watching.command.status if self.watching.command else None
        state = "running" if status is None else f"exited with {status}"
        if state != self._output.border_subtitle:
            self._output.border_title = Text(printable(shlex.join(self.watching.words)))
            self._output.border_subtitle = state
        tail = list(self.watching.output)[-height:]
        return [[(fit(Text.from_ansi(line).plain, width), "text")] for line in tail] or [
            [("No output yet.", "dim")]
        ]

    def action_output(self) -> None:
        lines = self._output_lines()
        self.app.push_screen(
            Sheet("Output", lambda width: [row for line in lines for row in wrapped([(line, "text")], width)])
        )

    def action_run(self) -> None:
        try:
            self.watching.end_command()
            self.action_clear()
            self.watching.run_command()
        except InputError as error:
            self.say(str(error), "error!")

    def action_stop(self) -> None:
        self.watching.end_command()

    def action_clear(self) -> None:
        self.watching.service.reset()
        self.timeline.reset()

    def action_freeze(self) -> None:
        try:
            self.watching.edit(
                *quick_edits.toggle_freeze(self.watching.document, self.watching.service.now())
            )
            self.redraw()
        except InputError as error:
            self.say(str(error), "error!")

    def action_hide_knobs(self) -> None:
        self.toggle_class("-no-knobs")
        self.set_focus(self.timeline if self.has_class("-no-knobs") else self.knobs)
