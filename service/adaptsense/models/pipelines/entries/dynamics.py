"""Lags, memory and bias updates, and our own learners. Only the plant's space has them."""

from adaptsense.models.pipelines.components import NUMBERS, Component, Flag, Number

_SHARE = Number("share", "", 1.0, 0.1, 1.0, log=True)  # of the labels, the latest
_WARP = Flag("warp", "", True)

ENTRIES = (
    *(Component(name, "lags") for name in ("filtered-lags", "selected-lags", "lag-bands")),
    Component("recent", "memory", None, (Number("share", "", 0.4, 0.1, 0.9, log=True),)),
    Component(
        "detrended",
        "memory",
        None,
        (Number("gain", "", 0.85, 0.3, 1.0), Number("span", "", 24, 1, 48, log=True), _SHARE),
    ),
    Component("mean-residual", "bias", None, (Number("span", "", 6, 2, 48, log=True),)),
    *(Component(name, "bias") for name in ("last-residual", "residual-trend")),
    Component("ridge", "predictor", None, (Flag("surface", "", True), _WARP)),
    Component("gaussian-process", "predictor", None, (_WARP,), targets=NUMBERS),
)
