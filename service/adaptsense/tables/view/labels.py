"""From the lab's results per target to the labels that models learn."""

from collections.abc import Mapping

import numpy as np

from adaptsense.domain.data import ALWAYS, DAY, Bools, Ints, Rows, Values
from adaptsense.domain.names import word_key
from adaptsense.domain.outputs import STATE, Limits, join_states, present
from adaptsense.domain.settings.reading import ReadingSettings
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.tables.view.rows import View

_LONGEST_SAMPLE = 31 * DAY
_MOST_SPAN = 10_080  # a composite sample stands for at most this many rows, the last ones
IMPOSSIBLE_START = "a composite sample must start before its end, and by at most 31 days"


def usable(view: View, target: str, values: Values, sampled: Ints) -> Bools:
    """Which of a target's results count: not withdrawn, no sentinel, plausible, and not excluded."""
    return are_results(view.settings, target, values) & ~view.excluded(sampled, target)


def latest_by_row(rows: Ints, sampled: Ints, counts: Bools) -> Ints:
    """The position of each row's latest sample, among the results that count. In a tie, the last one sent."""
    found = np.flatnonzero(counts)
    found = found[np.lexsort((sampled[found], rows[found]))]
    return found[np.diff(rows[found], append=-1) != 0]


def starts(began: Ints | None, sampled: Ints) -> tuple[Ints, Bools]:
    """When each sample began, which is its own time unless it is a composite; and whether that can be."""
    began = sampled if began is None else np.where(began > ALWAYS[0], began, sampled)
    return began, (began <= sampled) & (sampled - began <= _LONGEST_SAMPLE)


def spans(times: Ints, at: Ints, began: Ints) -> Ints:
    """How many rows before its own each sample covers. `at` is its row's place among the sorted `times`."""
    return np.clip(at - np.searchsorted(times, began), 0, _MOST_SPAN)


def are_results(settings: ReadingSettings, target: str, values: Values) -> Bools:
    return present(values) & ~are_sentinels(settings, values) & are_plausible(settings, target, values)


def are_plausible(settings: ReadingSettings, target: str, values: Values) -> Bools:
    if values.dtype == object or target not in settings.plausible:
        return np.ones(len(values), dtype=bool)
    low, high = settings.plausible[target]
    return (low <= values) & (values <= high)


def are_sentinels(settings: ReadingSettings, values: Values) -> Bools:
    if values.dtype != object:
        return np.isin(values, list(settings.sentinels))
    words = settings.sentinel_words
    return np.array([bool(words and value) and word_key(value) in words for value in values], dtype=bool)


def label_rows(view: View, stored: Rows) -> Bools:
    """Which rows may have a label: the plant runs, and they are not excluded."""
    return view.rows(stored).running & ~view.excluded(stored.times)


def labels_of(
    settings: SensorSettings, results: Mapping[str, Values], allowed: Bools, grades: Values | None
) -> dict[str, Values]:
    """By output, the rows' labels, given each target's latest usable result for them."""
    usable = {target: results[target].copy() for target in settings.targets}
    for values in usable.values():
        values[~allowed] = None if values.dtype == object else np.nan
    if settings.task != "classify":
        return usable
    return {
        STATE: join_states(
            [_states(usable[name], settings.limits_of(name), grades) for name in settings.targets]
        )
    }


def _states(values: Values, limits: Limits | None, grades: Values | None) -> Values:
    if values.dtype == object:
        return values
    if limits:
        return limits.states(values, grades)
    return np.where(
        present(values), np.array([f"{value:.15g}" for value in values], dtype=object), np.array(None)
    )
