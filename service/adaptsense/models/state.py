"""What an adaptive model remembers, and how new labels change it."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptsense.domain.data import Examples, Floats, Ints, Values
from adaptsense.domain.settings.auto import AutoSettings
from adaptsense.domain.strategy import LASTING, LEARNING
from adaptsense.models.bias import NEEDED, RELEARNT, biases, guarded
from adaptsense.models.designs import Arrays, Design, Estimator
from adaptsense.models.forecast import Forecast
from adaptsense.models.gaussian import MOST_RELEARNT, Known, Relearnt
from adaptsense.models.grades import GradeRecord
from adaptsense.models.intervals import disagreement, growth, half_width
from adaptsense.models.lot_bias import Misses
from adaptsense.models.panel import Panel
from adaptsense.models.storage import flatten, restore
from adaptsense.models.track import Track
from adaptsense.models.weights import HORIZONS, Evidence, believed

_PAGE = 8  # relearnt labels that are stored together
_RELEARNT_WEIGHTS = f"{LEARNING}relearnt.weights"  # every label changes them all, so old versions drop them
_ALERT = 0.03  # the share of each learner's weight that always follows its latest residuals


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


def candidates_of(designs: Sequence[Design]) -> Ints:
    """By candidate, its learner and its bias update."""
    return np.array(
        [(at, update) for at, design in enumerate(designs) for update in design.updates], np.int64
    )


def _named_candidates(designs: Sequence[Design]) -> list[tuple[str, int]]:
    return [(design.name, update) for design in designs for update in design.updates]


@dataclass(frozen=True)
class State:
    panel: Panel
    relearnt: tuple[Relearnt, ...]  # one, if a Gaussian process takes in every label
    candidates: Ints
    tail: Tail
    evidence: Evidence
    track: Track
    grades: GradeRecord
    misses: Misses = field(default_factory=Misses)  # only where there are lots

    @classmethod
    def of(
        cls, panel: Panel, candidates: Ints, tail: Tail, earlier: "State | None", grades: Floats | None
    ) -> "State":
        """With a new panel, fitted to examples of these grades, and what was known about its candidates."""
        found = panel.process
        relearns = found and [found[0], RELEARNT] in candidates.tolist()
        size = len(candidates)
        evidence, track = (
            (earlier.evidence, earlier.track) if earlier else (Evidence.empty(size), Track.empty(size))
        )
        record = earlier.grades if earlier else GradeRecord()
        record = record if grades is None else GradeRecord.of(grades, record)
        relearnt = (found[1].fresh(),) if found and relearns else ()
        return cls(
            panel,
            relearnt,
            candidates,
            tail,
            evidence,
            track,
            record,
            earlier.misses if earlier else Misses(),
        )

    def arrays(self) -> Arrays:
        arrays = flatten(self.panel, f"{LASTING}panel")
        for part in fields(self)[2:]:
            if part.name != "misses" or self.misses:
                arrays |= flatten(getattr(self, part.name), LEARNING + part.name)
        for known, weights in ((each.known, each.weights) for each in self.relearnt):
            full = len(known.y) // _PAGE  # a page that is full never changes, unless a label comes late
            for page in range(full):
                arrays |= flatten(known[page * _PAGE : (page + 1) * _PAGE], f"{LASTING}page{page}")
            arrays |= flatten(known[full * _PAGE :], "relearnt.known") | flatten(weights, _RELEARNT_WEIGHTS)
        return arrays

    @classmethod
    def read(cls, arrays: Mapping[str, NDArray[Any]]) -> "State":
        learnt = (restore(part.type, arrays, LEARNING + part.name) for part in fields(cls)[2:])
        return cls(*predictors_of(arrays), *learnt)

    def continuing(self, earlier: "State") -> "State":
        """With the earlier state's record of the blend's real errors, in place of a replay's."""
        return replace(self, track=replace(earlier.track, sums=self.track.sums, mass=self.track.mass))

    def regrouped(self, before: Sequence[Design], after: Sequence[Design]) -> "State":
        """For `of`: its record of the candidates that `after` still has by name, and a new one of others."""
        places = {each: place for place, each in enumerate(_named_candidates(before))}
        earlier = np.array([places.get(each, -1) for each in _named_candidates(after)])
        return replace(self, evidence=self.evidence.regrouped(earlier), track=self.track.regrouped(earlier))

    @property
    def shares(self) -> Floats:
        """Each learner's weight, as a mean over the horizons."""
        weights = self.evidence.weights[self.evidence.settled].mean(axis=0)
        return np.bincount(self.candidates[:, 0], weights).astype(float)

    @property
    def lacks_latest_state(self) -> bool:
        return not self.panel.coding.numeric and self.tail.y[-1] not in self.panel.coding.states

    def _residuals(self, tail: Tail) -> Floats:
        residuals = guarded(self.panel.coding.outcomes(tail.y)[:, None] - tail.outcomes, self.panel.jumps)
        if self.relearnt and self.panel.process:  # it has taken them in
            residuals[:, self.panel.process[0]] = 0
        return residuals

    def _biases(self, residuals: Floats, times: Ints, origins: Ints, ages: Floats) -> Floats:
        """By origin, candidate and outcome."""
        updates, places = np.unique(self.candidates[:, 1], return_inverse=True)
        return biases(residuals, times, origins, ages, updates.tolist())[:, self.candidates[:, 0], places]

    def _relearn(
        self, features: Floats, new: Tail
    ) -> tuple[tuple[Relearnt, ...], Callable[[Ints, Ints], Floats]]:
        """The process with the new labels, and a function that predicts those from earlier ones."""
        if not (self.relearnt and self.panel.process):
            return (), lambda which, known: np.zeros(0)
        (place, process), coding = self.panel.process, self.panel.coding
        count = min(len(new.y), MOST_RELEARNT - len(self.relearnt[0].known.y))
        features, scale, level = features[:count], coding.slopes.item(), coding.offsets.item()
        offset = level + self.panel.signed_part(features)
        y = np.clip((new.y[:count] - offset) / scale, -1e6, 1e6)
        relearnt, table = process.relearn(
            self.relearnt[0], np.tensordot(features, process.reads), new.times[:count], y
        )

        def outcomes(which: Ints, known: Ints) -> Floats:
            made, taken = new.outcomes[which, place, 0], which < count
            counts = np.searchsorted(relearnt.known.times, known[taken], side="right")
            made[taken] = table[which[taken], counts] * scale + offset[which[taken]]
            return made

        return (relearnt,), outcomes

    def scored(
        self, examples: Examples, features: Floats, estimator: Estimator | None, settings: AutoSettings
    ) -> "State":
        """Score every candidate on labels that the panel has not seen, then remember those labels.

        Each label is scored once per horizon, with only the labels that far before it in the bias.
        Those never lie before the panel's last one, so no candidate knows more than its horizon allows.
        """
        panel, coding = self.panel, self.panel.coding
        new = Tail.of(examples, panel.outcomes(features, examples.window.times, estimator, self.relearnt))
        relearnt, of_process = self._relearn(features, new)
        tail, places = self.tail.joined(new)
        at = places[places > 0]
        fitted = max(int(np.searchsorted(tail.times, panel.through, side="right")) - 1, 0)
        later = replace(
            self, relearnt=relearnt, tail=tail[max(fitted + 1 - NEEDED, len(tail.y) - 2 * HORIZONS[-1], 0) :]
        )
        if not len(at):
            return later
        truth, residuals = coding.outcomes(tail.y), self._residuals(tail)

        def candidates(at: Ints, origins: Ints) -> tuple[Floats, Floats, Floats]:
            """Their outcomes, the origins' ages, and how far the learners disagree."""
            ages, outcomes = (tail.times[at] - tail.times[origins]).astype(float), tail.outcomes[at]
            if relearnt and panel.process:
                outcomes[:, panel.process[0], 0] = of_process(
                    np.searchsorted(places, at), tail.times[origins]
                )
            made = outcomes[:, self.candidates[:, 0]] + self._biases(residuals, tail.times, origins, ages)
            return made, ages, disagreement(outcomes + residuals[origins])

        evidence = deepcopy(self.evidence)
        for horizon, ahead in enumerate(HORIZONS):
            steps = np.clip(at - fitted, 1, ahead)
            if (far := steps > ahead // 2).any():
                made, ages, apart = candidates(at[far], (at - steps)[far])
                evidence.learn(horizon, made, truth[at[far]], ages, apart, settings)

        if examples.window.starts is not None and coding.numeric and settings.bias_update:
            weighted = self if self.evidence.counts[0] else replace(self, evidence=evidence)
            given = weighted.forecast(settings).blend(new.outcomes, new.times)[:, 0]
            later = replace(later, misses=self.misses.joined(examples, given))
        if not self.evidence.counts[0]:  # there was no blend yet
            return replace(later, evidence=evidence)
        latest = np.searchsorted(tail.times, self.tail.times[-1], side="left")
        made, ages, _ = candidates(at, np.minimum(at - 1, latest))
        forecast, outcomes = self.forecast(settings), tail.outcomes[at]
        blend = forecast.blend(outcomes, tail.times[at])
        made = np.concatenate([made, blend[:, None]], axis=1)
        track = self.track
        if coding.numeric:
            errors = np.abs(made[..., 0] - believed(truth[at], made, panel.jumps[0]))
            misses, grades = np.abs(blend - truth[at])[:, 0], panel.lags.grades(examples[places > 0].window)
            inside = misses <= forecast.blended(outcomes, tail.times[at], grades).half_widths
            track = track.covered(inside, settings.coverage)
            if grades is not None:
                plain = forecast.blended(outcomes, tail.times[at]).half_widths
                later = replace(later, grades=self.grades.scored(grades, misses / (plain + 1e-300)))
        else:
            errors = 1 - np.take_along_axis(truth[at], made.argmax(axis=2), axis=1)
        return replace(later, evidence=evidence, track=track.scored(errors, ages))

    @property
    def weights(self) -> Floats:
        """By settled horizon and candidate."""
        weights, (learners, updates) = self.evidence.weights[self.evidence.settled], self.candidates.T
        for learner in np.unique(learners[updates > 0]).tolist():
            own = learners == learner
            alert = _ALERT * weights[:, own].sum(axis=1)
            weights[:, own] *= 1 - _ALERT
            weights[:, np.argmax(own & (updates > 0))] += alert
        return weights

    def forecast(self, settings: AutoSettings) -> Forecast:
        tail, settled = self.tail, self.evidence.settled
        ages = self.evidence.ages[settled]
        ages = np.maximum.accumulate(ages) * 1.01 ** np.arange(len(ages))
        residuals, weights = self._residuals(tail), self.weights
        updates = self._biases(residuals, tail.times, np.full(len(ages), len(tail.y) - 1), ages)
        widths = [
            half_width(self.evidence.errors[horizon], self.evidence.disagreements[horizon], settings.coverage)
            for horizon in settled
        ]
        scored = self.evidence.disagreements[0, ~np.isnan(self.evidence.errors[0])]
        return Forecast(
            np.array(tail.times[-1]),
            ages,
            weights @ (self.candidates[:, :1] == np.arange(len(self.panel.learners))),
            (weights[..., None] * updates).sum(axis=1),
            np.array(widths) * self.track.stretch,
            np.array(growth(self.evidence.errors[settled], ages)),
            residuals[-1],
            np.array(scored.sum() / max(len(scored), 1)),
            self.grades.widening,
        )


def predictors_of(arrays: Mapping[str, NDArray[Any]]) -> tuple[Panel, tuple[Relearnt, ...]]:
    """The part of a stored state that predicting needs."""
    panel = restore(Panel, arrays, f"{LASTING}panel")
    if panel.process is None or "relearnt.known.y" not in arrays:
        return panel, ()
    pages: list[Known] = []
    while f"{LASTING}page{len(pages)}.y" in arrays:
        pages.append(restore(Known, arrays, f"{LASTING}page{len(pages)}"))
    known, process = reduce(add, [*pages, restore(Known, arrays, "relearnt.known")]), panel.process[1]
    relearnt = Relearnt(known, arrays.get(_RELEARNT_WEIGHTS, process.weights))
    if len(known.y) and _RELEARNT_WEIGHTS not in arrays:  # relearning no new label works them out again
        relearnt, _ = process.relearn(relearnt, known.inputs[:0], known.times[:0], known.y[:0])
    return panel, (relearnt,)
