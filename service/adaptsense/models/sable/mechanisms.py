"""The adaptive mechanisms, and the ways to choose between them."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

from adaptsense.domain.data import Floats
from adaptsense.models.numerics import first_best, spaced
from adaptsense.models.pls import Summary
from adaptsense.models.sable.experts import Expert, Trainer
from adaptsense.models.sable.pool import Descriptors, Pool

MECHANISMS = ("AM0", "AM1", "AM2", "AM3", "AM4")
WINDOWS = 32
"""The most examples that descriptors keep."""
FOLDS = 10
SCORED_PER_FOLD = 30
SIGNIFICANCE = 0.05


def first_pool(batch: Floats, trainer: Trainer) -> Pool:
    return Pool(tuple(trainer.fit([Summary.of(batch)])), _describe(None, batch, trainer))


def candidates(
    pool: Pool, batch: Floats, trainer: Trainer, wanted: Sequence[str] = MECHANISMS
) -> dict[str, Pool]:
    """What each wanted mechanism makes of `pool`. Candidates share the experts that they leave alone."""
    opinions = pool.opinions(batch[:, :-1])
    lessons = _lessons(pool, opinions, batch, trainer, wanted)
    fitted = dict(zip(lessons, trainer.fit(list(lessons.values())), strict=True))
    described = _describe(pool.descriptors, batch, trainer)

    def apply(mechanism: str) -> Pool:
        if mechanism == "AM0":
            return pool
        if mechanism == "AM3":
            return Pool(pool.experts, described)
        if mechanism == "AM4":
            grown = Pool((*pool.experts, fitted[mechanism, len(pool.experts)]), described)
            return Pool(_merged(grown, batch, trainer), described)
        experts = (fitted.get((mechanism, at), expert) for at, expert in enumerate(pool.experts))
        return Pool(tuple(experts), pool.descriptors)

    return {mechanism: apply(mechanism) for mechanism in wanted}


def best_on(table: Floats, pools: Mapping[str, Pool], trainer: Trainer) -> str:
    """Equation 6. The first of equals wins."""
    errors = np.array([pool.error(table) for pool in pools.values()])
    return list(pools)[first_best(errors, trainer.tolerance)]


def cross_validate(pool: Pool, batch: Floats, trainer: Trainer) -> str:
    """The mechanism that best predicts contiguous folds of `batch` from the rest of it."""
    if len(batch) == 1:
        return "AM2"
    errors = np.zeros(len(MECHANISMS))
    folds = np.array_split(np.arange(len(batch)), min(FOLDS, len(batch)))
    for fold in folds:
        held_out = batch[fold[spaced(len(fold), SCORED_PER_FOLD)]]
        made = candidates(pool, np.delete(batch, fold, axis=0), trainer)
        errors += [candidate.error(held_out) / len(folds) for candidate in made.values()]
    return MECHANISMS[first_best(errors, trainer.tolerance)]


def _lessons(
    pool: Pool, opinions: Floats, batch: Floats, trainer: Trainer, wanted: Sequence[str]
) -> dict[tuple[str, int], Summary]:
    """The data of every expert that has to be fitted, by mechanism and place in the pool."""
    lessons = {("AM4", len(pool.experts)): Summary.of(batch)} if "AM4" in wanted else {}
    factors = {"AM1": 1.0, "AM2": trainer.settings.forgetting}
    winners = first_best(np.abs(opinions - batch[:, -1]), trainer.tolerance)  # equation 12
    for at, expert in enumerate(pool.experts):
        won = batch[winners == at]
        # The paper skips an expert with too few rows. With scaling it learns them, and forgets less.
        enough = min(1.0, len(won) / (trainer.latent + 1))
        if enough == 1 or (enough and trainer.settings.scale):
            summary = Summary.of(won)
            for mechanism in filter(wanted.__contains__, factors):
                lessons[mechanism, at] = expert.summary.joined(summary, factors[mechanism] ** enough)
    return lessons


def _describe(old: Descriptors | None, batch: Floats, trainer: Trainer) -> Descriptors:
    """Descriptors on `batch`, mixed with the `old` ones by the update weights."""
    settings = trainer.settings
    memory = settings.descriptor_memory if old else 0.0
    room = min(int(np.ceil(memory * WINDOWS)), WINDOWS - 1)
    table = batch[spaced(len(batch), WINDOWS - room)]
    mass = np.full(len(table), (1 - memory) / len(table))
    if old and room:
        kept = spaced(len(old.mass), room)
        table = np.vstack([old.table[kept], table])
        mass = np.concatenate([np.maximum(memory * old.mass[kept] / old.mass[kept].sum(), 1e-100), mass])
    return Descriptors(table, mass, settings.kernel, settings.scale)


def _merged(pool: Pool, batch: Floats, trainer: Trainer) -> tuple[Expert, ...]:
    """Of experts whose predictions cannot be told apart, keep the newer; then bound the pool.

    A paired t-test sees only the mean difference, and passes experts that disagree wildly in both
    directions. So they must also be closer to each other than the best expert is to the labels.
    """
    opinions = pool.opinions(batch[:, :-1])
    gaps = opinions[:, None] - opinions
    freedom = max(1, len(batch) - 1)
    margins = stdtrit(freedom, 1 - SIGNIFICANCE / 2) * gaps.std(axis=2) / np.sqrt(freedom)
    alike = np.abs(gaps.mean(axis=2)) <= margins + trainer.tolerance
    misses = opinions - batch[:, -1]
    noise = np.sqrt((misses**2).mean(axis=1).min())
    alike &= np.sqrt((gaps**2).mean(axis=2)) <= noise + trainer.tolerance
    kept: list[int] = []
    for at in reversed(range(len(opinions))):
        if not alike[at, kept].any():
            kept.insert(0, at)
    errors = np.abs(misses).mean(axis=1)
    while len(kept) > trainer.settings.experts:
        del kept[first_best(-errors[kept[:-1]], trainer.tolerance)]
    return tuple(pool.experts[at] for at in kept)
