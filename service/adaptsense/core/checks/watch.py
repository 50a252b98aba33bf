"""What a version knows about its instruments, and about its own latest misses."""

from dataclasses import dataclass, field
from typing import Literal, TypeVar

from adaptsense.core.checks.norms import Norms, Range
from adaptsense.core.data import ALWAYS, Floats

_Readings = TypeVar("_Readings", float, Floats)

PROVEN = 3
"""Lab results that must speak for a finding before predictions that rest on it are good again."""


@dataclass(frozen=True)
class Finding:
    """A stretch of time in which a tag's readings were frozen, or shifted by a step that nothing explains."""

    kind: Literal["frozen", "step", "unit"]
    tag: int
    start: int
    end: int | None = None  # the first time after it; None while it lasts
    before: float = 0  # where the tag would have been without the step
    after: float = 0  # where the step took it
    gain: float = 1  # how much more it has moved since
    votes: int = 0  # lab results that showed a step to be the instrument's, or a frozen reading to be true
    labels: int = 0  # lab results that have come since it began

    @property
    def is_confirmed(self) -> bool:
        """Whether the lab has shown a step to be the instrument's, so that the readings are corrected."""
        return self.kind != "frozen" and self.votes > 0

    def corrected(self, readings: _Readings) -> _Readings:
        return self.before + (readings - self.after) / self.gain


@dataclass(frozen=True)
class Notes:
    """The part of a watch that is stored for good."""

    ranges: tuple[Range, ...] = ()  # by tag: the readings that the model has learnt from
    findings: tuple[Finding, ...] = ()
    through: int = ALWAYS[0]  # the time of the latest label that was examined
    reach: int = 0  # rows for which a step stays in doubt without word from the lab
    yardstick: float = 0  # the size of a large ordinary error, for a model without intervals
    skipped: tuple[int, ...] = ()  # the latest labelled rows that were not learnt, for lost readings
    blind: int = 0  # how many of those came in a row, up to now
    miss: float = 0  # the latest label's error, in half-widths
    proving: int = 0  # labels that must still be met before predictions are good again
    labels: int = 0  # how many there have been
    surveyed: int = 0  # and how many when the norms were fitted
    mends: bool = True  # False for a model that takes readings as they are, like those of release 0.1.0


@dataclass(frozen=True, eq=False)
class Watch:
    notes: Notes = field(default_factory=Notes)
    norms: Norms | None = None  # None where its arrays were pruned, or it never had any
