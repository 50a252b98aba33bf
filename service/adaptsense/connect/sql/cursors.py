"""The values of a cursor's column: which can be compared, and which are safe to go on from."""

import math
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo, available_timezones

from adaptsense.domain.problems import BadInput

_KINDS: dict[str, Callable[[str], Any]] = {
    **{kind.__name__: kind for kind in (int, float, str, Decimal, UUID)},
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "bytes": bytes.fromhex,
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[ T])")
_NO_DATE = re.compile(r"(0000-\d\d-\d\d|\d{4}-00-\d\d|\d{4}-\d\d-00)($| )|-?infinity$")
_EPOCH_UNITS = (1, 10**3, 10**6, 10**9)  # in a second
_EARLIEST_EPOCH = 10**9  # in 2001; smaller numbers are serial ones
Number = int | float | Decimal


def stored(cursor: Any) -> list[str] | None:
    if cursor is None:
        return None
    if type(cursor).__name__ not in _KINDS:
        raise BadInput(f"a cursor must be a time, a number or text, and this is a {type(cursor).__name__}")
    return [type(cursor).__name__, cursor.hex() if isinstance(cursor, bytes) else str(cursor)]


def restored(mark: list[str] | None) -> Any:
    return _comparable(_KINDS[mark[0]](mark[1])) if mark else None


def usable(cells: Sequence[Any], since: Any) -> list[Any]:
    """Each cell as a value that compares as in the database, or None.

    SQLite lets a column of times or numbers hold text such as `n/a`, which would sort above them all.
    """
    values = list(map(_comparable, cells))
    kinds: tuple[Callable[[Any], object], ...] = (_moment, lambda value: isinstance(value, Number))
    for fits in kinds:
        if fits(since) or any(map(fits, values)):
            return [value if fits(value) else None for value in values]
    return values


def _comparable(cell: Any) -> Any:
    if isinstance(cell, datetime) and cell.tzinfo:
        return cell.astimezone(UTC)  # within one zone, Python compares by the wall clock
    if isinstance(cell, float | Decimal) and not math.isfinite(cell):
        return None
    return None if isinstance(cell, str) and _NO_DATE.match(cell) else cell


def _moment(value: Any) -> datetime | None:
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    if isinstance(value, str) and _ISO_DATE.match(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    return None


def seconds_ahead(value: Any, least: Any, zone: tzinfo | None) -> float:
    """Of the clock; 0 if the value is no time. Without an offset or `zone`, a time is this machine's.

    A number counts as a time since 1970 if `least`, the lowest value beside it, is one that has passed.
    """
    now = time.time()
    if moment := _moment(value):
        present = datetime.fromtimestamp(now, moment.tzinfo or zone)
        return (moment.replace(tzinfo=None) - present.replace(tzinfo=None)).total_seconds()
    if isinstance(value, Number) and isinstance(least, Number):
        for unit in _EPOCH_UNITS:
            if _EARLIEST_EPOCH <= float(least) / unit <= now:
                return float(value) / unit - now
    return 0


def may_come_again(value: Any) -> bool:
    """Whether it is a local time in an hour that the clocks repeat.

    Nothing says which zone a cursor's column is in, so any zone counts. Text is compared by its wall-clock
    time, whatever offset follows.
    """
    moment = _moment(value)
    if moment is None or (moment.tzinfo and not moment.utcoffset()):
        return False
    quarter = moment.replace(minute=moment.minute // 15 * 15, second=0, microsecond=0, tzinfo=None)
    return _is_repeated(quarter)


@lru_cache(maxsize=4096)
def _is_repeated(moment: datetime) -> bool:
    again, none = moment.replace(fold=1), timedelta()
    return any((zone.utcoffset(moment) or none) > (zone.utcoffset(again) or none) for zone in _zones())


@cache
def _zones() -> list[ZoneInfo]:
    return list(map(ZoneInfo, available_timezones()))


def hour_of(value: Any) -> Any:
    """The same for all values of one hour on the wall clock."""
    return str(value)[:13]


def just_after(value: Any) -> Any:
    """The next value that a column could hold, or None if that is unknown."""
    with suppress(OverflowError):
        if isinstance(value, date):
            return value + (timedelta(microseconds=1) if isinstance(value, datetime) else timedelta(days=1))
    if isinstance(value, float):
        return math.nextafter(value, math.inf)
    if isinstance(value, int | Decimal):
        return value + (1 if isinstance(value, int) else Decimal("1e-9"))
    return f"{value}!" if isinstance(value, str) else None  # some databases ignore a trailing space
