"""Decides what the user must be told about a program's run as a whole. `sentences.py` has the words."""

from collections.abc import Iterator
from typing import NamedTuple

from chaosplay.core.text import seconds
from chaosplay.programs import sentences
from chaosplay.programs.notes import Notes
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.program import Program
from chaosplay.programs.runner import ProgramRunner
from chaosplay.programs.skipping import IN_TRANSIT, SkipLoop

# A shorter hold, in real seconds, is the program's ordinary work.
_WORTH_SAYING = 3.0
HELD = "The clock was held"
"""How the caution begins that says why time could not be skipped."""


def long_hold(loop: SkipLoop) -> str:
    """Says what has kept the clock from skipping, once that is worth saying. Any thread may ask."""
    held = dict(loop.held_by)
    # That is the run's ordinary work, which grows with its calls and with the machine's load.
    held.pop(IN_TRANSIT, None)
    if not held:
        return ""
    holder = max(held, key=lambda name: held[name])
    if held[holder] <= _WORTH_SAYING:
        return ""
    return f"{HELD} by {holder}, so {seconds(round(held[holder]))} passed for real."


class Evidence(NamedTuple):
    """What is known of a run at one moment, besides its calls."""

    program: Program
    healthy: HealthyRun
    runner: ProgramRunner | None
    loop: SkipLoop
    notes: Notes
    unserved: tuple[str, ...]
    """The routes that it asked for, and that we do not have."""

    def cautions(self, *, has_begun: bool, wanted_to_skip: bool, is_on_skip_clock: bool) -> Iterator[str]:
        """Yields what a reader of the result should bear in mind."""
        healthy = self.healthy
        if healthy.bodies and not healthy.shows_answer:
            yield "Its healthy output lacks the answer, so calls are judged by what the server sent."
        if reasons := self.notes.of("real clock"):
            yield f"It ran on the real clock, because {reasons[0]}."
        elif has_begun and not self.loop.lines.was_joined:
            yield sentences.no_shim(self.program, wanted_to_skip)
        elif hold := long_hold(self.loop):
            yield hold
        if refused := self.notes.of("refused"):
            yield sentences.refusal(refused, self.program.isolate)
        # Where its healthy call failed for want of a route, the problem says so already.
        if self.unserved and not (healthy.failure and healthy.unserved):
            yield sentences.not_served(self.unserved)
        if self.runner and self.runner.observer.observed.calls_were_matched:
            yield (
                "Some requests could not be traced to their calls, so each went to the likeliest. "
                "The totals are exact."
            )
        if self.loop.skipped:
            for name in sorted(self.loop.lines.native_clocks):
                yield f"{sentences.NATIVE_CLOCKS[name]} {sentences.CHECK_FOR_REAL}"
        if servers := self.notes.servers():
            yield sentences.servers_used(servers, is_on_skip_clock)
        if healthy.files:
            yield sentences.files_written(healthy.files)

    def doubt(self) -> str:
        """Returns why a finished run shows nothing about the program, if that is so."""
        runner = self.runner
        healthy = self.healthy
        if runner is None:
            return ""
        # 1. A call that never reached us never met the scenario's faults.
        if runner.slow_starts:
            return sentences.slow_start(self.program)
        if not runner.has_sent and runner.last:
            failure = runner.last.ended.failure
            return sentences.why_no_request(self.program, healthy, failure, self.notes.servers())
        # 2. What follows could only have made a call fail, so it casts no doubt on a run with no failure.
        if not runner.has_lost_a_call:
            return ""
        # 3. We may have skipped while another server's reply was under way.
        if servers := {*runner.skipped_over, *self.notes.servers("late")}:
            return sentences.wrong_skip(sorted(servers))
        # 4. Its fallback, say, may have needed a route that we lack, unless a healthy call does without it.
        routes = [each for each in self.unserved if healthy.failure or each not in healthy.unserved]
        return sentences.not_served(routes) if routes else ""

    def why_unusable(self) -> str:
        """Explains a healthy call after which no scenario can be played, by the most telling sign."""
        runner = self.runner
        assert runner and runner.last
        refused = self.notes.of("refused")
        if self.healthy.unserved:
            return sentences.not_served(self.healthy.unserved)
        if runner.slow_starts:
            return sentences.slow_start(self.program)
        if runner.skipped_over:
            return sentences.wrong_skip(sorted(runner.skipped_over))
        if refused and not self.healthy.bodies:
            return sentences.refusal(refused, self.program.isolate)
        return sentences.unusable(self.program, self.healthy, has_raised=bool(runner.last.ended.message))
