"""Reads the arrays of `auto` as release 0.1.0 stored them, so that those versions predict as they did.

Their learners were known by their place in a fixed list, which is written out here.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptsense.core.data import Floats
from adaptsense.modelling.coding import Coding
from adaptsense.modelling.forecast import Forecast
from adaptsense.modelling.lags import Lags
from adaptsense.modelling.learners import Outside, Regression, each_channel, parts, present
from adaptsense.modelling.panel import Panel
from adaptsense.modelling.storage import restore
from adaptsense.modelling.surface import Surface
from adaptsense.modelling.warp import Warp

_LEARNERS = "state.panel.learners"
_WITH_SURFACE, _WARPED, _FILTER = (5, 6, 8, 9), (1, 5), 5


def is_of_release(arrays: Mapping[str, NDArray[Any]]) -> bool:
    return f"{_LEARNERS}.coefficients" in arrays


def read(arrays: Mapping[str, NDArray[Any]], searched_lags: str | None) -> tuple[Panel, Forecast]:
    def get(name: str, kind: Any = None) -> Any:
        return restore(kind, arrays, name)

    filters, learners = get(f"{_LEARNERS}.coefficients"), list[Regression | Outside]()
    for place, (linear, intercept) in enumerate(zip(filters, get(f"{_LEARNERS}.intercepts"), strict=True)):
        reads, surface = linear, Surface.none()
        if place in _WITH_SURFACE and len(linear):
            name = f"{_LEARNERS}.surfaces.{_WITH_SURFACE.index(place)}"
            offered = np.concatenate([parts(linear), get(f"{_LEARNERS}.curved")], axis=2)
            reads, surface = (
                np.concatenate([linear, offered[..., get(f"{name}.inputs")]], axis=2),
                get(name, Surface),
            )
        warp = get(f"{_LEARNERS}.warp", Warp) if place in _WARPED else Warp.none()
        learners.append(Regression(reads, intercept, surface, warp))
    if searched_lags:
        learners.append(Outside(_inputs(filters[_FILTER], searched_lags), get("searched", dict[str, Any])))
    unused = np.zeros(0)
    lags, coding = get("state.panel.lags", Lags), get("state.panel.coding", Coding)
    panel = Panel(
        lags,
        tuple(learners),
        coding,
        unused,
        np.zeros(0, np.int64),
        unused,
        unused,
        get("state.panel.through"),
    )
    scored = get("state.evidence.disagreements")[0, ~np.isnan(get("state.evidence.errors")[0])]
    apart = {"forecast.apart": np.array(scored.sum() / max(len(scored), 1))}
    return panel, restore(Forecast, {**arrays, **apart}, "forecast")


def _inputs(linear: Floats, lags: str) -> Floats:
    channels, bands, _ = linear.shape
    if lags == "filtered":
        return parts(linear)
    groups = np.array_split(np.arange(1, bands), min(4, bands - 1)) if lags == "bands" and bands > 1 else []
    means = [
        each_channel(np.tile(np.isin(np.arange(bands), group)[:, None] / len(group), (channels, 1, 1)))
        for group in groups
    ]
    return np.concatenate([present(channels, bands), *means], axis=2)
