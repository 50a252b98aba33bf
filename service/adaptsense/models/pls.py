"""Partial least squares, and the summary of rows that makes it recursive."""

from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.models.numerics import ROUNDING, column_means, divide, filled

STORED_ROWS = 64
"""A summary stays exact up to this many columns. A wider one keeps this many principal directions."""


@dataclass(frozen=True, eq=False)
class Summary:
    """All that PLS needs of a table: `root.T @ root` is the scatter of its rows about `mean`.

    `root` stands where equations 21 and 22 have the loadings. It equals them up to a rotation when they
    have full rank, and loses nothing when they do not. A missing cell counts as its column's mean, and a
    column that never held a value has a mean of NaN.
    """

    weight: float
    mean: Floats
    root: Floats

    @staticmethod
    def of(table: Floats) -> "Summary":
        mean = column_means(table)
        return Summary(len(table), mean, _shortened(filled(table - mean), 3))

    @property
    def spread(self) -> Floats:
        """Each column's standard deviation; exactly 0 for a constant."""
        spread = np.sqrt(np.einsum("ij,ij->j", self.root, self.root) / self.weight)
        return np.where(spread > ROUNDING * np.abs(self.mean), spread, 0)

    def joined(self, newer: "Summary", forgetting: float = 1.0) -> "Summary":
        """The summary of both tables, with this one's rows multiplied by `forgetting`."""
        older = self.weight * forgetting**2
        share = older / (older + newer.weight)
        shift = filled(self.mean - newer.mean)
        mean = np.where(np.isnan(newer.mean), self.mean, newer.mean + share * shift)
        root = np.vstack([forgetting * self.root, newer.root, np.sqrt(share * newer.weight) * shift])
        return Summary(older + newer.weight, mean, _shortened(root, 3))

    def compact(self) -> "Summary":
        """The same, in no more rows than it has columns, and at most STORED_ROWS."""
        root = _shortened(self.root, 1)
        if len(root) > STORED_ROWS:
            standard = root * divide(1.0, self.spread)
            root = np.linalg.eigh(standard @ standard.T).eigenvectors[:, -STORED_ROWS:].T @ root
        return Summary(self.weight, self.mean, root)


def _shortened(root: Floats, rows_per_column: int) -> Floats:
    """A square root of the same scatter, if this one is longer than allowed."""
    return np.asarray(np.linalg.qr(root, "r")) if len(root) > rows_per_column * root.shape[1] else root


def pls(x: Floats, y: Floats, latent: int, ridge: float = 0.0) -> tuple[Floats, Floats]:
    """Fit a stack of problems, `x[i]` against `y[i]`, without centring. Rows of zeros change nothing.

    Returns `axes` and `loadings`. The scores `x[i] @ axes[i].T` are those of NIPALS, at unit length, and
    the slopes are `loadings[i] @ axes[i]`. Where the data hold fewer than `latent` variables, the
    remaining axes are zero. `ridge` acts as further rows, `sqrt(ridge)` times the identity, with target 0.
    """
    count, rows, width = x.shape
    damping = np.sqrt(ridge)
    scores = np.zeros((count, latent, rows + width))
    axes = np.zeros((count, latent, width))
    loadings = np.zeros((count, latent))
    residual = np.hstack([y, np.zeros((count, width))])
    least = 1e-12 * np.sqrt(np.vecdot(y, y))
    size = np.sqrt(np.einsum("ijk,ijk->i", x, x))
    for found in range(min(latent, width)):
        axis = np.vecmat(residual[:, :rows], x) + damping * residual[:, rows:]
        score = np.hstack([np.matvec(x, axis), damping * axis])
        noise = 1e-12 * size * np.sqrt(np.vecdot(axis, axis))
        # In place of deflation. The second pass removes the first one's rounding, which unscaled tags need.
        for _ in range(2):
            overlap = np.matvec(scores[:, :found], score)
            score -= np.vecmat(overlap, scores[:, :found])
            axis -= np.vecmat(overlap, axes[:, :found])
        length = np.sqrt(np.vecdot(score, score))
        explained = np.vecdot(score, residual)
        unit = divide(1.0, np.where((length > noise) & (np.abs(explained) > least * length), length, 0))
        if not unit.any():
            break
        scores[:, found] = score * unit[:, None]
        axes[:, found] = axis * unit[:, None]
        loadings[:, found] = explained * unit
        residual -= loadings[:, found, None] * scores[:, found]
    return axes, loadings
