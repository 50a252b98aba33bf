"""WEKA's predictors, with their kernels."""

from collections.abc import Callable
from typing import Any

from adaptsense.models.pipelines.components import (
    NUMBERS,
    STATES,
    TWO_STATES,
    Choice,
    Component,
    Flag,
    Hyperparameter,
    Number,
    Option,
)
from adaptsense.models.pipelines.parts import Part
from adaptsense.models.pipelines.table import Target

_LINEAR_SEARCH = "weka.core.neighboursearch.LinearNNSearch"
NEIGHBOUR_SEARCH = {
    "-A": (_LINEAR_SEARCH, f'{_LINEAR_SEARCH} -A "weka.core.EuclideanDistance -R first-last"')
}


def classifier(
    path: str, *hyperparameters: Hyperparameter, kind: str = "predictor", **traits: Any
) -> Component:
    return Component(path.rpartition(".")[2], kind, f"weka.classifiers.{path}", hyperparameters, **traits)


def by_target(
    name: str, *, states: tuple[object, ...] = (), numbers: tuple[object, ...] = ()
) -> Callable[[Part, Target], str | None]:
    """The rule that some values of one hyperparameter are only for states, and some only for numbers."""

    def clash(part: Part, target: Target) -> str | None:
        if part[name] in (states if target == "numeric" else numbers):
            what = "numbers" if target == "numeric" else "states"
            return f"{part.method} cannot predict {what} with {name} set to {part[name]}"
        return None

    return clash


def _words(*words: str, prefix: str = "") -> dict[str, str | None]:
    return {word: prefix + word for word in words}


def _kernel(name: str, *hyperparameters: Hyperparameter) -> Component:
    path = f"functions.supportVector.{name}"
    return classifier(path, *hyperparameters, kind="kernel", fixed={"-C": ("250007",)})


def _leaf(default: int) -> Number:
    return Number("leaf", "-M", default, 1, 64, log=True)


def _pruning_clash(part: Part, target: Target) -> str | None:
    broken = f"WEKA 3.9.7 throws when {part.method} prunes by reduced error; leave out -R"
    return broken if part["reduced_error"] else None


def _table_clash(part: Part, target: Target) -> str | None:
    if part["search"].method == "Ranker":
        return "DecisionTable cannot search with Ranker"
    if target == "numeric" and part["folds"] > 1:
        return "DecisionTable can predict numbers only with folds set to 1, which leaves one row out"
    return by_target("measure", states=("acc", "auc"))(part, target)


_KERNEL = Choice("kernel", "-K", "kernel", "PolyKernel")
_SCALING = Option("scaling", "-N", {"normalise": "0", "standardise": "1", "none": "2"}, tuned=False)
_COMPLEXITY = Number("complexity", "-C", 1.0, 0.1, 100.0, log=True)
# A kernel with a fractional exponent is not positive definite.
_POLYNOMIAL = (Number("exponent", "-E", 1.0, 1.0, 4.0, rounded=True), Flag("lower_order", "-L"))
_TRIMMING = Number("trimming", "-W", None, 0.01, 0.5, log=True, off=0, limits=(0, 1))
_PRUNING = (
    Flag("unpruned", "-U"),
    Flag("reduced_error", "-R", when={"unpruned": False}, tuned=False),
    Number("folds", "-N", 3, 2, 5, when={"reduced_error": True}),
    Number("confidence", "-C", 0.25, 0.01, 0.5, limits=(0, 1), when={"reduced_error": False}),
    _leaf(2),
    Flag("binary_splits", "-B"),
    Flag("no_mdl", "-J"),
)
_RANDOM_TREE = (
    Number("features", "-K", None, 1, 32, log=True, off=0),
    Number("leaf", "-M", 1, 1, 32, log=True),
    Number("depth", "-depth", None, 2, 30, off=0),
    Number("variance", "-V", 1e-3, 1e-5, 0.1, log=True, tuned=False),
    Flag("random_ties", "-B"),
)
_M5 = (Flag("unpruned", "-N"), Flag("unsmoothed", "-U"), Flag("constant_leaves", "-R"), _leaf(4))
_STRUCTURES = ("K2", "HillClimber", "LAGDHillClimber", "SimulatedAnnealing", "TabuSearch", "TAN")

ENTRIES = (
    _kernel("PolyKernel", *_POLYNOMIAL),
    _kernel("NormalizedPolyKernel", Number("exponent", "-E", 2.0, 2.0, 5.0, rounded=True), _POLYNOMIAL[1]),
    _kernel("Puk", Number("omega", "-O", 1.0, 0.1, 2.0), Number("sigma", "-S", 1.0, 0.1, 10.0, log=True)),
    _kernel("RBFKernel", Number("gamma", "-G", 0.01, 0.01, 50.0, log=True)),
    classifier(
        "functions.supportVector.RegSMOImproved",
        Number("epsilon", "-L", 1e-3, 1e-3, 0.1, log=True),
        Number("tolerance", "-T", 1e-3, 1e-3, 0.1, log=True),
        Flag("first_variant", "-V", tuned=False),
        kind="optimiser",
        seed="-W",
        fixed={"-P": ("1.0E-12",)},
    ),
    classifier(
        "bayes.BayesNet",
        Flag("no_adtree", "-D", True, tuned=False),
        Option("structure", "-Q", _words(*_STRUCTURES, prefix="weka.classifiers.bayes.net.search.local.")),
        targets=STATES,
    ),
    classifier(
        "bayes.NaiveBayes",
        Flag("kernel_density", "-K"),
        Flag("discretise", "-D", when={"kernel_density": False}),
        targets=STATES,
    ),
    classifier("bayes.NaiveBayesMultinomial", targets=STATES, categorical=False, gaps=False, feed="counts"),
    classifier(
        "functions.Logistic",
        Number("ridge", "-R", 1e-8, 1e-8, 10.0, log=True),
        Number("iterations", "-M", None, 10, 200, log=True, off=-1),
        targets=STATES,
    ),
    classifier(
        "functions.SimpleLogistic",
        Number("iterations", "-I", None, 5, 200, log=True, off=0),
        Flag("stop_on_training", "-S"),
        Flag("aic", "-A"),
        Flag("probability_error", "-P"),
        _TRIMMING,
        targets=STATES,
        fixed={"-M": ("500",), "-H": ("50",)},
    ),
    classifier(
        "functions.MultilayerPerceptron",
        Number("rate", "-L", 0.3, 0.02, 1.0, log=True, limits=(0, 1)),
        Number("momentum", "-M", 0.2, 0.0, 0.9, limits=(0, 1)),
        Number("epochs", "-N", 500, 10, 500, log=True),
        Option("hidden", "-H", _words("a", "i", "o", "t")),
        Flag("decay", "-D"),
        Flag("no_reset", "-R", tuned=False),
        Flag("raw_categories", "-B", tuned=False),
        Flag("raw_target", "-C", tuned=False),
        random=True,
        seed="-S",
        fixed={"-V": ("0",), "-E": ("20",)},
    ),
    classifier(
        "functions.SGD",
        Option("loss", "-F", {"hinge": "0", "log": "1", "squared": "2", "epsilon": "3", "huber": "4"}),
        Number("rate", "-L", 0.01, 1e-4, 0.1, log=True),
        Number("ridge", "-R", 1e-4, 1e-10, 1.0, log=True),
        Number("epochs", "-E", 500, 10, 500, log=True),
        Number("epsilon", "-C", 1e-3, 1e-3, 1.0, log=True),
        Flag("unscaled", "-N", tuned=False),
        Flag("keep_gaps", "-M", tuned=False),
        targets=TWO_STATES | NUMBERS,
        weighted=False,
        random=True,
        seed="-S",
        clash=by_target("loss", states=("hinge", "log"), numbers=("squared", "epsilon", "huber")),
    ),
    classifier(
        "functions.SMO",
        _COMPLEXITY,
        _SCALING,
        Flag("calibrate", "-M"),
        _KERNEL,
        targets=STATES,
        seed="-W",
        fixed={
            "-L": ("0.001",),
            "-P": ("1.0E-12",),
            "-V": ("-1",),
            "-calibrator": ("weka.classifiers.functions.Logistic -R 1.0E-8 -M -1 -num-decimal-places 4",),
        },
    ),
    classifier(
        "functions.VotedPerceptron",
        Number("iterations", "-I", 1, 1, 10),
        Number("exponent", "-E", 1.0, 1.0, 5.0),
        Number("alterations", "-M", 10_000, 5000, 50_000, log=True),
        targets=TWO_STATES,
        weighted=False,
        seed="-S",
    ),
    classifier(
        "functions.GaussianProcesses",
        Number("noise", "-L", 1.0, 0.01, 1.0, log=True),
        _SCALING,
        _KERNEL,
        targets=NUMBERS,
        random=True,
        seed="-S",
    ),
    classifier(
        "functions.LinearRegression",
        Option("selection", "-S", {"m5": "0", "none": "1", "greedy": "2"}),
        Flag("keep_collinear", "-C"),
        Number("ridge", "-R", 1e-8, 1e-8, 1000.0, log=True),
        targets=NUMBERS,
    ),
    classifier("functions.SimpleLinearRegression", targets=NUMBERS, categorical=False),
    classifier(
        "functions.SMOreg",
        Number("complexity", "-C", 1.0, 0.05, 10.0, log=True),
        _SCALING,
        Choice("optimiser", "-I", "optimiser", "RegSMOImproved"),
        _KERNEL,
        targets=NUMBERS,
    ),
    classifier(
        "lazy.IBk",
        Number("neighbours", "-K", 1, 1, 64, log=True),
        Flag("inverse_distance", "-I"),
        Flag("similarity", "-F", when={"inverse_distance": False}),
        Flag("choose_neighbours", "-X"),
        Flag("squared_error", "-E", when={"choose_neighbours": True}),
        feed="unit",
        fixed={"-W": ("0",), **NEIGHBOUR_SEARCH},
    ),
    classifier(
        "lazy.KStar",
        Number("blend", "-B", 20, 1, 100, log=True, limits=(0, 100)),
        Flag("entropic", "-E"),
        Option("gaps", "-M", {"average": "a", "ignore": "d", "furthest": "m", "normalise": "n"}, tuned=False),
        weighted=False,
        feed="grid",
        clash=by_target("entropic", states=(True,)),
    ),
    classifier(
        "rules.DecisionTable",
        Option("measure", "-E", {"default": None} | _words("acc", "rmse", "mae", "auc")),
        Flag("nearest", "-I"),
        Number("folds", "-X", 1, 1, 4),
        Choice("search", "-S", "search", "BestFirst", ("BestFirst", "GreedyStepwise")),
        clash=_table_clash,
    ),
    classifier(
        "rules.JRip",
        Number("weight", "-N", 2.0, 1.0, 5.0),
        Number("optimisations", "-O", 2, 1, 5),
        Number("folds", "-F", 3, 2, 5),
        Flag("no_error_check", "-E", tuned=False),
        Flag("unpruned", "-P"),
        targets=STATES,
        seed="-S",
    ),
    classifier("rules.OneR", Number("bucket", "-B", 6, 1, 32, log=True), targets=STATES, weighted=False),
    classifier("rules.PART", *_PRUNING, targets=STATES, clash=_pruning_clash, fixed={"-Q": ("1",)}),
    classifier("rules.M5Rules", *_M5, targets=NUMBERS, weighted=False),
    classifier("rules.ZeroR"),
    classifier("trees.DecisionStump"),
    classifier(
        "trees.J48",
        *_PRUNING,
        Flag("no_raising", "-S", when={"unpruned": False}),
        Flag("no_collapsing", "-O"),
        Flag("laplace", "-A"),
        targets=STATES,
        clash=_pruning_clash,
        fixed={"-Q": ("1",)},
    ),
    classifier(
        "trees.LMT",
        Number("iterations", "-I", None, 1, 30, log=True, off=-1),
        _leaf(15),
        Flag("binary_splits", "-B"),
        Flag("residual_splits", "-R", tuned=False),
        Flag("validate_nodes", "-C", tuned=False),
        Flag("probability_error", "-P"),
        Flag("aic", "-A"),
        _TRIMMING,
        targets=STATES,
        weighted=False,
    ),
    classifier("trees.M5P", *_M5, targets=NUMBERS, weighted=False),
    classifier(
        "trees.REPTree",
        _leaf(2),
        Number("variance", "-V", 1e-3, 1e-5, 0.1, log=True),
        Number("depth", "-L", None, 2, 20, off=-1),
        Flag("unpruned", "-P"),
        Number("folds", "-N", 3, 2, 5, when={"unpruned": False}),
        random=True,
        seed="-S",
        fixed={"-I": ("0.0",)},
    ),
    classifier(
        "trees.RandomForest",
        Number("trees", "-I", 100, 5, 256, log=True),
        Number("bag_percent", "-P", 100, 30, 100, limits=(1, 100)),
        *_RANDOM_TREE,
        random=True,
        seed="-S",
    ),
    classifier(
        "trees.RandomTree",
        *_RANDOM_TREE,
        Number("backfitting", "-N", None, 2, 5, off=0),
        Flag("may_abstain", "-U", tuned=False),
        random=True,
        seed="-S",
    ),
)
