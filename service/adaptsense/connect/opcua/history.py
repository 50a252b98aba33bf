"""Rows from a server's history."""

import time
from bisect import bisect_right
from datetime import datetime, timedelta
from typing import Any

from asyncua import ua

from adaptsense.connect.config import OpcUa
from adaptsense.connect.opcua.reading import Row, cell_of
from adaptsense.connect.opcua.session import Session, status_of
from adaptsense.connect.sources import next_tick
from adaptsense.connect.spool import TABLE_CELLS
from adaptsense.domain.names import listing
from adaptsense.domain.problems import BadInput

_FIRST_ROWS, _MOST_ROWS = 200, 5000  # that one read covers
_TAG_PATIENCE_SECONDS = 600  # how long a tag that fails may hold back the others
_WRONG_STAMPS = {"BadTimestampNotSupported", "BadTimestampsToReturnInvalid", "BadInvalidTimestampArgument"}
_TOO_MUCH = {"BadTimeout", "BadRequestTimeout", "BadResponseTooLarge", "BadEncodingLimitsExceeded"}
_NO_HISTORY = _WRONG_STAMPS | {  # any other refusal may pass
    "BadAttributeIdInvalid",
    "BadHistoryOperationInvalid",
    "BadHistoryOperationUnsupported",
    "BadNodeIdInvalid",
    "BadNodeIdUnknown",
    "BadNotImplemented",
    "BadNotReadable",
    "BadNotSupported",
    "BadServiceUnsupported",
    "BadUserAccessDenied",
}
Series = tuple[list[datetime], list[Any]]


class Unanswered(BadInput):
    """The history could not be read this time. Ask again."""


class History:
    """Rows on the grid of `every`, with each tag as it last was. One serves one gap.

    A time gets a row only if the server recorded something since the time before. Otherwise an outage of the
    server itself would come back as a steady plant.
    """

    def __init__(self, session: Session, source: OpcUa) -> None:
        self._session, self._tags, self._every, self._timeout = (
            session,
            source.tags,
            source.every,
            source.timeout,
        )
        self.lacking: dict[str, str] = {}  # by tag, why it has no history
        self.newest: datetime | None = None  # the time of the last row that it gave
        self._rows = _FIRST_ROWS
        self._answered: dict[str, Series] = {}  # is kept while other tags are asked again for the same span
        self._span: tuple[datetime, datetime] | None = None
        self._failing_since: dict[str, float] = {}

    async def next_rows(self, after: datetime, end: datetime, before: Row) -> tuple[list[Row], datetime]:
        """Some of the rows up to `end`, and how far they reach. `before` is the row at `after`."""
        through = min(after + self._rows * self._every, end)
        series = await self._all_series(after, through)
        changes = {moment for times, _ in series.values() for moment in times if after < moment <= through}
        ticks = {next_tick(moment.timestamp() - 1e-6, self._every) for moment in changes}
        rows = []
        for tick in sorted(tick for tick in ticks if after < tick <= through):
            row: Row = {"time": tick.isoformat()}
            for name, (times, cells) in series.items():
                at = bisect_right(times, tick)
                row[name] = cells[at - 1] if at else before.get(name)
            rows.append(row)
            self.newest = tick
        # The next span must start on the grid, or the changes since the last tick would get no row.
        on_grid = next_tick(through.timestamp() + 1e-6, self._every) - self._every
        return rows, end if through == end or len(self.lacking) == len(self._tags) else on_grid

    async def _all_series(self, after: datetime, through: datetime) -> dict[str, Series]:
        if self._span != (after, through):
            self._span, self._answered = (after, through), {}
        failed, slowest = dict[str, str](), 0.0
        for name in [name for name in self._tags if name not in self.lacking and name not in self._answered]:
            started = time.monotonic()
            try:
                self._answered[name] = await self._series(name, after, through)
                self._failing_since.pop(name, None)
            except (ua.UaStatusCodeError, TimeoutError) as error:
                cause = "BadTimeout" if isinstance(error, TimeoutError) else ua.StatusCode(error.code).name
                (self.lacking if cause in _NO_HISTORY else failed)[name] = cause
                if cause in _TOO_MUCH and (rows := (through - after) // self._every) > 1:
                    self._rows = max(rows // 4, 1)
                    raise _unanswered({name: cause}) from None
            slowest = max(slowest, time.monotonic() - started)
        await self._session.confirm()
        for name in list(failed):
            waited = time.monotonic() - self._failing_since.setdefault(name, time.monotonic())
            if self._answered and waited > _TAG_PATIENCE_SECONDS:
                self.lacking[name] = failed.pop(name)
        if failed:
            raise _unanswered(failed)
        if slowest < self._timeout.total_seconds() / 2:
            self._rows = min(2 * self._rows, max(TABLE_CELLS // len(self._tags), _FIRST_ROWS), _MOST_ROWS)
        return {name: self._answered[name] for name in self._tags if name in self._answered}

    async def _series(self, name: str, start: datetime, end: datetime) -> Series:
        """By the source's times, or by the server's where it keeps no others. It may refuse to give both."""
        node, ahead = self._session.node(self._tags[name]), self._session.ahead
        span = start + ahead, end + ahead + timedelta(milliseconds=1)
        try:
            values = await self._values(node, *span, ua.TimestampsToReturn.Source)
            stamped = not values or any(value.SourceTimestamp or value.ServerTimestamp for value in values)
        except ua.UaStatusCodeError as error:
            if ua.StatusCode(error.code).name not in _WRONG_STAMPS:
                raise
            stamped = False
        if not stamped:
            values = await self._values(node, *span, ua.TimestampsToReturn.Server)
        points = {
            moment - ahead: cell_of(value)[0]
            for value in values
            if (moment := value.SourceTimestamp or value.ServerTimestamp)
        }
        times = sorted(points)
        return times, [points[moment] for moment in times]

    async def _values(
        self, node: ua.NodeId, start: datetime, end: datetime, stamps: ua.TimestampsToReturn
    ) -> list[ua.DataValue]:
        details, wanted = ua.ReadRawModifiedDetails(False, start, end, 0, True), ua.HistoryReadValueId(node)
        request = ua.HistoryReadParameters(details, stamps, False, [wanted])
        values: list[ua.DataValue] = []
        while True:
            (result,) = await self._session.client.uaclient.history_read(request)
            if result.StatusCode.value == ua.StatusCodes.BadBoundNotSupported and details.ReturnBounds:
                details.ReturnBounds = False
                continue
            if result.StatusCode.value != ua.StatusCodes.BadNoData:
                result.StatusCode.check()
            values += getattr(result.HistoryData, "DataValues", None) or ()
            if not result.ContinuationPoint:
                return [value for value in values if not status_of(value).startswith("BadBound")]
            wanted.ContinuationPoint = result.ContinuationPoint


def _unanswered(causes: dict[str, str]) -> Unanswered:
    cause = next(iter(causes.values()))
    cure = "; if the server needs longer, raise `timeout`" if "Timeout" in cause else ""
    return Unanswered(f"the history of {listing(list(causes))} cannot be read: {cause}{cure}")
