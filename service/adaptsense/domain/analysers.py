"""Which tags are analysers: by the setting, or by their looks."""

from collections.abc import Sequence

import numpy as np

from adaptsense.domain.data import Floats, Ints, Rows, Tag
from adaptsense.domain.lots import LotTag
from adaptsense.domain.names import name_key
from adaptsense.domain.settings.reading import ReadingSettings

_FROM = 10  # lab results
_JUDGED = 200
_DELAYS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)  # rows
_CLOSE = 0.4  # of the lab results' own changes, that may be left once the tag's are taken off


def analyser_of(settings: ReadingSettings, target: str, tags: Sequence[Tag]) -> int | None:
    """The column of the target's analyser, if it has one."""
    keys = [name_key(analyser.tag) for name, analyser in settings.analysers.items() if name == target]
    return next((at for at, tag in enumerate(tags) if name_key(tag.name) in keys), None) if keys else None


def analyser_columns(settings: ReadingSettings, tags: Sequence[Tag]) -> tuple[int, ...]:
    """Of all targets' analysers, and of their totals over a lot. No model or check takes them for inputs."""
    if not (keys := {name_key(analyser.tag) for analyser in settings.analysers.values()}):
        return ()
    sources = (tag.of if isinstance(tag, LotTag) and tag.of else tag.name for tag in tags)
    return tuple(column for column, name in enumerate(sources) if name_key(name) in keys)


def looks_like_analyser(rows: Rows, at: Ints, y: Floats, tags: Sequence[Tag]) -> str | None:
    """The tag that shows the lab's own numbers, perhaps late and a little off, if there is one.

    `y` are lab results in time order, and `at` the positions of their rows.
    """
    at, y = at[-_JUDGED:], np.clip(y[-_JUDGED:], -1e150, 1e150)
    if len(y) < _FROM or not (usual := _typical(np.diff(y))):
        return None
    low, high = np.quantile(y, [0.05, 0.95])
    apart = np.abs(np.clip(rows.x[at], -1e150, 1e150) - y[:, None])
    near = (apart < (high - low) / 2).mean(axis=0) > 0.6
    misfits = {
        tag.name: min(_misfit(rows.x[np.minimum(at + delay, len(rows) - 1), column], y) for delay in _DELAYS)
        for column, tag in enumerate(tags)
        if near[column] and not tag.categorical
    }
    best = min(misfits, key=misfits.__getitem__, default=None)
    return best if best and misfits[best] < _CLOSE * usual else None


def _misfit(readings: Floats, y: Floats) -> float:
    """By changes, so that a drift does not count."""
    differences = (np.clip(readings, -1e150, 1e150) - y)[~np.isnan(readings)]
    return _typical(np.diff(differences)) if len(differences) >= _FROM else np.inf


def _typical(changes: Floats) -> float:
    return float(np.quantile(np.abs(changes), 0.7))
