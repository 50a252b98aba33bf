"""How a table stands to the earlier rows: it may be the lab's, or another export of the same period."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from adaptsense.domain.data import DAY, SECOND, Bools, Ints
from adaptsense.domain.settings.reading import zone_of
from adaptsense.domain.times import microseconds
from adaptsense.domain.timing import LEAST_TOLERANCE, spacing_of
from adaptsense.domain.upload import LabResults, NewRows
from adaptsense.tables.ingest.table import Parsing

Results = dict[str, LabResults]


def ids_agree(parsing: Parsing, ids: list[str], times: Ints) -> tuple[int, int]:
    """How many of these ids name an earlier row of about their own time, and how many one of another time."""
    known = parsing.earlier.times_of(ids)
    pairs = [(known[name], time) for name, time in zip(ids, times.tolist(), strict=True) if name in known]
    only_days = len(times) > 1 and not (np.diff(times) % DAY).any() and _is_midnight(parsing, int(times[0]))
    reach = DAY if only_days else LEAST_TOLERANCE
    near = sum(-LEAST_TOLERANCE <= row - own <= reach for row, own in pairs)
    return near, len(pairs) - near


def _is_midnight(parsing: Parsing, time: int) -> bool:
    return (
        datetime.fromtimestamp(time / SECOND, zone_of(parsing.settings.zone)).strftime("%H%M%S") == "000000"
    )


def is_the_labs(parsing: Parsing, rows: NewRows, results: Results) -> bool:
    """For a table that lacks some of the sensor's tags: whether its lines are samples of the earlier rows."""
    if not 0 < len(rows) < 2 * _labelled(parsing, results):
        return False
    if rows.times is None:
        return bool(parsing.schema.timed) or 2 * len(parsing.earlier.times_of(rows.ids or ())) > len(rows)
    hold = max(microseconds(parsing.settings.hold), LEAST_TOLERANCE)
    earlier = parsing.earlier.times(
        int(rows.times.min()) - max(hold, DAY), int(rows.times.max()) + max(hold, DAY)
    )
    among = _latest(earlier, rows.times, max(hold, spacing_of(earlier))) >= 0
    return 2 * int((among & _until_newest(parsing, rows.times)).sum()) > len(rows)


def has_sparse_results(parsing: Parsing, times: Ints | None, results: Results) -> bool:
    """Whether most of a table's times have no result, as in a historian's export."""
    return times is not None and 2 * _labelled(parsing, results) < len(np.unique(times))


def _until_newest(parsing: Parsing, times: Ints) -> Bools:
    newest = parsing.clock.newest if parsing.clock else None
    return np.full(len(times), True) if newest is None else times <= newest


def _labelled(parsing: Parsing, results: Results) -> int:
    """How many samples have a result for some target."""
    own = (results[target] for target in parsing.settings.targets if target in results)
    places = (next(part for part in (found.at, found.times, found.ids) if part is not None) for found in own)
    return len({place for part in places for place in part})


def _latest(times: Ints, wanted: Ints, reach: int) -> Ints:
    """The place of the latest of the sorted `times` at or before each wanted one; -1 if out of reach."""
    at = np.searchsorted(times, wanted, side="right") - 1
    return np.where((at >= 0) & (wanted - times[at] <= reach), at, -1) if len(times) else at


def without_own_counter(parsing: Parsing, rows: NewRows) -> NewRows:
    """Each export of a history may number its rows from 1."""
    if rows.ids is None or rows.times is None or not parsing.schema.timed:
        return rows
    known = parsing.earlier.times_of(rows.ids)
    others = sum(
        known.get(name, time) != time for name, time in zip(rows.ids, rows.times.tolist(), strict=True)
    )
    if others < 2 or 2 * others <= len(known):
        return rows
    parsing.note(
        f"Earlier rows have the same {parsing.settings.id!r} at other times, so these rows go by time."
    )
    return replace(rows, ids=None)


def joined(parsing: Parsing, rows: NewRows, results: Results) -> tuple[NewRows, Results] | None:
    """Another export's readings at the times of the earlier rows, or None if it is of no such period.

    Each of those rows gets the table's latest line, as long as `hold` allows. Other lines stay rows.
    """
    if rows.times is None:
        known = parsing.earlier.times_of(rows.ids or ())
        return (rows, results) if 2 * len(known) > len(rows) else None
    order, hold = np.argsort(rows.times), microseconds(parsing.settings.hold)
    own = rows.times[order]
    step = min(int(np.median(np.diff(own))), hold) if len(own) > 1 else 0
    earlier = parsing.earlier.times(int(own[0]), int(own[-1]) + max(step - 1, 0))
    at = _latest(own, earlier, hold)
    if len(earlier) < 2 or 2 * np.count_nonzero(at >= 0) < len(earlier):
        return None
    # A line that stands for no row, where the earlier rows go on, is only of a finer pace.
    pace = int(np.median(np.diff(earlier)))
    apart = np.flatnonzero(_latest(earlier - pace + 1, own, 3 * pace) < 0)
    apart = np.setdiff1d(apart, at)
    taken = order[np.concatenate([at[at >= 0], apart])]
    times = np.concatenate([earlier[at >= 0], own[apart]])
    x, stored = rows.x[taken], len(parsing.schema.columns)
    if x.shape[1] > stored:  # for the tags that both have, the earlier rows' readings stand
        x[: len(taken) - len(apart), :stored] = np.nan
    note = f"The table was joined by time to {np.count_nonzero(at >= 0):,} earlier rows"
    if (times != rows.times[taken]).any() or len(taken) != len(rows):
        note += ": each has the table's latest line at or before its own time"
    parsing.note(f"{note}. If these are lab results, mark the table with `lab`.")
    by_time = {
        name: found if found.at is None else replace(found, at=None, times=rows.times[found.at])
        for name, found in results.items()
    }
    return NewRows(x, None, times, rows.lines[taken]), by_time
