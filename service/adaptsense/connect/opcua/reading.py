"""A server's present values, by reading them or by subscription."""

import asyncio
import math
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from asyncua import Node, ua
from asyncua.common.subscription import Subscription

from adaptsense.connect.opcua.session import Session, is_good, status_of
from adaptsense.connect.sources import BAD

Row = dict[str, Any]
Values = dict[ua.NodeId, ua.DataValue]
_PROMPT_SECONDS = 1.0  # an answer within this is never taken for slow
_SEARCH_PARTS, _SEARCH_ROUNDS, _SEARCH_PAUSE_SECONDS = 16, 3, 60
_KEEP_ALIVE_MS = 3000
_FIRST_VALUES_SECONDS = 5


def _failed(code: int) -> ua.DataValue:
    return ua.DataValue(StatusCode=ua.StatusCode(ua.UInt32(code)))


_LATE = _failed(ua.StatusCodes.BadTimeout)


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


class Polled:
    """Reads all nodes for each row.

    A server answers a request only when its slowest device has. So nodes that hold a request up are `slow`:
    they get a request of their own, for which no row waits.
    """

    def __init__(
        self, session: Session, nodes: list[ua.NodeId], every: timedelta, timeout: timedelta
    ) -> None:
        self._session, self._nodes, self._age = session, nodes, every / 2
        self._patience = max(min(every, timeout).total_seconds() / 2, _PROMPT_SECONDS)
        self.slow: Values = {}  # with the last answer for each
        self._slow_request: asyncio.Task[tuple[Values, float]] | None = None
        self._next_search = 0.0
        self._longest = max(every.total_seconds(), _PROMPT_SECONDS)
        self.overran = False  # whether the last request took so long that a row was missed

    async def read(self) -> list[ua.DataValue]:
        late = self._slow_values()
        prompt = [node for node in dict.fromkeys(self._nodes) if node not in self.slow]
        values, seconds = await self._ask(prompt)
        failing = {node: value for node, value in values.items() if not is_good(value) and value is not _LATE}
        if seconds > _PROMPT_SECONDS and 0 < len(failing) < len(prompt):
            self.slow |= failing
        elif seconds > self._patience and time.monotonic() > self._next_search:
            self.slow |= {node: values[node] for node in await self._find_slow(prompt)}
        self.overran = seconds > self._longest
        if self.slow and self._slow_request is None:
            self._slow_request = asyncio.create_task(self._ask(list(self.slow)))
            # If the session ends first, asyncio would log the error as one that nobody saw.
            self._slow_request.add_done_callback(lambda task: task.cancelled() or task.exception())
        values = late | values
        return [values[node] for node in self._nodes]

    def _slow_values(self) -> Values:
        """A bad status stands until the next answer, but a reading serves only one row."""
        if self._slow_request is None or not self._slow_request.done():
            return {node: _LATE if is_good(value) else value for node, value in self.slow.items()}
        (values, seconds), self._slow_request = self._slow_request.result(), None
        for node, value in values.items():
            recovered = is_good(value) and not is_good(self.slow[node])
            if recovered or seconds <= _PROMPT_SECONDS:
                del self.slow[node]
                self._next_search = 0
            else:
                self.slow[node] = value
        return self._slow_values() | values

    async def _ask(self, nodes: Sequence[ua.NodeId]) -> tuple[Values, float]:
        """With the seconds that it took."""
        started = time.monotonic()
        try:
            values = await self._session.read(nodes, age=self._age)
        except (TimeoutError, ua.uaerrors.BadTimeout, ua.uaerrors.BadRequestTimeout):
            values = [_LATE] * len(nodes)
        return dict(zip(nodes, values, strict=True)), time.monotonic() - started

    async def _find_slow(self, nodes: list[ua.NodeId]) -> list[ua.NodeId]:
        """Asks for them in parts, and clears those that answer. If none does, the whole server is slow."""
        await self._session.confirm()
        suspects = sorted(nodes, key=ua.NodeId.to_string)  # a device's nodes tend to be named alike
        for _ in range(_SEARCH_ROUNDS):
            size = math.ceil(len(suspects) / _SEARCH_PARTS)
            parts = [suspects[at : at + size] for at in range(0, len(suspects), size)]
            prompt = await asyncio.gather(*map(self._is_prompt, parts))
            suspects = [
                node for part, cleared in zip(parts, prompt, strict=True) if not cleared for node in part
            ]
            if size == 1 or all(prompt) or not any(prompt):
                break
        if 0 < len(suspects) < len(nodes):
            return suspects
        self._next_search = time.monotonic() + _SEARCH_PAUSE_SECONDS
        return []

    async def _is_prompt(self, nodes: list[ua.NodeId]) -> bool:
        try:
            values, _ = await asyncio.wait_for(self._ask(nodes), self._patience)
        except TimeoutError:
            return False
        return values[nodes[0]] is not _LATE


class Subscribed:
    """The latest value of each node, as the server reports changes."""

    def __init__(self, session: Session, nodes: list[ua.NodeId]) -> None:
        self._session, self._nodes = session, nodes
        self._values: Values = {}
        self._ended: str | None = None
        self.slow: Values = {}  # stays empty, since no node waits for another
        self.overran = False

    async def start(self, every: timedelta) -> None:
        client, period = self._session.client, min(every.total_seconds() / 4, 1) * 1000
        keep_alive = math.ceil(_KEEP_ALIVE_MS / period)
        wish = ua.CreateSubscriptionParameters(period, max(600, 10 * keep_alive), keep_alive, 10_000, True)
        # Not through the client, which judges silence by what was asked for, and then subscribes anew.
        self._subscription = Subscription(client.uaclient.session, wish, self)
        granted = await self._subscription.init()
        wish.RequestedPublishingInterval = granted.RevisedPublishingInterval
        silence = max(
            granted.RevisedMaxKeepAliveCount, _KEEP_ALIVE_MS / max(wish.RequestedPublishingInterval, 1)
        )
        wish.RequestedMaxKeepAliveCount = math.ceil(silence)

        async def monitor(some: Sequence[ua.NodeId]) -> list[int | ua.StatusCode]:
            return await self._subscription.subscribe_data_change(
                list(map(client.get_node, some)), sampling_interval=period
            )

        nodes = list(dict.fromkeys(self._nodes))
        for node, result in zip(nodes, await self._session.monitoring.ask(monitor, nodes), strict=True):
            if isinstance(result, ua.StatusCode):
                self._values[node] = ua.DataValue(StatusCode=result)
        for _ in range(20 * _FIRST_VALUES_SECONDS):
            if len(self._values) < len(nodes):
                await asyncio.sleep(0.05)

    def datachange_notification(self, node: Node, val: Any, data: Any) -> None:
        self._values[node.nodeid] = data.monitored_item.Value

    def status_change_notification(self, status: ua.StatusChangeNotification) -> None:
        self._ended = status.Status.name

    async def read(self) -> list[ua.DataValue]:
        if self._ended or self._subscription.is_stale(3):
            raise ConnectionError(f"the subscription has ended: {self._ended or 'the server is silent'}")
        waiting = _failed(ua.StatusCodes.BadWaitingForInitialData)
        return [self._values.get(node, waiting) for node in self._nodes]
