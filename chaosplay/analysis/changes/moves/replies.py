"""The moves that change how a reply is carried, and how it is checked."""

from dataclasses import replace

from chaosplay.analysis.changes.drafts import Draft, as_toml
from chaosplay.analysis.changes.moves.move import HEADROOM, Drafts, move
from chaosplay.analysis.changes.moves.time_limits import with_time_for
from chaosplay.analysis.changes.situation import Situation, round_up
from chaosplay.core.text import lower_first, seconds


@move
def stream_the_answer(now: Situation) -> Drafts:
    """A stream sends bytes while the provider works, so a gateway does not find it idle."""
    if now.client.stream or not now.scenario.server.gateway:
        return
    streamed = now.draft.set(stream=True)
    yield streamed.called("Stream the answer")
    # A keep-alive does not hold off a chunk timeout, a total timeout or a deadline.
    streaming = replace(now, scenario=now.scenario.model_copy(update={"client": streamed.client}))
    for reply in streaming.answering_replies():
        if draft := with_time_for(reply, streaming):
            yield draft.called(f"Stream the answer, and {lower_first(draft.words)}")


def raise_the_gateways_limit(now: Situation) -> Drafts:
    """The gateway then waits for the whole reply. Only whoever runs the gateway can change that."""
    gateway = now.scenario.server.gateway
    if gateway is None:
        return
    for reply in now.answering_replies():
        limits = (("idle", gateway.idle, reply.longest_silence), ("total", gateway.total, reply.total))
        raised = {
            name: round_up(HEADROOM * needed) for name, limit, needed in limits if limit and limit <= needed
        }
        if not raised:
            continue
        changes = " and ".join(f"its {name} limit to {seconds(limit)}" for name, limit in raised.items())
        words = f"On the provider's side, if the gateway is yours: raise {changes}"
        # The client must wait that long too.
        draft = with_time_for(reply, now) or now.draft
        if draft.words:
            words += f". In the client: {lower_first(draft.words)}"
        edits = tuple(f"server.gateway.{name}={as_toml(limit)}s" for name, limit in raised.items())
        yield Draft(draft.client, words, edits)


@move
def check_the_reply(now: Situation) -> Drafts:
    """An unfinished or broken reply now counts as a failure, and no longer passes for an answer."""
    if not any(layer.checks_replies for layer in now.client.layers):
        checked = now.draft.add("verify")
        for count in (2, 5):
            draft = checked.retrying_outside(retries=count, delay=0.5)
            yield draft.called(f"Check that the reply is whole, and retry up to {count} times if not")
        yield checked.called("Check that the reply has content and a normal end")
    if now.client.applies("require_finish_signal") and now.client.stream:
        yield now.draft.set(require_finish_signal=True).called("Set require_finish_signal")


@move
def raise_the_error(now: Situation) -> Drafts:
    """If the last retry fails, the caller gets an exception, not the error's text as an answer."""
    draft = now.draft
    for layer in now.client.inner_layers:
        if layer.answers_with_its_error:
            draft = draft.change(layer, on_failure="error")
    yield draft.called('Set on_failure = "error" on the middleware')


def stop_streaming(now: Situation) -> Drafts:
    """A whole reply is shown once, so a retry repeats no text."""
    # It is no move of `tune`'s, since no gate sees what it costs.
    yield now.draft.set(stream=False).called("Ask for the whole answer and not a stream")
