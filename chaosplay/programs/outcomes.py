"""What became of a program's call, from its output and from what the server sent it."""

import re

from chaosplay.programs.forms import Ended
from chaosplay.programs.program import HealthyRun, without_keys
from chaosplay.programs.steps import CallSteps
from chaosplay.runner.judge import Verdict
from chaosplay.server.dialect import StreamWriter
from chaosplay.trace.events import PRIMARY

_SHOWN = 400


def healthy_run(call: CallSteps, ended: Ended, took: float) -> HealthyRun:
    requests = call.requests
    talks = [each.writer for each in requests if isinstance(each.writer, StreamWriter)]
    texts = [
        each.text for each in requests if isinstance(each.writer, StreamWriter) and not each.writer.shape
    ]
    answer = "".join(texts[-1:])
    return HealthyRun(
        [each.seen.fingerprint for each in requests],
        list(dict.fromkeys(each.writer.model for each in requests)),
        answer,
        ended.output.holds(answer),
        ": ".join(filter(None, (ended.error, ended.message))),
        any(each.shape for each in talks),
        {name for each in talks for name in each.tools},
        took,
        {each.sdk for each in requests},
    )


def judge(call: CallSteps, ended: Ended, degraded: str | None) -> Verdict:
    healthy, output = call.healthy, ended.output
    shown = without_keys(output.text.strip()[-_SHOWN:])
    if ended.error:
        return Verdict("error", ended.error, ended.message[:_SHOWN])
    # A stream may break off after its last word.
    answered = [
        each
        for each in call.requests
        if each.complete or (each is call.requests[-1] and each.text and each.text == healthy.answer)
    ]
    if healthy.shows_answer:
        # A backup may have an answer of its own.
        is_whole = output.holds(healthy.answer) or any(
            output.holds(each.text) for each in answered[-1:] if each.seen.provider != PRIMARY
        )
    else:
        is_whole = bool(call.steps) and all(any(each.complete for each in step) for step in call.steps)
    content = (healthy.answer or answered[-1].text) if is_whole else ""
    if degraded is not None and (found := re.search(degraded, output.text)):
        return Verdict("degraded", None, f"its output says {without_keys(found[0])[:80]!r}", content)
    if not is_whole:
        if not healthy.shows_answer:
            return Verdict("wrong", None, "no error, though the provider sent no whole answer", shown)
        return Verdict(
            "wrong", None, f"no error, and {'not the whole answer' if shown else 'no output'}", shown
        )
    for each in answered:
        if who := each.goes_elsewhere_than([PRIMARY], healthy.models, healthy.sdks):
            return Verdict("degraded", None, f"answered by {who}", content)
    return Verdict("ok", content=content)
