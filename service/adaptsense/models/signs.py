"""Tags whose gain must have a given sign. They act through one linear filter, and no learner sees them."""

import numpy as np
from scipy.optimize import nnls

from adaptsense.domain.data import Floats, Ints
from adaptsense.models.regression import Memory

_MEMORY = Memory(0.7, 24)
_PENALTY = 1e-3  # relative to a feature's sum of squares


def signed_filter(features: Floats, y: Floats, signs: Ints, bands: int, others: Floats) -> Floats:
    """By channel and band: coefficients that have their channel's sign, or are 0.

    `signs` has 0 for a free channel. `others` holds what else explains `y`, by example and term.
    """
    signed, linear = np.flatnonzero(signs), np.zeros(features.shape[1:])
    if len(y) < 4 or not len(signed):
        return linear
    x = (features[:, signed, :bands] * signs[signed, None]).reshape(len(y), -1)
    x, y, others = (_MEMORY.detrended(values) for values in (x, y, others))
    both, others = np.column_stack([x, y]), np.column_stack([others, np.ones(len(y))])
    both -= others @ np.linalg.lstsq(others, both, rcond=1e-6)[0]
    damping = np.sqrt(_PENALTY * (both[:, :-1] ** 2).sum(axis=0).mean() + 1e-9) * np.eye(x.shape[1])
    sizes = nnls(np.vstack([both[:, :-1], damping]), np.append(both[:, -1], np.zeros(len(damping))))[0]
    linear[signed, :bands] = sizes.reshape(len(signed), -1) * signs[signed, None]
    return linear
