"""All learners of one fit, from lagged features to numbers or probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from math import prod

import numpy as np

from adaptsense.domain.data import Floats, Ints, Window
from adaptsense.models.bias import jump_limit
from adaptsense.models.coding import Coding
from adaptsense.models.designs import Design, Estimator
from adaptsense.models.fitting import Fitting
from adaptsense.models.gaussian import Process, Relearnt
from adaptsense.models.lags import Lags
from adaptsense.models.learners import Outside, Regression, rounded
from adaptsense.models.lot_process import LotProcess

_CHUNK = 2000  # rows whose features are held at once
_JUDGED = 500  # the latest examples, by which jumps are judged


@dataclass(frozen=True)
class Panel:
    """Where learners are from outside, its methods need an estimator that can predict with their arrays."""

    lags: Lags
    learners: tuple[Regression | Process | LotProcess | Outside, ...]
    coding: Coding
    signed: Floats  # by channel and band, the filter that is added to the learners
    tagged: Ints  # by learner, 1 if it is added to that one
    jumps: Floats  # by learner, the largest step in its residuals that one label is believed about
    effects: Floats  # by learner and channel, how far the channel moves its outcomes
    through: Ints  # the time of the latest label that was fitted

    @classmethod
    def fit(cls, fitting: Fitting, designs: Sequence[Design]) -> "Panel":
        """Raises Failure."""
        panel = cls.of(fitting, designs, [fitting.learner(design) for design in designs])
        examples = fitting.examples[-_JUDGED:]
        estimator = next((design.estimator for design in designs if design.estimator), None)
        if not panel.coding.numeric:
            return panel
        # All at one time. Otherwise a Gaussian process's bias would follow the labels, and hide their steps.
        outcomes = panel.outcomes(
            panel.own(fitting.lags, fitting.features[-_JUDGED:]),
            np.zeros(len(examples), np.int64) + panel.through,
            estimator,
        )
        return replace(panel, jumps=np.array([jump_limit(examples.y - own) for own in outcomes[..., 0].T]))

    @classmethod
    def of(
        cls,
        fitting: Fitting,
        designs: Sequence[Design],
        learners: Sequence[Regression | Process | LotProcess | Outside],
    ) -> "Panel":
        """Narrowed to the channels and bands that the learners read."""
        used = np.any([fitting.signed != 0, *(learner.reads.any(axis=2) for learner in learners)], axis=0)
        channels, bands = (
            np.flatnonzero(used.any(axis=1)),
            1 + int(np.flatnonzero(used.any(axis=0)).max(initial=0)),
        )
        panel = cls(
            fitting.lags.narrowed(channels, bands),
            tuple(replace(learner, reads=learner.reads[channels, :bands]) for learner in learners),
            fitting.coding,
            fitting.signed[channels, :bands],
            np.array([design.kind not in ("median", "course") for design in designs], np.int64),
            np.ones(len(designs)),
            np.zeros((len(designs), len(channels))),
            np.array(fitting.examples.window.times[-1]),
        )
        if fitting.coding.numeric:
            return panel
        scores = panel._scores(fitting.features[:, channels, :bands], fitting.examples.window.times)
        return (
            replace(panel, coding=fitting.coding.calibrated(scores, fitting.examples.y))
            if scores.size
            else panel
        )

    def own(self, lags: Lags, features: Floats) -> Floats:
        """This panel's part of the features that wider lags made."""
        names = list(zip(lags.columns.tolist(), np.nan_to_num(lags.codes, nan=-1).tolist(), strict=True))
        mine = zip(self.lags.columns.tolist(), np.nan_to_num(self.lags.codes, nan=-1).tolist(), strict=True)
        return features[:, list(map(names.index, mine)), : len(self.lags.edges) - 1]

    def measured(self, features: Floats, estimator: Estimator | None) -> "Panel":
        """With its `effects`, on a few of these examples."""
        sample, channels = features[:: 1 + len(features) // 24], features.shape[1]
        copies = np.tile(sample, (channels + 1, 1, 1, 1))
        copies[np.arange(channels), :, np.arange(channels)] = sample.mean(axis=0)[:, None]
        copies = copies.reshape((channels + 1) * len(sample), *features.shape[1:])
        made = self.outcomes(copies, np.full(len(copies), self.through), estimator)
        made = made.reshape(channels + 1, len(sample), *made.shape[1:])
        return replace(self, effects=np.abs(made[:-1] - made[-1]).sum(axis=3).mean(axis=1).T)

    def knowing(self, relearnt: Sequence[Relearnt]) -> "Panel":
        """To predict with, once its first Gaussian process has taken in those labels."""
        if not (relearnt and self.process):
            return self
        place, process = self.process
        learners = (
            process.knowing(relearnt[0]) if at == place else each for at, each in enumerate(self.learners)
        )
        return replace(self, learners=tuple(learners))

    def predict(self, window: Window, estimator: Estimator | None) -> Floats:
        """As `outcomes`, for a window's wanted rows."""
        if not len(window):
            return np.zeros((0, len(self.learners), len(self.coding.states) or 1))
        if len(window) <= _CHUNK:
            return self.outcomes(self.lags.features(window), window.times, estimator)
        chunks = (window[first : first + _CHUNK] for first in range(0, len(window), _CHUNK))
        return np.concatenate([self.predict(chunk, estimator) for chunk in chunks])

    def outcomes(
        self, features: Floats, times: Ints, estimator: Estimator | None, relearnt: Sequence[Relearnt] = ()
    ) -> Floats:
        """By row, learner and outcome."""
        if relearnt:
            return self.knowing(relearnt).outcomes(features, times, estimator)
        scores, outside = self._scores(features, times), self._outside
        if not outside:
            outcomes = self.coding.decode(scores)
        else:
            outcomes = np.zeros((len(features), len(self.learners), len(self.coding.states) or 1))
            if scores.shape[1]:
                outcomes[:, [at not in outside for at in range(len(self.learners))]] = self.coding.decode(
                    scores
                )
        for place, learner in outside.items():
            if estimator:
                predicted = estimator.predict(learner.arrays, rounded(np.tensordot(features, learner.reads)))
                outcomes[:, place] = self.decoded(predicted, learner.arrays.get("states"))
        if self._has_signs:
            outcomes += self.signed_part(features)[:, None, None] * self.tagged[:, None]
        return outcomes

    def signed_part(self, features: Floats) -> Floats:
        return np.tensordot(features, self.signed) * self.coding.slopes.item()

    def decoded(self, predicted: Floats, states: Floats | None) -> Floats:
        """An estimator's answers by row and outcome."""
        if self.coding.numeric or states is None:
            return self.coding.decode(np.clip(predicted, -2, 2)[:, None, None])[:, 0]
        return predicted @ self.coding.outcomes(states)

    @cached_property
    def process(self) -> tuple[int, Process] | None:
        """The first Gaussian process, and its place."""
        return next(((at, each) for at, each in enumerate(self.learners) if isinstance(each, Process)), None)

    def _scores(self, features: Floats, times: Ints) -> Floats:
        """By row, own learner and column."""
        reads, learners = self._stacked
        if not learners:
            return np.zeros((len(features), 0, 1))
        inputs = features.reshape(len(features), len(reads)) @ reads
        return np.concatenate(
            [learner.scores(inputs[:, own], times)[:, None] for learner, own in learners], axis=1
        )

    @cached_property
    def _stacked(self) -> tuple[Floats, list[tuple[Regression | Process | LotProcess, slice]]]:
        """The one matrix from the features to the inputs of all own learners; and each one's columns."""
        own = [each for each in self.learners if not isinstance(each, Outside)]
        reads = [each.reads.reshape(prod(each.reads.shape[:2]), each.reads.shape[2]) for each in own]
        ends = np.cumsum([0, *(each.shape[1] for each in reads)]).tolist()
        return np.hstack(reads or [np.zeros((0, 0))]), list(
            zip(own, starmap(slice, pairwise(ends)), strict=True)
        )

    @cached_property
    def _outside(self) -> dict[int, Outside]:
        return {place: each for place, each in enumerate(self.learners) if isinstance(each, Outside)}

    @cached_property
    def _has_signs(self) -> bool:
        return bool(self.signed.any())
