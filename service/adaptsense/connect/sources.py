"""What all kinds of source share."""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Generic, TypeVar

from adaptsense.connect.board import STARTING, Board, Output, forecast_key
from adaptsense.connect.config import Config, Source, Write
from adaptsense.connect.reporting import Troubles
from adaptsense.connect.spool import Sink, Table

BAD = "Bad Quality"
"""The cell for a reading that cannot be used. The service takes it as missing, and counts it."""
S = TypeVar("S", bound=Source)


@dataclass(frozen=True)
class Hub:
    """What the parts of one connector share."""

    config: Config
    folder: Path  # the file's
    state: Path  # the connector's own folder
    board: Board = field(default_factory=Board)
    stop: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Finding:
    """A line of `--check`."""

    ok: bool
    text: str


class Link(ABC, Generic[S]):
    """The connection to one source."""

    def __init__(self, source: S, hub: Hub, name: str) -> None:
        """`name` is fit to be logged."""
        self.source, self.hub, self.name = source, hub, name
        self.troubles = Troubles(name)
        # Only logged. An output is bad through its prediction or another trouble, which the service knows.
        self._bad_outputs = Troubles(name)

    @abstractmethod
    def jobs(self, sink: Sink) -> Sequence[Callable[[], None]]:
        """Each gets a thread, and runs until the hub stops. One that raises is started again."""

    @abstractmethod
    def check(self) -> Iterator[Finding | Table]:
        """Try everything that the file names, and give what would be sent. Changes nothing at the source."""

    @abstractmethod
    def read_past(self, sink: Sink, span: timedelta) -> None:
        """Put in what the source has kept."""

    def put(
        self,
        sink: Sink,
        sensors: Sequence[str],
        tables: Sequence[Table],
        marks: dict[str, Any],
        due: float = 0,
    ) -> bool:
        """Whether any sensor had room."""
        if full := sink.put(sensors, tables, marks, due):
            self.troubles.report(
                "the buffer", f"it is full for {', '.join(full)}, so new data is not taken in"
            )
        elif tables:
            self.troubles.clear("the buffer")
        return len(full) < len(sensors)

    def output(self, write: Write) -> Output:
        sensor = write.sensor or self.source.sensors[0]
        output = self.hub.board.output(
            forecast_key(sensor, write.ahead), write.target, self.hub.config.stale(sensor, write)
        )
        what = f"the output of {sensor}" + (f" for {write.target}" if write.target else "")
        what += f", {write.ahead} ahead" if write.ahead else ""
        if output.quality == "bad" and output != STARTING:
            self._bad_outputs.report(what, f"marked bad: {output.reason}")
        else:
            self._bad_outputs.clear(what)
        return output


def identity(*parts: object) -> str:
    """A name for a source's mark that stays the same while these parts do."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def next_tick(after: float, every: timedelta) -> datetime:
    """Rows lie on whole multiples of `every`, so that restarts and other sources use the same times."""
    epoch = datetime.fromtimestamp(0, UTC)
    return epoch + ((datetime.fromtimestamp(after, UTC) - epoch) // every + 1) * every
