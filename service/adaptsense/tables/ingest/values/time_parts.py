"""Times that are written as bare digits, or split over columns, spelt out as `dates` reads them."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import numpy as np

from adaptsense.tables.ingest.values.dates import CLOCK
from adaptsense.tables.ingest.values.scan import Scan, Texts

PARTS = {
    "year": ("year", "yr", "yyyy", "yy", "jahr"),
    "month": ("month", "mon", "mo", "mm", "monat"),
    "day": ("day", "dd", "dy", "tag"),
    "hour": ("hour", "hr", "hh", "stunde"),
    "minute": ("minute", "min", "mi", "mn"),
    "second": ("second", "sec", "ss", "sekunde"),
    "half": ("am/pm", "ampm"),
}
"""The names of columns that hold one part each."""
CLOCK_NAME = re.compile(
    r"(?:sample|sampling|collection)?(?:time|timeofday|clock|hhmm(?:ss)?|(?:uhr)?zeit|heure|hora)"
)
_DAY, _MONTH, _YEAR = r"([0-2]\d|3[01])", r"(0[1-9]|1[0-2])", r"((?:19|20)\d\d)"
_TIME = r"([01]\d|2[0-4])([0-5]\d)?([0-5]\d)?(\d{3})?"
_YEAR_FIRST = re.compile(rf"{_YEAR}{_MONTH}{_DAY}(?:[ _t-]?{_TIME})?", re.IGNORECASE)
_YEAR_LAST = re.compile(rf"{_DAY}{_DAY}{_YEAR}(?:[ _t-]?{_TIME})?", re.IGNORECASE)
_SHORT_YEAR = re.compile(rf"(\d\d){_DAY}(\d\d)(?:[ _t-]?{_TIME})?", re.IGNORECASE)
_WITH_CLOCK = re.compile(r"(\d{6,8})[ _T-](\d\d?[:.].*)")
_DOTTED = re.compile(r"(?:[01]?\d|2[0-4])([.h-])[0-5]\d(?:\1[0-5]\d(?:[.,]\d+)?)?(?: ?[ap]m)?", re.IGNORECASE)
_SINCE_1970 = re.compile(r"1\d{9}(?:\d{3}){0,3}|[3-9]\d{8}")  # up to 2033


def dates_spelt_out(texts: Sequence[str], *, named_date: bool) -> list[str] | None:
    """A column of dates without marks, such as 25032026 0800. None if it is no such column.

    Six digits could be any number, so they need a time of day or a column that is named as a date.
    """
    given = [text for text in texts if text]
    if not given or not given[0][:6].isdigit() or any(_SINCE_1970.fullmatch(text) for text in given[:30]):
        return None
    parts = [dated.groups() if (dated := _WITH_CLOCK.fullmatch(text)) else (text, "") for text in texts]
    for pattern, mark in ((_YEAR_FIRST, "-"), (_YEAR_LAST, "/"), (_SHORT_YEAR, "-")):
        # A day before the tenth may have lost its zero.
        found = [pattern.fullmatch(day.zfill(8) if len(day) == 7 else day) for day, _ in parts]
        bare = pattern is _SHORT_YEAR and not named_date and all(len(text) <= 8 for text in given)
        if 10 * sum(map(bool, found)) >= 9 * len(given) and not bare:
            return [
                f"{mark.join(each.groups()[:3])} {clock or _clock(*each.groups()[3:])}" if each else text
                for text, (_, clock), each in zip(texts, parts, found, strict=True)
            ]
    return None


def _clock(hour: str | None, minute: str | None, second: str | None, fraction: str | None = None) -> str:
    return f"{hour or 0:0>2}:{minute or 0:0>2}:{second or 0:0>2}" + (f".{fraction}" if fraction else "")


def clocks_spelt_out(texts: Sequence[str]) -> list[str] | None:
    """A column of times of day without colons: 08.00, 0800, 80000, or a share of a day. Else None."""
    given = [text for text in texts if text]

    def mostly(pattern: str | re.Pattern[str]) -> bool:
        return 10 * sum(bool(re.fullmatch(pattern, text)) for text in given) >= 9 * len(given) > 0

    if mostly(_DOTTED) and not (mostly(r"0\.\d\d") and not mostly(r"0\.[0-5][05]")):
        return [re.sub(r"[.hH-]", ":", text, count=2) for text in texts]
    if mostly(r"0(?:[.,]\d+)?") and not mostly("0"):
        shares = [
            re.fullmatch(r"0(?:[.,]\d+)?", text) and round(86_400 * float(text.replace(",", ".")))
            for text in texts
        ]
        return [
            text if not isinstance(s, int) else f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}"
            for text, s in zip(texts, shares, strict=True)
        ]
    if not mostly(r"\d{1,6}"):
        return None
    longest = max(len(text) for text in given if text.isdigit())
    width = (
        2 if longest <= 2 and all(int(t) <= 24 for t in given if t.isdigit()) else 4 if longest <= 4 else 6
    )
    found = [re.fullmatch(_TIME, text.zfill(width)) if text else None for text in texts]
    if 10 * sum(map(bool, found)) < 9 * len(given):
        return None
    return [_clock(*each.groups()) if each else text for text, each in zip(texts, found, strict=True)]


def joined(scan: Scan, columns: Mapping[str, int]) -> Texts:
    """One text a row, from `date` or year, month and day; and from `clock` or hour, minute and second."""
    if len(columns) == 1:
        return scan.texts(columns["date"])
    parts = {part: scan.texts(column) for part, column in columns.items()}
    distinct = {part: list(texts.distinct) for part, texts in parts.items()}
    if "date" in parts:
        days = dates_spelt_out(distinct["date"], named_date=True) or distinct["date"]
        distinct["date"] = [_serial(re.sub(r"[T ]00?:00(:00)?$", "", text)) for text in days]
    if "clock" in parts and not any(":" in text and CLOCK.fullmatch(text) for text in distinct["clock"][:30]):
        distinct["clock"] = clocks_spelt_out(distinct["clock"]) or distinct["clock"]
    codes = np.zeros(len(next(iter(parts.values())).codes), np.int64)
    for texts in parts.values():
        _, firsts, codes = np.unique(
            codes * len(texts.distinct) + texts.codes, return_index=True, return_inverse=True
        )
    spelt = [[distinct[part][code] for code in texts.codes[firsts].tolist()] for part, texts in parts.items()]
    return Texts(codes, [_text(dict(zip(parts, cells, strict=True))) for cells in zip(*spelt, strict=True)])


def _serial(day: str) -> str:
    """A spreadsheet counts days."""
    return str(date(1899, 12, 30) + timedelta(int(day))) if re.fullmatch(r"[3-6]\d{4}", day) else day


def _text(cells: dict[str, str]) -> str:
    cells = {part: re.sub(r"^(\d+)\.0+$", r"\1", cell) or "(none)" for part, cell in cells.items()}
    day = (
        cells.get("date")
        or f"{'20' * (len(cells['year']) == 2)}{cells['year']}-{cells['month']}-{cells['day']}"
    )
    clock = cells.get("clock") or _clock(cells.get("hour"), cells.get("minute"), cells.get("second"))
    return f"{day} {clock} {cells.get('half', '')}".strip()
