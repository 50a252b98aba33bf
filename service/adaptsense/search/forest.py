"""SMAC3's random forest and expected improvement. Importing this takes seconds."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from ConfigSpace import Configuration, ConfigurationSpace, Float
from smac.acquisition.function import EI
from smac.model.random_forest import RandomForest

from adaptsense.domain.data import Floats

_INACTIVE = -1.0  # SMAC's own value for a hyperparameter whose condition does not hold


@lru_cache(16)
def _space(width: int) -> ConfigurationSpace:
    space = ConfigurationSpace()
    space.add([Float(f"{column:04}", (0, 1)) for column in range(width)])
    return space


class Forest:
    """Trained on configurations as named features, of which each has only its active ones."""

    def __init__(self, features: Sequence[Mapping[str, float]], losses: Floats, seed: int) -> None:
        self._columns = {
            name: at for at, name in enumerate(sorted({name for row in features for name in row}))
        }
        self._width = 64 * (1 + len(self._columns) // 64)  # so that few spaces are ever built
        self._model = RandomForest(
            _space(self._width),
            n_trees=12,
            ratio_features=0.5,
            min_samples_split=3,
            min_samples_leaf=1,
            max_leaf_nodes=len(losses) + 1,  # SMAC's default makes each tree allocate two million nodes
            splitter="best",
            pca_components=None,
            n_jobs=1,
            seed=seed,
        )
        self._model.train(self._matrix(features), losses)

    def mean(self, features: Sequence[Mapping[str, float]]) -> Floats:
        return self._model.predict(self._matrix(features))[0].ravel()

    def improvement(self, features: Sequence[Mapping[str, float]], best: float) -> Floats:
        """The expected improvement on the loss `best`."""
        improvement, space = EI(), _space(self._width)
        improvement.update(self._model, eta=best)
        try:
            return improvement([Configuration(space, vector=row) for row in self._matrix(features)]).ravel()
        except ValueError:  # SMAC raises where rounding takes an improvement below zero
            return np.maximum(best - self.mean(features), 0)

    def _matrix(self, features: Sequence[Mapping[str, float]]) -> Floats:
        matrix = np.full((len(features), self._width), _INACTIVE)
        for row, named in zip(matrix, features, strict=True):
            for name, value in named.items():
                if (column := self._columns.get(name)) is not None:
                    row[column] = value
        return matrix
