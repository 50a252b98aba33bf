"""When two spellings name the same column, or the same category."""

import re
import unicodedata
from functools import lru_cache

_WITH_UNIT = re.compile(r"(.*\S) ?[(\[]([^()\[\]]+)[)\]]")

NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
"""A word that is a plain number, as a grade or a code for no reading may be."""


@lru_cache(maxsize=8192)
def name_key(name: str) -> str:
    """What two spellings of one column name share: letter case, spaces and underscores do not matter."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


@lru_cache(maxsize=8192)
def bare(name: str) -> str:
    """A name without spaces, as lists of usual names spell it."""
    return name_key(name).replace(" ", "")


def ranked(text: str) -> dict[str, int]:
    return {name.strip(): rank for rank, name in enumerate(text.split(","))}


# Each without spaces, and the best first: a lab file's sample time comes before its other times.
TIMES = ranked(
    """sampletime, sampledatetime, sampletimestamp, sampledat, sampled, sampledon, samplingtime, sampledate,
    sampleddate, datesampled, timesampled, samplingdate, collectedat, collected, collectiontime,
    collectiondate, sourcetimestamp, timestamp, datetime, date/time, tstamp, iptrendtime, ts, time, date,
    zeitstempel, zeit, datum, uhrzeit"""
)


def word_key(text: str) -> str:
    """What two spellings of one category or state share."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def split_unit(name: str) -> tuple[str, str | None]:
    """`Activity (%)` as its name and its unit."""
    match = _WITH_UNIT.fullmatch(name) if name.endswith((")", "]")) else None
    return (match[1], match[2]) if match else (name, None)


def listing(names: list[str]) -> str:
    """The first few names, for a message."""
    return ", ".join(repr(name[:60]) for name in names[:12]) + (", …" if len(names) > 12 else "") or "none"
