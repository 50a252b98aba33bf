"""The spellings of dates and times."""

import re
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

_MONTH_NAMES = (
    "jan january januar|feb february februar|mar march mär mrz märz|apr april|may mai|jun june juni|"
    "jul july juli|aug august|sep sept september|"
    "oct october okt oktober|nov november|dec december dez dezember"
)
_MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES.split("|"), 1) for name in names.split()}
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)"
    r"(?:[.,:](?P<fraction>\d{1,9}))?)?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<offset>z|(?:utc|gmt)?(?:[+-]\d\d?(?::?\d\d)?)?)"
)
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-zä]{3,9})(?P<mark>[-./ ]) ?(?P<b>\d\d?|[a-zä]{3,9})(?:[-./]|[.,]? )(?P<c>\d{1,4})"
    rf"(?:(?:t|,? |[_:-]| - ){_CLOCK})?"
)
CLOCK = re.compile(_CLOCK, re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d|$)|\d{8}T\d{4}")

_RARER = [
    (re.compile(pattern), usual)
    for pattern, usual in (
        (r"^(\d\d?:[\d:.]+(?: ?[ap]m)?),? (.+)$", r"\2 \1"),  # the clock first
        (r"^(\d\d?)([a-z]{3})(\d{4}|\d\d)\b", r"\1-\2-\3"),  # 25MAR2026
        (r"^(\d{4})年(\d\d?)月(\d\d?)日 ?", r"\1-\2-\3 "),
        (r"(?<=[ _t])(\d\d)(\d\d)(\d\d)(z?)$", r"\1:\2:\3\4"),
        (r"(?<=\d[ _t])(\d\d?)h?(\d\d)(z?)$", r"\1:\2\3"),
        (r"(?<=[ _t])(\d\d)-(\d\d)-(\d\d)$", r"\1:\2:\3"),
        (r" (?:uhr)?$", ""),
    )
]


class Unordered(NamedTuple):
    """A date such as 3/2/26, which needs a day order, and the time on that day."""

    parts: tuple[str, str, str]
    mark: str
    clock: timedelta
    zone: timezone | None

    def read(self, order: str) -> datetime | None:
        """The moment under this order, or None if there is no such date."""
        year, month, day = (self.parts[order.index(letter)] for letter in "ymd")
        if len(year) not in (2, 4) or len(day) > 2 or not (year + day).isdecimal():
            return None
        full_year = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 70 else 1900)
        try:
            return (
                datetime(full_year, _MONTHS.get(month) or int(month), int(day), tzinfo=self.zone) + self.clock
            )
        except (ValueError, OverflowError):
            return None


def _respelt(text: str) -> str:
    """Rarer spellings, as the usual ones."""
    for pattern, usual in _RARER if any(map(str.isdigit, text[:8])) else ():
        text = pattern.sub(usual, text)
    return text


def looks_like_date(text: str) -> bool:
    return parse_date(text) is not None


def parse_date(text: str) -> datetime | Unordered | None:
    """The date and time in a tidy text, with its offset if it has one. None if it holds no date."""
    if _ISO.match(text):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if len(text) >= 64:
        return None
    match = _WRITTEN.fullmatch(text.lower()) or _WRITTEN.fullmatch(_respelt(text.lower()))
    if not match:
        return None
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    if minute > 59 or second > 60 or (hour > 12 if match["half"] else (hour, minute, second) > (24, 0, 0)):
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "p")
    microsecond = int((match["fraction"] or "").ljust(6, "0")[:6])
    zone = None
    if match["offset"]:
        shift = re.search(r"([+-])(\d\d?):?(\d\d)?$", match["offset"])
        minutes = int(f"{shift[1]}1") * (60 * int(shift[2]) + int(shift[3] or 0)) if shift else 0
        if abs(minutes) >= 24 * 60:
            return None
        zone = timezone(timedelta(minutes=minutes))
    a, b, c = match.group("a", "b", "c")
    clock = timedelta(0, 3600 * hour + 60 * minute + second, microsecond)
    date = Unordered((a, b, c), match["mark"], clock, zone)
    if not a.isdecimal():
        return date.read("mdy")
    if len(a) == 4:
        return date.read("ymd")
    if not b.isdecimal():
        return date.read("dmy")
    return date if len(c) in (2, 4) and match["mark"] != " " else None
