"""SABLE as a learner of a panel, which gives it lagged inputs, a bias update and intervals.

The panel chooses its lags and scales anew at each fit, and earlier experts cannot read those inputs.
So each fit starts the pool again, and takes it through the lane's latest batches in turn.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

import numpy as np

from adaptsense.domain.data import Floats, Json, Values
from adaptsense.domain.settings.sable import SableSettings
from adaptsense.models.designs import Arrays
from adaptsense.models.sable.experts import Trainer
from adaptsense.models.sable.inputs import Inputs
from adaptsense.models.sable.mechanisms import first_pool
from adaptsense.models.sable.pool import Pool
from adaptsense.models.sable.rules import Rule
from adaptsense.models.sable.state import SableState
from adaptsense.support.sharing import digest

BATCHES = 8
"""The most batches that a fit goes through. All earlier examples train the first expert."""
_RECENT_BATCHES, _RECENT_ROWS = 6, 1000
"""Spreads and shrinkage are judged on that many batches' worth of rows, and at least that many rows."""
_UNPACKED = 256  # pools that stay in memory


@dataclass(frozen=True)
class SableEstimator:
    """Predicting needs none of the fields."""

    rule: Rule = field(default_factory=lambda: Rule("0", corrects=False))
    settings: SableSettings = field(default_factory=SableSettings)
    batches: tuple[int, ...] = ()  # how many examples each of the latest had, oldest first

    def rows(self, x: Floats, y: Values) -> int:
        return len(y)

    def fit(self, x: Floats, y: Values) -> Arrays:
        table, cuts = np.column_stack([x, y]), self._cuts(len(y))
        history = table[: cuts[0]]
        pools = {"": first_pool(history, Trainer.of(self.settings, history[:0], history, anchor=False))}
        kept = None
        for first, end in pairwise(cuts):
            recent = max(end - max(_RECENT_BATCHES * (end - first), _RECENT_ROWS), 0)
            batch, anchor = table[first:end], self.rule.deploys != "retrain"
            trainer = Trainer.of(self.settings, table[recent:first], batch, anchor=anchor)
            # Correction starts from the best candidate, so choosing which one was deployed would be wasted.
            rule = Rule("0", corrects=True) if self.rule.corrects and end < len(y) else self.rule
            pools, kept = rule.adapted(pools, batch, trainer)
        mechanism = next(iter(pools))
        arrays = SableState(Inputs(), {mechanism: pools[mechanism]}).pack()
        key = np.frombuffer(digest(*arrays.values()), np.uint8)
        return arrays | {"kept": np.array([kept or ""]), "digest": key}

    def _cuts(self, count: int) -> list[int]:
        """Where the first expert's examples end, and then each batch. That expert keeps a fair share."""
        starts = count - np.cumsum(np.minimum(self.batches[::-1], count // 2))
        return sorted({count, *starts[starts >= max(count // (BATCHES + 1), 1)].astype(int).tolist()})

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        return _pool(_Stored(arrays["digest"].tobytes(), arrays)).predict(x)


def described(arrays: Arrays) -> Json:
    """For a recipe, from what `fit` returned."""
    mechanism, kept = arrays["mechanisms"].item() or None, arrays["kept"].item() or None
    return {"mechanism": mechanism, "kept": kept, "experts": len(arrays["experts"])}


@dataclass(frozen=True)
class _Stored:
    digest: bytes
    arrays: Arrays = field(compare=False)


@lru_cache(_UNPACKED)
def _pool(stored: _Stored) -> Pool:
    return SableState.unpack(stored.arrays).deployed
