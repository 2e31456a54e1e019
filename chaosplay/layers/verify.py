"""A check of the reply, using only what a user's code could see."""

from chaosplay.layers.call import Caller, Reply, Turn


class UnfinishedReplyError(Exception):
    pass


def with_verify(inner: Caller) -> Caller:
    async def call(turn: Turn) -> Reply:
        reply = await inner(turn)
        if reply.content and reply.finished:
            return reply
        missing = "finish reason" if reply.content else "content"
        turn.note("refused", f"no {missing}")
        raise UnfinishedReplyError(f"The reply has no {missing}.")

    return call
