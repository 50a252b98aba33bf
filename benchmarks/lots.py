"""Two real batch processes: `auto` with `lot`, beside PLS on each lot's summary.

python -m benchmarks.lots FOLDER [--seeds N ...]

The lots are shuffled. Half of them are the history; each of the others is predicted whole, and then learnt.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GroupKFold

import adaptsense

FILES = "dryer_solvent", "raman_glucose"
_COMPONENTS = 1, 2, 3, 5, 8, 12


def shuffled(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    lots = [lot for _, lot in frame.groupby("lot")]
    return pd.concat(
        [lots[at] for at in np.random.default_rng(seed).permutation(len(lots))], ignore_index=True
    )


def summaries(frame: pd.DataFrame) -> pd.DataFrame:
    """By labelled row: each tag's reading, and its mean, spread and extremes over the lot so far."""
    tags = frame.drop(columns=["lot", "target"])
    so_far = tags.groupby(frame.lot).expanding()
    parts = [getattr(so_far, name)().droplevel(0) for name in ("mean", "std", "min", "max")]
    return pd.concat([tags, *parts], axis=1).loc[frame.index[frame.target.notna()]].fillna(0)


def pls(x: np.ndarray, y: np.ndarray, lots: np.ndarray) -> PLSRegression:
    """With the number of components that does best on lots that are held out."""
    folds = list(GroupKFold(5).split(x, y, lots))

    def error(count: int) -> float:
        fits = ((PLSRegression(count).fit(x[known], y[known]), held) for known, held in folds)
        return sum(np.abs(model.predict(x[held]) - y[held]).sum() for model, held in fits)

    return PLSRegression(min(_COMPONENTS, key=error)).fit(x, y)


def measure(frame: pd.DataFrame) -> pd.DataFrame:
    """By scored result: each method's error, and how the product judged its own."""
    firsts = np.flatnonzero(frame.lot != frame.lot.shift())
    later = firsts[len(firsts) // 2 :]
    settings = {"targets": ["target"], "lot": "lot", "strategies": ["auto"], "auto": {"search": False}}
    made = adaptsense.backtest(frame, train=int(later[0]), batch_size=1, **settings).predictions()
    labelled, y = frame[frame.target.notna()], made["target lab"]
    table = pd.DataFrame({"auto": made.target})
    tables = {
        "PLS on the summary": summaries(frame),
        "PLS on the row": labelled.drop(columns=["lot", "target"]),
    }
    for first in later:
        known, own = labelled.index < first, (labelled.lot == frame.lot[first]).to_numpy()
        past, rows = labelled[known], labelled.index[own]
        table.loc[rows, "mean"] = past.target.mean()
        for name, x in tables.items():
            model = pls(x[known].to_numpy(), past.target.to_numpy(), past.lot.to_numpy())
            table.loc[rows, name] = model.predict(x[own].to_numpy())
    inside = y.between(made["target low"], made["target high"])
    return table.sub(y, axis=0).abs().assign(good=made["target good"], inside=inside)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(2))
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # PLS says when it has more components than the data needs
    for name in FILES:
        frame = pd.read_csv(options.folder / f"{name}.csv")
        means = pd.DataFrame({seed: measure(shuffled(frame, seed)).mean() for seed in options.seeds})
        print(name, means.assign(all=means.mean(axis=1)).round(3), sep="\n", flush=True)


if __name__ == "__main__":
    main()
