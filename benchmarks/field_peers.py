"""Other methods on the field protocol. They get lagged readings and a bias update, as `auto` does.

python -m benchmarks.field_peers DATA
"""

from statistics import geometric_mean

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from benchmarks.search_common import parser
from benchmarks.trust.plants import PLANTS, thinned

WINDOWS = (1, 3, 8, 20, 50)  # rows, over which each tag is averaged
REFIT = 20  # labels
PEERS = {
    "PLS": lambda: GridSearchCV(PLSRegression(), {"n_components": [1, 2, 4, 8, 12]}, cv=TimeSeriesSplit(3)),
    "ridge": lambda: RidgeCV(np.logspace(-2, 4, 13)),
    "trees": lambda: ExtraTreesRegressor(100, min_samples_leaf=2, max_features=0.3, random_state=0),
}


def lagged(dataset) -> tuple[np.ndarray, np.ndarray]:
    """At the labelled rows: each tag's mean between one window and the next, scaled by the history."""
    y = dataset.results["y"]
    rows, tags = np.flatnonzero(~np.isnan(y)), pd.DataFrame(dataset.rows.x).ffill()
    past = tags.iloc[: rows[len(rows) // 2]]
    tags = ((tags - past.mean()) / past.std().clip(lower=1e-9)).clip(-5, 5).fillna(0)
    means = [
        tags.rolling(far - near, min_periods=1).mean().shift(near, fill_value=0)
        for near, far in zip((0, *WINDOWS), WINDOWS, strict=False)
    ]
    return np.hstack(means)[rows], y[rows]


def relative_error(make, x: np.ndarray, y: np.ndarray) -> float:
    """Of several gains for the bias update, each label gets the one that has done best so far."""
    half, made = len(y) // 2, np.full(len(y), np.nan)
    for first in range(half // 2, len(y), REFIT):
        made[first : first + REFIT] = (
            make().fit(x[:first], y[:first]).predict(x[first : first + REFIT]).ravel()
        )
    residuals = pd.Series(y - made)
    misses = pd.DataFrame(
        {gain: residuals - residuals.ewm(alpha=gain).mean().shift() for gain in (0.05, 0.2, 0.5, 1)}
    )
    misses = misses.assign(none=residuals.where(misses[1].notna())).abs().fillna(0)
    chosen = misses.cumsum().shift(fill_value=0).to_numpy().argmin(axis=1)
    return misses.to_numpy()[np.arange(len(y)), chosen][half:].mean() / np.abs(np.diff(y))[half - 1 :].mean()


def main() -> None:
    folder, rows = parser(__doc__).parse_args().folder, []
    for name in PLANTS:
        rows.append([relative_error(make, *lagged(thinned(folder, name))) for make in PEERS.values()])
        print(f"| {name} |", " | ".join(f"{ratio:.3f}" for ratio in rows[-1]), "|", flush=True)
    print(
        "| geometric mean |",
        " | ".join(f"{geometric_mean(each):.3f}" for each in zip(*rows, strict=True)),
        "|",
    )


if __name__ == "__main__":
    main()
