"""Reads a program's call against a healthy provider, and tells whether it was healthy itself."""

from collections import Counter

from chaosplay.core.reply_script import ANSWER
from chaosplay.core.text import plural
from chaosplay.programs.grouping import CallSteps
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.output import Ended, without_digits
from chaosplay.programs.sites import site_for, sites_of
from chaosplay.provider.http.dialect import StreamWriter

HOW_TO_SCRIPT = (
    "If it needs a reply in some form, script one that it takes: "
    """--set 'server.replies=[{text="YOUR REPLY", repeat=true}]'"""
)
# Fewer could be a vote among samples.
_SAME_REQUEST_TOO_OFTEN = 10


def healthy_run(call: CallSteps, ended: Ended, took: float) -> HealthyRun:
    """Sums up what a call did against a healthy provider. `took` is in real seconds."""
    requests = call.requests
    conversations = [each for each in requests if each.is_conversation]
    texts = [each.text for each in conversations if not each.gets_a_shape]
    answer = texts[-1] if texts else ""
    besides_the_answer = ended.output.stdout.replace(answer, "")
    tools: set[str] = set()
    for request in requests:
        if isinstance(request.writer, StreamWriter):
            tools.update(request.writer.tools)
    sites = sites_of(call.steps)
    return HealthyRun(
        bodies=[each.fingerprint for each in requests],
        models=list(dict.fromkeys(each.model for each in requests)),
        answer=answer,
        shows_answer=ended.output.holds(answer),
        failure=ended.failure,
        asks_for_schema=any(each.gets_a_shape for each in conversations),
        tools=tools,
        took=took,
        sdks={each.sdk for each in requests},
        answers=sum(each.complete for each in requests),
        unanswered_steps=sum(not any(each.complete for each in step) for step in call.steps),
        usual_lines=set(map(without_digits, besides_the_answer.splitlines())),
        asks_for_text=bool(conversations),
        sites=sites,
        site_of_each_step=[site.id for tries in call.steps if (site := site_for(tries[0], sites))],
        stacks={each.stack for each in requests if each.stack},
    )


def rejection_of_our_reply(call: CallSteps, healthy: HealthyRun) -> str:
    """Returns a sentence if the program asked again and again because it could not use our reply."""
    if not (_repeats_its_complaint(call) or _repeats_its_request(healthy)):
        return ""
    return (
        f"Even against a healthy provider it asked {plural(healthy.steps, 'time')}, "
        f"and does not seem to accept our reply. {HOW_TO_SCRIPT}"
    )


def _repeats_its_complaint(call: CallSteps) -> bool:
    """Tells whether the conversation grows while the program says the same to our answer each time."""
    first_turn_of: dict[int, int] = {}
    for request in call.requests:
        if request.rejoinder is None:
            continue
        first_turn = first_turn_of.setdefault(request.rejoinder, request.turn)
        if request.turn > first_turn:
            return True
    return False


def _repeats_its_request(healthy: HealthyRun) -> bool:
    most = max(Counter(healthy.bodies).values(), default=0)
    return most >= _SAME_REQUEST_TOO_OFTEN and healthy.asks_for_text and not healthy.shows_answer


def rejoinder_in(body: bytes) -> int | None:
    """Returns a hash of what follows the last of our usual sentences in a request, if it holds one."""
    _, found, rest = body.rpartition(ANSWER.encode())
    return hash(rest.translate(None, b"0123456789")) if found else None
