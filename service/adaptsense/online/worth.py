"""What a sensor is worth beside the lab alone, and with fewer lab results: by replaying its own history."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import Floats, Ints, Json, Labels, Tag, Window
from adaptsense.domain.outputs import Output
from adaptsense.domain.strategy import Record, Step, Strategy, window_of
from adaptsense.domain.timing import labels_ahead
from adaptsense.models.history import MEMORY
from adaptsense.models.weka.engine import Engine
from adaptsense.online.lane import LaneRecord
from adaptsense.online.learner import step_of
from adaptsense.online.strategies import make_strategy
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.survey import Believed, survey

EVERY = (1, 2, 3, 6)
"""Every so many lab results are kept."""
MOST_REPLAYED = 150
_LEAST_REPLAYED = 20
_INSIDE = 0.95
_DRAWS, _BLOCK = 400, 4  # of the bootstrap, which keeps neighbouring errors together


@dataclass(frozen=True)
class _Kept:
    """A record with only some of its labels, in batches of their own."""

    record: Record
    kept: Labels

    @property
    def tags(self) -> tuple[Tag, ...]:
        return self.record.tags

    def labels(self, output: Output, *, after: int, through: int, last: int | None = None) -> Labels:
        return self.kept[(self.kept.batch > after) & (self.kept.batch <= through)][-(last or 0) :]

    def window(self, keys: Ints, lookback: int) -> Window:
        return self.record.window(keys, lookback)


def worth(record: LaneRecord, output: Output, keys: Ints, y: Floats) -> Json | None:
    """By each of EVERY, the errors and margins on the later results. None where there are too few.

    `keys` and `y` are the latest results in time order, held ones too. The history before them stays whole.
    """
    labels = record.labels(output, after=-1, through=record.batch, last=MEMORY)
    if (count := min(len(labels) // 2, MOST_REPLAYED)) < _LEAST_REPLAYED:
        return None
    times, scored = record.times(labels.keys), record.times(keys)
    later = scored >= times[-count]
    keys, y, scored = keys[later], np.clip(y[later], -1e150, 1e150), scored[later]
    # Without a search's result it has no pipeline, so the engine never starts a JVM.
    replay = _Replay(make_strategy("auto", Engine()), record, output, labels, times, keys, scored)
    return {str(every): _figures(output, y, *replay.run(every)) for every in EVERY}


class _Replay:
    """Each result is predicted from those that the lab had reported by then, at its real pace."""

    def __init__(
        self,
        strategy: Strategy,
        record: LaneRecord,
        output: Output,
        labels: Labels,
        times: Ints,
        keys: Ints,
        scored: Ints,
    ) -> None:
        self._strategy, self._record, self._output, self._keys = strategy, record, output, keys
        self._watch, self._labels = survey(record, output, record.batch), labels
        step = step_of(strategy, record, output, self._watch, -1, record.batch)
        ahead = labels_ahead(step.examples(labels, 0), record.settings)
        places = np.minimum(times.searchsorted(scored), len(times) - 1)
        self._known = np.maximum(np.minimum(places - ahead[places], times.searchsorted(scored) - 1), 0)
        self._first = int(self._known.min())
        self._start = strategy.start(self._step(1, -1, 0))

    def _step(self, every: int, after: int, through: int) -> Step:
        since = np.maximum(np.arange(len(self._labels)) - self._first, 0)
        numbered = replace(self._labels, batch=since // every, seen=since // every - 1)
        kept = _Kept(self._record, numbered[since % every == 0])
        return step_of(self._strategy, self._record, self._output, self._watch, after, through, rows=kept)

    def run(self, every: int) -> tuple[Floats, Floats]:
        """For the scored rows: the sensor's values, and the last lab value."""
        batches, made = (self._known - self._first) // every, np.zeros(len(self._keys))
        model, learnt, record = self._start, 0, self._record
        for batch in np.unique(batches).tolist():
            if batch > learnt:
                model, learnt = self._strategy.adapt(model, self._step(every, learnt, batch)), batch
            keys = self._keys[batches == batch]
            window = window_of(
                Believed(record, self._watch), keys, record.spans(self._output, keys), model.lookback
            )
            made[batches == batch] = (
                CheckedModel(self._strategy, model, self._watch, record.tags).predict(window).y
            )
        return made, self._labels.y[self._first + batches * every]


def _figures(output: Output, y: Floats, sensor: Floats, lab: Floats) -> Json:
    rng, figures = np.random.default_rng(0), dict[str, object]()
    starts = rng.integers(len(y), size=(_DRAWS, -(-len(y) // _BLOCK), 1))
    draws = ((starts + np.arange(_BLOCK)) % len(y)).reshape(_DRAWS, -1)
    for prefix, made in (("", sensor), ("lab_", lab)):
        misses = y - np.clip(made, -1e150, 1e150)
        figures |= {
            f"{prefix}mae": float(np.abs(misses).mean()),
            f"{prefix}margin": float(_margin(output, misses)),
            f"{prefix}margin_range": np.quantile(_margin(output, misses[draws]), [0.05, 0.95]).tolist(),
            f"{prefix}relative_margin": float(_margin(output, misses / made)) if (made > 0).all() else None,
        }
    return figures | {"results": len(y)}


def _margin(output: Output, misses: Floats) -> Floats:
    """How far from a limit to aim, so that 95% of the product stays on its side. Along the last axis."""
    limits = [output.limits.usual, *output.limits.by_grade.values()] if output.limits else []
    low, high = (any(ends is not None and ends[side] is not None for ends in limits) for side in (0, 1))
    if low == high:  # misses to both sides then show the size of either
        return np.quantile(np.abs(misses), 2 * _INSIDE - 1, axis=-1)
    return np.maximum(np.quantile(misses if high else -misses, _INSIDE, axis=-1), 0)
