"""The exhaustive look-ahead and the improvement ratios of Bakirov et al. (2016, V-A and V-C), on catalyst."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from adaptsense.domain.data import Floats
from adaptsense.domain.settings.sable import SableSettings
from adaptsense.models.numerics import first_best
from adaptsense.models.sable.experts import Trainer
from adaptsense.models.sable.mechanisms import MECHANISMS, candidates, first_pool
from benchmarks.sable_common import FORGETTING, catalyst, parser, print_table

COUNT = len(MECHANISMS)


@dataclass(frozen=True)
class Level:
    """One batch's errors under every sequence of the last few mechanisms."""

    errors: Floats  # an axis per step, the oldest first
    path: tuple[int, ...]  # at each of those steps, the mechanism that did best on the batch after it

    def last(self, steps: int) -> Floats:
        """The errors of the sequences that follow `path` up to their last `steps` mechanisms."""
        return self.errors[self.path[:-steps]]


def look_ahead(batches: Sequence[Floats], settings: SableSettings, depth: int) -> Iterator[Level]:
    """A level for each batch from the third, the first to be predicted by an adapted model."""

    def trainer(batch: Floats) -> Trainer:
        return Trainer.of(settings, batch[:0], batch)

    leaves = [first_pool(batches[0], trainer(batches[0]))]
    path: tuple[int, ...] = ()
    for batch, following in pairwise(batches[1:]):
        if len(path) == depth:
            branch = len(leaves) // COUNT
            leaves, path = leaves[path[0] * branch : (path[0] + 1) * branch], path[1:]
        fitter = trainer(batch)
        leaves = [child for leaf in leaves for child in candidates(leaf, batch, fitter).values()]
        errors = np.reshape([leaf.error(following) for leaf in leaves], (COUNT,) * (len(path) + 1))
        path = (*path, int(first_best(errors[path], fitter.tolerance)))
        yield Level(errors, path)


def best_shares(levels: Sequence[Level]) -> Floats:
    """How often each mechanism gives the least error among five siblings. Equals share the credit."""
    errors = np.vstack([level.errors.reshape(-1, COUNT) for level in levels])
    best = errors == errors.min(axis=1, keepdims=True)
    return (best / best.sum(axis=1, keepdims=True)).mean(axis=0)


def improvement_ratios(levels: Sequence[Level]) -> Floats:
    """Equation 23, with a column per mechanism and a row per batch and set of five candidates.

    A ratio is the mechanism's error when it starts from the candidate that was best in retrospect, over its
    mean error from all five, each weighted by how often it is best.
    """
    shares = best_shares(levels)
    ratios = []
    for before, level in pairwise(levels):
        kept = before.last(level.errors.ndim - 1).reshape(-1, COUNT).argmin(axis=1)
        errors = level.errors.reshape(-1, COUNT, COUNT)
        ratios.append(errors[np.arange(len(kept)), kept] / (shares @ errors))
    return np.vstack(ratios)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--batch-size", type=int, choices=FORGETTING, default=50)
    arguments.add_argument("--depth", type=int, choices=(2, 3, 4), default=4)
    options = arguments.parse_args()
    dataset, settings = catalyst(options.folder, options.batch_size, paper=True)
    table = np.column_stack([dataset.rows.x, dataset.results["activity"]])
    batches = np.split(table, len(table) // options.batch_size)
    levels = list(look_ahead(batches, settings.sable, options.depth))[options.depth - 1 :]

    def by_steps(steps: int) -> list[object]:
        errors = np.array([level.last(steps).ravel() for level in levels])
        return [
            steps,
            COUNT**steps,
            *(f"{of(errors, axis=1).mean():.4f}" for of in (np.min, np.median, np.max)),
        ]

    print(f"Batches of {options.batch_size}; {len(levels)} of them have a full tree.\n")
    print_table(
        ["Steps", "Sequences", "MAE of each batch's best", "Median", "Worst"],
        map(by_steps, range(1, options.depth + 1)),
    )
    columns = zip(MECHANISMS, best_shares(levels), improvement_ratios(levels).T, strict=True)
    print_table(
        ["Mechanism", "Best of five", "Mean ratio", "10th percentile", "Median", "90th percentile"],
        (
            [
                name,
                f"{share:.0%}",
                *(f"{r:.2f}" for r in (ratios.mean(), *np.percentile(ratios, [10, 50, 90]))),
            ]
            for name, share, ratios in columns
        ),
    )


if __name__ == "__main__":
    main()
