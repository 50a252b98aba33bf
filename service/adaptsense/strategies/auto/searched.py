"""A searched WEKA pipeline as one more learner, fed with the panel's channels and lags."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptsense.core.data import Floats, Ints, Json, Values
from adaptsense.pipeline.cost import estimate
from adaptsense.pipeline.parts import Pipeline
from adaptsense.pipeline.table import Table
from adaptsense.strategies.auto.learners import FILTER, summaries
from adaptsense.strategies.auto.panel import Panel
from adaptsense.weka.children import Failure
from adaptsense.weka.engine import Engine

LAGS = ("filtered", "bands", "none")
"""A pipeline reads each channel through the panel's dead-time filter, in a few bands, or as it is now."""
MEMORIES = (1.0, 0.4, 0.15)
"""The share of the examples, the latest, that it learns from."""

# Every version stores the fitted pipeline, and every prediction waits for it.
_MOST_BYTES = 600_000
_FIT_SECONDS = 0.5
_ROW_SECONDS = 3e-4
_LEAST_ROWS = 20
_BANDS = 4


def inputs(panel: Panel, features: Floats, lags: str) -> Floats:
    """Rounded, so that the last bits of a sum cannot move a row across a split."""
    if lags == "filtered":
        x = summaries(features, panel.learners.coefficients[FILTER])
    elif lags == "bands" and features.shape[2] > 1:
        groups = np.array_split(features[:, :, 1:], min(_BANDS, features.shape[2] - 1), axis=2)
        x = np.hstack([features[:, :, 0], *(group.mean(axis=2) for group in groups)])
    else:
        x = features[:, :, 0]
    return x.round(6)


def table_of(panel: Panel, features: Floats, y: Values, lags: str) -> Table:
    """Numbers are put in the panel's standard units."""
    return Table.of(inputs(panel, features, lags), panel.coding.standard(y) if panel.coding.numeric else y)


def training_rows(pipeline: Pipeline, table: Table, count: int, memory: float) -> Ints:
    """Of the first `count` rows, as many within the memory as leave the pipeline small and quick."""
    rows = span = min(max(int(count * memory), _LEAST_ROWS), count)
    while rows > _LEAST_ROWS:
        cost = estimate(pipeline, replace(table.shape, rows=rows))
        if cost.size <= _MOST_BYTES and cost.fit <= _FIT_SECONDS and cost.row <= _ROW_SECONDS:
            break
        rows = int(rows * 0.8)
    return np.linspace(count - span, count - 1, rows).round().astype(np.int64)


def outcomes_of(panel: Panel, predicted: Floats, states: Values) -> Floats:
    """WEKA's answers by row and outcome."""
    if panel.coding.numeric:
        return panel.coding.decode(np.clip(predicted, -2, 2)[:, None, None])[:, 0]
    return predicted @ panel.coding.outcomes(states)


@dataclass(frozen=True)
class Searched:
    configuration: Json  # "pipeline" and "choices", as a search gave them
    arrays: Mapping[str, NDArray[Any]]

    @classmethod
    def fit(
        cls, engine: Engine, configuration: Json, panel: Panel, features: Floats, y: Values, seed: int
    ) -> "Searched":
        """Raises Failure."""
        pipeline, choices = engine.catalogue.read(configuration["pipeline"]), configuration["choices"]
        table = table_of(panel, features, y, choices["lags"])
        rows = training_rows(pipeline, table, len(table), choices["memory"])
        arrays = engine.fit(pipeline, table[rows], seed=seed).arrays
        if arrays["weka"].nbytes > 3 * _MOST_BYTES:
            raise Failure("failed", "the fitted pipeline is too large to keep in every version")
        return cls(configuration, arrays)

    def outcomes(self, engine: Engine, panel: Panel, features: Floats) -> Floats:
        x = inputs(panel, features, self.configuration["choices"]["lags"])
        return outcomes_of(panel, engine.predict(self.arrays, x), self.arrays["states"])
