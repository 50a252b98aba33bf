"""A query's results, as pages in the cursor's order that leave no row out between them."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from adaptsense.connect.config import Sql
from adaptsense.connect.reporting import Troubles
from adaptsense.connect.sql import cursors, query_text
from adaptsense.connect.sql.database import MAX_CELLS, Database, Row
from adaptsense.domain.names import listing, name_key
from adaptsense.domain.problems import BadInput

_LIMIT_GROWTH = 4


class Line(NamedTuple):
    row: Row
    cursor: Any  # None if the row has no usable one
    digest: str  # of the row as the driver gave it; equal rows differ by their turn


@dataclass(frozen=True)
class Page:
    since: Any
    names: list[str]
    lines: list[Line]  # those without a cursor first

    @property
    def greatest(self) -> Any:
        return self.lines[-1].cursor if self.lines else None

    @property
    def moves(self) -> bool:
        return self.greatest is not None and (self.since is None or self.greatest > self.since)

    @property
    def digests(self) -> set[str]:
        return {line.digest for line in self.lines}


class Pages:
    def __init__(self, source: Sql, database: Database, troubles: Troubles) -> None:
        self._source, self._database, self._troubles = source, database, troubles
        self.follows_cursor = query_text.uses_since(source.query)
        self._limit = query_text.limit_of(source.query) if self.follows_cursor else None

    def read(self, since: Any) -> Page:
        """A page does not end within a repeated hour, whose two passes can only be told apart together."""
        page = last = self._whole(since)
        while (
            self.follows_cursor
            and last.moves
            and cursors.may_come_again(last.greatest)
            and len(page.lines) * len(page.names) < MAX_CELLS
        ):
            last, known = self._whole(last.greatest), page.digests
            further = [line for line in last.lines if line.digest not in known]
            page = Page(since, page.names, _in_order(page.lines + further))
        return page

    def is_stuck(self, page: Page) -> bool:
        """Whether later rows exist that the query does not reach, as behind a limit in a view."""
        if page.moves or not page.lines or not self.follows_cursor:
            return False
        after = cursors.just_after(page.since)
        if after is None or (later := self._whole(after).greatest) is None or later <= page.since:
            return False
        return not self._whole(page.since).moves  # those rows may have come only just now

    def cursor_column(self, names: list[str]) -> int | None:
        cursor = self._source.cursor
        if cursor is None:
            return None
        keys = list(map(name_key, names))
        if name_key(cursor) not in keys:
            raise BadInput(f"the cursor {cursor!r} is not among the columns {listing(names)}")
        return keys.index(name_key(cursor))

    def _whole(self, since: Any) -> Page:
        """Raises the query's limit for as long as it would hide rows from the next page too."""
        limit = self._limit
        while True:
            query = query_text.with_limit(self._source.query, limit)
            names, rows = self._database.run(query, since, self._troubles)
            at = self.cursor_column(names)
            values = cursors.usable([None if at is None else row[at] for row in rows], since)
            page = Page(since, names, _in_order(map(Line, rows, values, _digests(rows))))
            if not limit or len(rows) != limit:
                return page
            limit *= _LIMIT_GROWTH
            # Without `order by`, rows may be in order by chance, so as many as fit are read.
            trusted = query_text.has_order(query) or limit * len(names) > MAX_CELLS
            if trusted and _can_go_on(page, values):
                return page


def _can_go_on(page: Page, values: list[Any]) -> bool:
    """Whether the rows that a limit cut off come after this page. `values` are in the query's order."""
    given = [value for value in values if value is not None]
    if page.since is None and len(set(given)) > 1 and given == sorted(given, reverse=True):
        return True  # the query asks to start from the newest rows
    return page.moves and given == sorted(given)


def unseen(page: Page, seen: Container[str], *, by_pass: bool) -> list[Row]:
    """In the cursor's order, so that a correction follows what it corrects.

    With `by_pass`, a repeated hour's first pass comes before its second, which is how the service tells them
    apart. A row is of the second if another has the same cells, numbers aside.
    """
    if all(line.digest in seen for line in page.lines):
        return []
    lines: list[Line] = []
    for _, group in groupby(page.lines, lambda line: cursors.hour_of(line.cursor)):
        hour = list(group)
        repeated = by_pass and cursors.may_come_again(hour[0].cursor) and len(hour) > 1
        lines += _by_pass(hour, seen) if repeated else hour
    return [line.row for line in lines if line.digest not in seen]


def _by_pass(hour: list[Line], seen: Container[str]) -> list[Line]:
    counts, passes = Counter[str](), {}
    for line in sorted(hour, key=lambda line: line.digest not in seen):
        series = repr([cell for cell in line.row if not isinstance(cell, cursors.Number | None)])
        counts[series] += 1
        passes[line.digest] = counts[series]
    return sorted(hour, key=lambda line: passes[line.digest])


def _in_order(lines: Iterable[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: (line.cursor is not None, line.cursor))


def _digests(rows: list[Row]) -> list[str]:
    counts, digests = Counter[bytes](), []
    for row in rows:
        digest = hashlib.blake2b(repr(row).encode(), digest_size=8).digest()
        counts[digest] += 1
        digests.append(f"{digest.hex()}{counts[digest]}")
    return digests
