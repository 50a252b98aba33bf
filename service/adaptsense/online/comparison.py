"""Which strategy works: ranks, gains and significance, on the batches that all lanes scored."""

import threading
from collections.abc import Mapping
from functools import reduce

import numpy as np

from adaptsense.domain.data import Floats, Ints, Json
from adaptsense.models.designs import NO_TAGS, USUAL_COURSE
from adaptsense.online.metrics import Sums, Tally

REFERENCES = ("baseline", "last-value")
LAST_VALUE = "last-value"
SIGNIFICANCE = 0.05
"""A gain counts as proven below this p-value, in the verdict and in the recommendation alike."""
BOUND = "sable-optimal"
UNCOMPARED: Json = {
    "rank": None,
    "compared_rows": 0,
    "gain": {},
    "p_value": {},
    "by_target": {},
    "same_as": [],
    "own_weight": {},
}
COMPARED_BATCHES = 1000
"""Comparisons use at most this many of the latest batches."""
_SAME = 1e-6  # errors that differ by less than this share differ only by rounding

Recipes = Mapping[str, Mapping[str, Json]]
"""Those of the lanes' latest versions, by lane and output."""


class RecentLosses:
    """What a comparison needs of the lanes' tallies, in a form that is quick to bring up to date."""

    def __init__(self) -> None:
        self.lock, self.cursor = threading.Lock(), -1  # for a user who keeps it: how far it has read
        self.targets: list[str] = []
        self.batches: dict[str, Ints] = {}  # by lane, in order
        # By lane and batch: its rows and wrong states, then by target its rows and absolute error.
        self.sums: dict[str, Floats] = {}

    def update(self, lane: str, tallies: Mapping[int, Tally], first: int = 0) -> None:
        """Take in these batches' new tallies, and forget the batches before `first`."""
        if new := sorted({name for tally in tallies.values() for name in tally.sums} - set(self.targets)):
            self.targets += new
            self.sums = {
                name: np.pad(sums, ((0, 0), (0, len(new)), (0, 0))) for name, sums in self.sums.items()
            }
        empty, shape = Sums(), (-1, 1 + len(self.targets), 2)
        given = [
            [(t.rows, t.wrong), *((s.rows, s.absolute) for s in (t.sums.get(n, empty) for n in self.targets))]
            for t in tallies.values()
        ]
        numbers = np.append(np.array(list(tallies), np.int64), self.batches.get(lane, np.zeros(0, np.int64)))
        sums = np.concatenate([np.reshape(each, shape) for each in (given, self.sums.get(lane, []))])
        numbers, places = np.unique(numbers, return_index=True)
        self.batches[lane], self.sums[lane] = numbers[numbers >= first], sums[places[numbers >= first]]


def compare(tallies: Mapping[str, Mapping[int, Tally]], recipes: Recipes | None = None) -> dict[str, Json]:
    recent = RecentLosses()
    for lane, own in tallies.items():
        recent.update(lane, own)
    return compare_losses(recent, recipes or {})


def compare_losses(recent: RecentLosses, recipes: Recipes) -> dict[str, Json]:
    """By lane: its average `rank` over batches, and by reference its `gain` and that gain's `p_value`.

    The loss is the absolute error where targets are numeric, and otherwise a wrong state. Several targets
    count equally, each relative to the lanes' median error on it. A gain is the share of the reference's
    loss that the lane avoids. Lanes that have scored nothing are left out.

    `same_as` names the lanes that had the same errors in every batch, and `own_weight` is by output.
    """
    lanes = [name for name, sums in recent.sums.items() if name != BOUND and sums[:, 0, 0].any()]
    if not lanes:
        return {}
    numbers = reduce(np.intersect1d, (recent.batches[name] for name in lanes))[-COMPARED_BATCHES:]
    sums = np.stack([recent.sums[name][np.searchsorted(recent.batches[name], numbers)] for name in lanes], 1)
    sums = sums[(sums[:, 0, 0, 0] > 0) & (sums[..., 0] == sums[:, :1, :, 0]).all(axis=(1, 2))]
    if not len(sums):
        return {}
    targets = sorted(name for at, name in enumerate(recent.targets, 1) if sums[:, 0, at, 0].any())
    errors = np.array([sums[:, :, 1 + recent.targets.index(name), 1] for name in targets])
    losses, rows = _losses(errors) if targets else sums[:, :, 0, 1], int(sums[:, 0, 0, 0].sum())
    # Each other lane adds 1 to a rank where it did better, and a half where it tied.
    ranks = (np.sign(losses[:, :, None] - losses[:, None, :]).sum(axis=2).mean(axis=0) + len(lanes) + 1) / 2
    references = {name: index for index, name in enumerate(lanes) if name in REFERENCES}
    return {
        name: {
            "rank": float(ranks[lane]),
            "compared_rows": rows,
            "gain": {
                reference: _gain(losses[:, lane], losses[:, other]) for reference, other in references.items()
            },
            "p_value": {
                reference: _significance(losses[:, lane], losses[:, other])
                for reference, other in references.items()
            },
            "by_target": {
                target: {
                    "gain": _gain(own[:, lane], own[:, last]),
                    "p_value": _significance(own[:, lane], own[:, last]),
                }
                for target, own in zip(targets, errors, strict=True)
                if (last := references.get(LAST_VALUE)) is not None
            },
            "same_as": sorted(
                other
                for at, other in enumerate(lanes)
                if at != lane and np.allclose(sums[:, lane], sums[:, at], rtol=_SAME, atol=0)
            ),
            "own_weight": {
                output: 0.0 if name == LAST_VALUE else _own_weight(recipe)
                for output, recipe in recipes.get(name, {}).items()
            },
        }
        for lane, name in enumerate(lanes)
    }


def p_value(differences: Floats) -> float | None:
    """Two-sided test that a series of loss differences has mean zero, allowing for autocorrelation.

    This is Diebold and Mariano's statistic over batches, with the long-run variance from the series'
    lowest 0.4 n^(2/3) cosine frequencies, which makes it Student's t with that many degrees of freedom.
    None with fewer than five batches, or where the two never differ.
    """
    from scipy.fft import dct
    from scipy.special import stdtr

    count = len(differences)
    if count < 5 or not differences.any():
        return None
    freedom = max(2, round(0.4 * count ** (2 / 3)))
    variance = float(np.mean(dct(differences, norm="ortho")[1 : freedom + 1] ** 2))
    if not variance:
        return 0.0
    return float(2 * stdtr(freedom, -abs(differences.mean()) / np.sqrt(variance / count)))


def _own_weight(recipe: Json) -> float:
    """The share of a version's weight on candidates that read tags. The others only repeat or average labels.

    A model that is no blend has all the weight.
    """
    candidates = recipe.get("candidates", []) if "progress" in recipe else []
    total = sum(each["weight"] for each in candidates)
    tagless = ("last-value", "mean", NO_TAGS.name, USUAL_COURSE.name)
    own = sum(each["weight"] for each in candidates if each["name"].partition(" + ")[0] not in tagless)
    return round(own / total, 3) if total else 1.0


def _gain(own: Floats, other: Floats) -> float | None:
    return float(1 - own.sum() / other.sum()) if other.sum() else None


def _significance(own: Floats, other: Floats) -> float | None:
    """Differences count relative to each batch's losses, or a reference that drifts off would drown them."""
    relative = (own - other) / np.maximum(own + other, np.finfo(float).tiny)
    p = p_value(relative)
    # A lane that wins most batches, yet loses on the whole, is shown to be neither better nor worse.
    return 1.0 if p is not None and relative.sum() * (own - other).sum() <= 0 else p


def _losses(errors: Floats) -> Floats:
    """Summed loss by batch and lane, from the summed absolute errors by target, batch and lane."""
    scale = np.median(errors.sum(axis=1), axis=1)
    return (errors / np.where(scale > 0, scale, 1)[:, None, None]).sum(axis=0)
