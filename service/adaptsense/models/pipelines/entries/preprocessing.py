"""The five preprocessing slots, and WEKA's attribute evaluators and searches."""

import sys
from typing import Any

from adaptsense.models.pipelines.components import (
    STATES,
    Choice,
    Component,
    Flag,
    Hyperparameter,
    Number,
    Option,
)
from adaptsense.models.pipelines.parts import Part
from adaptsense.models.pipelines.table import Target

SUBSET_EVALUATORS = ("CfsSubsetEval", "WrapperSubsetEval")
SELECTION = (
    Choice("evaluator", "-E", "evaluator", "CfsSubsetEval"),
    Choice("search", "-S", "search", "BestFirst"),
)


def selection_clash(part: Part, target: Target) -> str | None:
    evaluator, search = part["evaluator"].method, part["search"].method
    if (evaluator in SUBSET_EVALUATORS) == (search == "Ranker"):
        return f"{evaluator} does not go with {search}: Ranker needs an evaluator of single attributes"
    return None


def _ours(name: str, slot: str, *hyperparameters: Hyperparameter, **traits: Any) -> Component:
    return Component(name, slot, None, hyperparameters, **traits)


def _weka(name: str, kind: str, *hyperparameters: Hyperparameter, **traits: Any) -> Component:
    return Component(name, kind, f"weka.attributeSelection.{name}", hyperparameters, **traits)


_SEPARATE = Flag("missing_separate", "-M")
_THRESHOLD = Number(
    "threshold", "-T", None, 0.0, 1.0, off=-sys.float_info.max, limits=(-100, 100), tuned=False
)

ENTRIES = (
    *(_ours(name, "missing") for name in ("zero", "mean", "median", "minimum", "maximum", "last-known")),
    _ours("em", "missing", Number("ridge", "", 1e-3, 1e-6, 1.0, log=True)),
    _ours("interquartile-range", "outliers", Number("factor", "", 3.0, 1.5, 12.0, log=True)),
    _ours(
        "local-outlier-factor",
        "outliers",
        Number("neighbours", "", 20, 5, 40, log=True),
        Number("threshold", "", 2.0, 1.2, 4.0, log=True),
    ),
    *(_ours(name, "transformation") for name in ("centre", "standardise", "normalise", "wavelet")),
    _ours("independent-components", "transformation", Number("iterations", "", 30, 5, 100, log=True)),
    _ours("pca", "reduction", Number("variance", "", 0.95, 0.5, 1.0), Flag("standardise", "", True)),
    _ours("pls", "reduction", Number("components", "", 5, 1, 20, log=True)),
    _ours("random-subset", "reduction", Number("share", "", 0.5, 0.1, 1.0), Number("draw", "", 0, 0, 99)),
    _ours("attribute-selection", "reduction", *SELECTION, clash=selection_clash),
    _ours(
        "resample",
        "sampling",
        Number("share", "", 1.0, 0.1, 1.0),
        Flag("replacement", "", True),
        Number("balance", "", 0.0, 0.0, 1.0),
    ),
    _ours("reservoir", "sampling", Number("rows", "", 1000, 20, 10_000, log=True)),
    _ours("periodic", "sampling", Number("period", "", 2, 2, 10, log=True)),
    _weka(
        "BestFirst",
        "search",
        Option("direction", "-D", {"forward": "1", "backward": "0", "both": "2"}),
        Number("patience", "-N", 5, 2, 10),
        Number("cache", "-S", 1, 0, 1, tuned=False),
    ),
    _weka(
        "GreedyStepwise",
        "search",
        Flag("conservative", "-C"),
        Flag("backward", "-B"),
        Flag("ranking", "-R"),
        Number("keep", "-N", None, 1, 30, log=True, off=-1, when={"ranking": True}, tuned=False),
        _THRESHOLD,
    ),
    _weka("Ranker", "search", Number("keep", "-N", None, 1, 30, log=True, off=-1), _THRESHOLD),
    _weka(
        "CfsSubsetEval", "evaluator", _SEPARATE, Flag("no_local", "-L"), fixed={"-P": ("1",), "-E": ("1",)}
    ),
    _weka("CorrelationAttributeEval", "evaluator"),
    _weka("GainRatioAttributeEval", "evaluator", _SEPARATE, targets=STATES),
    _weka("InfoGainAttributeEval", "evaluator", _SEPARATE, Flag("binarise", "-B"), targets=STATES),
    _weka(
        "OneRAttributeEval",
        "evaluator",
        Number("folds", "-F", 10, 2, 15),
        Flag("on_training", "-D"),
        Number("bucket", "-B", 6, 1, 64, log=True),
        targets=STATES,
        seed="-S",
    ),
    _weka(
        "ReliefFAttributeEval",
        "evaluator",
        Number("sample", "-M", None, 20, 500, log=True, off=-1),
        Number("neighbours", "-K", 10, 2, 64, log=True),
        Flag("by_distance", "-W"),
        Number("sigma", "-A", 2, 1, 8, when={"by_distance": True}),
        seed="-D",
    ),
    _weka("SymmetricalUncertAttributeEval", "evaluator", _SEPARATE, targets=STATES),
    _weka(
        "WrapperSubsetEval",
        "evaluator",
        Number("folds", "-F", 5, 2, 5),
        Number("threshold", "-T", 0.01, 0.01, 1.0, log=True),
        Choice("learner", "-B", "predictor", "REPTree", ("NaiveBayes", "REPTree", "LinearRegression")),
        seed="-R",
        fixed={"-E": ("DEFAULT",)},
    ),
)
