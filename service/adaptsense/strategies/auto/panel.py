"""All learners of one fit, from lagged features to numbers or probabilities."""

from dataclasses import dataclass

import numpy as np

from adaptsense.core.data import Examples, Floats, Ints, Values
from adaptsense.core.outputs import Output
from adaptsense.strategies.auto.bias import jump_limit
from adaptsense.strategies.auto.coding import Coding
from adaptsense.strategies.auto.lags import Lags
from adaptsense.strategies.auto.learners import Learners
from adaptsense.strategies.auto.screening import choose


@dataclass(frozen=True)
class Panel:
    lags: Lags
    learners: Learners
    coding: Coding
    jumps: Floats  # by learner, the largest step in its residuals that one label is believed about
    effects: Floats  # by learner and channel, how far the channel moves its scores
    through: Ints  # the time of the latest label that was fitted

    @classmethod
    def fit(cls, examples: Examples, lags: Lags, features: Floats, output: Output) -> "Panel":
        """`features` are those that `lags` makes of the examples."""
        coding, columns = Coding.fit(examples.y, output)
        choice = choose(features, columns)
        features = np.ascontiguousarray(features[:, choice.channels, : choice.bands])
        learners = Learners.fit(features, columns, choice)
        scores = learners.scores(features)
        coding = coding.calibrated(scores, examples.y)
        return cls(
            lags.narrowed(choice.channels, choice.bands),
            learners,
            coding,
            _jumps(coding, scores, examples.y),
            _effects(learners, features[:: 1 + len(features) // 64]),
            np.array(examples.window.times[-1]),
        )

    def outcomes(self, features: Floats) -> Floats:
        """By row, learner and outcome."""
        return self.coding.decode(self.learners.scores(features))


def _jumps(coding: Coding, scores: Floats, y: Values) -> Floats:
    if not coding.numeric:
        return np.ones(scores.shape[1])
    return np.array([jump_limit(y - own) for own in coding.decode(scores)[..., 0].T])


def _effects(learners: Learners, features: Floats) -> Floats:
    scores = learners.scores(features)
    effects = np.zeros((scores.shape[1], features.shape[1]))
    for channel in range(features.shape[1]):
        without = features.copy()
        without[:, channel] = features[:, channel].mean(axis=0)
        effects[:, channel] = np.abs(learners.scores(without) - scores).mean(axis=(0, 2))
    return effects
