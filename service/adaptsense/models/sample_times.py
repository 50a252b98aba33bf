"""Samples that were drawn at some unknown time near their logged one. See docs/sample-times.md.

Each result is moved to what it would have been at its logged time, so every learner and bias can take it as
usual.
"""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import Floats, Ints, Window
from adaptsense.domain.strategy import Step
from adaptsense.domain.times import microseconds
from adaptsense.domain.timing import spacing_of
from adaptsense.models.feature_selection import choose
from adaptsense.models.forecast import Forecast
from adaptsense.models.lags import Lags
from adaptsense.models.relabelled import Relabelled, rows_around
from adaptsense.models.sample_chains import averaged
from adaptsense.support.sharing import digest, shared

_FROM, _MOST = 12, 400  # labels
_CANDIDATES = 13  # times within a window, at most
_CELLS = 3_000_000  # readings, at most


@dataclass(frozen=True)
class _Retimed(Relabelled):
    widening: float  # what the unknown time adds to the half-width of an interval, in quadrature


def retimed(step: Step) -> Step:
    """With the latest labels moved to their logged times, if the settings have a window."""
    window = step.settings.sample_window
    if not (window and (window.early or window.late) and step.output.numeric):
        return step
    labels = step.record.labels(step.output, after=-1, through=step.through, last=_MOST)
    if len(labels) < _FROM:
        return step
    spacing = max(spacing_of(step.record.window(labels.keys[-1:], 50).rows.times), 1)
    early, late = (round(microseconds(each) / spacing) for each in (window.early, window.late))
    if not early + late:
        return step
    max_lag = min(step.settings.auto.max_lag, int(np.ptp(labels.keys)) // 8)
    cells = min(np.ptp(labels.keys) / len(labels), max_lag + early + late) * len(step.tags)
    labels = labels[-max(int(_CELLS / max(cells, 1)), _MOST // 4) :]
    y, around = np.clip(labels.y, -1e150, 1e150), rows_around(step.record, labels, max_lag + early, late)
    lags = Lags.fit(around, step.tags, max_lag)
    if not (len(lags.columns) and np.ptp(y)):
        return step
    shifts = np.unique(np.linspace(-early, late, _CANDIDATES).round()).astype(np.int64)
    features, unseen, edges = _candidates(around, lags, np.append(shifts, 0), y)
    times, seed, spread = around.times, step.settings.search.seed, y.std()
    moves, misses, left = shared(
        ("sample times", seed, digest(features, unseen, edges, times, y)),
        lambda: averaged(features, edges, unseen, times, (y - y.mean()) / spread, seed),
    )
    with_time, without = (np.quantile(np.abs(each), step.settings.auto.coverage) for each in (misses, left))
    widening = spread * np.sqrt(max(with_time**2 - without**2, 0))
    known = replace(labels, y=y - spread * moves)
    return replace(step, record=_Retimed(step.record, known, step.through, (), float(widening)))


def widened(forecast: Forecast, step: Step) -> Forecast:
    """With intervals that hold the results as the lab reports them."""
    if not isinstance(step.record, _Retimed):
        return forecast
    fixed, slope = forecast.widths.T
    varying = slope * forecast.apart
    fixed = np.hypot(fixed + varying, step.record.widening) - varying
    return replace(forecast, widths=np.column_stack([fixed, slope]))


def _candidates(around: Window, lags: Lags, shifts: Ints, y: Floats) -> tuple[Floats, Floats, Ints]:
    """Features by label, shift, channel and band; how much of the window after the latest row lies before
    each shift; and the bands' edges. After the latest row, the tags are taken to stay where they are."""
    count, spacing = len(around.rows), int(lags.spacing)
    beyond = np.maximum(np.arange(count + shifts.max()) - count + 1, 0)
    rows = around.rows[np.minimum(np.arange(len(beyond)), count - 1)]
    rows = replace(rows, times=rows.times + beyond * spacing)
    wanted = around.times[:, None] + shifts * spacing
    at = np.maximum(rows.times.searchsorted(wanted + spacing // 2, side="right") - 1, 0)
    usable = rows.running[at] & (np.abs(rows.times[at] - wanted) <= 2 * spacing)
    if rows.starts is not None:
        usable &= rows.starts[at] == rows.starts[around.at, None]
    at = np.where(usable, at, around.at[:, None])

    def features(lags: Lags, columns: Ints) -> Floats:
        spans = None if around.spans is None else np.repeat(around.spans, len(columns))
        made = lags.features(Window(rows, at[:, columns].ravel(), spans))
        return made.reshape(len(at), len(columns), *made.shape[1:])

    some = np.linspace(0, len(shifts) - 2, 5).round().astype(np.int64)
    choice = choose(features(lags, some).mean(axis=1), y[:, None])
    bands = max(choice.bands, int(lags.edges.searchsorted(np.ptp(shifts)))) + 2
    lags = lags.narrowed(choice.channels, min(bands, len(lags.edges) - 1))
    return features(lags, np.arange(len(shifts))), beyond[at] / max(np.ptp(shifts), 1), lags.edges
