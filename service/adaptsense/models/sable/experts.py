"""Local experts, and how they are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.domain.settings.sable import SableSettings
from adaptsense.models.numerics import divide, filled
from adaptsense.models.pls import Summary, pls
from adaptsense.models.sable.shrinkage import Shrinkage, choose_shrinkage

LATENT = 12
REACH = 50
"""An input further than this many standard deviations from an expert's mean counts as missing."""
SCALED_AXES = 3
"""With scaling, descriptors use this many latent variables. Later ones are mostly noise."""
STACKED_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Expert:
    """A linear model, in the units of the tags, of the inputs' distances from `summary.mean`."""

    summary: Summary
    reach: Floats  # by input: a greater distance counts as none
    slopes: Floats
    axes: Floats  # a row per latent variable that its descriptors use; zeros for one that it lacks
    level: float
    low: float  # predictions are held between these
    high: float


@dataclass(frozen=True, eq=False)
class Trainer:
    """Fits the experts of one step."""

    settings: SableSettings
    spread: Floats  # of each column over the recent rows
    low: float  # of the recent labels
    high: float
    shrinkage: Shrinkage

    @staticmethod
    def of(settings: SableSettings, earlier: Floats, batch: Floats, *, anchor: bool = True) -> "Trainer":
        """`earlier` holds the latest rows before `batch`. Only with `anchor` may their slopes be used."""
        recent = np.vstack([earlier, batch])
        spread = Summary.of(recent).spread
        shrinkage = Shrinkage(0.0, np.zeros(len(spread) - 1))
        if settings.scale and settings.latent is None:
            shrinkage = choose_shrinkage(recent, len(batch), spread, anchor=anchor)
        return Trainer(settings, spread, recent[:, -1].min(), recent[:, -1].max(), shrinkage)

    @property
    def latent(self) -> int:
        """Unscaled inputs have a column of ones beside them."""
        return max(1, min(self.settings.latent or LATENT, len(self.spread) - self.settings.scale))

    @property
    def tolerance(self) -> float:
        """Errors that differ by less are equal."""
        return 1e-9 * (self.spread[-1] or abs(self.high))

    def fit(self, summaries: Sequence[Summary]) -> list[Expert]:
        """Small problems are solved together, since numpy's overhead would outweigh each one."""
        fit = self._fit_scaled if self.settings.scale else self._fit_unscaled
        together = max(1, STACKED_CELLS // max((summary.root.size for summary in summaries), default=1))
        starts = range(0, len(summaries), together)
        return [expert for start in starts for expert in fit(summaries[start : start + together])]

    def _fit_scaled(self, summaries: Sequence[Summary]) -> list[Expert]:
        # A tag that hardly moved within one batch must not be blown up to the size of the others.
        own = np.array([summary.spread for summary in summaries])
        spreads = np.maximum(own, self.spread)[:, :-1]
        gains = divide(1.0, spreads)
        roots = _stacked([summary.root for summary in summaries]) * (own > 0)[:, None]
        x = roots[..., :-1] * gains[:, None]
        anchors = self.shrinkage.anchor * self.spread[:-1] * (spreads > 0)
        axes, loadings = pls(x, roots[..., -1] - np.matvec(x, anchors), self.latent, self.shrinkage.ridge)
        slopes = (anchors + np.vecmat(loadings, axes)) * gains
        telling = np.abs(loadings) > 1e-6 * self.spread[-1]
        axes = (axes * gains[:, None] * telling[..., None])[:, :SCALED_AXES]
        experts = []
        for at, summary in enumerate(summaries):
            level = summary.mean[-1]
            low, high = min(self.low, level - 3 * own[at, -1]), max(self.high, level + 3 * own[at, -1])
            bounds = low - (high - low), high + (high - low)
            experts.append(Expert(summary, REACH * spreads[at], slopes[at], axes[at], level, *bounds))
        return experts

    def _fit_unscaled(self, summaries: Sequence[Summary]) -> list[Expert]:
        """As in the paper: nothing is centred, and a column of ones stands for the intercept."""
        means = filled(np.array([summary.mean for summary in summaries]))
        sizes = np.sqrt([summary.weight for summary in summaries])
        roots = _stacked([np.vstack([sizes[at] * means[at], one.root]) for at, one in enumerate(summaries)])
        y = roots[..., -1].copy()
        roots[..., -1] = 0
        roots[:, 0, -1] = sizes
        axes, loadings = pls(roots, y, self.latent)
        slopes = np.vecmat(loadings, axes)
        levels = np.vecdot(means[:, :-1], slopes[:, :-1]) + slopes[:, -1]
        reach = np.full(means.shape[1] - 1, np.inf)
        return [
            Expert(summary, reach, slopes[at, :-1], axes[at, :, :-1], levels[at], -1e120, 1e120)
            for at, summary in enumerate(summaries)
        ]


def _stacked(matrices: Sequence[Floats]) -> Floats:
    stack = np.zeros((len(matrices), max(map(len, matrices)), matrices[0].shape[1]))
    for layer, matrix in zip(stack, matrices, strict=True):
        layer[: len(matrix)] = matrix
    return stack
