"""Stand-ins for readings that are missing or not believed."""

from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints
from adaptsense.quality.reference import Reference


class Anchors(NamedTuple):
    """By tag, its last believed reading, in standard units."""

    times: Floats  # minus infinity where it has had none
    z: Floats
    residuals: Floats

    @classmethod
    def none(cls, tags: int) -> "Anchors":
        return cls(np.full(tags, -np.inf), np.zeros(tags), np.zeros(tags))


def estimated(
    reference: Reference, anchors: Anchors, times: Ints, z: Floats, lost: Bools
) -> tuple[Floats, Floats, Anchors]:
    """`z` with the lost cells' likeliest values, the spreads of those, and the next anchors.

    A tag follows its neighbours. What they did not explain of its last believed reading fades with time.
    """
    columns = np.flatnonzero(lost.any(axis=0))
    gone, spreads = lost[:, columns], np.zeros(z.shape)
    # By cell, the row of the last believed reading. Row 0 is the anchor.
    last = np.maximum.accumulate(np.where(gone, 0, np.arange(1, len(z) + 1)[:, None]))

    def at_last(anchor: Floats, values: Floats) -> Floats:
        return np.take_along_axis(np.vstack([anchor[columns], values]), last, axis=0)

    since = at_last(anchors.times, np.broadcast_to(times[:, None], gone.shape))
    ages = np.maximum((times[:, None] - since) / reference.spacing, 1)
    near, decay = reference.persistence[:, :, None, columns].swapaxes(0, 1)
    own_kept, residual_kept = np.where(np.isinf(ages), 0, near * decay ** (ages - 1))

    # A lost neighbour is first carried on by itself, and passes its own error on.
    levels, unknown = at_last(anchors.z, z[:, columns]), (1 - own_kept**2) * gone
    filled = z.copy()
    filled[:, columns] = np.where(gone, own_kept * levels, levels)
    residuals = filled @ reference.to_residuals
    passed_on = np.sqrt(unknown) @ np.abs(np.eye(len(columns)) - reference.to_residuals[columns][:, columns])
    remainders = at_last(anchors.residuals, residuals[:, columns])
    variance = reference.unexplained[columns] ** 2 * (1 - residual_kept**2) + passed_on**2
    # A remainder far beyond the usual, as of a drift, may well last.
    variance += (
        np.maximum(np.abs(remainders) - 2 * reference.unexplained[columns], 0) * (1 - residual_kept)
    ) ** 2
    through_neighbours = gone & (variance < unknown)
    filled[:, columns] += through_neighbours * (residual_kept * remainders - residuals[:, columns])
    spreads[:, columns] = np.sqrt(np.minimum(variance, unknown))

    later = Anchors(np.full(z.shape[1], float(times[-1])), filled[-1].copy(), residuals[-1].copy())
    for part, values in zip(later, (since, levels, remainders), strict=True):
        part[columns] = values[-1]
    return filled, spreads, later
