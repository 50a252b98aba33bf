"""Where the plant is changing from one grade to another."""

from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import Bools, Floats

TRANSITION_ROWS = 12
"""After a change of grade, the rows in which set points are expected to step."""


class Campaign(NamedTuple):
    """The grade that the plant is making. A row without one does not end it."""

    column: int
    code: float = np.nan
    rows: int = TRANSITION_ROWS  # since its first one, up to that many

    def after(self, x: Floats) -> tuple["Campaign", Bools]:
        """The campaign after these rows, and which of them are in a transition."""
        codes = np.append(self.code, x[:, self.column])
        places = np.arange(len(codes))
        codes = codes[np.maximum.accumulate(np.where(np.isnan(codes), 0, places))]
        begins = np.append(False, np.abs(np.diff(codes)) > 0)
        rows = places - np.maximum.accumulate(np.where(begins, places, -self.rows))
        later = Campaign(self.column, float(codes[-1]), min(int(rows[-1]), TRANSITION_ROWS))
        return later, rows[1:] < TRANSITION_ROWS
