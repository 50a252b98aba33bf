"""The `running` condition."""

import operator
from collections.abc import Callable

import numpy as np

from adaptsense.core.data import Bools, Floats
from adaptsense.core.problems import BadInput
from adaptsense.core.settings.reading import comparisons, name_key
from adaptsense.ingest.columns.tags import Tags
from adaptsense.ingest.table import Parsing
from adaptsense.ingest.values.cells import parse, text_of, word_key

_OPERATORS: dict[str, Callable[[Floats, float], Bools]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


def running(parsing: Parsing, tags: Tags, matrix: Floats, slots: dict[str, int]) -> Bools:
    """False where a reading contradicts the condition. A missing reading contradicts nothing."""
    result = np.ones(len(matrix), bool)
    for part in comparisons(parsing.settings.running) if parsing.settings.running else ():
        key = name_key(part.column)
        tag = tags.get(key)
        if tag is None or key not in slots:
            parsing.note(f"`running` compares {part.column!r}, which has no readings here.")
            continue
        if tag.categories is None:
            wanted = parse(part.value).number if isinstance(part.value, str) else part.value
        else:
            words, word = [word_key(category) for category in tag.categories], word_key(text_of(part.value))
            wanted = np.nan if part.operator[0] in "<>" else words.index(word) if word in words else -1
        if np.isnan(wanted):
            kind = "categories" if tag.categorical else "numbers"
            raise BadInput(
                f"{tag.name!r} holds {kind}, so `running` cannot test {part.operator} {text_of(part.value)}.",
                column=tag.name,
            )
        values = matrix[:, slots[key]]
        result &= _OPERATORS[part.operator](values, wanted) | np.isnan(values)
    return result
