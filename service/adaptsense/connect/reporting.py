"""What the connector says: never a secret, and a lasting trouble only now and then."""

import logging
import time

from adaptsense.domain.problems import BadInput

log = logging.getLogger("adaptsense.connect")

_REPEAT_SECONDS = 600
_secrets: set[str] = set()


def hide(secret: str) -> str:
    """Keep this text out of all that is said from now on."""
    if secret:
        _secrets.add(secret)
    return secret


def scrubbed(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def cause_of(error: BaseException) -> str:
    """One line. For SQLAlchemy's errors it is the driver's own."""
    error = getattr(error, "orig", None) or error
    if isinstance(error, TimeoutError):
        return "no answer in time"
    text = " ".join(str(error).split())[:500]
    return scrubbed(text if isinstance(error, BadInput) else text or type(error).__name__)


class Troubles:
    """Says a trouble when it starts or changes, every ten minutes while it lasts, and when it ends."""

    def __init__(self, whose: str) -> None:
        self._whose = whose
        self._said: dict[str, tuple[str, float]] = {}

    def report(self, what: str, cause: str) -> None:
        said, when = self._said.get(what, (None, 0.0))
        if said != cause or time.monotonic() - when > _REPEAT_SECONDS:
            self._said[what] = cause, time.monotonic()
            log.warning(scrubbed(f"{self._whose}: {what}: {cause}"))

    def clear(self, what: str) -> None:
        if self._said.pop(what, None):
            log.info(scrubbed(f"{self._whose}: {what}: works again"))
