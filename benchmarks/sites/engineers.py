"""For each plant, the model of a competent engineer who knows which tags matter."""

from itertools import pairwise

import numpy as np
import pandas as pd

from benchmarks.sites.plants import COLUMN, DAY, hours, lagged


def _ridge(x, y, penalty):
    centre, spread = x.mean(), x.std(ddof=0) + 1e-9
    z = ((x - centre) / spread).to_numpy()
    weights = np.linalg.solve(z.T @ z + penalty * np.eye(z.shape[1]), z.T @ (y - y.mean()).to_numpy())
    return lambda rows: (rows - centre) / spread @ weights + y.mean()


def _ridge_and_bias(features, lab, start, delay, penalty):
    served = []
    edges = [start, *(lab.index + delay)[lab.index + delay > start], features.index[-1] + hours(24)]
    for begin, end in pairwise(edges):
        known = lab[lab.index + delay <= begin]
        model = _ridge(features.loc[known.index], known, penalty)
        bias = (known - model(features.loc[known.index])).ewm(alpha=0.3).mean().iloc[-1]
        served.append(model(features[(features.index >= begin) & (features.index < end)]) + bias)
    return pd.concat(served)


def _guessed_lags(rows):
    return pd.DataFrame({tag: lagged(rows[tag], 3, 2) for tag in COLUMN}, rows.index)


def column_engineer(rows, lab, start, delay):
    return _ridge_and_bias(_guessed_lags(rows), lab, start, delay, 1)


def analyser_engineer(rows, lab, start, delay, dead=2):
    """A cascade: the model and its bias follow the analyser, and the lab corrects the analyser."""
    features, shown = _guessed_lags(rows), rows.AI101.where((rows.AI101 - 9.5).abs() > 0.25).shift(-dead)
    past = shown[: start - hours(2)].dropna()

    def changes(x):
        return x - x.rolling(DAY, min_periods=1).mean()

    model = features @ np.linalg.lstsq(changes(features.loc[past.index]), changes(past), rcond=None)[0]
    bias = (shown - model).ewm(alpha=0.15, ignore_na=True).mean().shift(dead)
    offset = (lab - shown[lab.index]).ewm(alpha=0.4).mean().shift(1, freq=delay).reindex(rows.index).ffill()
    return (model + bias + offset)[start:]


def polymer_engineer(rows, lab, start, delay):
    """Logarithms, the true dynamics, and an offset and a hydrogen gain for each grade."""
    hydrogen = np.log(rows.hydrogen / 0.2)
    columns = {"hydrogen": hydrogen, "butene": rows.butene, "temperature": rows.temperature}
    for grade in rows.grade.unique():
        columns |= {grade: rows.grade == grade, f"hydrogen in {grade}": (rows.grade == grade) * hydrogen}
    features = pd.DataFrame({name: lagged(x, 10, 2) for name, x in columns.items()}, rows.index)
    return np.exp(_ridge_and_bias(features, np.log(lab), start, delay, 0.1))


def fermenter_engineer(rows, lab, start, delay):
    """A quadratic in the lot's age, total feed and total gas, with a ratio bias for each lot."""
    lots = rows.groupby("lot")
    features = pd.DataFrame(
        {"age": lots.cumcount(), "feed": lots.feed.cumsum(), "co2": lots.co2.cumsum()}, dtype=float
    )
    features = features.assign(
        **{f"{a} {b}": features[a] * features[b] for a in features for b in features if a <= b}
    )
    served = []
    for _, lot in rows[start:].groupby("lot"):
        known, own = lab[: lot.index[0] - delay], lab[lot.index[0] : lot.index[-1]]
        value = _ridge(features.loc[known.index], known, 0.01)(features.loc[lot.index]).clip(lower=0) * (
            features.age[lot.index] > 20
        )
        own = own[value[own.index] > 2]
        served.append(
            value
            * (0.2 + 0.8 * (own / value[own.index]).shift(1, freq=delay).reindex(lot.index).ffill().fillna(1))
        )
    return pd.concat(served)
