"""Settings that a table suggests, for a person to take or leave."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from adaptsense.domain.analysers import looks_like_analyser
from adaptsense.domain.data import SECOND, Floats, Ints, Json, Rows, Tag
from adaptsense.domain.names import name_key

_GRADE_NAME = re.compile(r"grade|product|recipe|sorte|produkt|rezept")
_LOT_NAME = re.compile(r"(?<![a-z])(?:lot|run|heat)(?:id|no|nr)?(?![a-z])|batch|charge(?:n|\b)")
_OTHER_NAME = re.compile(r"shift|crew|team|operator|mode|status|state|day|week|month|year|schicht")
_RUN_ROWS = 5  # the least that a grade or a lot usually lasts
_MOST_GRADES = 200
_FROM_SAMPLES = 20
_HALF_HOUR = 1800 * SECOND


def suggested_columns(tags: Sequence[Tag], x: Floats) -> Iterator[Json]:
    """Tags that may name the grade or the lot. The rows are in order of time."""
    for tag, values in zip(tags, x.T, strict=True):
        if found := _role(tag, values[~np.isnan(values)]):
            yield _suggestion(*found, tag.name)


def _role(tag: Tag, values: Floats) -> tuple[str, str] | None:
    """Both keep one value for a run of rows. A grade comes back, and a lot never does."""
    firsts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    lengths, key = np.diff(firsts, append=len(values)), name_key(tag.name)
    if len(firsts) < 2 or np.median(lengths) < _RUN_ROWS:
        return None
    runs, distinct = len(firsts), len(np.unique(values))
    # Without a telling name, only words will do: a set point keeps its number for a run of rows too.
    words = tag.categorical and not _OTHER_NAME.search(key)
    codes = tag.categorical or not (values % 1).any()
    named_grade = _GRADE_NAME.search(key) and not _LOT_NAME.search(key)
    if (
        distinct > 0.9 * runs
        and not named_grade
        and ((codes and _LOT_NAME.search(key)) or (words and runs >= 5))
    ):
        return "lot", f"It has {distinct:,} values, each for one run of rows."
    comes_back = 3 <= distinct < runs and len(set(lengths[1:-1].tolist())) > 1  # and not by a timetable
    if distinct <= _MOST_GRADES and ((codes and named_grade) or (words and comes_back)):
        return "grade", f"It has {distinct:,} values, in {runs:,} runs of rows."
    return None


def suggested_sampling(
    target: str, results: Floats, sampled: Ints | None, rows: Rows, tags: Sequence[Tag]
) -> Iterator[Json]:
    """An analyser of the target, and a window around its samples. Results and their times go by row."""
    at = np.flatnonzero(~np.isnan(results) & rows.running)
    if tag := looks_like_analyser(rows, at, results[at], tags):
        yield _suggestion("analysers", "It shows the lab's own numbers.", tag, target)
    # Where the rows themselves are that far apart, round times say nothing.
    if (
        sampled is not None
        and len(at) >= _FROM_SAMPLES
        and _are_round(sampled[at])
        and not _are_round(rows.times)
    ):
        reason = "They are all logged on the hour or the half hour, as by a timetable."
        yield _suggestion("sample_window", reason, target=target)


def _are_round(times: Ints) -> bool:
    return bool(np.mean(times % _HALF_HOUR == 0) > 0.95)


def _suggestion(setting: str, reason: str, column: str | None = None, target: str | None = None) -> Json:
    return {"setting": setting, "column": column, "target": target, "reason": reason}
