"""Exceptions that cross package boundaries."""


class BadInput(Exception):
    """A user's mistake. The message names the cause and the cure; `row` counts data rows from 1."""

    def __init__(self, message: str, *, row: int | None = None, column: str | None = None) -> None:
        super().__init__(message)
        self.row = row
        self.column = column


class TooLarge(BadInput):
    """Input past a stated limit."""


class NotFound(BadInput):
    """The named thing does not exist."""


class Forbidden(BadInput):
    """This key may not do it, although its scope would do."""


class Conflict(BadInput):
    """The request is well formed, but does not fit what is stored."""


class Interrupted(Exception):
    """Work was cut short from outside, as by a killed process. It is retried, and is no failed adaptation."""


class Busy(Exception):
    """Other requests kept changing what this one rests on. It stored nothing, and can be sent again."""


class Deleted(Interrupted):
    """The lane or its sensor was deleted while a worker was busy with it. Nothing is left to retry."""


class UnreadableModel(Exception):
    """A model's arrays cannot be loaded. The version is then refitted from its recipe."""


def reason_of(error: BaseException) -> str:
    """Never blank, although an exception's message may be; and text that either database can hold."""
    text = str(error).replace("\0", " ").encode(errors="replace").decode()
    return text.strip() or type(error).__name__


class Failure(Exception):
    """A learner could not be fitted or scored.

    `status` is "failed", "too slow", "out of memory" or "stopped".
    """

    def __init__(self, status: str, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.seconds = seconds
