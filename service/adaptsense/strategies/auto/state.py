"""What a model of `auto` remembers, and how new labels change it."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from adaptsense.core.data import Examples, Floats, Ints, Values
from adaptsense.core.settings.auto import AutoSettings
from adaptsense.strategies.auto.bias import NEEDED, UPDATES, biases, guarded
from adaptsense.strategies.auto.forecast import Forecast
from adaptsense.strategies.auto.intervals import disagreement, growth, half_width
from adaptsense.strategies.auto.panel import Panel
from adaptsense.strategies.auto.trust import Track
from adaptsense.strategies.auto.weights import HORIZONS, Evidence, believed

_ALERT = 0.03  # the share of each learner's weight that always follows its last residual


@dataclass(frozen=True)
class Tail:
    """The latest labels in time order, with each learner's outcomes for their rows."""

    times: Ints
    y: Values  # numbers, or fixed-width text
    outcomes: Floats

    @classmethod
    def of(cls, examples: Examples, outcomes: Floats) -> "Tail":
        if examples.y.dtype == object:
            return cls(examples.window.times, examples.y.astype(str), outcomes.astype(np.float32))
        return cls(examples.window.times, np.clip(examples.y, -1e150, 1e150), outcomes)

    def __getitem__(self, index: slice | Ints) -> "Tail":
        return Tail(self.times[index], self.y[index], self.outcomes[index])

    def joined(self, new: "Tail") -> tuple["Tail", Ints]:
        """Both in time order, and the positions that the new labels take."""
        both = Tail(
            np.concatenate([self.times, new.times]),
            np.concatenate([self.y, new.y]),
            np.concatenate([self.outcomes, new.outcomes]),
        )
        order = np.argsort(both.times, kind="stable")
        return both[order], np.flatnonzero(order >= len(self.times))


@dataclass(frozen=True)
class State:
    panel: Panel
    tail: Tail
    evidence: Evidence
    track: Track

    @classmethod
    def first(cls, panel: Panel, tail: Tail) -> "State":
        learners = tail.outcomes.shape[1]
        return cls(panel, tail, Evidence.empty(learners), Track.empty(learners * len(UPDATES)))

    def continuing(self, earlier: "State") -> "State":
        """With the earlier state's record of the blend's real errors, in place of a replay's."""
        return replace(self, track=replace(earlier.track, sums=self.track.sums, mass=self.track.mass))

    @property
    def lacks_latest_state(self) -> bool:
        return not self.panel.coding.numeric and self.tail.y[-1] not in self.panel.coding.states

    @property
    def share_of_last(self) -> float:
        """The last learner's weight, as a mean over the horizons."""
        return float(self.evidence.weights[self.evidence.settled, -len(UPDATES) :].sum(axis=1).mean())

    def _residuals(self, tail: Tail) -> Floats:
        """A learner from outside the panel is believed as far as the panel's typical one."""
        jumps = np.append(self.panel.jumps, np.median(self.panel.jumps))[: tail.outcomes.shape[1]]
        return guarded(self.panel.coding.outcomes(tail.y)[:, None] - tail.outcomes, jumps)

    def scored(self, new: Tail, settings: AutoSettings) -> "State":
        """Score every candidate on labels that the panel has not seen, then remember those labels.

        Each label is scored once per horizon, with only the labels that far before it in the bias.
        Those never lie before the panel's last one, so no candidate knows more than its horizon allows.
        """
        coding = self.panel.coding
        tail, at = self.tail.joined(new)
        at = at[at > 0]
        fitted = max(int(np.searchsorted(tail.times, self.panel.through, side="right")) - 1, 0)
        kept = tail[max(fitted + 1 - NEEDED, 0) :]
        if not len(at):
            return replace(self, tail=kept)
        outcomes, truth, residuals = tail.outcomes, coding.outcomes(tail.y), self._residuals(tail)

        def candidates(at: Ints, origins: Ints) -> tuple[Floats, Floats]:
            ages = (tail.times[at] - tail.times[origins]).astype(float)
            made = outcomes[at, :, None] + biases(residuals, tail.times, origins, ages)
            return made.reshape(len(at), -1, made.shape[-1]), ages

        evidence = deepcopy(self.evidence)
        for horizon, ahead in enumerate(HORIZONS):
            steps = np.clip(at - fitted, 1, ahead)
            if (far := steps > ahead // 2).any():
                labels, origins = at[far], (at - steps)[far]
                made, ages = candidates(labels, origins)
                apart = disagreement(outcomes[labels] + residuals[origins])
                evidence.learn(horizon, made, truth[labels], ages, apart, settings)

        if not self.evidence.counts[0]:  # there was no blend yet
            return State(self.panel, kept, evidence, self.track)
        latest = np.searchsorted(tail.times, self.tail.times[-1], side="left")
        made, ages = candidates(at, np.minimum(at - 1, latest))
        forecast = self.forecast(settings)
        blend = forecast.blend(outcomes[at], tail.times[at])
        made = np.concatenate([made, blend[:, None]], axis=1)
        track = self.track
        if coding.numeric:
            errors = np.abs(made[..., 0] - believed(truth[at], made, self.panel.jumps[0]))
            inside = np.abs(blend - truth[at])[:, 0] <= forecast.half_widths(outcomes[at], tail.times[at])
            track = track.covered(inside, settings.coverage)
        else:
            errors = 1 - np.take_along_axis(truth[at], made.argmax(axis=2), axis=1)
        return State(self.panel, kept, evidence, track.scored(errors, ages))

    def weights(self, settings: AutoSettings) -> Floats:
        """By settled horizon, learner and update."""
        weights = self.evidence.weights[self.evidence.settled]
        weights = weights.reshape(len(weights), -1, len(UPDATES))
        if settings.bias_update:
            alert = _ALERT * weights.sum(axis=2)
            weights *= 1 - _ALERT
            weights[..., 1] += alert
        return weights

    def forecast(self, settings: AutoSettings) -> Forecast:
        tail, settled = self.tail, self.evidence.settled
        ages = self.evidence.ages[settled]
        ages = np.maximum.accumulate(ages) * 1.01 ** np.arange(len(ages))
        residuals = self._residuals(tail)
        updates = biases(residuals, tail.times, np.full(len(ages), len(tail.y) - 1), ages)
        weights = self.weights(settings)
        widths = [
            half_width(self.evidence.errors[horizon], self.evidence.disagreements[horizon], settings.coverage)
            for horizon in settled
        ]
        return Forecast(
            np.array(tail.times[-1]),
            ages,
            weights.sum(axis=2),
            (weights[..., None] * updates).sum(axis=(1, 2)),
            np.array(widths) * self.track.stretch,
            np.array(growth(self.evidence.errors[settled], ages)),
            residuals[-1],
        )
