"""Which strategy works: ranks, gains and significance, on the batches that all lanes scored."""

from collections.abc import Mapping

import numpy as np

from adaptsense.core.data import Floats, Json
from adaptsense.core.metrics import Tally

REFERENCES = ("baseline", "last-value")
LAST_VALUE = "last-value"
SIGNIFICANCE = 0.05
"""A gain counts as proven below this p-value, in the verdict and in the recommendation alike."""
BOUND = "sable-optimal"
UNCOMPARED: Json = {"rank": None, "compared_rows": 0, "gain": {}, "p_value": {}, "by_target": {}}
COMPARED_BATCHES = 1000
"""Comparisons use at most this many of the latest batches."""


def compare(lanes: Mapping[str, Mapping[int, Tally]]) -> dict[str, Json]:
    """By lane: its average `rank` over batches, and by reference its `gain` and that gain's `p_value`.

    The loss is the absolute error where targets are numeric, and otherwise a wrong state. Several targets
    count equally, each relative to the lanes' median error on it. A gain is the share of the reference's
    loss that the lane avoids. Lanes that have scored nothing are left out.
    """
    lanes = {
        name: lane for name, lane in lanes.items() if name != BOUND and any(t.rows for t in lane.values())
    }
    numbers = sorted(set.intersection(*map(set, lanes.values()))) if lanes else []
    tallies = [[lane[number] for lane in lanes.values()] for number in numbers[-COMPARED_BATCHES:]]
    tallies = [row for row in tallies if row[0].rows and len({_counts(tally) for tally in row}) == 1]
    if not tallies:
        return {}
    targets, errors = _errors(tallies)
    losses, rows = _losses(tallies, errors), sum(row[0].rows for row in tallies)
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


def _gain(own: Floats, other: Floats) -> float | None:
    return float(1 - own.sum() / other.sum()) if other.sum() else None


def _significance(own: Floats, other: Floats) -> float | None:
    """Differences count relative to each batch's losses, or a reference that drifts off would drown them."""
    relative = (own - other) / np.maximum(own + other, np.finfo(float).tiny)
    p = p_value(relative)
    # A lane that wins most batches, yet loses on the whole, is shown to be neither better nor worse.
    return 1.0 if p is not None and relative.sum() * (own - other).sum() <= 0 else p


def _counts(tally: Tally) -> tuple[int, ...]:
    return (tally.rows, *sorted(sums.rows for sums in tally.sums.values()))


def _losses(tallies: list[list[Tally]], errors: Floats) -> Floats:
    """Summed loss by batch and lane."""
    if not len(errors):
        return np.array([[tally.wrong for tally in row] for row in tallies], dtype=float)
    scale = np.median(errors.sum(axis=1), axis=1)
    return (errors / np.where(scale > 0, scale, 1)[:, None, None]).sum(axis=0)


def _errors(tallies: list[list[Tally]]) -> tuple[list[str], Floats]:
    """The numeric targets, and the summed absolute errors by target, batch and lane."""
    targets = sorted({name for row in tallies for name in row[0].sums})
    errors = [
        [[t.sums[name].absolute if name in t.sums else 0 for t in row] for row in tallies] for name in targets
    ]
    return targets, np.array(errors, dtype=float)
