"""What a learner is to be, before it is fitted."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

from numpy.typing import NDArray

from adaptsense.domain.data import Floats, Values
from adaptsense.models.bias import TREND
from adaptsense.models.regression import Memory

Arrays: TypeAlias = dict[str, NDArray[Any]]


class Estimator(Protocol):
    """A learner from outside this layer, such as a WEKA pipeline. Both methods may raise Failure."""

    def fit(self, x: Floats, y: Values) -> Arrays:
        """For states, the array "states" must name the columns of probabilities."""

    def predict(self, arrays: Arrays, x: Floats) -> Floats: ...

    def rows(self, x: Floats, y: Values) -> int:
        """How many of these examples it can afford to learn."""


@dataclass(frozen=True)
class Design:
    """`lags` says what it reads of each channel.

    - "present": its value now.
    - "selected": the few smoothed lags that feature selection found.
    - "bands": its means over bands of lags.
    - "filtered": its part in a ridge regression over the bands, which has found its dead time.

    Of the kinds for lots, "lots" is a `LotProcess`, and "course" one that reads the age alone.
    """

    name: str
    kind: Literal["median", "ridge", "gaussian", "lots", "course", "outside"]
    lags: Literal["present", "selected", "bands", "filtered"] = "bands"
    memory: Memory = field(default_factory=Memory)
    surface: bool = False  # of a ridge: a smooth surface is fitted to what it leaves
    warped: bool = False
    updates: tuple[int, ...] = (0,)  # each makes a candidate of it
    estimator: Estimator | None = field(default=None, compare=False)


NO_TAGS = Design("no tags", "median", updates=(0, 1, 6, 48, TREND))
"""Leads every panel that adapts. Its first two candidates are the mean and the last value."""
USUAL_COURSE = Design("usual course", "course", updates=(0, 0))
"""Takes both those places where there are lots: the last value is of another age, or of another lot."""
