"""All learners of one fit, from lagged features to numbers or probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adaptsense.core.data import Floats, Ints, Window
from adaptsense.modelling.bias import jump_limit
from adaptsense.modelling.coding import Coding
from adaptsense.modelling.designs import Design, Estimator
from adaptsense.modelling.fitting import Fitting
from adaptsense.modelling.gaussian import Process, Relearnt
from adaptsense.modelling.lags import Lags
from adaptsense.modelling.learners import Outside, Regression, rounded

_CHUNK = 2000  # rows whose features are held at once
_JUDGED = 500  # the latest examples, by which jumps are judged


@dataclass(frozen=True)
class Panel:
    """Where learners are from outside, its methods need an estimator that can predict with their arrays."""

    lags: Lags
    learners: tuple[Regression | Process | Outside, ...]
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
        # Without its bias, or a Gaussian process would show how closely it can follow and not how plants
        # step.
        outcomes = panel.outcomes(
            panel.own(fitting.lags, fitting.features[-_JUDGED:]),
            np.zeros(len(examples), np.int64) + panel.through,
            estimator,
        )
        return replace(panel, jumps=np.array([jump_limit(examples.y - own) for own in outcomes[..., 0].T]))

    @classmethod
    def of(
        cls, fitting: Fitting, designs: Sequence[Design], learners: Sequence[Regression | Process | Outside]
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
            np.array([design.kind != "median" for design in designs], np.int64),
            np.ones(len(designs)),
            np.zeros((len(designs), len(channels))),
            np.array(fitting.examples.window.times[-1]),
        )
        if fitting.coding.numeric:
            return panel
        scores = panel._scores(fitting.features[:, channels, :bands], fitting.examples.window.times, None)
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

    def predict(
        self, window: Window, estimator: Estimator | None, relearnt: Sequence[Relearnt] = ()
    ) -> Floats:
        """As `outcomes`, for a window's wanted rows."""
        parts = [np.zeros((0, len(self.learners), len(self.coding.states) or 1))]
        for first in range(0, len(window), _CHUNK):
            part = window[first : first + _CHUNK]
            parts.append(self.outcomes(self.lags.features(part), part.times, estimator, relearnt))
        return np.concatenate(parts)

    def outcomes(
        self, features: Floats, times: Ints, estimator: Estimator | None, relearnt: Sequence[Relearnt] = ()
    ) -> Floats:
        """By row, learner and outcome. `relearnt` is for the first Gaussian process."""
        scores = self._scores(features, times, next(iter(relearnt), None))
        outcomes = np.zeros((len(features), len(self.learners), len(self.coding.states) or 1))
        if scores.shape[1]:
            outcomes[:, [not isinstance(each, Outside) for each in self.learners]] = self.coding.decode(
                scores
            )
        for place, learner in enumerate(self.learners):
            if isinstance(learner, Outside) and estimator:
                predicted = estimator.predict(learner.arrays, rounded(np.tensordot(features, learner.reads)))
                outcomes[:, place] = self.decoded(predicted, learner.arrays.get("states"))
        return (
            outcomes + self.signed_part(features)[:, None, None] * self.tagged[:, None]
            if self.signed.any()
            else outcomes
        )

    def signed_part(self, features: Floats) -> Floats:
        return np.tensordot(features, self.signed) * self.coding.slopes.item()

    def decoded(self, predicted: Floats, states: Floats | None) -> Floats:
        """An estimator's answers by row and outcome."""
        if self.coding.numeric or states is None:
            return self.coding.decode(np.clip(predicted, -2, 2)[:, None, None])[:, 0]
        return predicted @ self.coding.outcomes(states)

    @property
    def process(self) -> tuple[int, Process] | None:
        """The first Gaussian process, and its place."""
        return next(((at, each) for at, each in enumerate(self.learners) if isinstance(each, Process)), None)

    def _scores(self, features: Floats, times: Ints, relearnt: Relearnt | None) -> Floats:
        """By row, own learner and column."""
        scores = []
        for learner in self.learners:
            if isinstance(learner, Regression):
                scores.append(learner.scores(np.tensordot(features, learner.reads), times))
            elif isinstance(learner, Process):
                scores.append(learner.scores(np.tensordot(features, learner.reads), times, relearnt))
                relearnt = None
        return np.stack(scores, axis=1) if scores else np.zeros((len(features), 0, 1))
