"""WEKA's meta-predictors. Each wraps the pipeline's predictor; Vote and Stacking put others beside it."""

from dataclasses import replace
from functools import partial

from adaptsense.models.pipelines.components import NUMBERS, STATES, Choice, Flag, Number, Option
from adaptsense.models.pipelines.entries.predictors import NEIGHBOUR_SEARCH, by_target, classifier
from adaptsense.models.pipelines.entries.preprocessing import SELECTION, selection_clash

_meta = partial(classifier, kind="meta")
_ITERATIONS = Number("iterations", "-I", 10, 2, 128, log=True)
_BOOSTING = (_ITERATIONS, Flag("resample", "-Q"))
_WEIGHT = Number("weight_percent", "-P", 100, 50, 100, limits=(1, 100))
_OTHERS = Choice("others", "-B", "predictor", None, most=4)
_RULES = {"average": "AVG", "product": "PROD", "majority": "MAJ", "minimum": "MIN", "maximum": "MAX"}
_WEIGHTINGS = ("linear", "epanechnikov", "tricube", "inverse", "gaussian", "constant")

ENTRIES = (
    _meta("meta.AdaBoostM1", *_BOOSTING, _WEIGHT, targets=STATES, seed="-S"),
    _meta(
        "meta.AdditiveRegression",
        _ITERATIONS,
        Number("shrinkage", "-S", 1.0, 0.05, 1.0, log=True, limits=(0, 1)),
        targets=NUMBERS,
    ),
    _meta("meta.AttributeSelectedClassifier", *SELECTION, clash=selection_clash),
    _meta(
        "meta.Bagging",
        _ITERATIONS,
        Number("bag_percent", "-P", 100, 10, 100, limits=(1, 200)),
        Flag("out_of_bag", "-O", tuned=False),
        seed="-S",
    ),
    _meta("meta.ClassificationViaRegression", targets=STATES, base_target="numeric"),
    _meta(
        "meta.LogitBoost",
        *_BOOSTING,
        replace(_WEIGHT, when={"resample": False}),
        Number("shrinkage", "-H", 1.0, 0.05, 1.0, log=True, limits=(0, 1)),
        Number("response_limit", "-Z", 3.0, 2.0, 5.0, tuned=False),
        Number(
            "least_gain", "-L", None, 0.0, 1.0, off=-1.7976931348623157e308, limits=(0, 1e308), tuned=False
        ),
        targets=STATES,
        base_target="numeric",
        seed="-S",
        fixed={"-O": ("1",), "-E": ("1",)},
    ),
    _meta(
        "lazy.LWL",
        Number("neighbours", "-K", None, 10, 120, log=True, off=-1),
        Option("weighting", "-U", {word: str(code) for code, word in enumerate(_WEIGHTINGS)}),
        base_needs="weighted",
        feed="unit",
        fixed=NEIGHBOUR_SEARCH,
    ),
    _meta(
        "meta.MultiClassClassifier",
        Option("coding", "-M", {"one-against-all": "0", "random": "1", "exhaustive": "2", "pairs": "3"}),
        Number("width", "-R", 2.0, 1.0, 4.0, when={"coding": "random"}),
        Flag("coupling", "-P", when={"coding": "pairs"}),
        targets=STATES,
        base_target="binary",
        seed="-S",
    ),
    _meta("meta.RandomCommittee", _ITERATIONS, base_needs="random", seed="-S"),
    _meta("meta.RandomSubSpace", _ITERATIONS, Number("share", "-P", 0.5, 0.1, 0.99), seed="-S"),
    _meta(
        "meta.Vote",
        Option("rule", "-R", {**_RULES, "median": "MED"}),
        _OTHERS,
        seed="-S",
        clash=by_target("rule", states=("product", "majority"), numbers=("median",)),
    ),
    _meta(
        "meta.Stacking",
        Number("folds", "-X", 10, 2, 10, log=True),
        Choice("combiner", "-M", "predictor", None, ("Logistic", "LinearRegression", "REPTree")),
        _OTHERS,
        seed="-S",
    ),
)
