"""Whether each part of the search helps, judged on later data.

python -m benchmarks.search_parts DATA [--cache FILE] [--portfolio]

A pool of pipelines is scored once on every block of every plant. Searches then run on those cached scores:
each validates on three blocks, and its winner is judged by the next one. A case is a plant at one moment.
"""

import argparse
import json
import math
import os
import threading
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np

from adaptsense.domain.problems import Failure
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Step
from adaptsense.models.history import History
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.cost import estimate
from adaptsense.models.pipelines.space import Space
from adaptsense.models.pipelines.table import Shape
from adaptsense.models.weka.engine import Engine
from adaptsense.online.replay import Plan
from adaptsense.online.replay.memory import MemoryLog
from adaptsense.online.replay.run import record_of
from adaptsense.search.problem import Scored
from adaptsense.search.run import search
from adaptsense.search.tuning.evaluator import Evaluator
from adaptsense.search.tuning.lagged import Lagged
from adaptsense.search.tuning.splitters import blocks
from adaptsense.support.threads import ONE_THREAD
from benchmarks.auto import simulated
from benchmarks.field import plant
from benchmarks.search_common import mean_and_error
from benchmarks.trust.plants import PLANTS

BLOCKS, FOLDS, TRIALS, SEEDS, DRAWN = 8, 3, 12, 2, 60
SPACE = Space(Catalogue(), Shape(300, 20, 0, 0), SearchSettings())
BIASES = (
    "last-residual",
    {"method": "mean-residual", "span": 3},
    "mean-residual",
    {"method": "mean-residual", "span": 24},
)


@cache
def pool():
    """Random pipelines, a third of them with our own learners, each with four bias updates."""
    rng, drawn = Random(0), []
    while len(drawn) < DRAWN:
        family = ("ridge", "ridge", "gaussian-process", *[None] * 6)[len(drawn) % 9]
        one = SPACE.draw(rng, family)
        if (
            one
            and (one := replace(one, bias=None)) not in drawn
            and (one.is_own or estimate(one, SPACE.shape).fold(90) < 0.04)
        ):
            drawn.append(one)
    return [replace(one, bias=SPACE.catalogue.part(bias, "bias")) for one in drawn for bias in BIASES]


def scores(folder, name, seed=0):
    """By pipeline and block, its error."""
    dataset, settings = plant(folder, name, seed), SensorSettings(targets=["y"], task="regress")
    record = record_of(dataset, settings, Plan(len(dataset) // 2, batch_size=1))
    step = Step(settings, settings.outputs[0], record, -1, int(record.batches.max()))
    history = History.read(step)
    history = replace(history, examples=history.examples[-400:], features=history.features[-400:])
    cuts = np.linspace(len(history.examples) // 4, len(history.examples), BLOCKS + 1).astype(int).tolist()
    with Engine(workers=1) as engine:
        source = Lagged(engine, step, history=history)
        cost = Evaluator(source)
        cost.splits = blocks(cuts)

        def error(one, block):
            try:
                return cost.score(one, BLOCKS - 1 - block, seconds=2, stop=threading.Event()).loss
            except Failure:
                return math.inf

        return [[error(one, block) for block in range(BLOCKS)] for one in pool()]


class Pool:
    """The pool as a space. A neighbour is one of the pipelines that share most features."""

    def __init__(self, portfolio):
        self._portfolio, self.strong = portfolio, len(portfolio)
        self._features = [SPACE.features(one) for one in pool()]
        keys = [set(each) for each in self._features]
        self._near = [sorted(range(len(keys)), key=lambda b, a=a: len(a ^ keys[b]))[1:16] for a in keys]

    def __contains__(self, one):
        return True

    def defaults(self):
        return self._portfolio

    def families(self):
        return sorted({one.predictor.method for one in pool()})

    def family(self, one):
        return pool()[one - 1].predictor.method

    def draw(self, rng, family=None):
        return rng.choice([one for one in range(1, len(pool()) + 1) if family in (None, self.family(one))])

    def neighbour(self, one, rng):
        return 1 + rng.choice(self._near[one - 1])

    def features(self, one):
        return self._features[one - 1]

    def write(self, one):
        return {"number": one}, ""

    def read(self, stored):
        return stored["number"]


class Cached:
    folds, samples = FOLDS, False

    def __init__(self, errors, block):
        self._errors, self._block = errors, block

    def expected(self, one):
        return 0.01, True

    def score(self, one, fold, **_):
        return Scored(self._errors[one - 1][self._block - 1 - fold], 0.01)


def winner(space, errors, block, seed, *, trials=TRIALS, history=(), given=(), guided=True):
    """The number of the pipeline that wins on the blocks before this one, and the search's trials."""
    log, cost = MemoryLog(list(history)), Cached(errors, block)
    result = search(
        space, cost, log, seconds=1, trials=trials, seed=seed, batch=block, given=given, guided=guided
    )
    return result["best"][0]["pipeline"]["number"], log.trials


def later_error(errors, block, number):
    """Its logarithm."""
    return math.log(min(errors[number - 1][block], 1e9))


def cases(portfolio, errors):
    """By way of searching, the winner's error on each block that can be judged."""
    found = {}
    for seed in range(SEEDS):
        blind = Pool([Random(seed).randint(1, len(pool()))])
        for block in range(FOLDS + 1, BLOCKS):
            winners = {
                "portfolio": winner(Pool(portfolio), errors, block, seed),
                "no portfolio": winner(blind, errors, block, seed),
                "forest": winner(blind, errors, block, seed, trials=2 * TRIALS),
                "random": winner(blind, errors, block, seed, trials=2 * TRIALS, guided=False),
            }
            for way, (number, _) in winners.items():
                found.setdefault(way, {}).setdefault(block, []).append(later_error(errors, block, number))
    return {way: [fmean(each) for each in by_block.values()] for way, by_block in found.items()}


def portfolio_of(tables, size):
    """Greedily: each next pipeline lowers the mean, over plants, of the best one's logarithmic error."""
    errors = np.log(np.minimum([np.mean(errors, axis=1) for errors in tables], 1e9))
    chosen = []
    for _ in range(size):
        best = errors[:, chosen].min(axis=1, initial=np.inf, keepdims=True)
        chosen.append(int(np.minimum(errors, best).mean(axis=0).argmin()))
    return [one + 1 for one in chosen]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--portfolio", action="store_true", help="only print the portfolio")
    options = parser.parse_args()
    os.environ.update(ONE_THREAD)
    names = [*simulated.PLANTS, *PLANTS]
    with ProcessPoolExecutor(2, get_context("spawn")) as workers:
        if options.cache and options.cache.exists():
            tables = json.loads(options.cache.read_text())
        else:
            tables = list(workers.map(partial(scores, options.data), names))
            if options.cache:
                options.cache.write_text(json.dumps(tables))
        portfolio = portfolio_of(tables[: len(simulated.PLANTS)], 6)
        for one in portfolio:
            print({slot: part for slot, part in pool()[one - 1].json().items() if part})
        results = [] if options.portfolio else list(workers.map(partial(cases, portfolio), tables))
    for one, other in [("forest", "random"), ("portfolio", "no portfolio")] * bool(results):
        cells = []
        for part in (results, results[len(simulated.PLANTS) :]):
            gains = [b - a for each in part for a, b in zip(each[one], each[other], strict=True)]
            cells.append("{:+.1%} ± {:.1%}".format(*mean_and_error(gains)) + f" ({len(gains)})")
        print(f"| {one} over {other} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
