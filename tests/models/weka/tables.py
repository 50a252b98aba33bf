"""Small tables for the tests of pipelines, WEKA and the search."""

import numpy as np

from adaptsense.domain.data import Tag
from adaptsense.models.pipelines.table import Table


def sample(target="nominal", rows=120, *, seed=0, gaps=False, grades=False, tags=4):
    """The target follows the first two tags, and the grade in the last if there is one."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, tags))
    y = x[:, 0] + 0.5 * x[:, 1] + rng.normal(0, 0.2, rows)
    x = x * np.arange(1, tags + 1) + 10
    names = [Tag(f"x{column}") for column in range(tags)]
    if grades:
        x = np.column_stack([x, rng.integers(3, size=rows)])
        y += x[:, -1] - 1
        names.append(Tag("grade", ("a", "b", "c")))
    if gaps:
        x[rng.random(x.shape) < 0.04] = np.nan
    if target != "numeric":
        y = np.array(["a", "b", "c"], dtype=object)[
            np.digitize(y, [0] if target == "binary" else [-0.5, 0.5])
        ]
    return Table.of(x, y, names)


def error(table, predicted):
    """The share of wrong states, or the mean absolute error."""
    if table.states:
        return float((predicted.argmax(axis=1) != table.y).mean())
    return float(np.abs(predicted - table.y).mean())
