"""A column of times as microseconds since 1970 in UTC."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np

from adaptsense.domain.data import DAY, SECOND, Bools, Ints
from adaptsense.domain.names import name_key
from adaptsense.domain.problems import BadInput
from adaptsense.domain.schema import RepeatedHour
from adaptsense.domain.times import iso
from adaptsense.tables.ingest.table import Clock, Parsing, RawTable
from adaptsense.tables.ingest.values.dates import Unordered, parse_date
from adaptsense.tables.ingest.values.scan import Scan, Texts
from adaptsense.tables.ingest.values.time_parts import dates_spelt_out, joined
from adaptsense.tables.ingest.values.zones import zone_for

NO_TIME = -(2**62)
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_YEAR = 31_556_952 * SECOND
_NUMBER = re.compile(r"\d{1,20}(?:[.,]\d{1,20})?(?:[eE]\+?\d\d?)?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d)([0-5]\d)([0-5]\d)?)?")
_SERIAL_DAYS = (30_000, 73_050)  # a spreadsheet's dates from 1982 to 2099
_RESENDS_KNOWN = 4000
_STRAY = 20 * _YEAR  # clocks fall back to 1970, 1980 or 2000


def number_of(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def is_date_number(text: str) -> bool:
    """Whether a number is large enough to be a date, and no count of steps or seconds."""
    number = number_of(text)
    if number is None:
        return False
    return number >= 10**8 or _SERIAL_DAYS[0] <= number <= _SERIAL_DAYS[1] or bool(_COMPACT.fullmatch(text))


def read_times(
    parsing: Parsing,
    table: RawTable,
    scan: Scan,
    columns: Mapping[str, int],
    series: Ints | None = None,
    *,
    samples: bool = False,
) -> Ints:
    """Each row's time, from its columns by part. Rejects rows that get `NO_TIME`.

    `series` tells apart the tags of long data, each of which passes through a repeated hour by itself.
    `samples` says that the table has only lab results, which come late and in any order.
    """
    name = table.names[next(iter(columns.values()))]
    texts = joined(scan, columns)
    if len(columns) == 1 and not parsing.habits.elapsed.get(name_key(name)):
        spelt = dates_spelt_out(texts.distinct, named_date="dat" in name.lower())
        texts = Texts(texts.codes, spelt or texts.distinct)
    moments = _moments(parsing, name, texts, scan.lines)
    zone = zone_for(parsing, table, name, moments, samples=samples)
    fixed = zone.utcoffset(None)
    instants: list[int] = []
    repeats: dict[int, int] = {}  # by text, how much later the clocks showed it again
    reasons: dict[int, str] = {}
    for code, moment in enumerate(moments):
        instant = NO_TIME
        if moment is None or not 1900 <= moment.year < 2200:
            text = texts.distinct[code][:80]
            reasons[code] = (
                f"{text!r} is no time such as 2026-03-02T08:00:00Z." if text else "The time is empty."
            )
        elif moment.tzinfo:
            instant = (moment - _UTC_EPOCH) // _TICK
        elif fixed is not None:
            instant = (moment - _EPOCH - fixed) // _TICK
        else:
            first, second = (zone.utcoffset(m) or timedelta() for m in (moment, moment.replace(fold=1)))
            if first < second:
                reasons[code] = f"The clocks of {zone} skipped {moment}. Check the setting `zone`."
            else:
                instant = (moment - _EPOCH - first) // _TICK
            if first > second:
                repeats[code] = (first - second) // _TICK
        instants.append(instant)
    times = np.array(instants, np.int64)[texts.codes]
    if reasons:
        unreadable = np.flatnonzero(times == NO_TIME)
        if len(unreadable) == len(times) and parsing.expect == "both":
            raise BadInput(reasons[texts.codes[0]], row=int(scan.lines[0]), column=name)
        for row in unreadable.tolist():
            parsing.reject(scan.lines[row : row + 1], name, reasons[texts.codes[row]])
    if repeats:
        shifts = np.array([repeats.get(code, 0) for code in range(len(instants))])[texts.codes]
        later, unsettled = _second_pass(times, shifts, series)
        if not samples:
            _continue_pass(parsing, times, shifts, later, wide=series is None)
        times += shifts * later
        if samples and parsing.clock:
            unsettled &= times + shifts <= _present(parsing.clock)
            reason = f"The clocks of {zone} showed this time twice. Send it with its offset, such as +01:00."
            parsing.reject(scan.lines[unsettled], name, reason)
            times[unsettled] = NO_TIME
    if parsing.clock and (ahead := _first_jump(times[times != NO_TIME], parsing.clock)) is not None:
        reason = f"The time jumps into the future, to {iso(ahead)} or later. Check the clock and `day_order`."
        parsing.reject(scan.lines[times >= ahead], name, reason)
        times[times >= ahead] = NO_TIME
    if parsing.expect != "corrections" and (behind := _last_stray(times, parsing.clock)) is not None:
        reason = f"The time is {iso(behind)} or earlier, decades before the other rows. Was a clock reset?"
        parsing.reject(scan.lines[(times <= behind) & (times != NO_TIME)], name, reason)
        times[times <= behind] = NO_TIME
    return times


def further_times(
    parsing: Parsing, table: RawTable, scan: Scan, column: int | None, series: Ints | None = None
) -> Ints | None:
    """Such as when the lab reported each result, if the table says so; NO_TIME where it does not."""
    with parsing.quietly(), suppress(BadInput):
        if column is not None:
            return read_times(parsing, table, scan, {"date": column}, series, samples=True)
    return None


def _first_jump(times: Ints, clock: Clock) -> int | None:
    """The earliest time that is ahead of the wall clock, and also far ahead of the rows before it.

    A simulated plant may run into the future, but it gets there step by step.
    """
    if not len(times) or times.max() <= clock.now + DAY:
        return None
    times = np.unique(times)
    start = times[(len(times) - 1) // 2] if clock.newest is None else clock.newest
    chain = np.append(start, times[times > start])
    usual = np.quantile(np.diff(times), 0.5, method="lower") if len(times) > 4 else 0
    # A live plant's next row is never days away. A simulated one may stop for a while.
    days = np.select([chain[:-1] > clock.now + DAY, chain[:-1] < clock.now - 2 * DAY], [180, 31], 1)
    jumps = (np.diff(chain) > np.maximum(days * DAY, 3 * usual)) & (chain[1:] > clock.now + DAY)
    return int(chain[1 + jumps.argmax()]) if jumps.any() else None


def _last_stray(times: Ints, clock: Clock | None) -> int | None:
    """The latest of a few times that lie far before all others, as 1970 does after a clock was reset."""
    if not len(times) or (clock and clock.now - times.min() < _STRAY - DAY):
        return None
    times, newest = times[times != NO_TIME], clock.newest if clock else None
    chain = np.unique(times if newest is None else np.append(times, newest))
    chain = chain[chain <= clock.now + DAY] if clock else chain  # a mistyped year must not make today a stray
    for last in chain[:-1][np.diff(chain) >= _STRAY][::-1].tolist():
        few = 2 * np.count_nonzero(times <= last) < len(times)
        if (few or last < _YEAR) if newest is None else last < newest:
            return int(last)
    return None


def _present(clock: Clock) -> int:
    """The wall clock's time, unless the rows are a replay."""
    return clock.now if clock.newest is None or abs(clock.now - clock.newest) < DAY else clock.newest


def _moments(parsing: Parsing, name: str, texts: Texts, lines: Ints) -> list[datetime | None]:
    parsed = [parse_date(text) for text in texts.distinct]
    numbers = {
        code: number
        for code, date in enumerate(parsed)
        if date is None and (number := number_of(texts.distinct[code])) is not None
    }
    if numbers:
        # Small numbers count seconds from the start, but only if the sensor's first times are all such.
        elapsed = parsing.habits.elapsed.get(name_key(name))
        if not parsing.schema.timed and not any(parsed) and max(numbers.values()) < 10**8:
            elapsed = elapsed or not all(is_date_number(texts.distinct[code]) for code in numbers)
            if elapsed:
                parsing.habits.elapsed[name_key(name)] = True
        for code, number in numbers.items():
            if elapsed or is_date_number(texts.distinct[code]):
                parsed[code] = _from_number(texts.distinct[code], number, bool(elapsed))
    unordered = {code: date for code, date in enumerate(parsed) if isinstance(date, Unordered)}
    order = _day_order(parsing, name, unordered, texts, lines) if unordered else ""
    return [date.read(order) if isinstance(date, Unordered) else date for date in parsed]


def _from_number(text: str, number: Decimal, elapsed: bool) -> datetime | None:
    try:
        if not elapsed and (compact := _COMPACT.fullmatch(text)):
            year, month, day, hour, minute, second = (int(part or 0) for part in compact.groups())
            return datetime(year, month, day, hour, minute, second)
        if not elapsed and number <= _SERIAL_DAYS[1]:
            # Spreadsheets save days with few decimals, so a time is only good to the second.
            return datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))
        per_second = next((10**power for power in (0, 3, 6) if number < 10 ** (11 + power)), 10**9)
        return _UTC_EPOCH + int(number * SECOND / per_second) * _TICK
    except (ValueError, OverflowError):
        return None


def _day_order(parsing: Parsing, name: str, dates: dict[int, Unordered], texts: Texts, lines: Ints) -> str:
    """The one order that holds for the whole column."""
    days = {date.parts: code for code, date in reversed(dates.items())}
    sample = dates[min(dates)]
    orders = ["dmy", "mdy", "ymd"] if sample.mark == "-" and len(sample.parts[2]) == 2 else ["dmy", "mdy"]
    fits = {order: {code for code in days.values() if dates[code].read(order)} for order in orders}
    readable = set().union(*fits.values())
    possible = [order for order in orders if fits[order] == readable]
    key, given = f"{name_key(name)} {sample.mark}", parsing.settings.day_order
    if (
        given
        and given in fits
        and possible
        and given not in possible
        and len(readable - fits[given]) > len(readable) // 10
    ):
        code = min(readable - fits[given])
        raise BadInput(
            f"{texts.distinct[code]!r} does not fit the `day_order` {given}. All dates fit {possible[0]}.",
            row=int(lines[np.argmax(texts.codes == code)]),
            column=name,
        )
    if given:
        return given
    if len(possible) == 1:
        parsing.habits.day_order[key] = possible[0]
        return possible[0]
    if parsing.habits.day_order.get(key) in possible:
        return parsing.habits.day_order[key]
    if possible and sample.mark == ".":
        return "dmy"
    unsettled = [code for code in readable if len({dates[code].read(order) for order in possible}) > 1]
    if possible and not unsettled:
        return possible[0]
    code = min(unsettled or readable - max(fits.values(), key=len))
    cause = (
        "no date in the column settles which" if possible else "other dates in the column need another order"
    )
    raise BadInput(
        f"{texts.distinct[code]!r} may have the day or the month first, and {cause}. "
        f"Set `day_order` to {' or '.join(orders)}.",
        row=int(lines[np.argmax(texts.codes == code)]),
        column=name,
    )


def _second_pass(times: Ints, shifts: Ints, series: Ints | None) -> tuple[Bools, Bools]:
    """Which rows of a repeated autumn hour belong to its second pass, and for which the table does not say.

    `times` has them all in the first pass.
    """
    known = times != NO_TIME
    steps, shift = np.diff(times[known]), np.minimum(shifts[known][1:], shifts[known][:-1])
    # A long step within the hour may lead from one pass to the other, so it says nothing of the order.
    steps = steps[(shift == 0) | (2 * np.abs(steps) < shift)]
    newest_first = (steps < 0).sum() > (steps > 0).sum()
    rows = np.flatnonzero(shifts)[:: -1 if newest_first else 1]
    runs: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for row in rows.tolist():
        runs[0 if series is None else series[row], times[row] // _YEAR].append(row)
    second = np.zeros(len(times), bool)
    for run in runs.values():
        back = np.flatnonzero(np.diff(times[run]) < 0)
        if len(back) == 1:
            second[run[back[0] + 1 :]] = True
            continue
        seen: Counter[int] = Counter()
        for row in run:
            second[row] = seen[times[row]] % 2
            seen[times[row]] += 1
    unsettled = np.zeros(len(times), bool)
    for run in runs.values():
        unsettled[run] = not second[run].any()
    return second, unsettled


def _continue_pass(parsing: Parsing, times: Ints, shifts: Ints, second: Bools, *, wide: bool) -> None:
    """Moves a table to the second pass if earlier ones went through the first, unless it is a resend."""
    rows = np.flatnonzero(shifts)
    start, shift = int(times[rows].min()), int(shifts[rows[0]])
    earlier = parsing.habits.autumn
    if earlier is None or abs(earlier.latest - start) > 2 * shift:
        earlier = RepeatedHour(NO_TIME, ())
    latest, firsts = earlier.latest, earlier.firsts
    digest = parsing.checksum
    if not second.any() and digest not in firsts:
        hourly = wide and latest == start and start % shift == 0 and len(rows) == 1
        # A live row shows its pass by the wall clock, or by the rows before it.
        clock, end = parsing.clock, int(times.max()) + shift
        live = clock is not None and (
            abs(clock.now - end) <= shift / 6 or 0 < end - (clock.newest or 0) <= shift / 6
        )
        if (latest - start >= shift / 2 or hourly or live) and times[times != NO_TIME].min() == start:
            second[rows] = True
        else:
            firsts = (*firsts, digest)[-_RESENDS_KNOWN:]
    parsing.habits.autumn = RepeatedHour(max(latest, int((times + shifts * second)[rows].max())), firsts)
