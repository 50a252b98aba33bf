"""What a version knows about its instruments, and about its own latest misses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np

from adaptsense.domain.data import ALWAYS, Floats, Tag
from adaptsense.quality.calibration import Range, bounds_of
from adaptsense.quality.reference import Reference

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

    @property
    def is_in_doubt(self) -> bool:
        """Whether it is a step that lasts, and that the lab has not settled."""
        return self.kind != "frozen" and not self.votes and self.end is None

    def corrected(self, readings: _Readings) -> _Readings:
        return self.before + (readings - self.after) / self.gain


@dataclass(frozen=True)
class Notes:
    """The part of a watch that is stored for good. It is the checkpoint from which a stream resumes."""

    ranges: tuple[Range, ...] = ()  # by tag: the readings that the model has learnt from
    findings: tuple[Finding, ...] = ()
    through: int = ALWAYS[0]  # the time of the latest label that was examined
    rests: tuple[tuple[int, int], ...] = ()  # the tags that stood still then, and for how many steps
    means: tuple[float | None, ...] = ()  # by tag, its mean over a long time
    strayed: tuple[
        tuple[int, int], ...
    ] = ()  # the tags whose mean is unusual beside the others', and since when
    surprises: tuple[tuple[int, float], ...] = ()  # the tags that have been surprising for long, in spreads
    drifting: int | None = None  # since when one of them may have been drifting
    reach: int = 0  # the rows that the lab takes for a few results, and the plant to line out at most
    yardstick: float = 0  # the size of a large ordinary error, for a model without intervals
    skipped: tuple[int, ...] = ()  # the latest labelled rows that were not learnt, for lost readings
    blind: int = 0  # how many of those came in a row, up to now
    miss: float = 0  # the latest label's error, in half-widths
    proving: int = 0  # labels that must still be met before predictions are good again
    never_negative: bool = False  # of a target that comes near zero
    labels: int = 0  # how many there have been
    surveyed: int = 0  # and how many when the reference was fitted
    mends: bool = True  # False for a model that takes readings as they are, like those of release 0.1.0


@dataclass(frozen=True, eq=False)
class Watch:
    notes: Notes = field(default_factory=Notes)
    reference: Reference | None = None  # None where its arrays were pruned

    @cached_property
    def bounds(self) -> Floats:
        return bounds_of(self.notes.ranges)

    @cached_property
    def far_bounds(self) -> Floats:
        """Half the range's width further out, or half its ratio if it spans decades.

        A tag that is not checked is never far.
        """
        (low, high), reference = self.bounds, self.reference
        margin = high / 2 - low / 2
        if reference is not None:
            margin = np.where(reference.checked, margin, np.inf)
        with np.errstate(all="ignore"):
            far = np.array([low - margin, high + margin])
            if reference is not None:
                tags = reference.by_ratio[low[reference.by_ratio] > 0]
                far[:, tags] = self.bounds[:, tags] * (high / low)[tags] ** np.array([[-0.5], [0.5]])
        return far

    def with_news(self, later: Notes | None) -> "Watch":
        """With what later labels showed about the instruments. What the model has learnt from stays."""
        if later is None or later.through <= self.notes.through:
            return self
        own = {name: getattr(self.notes, name) for name in ("ranges", "reach", "skipped", "mends")}
        return replace(self, notes=replace(later, **own))


def renumbered(notes: Notes, theirs: Sequence[Tag], ours: Sequence[Tag]) -> Notes:
    """Another version's notes, for a version whose tags may be others."""
    names = {tag.name: place for place, tag in enumerate(ours)}
    places = {place: names[tag.name] for place, tag in enumerate(theirs) if tag.name in names}
    means = {places[tag]: mean for tag, mean in enumerate(notes.means) if tag in places}
    return replace(
        notes,
        findings=tuple(replace(each, tag=places[each.tag]) for each in notes.findings if each.tag in places),
        rests=tuple((places[tag], count) for tag, count in notes.rests if tag in places),
        means=tuple(map(means.get, range(len(ours)))),
        surprises=tuple((places[tag], size) for tag, size in notes.surprises if tag in places),
        strayed=tuple((places[tag], time) for tag, time in notes.strayed if tag in places),
    )
