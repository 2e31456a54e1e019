"""A layer that meets a failure with a backup's answer or an open refusal, and says that it did."""

from chaosplay.core.keys import values
from chaosplay.core.keys.table import key
from chaosplay.core.pysource import Source
from chaosplay.core.trace.calls import BY_A_BACKUP
from chaosplay.scenario.layers.call import Caller, CallError, CallStep, Reply
from chaosplay.scenario.layers.error_filter import on_key, takes, write_test
from chaosplay.scenario.layers.layer import Assumed, Cost, Stateless, Surroundings, Wrapper

_KINDS_OF_ERROR = {"transient": "transient errors", "timeouts": "timeouts"}


class Fallback(Stateless):
    """On an exception, calls a backup with the same client and no layers, or says that it gave up."""

    main_key = "to"
    catches_errors = True

    to: str | None = key(
        values.name,
        "The backup to ask when the call fails. Left out: return an empty answer that says why it gave up.",
        (),
        "give up",
    )
    on: str | None = on_key("Which errors it takes.")

    @property
    def backup(self) -> str | None:
        return self.to

    @property
    def catches_only(self) -> str | None:
        return _KINDS_OF_ERROR.get(self.on or "any")

    def label(self) -> str:
        label = f'a fallback to "{self.to}"' if self.to else "a fallback that gives up"
        return f"{label} on {self.catches_only}" if self.catches_only else label

    def wrap(self, inner: Caller, around: Surroundings) -> Caller:
        backup = around.backup(self.to) if self.to else None

        async def call(step: CallStep) -> Reply:
            try:
                return await inner(step)
            except CallError as error:
                if not takes(self.on, error):
                    step.note("no_fallback", self.to or "")
                    raise
                cause = error.name
            if backup is None:
                step.note("gave_up")
                return Reply("", finished=False, degraded=f"gave up after {cause}", gave_up=True)
            step.note("fallback", self.to or "")
            reply = await backup(step)
            return reply._replace(degraded=f'{BY_A_BACKUP} backup "{self.to}" after {cause}')

        return call

    def worst_case(self, inner: Cost, assumed: Assumed) -> Cost:
        if self.to and inner.raises:
            return inner.plus(assumed.bare.requests, assumed.bare.seconds)
        may_meet_another_error = assumed.picks_errors or inner.has_own_error
        if self.catches_only and may_meet_another_error:
            return inner
        return inner._replace(raises=False)

    def write(self, source: Source, function: Wrapper) -> None:
        lines = [
            function.head,
            "    try:",
            f"        return {function.inner}",
            "    except Exception as error:",
        ]
        if test := write_test(self.on, source):
            lines += [f"        if not {test}(error):", "            raise"]
        source.add("\n".join(lines) + (_ASK_BACKUP if self.to else _GIVE_UP), ask=function.backup)


_ASK_BACKUP = """
        answer = ${await}$ask(prompt)
        return answer._replace(degraded=f"a backup, after {type(error).__name__}")
"""
_GIVE_UP = """
        return Answer("", False, degraded=f"gave up after {type(error).__name__}")
"""
