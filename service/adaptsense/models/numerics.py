"""Small computations whose outcome must not hang on rounding, which changes with units."""

import numpy as np

from adaptsense.domain.data import Floats, Ints

ROUNDING = 1e-11
"""A spread below this share of a column's magnitude is rounding, and the column is constant."""


def column_means(table: Floats) -> Floats:
    """NaN for a column that holds nothing."""
    given = ~np.isnan(table)
    return divide(np.where(given, table, 0).sum(axis=0), given.sum(axis=0), otherwise=np.nan)


def divide(above: Floats | float, below: Floats, *, otherwise: float = 0.0) -> Floats:
    """The quotient wherever `below` is positive."""
    usable = below > 0
    return np.where(usable, above / np.where(usable, below, 1), otherwise)


def filled(values: Floats) -> Floats:
    """Zero in place of NaN."""
    return np.where(np.isnan(values), 0, values)


def first_best(errors: Floats, tolerance: float) -> Ints:
    """Along the first axis, the first error that is within `tolerance` of the least."""
    return np.argmax(errors <= errors.min(axis=0) + tolerance, axis=0)


def spaced(count: int, most: int) -> Ints:
    """At most `most` evenly spaced positions among `count`."""
    kept = min(count, most)
    return (2 * np.arange(kept) + 1) * count // max(2 * kept, 1)
