"""Picks the figures that deserve large digits: those that the table beneath the picture does not hold."""

from collections.abc import Iterator

from chaosplay.core.reply_script import answer_chunks
from chaosplay.core.text import number, seconds
from chaosplay.core.trace.calls import Call
from chaosplay.render.views.big_number import BigNumber, dollar_digits
from chaosplay.render.views.scene import Scene
from chaosplay.results.result import Result

# A smaller ratio surprises nobody.
_NOTABLE = 2


def surprises(scene: Scene) -> list[tuple[BigNumber, str]]:
    """Returns a finished run's figures, each with its role, the most telling first. There may be none."""
    if not (scene.result.complete and scene.result.calls):
        return []
    return list(_of_a_change(scene.pinned, scene.result) if scene.pinned else _of_a_run(scene.result))


def _times(ratio: float) -> str:
    return f"{number(ratio, 1 if ratio < 10 else 0)}×"


def _of_a_run(result: Result) -> Iterator[tuple[BigNumber, str]]:
    summary = result.summary
    if summary.wasted_cost:
        yield BigNumber(dollar_digits(summary.wasted_cost), "dollars for unused replies"), "error"
    if not result.facts.is_seen_from_inside:
        return
    lone = result.calls[0] if summary.calls == 1 else None
    if lone and not lone.answered and lone.content and lone.attempts:
        yield from _part_received(lone, result)
    timeout = result.latest.client.effective.timeouts.read
    if timeout and summary.max and summary.max >= _NOTABLE * timeout:
        times = _times(summary.max / timeout)
        whose = "the call" if lone else "the slowest"
        yield BigNumber(times, f"{whose} took {times} its {seconds(timeout)} timeout"), "degraded"
    if not lone and summary.amplification >= _NOTABLE:
        yield BigNumber(_times(summary.amplification), "as many requests as calls"), "outer"


def _part_received(call: Call, result: Result) -> Iterator[tuple[BigNumber, str]]:
    """Counts in the unit that the story uses: characters for a wrong answer, and else chunks."""
    chunks = answer_chunks(result.latest.server.chunks)
    whole = "".join(chunks)
    if call.content == whole or not whole.startswith(call.content):
        return
    if call.outcome == "wrong":
        yield BigNumber(str(len(call.content)), f"of {len(whole)} characters came, and no error"), "wrong"
    elif call.outcome == "error" and (came := len(call.attempts[-1].chunks)):
        yield BigNumber(str(came), f"of {len(chunks)} chunks came, then an error"), "error"


def _of_a_change(earlier: Result, result: Result) -> Iterator[tuple[BigNumber, str]]:
    before, after = earlier.summary, result.summary
    # A hung call has no duration to divide.
    if before.max and after.max and before.max >= _NOTABLE * after.max and "hung" not in before.outcomes:
        caption = f"faster: {seconds(before.max)} before, {seconds(after.max)} now"
        yield BigNumber(_times(before.max / after.max), caption), "ok"
    if after.requests and before.requests >= _NOTABLE * after.requests:
        caption = f"fewer requests: {before.requests:,} before, {after.requests:,} now"
        yield BigNumber(_times(before.requests / after.requests), caption), "ok"
