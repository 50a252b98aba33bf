"""Trials as the forest learns them: losses that compare across searches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from random import Random

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.domain.strategy import Trial
from adaptsense.search.problem import Configuration, Space
from adaptsense.search.score import COMPLETE, OUT_OF_TIME, TrialScore

MOST_EARLIER = 400
"""Earlier trials that train the forest: each search's best few, and a spread of the others."""
_MOST_CURRENT = 500
_FLOOR, _CEILING = 0.05, 3.0
BEST = math.log(_FLOOR)
"""The regret of a search's best trial."""


@dataclass(frozen=True)
class Known:
    """A configuration that some search has tried."""

    configuration: Configuration
    regret: float
    leads: bool = False  # among the best complete ones of an earlier search


def regrets(estimates: Sequence[float | None]) -> Floats:
    """How far each trial of one search trails the best, in units of the median's gap, on a log scale.

    Errors rise and fall with the data, but regrets compare between searches. A failure gets the worst.
    """
    gaps = np.array(estimates, dtype=float)
    if np.isnan(gaps).all():
        return np.zeros(len(gaps))
    gaps -= np.nanmin(gaps)
    unit = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 1
    return np.log(np.fmin(gaps / unit, _CEILING) + _FLOOR)


def ranked(scores: Sequence[TrialScore]) -> list[Known]:
    """This search's trials, the best first; of very many, the best and a spread of the rest."""
    scores = [score for score in scores if score.status != OUT_OF_TIME]
    regret = regrets([score.estimate for score in scores])
    best, rest = np.split(np.argsort(regret, kind="stable"), [_MOST_CURRENT // 2])
    kept = np.concatenate([best, rest[:: 1 + 2 * len(rest) // _MOST_CURRENT]])
    return [Known(scores[at].configuration, regret[at]) for at in kept]


def recall(history: Sequence[Trial], space: Space) -> list[Known]:
    """A bounded sample of a lane's history: the latest search first, and its best trials first."""
    useful = (trial for trial in history if trial.status != OUT_OF_TIME)
    searches = [list(trials) for _, trials in groupby(useful, lambda trial: trial.batch)]
    entries, weakness, rng = [], [], Random(0)
    for trials in reversed(searches):
        regret = regrets([trial.detail.get("estimate") for trial in trials])
        order = np.lexsort(np.array([regret, [trial.status != COMPLETE for trial in trials]]))
        for place, at in enumerate(order):
            leads = place < 3 and trials[at].status == COMPLETE
            entries.append((trials[at], float(regret[at]), leads))
            weakness.append(0 if leads else rng.random())
    kept = (entries[at] for at in np.sort(np.argsort(weakness, kind="stable")[:MOST_EARLIER]))
    return [
        Known(score.configuration, regret, leads)
        for trial, regret, leads in kept
        if (score := TrialScore.of(trial, space))
    ]
