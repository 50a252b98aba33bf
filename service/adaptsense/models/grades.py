"""What a model keeps about each grade: some of its examples, and how wide its intervals must be."""

from dataclasses import dataclass, field

import numpy as np

from adaptsense.domain.data import Floats, Ints

MOST_GRADES = 40
"""So many get a channel of their own, the most frequent first. The others go by the tags alone."""
_KEPT = 24  # examples of each grade that outlast newer ones of other grades
_HALF_LIFE = 150  # of a miss, in results of its own grade
_PRIOR = 25  # results' worth of belief that a grade misses as much as any other
_UNKNOWN = 3  # a grade without results has intervals that are wider by so many usual ones
_MILESTONES = (3, 6, 12)  # results of a grade, each of which is worth a refit
_FADING = 3  # results, with which that falls to a half


def remembered(codes: Floats, count: int) -> Ints:
    """The places of `count` examples of these grades: the latest, with room for the last few of each grade.

    So a grade that returns after long is still known.
    """
    places = np.arange(len(codes))
    if len(codes) <= count:
        return places
    grades = np.unique(codes[~np.isnan(codes)])
    each, kept = min(_KEPT, max(count // 2 // max(len(grades), 1), 1)), np.zeros(len(codes), bool)
    for grade in grades:
        kept[places[codes == grade][-each:]] = True
    return np.sort(np.lexsort((places, kept))[-count:])


def _none() -> Floats:
    return np.zeros(0)


@dataclass(frozen=True)
class GradeRecord:
    """By the grade's code. Empty for a sensor without grades."""

    results: Floats = field(default_factory=_none)  # how many the learners have had
    misses: Floats = field(default_factory=_none)  # their faded sum, in usual half-widths
    mass: Floats = field(default_factory=_none)  # their faded count

    @classmethod
    def of(cls, codes: Floats, earlier: "GradeRecord") -> "GradeRecord":
        """For learners that were fitted to examples of these grades."""
        results = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(earlier.results))
        return cls(
            results.astype(float), *(_padded(each, len(results)) for each in (earlier.misses, earlier.mass))
        )

    def scored(self, codes: Floats, misses: Floats) -> "GradeRecord":
        """`misses` are in half-widths, before `widening`."""
        given = ~np.isnan(codes)
        known, misses = codes[given].astype(int), misses[given]
        size = max(len(self.results), int(known.max(initial=-1)) + 1)
        results, sums, mass = (_padded(each, size) for each in (self.results, self.misses, self.mass))
        counted = np.isfinite(misses)
        tamed = np.minimum(np.nan_to_num(misses) / _newness(results)[known], 2) * counted
        counts = np.bincount(known, counted, size)
        kept = 0.5 ** (counts / _HALF_LIFE)
        more = np.bincount(known, minlength=size)
        return GradeRecord(
            results + more, kept * sums + np.bincount(known, tamed, size), kept * mass + counts
        )

    def has_grown(self, before: "GradeRecord") -> bool:
        """Whether a young grade has reached its next milestone."""
        then, now = np.searchsorted(
            _MILESTONES, [_padded(before.results, len(self.results)), self.results], "right"
        )
        return bool((now > then).any())

    @property
    def widening(self) -> Floats:
        """The factor on each grade's intervals; then that of any other grade, and of a row without one."""
        if not len(self.results):
            return _none()
        usual = self.misses.sum() / self.mass.sum() if self.misses.any() else 1
        own = (self.misses / usual + _PRIOR) / (self.mass + _PRIOR) if self.misses.any() else 1
        return np.append(own * _newness(self.results), [1 + _UNKNOWN, 1])


def widening_of(widening: Floats, codes: Floats) -> Floats:
    """By row, from a record's `widening`."""
    return widening[np.where(np.isnan(codes), -1, np.minimum(codes, len(widening) - 2)).astype(int)]


def _newness(results: Floats) -> Floats:
    return 1 + _UNKNOWN / (1 + (results / _FADING) ** 2)


def _padded(values: Floats, size: int) -> Floats:
    return np.pad(values, (0, size - len(values)))
