"""Whether the lab's results fit the rows far better at another time, as when one file is in another zone."""

from collections.abc import Iterator

import numpy as np

from adaptsense.domain.data import SECOND, Floats, Ints, Values
from adaptsense.domain.outputs import present
from adaptsense.domain.timing import LEAST_TOLERANCE, spacing_of
from adaptsense.online.replay.dataset import Dataset

_MINUTE = 60 * SECOND
# In minutes. Whole hours come first, since they win a tie; 345 is Nepal's offset.
_SHIFTS = [sign * size for size in (*range(60, 841, 60), *range(30, 841, 60), 345, 15) for sign in (-1, 1)]
_LEAST_RESULTS, _MOST_RESULTS, _MOST_TAGS = 15, 200, 100
_FAR_BETTER = 0.6  # as a ratio of squared errors
_EVIDENCE = 25  # twice the log likelihood ratio, which chance does not reach at any of the shifts
_PENALTIES = np.array([1e-3, 1e-2, 1e-1, 1, 10])


def misalignments(dataset: Dataset) -> Iterator[str]:
    """A sentence for each target whose results do."""
    for target, values in dataset.results.items() if dataset.timed else ():
        at = np.flatnonzero(present(values) & dataset.rows.running)
        at = at[:: len(at) // _MOST_RESULTS + 1]
        if len(at) < _LEAST_RESULTS:
            continue
        shift = _best_shift(dataset, dataset.sampled[at], _as_numbers(values[at]))
        if abs(shift) < 60:
            continue
        hours = f"{abs(shift) / 60:g} h {'before' if shift < 0 else 'after'}"
        cause = (
            "It may be either a wrong zone, or a dead time of the process that is this long. "
            "Check each file's `zone`."
            if shift < 0
            else "A result cannot follow later readings, so check each file's `zone` and clock."
        )
        yield f"The results for {target!r} fit the rows {hours} their sample times far better. {cause}"


def _as_numbers(values: Values) -> Floats:
    """Ranks, so that a typo does not decide. For states, whether each is the commonest."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (codes == counts.argmax() if values.dtype == object else counts.cumsum()[codes]).astype(float)


def _best_shift(dataset: Dataset, sampled: Ints, y: Floats) -> int:
    """In minutes, or 0. Each shift is set against none on the results that have a row under both."""
    times, x = dataset.rows.times, dataset.rows.x
    reach, own = max(spacing_of(times), LEAST_TOLERANCE), np.searchsorted(times, sampled, side="right") - 1
    best, least, unshifted = 0, _FAR_BETTER, dict[bytes, float]()
    for shift in _SHIFTS:
        moved = sampled + shift * _MINUTE
        at = np.searchsorted(times, moved, side="right") - 1
        both = (at >= 0) & (moved - times[at] < reach)
        if (count := int(both.sum())) < max(_LEAST_RESULTS, len(y) // 2):
            continue
        if (key := both.tobytes()) not in unshifted:
            unshifted[key] = _unexplained(x[own[both]], y[both])
        ratio = _unexplained(x[at[both]], y[both]) / unshifted[key]
        if ratio < least and -count * np.log(ratio) > _EVIDENCE:
            best, least = shift, ratio
    return best


def _unexplained(x: Floats, y: Floats) -> float:
    """The share of y's steps that ridge regression on the tags' steps misses, by leave-one-out.

    Steps from sample to sample are used, since two series that only drift seem to fit at any shift.
    """
    steps, y = np.nan_to_num(np.diff(x, axis=0)).clip(-1e100, 1e100), np.diff(y)
    steps = steps / np.maximum(np.linalg.norm(steps, axis=0), 1e-300)
    if not y.any() or not steps.size:
        return 1.0
    if steps.shape[1] > _MOST_TAGS:  # only for speed, so the choice must not look at y
        steps = steps[:, :: steps.shape[1] // _MOST_TAGS + 1]
    u, sizes, _ = np.linalg.svd(steps, full_matrices=False)
    kept = sizes[:, None] ** 2 / (sizes[:, None] ** 2 + _PENALTIES)
    misses = (y[:, None] - u @ (kept * (u.T @ y)[:, None])) / (1 - u**2 @ kept)
    return float(np.clip((misses**2).sum(axis=0).min() / (y @ y), 1e-6, 1))
