"""Which grade each row is of."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from adaptsense.domain.data import Floats, Ints, Json, Tag, Values
from adaptsense.domain.names import NUMBER, name_key, word_key
from adaptsense.domain.times import position


@lru_cache(maxsize=4096)
def grade_key(grade: str) -> str:
    """What two spellings of one grade share, such as `7.0` and `07`, or `HD 5` and `hd 5`."""
    key = word_key(" ".join(grade.split()))
    return repr(float(key)) if NUMBER.fullmatch(key) else key


def grade_column(grade: str | None, tags: Sequence[Tag]) -> int | None:
    """The place of the tag that the setting `grade` names, if it is among these."""
    if grade is None:
        return None
    key = name_key(grade)
    return next((at for at, tag in enumerate(tags) if tag.categorical and name_key(tag.name) == key), None)


def grade_names(tag: Tag, codes: Floats) -> Values:
    """None where the tag has no reading."""
    return np.array([*(tag.categories or ()), None], object)[np.nan_to_num(codes, nan=-1).astype(int)]


def campaigns(times: Ints, grades: Values, *, timed: bool) -> Json:
    """For a chart: when each run of one grade starts, and when the last one ends. The rows are in order."""
    firsts = np.flatnonzero(np.append(True, grades[1:] != grades[:-1]))
    *starts, end = (position(time, timed=timed) for time in times[[*firsts, -1]].tolist())
    return {"time": starts, "grade": grades[firsts].tolist(), "to": end}


def grades_of(grade: str | None, tags: Sequence[Tag], x: Floats) -> Values | None:
    """By row of readings as models see them; None for a sensor without grades."""
    column = grade_column(grade, tags)
    return None if column is None else grade_names(tags[column], x[:, column])
