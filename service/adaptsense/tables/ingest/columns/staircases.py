"""Targets that a historian repeats from one lab result to the next."""

from dataclasses import replace

import numpy as np

from adaptsense.domain.data import Floats, Ints, Values
from adaptsense.domain.schema import Staircase
from adaptsense.tables.ingest.columns.lab_results import Results
from adaptsense.tables.ingest.table import Parsing
from adaptsense.tables.ingest.values.repeats import equal

_STEP_ROWS = 5  # the least typical length of a step


def _looks_like_stairs(values: Floats) -> bool:
    """Long runs of equal numbers that seldom come back, unlike the numbers of a few states."""
    starts = np.flatnonzero(values != np.append(np.nan, values[:-1]))
    levels = np.unique(values[starts])
    if len(levels) < 3 or np.median(np.diff(starts, append=len(values))) < _STEP_ROWS:
        return False
    return (
        len(levels) > 10 or bool((levels % 1).any()) or (levels.max() > 10 and 2 * len(levels) > len(starts))
    )


def _is_staircase(
    parsing: Parsing, target: str, values: Values, spacing: int | None, beside_tags: bool
) -> bool:
    settings, before = parsing.settings, parsing.habits.stairs.get(target)
    if settings.staircase is not None:
        return settings.staircase
    # Results that come without tags, and far apart, are the lab's own even if the historian's were stairs.
    if before and (beside_tags or (spacing is not None and spacing <= 2 * (before.spacing or 0))):
        return True
    states = values.dtype == object or (settings.task == "classify" and not settings.limits_of(target))
    if spacing is None or states or not _looks_like_stairs(values):
        return False
    parsing.note(
        f"{target!r} repeats each result until the next, so each step is one label. "
        "Set `staircase` to false if every row is a measurement."
    )
    return True


def steps_only(
    parsing: Parsing, target: str, results: Results, times: Ints | None, *, beside_tags: bool
) -> Results:
    """The first result of each step, if the target is a staircase. A step may go on from an earlier table."""
    order = np.arange(len(results.at)) if times is None else np.argsort(times[results.at], kind="stable")
    values, before = results.values[order], parsing.habits.stairs.get(target)
    times = None if times is None else times[results.at[order]]
    spacing = None if times is None or len(times) < 2 else int(np.median(np.diff(times)))
    if not len(values) or not _is_staircase(parsing, target, values, spacing, beside_tags):
        return results
    step = np.concatenate([[True], ~equal(values[1:], values[:-1])])
    first, last = (0, 0) if times is None else (int(times[0]), int(times[-1]))
    final = values[-1:].tolist()[0] if values[-1] == values[-1] else None
    if before:
        if times is None or first > before.last:
            step[0] = values[0] != before.value
        else:
            step[0] = first <= before.first  # otherwise this stretch has been read before
        if last < before.last:
            last, final = before.last, before.value
        first, spacing = min(first, before.first), before.spacing or spacing
    parsing.habits.stairs[target] = Staircase(first, last, final, spacing)
    return replace(results.only(np.sort(order[step])), sentinels={})
