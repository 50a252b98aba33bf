"""Stand-ins for readings that are missing or not believed."""

import numpy as np

from adaptsense.core.checks.norms import Norms
from adaptsense.core.data import Bools, Floats, Ints


def estimates(norms: Norms, times: Ints, z: Floats, lost: Bools, reach: int) -> tuple[Floats, Floats]:
    """The lost cells' likeliest values and their spreads, in standard units and in the order of `z[lost]`.

    A tag follows its neighbours. What they did not explain of its last good reading fades with time.
    """
    columns = np.flatnonzero(lost.any(axis=0))
    known = ~(lost | np.isnan(z))[:, columns]
    last = np.maximum.accumulate(np.where(known, np.arange(len(z))[:, None], -1), axis=0)
    ages = np.maximum((times[:, None] - times[last]) / norms.spacing, 1)
    anchored = (last >= 0) & (ages <= reach)

    def faded(values: Floats, part: int) -> tuple[Floats, Floats]:
        near, decay = norms.persistence[part][:, columns]
        kept = np.where(anchored, near * decay ** (ages - 1), 0)
        return kept * np.nan_to_num(np.take_along_axis(values, last, axis=0)), 1 - kept**2

    # A lost neighbour is first carried on by itself, and passes its own error on.
    filled, variances = np.where(lost, 0, np.nan_to_num(z)), np.zeros(z.shape)
    carried, unknown = faded(z[:, columns], 0)
    filled[:, columns] = np.where(known, filled[:, columns], carried)
    variances[:, columns] = unknown * ~known
    expected = norms.expected_levels(filled)[:, columns]
    passed_on = (np.sqrt(variances)[:, norms.neighbours[1, columns]] * np.abs(norms.weights[1, columns])).sum(
        axis=2
    )
    remainder, open_share = faded(z[:, columns] - expected, 1)
    variance = norms.unexplained[columns] ** 2 * open_share + passed_on**2
    alone = variance > unknown
    values, spreads = np.where(alone, carried, expected + remainder), np.sqrt(np.minimum(variance, unknown))
    return values[lost[:, columns]], spreads[lost[:, columns]]
