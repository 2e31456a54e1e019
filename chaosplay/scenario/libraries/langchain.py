"""LangChain's ChatOpenAI: the openai SDK with no timeout, a chunk timeout, and exceptions of its own."""

from dataclasses import replace

from chaosplay.core.reply_script import TOO_LONG
from chaosplay.scenario.libraries.openai import OPENAI
from chaosplay.scenario.libraries.profile import BROKEN, NO_TIMEOUTS, TIMED_OUT, Exceptions

_FINAL = {
    400: "OpenAIInvalidRequestError",
    401: "OpenAIAuthenticationError",
    403: "OpenAIPermissionDeniedError",
    404: "OpenAIModelNotFoundError",
}
_STATUSES = {**OPENAI.exceptions.statuses, **_FINAL, 429: "OpenAIRateLimitError"}
# It knows an overflow by its message, which it reads for every error but a 400.
_OVERFLOW = "OpenAIAPIContextOverflowError"
_READ_FOR_OVERFLOW = {*_STATUSES.values(), "APIStatusError", "OpenAIAPIError", "APIError"} - {_FINAL[400]}

LANGCHAIN = replace(
    OPENAI,
    name="langchain",
    label="ChatOpenAI",
    package="langchain-openai",
    classes=("langchain_openai.BaseChatOpenAI",),
    built_on="openai",
    timeouts=NO_TIMEOUTS,
    chunk_timeout=120.0,
    slow_to_return=True,
    own_keys=("chunk_timeout", "require_finish_signal"),
    exceptions=Exceptions(
        statuses=_STATUSES,
        other_4xx="APIStatusError",
        other_5xx="OpenAIAPIError",
        transport=dict.fromkeys(TIMED_OUT, "OpenAITimeoutError")
        | dict.fromkeys(BROKEN, "OpenAIConnectionError"),
        error_event="APIError",
        error_object="ValueError",
        html_page={"chat": "ValueError", "responses": "AttributeError"},
        by_code={("APIError", "server_error"): "OpenAIStreamServerError"}
        | {(usual, TOO_LONG): _OVERFLOW for usual in _READ_FOR_OVERFLOW},
        final=frozenset([*_FINAL.values(), _OVERFLOW]),
    ),
)
