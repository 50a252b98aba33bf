"""Slow drifts of one instrument, injected into real plants."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.trust.plants import history_rows, spreads_of, thinned
from benchmarks.trust.replay import Replay

_TAGS, _SPREADS = 3, 3


def measure(folder: Path, name: str, seed: int = 0) -> Counter:
    """Drifts are found from the tags alone, so the quickest strategy will do."""
    dataset, counts = thinned(folder, name), Counter()
    x, train = dataset.rows.x, history_rows(dataset)
    untouched = Replay(dataset, train, "last-value")
    counts.update(rows=len(x) - train, called=int((untouched.served(train, len(x)).drifting >= 0).sum()))
    # A drift can be told from a tag's past if its relation to the others is steady enough for a limit.
    reference = untouched.lane.version(0).fits["y"].watch.reference
    steady = np.flatnonzero(np.isfinite(reference.drift_limit) & reference.checked)
    counts.update(tags=x.shape[1], steady=len(steady))
    first = train + (len(x) - train) // 10
    course = np.clip((np.arange(len(x)) - first) / (0.5 * (len(x) - train)), 0, 1)
    for tag in np.random.default_rng(seed).permutation(steady)[:_TAGS]:
        drifted = x.copy()
        drifted[:, tag] += _SPREADS * spreads_of(x[:train])[tag] * course
        spoilt = replace(dataset, rows=replace(dataset.rows, x=drifted))
        named = Replay(spoilt, train, "last-value").served(first, len(x)).drifting
        counts.update(injected=1, named=int((named == tag).any()))
    return counts
