"""The contract between a strategy and the step function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from adaptsense.domain.data import Bools, Examples, Floats, Ints, Json, Labels, Tag, Values, Window
from adaptsense.domain.outputs import Output
from adaptsense.domain.settings.sensor import SensorSettings


@dataclass(frozen=True, eq=False)
class Model:
    """One output's fitted model, as plain data that nobody changes.

    `recipe` is small, strict JSON (no NaN), and is shown to users. `arrays` holds numeric or fixed-width
    text arrays, never objects; it may be pruned, and is then refitted.
    """

    recipe: Json
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    lookback: int = 0  # earlier rows that a prediction needs
    matters: tuple[int, ...] | None = None  # the tags that have any weight in a prediction; None for all
    wants_search: bool = False  # asks for a background search on the data that this model saw
    failure: str | None = None  # a part of it could not be renewed. The step reports that; it is not stored


@dataclass(frozen=True)
class Estimates:
    """One output's predictions. Every row gets a finite number or a state, whatever its tags hold."""

    y: Values
    low: Floats | None = None
    high: Floats | None = None
    probabilities: Mapping[str, Floats] | None = None  # by state; a numeric output's states are LEVELS
    usual: Floats | None = (
        None  # half the interval of an ordinary row at that time, if rows' intervals differ
    )
    good: Bools | None = None  # whether each row's quality is good. Strategies leave this to the checks
    bias: Floats | None = None  # the part of `y` that comes from the latest labels and not from tags
    disputed: Bools | None = None  # the analyser has contradicted the model for longer than a calibration


@dataclass(frozen=True)
class Trial:
    """One pipeline scored during a search."""

    batch: int  # the search ran on the data through this batch
    number: int  # from 0 within its search, in proposal order
    pipeline: Json
    status: str  # "complete", or why it stopped early
    error: float | None  # validation error on the folds that it ran
    seconds: float
    detail: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Found:
    """The result of a search on the data through `batch`, as the strategy's `search` returned it."""

    batch: int
    result: Json


class SearchLog(Protocol):
    """Where one search finds its lane's history, and leaves its own trials."""

    def history(self) -> Sequence[Trial]:
        """Trials of the lane's earlier searches, oldest first; at most the latest HISTORY_TRIALS."""

    def resumed(self) -> Sequence[Trial]:
        """What this very search recorded before its process was killed."""

    def record(self, trials: Sequence[Trial]) -> None:
        """Store trials durably, all or none."""

    def cancelled(self) -> bool:
        """Whether the search should end now with the best that it has."""


LASTING, LEARNING = "lasting.", "learning."
"""What a model's arrays may have in front of their names, so that they take less room.

Those under `lasting.GROUP.` seldom change, and a group is stored once for all versions that have it. Those
under `learning.` are read by `adapt` alone, and old versions lose them.
"""
HISTORY_TRIALS = 2000


class Record(Protocol):
    """A sensor's rows and labels as they stood at one batch. Later changes are invisible."""

    @property
    def tags(self) -> tuple[Tag, ...]: ...

    def labels(self, output: Output, *, after: int, through: int, last: int | None = None) -> Labels:
        """Labels that first came in batches `after` + 1 to `through`; at most the `last` latest in time."""

    def window(self, keys: Ints, lookback: int) -> Window:
        """These rows, in the order given."""


def window_of(record: Record, keys: Ints, spans: Ints | None, lookback: int) -> Window:
    """As `record.window`, where samples may be composite."""
    if spans is None or not spans.any():
        return record.window(keys, lookback)
    categorical = tuple(np.flatnonzero([tag.categorical for tag in record.tags]).tolist())
    return replace(record.window(keys, lookback + int(spans.max())), spans=spans, categorical=categorical)


@dataclass(frozen=True)
class Step:
    """All that a strategy may know when it makes one output's model through batch `through`.

    Tags can be appended between steps, so `x` may be wider than when a model was fitted. A categorical
    tag's `categories` may list values that only later rows hold: go by the codes in the examples.
    """

    settings: SensorSettings
    output: Output
    record: Record
    after: int  # the model being adapted has learnt the batches through this one; -1 at the start
    through: int
    found: Found | None = None
    signs: Mapping[int, int] = field(
        default_factory=dict
    )  # by tag, 1 or -1: the sign that its gain must have
    # The column of the output's analyser, and a record that has its readings. `record` hides them.
    analyser: tuple[int, Record] | None = None

    @property
    def tags(self) -> tuple[Tag, ...]:
        return self.record.tags

    def new(self, *, last: int | None = None, lookback: int = 0) -> Examples:
        """The examples that the model has not learnt. A late one may be older than those that it has."""
        return self._examples(self.after, self.through, last, lookback)

    def known(self, *, last: int | None = None, lookback: int = 0) -> Examples:
        """All examples so far, the new ones included, or the `last` latest by sample time."""
        return self._examples(-1, self.through, last, lookback)

    def future(self, *, lookback: int = 0) -> Examples:
        """The next batch. Empty, except in a backtest for a strategy that `foresees`."""
        return self._examples(self.through, self.through + 1, None, lookback)

    def _examples(self, after: int, through: int, last: int | None, lookback: int) -> Examples:
        return self.examples(
            self.record.labels(self.output, after=after, through=through, last=last), lookback
        )

    def examples(self, labels: Labels, lookback: int) -> Examples:
        return Examples(window_of(self.record, labels.keys, labels.spans, lookback), labels)


@dataclass(frozen=True)
class Traits:
    """How the step function treats a strategy.

    `Step.found` is None where there is no result. In `start` it is that of the initial search. In `adapt`:
    - with `search` "each", that of a search on this very step, unless it was skipped;
    - with "background", that of the latest finished search that a model asked for with `wants_search`.
    """

    gathers: bool = True  # adapts only once `min_rows` new labels have gathered
    incremental: bool = False  # builds on its last model's arrays, so a correction replays from a checkpoint
    initial: bool = False  # starts from the sensor's initial search, which all such lanes share
    search: Literal["never", "each", "background"] = "never"
    adapts: bool = True
    mends: bool = True  # gets estimates in place of suspect readings. Its quality is judged either way
    keeps_signs: bool = False  # obeys `Step.signs`. Otherwise it never sees a tag that has a sign
    foresees: bool = False
    task: Literal["classify", "regress"] | None = None  # the only one that it can do, if not both


class Strategy(Protocol):
    """A way to turn a model and a batch into the next model, for one output.

    Methods are pure functions of their arguments, seeded by `settings.search.seed`, and may be called
    from several threads. `start` gets at least one example, and `adapt` at least one new one, unless
    withdrawals took them away. A strategy that is not incremental adapts from a model's recipe alone.
    """

    def traits(self, settings: SensorSettings) -> Traits: ...

    def start(self, step: Step) -> Model: ...

    def adapt(self, model: Model, step: Step) -> Model:
        """Return `model` itself to make no new version."""

    def predict(self, model: Model, window: Window) -> Estimates:
        """A row's prediction does not depend on which other rows are wanted. May raise UnreadableModel."""


class SearchingStrategy(Strategy, Protocol):
    def search(self, model: Model | None, step: Step, log: SearchLog, seconds: float) -> Json:
        """Search for `settings.search.trials` trials if that is set, or else for `seconds`.

        `model` is None in the initial search, which must not depend on the strategy that runs it.
        """
