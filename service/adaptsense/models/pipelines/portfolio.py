"""The pipelines that a cold search tries first, the soundest first."""

from adaptsense.domain.data import Json

_RBF = {"method": "RBFKernel", "gamma": 2.0}
PAPER_STATES: tuple[Json, ...] = (
    {"predictor": "RandomForest"},
    {"predictor": "IBk"},
    {"predictor": "J48"},
    {"predictor": {"method": "Logistic", "ridge": 0.01, "iterations": 50}},
    {"predictor": "RandomTree", "meta": {"method": "RandomCommittee", "iterations": 20}},
    {"predictor": {"method": "IBk", "neighbours": 7, "inverse_distance": True}},
    {"predictor": {"method": "SMO", "complexity": 10.0, "kernel": _RBF}},
    {"predictor": "J48", "meta": "AdaBoostM1"},
)
PAPER_NUMBERS: tuple[Json, ...] = (
    {"predictor": {"method": "RandomForest", "leaf": 3}},
    {"predictor": {"method": "LinearRegression", "selection": "none", "keep_collinear": True, "ridge": 0.1}},
    {"predictor": {"method": "IBk", "neighbours": 3, "inverse_distance": True}},
    {"predictor": "M5P"},
    {"predictor": {"method": "GaussianProcesses", "noise": 0.1, "kernel": _RBF}},
    {"predictor": "RandomTree", "meta": {"method": "RandomCommittee", "iterations": 20}},
    {
        "predictor": {"method": "REPTree", "depth": 5},
        "meta": {"method": "AdditiveRegression", "shrinkage": 0.3},
    },
    {"predictor": {"method": "SGD", "loss": "squared", "epochs": 50}},
)

# Each adds most to those before it on simulated plants; `python -m benchmarks.search_parts` finds them.
_PROCESS = {"method": "gaussian-process", "warp": False}
_SLOW_BIAS = {"method": "mean-residual", "span": 24}
PLANT_NUMBERS: tuple[Json, ...] = (
    {"lags": "lag-bands", "predictor": _PROCESS, "bias": {"method": "mean-residual", "span": 6}},
    {"lags": "lag-bands", "predictor": _PROCESS, "bias": "last-residual"},
    {"lags": "lag-bands", "predictor": _PROCESS | {"warp": True}, "bias": _SLOW_BIAS},
    {
        "lags": "selected-lags",
        "memory": {"method": "detrended", "gain": 0.85, "span": 10, "share": 0.93},
        "predictor": {"method": "REPTree", "depth": 16, "unpruned": True},
        "bias": _SLOW_BIAS,
    },
    {"lags": "lag-bands", "predictor": _PROCESS, "bias": _SLOW_BIAS},
    {
        "lags": "selected-lags",
        "memory": {"method": "detrended", "gain": 0.85, "span": 24, "share": 1.0},
        "predictor": {"method": "ridge", "surface": False, "warp": False},
        "bias": _SLOW_BIAS,
    },
)
PLANT_STATES: tuple[Json, ...] = (
    {"lags": "lag-bands", "memory": "detrended", "predictor": "ridge", "bias": "mean-residual"},
    *({"lags": "filtered-lags", "bias": "mean-residual"} | one for one in PAPER_STATES),
)
DYNAMICS: Json = {"lags": "filtered-lags", "bias": "mean-residual"}
"""What a pipeline that names no dynamics gets in the plant's space."""
