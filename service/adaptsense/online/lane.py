"""A lane's versions, and what its host (the backtest or a worker) provides to the step function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from adaptsense.domain.data import Ints, Json, Values
from adaptsense.domain.outputs import Output
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates, Found, Model, Record, SearchLog
from adaptsense.quality.following import RowSource
from adaptsense.quality.lab import LabState
from adaptsense.quality.watch import Notes, Watch

INITIAL = "initial"
"""The owner of the search that the pipeline lanes share. Every other search is owned by a lane."""
CHECKPOINT_EVERY = 50
"""Versions 1, 51, 101 and so on are never pruned."""
NEW_VIEW = -1
"""What `LaneRecord.reread` gives after a revision, which may even change what the tags are."""


@dataclass(frozen=True)
class Fit:
    """One output's model, and the batches (`after` + 1 to `through`) that were new to it."""

    model: Model
    after: int
    through: int
    watch: Watch
    made: int = 0  # the batch at which it was fitted
    heard: int = -1  # the batch of the latest background search that had ended by then


@dataclass(frozen=True)
class Version:
    number: int  # from 1 within its lane
    batch: int  # made when this batch was the latest
    fits: Mapping[str, Fit]  # by output; one that could not be fitted yet is absent
    whole: bool = True  # False when the models' arrays were pruned or are unreadable
    resumable: bool = True  # False when they can predict, but lack what learning needs


@dataclass(frozen=True)
class Predicted:
    """A lane's predictions for the rows that one batch labelled first."""

    keys: Ints
    outputs: Mapping[str, Estimates]


class LaneRecord(Record, RowSource, Protocol):
    @property
    def batch(self) -> int: ...

    @property
    def settings(self) -> SensorSettings:
        """Those that were in force when the batch came."""

    def lab(self, output: Output) -> LabState | None: ...

    def revised(self, output: Output, *, after: int) -> int | None:
        """The earliest batch that brought a label which was corrected or withdrawn later than `after`."""

    def reread(self, *, after: int) -> int | None:
        """The earliest batch whose rows models see differently since `after`, through a change to them."""

    def for_version(self, batch: int) -> "LaneRecord":
        """The same rows, with the tags that a version made at that batch expects."""

    def at(self, batch: int) -> "LaneRecord":
        """The record as it stood at an earlier batch."""

    def times(self, keys: Ints) -> Ints: ...

    def due(self) -> tuple[Ints, Ints]:
        """Keys of the rows that this batch labelled first, in time order, and the batch each had seen."""

    def rescored(self) -> Sequence[int]:
        """Earlier batches whose rows got other labels in this one."""

    def spans(self, output: Output, keys: Ints) -> Ints | None:
        """For these rows' labels, as in Window."""

    def truth(self, output: Output, keys: Ints) -> Values:
        """The labels that these rows are scored by, blank where there is none. Revisions leave them be."""


class Lane(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def waits_for_searches(self) -> bool:
        """Whether the step function runs background searches itself, just before their result is due."""

    def version(self, through: int) -> Version | None:
        """The latest version made at or before that batch."""

    def numbered(self, number: int) -> Version | None: ...

    def notes(self, batch: int) -> Mapping[str, Notes]:
        """Those of that batch's outcome."""

    def restore(self, version: Version, *, replacing: bool) -> None:
        """Keep the arrays of a version that was refitted from its recipe; for good only if
        `replacing` its own.
        """

    def predicted(self, batch: int) -> Predicted: ...

    def search(
        self, owner: str, output: Output, batch: int, run: Callable[[SearchLog], Json]
    ) -> Found | None:
        """The stored result of that search, or else run and store it. None if the host skips it."""

    def found(self, owner: str, output: Output, *, before: int) -> Found | None:
        """The owner's latest finished search on the data of a batch before that one."""
