"""Trials as the forest learns them: features of configurations, and losses that compare across searches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from random import Random

import numpy as np

from adaptsense.core.data import Floats
from adaptsense.core.strategy import Trial
from adaptsense.pipeline.catalogue import Catalogue
from adaptsense.pipeline.components import Number
from adaptsense.pipeline.filters import spaced
from adaptsense.pipeline.parts import SLOTS, Part
from adaptsense.pipeline.space import position
from adaptsense.search.problem import Configuration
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
    age: int = 0  # in searches; 0 is this one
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
    kept = np.concatenate([best, rest[spaced(len(rest), _MOST_CURRENT // 2)]])
    return [Known(scores[at].configuration, regret[at]) for at in kept]


def recall(history: Sequence[Trial], catalogue: Catalogue) -> list[Known]:
    """A bounded sample of a lane's history, the latest search first and each search's best first."""
    useful = (trial for trial in history if trial.status != OUT_OF_TIME)
    searches = [list(trials) for _, trials in groupby(useful, lambda trial: trial.batch)]
    entries, weakness, rng = [], [], Random(0)
    for age, trials in enumerate(reversed(searches), 1):
        regret = regrets([trial.detail.get("estimate") for trial in trials])
        for place, at in enumerate(
            np.lexsort(np.array([regret, [trial.status != COMPLETE for trial in trials]]))
        ):
            leads = place < 3 and trials[at].status == COMPLETE
            entries.append((trials[at], float(regret[at]), age, leads))
            # The chance of staying falls with age, so that the sample follows the plant.
            weakness.append(math.sqrt(age) * (0.02 if leads else rng.random()))
    kept = (entries[at] for at in np.sort(np.argsort(weakness, kind="stable")[:MOST_EARLIER]))
    return [
        Known(score.configuration, regret, age, leads)
        for trial, regret, age, leads in kept
        if (score := TrialScore.of(trial, catalogue))
    ]


def features(configuration: Configuration, catalogue: Catalogue) -> dict[str, float]:
    """One feature for each method in use, and for each of its active hyperparameters."""
    pipeline = configuration.pipeline
    named = {f"{name}={value!r}": 1.0 for name, value in configuration.choices}
    named[f"family={catalogue[pipeline.predictor.method].family}"] = 1
    for slot in SLOTS:
        if part := pipeline[slot]:
            named[slot] = 1
            _describe(part, catalogue, named)
    return named


def _describe(part: Part, catalogue: Catalogue, named: dict[str, float]) -> None:
    named[part.method] = 1
    for each in catalogue[part.method].hyperparameters:
        name, value = f"{part.method}.{each.name}", part[each.name]
        if isinstance(each, Number):
            named[name] = 2 if value is None else position(each, value)
        elif isinstance(value, bool):
            named[name] = value
        elif isinstance(value, str):
            named[f"{name}={value}"] = 1
        elif isinstance(value, Part) and catalogue[value.method].kind != "predictor":
            _describe(value, catalogue, named)
        elif value:
            members = value if isinstance(value, tuple) else (value,)
            named |= {f"{name}={member.method}": 1 for member in members}
