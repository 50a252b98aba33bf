"""A prediction as the sum of a base, a bias and a part for each tag."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import Floats, Json, Window
from adaptsense.models.explaining.probing import variants
from adaptsense.quality.effects import Effects

MOST_TAGS = 16
_FAINT = 0.003  # of all tags' importance. A tag below this stays in the base


@dataclass(frozen=True)
class Parts:
    """By wanted row."""

    base: Floats  # with every listed tag at its usual value, and without the bias
    tags: dict[str, Floats]

    def of(self, row: int, value: float) -> Json:
        """The bias is whatever else made the served value, such as a ramp."""
        base, tags = float(self.base[row]), {name: float(part[row]) for name, part in self.tags.items()}
        return {"base": base, "bias": value - base - sum(tags.values()), "tags": tags}


def parts(effects: Effects) -> Parts:
    """For a numeric output.

    The tags go from their usual values to their readings one after another, and again in the opposite order.
    A tag's part is the mean of its two steps, so two tags that act together share that equally.
    """
    checked, reference = effects.checked, effects.checked.reference
    first = max(int(effects.at.min()) - checked.model.lookback, 0)
    window = Window(effects.screened.rows[first : int(effects.at.max()) + 1], effects.at - first)
    x, importance = window.rows.x, np.minimum(checked.importance, 1e150)
    ranked = np.argsort(-importance, kind="stable")[:MOST_TAGS]
    tags = ranked[importance[ranked] > _FAINT * importance.sum()].tolist()
    usual = x[0].copy()
    if len(reference.samples):
        known = np.array([tag.categorical for tag in checked.tags[: len(reference.centre)]], bool)
        usual[: len(known)] = np.where(
            known, reference.samples[len(reference.samples) // 2], reference.centre
        )

    def with_usual(some: list[int]) -> Floats:
        changed = x.copy()
        changed[:, some] = usual[some]
        return changed

    count = len(tags)
    steps = [*(tags[done:] for done in range(count)), *(tags[:left] for left in range(1, count))]
    # As made-up rows, like the variants: what an analyser adds belongs to the bias.
    plain = checked.strategy.predict(checked.model, replace(window, moments=window.times))
    made = variants(checked, window, list(map(with_usual, steps))) if tags else plain.y[None]
    forward = np.diff(np.vstack([made[:count], plain.y]), axis=0)
    backward = -np.diff(np.vstack([plain.y, made[count:], made[0]]), axis=0)
    shares = {checked.tags[tag].name: (forward[at] + backward[at]) / 2 for at, tag in enumerate(tags)}
    return Parts(made[0] - (0 if plain.bias is None else plain.bias), shares)
