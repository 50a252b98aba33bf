"""Ask a model about several variants of the same rows at once."""

from collections.abc import Sequence

import numpy as np

from adaptsense.domain.data import Floats, Rows, Window
from adaptsense.quality.checked_model import CheckedModel

_CELLS = 2_000_000  # in one call


def variants(checked: CheckedModel, window: Window, readings: Sequence[Floats]) -> Floats:
    """By variant and wanted row, the prediction with these readings in place of the window's."""
    rows, count = window.rows, max(_CELLS // max(window.rows.x.size, 1), 1)
    # The copies follow one another with a gap that no lag reaches across.
    spacing = int(checked.reference.spacing)
    step = 2 * int(rows.times[-1] - rows.times[0]) + 100 * spacing * (checked.model.lookback + 1)
    count, made = min(count, max(2**61 // step, 1)), []
    for start in range(0, len(readings), count):
        some = readings[start : start + count]
        turns = np.arange(len(some))[:, None]
        copies = Rows(
            np.arange(len(some) * len(rows)),
            (rows.times + step * turns).ravel(),
            np.vstack(some),
            np.tile(rows.running, len(some)),
            None if rows.starts is None else np.tile(rows.starts, len(some)),
        )
        stacked = Window(
            copies, (window.at + len(rows) * turns).ravel(), moments=np.tile(window.times, len(some))
        )
        made.append(checked.strategy.predict(checked.model, stacked).y.reshape(len(some), -1))
    return np.vstack(made)
