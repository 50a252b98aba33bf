"""How far one sensor has read a query's rows."""

from datetime import tzinfo
from typing import Any

from adaptsense.connect.sql import cursors
from adaptsense.connect.sql.pages import Page

FAR_AHEAD = 86_400
"""Seconds by which no wrong zone puts a time ahead of the clock."""


class Progress:
    """Lasts for one poll, which reads page after page from `since` on.

    `since` moves only to a value below which no further row is to be expected: not to a time that is ahead of
    the clock, nor into an hour that may come again. Rows beyond it are read at each poll, and `seen` keeps
    them from being sent twice.
    """

    def __init__(self, mark: dict[str, Any] | None, zone: tzinfo | None) -> None:
        mark = mark or {}
        self._zone, self.since = zone, cursors.restored(mark.get("since"))
        self._before = cursors.restored(mark.get("before"))  # the value below `since`
        self._seen_before: list[str] = mark.get("seen_before", [])  # the digests of its rows
        self._earlier = set[str](mark.get("seen", ()))
        self._pages: list[
            tuple[Any, set[str]]
        ] = []  # the `since` and the digests of each that may come again
        if self._ahead(self.since, self._before) > FAR_AHEAD:
            # As stored by 0.2.0, or under a wrong clock. Nothing says which rows it has hidden.
            self.since = self._before = None

    @property
    def seen(self) -> set[str]:
        return self._earlier.union(*(digests for _, digests in self._pages))

    def steps_back(self, first: Page) -> bool:
        """If the row that gave `since` is gone, its value may have been a mistake that hides later rows."""
        gone = first.greatest is None and bool(self._earlier) and self._before is not None
        if gone:
            self.since, self._before = self._before, None
            self._earlier.update(self._seen_before)
        return gone

    def take(self, page: Page, *, last: bool) -> None:
        values = [line.cursor for line in page.lines if line.cursor is not None]
        for value in reversed(values):
            if self.since is not None and value <= self.since:
                break
            if self._ahead(value, self.since or values[0]) <= 0 and not cursors.may_come_again(value):
                self._before = next((lower for lower in reversed(values) if lower < value), self.since)
                self._seen_before = [line.digest for line in page.lines if line.cursor == self._before]
                self.since = value
                break
        self._pages.append((page.since, page.digests))
        while len(self._pages) > 1 and self.since is not None and self._pages[1][0] <= self.since:
            del self._pages[0]
        if last:
            self._earlier = set()

    def far_ahead(self, page: Page) -> bool:
        return self._ahead(page.greatest, self.since) > FAR_AHEAD

    def mark(self) -> dict[str, Any]:
        since, before = cursors.stored(self.since), cursors.stored(self._before)
        return {"since": since, "seen": sorted(self.seen), "before": before, "seen_before": self._seen_before}

    def _ahead(self, value: Any, least: Any) -> float:
        return cursors.seconds_ahead(value, least, self._zone)
