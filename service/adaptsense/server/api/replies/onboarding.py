"""The replies about a sensor that is made from files."""

from adaptsense.client import Receipt
from adaptsense.server.api.replies import ReplyModel
from adaptsense.server.api.replies.data import Suggestion


class Onboarded(ReplyModel):
    name: str
    files: list[Receipt]
    notes: list[str]
    """Doubts about how the results pair with the rows."""


class Pairing(ReplyModel):
    used: int
    """Lab results that have a row, and count."""
    unused: dict[str, int]
    """The others, by reason."""


class Outlook(ReplyModel):
    rows: int
    targets: dict[str, Pairing]
    suggested: list[Suggestion]
    recommendation: str | None
    """The backtest's answer, if that was asked for."""
    assumptions: list[str]
    notes: list[str]
    """Doubts about how the results pair with the rows, and then how each file was read."""
