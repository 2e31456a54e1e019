"""The faults that send a well-formed reply whose content is not the answer."""

from collections.abc import Iterator

from chaosplay.core.keys.table import toggle
from chaosplay.core.reply_script import UNEXPECTED, Asked, Healthy, ReplyPart
from chaosplay.core.trace.calls import Attempt
from chaosplay.scenario.faults.fault import Fault, end_of_a_reply
from chaosplay.scenario.libraries.vendors import EMBEDDING_APIS


class OfContent(Fault):
    """A fault that sends a well-formed reply with status 200, whose content is not the answer."""

    def concerns(self, asked: Asked) -> bool:
        return asked.api not in EMBEDDING_APIS and super().concerns(asked)

    def shown_at(self, attempt: Attempt, chunks: int) -> float | None:
        return end_of_a_reply(attempt)


class Length(OfContent):
    """Answers well, but stops halfway at the token limit, and says so in the finish reason."""

    unnoticed = "cut-at-the-limit"

    def deed(self) -> str:
        return "stops at the token limit"

    def name(self) -> str:
        return "token limit"

    def script(self, reply: Healthy) -> Iterator[ReplyPart]:
        return reply.flawed("length", reply.chunks[: len(reply.chunks) // 2])


class Declines(OfContent):
    """Answers with status 200 and a refusal in place of content."""

    unnoticed = "refusal-as-answer"

    blocks_prompt: bool | None = toggle(
        "Gemini blocks the prompt, and so sends no candidates at all. The other vendors refuse as usual.",
        left_out="off",
    )

    def deed(self) -> str:
        return "refuses to answer"

    def script(self, reply: Healthy) -> Iterator[ReplyPart]:
        return reply.flawed("blocked_prompt" if self.blocks_prompt else "refusal")


class Empty(OfContent):
    """Answers with status 200, a finish reason, and no content."""

    unnoticed = "empty-answer"

    def deed(self) -> str:
        return "answers with no content"

    def script(self, reply: Healthy) -> Iterator[ReplyPart]:
        return reply.flawed("empty")


class Invalid(OfContent):
    """Breaks the schema that a request asks for. chaosplay's own clients ask for text, and get JSON."""

    unnoticed = "invalid-answer"

    def concerns(self, asked: Asked) -> bool:
        return asked.has_form and super().concerns(asked)

    def deed(self) -> str:
        return "answers in the wrong form"

    def script(self, reply: Healthy) -> Iterator[ReplyPart]:
        return reply.flawed("invalid", (UNEXPECTED,))
