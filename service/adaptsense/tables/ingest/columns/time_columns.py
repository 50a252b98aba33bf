"""Which columns of a table hold its times."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

from adaptsense.domain.names import TIMES, bare, listing, split_unit
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.table import Parsing, Row
from adaptsense.tables.ingest.values.cells import text_of
from adaptsense.tables.ingest.values.dates import CLOCK, Unordered, looks_like_date, parse_date
from adaptsense.tables.ingest.values.time_parts import CLOCK_NAME, PARTS, clocks_spelt_out, dates_spelt_out
from adaptsense.tables.ingest.values.times import is_date_number

_PART_OF = {name: part for part, names in PARTS.items() for name in names}


def time_columns(
    parsing: Parsing,
    names: Sequence[str],
    head: Callable[[], Sequence[Row]],
    named: int | None,
    free: list[int],
) -> dict[str, int]:
    """By part: the named column, or else the obvious one; with the rest, where a time is split."""
    if not free:
        return {} if named is None else {"date": named}
    candidates, rows = free if named is None else [named, *free], head()
    keys = {column: bare(split_unit(names[column])[0]) for column in candidates}

    def texts(column: int) -> list[str]:
        return [text for row in rows if (text := text_of(row[column]))]

    parts = {_PART_OF[key]: column for column, key in keys.items() if key in _PART_OF}
    dates, clocks, ranks = [], [], {}
    for column in candidates:
        rank = TIMES.get(keys[column])
        if (
            rank is None
            and column != named
            and not CLOCK_NAME.fullmatch(keys[column])
            and all(type(row[column]) is float for row in rows)
        ):
            continue
        own = texts(column)
        gappy = 2 * len(own) <= len(rows)  # such as the sample times beside a sparse label
        ranks[column] = (column != named, gappy, len(TIMES) if rank is None else rank)
        if own and 2 * sum(":" in text and bool(CLOCK.fullmatch(text)) for text in own) > len(own):
            clocks.append(column)
        elif (
            column == named
            or 2 * sum(map(looks_like_date, own)) > len(own)
            or (rank is not None and any(looks_like_date(text) or is_date_number(text) for text in own))
            or (rank is not None and dates_spelt_out(own, named_date="dat" in keys[column]))
        ):
            dates.append(column)
        elif rank is not None and (not rows or _is_meant_as_time(parsing, names[column], own)):
            ranks[column] = (True, True, len(TIMES) + 1 + rank)  # no times in sight, but surely no tag either
            dates.append(column)

    def is_whole_day(column: int) -> bool:
        own = dates_spelt_out(texts(column), named_date=True) or texts(column)
        return all(map(_is_day, own))

    # Beside a column of days, one that is named like a clock may do without colons.
    days = [
        column
        for column in dates
        if texts(column) and not CLOCK_NAME.fullmatch(keys[column]) and is_whole_day(column)
    ]
    split = {"year", "month", "day"} <= parts.keys()
    if (days or split) and not clocks:
        clocks = [c for c, key in keys.items() if CLOCK_NAME.fullmatch(key) and clocks_spelt_out(texts(c))]
    dates = sorted(
        (column for column in dates if column not in [*clocks, *(parts.values() if split else ())]),
        key=ranks.__getitem__,
    )
    if not dates and not split:
        return {} if named is None else {"date": named}
    found = {"date": dates[0]} if dates else {part: parts[part] for part in ("year", "month", "day")}
    if len(dates) > 1 and ranks[dates[0]] == ranks[dates[1]]:
        several = listing([names[column] for column in dates])
        raise BadInput(
            f"Several columns hold times: {several}. Set `time` to the one of the rows or samples."
        )
    first = next(iter(found.values()))
    if parsing.settings.time and named is None and parsing.expect == "both":
        parsing.note(f"No column is named {parsing.settings.time!r}, so times are from {names[first]!r}.")
    if dates and not is_whole_day(first):
        return found
    if clocks:
        found["clock"] = min(
            clocks, key=lambda column: (column != named, abs(column - first), column < first)
        )
    elif "hour" in parts and all(CLOCK.fullmatch(text) for text in texts(parts["hour"])):
        found["clock"] = parts["hour"]
    elif "hour" in parts and all(
        re.fullmatch(r"(?:[01]?\d|2[0-4])(?:\.0)?", text) for text in texts(parts["hour"])
    ):
        found["hour"] = parts["hour"]
        for part in takewhile(parts.__contains__, ("minute", "second")):
            if not all(re.fullmatch(r"[0-5]?\d(?:\.0)?", text) for text in texts(parts[part])):
                break  # `min` may be a minimum
            found[part] = parts[part]
    return found | ({"half": parts["half"]} if "half" in parts and len(found) > 1 else {})


def _is_day(text: str) -> bool:
    """Whether it holds no time of day, other than midnight."""
    moment = parse_date(text)
    if moment is None:
        return (":" not in text and not is_date_number(text)) or bool(re.fullmatch(r"\d{5}", text))
    return not (
        moment.clock if isinstance(moment, Unordered) else moment.hour + moment.minute + moment.second
    )


def _is_meant_as_time(parsing: Parsing, name: str, texts: list[str]) -> bool:
    """For a column named like a time, but with no readable one. TS may be total solids."""
    misspelt = any(re.search(r"\d:\d\d", text) for text in texts)
    return misspelt or (bare(name) != "ts" and bool(parsing.schema.timed))
