"""Poll a query for each of its sensors, and say where rows cannot be had."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import cache
from typing import Any

from adaptsense.connect.config import Sql
from adaptsense.connect.sources import Finding, Hub, Link, identity
from adaptsense.connect.spool import TABLE_CELLS, Sink, Table
from adaptsense.connect.sql import query_text
from adaptsense.connect.sql.database import Database, Row
from adaptsense.connect.sql.pages import Page, Pages, unseen
from adaptsense.connect.sql.progress import Progress
from adaptsense.domain.names import listing
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.reading import zone_of

_CHECK_SECONDS = 10  # for which `--check` follows the cursor
LOOK_AGAIN_SECONDS = 600


class SqlLink(Link[Sql]):
    """Each sensor has a cursor of its own, so that one whose buffer is full only falls behind."""

    def __init__(self, source: Sql, hub: Hub) -> None:
        database = Database(source, hub.folder)
        super().__init__(source, hub, f"{database.place} ({source.send})")
        self._pages = Pages(source, database, self.troubles)
        self._look_again = math.inf
        try:
            self._zone = zone_of(source.options.zone) if source.options.zone else None
        except ValueError as error:
            raise BadInput(f"a SQL source's `options.zone`: {error}") from None

    def jobs(self, sink: Sink) -> Sequence[Callable[[], None]]:
        def run() -> None:
            while not self.hub.stop.is_set():
                started = time.monotonic()
                self._poll(sink)
                self.troubles.clear("the link")
                self.hub.stop.wait(self.source.every.total_seconds() - (time.monotonic() - started))

        return [run]

    def read_past(self, sink: Sink, span: timedelta) -> None:
        """The query itself says how far back it goes."""
        self._poll(sink)

    def check(self) -> Iterator[Finding | Table]:
        first = page = self._pages.read(None)
        yield Finding(True, f"the query gives {len(first.lines):,} rows of {listing(first.names)}")
        progress, deadline = Progress(None, self._zone), time.monotonic() + _CHECK_SECONDS
        progress.take(page, last=False)
        while self._goes_on(page) and time.monotonic() < deadline:
            progress.take(page := self._pages.read(page.greatest), last=False)
        if page is not first and page.lines:
            yield Finding(True, f"it also works with :since = {page.since}")
        elif page is not first:
            yield Finding(False, "it would miss rows that share the cursor's value; compare with >= :since")
        for fault in filter(
            None, (self._fault(page, progress, may_be_stuck=True), self._without_cursor(first, page))
        ):
            yield Finding(False, fault)
        if first.lines:
            yield self._table(first.names, [line.row for line in first.lines[-5:]], None)

    def _poll(self, sink: Sink) -> None:
        """The sensors take their pages in step, so that those with the same cursor share each query."""
        read, fault_of = cache(self._pages.read), dict[Any, str | None]()
        behind = [self._catch_up(sink, sensor, read, fault_of) for sensor in self.source.sensors]
        while behind and not self.hub.stop.is_set():
            behind = [steps for steps in behind if next(steps, False)]
            read.cache_clear()
        if faults := list(filter(None, fault_of.values())):
            self.troubles.report("the cursor", faults[0])
        elif fault_of:
            self.troubles.clear("the cursor")

    def _catch_up(
        self, sink: Sink, sensor: str, read: Callable[[Any], Page], fault_of: dict[Any, str | None]
    ) -> Iterator[bool]:
        """Puts in the rows that the sensor has not had, and pauses after each page.

        `fault_of` gets what is wrong at the value where the cursor ends.
        """
        key = identity(self.name, self.source.query, self.source.cursor, sensor)
        mark = sink.mark(key)
        progress = Progress(mark, self._zone)
        first = page = read(progress.since)
        if progress.steps_back(page):
            first = page = read(progress.since)
        while True:
            rows = unseen(page, progress.seen, by_pass=self.source.send == "rows")
            # At the first poll nothing says how old a row without a time is.
            when, step = time.time() if mark else None, max(TABLE_CELLS // len(page.names), 1)
            tables = [self._table(page.names, rows[at : at + step], when) for at in range(0, len(rows), step)]
            progress.take(page, last=not self._goes_on(page))
            if (reached := progress.mark()) != mark and not self.put(sink, [sensor], tables, {key: reached}):
                return
            if not self._goes_on(page):
                break
            yield True
            mark, page = reached, read(page.greatest)
        if page.since not in fault_of:
            fault_of[page.since] = self._fault(page, progress, may_be_stuck=page is first)
        self._watch_rows_without_cursor(first, page)

    def _watch_rows_without_cursor(self, first: Page, last: Page) -> None:
        """Only a query from the start shows them, so while there are some it is repeated now and then."""
        if first.since is not None:
            if time.monotonic() < self._look_again:
                return
            self._look_again = time.monotonic() + LOOK_AGAIN_SECONDS
            try:
                first = self._pages.read(None)
            except BadInput:  # as when the table has grown past what one result may hold
                return
        if missed := self._without_cursor(first, last):
            self.troubles.report("rows without a cursor", missed)
        else:
            self.troubles.clear("rows without a cursor")
        self._look_again = time.monotonic() + LOOK_AGAIN_SECONDS if missed else math.inf

    def _goes_on(self, page: Page) -> bool:
        return self._pages.follows_cursor and page.moves

    def _fault(self, last: Page, progress: Progress, *, may_be_stuck: bool) -> str | None:
        """What is wrong with the cursor, by the last page of a poll."""
        cursor = self.source.cursor
        if not self._pages.follows_cursor:
            return None
        if last.since is None and not last.lines and not query_text.allows_for_null(self.source.query):
            return "no row can come while :since is null, as it is at first; add `:since is null or`"
        if last.since is None and last.lines and last.greatest is None:
            return f"no row has a usable {cursor}, so the query cannot move on; choose another `cursor`"
        if may_be_stuck and self._pages.is_stuck(last):
            return (
                f"the query never gets past {cursor} = {last.since}, though there are later rows. More rows "
                "share that value than a limit lets through; put the limit at the end of the outermost query"
            )
        if progress.far_ahead(last):
            return (
                f"a row has {cursor} = {last.greatest}, which is in the future; mend or delete it. "
                "Other rows are still read"
            )
        return None

    def _without_cursor(self, first: Page, last: Page) -> str | None:
        """A warning, if the first page had rows that no later one can have."""
        if first.since is not None or last is first:
            return None
        if count := len({line.digest for line in first.lines if line.cursor is None} - last.digests):
            return (
                f"{self.source.cursor} is empty or unusable in {count:,} of the rows. Those are sent at the "
                "first poll, but any further such row is missed; give them a value, or select them too"
            )
        return None

    def _table(self, names: list[str], rows: list[Row], read: float | None) -> Table:
        at = self._pages.cursor_column(names)
        return Table(
            self.source.call,
            [dict(zip(names, map(_cell, row), strict=True)) for row in rows],
            read,
            cursor=None if at is None else names[at],
            options=self.source.options.model_dump(exclude_none=True),
            corrects=self.source.corrections,
        )


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Decimal):
        return float(value)
    return value.hex() if isinstance(value, bytes) else str(value)
