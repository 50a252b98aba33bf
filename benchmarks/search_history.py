"""Whether a lane's earlier trials, or those of a site's other sensors, find better pipelines.

python -m benchmarks.search_history DATA [--cache FILE]

The searches run on the cached scores of `search_parts`. A site is a few plants that are alike.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks.search_common import mean_and_error
from benchmarks.search_parts import BLOCKS, FOLDS, SEEDS, Pool, later_error, portfolio_of, scores, winner

SITES = {
    "returning regimes": [("returning regimes", seed) for seed in range(4)],
    "thresholds": [("thresholds", seed) for seed in range(3)],
    "catalyst cycles": [("catalyst cycles", seed) for seed in range(3)],
    "sulfur": [("sulfur, h2s", 0), ("sulfur, so2", 0)],
    "gas turbine": [("gas turbine, CO", 0), ("gas turbine, NOX", 0)],
    "gasoline": [(f"gasoline_{name}", 0) for name in ("fbp", "olefins", "rvp")],
}
GROUPS = {"all": list(SITES), "returning regimes": list(SITES)[:1], "real": list(SITES)[3:]}
JUDGED = range(FOLDS + 1, BLOCKS)


def lane(space, errors, seed, *, remembers):
    """By block, the winner of a lane that searches before each; and all its trials."""
    (kept, history), winners = winner(space, errors, FOLDS, seed), {}
    for block in JUDGED:
        kept, trials = winner(space, errors, block, seed, history=history * remembers, given=[kept])
        winners[block], history = kept, history + trials
    return winners, history


def gains(space, site):
    """By comparison, the gain for each of the site's plants and each block."""
    found = defaultdict(lambda: defaultdict(list))
    for seed in range(SEEDS):
        lanes = [lane(space, errors, seed, remembers=True) for errors in site]
        for own, errors in enumerate(site):
            alone, _ = lane(space, errors, seed, remembers=False)
            for block in JUDGED:
                shared = [
                    replace(trial, batch=10 * trial.batch + other)
                    for other, (_, history) in enumerate(lanes)
                    for trial in history
                    if other != own and trial.batch <= block
                ]
                shared.sort(key=lambda trial: trial.batch)
                cold, warm = (winner(space, errors, block, seed, history=each)[0] for each in ((), shared))
                pairs = {
                    "the history, over the last winner alone": (alone[block], lanes[own][0][block]),
                    "the site's trials, over a cold start": (cold, warm),
                }
                for name, (before, after) in pairs.items():
                    gain = later_error(errors, block, before) - later_error(errors, block, after)
                    found[name][own, block].append(gain)
    return {name: list(map(fmean, cases.values())) for name, cases in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    if options.cache and options.cache.exists():
        tables = json.loads(options.cache.read_text())
    else:
        tables = {name: [scores(options.data, *plant) for plant in site] for name, site in SITES.items()}
        if options.cache:
            options.cache.write_text(json.dumps(tables))
    space = Pool(portfolio_of([site[0] for site in list(tables.values())[:4]], 6))
    results = {name: gains(space, site) for name, site in tables.items()}
    for comparison in results["sulfur"]:
        for group, names in GROUPS.items():
            cases = [gain for name in names for gain in results[name][comparison]]
            print(
                f"{comparison}, {len(cases)} cases, {group}:",
                "{:+.1%} ± {:.1%}".format(*mean_and_error(cases)),
            )


if __name__ == "__main__":
    main()
