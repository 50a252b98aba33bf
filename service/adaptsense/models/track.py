"""How the blend has really done: its coverage, its lead over the references, and its error's course."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints

_RECENT = 20  # points that must show a rise
_POINTS = 200
_POINTS_PER_BATCH = 8
_RISE = 1.75
_STEP = 0.012  # of the logarithm of the intervals' stretch, per label and unit of excess misses
_MOST = 0.7
_LABELS_PER_STEP = 30  # neighbouring labels miss together, so a batch counts for at most this many


def stretched(stretch: float, inside: Bools, coverage: float) -> float:
    """Adaptive conformal inference: too many misses widen the intervals, and too few narrow them."""
    excess = (coverage - inside.mean()) / (1 - coverage)
    factor = np.exp(np.clip(_STEP * min(len(inside), _LABELS_PER_STEP) * excess, -_MOST, _MOST))
    return float(np.clip(stretch * factor, 0.5, 4))


@dataclass(frozen=True)
class Track:
    """Errors of each model on the labels that came next. An error is absolute, or 1 for a wrong state."""

    sums: Floats  # faded, by candidate, and last for the blend
    mass: Floats  # the faded count of labels
    points: Floats  # the blend's mean error on successive stretches, oldest first
    stretch: Floats  # the factor on conformal widths that keeps coverage on target
    ahead: Floats  # the usual age of the latest label when a row is predicted

    @classmethod
    def empty(cls, candidates: int) -> "Track":
        return cls(np.zeros(candidates + 1), np.array(0.0), np.zeros(0), np.array(1.0), np.array(0.0))

    def regrouped(self, earlier: Ints) -> "Track":
        """As `Evidence.regrouped`. A newcomer starts with the blend's past errors."""
        return replace(self, sums=self.sums[np.append(earlier, -1)])

    @property
    def errors(self) -> Floats:
        return self.sums / max(float(self.mass), 1)

    def scored(self, errors: Floats, ages: Floats) -> "Track":
        """`errors` goes by label and candidate, with the blend last."""
        count = len(errors)
        kept = 0.5 ** (count / max(200, 5 * count))
        stretches = np.array_split(errors[:, -1], min(count, _POINTS_PER_BATCH))
        return replace(
            self,
            sums=kept * self.sums + errors.sum(axis=0),
            mass=np.array(kept * self.mass + count),
            points=np.append(self.points, [part.mean() for part in stretches])[-_POINTS:],
            ahead=np.array(np.median(ages)),
        )

    def covered(self, inside: Bools, coverage: float) -> "Track":
        return replace(self, stretch=np.array(stretched(float(self.stretch), inside, coverage)))

    @property
    def rise(self) -> float | None:
        """The latest error over the earlier one, if it is clearly higher and has stayed so."""
        earlier, recent = self.points[:-_RECENT], self.points[-_RECENT:]
        if len(earlier) < _RECENT:
            return None
        usual = max(earlier.mean(), 1e-3 * recent.mean())
        recent = np.minimum(recent, np.sort(recent)[-3])
        lasting = all(half.mean() > _RISE * usual for half in np.split(recent, 2))
        clear = recent.mean() - usual > 3 * earlier.std() * np.sqrt(1 / _RECENT + 1 / len(earlier))
        return float(recent.mean() / usual) if lasting and clear else None
