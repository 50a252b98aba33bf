"""Fitting the five preprocessing slots into plain arrays, and applying those."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from adaptsense.domain.data import Floats, Ints, Json
from adaptsense.models.pipelines import filters
from adaptsense.models.pipelines.table import Table

MOST_CATEGORIES = 100
"""A tag's rarer values count as missing."""
DECOMPOSITIONS = ("local-outlier-factor", "independent-components", "pca", "pls")
"""The methods whose fit imports scikit-learn."""
_LARGEST = 1e100  # squares of it are still finite
_REACH = 1e6  # readings are clipped this many standard deviations from the mean
_FILLS: Mapping[str, Callable[..., Floats]] = {
    "zero": lambda x, axis: np.zeros(x.shape[1]),
    "median": np.nanmedian,
    "minimum": np.nanmin,
    "maximum": np.nanmax,
    "last-known": lambda x, axis: filters.carried_forward(x)[-1],
}

Selector: TypeAlias = Callable[[Floats, Ints, Floats], Ints]
"""From prepared rows, their columns' `levels` and their targets to the columns worth keeping."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """Fitted preprocessing: an imputer and one affine map for the numbers, and codes for the categories."""

    numeric: Ints  # the tags used
    bounds: Floats  # lowest and highest reading, by numeric tag
    fill: Floats  # NaN leaves a gap to WEKA
    precision: Floats  # of EM imputation, whose mean is `fill`; otherwise empty
    centre: Floats
    matrix: Floats  # or its diagonal
    shift: Floats
    categorical: Ints  # the tags used
    categories: Floats  # for each, the codes that training saw, padded with NaN
    keep: Ints  # among the mapped numbers followed by the categories
    finish: Floats  # the least value and the grid of the mapped numbers; 0 for no grid

    @classmethod
    def load(cls, arrays: Mapping[str, NDArray[Any]]) -> "Prepared":
        return cls(*(arrays[field.name] for field in fields(cls)))

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return dict(vars(self))

    @property
    def levels(self) -> Ints:
        """By prepared column, its number of categories; 0 for a number."""
        counts = (~np.isnan(self.categories)).sum(axis=1)
        return np.concatenate([np.zeros(len(self.shift), dtype=np.int64), counts])[self.keep]

    @property
    def matters(self) -> tuple[int, ...]:
        """The tags that reach the predictor."""
        count = len(self.shift)
        kept = self.keep[self.keep < count]
        numeric = (
            self.numeric[kept] if self.matrix.ndim == 1 else self.numeric[self.matrix[:, kept].any(axis=1)]
        )
        return tuple(
            sorted([*numeric.tolist(), *self.categorical[self.keep[self.keep >= count] - count].tolist()])
        )

    def __call__(self, x: Floats) -> Floats:
        """Each row's result depends on that row alone, to the last bit. Further columns are ignored."""
        z = self.mapped(self.imputed(x))
        least, grid = self.finish
        if grid:
            z = np.round(z / grid) * grid
        if least == 0:
            z = np.maximum(z, 0)
        for column, known in zip(self.categorical, self.categories, strict=True):
            matches = x[:, column, None] == known
            z = np.column_stack([z, np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)])
        return z[:, self.keep]

    def imputed(self, x: Floats) -> Floats:
        z = x[:, self.numeric]
        z = np.minimum(np.maximum(np.where(np.isinf(z), np.nan, z), self.bounds[0]), self.bounds[1])
        if self.precision.size:
            return filters.expected(z, self.fill, self.precision)
        return np.where(np.isnan(z), self.fill, z)

    def mapped(self, z: Floats) -> Floats:
        z = z - self.centre
        return (z * self.matrix if self.matrix.ndim == 1 else filters.product(z, self.matrix)) + self.shift

    def then(self, centre: Floats, matrix: Floats) -> "Prepared":
        """This map followed by another."""
        if matrix.ndim == 1:
            return replace(self, matrix=self.matrix * matrix, shift=(self.shift - centre) * matrix)
        first = np.diag(self.matrix) if self.matrix.ndim == 1 else self.matrix
        keep = np.arange(matrix.shape[1] + len(self.categorical))
        return replace(self, matrix=first @ matrix, shift=(self.shift - centre) @ matrix, keep=keep)


def prepare(table: Table, steps: Json, select: Selector) -> tuple[Prepared, Floats, Floats]:
    """Fit the preprocessing, and return it with the rows and targets that the predictor should learn.

    `steps` holds the five slots as JSON, the `seed`, and what the predictors need: `feeds` and `gaps`.
    """
    rng = np.random.default_rng(steps["seed"])
    prepared = _imputer(table, steps["missing"])
    x, y = table.x, table.y
    if _method(steps["missing"]) == "last-known":
        x = np.where(table.categorical, x, filters.carried_forward(x))
    gaps_to_weka = steps["missing"] is None and steps["gaps"] and not steps["feeds"]
    if prepared.numeric.size:
        z = prepared.imputed(x)
        usual = _usual(z, steps["outliers"])
        x, y, z = x[usual], y[usual], z[usual]
        for slot in ("transformation", "reduction"):
            if affine := _affine(prepared.mapped(z), y, bool(table.states), steps[slot], rng):
                prepared = prepared.then(*affine)
        if steps["feeds"]:
            low, high = (bound(prepared.mapped(z), axis=0) for bound in (np.min, np.max))
            varies = high - low > 1e-13 * np.maximum(np.abs(low), np.abs(high))
            prepared = prepared.then(low, varies / np.where(varies, high - low, 1))
            finish = [0 if "counts" in steps["feeds"] else -np.inf, 1e-4 * ("grid" in steps["feeds"])]
            prepared = replace(prepared, finish=np.array(finish))
    if gaps_to_weka and prepared.matrix.ndim == 1:
        prepared = replace(prepared, fill=np.full(len(prepared.numeric), np.nan))
    z = prepared(x)
    keep = _selected(z, prepared.levels, y, steps["reduction"], select)
    rows = _sampled(y, bool(table.states), steps["sampling"], rng)
    return replace(prepared, keep=keep), z[rows][:, keep], y[rows]


def _method(part: Json | None) -> str | None:
    return part["method"] if part else None


def _imputer(table: Table, part: Json | None) -> Prepared:
    """Tags without any reading are left out. Without a method, gaps take the mean."""
    used = ~np.isnan(table.x).all(axis=0)
    numeric, categorical = np.flatnonzero(used & ~table.categorical), np.flatnonzero(used & table.categorical)
    x = table.x[:, numeric].clip(-_LARGEST, _LARGEST)
    mean, reach = np.nanmean(x, axis=0), _REACH * filters.spread(x)
    fill, precision = _FILLS.get(_method(part) or "", np.nanmean)(x, axis=0), np.zeros((0, 0))
    if part and part["method"] == "em" and numeric.size:
        fill, precision = filters.fit_normal(x, part["ridge"])
    categories = np.full((len(categorical), MOST_CATEGORIES), np.nan)
    for known, column in zip(categories, table.x.T[categorical], strict=True):
        # In order of first appearance, so that a model does not depend on how the codes were numbered.
        codes, first, counts = np.unique(column[~np.isnan(column)], return_index=True, return_counts=True)
        commonest = np.lexsort((first, -counts))[:MOST_CATEGORIES]
        known[: len(commonest)] = codes[commonest[np.argsort(first[commonest])]]
    return Prepared(
        numeric=numeric,
        bounds=np.array([mean - reach, mean + reach]).clip(-_LARGEST, _LARGEST),
        fill=fill,
        precision=precision,
        centre=np.zeros(len(numeric)),
        matrix=np.ones(len(numeric)),
        shift=np.zeros(len(numeric)),
        categorical=categorical,
        categories=categories,
        keep=np.arange(used.sum()),
        finish=np.array([-np.inf, 0]),
    )


def _usual(z: Floats, part: Json | None) -> Ints:
    """The rows that are no outliers; all of them where that would drop most."""
    if part is None or len(z) < 10:
        return np.arange(len(z))
    if part["method"] == "interquartile-range":
        usual = filters.within_quartiles(z, part["factor"])
    else:
        from adaptsense.models.pipelines.decompositions import outlier_factors

        usual = outlier_factors(z, part["neighbours"]) <= part["threshold"]
    return np.flatnonzero(usual) if usual.mean() >= 0.5 else np.arange(len(z))


def _affine(
    z: Floats, y: Floats, states: bool, part: Json | None, rng: Generator
) -> tuple[Floats, Floats] | None:
    if part is None:
        return None
    mean, scale = z.mean(axis=0), filters.spread(z)
    match part["method"]:
        case "centre":
            return mean, np.ones(len(mean))
        case "standardise":
            return mean, 1 / scale
        case "normalise":
            return z.min(axis=0), 1 / np.maximum(np.ptp(z, axis=0), scale)
        case "wavelet":
            return np.zeros(len(mean)), filters.haar(len(mean))
    if part["method"] not in DECOMPOSITIONS:
        return None
    from adaptsense.models.pipelines import decompositions

    if part["method"] == "pca":
        scale = scale if part["standardise"] else np.ones(len(mean))
        axes = decompositions.principal_axes((z - mean) / scale, part["variance"])[0]
    elif part["method"] == "pls":
        targets = (y[:, None] == np.unique(y)).astype(float) if states else y[:, None]
        axes = decompositions.latent_axes((z - mean) / scale, targets, part["components"])
    else:
        axes = decompositions.independent_axes((z - mean) / scale, part["iterations"], rng)
    return mean, axes / scale[:, None]


def _selected(z: Floats, levels: Ints, y: Floats, part: Json | None, select: Selector) -> Ints:
    """Where a selection finds nothing, all columns stay."""
    columns = np.arange(z.shape[1])
    if part and part["method"] == "random-subset":
        order = np.random.default_rng(part["draw"]).permutation(columns)
        return np.sort(order[: max(1, round(part["share"] * len(columns)))])
    if part and part["method"] == "attribute-selection" and len(columns) > 1 and np.ptp(y):
        chosen = select(z, levels, y)
        return np.sort(chosen) if len(chosen) else columns
    return columns


def _sampled(y: Floats, states: bool, part: Json | None, rng: Generator) -> Ints:
    rows = np.arange(len(y))
    if part is None or len(y) < 20:
        return rows
    if part["method"] == "periodic":
        return rows[:: -min(part["period"], len(y) // 10)][::-1]
    if part["method"] == "reservoir":
        return np.sort(rng.permutation(rows)[: part["rows"]])
    weights = np.bincount(y.astype(int))[y.astype(int)] ** -part["balance"] if states else np.ones(len(y))
    count = max(10, round(part["share"] * len(y)))
    return np.sort(rng.choice(rows, count, replace=part["replacement"], p=weights / weights.sum()))
