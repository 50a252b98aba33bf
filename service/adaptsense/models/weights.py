"""Candidates' past errors at each horizon, and the weights that would have done best on them."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from adaptsense.domain.data import Bools, Floats, Ints
from adaptsense.domain.settings.auto import AutoSettings

HORIZONS = (1, 4, 16, 64, 256, 1024)
"""How many labels ahead of the latest one a row lies. A bias that helps one label ahead may harm at 256."""
MEAN, LAST_VALUE = 0, 1
"""The places of two candidates, which the learner without tags yields."""

_HALF_LIFE = 100  # labels, or
_HALF_LIFE_HORIZONS = 16  # this many horizons, if that is longer
_KEPT_ERRORS = 200
_MANY = 20  # labels that can speak for themselves
_FEW = 40  # scored labels
_SPREADING = 15  # independent cases that it takes to tell two candidates apart
_DOUBT = 1.5  # the share of the loss that chance alone would let a blend gain, times the independent cases
PROBATION = 10
"""Later labels on which a newcomer is scored before it gets any weight."""
_UNPROVEN = 0.5  # until labels say otherwise, a newcomer's loss is taken to exceed the blend's by this share


@dataclass(frozen=True)
class Evidence:
    """By horizon, what is known about errors on labels that no learner had seen. Old errors fade."""

    products: Floats  # the upper triangle of the sum of candidates' error products
    mass: Floats  # the faded count of labels
    log_ages: Floats  # the faded sum of the logarithms of the latest label's age
    counts: Ints
    errors: Floats  # a sample of the blend's latest errors; NaN where there is none yet
    disagreements: Floats  # of the learners, on the rows of that sample
    weights: Floats  # by candidate
    # By candidate, the count of labels at the first horizon until which it has no weight. Empty for none.
    barred_until: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def empty(cls, size: int) -> "Evidence":
        """For that many candidates."""
        horizons = len(HORIZONS)
        return cls(
            np.zeros((horizons, size * (size + 1) // 2)),
            np.zeros(horizons),
            np.zeros(horizons),
            np.zeros(horizons, dtype=np.int64),
            np.full((horizons, _KEPT_ERRORS), np.nan),
            np.zeros((horizons, _KEPT_ERRORS)),
            np.tile(np.eye(size)[min(LAST_VALUE, size - 1)], (horizons, 1)),
        )

    def regrouped(self, earlier: Ints) -> "Evidence":
        """For other candidates, given each one's place among these, or -1 for a newcomer.

        A newcomer was chosen on the past labels, so they say nothing about it. It gets the blend's past
        errors with some of its own added, and only later labels can make it look better than that.
        """
        size, new = self.weights.shape[1], earlier < 0
        products, upper = [], np.triu_indices(len(earlier))
        for packed, weights in zip(self.products, self.weights, strict=True):
            past, mixes = _square(packed, size), np.where(new[:, None], weights, np.eye(size)[earlier])
            own = np.diag(new * _UNPROVEN * (weights @ past @ weights))
            products.append((mixes @ past @ mixes.T + own)[upper])
        weights = self.weights[:, earlier] * ~new
        weights[:, LAST_VALUE] += 1e-12  # in case all that had weight have left
        barred = self.barred_until[earlier] if len(self.barred_until) else 0
        return replace(
            self,
            products=np.array(products),
            weights=weights / weights.sum(axis=1, keepdims=True),
            barred_until=np.where(new, self.counts[0] + PROBATION, barred),
        )

    @property
    def barred(self) -> Bools:
        """By candidate, whether it is still on probation."""
        until = self.barred_until if len(self.barred_until) else np.zeros(self.weights.shape[1])
        return until > self.counts[0]

    @property
    def settled(self) -> Ints:
        """The horizons with enough labels to go by. The first always counts."""
        return np.flatnonzero((self.mass >= 4 + np.array(HORIZONS) / 2) | (np.array(HORIZONS) == 1))

    @property
    def ages(self) -> Floats:
        return np.exp(self.log_ages / np.maximum(self.mass, 1))

    def learn(
        self,
        horizon: int,
        made: Floats,
        truth: Floats,
        ages: Floats,
        disagreements: Floats,
        settings: AutoSettings,
    ) -> None:
        """Add predictions by label, candidate and outcome, in place: the caller owns the arrays."""
        count, ahead = len(made), HORIZONS[horizon]
        fading = 0.5 ** (1 / max(_HALF_LIFE, _HALF_LIFE_HORIZONS * ahead))
        recency = fading ** np.arange(count)[::-1]
        for sums in (self.products, self.mass, self.log_ages):
            sums[horizon] *= fading**count
        self.mass[horizon] += recency.sum()
        self.log_ages[horizon] += recency @ np.log(np.maximum(ages, 1))

        # The blend's errors are those of the weights before these labels, unless there were none to speak of.
        weights, before = self.weights[horizon].copy(), int(self.counts[horizon])
        self.counts[horizon] += count
        self._reweigh(horizon, made, truth, recency, settings)
        if not before and count >= _MANY:
            weights = self.weights[horizon]
        sampled = (before + np.arange(count)) % _spacing(horizon) == 0
        # For states, any one number that follows the probabilities' errors will do.
        blended = (weights @ made - truth) @ np.arange(1, truth.shape[1] + 1)
        for sample, new in ((self.errors, blended), (self.disagreements, disagreements)):
            sample[horizon] = np.append(sample[horizon], new[sampled])[-_KEPT_ERRORS:]

    def _cases(self, horizon: int) -> float:
        """How many independent errors the sums hold. On a random walk, one lasts about two horizons."""
        errors, lasting = self.errors[horizon][~np.isnan(self.errors[horizon])], 2.0 * HORIZONS[horizon]
        if len(errors) >= _MANY and errors.any():
            errors = np.clip(errors / np.quantile(np.abs(errors[errors != 0]), 0.9), -1, 1)
            correlation = np.clip(1 - (np.diff(errors) ** 2).mean() / (errors**2).mean() / 2, 0, 0.99)
            lasting = min(lasting, _spacing(horizon) * (1 + correlation) / (1 - correlation))
        return float(self.mass[horizon] / lasting + 1)

    def _reweigh(
        self, horizon: int, made: Floats, truth: Floats, recency: Floats, settings: AutoSettings
    ) -> None:
        """For numbers the weights minimise Huber's loss, by reweighting; for states, the Brier score."""
        count, size, outcomes = made.shape
        numeric, upper, free = outcomes == 1, np.triu_indices(size), ~self.barred
        errors = made - (believed(truth, made, 0) if numeric else truth)[:, None]
        earlier, influence, cases = self.products[horizon].copy(), recency, self._cases(horizon)
        for _ in range(3 if numeric and count >= _MANY else 1):
            if numeric:
                blended = np.abs(self.weights[horizon] @ errors)[:, 0]
                past = np.abs(self.errors[horizon]) if count < _MANY else []
                typical = np.nanmedian(np.append(blended, past))
                floor = np.maximum(typical, 1e-3 * np.abs(errors).max(axis=(1, 2)) + 1e-300)
                influence = recency / np.maximum(blended, floor)
            scaled = (errors * np.sqrt(influence)[:, None, None]).transpose(0, 2, 1).reshape(-1, size)
            self.products[horizon] = earlier + (scaled.T @ scaled)[upper]
            products = _square(self.products[horizon], size)[free][:, free]
            self.weights[horizon, free] = _weigh(products, cases, settings, few=self.counts[0] < _FEW)


def _square(upper_triangle: Floats, size: int) -> Floats:
    square, upper = np.zeros((size, size)), np.triu_indices(size)
    square[upper] = square[upper[::-1]] = upper_triangle
    return square


def _spacing(horizon: int) -> int:
    """Labels between sampled errors."""
    return max(HORIZONS[horizon] // 8, 1)


def believed(truth: Floats, made: Floats, margin: float) -> Floats:
    """A label far outside all candidates says no more about which is best than one just outside."""
    low, high = made.min(axis=1), made.max(axis=1)
    reach = 5 * (high - low) + margin
    return np.clip(truth, low - reach, high + reach)


def _weigh(products: Floats, cases: float, settings: AutoSettings, *, few: bool) -> Floats:
    """Weights that are not negative and sum to 1. Little evidence spreads them over the good candidates."""
    losses = np.diag(products)
    weights = np.zeros(len(products))
    if settings.weighting == "equal" or len(losses) == 1:
        weights[:] = 1
    elif products[LAST_VALUE, LAST_VALUE] <= 1e-12 * losses.max():
        weights[LAST_VALUE] = 1
    elif settings.weighting == "best":
        weights[losses.argmin()] = 1
    else:
        # Shrink towards a guess without tags, as James and Stein do, by the gain that may be chance.
        fallback, weights = np.eye(len(losses))[LAST_VALUE], _least_loss(products, cases)
        if few:  # the last value is then no safer than the mean
            fallback[:2] = _least_loss(products[:2, :2], cases)
        loss = weights @ products @ weights
        doubt = (_DOUBT / 2 if few else _DOUBT) * loss / cases
        weights += (fallback - weights) * doubt / max(fallback @ products @ fallback - loss, doubt, 1e-300)
    return np.maximum(weights, 0) / weights.sum()


def _least_loss(products: Floats, cases: float) -> Floats:
    """With v = w / (w' P w), the least w' P w on the simplex is a non-negative least squares problem."""
    losses = np.diag(products)
    root = np.sqrt(losses / losses.max() + 1e-14)
    correlations = products / losses.max() / np.outer(root, root)
    factor = np.linalg.cholesky(correlations + (_SPREADING / cases + 1e-6) * np.eye(len(losses)))
    target = solve_triangular(factor, root.min() / root, lower=True)
    weights = nnls(factor.T, target, maxiter=100 * len(losses))[0] / root
    return weights / weights.sum()
