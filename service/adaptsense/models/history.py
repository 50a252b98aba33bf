"""The bounded stretch of the past that fits read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adaptsense.domain.data import Examples, Floats, Ints
from adaptsense.domain.grades import grade_column
from adaptsense.domain.outputs import Output
from adaptsense.domain.strategy import Step
from adaptsense.models.fitting import Fitting
from adaptsense.models.grades import remembered
from adaptsense.models.lags import Lags
from adaptsense.support.sharing import digest

MEMORY = 5000
"""A fit reads at most this many labels, and fewer where they would take more than _CELLS readings."""
_CELLS = 6_000_000
_LEAST_MEMORY = 200


@dataclass(frozen=True)
class History:
    output: Output
    examples: Examples
    lags: Lags
    features: Floats
    signs: Ints  # by channel; 0 for none

    @classmethod
    def read(cls, step: Step, most: int = MEMORY) -> "History":
        """The latest examples, with lags of up to an eighth of the rows that they span."""
        labels = step.record.labels(step.output, after=-1, through=step.through, last=most)
        span = int(np.ptp(labels.keys))
        max_lag = min(step.settings.auto.max_lag, span // 8)
        cells = max(min(span / len(labels), max_lag), 10) * max(len(step.tags), 20)
        count = int(np.clip(_CELLS / cells, _LEAST_MEMORY, most))
        grade, chosen = grade_column(step.settings.grade, step.tags), labels[-count:]
        if grade is not None and count < len(labels):
            chosen = labels[remembered(step.examples(labels, 0).x[:, grade], count)]
        examples = step.examples(chosen, max_lag)
        lags = Lags.fit(examples.window, step.tags, max_lag, grade)
        signs = np.array([step.signs.get(column, 0) for column in lags.columns.tolist()], np.int64)
        return cls(step.output, examples, lags, lags.features(examples.window), signs)

    def fitting(self, count: int, latest: int | None = None) -> Fitting:
        """To the first `count` examples."""
        examples, features = self.examples[:count], self.features[:count]
        return Fitting(self.output, examples, self.lags, features, self.signs, self._digest, latest)

    @cached_property
    def _digest(self) -> bytes:
        """Of all that a fit reads."""
        examples, output = self.examples, np.array(repr(self.output))
        return digest(
            output,
            self.features,
            examples.y,
            examples.window.times,
            self.lags.edges,
            self.lags.grade,
            self.signs,
        )
