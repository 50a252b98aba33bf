"""A Gaussian process over a lot's age, its totals and its readings: the course that lots have in common.

It is fitted together with the ways in which a lot strays, so that six results of one lot count for little
more than one where they only say that this lot ran high.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from adaptsense.domain.data import Floats, Ints
from adaptsense.models.lot_effects import PARTS, Points, among, likelihood, wildness
from adaptsense.models.regression import Memory, ridge
from adaptsense.models.surface import distances

_STEPS = 30
_SPREAD = 3  # of the logarithm of each size, under the prior
_HEIGHTS = 1, 1, 0.1  # the prior's medians for the smooth, the linear and the quadratic part
_STRAYING = 0.003  # and for each of the ways in which a lot strays
_BESIDE_AGE = 0.2  # the relevance of all other inputs together, where the age has 1


@dataclass(frozen=True)
class LotProcess:
    reads: Floats  # scaled by relevance
    centre: Floats
    heights: Floats
    known: Floats
    weights: Floats

    def scores(self, inputs: Floats, times: Ints) -> Floats:
        """By row and column, of which there is one."""
        shapes, _ = _shapes(inputs - self.centre, self.known)
        return (self.heights @ (shapes @ self.weights) + self.weights.sum())[:, None]

    @property
    def lag_weights(self) -> Floats:
        return np.abs(self.reads).sum(axis=2)


def fit_lot_process(features: Floats, reads: Floats, y: Floats, rows: Points, zero: float) -> LotProcess:
    """The first input of `reads` is the age. `zero` is where the target's own 0 lies among `y`."""
    x = np.tensordot(features, reads)
    # A total grows with the age. What it says beyond that is how it differs from the usual.
    age = x[:, 0] - x[:, 0].mean()
    reads = reads - reads[..., :1] * np.append(0, age @ x[:, 1:] / (age @ age + 1e-9))
    spreads = np.tensordot(features, reads).std(axis=0)
    reads = reads / np.where(spreads > 1e-6, spreads, np.inf)
    x = np.tensordot(features, reads)
    centre, unit = x.mean(axis=0), y.std() or 1
    x, y, count = x - centre, y / unit, x.shape[1]

    # The labels themselves must not serve as levels, or a lot's share would explain them exactly.
    levels = np.abs(x @ ridge(x, y[:, None], Memory())[:, 0] + y.mean() - zero / unit)
    strays = among(Points(rows.times, rows.starts, levels / (levels.mean() + 1e-9)), rows.paces)
    medians = np.log([1, *[_BESIDE_AGE / max(count - 1, 10)] * (count - 1), *_HEIGHTS, *[_STRAYING] * PARTS])

    def sizes(theta: Floats) -> list[Floats]:
        return np.split(np.exp(np.clip(medians + _SPREAD * theta, -16, 6)), [count, count + len(_HEIGHTS)])

    def fitted(theta: Floats, wild: Floats) -> tuple[float, Floats, Floats, Floats]:
        relevance, heights, straying = sizes(theta)
        z = x * np.sqrt(relevance)
        shapes, decay = _shapes(z, z)
        covariance = 1 + np.tensordot(heights, shapes, 1) + np.tensordot(straying, strays, 1) + np.diag(wild)
        loss, slope, weights = likelihood(covariance, y)
        bent = slope * decay * heights[0]
        by_products = slope * (heights[1] + 2 * heights[2] * shapes[1]) + bent
        by_relevance = ((by_products @ z) * z).sum(axis=0) - bent.sum(axis=1) @ z**2
        by_size = [heights * np.tensordot(shapes, slope), straying * np.tensordot(strays, slope)]
        gradient = _SPREAD * np.concatenate([by_relevance, *by_size]) + theta
        return loss + float(theta @ theta) / 2, gradient, slope, weights

    theta, wild = np.zeros(len(medians)), np.zeros(len(y))
    for steps in (_STEPS, _STEPS // 3):
        options = {"maxiter": steps}
        theta = minimize(lambda *a: fitted(*a)[:2], theta, (wild,), "L-BFGS-B", jac=True, options=options).x
        wild = wildness(*fitted(theta, np.zeros(len(y)))[2:])
    relevance, heights, _ = sizes(theta)
    root = np.sqrt(relevance)
    return LotProcess(reads * root, centre * root, heights, x * root, unit * fitted(theta, wild)[3])


def _shapes(points: Floats, known: Floats) -> tuple[Floats, Floats]:
    """Matern's kernel of order 3/2, the linear and the quadratic one; and the first one's decay."""
    apart, products = distances(points, known), points @ known.T
    decay = np.exp(-apart)
    return np.array([(1 + apart) * decay, products, products**2]), decay
