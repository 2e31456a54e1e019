"""Which exception each library raises for each thing that can go wrong."""

from typing import NamedTuple

from chaosplay.layers.call import StandInError
from chaosplay.steps import QUOTA_CODES, Refusal


class _Response(NamedTuple):
    status_code: int
    text: str


class ModelledError(StandInError):
    def __init__(self, name: str, message: str = "", refusal: Refusal | None = None) -> None:
        super().__init__(name, message)
        self.refusal = refusal

    @property
    def response(self) -> _Response | None:
        return self.refusal and _Response(self.refusal.status, refusal_text(self.refusal))

    @property
    def middleware_retries(self) -> bool:
        return self.name not in _FINAL_IN_LANGCHAIN


_SDK_BY_STATUS = {
    400: "BadRequestError",
    401: "AuthenticationError",
    403: "PermissionDeniedError",
    404: "NotFoundError",
    409: "ConflictError",
    422: "UnprocessableEntityError",
    429: "RateLimitError",
}
_LANGCHAIN_NAMES = {
    "BadRequestError": "OpenAIInvalidRequestError",
    "AuthenticationError": "OpenAIAuthenticationError",
    "PermissionDeniedError": "OpenAIPermissionDeniedError",
    "NotFoundError": "OpenAIModelNotFoundError",
    "RateLimitError": "OpenAIRateLimitError",
    "InternalServerError": "OpenAIAPIError",
    "APITimeoutError": "OpenAITimeoutError",
    "APIConnectionError": "OpenAIConnectionError",
}
# LangChain marks these as not retryable. The middleware retries whatever is not marked, 422 included.
_FINAL_IN_LANGCHAIN = {
    "OpenAIInvalidRequestError",
    "OpenAIAuthenticationError",
    "OpenAIPermissionDeniedError",
    "OpenAIModelNotFoundError",
}
_TRANSPORT = {
    "timeout": ("APITimeoutError", "ReadTimeout"),
    "pool timeout": ("APITimeoutError", "PoolTimeout"),
    "reset": ("APIConnectionError", "RemoteProtocolError"),
    "cut": ("APIConnectionError", "RemoteProtocolError"),
}


def refusal_text(refusal: Refusal) -> str:
    return "" if refusal.html else refusal.code or ""


def _as_raised_by(library: str, sdk_name: str) -> str:
    return _LANGCHAIN_NAMES.get(sdk_name, sdk_name) if library == "langchain" else sdk_name


def transport_error(library: str, result: str) -> ModelledError:
    sdk_name, httpx_name = _TRANSPORT[result]
    return ModelledError(httpx_name if library == "httpx" else _as_raised_by(library, sdk_name), result)


def status_error(library: str, refusal: Refusal) -> ModelledError:
    other = "InternalServerError" if refusal.status >= 500 else "APIStatusError"
    name = _as_raised_by(library, _SDK_BY_STATUS.get(refusal.status, other))
    return ModelledError(
        "HTTPStatusError" if library == "httpx" else name, f"status {refusal.status}", refusal
    )


def inband_error(library: str, api: str, stream: bool, code: str) -> ModelledError | None:
    """None where the library lets an error under status 200 pass unnoticed."""
    if library == "httpx" or (library == "openai" and not (stream and api == "chat")):
        return None
    if library == "openai":
        name = "APIError"
    elif not stream:
        name = "ValueError"
    elif api == "chat":
        name = "OpenAIStreamServerError" if code == "server_error" else "APIError"
    else:
        name = "OpenAIResponsesServerError" if code == "server_error" else "ValueError"
    return ModelledError(name, QUOTA_CODES[0] if code in QUOTA_CODES else code)


def html_error(library: str, api: str) -> ModelledError | None:
    """None for the SDK, which hands back the page as a string."""
    if library == "openai":
        return None
    if library == "httpx":
        return broken_json()
    return ModelledError("ValueError" if api == "chat" else "AttributeError", "an HTML page")


def broken_json() -> ModelledError:
    return ModelledError("JSONDecodeError", "broken JSON")


def chunk_timeout() -> ModelledError:
    return ModelledError("StreamChunkTimeoutError", "no chunk in time")


def incomplete_stream() -> ModelledError:
    return ModelledError("IncompleteStreamError", "no finish signal")
