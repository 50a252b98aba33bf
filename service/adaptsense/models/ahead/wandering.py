"""How far predictions have ended up from forecasts, which take the tags to stay where they are."""

from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints, Rows, Window
from adaptsense.models.explaining.probing import variants
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.detectors import GAP

MOST_STEPS = 1000
_STEPS = np.unique(np.geomspace(1, MOST_STEPS, 20).round()).astype(np.int64)
_ORIGINS, _LEAST_ORIGINS = 200, 20
_CELLS = 4_000_000  # of made-up readings


@dataclass(frozen=True)
class Wandering:
    steps: Ints  # ascending; empty where there were too few rows to tell
    sizes: Floats  # that the promised share of differences stayed within; of logarithms on that scale

    @classmethod
    def measure(cls, checked: CheckedModel, rows: Rows, coverage: float) -> "Wandering":
        """By forecasting from some of these believed rows."""
        lookback, spacing = checked.model.lookback, int(checked.reference.spacing)
        # Rows of one stretch have no gap or stop between them.
        breaks = (np.diff(rows.times) > GAP * spacing) | ~(rows.running[1:] & rows.running[:-1])
        stretch = np.append(0, breaks.cumsum())
        count = np.clip(
            _CELLS // ((2 * lookback + 1) * max(rows.x.shape[1], 1)), 2 * _LEAST_ORIGINS, _ORIGINS
        )
        places = np.arange(lookback, len(rows))
        places = places[stretch[places - lookback] == stretch[places]]
        origins = places[
            np.unique(np.linspace(0, len(places), count, endpoint=False).astype(int))[: len(places)]
        ]
        later = np.minimum(origins[:, None] + _STEPS, len(rows) - 1)
        usable = (later == origins[:, None] + _STEPS) & (stretch[later] == stretch[origins, None])
        told = usable.sum(axis=0) >= max(_LEAST_ORIGINS, len(origins) / 2)
        if not told.any():
            return cls(_STEPS[:0], np.zeros(0))
        moment, wanted = checked.watch.notes.through + spacing, np.unique(later[:, told])
        real = checked.strategy.predict(
            checked.model, Window(rows, wanted, moments=np.full(len(wanted), moment))
        )
        ends = (
            real.y[wanted.searchsorted(later[:, told])],
            _held(checked, rows, origins, _STEPS[told], moment),
        )
        apart = np.abs(np.subtract(*(np.log(ends) if is_logarithmic(checked) else ends)))
        sizes = np.nanquantile(np.where(usable[:, told], apart, np.nan), coverage, axis=0)
        return cls(_STEPS[told], np.maximum.accumulate(sizes))

    def at(self, steps: Ints) -> Floats:
        """Past the farthest that was measured, they grow as a random walk does."""
        if not len(self.steps):
            return np.zeros(len(steps))
        return np.interp(steps, self.steps, self.sizes) * np.sqrt(np.maximum(steps / self.steps[-1], 1))

    def knows(self, steps: Ints) -> Bools:
        return steps <= 2 * self.steps.max(initial=0)


def is_logarithmic(checked: CheckedModel) -> bool:
    return checked.model.recipe.get("scale") == "log"


def _held(checked: CheckedModel, rows: Rows, origins: Ints, steps: Ints, moment: int) -> Floats:
    """By origin and step, the prediction if no tag had moved since. After the lookback it changes no more."""
    lookback = checked.model.lookback
    keys, (ahead, places) = (
        np.arange(2 * lookback + 1),
        np.unique(np.minimum(steps, lookback), return_inverse=True),
    )
    readings = [rows.x[origin + np.minimum(keys - lookback, 0)] for origin in origins.tolist()]
    made_up = Rows(keys, keys * int(checked.reference.spacing), readings[0], np.ones(len(keys), bool))
    window = Window(made_up, lookback + ahead, moments=np.full(len(ahead), moment))
    return variants(checked, window, readings)[:, places]
