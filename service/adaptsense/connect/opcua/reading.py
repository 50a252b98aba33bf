"""Rows from a server's present values, and from its history."""

import asyncio
import math
from bisect import bisect_right
from datetime import datetime, timedelta
from typing import Any

from asyncua import Node, ua

from adaptsense.connect.opcua.session import ANSWER_SECONDS, Session, is_good, status_of
from adaptsense.connect.sources import BAD, next_tick

Row = dict[str, Any]


def cell_of(value: ua.DataValue) -> tuple[Any, str | None]:
    """The reading, and what is wrong with it if anything is."""
    if not is_good(value):
        return BAD, status_of(value)
    reading = value.to_python()
    reading = reading.Text if isinstance(reading, ua.LocalizedText) else reading
    if not isinstance(reading, int | float | str):
        return BAD, "it has no value" if reading is None else "its value is no single number or text"
    return (
        (BAD, f"its value is {reading}")
        if isinstance(reading, float) and not math.isfinite(reading)
        else (reading, None)
    )


class Subscribed:
    """The latest value of each node, as the server reports changes."""

    def __init__(self, session: Session, nodes: list[ua.NodeId]) -> None:
        self._session, self._nodes = session, nodes
        self._values: dict[ua.NodeId, ua.DataValue] = {}
        self._ended: str | None = None

    async def start(self, every: timedelta) -> None:
        client, period = self._session.client, min(every.total_seconds() / 4, 1) * 1000
        wish = ua.CreateSubscriptionParameters(period, 600, math.ceil(1000 / period), 10_000, True)
        self._subscription = await client.create_subscription(wish, self)
        nodes = list(dict.fromkeys(self._nodes))
        for start in range(0, len(nodes), self._session.most):
            some = nodes[start : start + self._session.most]
            results = await self._subscription.subscribe_data_change(
                list(map(client.get_node, some)), sampling_interval=period
            )
            for node, result in zip(some, results, strict=True):
                if isinstance(result, ua.StatusCode):
                    self._values[node] = ua.DataValue(StatusCode=result)
        for _ in range(20 * ANSWER_SECONDS):
            if len(self._values) < len(nodes):
                await asyncio.sleep(0.05)

    def datachange_notification(self, node: Node, val: Any, data: Any) -> None:
        self._values[node.nodeid] = data.monitored_item.Value

    def status_change_notification(self, status: ua.StatusChangeNotification) -> None:
        self._ended = status.Status.name

    async def read(self) -> list[ua.DataValue]:
        if self._ended or self._subscription.is_stale(3):
            raise ConnectionError(f"the subscription has ended: {self._ended or 'the server is silent'}")
        waiting = ua.DataValue(StatusCode=ua.StatusCode(ua.UInt32(ua.StatusCodes.BadWaitingForInitialData)))
        return [self._values.get(node, waiting) for node in self._nodes]


class History:
    """Rows on the grid of `every`, with each tag as it last was.

    A time gets a row only if the server recorded something since the time before. Otherwise an outage of the
    server itself would come back as a steady plant.
    """

    def __init__(self, session: Session, nodes: dict[str, ua.NodeId], every: timedelta) -> None:
        self._session, self._nodes, self._every = session, nodes, every
        self.lacking: dict[str, str] = {}  # by tag, why it has no history

    async def rows(self, after: datetime, through: datetime, before: Row) -> list[Row]:
        """`before` is the row at `after`, as far as it is known."""
        series = {}
        for name, node in self._nodes.items():
            if name not in self.lacking:
                try:
                    series[name] = await self._series(node, after, through)
                except ua.UaStatusCodeError as error:
                    if "Session" in str(error) or "Channel" in str(error) or "Shutdown" in str(error):
                        raise
                    self.lacking[name] = ua.StatusCode(error.code).name
        changes = {time for times, _ in series.values() for time in times if after < time <= through}
        ticks = {next_tick(time.timestamp() - 1e-6, self._every) for time in changes}
        rows = []
        for tick in sorted(tick for tick in ticks if after < tick <= through):
            row: Row = {"time": tick.isoformat()}
            for name, (times, cells) in series.items():
                at = bisect_right(times, tick)
                row[name] = cells[at - 1] if at else before.get(name)
            rows.append(row)
        return rows

    async def _series(
        self, node: ua.NodeId, start: datetime, end: datetime
    ) -> tuple[list[datetime], list[Any]]:
        ahead, source = self._session.ahead, self._session.client.get_node(node)
        details = ua.ReadRawModifiedDetails(
            False, start + ahead, end + ahead + timedelta(milliseconds=1), 0, True
        )
        points, going_on = {}, None
        while True:
            result = await source.history_read(details, going_on)
            if result.StatusCode.value == ua.StatusCodes.BadBoundNotSupported and details.ReturnBounds:
                details.ReturnBounds = False
                continue
            if result.StatusCode.value != ua.StatusCodes.BadNoData:
                result.StatusCode.check()
            for value in getattr(result.HistoryData, "DataValues", None) or ():
                time = value.SourceTimestamp or value.ServerTimestamp
                if time and not status_of(value).startswith("BadBound"):
                    points[time - ahead] = cell_of(value)[0]
            if not result.ContinuationPoint:
                break
            going_on = result.ContinuationPoint
        times = sorted(points)
        return times, [points[time] for time in times]
