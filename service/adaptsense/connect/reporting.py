"""What the connector says: never a secret, and a lasting trouble only now and then."""

import logging
import time
from typing import NamedTuple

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


class _Said(NamedTuple):
    cause: str
    first: float
    last: float


class Troubles:
    """Says a trouble when it starts or changes, every ten minutes while it lasts, and when it ends."""

    def __init__(self, whose: str) -> None:
        self._whose = whose
        self._said: dict[str, _Said] = {}

    def report(self, what: str, cause: str) -> None:
        now = time.monotonic()
        said = self._said.get(what, _Said("", now, now))
        if said.cause != cause or now - said.last > _REPEAT_SECONDS:
            self._said[what] = _Said(cause, said.first, now)
            log.warning(scrubbed(f"{self._whose}: {what}: {cause}"))

    def clear(self, what: str) -> None:
        if self._said.pop(what, None):
            log.info(scrubbed(f"{self._whose}: {what}: works again"))

    def lasting(self) -> list[tuple[str, str, float]]:
        """Each that has not ended, with its cause and its age in seconds. Any thread may ask."""
        return [(what, said.cause, time.monotonic() - said.first) for what, said in self._said.copy().items()]
