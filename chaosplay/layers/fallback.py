"""Honest degradation: a backup's answer, or an open refusal."""

from chaosplay.layers.call import Caller, Reply, Turn, error_name


def with_fallback(inner: Caller, name: str, backup: Caller) -> Caller:
    async def call(turn: Turn) -> Reply:
        try:
            return await inner(turn)
        except Exception as error:
            cause = error_name(error)
        turn.note("fallback", name)
        reply = await backup(turn)
        return reply._replace(degraded=f"answered by {name} after {cause}")

    return call


def with_open_refusal(inner: Caller) -> Caller:
    async def call(turn: Turn) -> Reply:
        try:
            return await inner(turn)
        except Exception as error:
            turn.note("gave_up")
            return Reply("", finished=False, degraded=f"gave up after {error_name(error)}", gave_up=True)

    return call
