"""Each tag's step response at the present operating point, as a gain, a dead time and a time constant."""

import numpy as np

from adaptsense.domain.data import SECOND, Examples, Floats, Ints, Json, Rows, Window
from adaptsense.models.explaining.probing import variants
from adaptsense.models.explaining.uncertainty import estimates, held, weighted
from adaptsense.models.scales import Scales
from adaptsense.quality.checked_model import CheckedModel

RECENT_ROWS = 2000
"""The latest rows, which show which tags move together."""
TIME_CONSTANTS = np.append(0, np.geomspace(0.5, 1000, 60))  # in rows
_SETTLED_ROWS = 30  # whose mean is the operating point
_POINTS = 60  # of a response
_STEP = 0.5  # of the tag's spread, to either side
_TOGETHER = 0.9  # a correlation
_BEGUN = 0.08  # of a response's peak. Once it has moved that far, either way, its dead time is over
_OVERSHOOT = 1.5  # times the gain, past which a response is not of first order
_OTHER_LAGS = np.array([[0], [1 / 16], [1 / 4]])  # time constants that a tag might have, in lookbacks
_RESULTS_PER_TAG, _MOST_JUDGED = 8, 40  # only so many tags, those that matter most, get an uncertainty


def responses(checked: CheckedModel, recent: Rows, examples: Examples, *, timed: bool) -> Json:
    """By numeric tag. `recent` are believed rows, and `examples` the lab results that judge the gains.

    Times are in seconds or, where rows have none, in rows.
    """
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
    found: dict[int, Json] = {}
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
        others = np.flatnonzero(np.abs(together[column]) >= _TOGETHER).tolist()
        found[column] = {
            "gain": float(curve[-1]),
            "unit": tag.unit,
            "at": at,
            "effect": abs(float(curve[-1])) * spread,
            "moves_with": {
                checked.tags[o].name: round(float(together[column, o]), 3) for o in others if o != column
            },
            "step": {"time": (lags * unit).tolist(), "value": curve.tolist()},
        }
    found = dict(sorted(found.items(), key=lambda item: -item[1]["effect"]))
    level = float(checked.strategy.predict(checked.model, window[:1]).y[0])
    uncertainties = _uncertainties(checked, examples, found, lags, level)
    for column, each in found.items():
        uncertainty = uncertainties.get(column)
        supported = uncertainty is not None and uncertainty < abs(each["gain"])
        dead_time, time_constant = (
            timing(lags, np.array(each["step"]["value"])) if supported else (None, None)
        )
        each |= {
            "uncertainty": uncertainty,
            "supported": supported,
            "dead_time": dead_time and dead_time * unit,
            "time_constant": time_constant and time_constant * unit,
        }
    return {checked.tags[column].name: each for column, each in found.items()}


def _uncertainties(
    checked: CheckedModel, examples: Examples, found: dict[int, Json], lags: Ints, level: float
) -> dict[int, float]:
    """By tag, how far the true gain may lie from the model's. `level` is the target at the operating point.

    Each tag may act as in the model, or sooner or later than that.
    """
    scales, every_lag = Scales.read(checked.model.recipe), np.arange(lags[-1] + 1)
    count = np.clip(len(examples) // _RESULTS_PER_TAG, 2, _MOST_JUDGED)
    columns = [column for column, each in found.items() if each["gain"]][:count]
    if not (columns and len(examples)):
        return {}
    window, by_tag = scales.window(examples.window), {}
    for column in columns:
        own = np.interp(every_lag, lags, found[column]["step"]["value"]) / found[column]["gain"]
        arrived = np.vstack([own, rise(every_lag, np.zeros(1, np.int64), _OTHER_LAGS * lags[-1])])
        arrived[:, -1] = 1
        shapes = np.unique(arrived.round(6), axis=0)
        by_tag[column] = weighted(window, column, np.diff(shapes, prepend=0))
    categories = np.zeros((len(examples), 0))
    for column in np.flatnonzero(checked.reads).tolist():
        if checked.tags[column].categorical:
            codes = held(window.rows.x[:, column])[window.at]
            categories = np.column_stack([categories, codes[:, None] == np.unique(codes)[1:]])
    floors, uncertainties = dict(scales.tags), {}
    for column, estimate in estimates(by_tag, scales.labels(examples.y), categories).items():
        # What a gain on the model's scales comes to, in the target's unit for each unit of the tag.
        size = level if scales.target else 1
        size /= max(found[column]["at"], floors[column]) if column in floors else 1
        uncertainties[column] = estimate.distance_from(found[column]["gain"] / size) * size
    return {column: each for column, each in uncertainties.items() if np.isfinite(each)}


def rise(lags: Ints, dead_time: Ints, time_constant: Floats) -> Floats:
    """The share of a step that has arrived after these rows. The arguments broadcast."""
    return 1 - np.exp(-np.maximum(lags - dead_time + 1, 0) / np.maximum(time_constant, 1e-9))


def timing(lags: Ints, curve: Floats) -> tuple[float, float | None]:
    """The dead time and time constant, in rows, that follow a response best.

    One that first goes the other way, or far overshoots, has no time constant.
    """
    shares = curve / curve[-1]
    peak = np.abs(shares).max()
    begun = int(np.argmax(np.abs(shares) > _BEGUN * peak))
    if shares.min() < -_BEGUN * peak or peak > _OVERSHOOT:
        return float(lags[begun]), None
    fitted = rise(lags, lags[: begun + 1, None, None], TIME_CONSTANTS[:, None])
    errors = (fitted - shares) ** 2 @ np.diff(lags, prepend=-1)
    dead, constant = np.unravel_index(errors.argmin(), errors.shape)
    return float(lags[dead]), round(float(TIME_CONSTANTS[constant]), 2)


def _correlations(x: Floats) -> Floats:
    given = ~np.isnan(x)
    x = np.clip(np.nan_to_num(x), -1e100, 1e100)
    centred = np.where(given, x - x.sum(axis=0) / np.maximum(given.sum(axis=0), 1), 0)
    sizes = np.linalg.norm(centred, axis=0)
    centred /= np.where(sizes > 1e-9 * np.abs(x).max(axis=0), sizes, np.inf)
    return centred.T @ centred
