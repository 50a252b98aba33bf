"""The lots of a batch process."""

from datetime import datetime

from adaptsense.server.api.replies import ReplyModel


class Lot(ReplyModel):
    name: str
    first: datetime | int
    """The time of its first row, or that row's number."""
    last: datetime | int


class Lots(ReplyModel):
    lots: list[Lot]
