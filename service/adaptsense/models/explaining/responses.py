"""Each tag's step response at the present operating point, as a gain, a dead time and a time constant."""

import numpy as np

from adaptsense.domain.data import SECOND, Floats, Ints, Json, Rows, Window
from adaptsense.models.explaining.probing import variants
from adaptsense.quality.checked_model import CheckedModel

RECENT_ROWS = 2000
"""The latest rows, which show which tags move together."""
TIME_CONSTANTS = np.append(0, np.geomspace(0.5, 1000, 60))  # in rows
_SETTLED_ROWS = 30  # whose mean is the operating point
_POINTS = 60  # of a response
_STEP = 0.5  # of the tag's spread, to either side
_TOGETHER = 0.9  # a correlation


def responses(checked: CheckedModel, recent: Rows, *, timed: bool) -> Json:
    """By numeric tag. `recent` are believed rows. Times are in seconds or, where rows have none, in rows."""
    reference, lookback = checked.reference, checked.model.lookback
    x = recent.x[recent.running] if recent.running.any() else recent.x
    given = ~np.isnan(x[-_SETTLED_ROWS:])
    with np.errstate(invalid="ignore"):
        point = np.where(given, x[-_SETTLED_ROWS:], 0).sum(axis=0) / given.sum(axis=0)
    point = np.where([tag.categorical for tag in checked.tags], x[-1], point)
    spacing = int(reference.spacing)
    lags = np.unique(
        np.append(np.arange(min(lookback, 30)), np.geomspace(1, lookback + 1, _POINTS).round() - 1)
    ).astype(np.int64)
    keys = np.arange(2 * lookback + 1)
    steady = Rows(keys, keys * spacing, np.tile(point, (len(keys), 1)), np.ones(len(keys), bool))
    window = Window(steady, lookback + lags, moments=np.full(len(lags), recent.times[-1]))
    unit, together = spacing / SECOND if timed else 1, _correlations(x)
    found: Json = {}
    for column, (tag, span) in enumerate(zip(checked.tags, checked.watch.notes.ranges, strict=False)):
        if tag.categorical or span is None:
            continue
        spread = float(reference.scale[column]) if reference.checked[column] else (span[1] - span[0]) / 4
        at, curve = (
            float(point[column]) if np.isfinite(point[column]) else (span[0] + span[1]) / 2,
            np.zeros(len(lags)),
        )
        if checked.reads[column] and spread > 0:
            up, down = steady.x.copy(), steady.x.copy()
            up[:, column] = at + _STEP * spread * (keys >= lookback)
            down[:, column] = at - _STEP * spread * (keys >= lookback)
            curve = np.subtract(*variants(checked, window, [up, down])) / (2 * _STEP * spread)
        dead_time, time_constant = first_order(lags, curve / curve[-1]) if curve[-1] else (None, None)
        others = np.flatnonzero(np.abs(together[column]) >= _TOGETHER).tolist()
        found[tag.name] = {
            "gain": float(curve[-1]),
            "dead_time": dead_time and dead_time * unit,
            "time_constant": time_constant and time_constant * unit,
            "unit": tag.unit,
            "at": at,
            "effect": abs(float(curve[-1])) * spread,
            "moves_with": {
                checked.tags[o].name: round(float(together[column, o]), 3) for o in others if o != column
            },
            "step": {"time": (lags * unit).tolist(), "value": curve.tolist()},
        }
    return dict(sorted(found.items(), key=lambda item: -item[1]["effect"]))


def rise(lags: Ints, dead_time: Ints, time_constant: Floats) -> Floats:
    """The share of a step that has arrived after these rows. The arguments broadcast."""
    return 1 - np.exp(-np.maximum(lags - dead_time + 1, 0) / np.maximum(time_constant, 1e-9))


def first_order(lags: Ints, shares: Floats) -> tuple[float, float]:
    """The dead time and time constant, in rows, that follow a response best."""
    errors = (rise(lags, lags[:, None, None], TIME_CONSTANTS[:, None]) - shares) ** 2 @ np.diff(
        lags, prepend=-1
    )
    dead, constant = np.unravel_index(errors.argmin(), errors.shape)
    return float(lags[dead]), round(float(TIME_CONSTANTS[constant]), 2)


def _correlations(x: Floats) -> Floats:
    given = ~np.isnan(x)
    x = np.clip(np.nan_to_num(x), -1e100, 1e100)
    centred = np.where(given, x - x.sum(axis=0) / np.maximum(given.sum(axis=0), 1), 0)
    sizes = np.linalg.norm(centred, axis=0)
    centred /= np.where(sizes > 1e-9 * np.abs(x).max(axis=0), sizes, np.inf)
    return centred.T @ centred
