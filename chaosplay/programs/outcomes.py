"""Judges a program's call, from its output and from what the server sent it."""

import re

from chaosplay.core.text import plural
from chaosplay.core.trace.calls import BY_A_BACKUP
from chaosplay.core.trace.events import PRIMARY, Missing
from chaosplay.engine.runner.outcomes import Verdict
from chaosplay.programs.credentials import without_keys
from chaosplay.programs.grouping import CallSteps
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.output import Ended, Output, without_digits
from chaosplay.programs.request_log import ProgramRequest

_SHOWN = 400
# What a program prints for a missing value.
_NOTHING = re.compile(r"""\b(None|null|undefined)\b|""|''|\s""")


def judge(
    call: CallSteps, ended: Ended, healthy: HealthyRun, degraded: str | None = None, is_matched: bool = False
) -> Verdict:
    """Returns a call's outcome. `degraded` is the regular expression of `--degraded`.

    `is_matched` says that requests were given to calls by a guess, so no step counts as dropped.
    """
    # 1. A call that says it failed has failed, whatever it was sent.
    if ended.error:
        has_nothing = healthy.shows_answer and not ended.output.holds_answer(healthy.answer)
        missing: Missing | None = "everything" if has_nothing else None
        return Verdict("error", ended.error, ended.message[:_SHOWN], missing=missing)
    answered = [each for each in call.requests if _is_answered(each, call, healthy)]
    dropped = 0 if is_matched else _steps_dropped(call, answered, healthy)
    if healthy.shows_answer:
        has_answer = _shows_the_answer(ended.output, answered, healthy)
    else:
        # Its output never shows the answer, so we go by what was sent.
        has_answer = bool(answered) and (len(call.steps) > 1 or not dropped)
    is_whole = has_answer and not dropped
    content = (healthy.answer or answered[-1].text) if is_whole else ""
    # 2. A call that says it did less misleads nobody, even if it has no answer.
    if degraded is not None and (found := re.search(degraded, ended.output.text)):
        return Verdict("degraded", None, f"its output says {without_keys(found[0])[:80]!r}", content)
    # 3. Any other call that lacks something passes for a success that it is not.
    if not is_whole:
        return _wrong(call, ended.output, healthy, dropped if has_answer else 0)
    # 4. The answer is whole, but may have come from a fallback.
    if fallback := _fallback_among(answered, healthy):
        return Verdict("degraded", None, f"{BY_A_BACKUP} {fallback}", content)
    return Verdict("ok", content=content)


def _is_answered(request: ProgramRequest, call: CallSteps, healthy: HealthyRun) -> bool:
    if request.complete:
        return True
    # A stream may break off after its last word.
    return request is call.requests[-1] and bool(request.text) and request.text == healthy.answer


def _shows_the_answer(output: Output, answered: list[ProgramRequest], healthy: HealthyRun) -> bool:
    if output.holds_answer(healthy.answer):
        return True
    # A backup may have an answer of its own.
    return bool(answered) and answered[-1].provider != PRIMARY and output.holds(answered[-1].text)


def _fallback_among(answered: list[ProgramRequest], healthy: HealthyRun) -> str | None:
    """Names the first provider or model that answered, and that a healthy call does not ask."""
    for request in answered:
        if other := request.goes_elsewhere_than([PRIMARY], healthy.models, healthy.sdks):
            return other if request.provider == PRIMARY else f'backup "{other}"'
    return None


def _steps_dropped(call: CallSteps, answered: list[ProgramRequest], healthy: HealthyRun) -> int:
    """Counts the steps that got no whole answer. All answers read alike, so the output cannot tell."""
    answered_bodies = {each.fingerprint for each in answered}
    has_unanswered_body = any(each.fingerprint not in answered_bodies for each in call.requests)
    if len(answered) >= healthy.answers and not has_unanswered_body:
        # What failed was a spare, such as a hedge's second try.
        return 0
    answered_ids = set(map(id, answered))
    unanswered = sum(answered_ids.isdisjoint(map(id, step)) for step in call.steps)
    if unanswered > healthy.unanswered_steps:
        return unanswered - healthy.unanswered_steps
    # A step that builds on a dropped one has a new body, and passes for its retry. An answer is then short.
    if has_unanswered_body and not _fallback_among(answered, healthy):
        return max(0, healthy.answers - len(answered))
    return 0


def _wrong(call: CallSteps, output: Output, healthy: HealthyRun, dropped: int) -> Verdict:
    """Says what the output has in the answer's place. What a healthy call prints too is not looked at."""
    if dropped:
        steps = plural(max(healthy.steps, len(call.steps)), "step")
        return Verdict("wrong", None, f"no error, but {dropped} of {steps} got no answer", missing="a step")
    cut = [each.text for each in call.requests if not each.complete and each.text]
    if cut and output.holds(cut[-1]):
        reason = "no error, but only a part of the answer"
        if healthy.answer.startswith(cut[-1]):
            reason = f"no error, but only {len(cut[-1])} of {len(healthy.answer)} characters"
        return Verdict("wrong", None, reason, cut[-1][:_SHOWN], missing="the end")
    unusual = _unusual_lines(output.stdout, healthy)
    if not healthy.shows_answer:
        reason = "no error, though the provider sent no whole answer"
    elif unusual:
        reason = "no error, and not the whole answer"
    else:
        reason = "no error, and no answer"
    return Verdict("wrong", None, reason, unusual, missing=None if unusual else "everything")


def _unusual_lines(stdout: str, healthy: HealthyRun) -> str:
    usual = {"", *(_NOTHING.sub("", line) for line in healthy.usual_lines)}
    lines = [line for line in stdout.splitlines() if _NOTHING.sub("", without_digits(line)) not in usual]
    return without_keys("\n".join(lines)).strip()[-_SHOWN:]
