"""Our own additions to tenacity: which errors are worth a retry, and how many retries are affordable."""

from chaosplay.layers.breaker import BreakerOpenError
from chaosplay.steps import QUOTA_CODES

BUCKET = 10.0


def is_hopeless(status: int, text: str) -> bool:
    if 400 <= status < 500 and status not in (408, 409, 429):
        return True
    return bool(text) and any(code in text for code in QUOTA_CODES)


def is_transient(error: BaseException) -> bool:
    if not isinstance(error, Exception) or isinstance(error, BreakerOpenError):
        return False
    status = getattr(getattr(error, "response", None), "status_code", 0)
    # The SDK keeps the error's object in `body`; httpx leaves it in the response.
    text = f"{error} {getattr(error, 'body', '')} {error.response.text if status >= 400 else ''}"  # type: ignore[attr-defined]
    return not is_hopeless(status, text)


class RetryBudget:
    """A bucket of retries that all calls share."""

    def __init__(self, share: float) -> None:
        self.share = share
        self._retries = BUCKET

    def deposit(self) -> None:
        self._retries = min(BUCKET, round(self._retries + self.share, 9))

    def withdraw(self) -> bool:
        if self._retries < 1:
            return False
        self._retries -= 1
        return True
