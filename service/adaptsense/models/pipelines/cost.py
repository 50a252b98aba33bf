"""What a pipeline is expected to cost, from its hyperparameters and the data's shape alone.

The estimates read no clock, so they can guard a reproducible search. Constants are seconds on one
warm core of a current server, fitted to timings on synthetic data; a factor of three off is usual.
"""

import math
from dataclasses import dataclass, replace

from adaptsense.models.pipelines.parts import Part, Pipeline
from adaptsense.models.pipelines.table import Shape

MOST_BYTES = 120e6
"""The largest model worth keeping a version of."""
MOST_CELLS = 4_000_000
ROW_SECONDS = 0.02
"""The longest that predicting one row may take."""
_LEAST_ROWS = 200


@dataclass(frozen=True)
class Cost:
    fit: float
    row: float = 1e-6  # to predict one
    size: float = 0  # bytes of the model

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.fit + other.fit, self.row + other.row, self.size + other.size)

    def __mul__(self, times: float) -> "Cost":
        return Cost(self.fit * times, self.row * times, self.size * times)

    def fold(self, test_rows: int) -> float:
        return self.fit + self.row * test_rows

    @property
    def servable(self) -> bool:
        return self.size <= MOST_BYTES and self.row <= ROW_SECONDS


def estimate(pipeline: Pipeline, shape: Shape) -> Cost:
    n, p = float(shape.rows), max(1, shape.columns)
    seconds = 1.5e-3 + 1e-7 * n * p
    for part in filter(
        None, (pipeline.missing, pipeline.outliers, pipeline.transformation, pipeline.reduction)
    ):
        match part.method:
            case "em" if shape.gaps:
                seconds += min(n, 2 ** min(p, 11)) * (6e-4 + 1e-7 * p * p)
            case "local-outlier-factor":
                seconds += 2.5e-8 * n * min(n, 1000) * (1 + p / 100)
            case "independent-components":
                seconds += (
                    part["iterations"] * (1e-4 + 1e-8 * min(n, 2000) * p + 2e-9 * p**3) + 1e-8 * n * p * p
                )
            case "wavelet" | "pca" | "pls":
                seconds += 1e-8 * n * p * p
                p = min(p, part["components"] or p)
            case "random-subset":
                p = max(1, round(p * part["share"]))
            case "attribute-selection":
                seconds += _selection(part, n, p, shape.states)
    if sampling := pipeline.sampling:
        n = min(n, sampling["rows"] or n) * (sampling["share"] or 1) / (sampling["period"] or 1)
    return Cost(seconds) + _learner(pipeline, max(n, 2), p, shape.states)


def affordable_rows(pipeline: Pipeline, shape: Shape, seconds: float, test_rows: int = 0) -> int:
    """The most rows, of those that there are, which the pipeline fits in this time into a servable model."""
    rows = min(shape.rows, max(_LEAST_ROWS, MOST_CELLS // max(1, shape.columns)))
    while rows > _LEAST_ROWS:
        cost = estimate(pipeline, replace(shape, rows=rows))
        if cost.servable and cost.fold(test_rows) <= seconds:
            break
        rows = max(_LEAST_ROWS, int(rows * 0.9))
    return rows


def _learner(pipeline: Pipeline, n: float, p: int, states: int) -> Cost:
    meta, base = pipeline.meta, pipeline.predictor
    if meta is None:
        return _predictor(base, n, p, states)
    times = meta["iterations"] or 1
    match meta.method:
        case "Vote" | "Stacking":
            members = sum((_predictor(part, n, p, states) for part in pipeline.predictors), Cost(0))
            if meta.method == "Vote":
                return members
            inputs = len(pipeline.predictors) * max(1, states)
            default = Part("Logistic" if states else "LinearRegression")
            combiner = _predictor(meta["combiner"] or default, n, inputs, states)
            return members + combiner + Cost(members.fit * (meta["folds"] - 1) + members.row * n)
        case "AdaBoostM1" | "AdditiveRegression" | "LogitBoost":
            each = _predictor(base, n, p, 0 if meta.method == "LogitBoost" else states)
            models = states if meta.method == "LogitBoost" and states > 2 else 1
            return (each + Cost(2 * each.row * n + 3e-7 * n)) * (times * models)
        case "AttributeSelectedClassifier":
            return Cost(_selection(meta, n, p, states)) + _predictor(base, n, p, states)
        case "Bagging":
            return (
                _predictor(base, max(2, n * meta["bag_percent"] / 100), p, states) + Cost(2e-7 * n)
            ) * times
        case "RandomSubSpace":
            columns = max(1, round(p * meta["share"] if meta["share"] < 1 else min(p, meta["share"])))
            return (_predictor(base, n, columns, states) + Cost(5e-7 * n)) * times
        case "ClassificationViaRegression":
            return _predictor(base, n, p, 0) * states
        case "MultiClassClassifier" if states > 2:
            if meta["coding"] == "pairs":
                return _predictor(base, max(2, 2 * n / states), p, 2) * (states * (states - 1) / 2)
            models = (
                2 ** min(states - 1, 40) if meta["coding"] == "exhaustive" else states * (meta["width"] or 1)
            )
            return (_predictor(base, n, p, 2) + Cost(5e-7 * n)) * models
        case "LWL":
            near = min(n, meta["neighbours"] or n)
            return Cost(0, 8e-9 * n * p + 4e-7 * near + _predictor(base, near, p, states).fit, 8 * n * p)
    return _predictor(base, n, p, states) * times


def _predictor(part: Part, n: float, p: int, states: int) -> Cost:
    cells, depth, k = n * p, math.log2(n + 2), max(1, states)
    sort = 1.8e-8 * cells * depth
    match part.method:
        case "ZeroR" | "NaiveBayesMultinomial" | "SimpleLinearRegression":
            cost = Cost(3e-8 * cells)
        case "DecisionStump" | "OneR":
            cost = Cost(2 * sort)
        case "NaiveBayes":
            cost = Cost(2 * sort, 5e-8 * p * k + (2e-8 * cells if part["kernel_density"] else 0))
        case "BayesNet":
            effort = {
                "K2": 1,
                "TAN": p / 4,
                "HillClimber": p / 4,
                "TabuSearch": p / 3,
                "LAGDHillClimber": 2 * p,
            }
            cost = Cost(4 * sort * effort.get(part["structure"], 300), 1e-7 * p * k)
        case "Logistic":
            unknowns = (p + 1) * (k - 1)
            cost = Cost((part["iterations"] or 150) * (1.3e-8 * n * k * (p + 12) + 1e-8 * unknowns**2))
        case "SimpleLogistic":
            rounds = part["iterations"] or (100 if part["aic"] or part["stop_on_training"] else 500)
            cost = Cost(1.5e-8 * n * (p + 10) * k * rounds)
        case "LMT":
            cost = Cost(
                4e-8 * n * (p + 10) * k * depth * (part["iterations"] or (20 if part["aic"] else 60)) * 2.5
            )
            cost *= 50 if part["residual_splits"] or part["validate_nodes"] else 1
        case "MultilayerPerceptron":
            hidden = {"a": (p + k) / 2, "i": p, "o": k, "t": p + k}[part["hidden"]]
            cost = Cost(2.3e-8 * n * part["epochs"] * (hidden + 1) * (p + k + 4), 2e-8 * hidden * (p + k))
        case "SGD":
            cost = Cost(1e-8 * n * (p + 5) * part["epochs"] + sort)
        case "VotedPerceptron":
            kept = min(part["alterations"], 0.3 * n * part["iterations"])
            cost = Cost(3e-9 * (p + 10) * n * part["iterations"] * kept, 6e-9 * (p + 10) * kept)
        case "SMO" | "SMOreg" | "GaussianProcesses":
            cost = _kernel_machine(part, n, p, k)
        case "LinearRegression":
            cost = Cost(
                (8e-9 * cells * p + 3e-7 * cells) * {"none": 1, "greedy": p}.get(part["selection"], 1 + p / 5)
            )
        case "ridge":
            cost = Cost(3e-3 + 1e-8 * cells * p + (0.012 + 3e-5 * n if part["surface"] else 0))
        case "gaussian-process":
            cost = Cost(0.015 + 1.5e-6 * min(n, 300) ** 2)
        case "IBk":
            row = 5e-9 * n * (p + 4) * (1 + part["neighbours"] / 40)
            cost = Cost(row * n if part["choose_neighbours"] else 3e-8 * cells, row, 8 * cells)
        case "KStar":
            cost = Cost(0, 4e-7 * cells * (10 if part["entropic"] else 1), 8 * cells)
        case "DecisionTable":
            near = 2e-9 * n * (p + 4) if part["nearest"] else 0
            cost = Cost(
                5e-7 * n * _subsets(part["search"], p) * (2 if part["measure"] == "auc" else 1), 2e-6 + near
            )
        case "JRip":
            cost = Cost(1.4 * sort * n**0.4 * (1 + part["optimisations"]))
        case "PART":
            cost = Cost(3 * sort * (n / part["leaf"]) ** 0.45)
        case "J48":
            cost = Cost(sort * depth, 1e-6, 100 * n / part["leaf"])
        case "REPTree":
            cost = Cost(0.35 * sort * min(depth, part["depth"] or depth), 1e-6, 80 * n / part["leaf"])
        case "M5P" | "M5Rules":
            rules = (
                (n / part["leaf"]) ** (0.7 if part["unpruned"] else 0.3) if part.method == "M5Rules" else 1
            )
            cost = Cost((2 * sort * depth + 4e-6 * cells) * rules, 2e-6, 40 * cells / part["leaf"])
        case "RandomTree" | "RandomForest":
            bag = n * (0.63 * part["bag_percent"] / 100 if part.method == "RandomForest" else 1)
            tried = min(p, part["features"] or int(math.log2(p)) + 1)
            levels = min(math.log2(bag / part["leaf"] + 2), part["depth"] or 99)
            nodes = min(2 ** min(part["depth"] or 40, 40), bag / part["leaf"]) * (0.6 if states else 2)
            tree = Cost(
                1.5e-8 * bag * (tried + 1) * depth * levels + 1e-7 * n, 5e-7, nodes * (130 + 8 * states)
            )
            cost = tree * (part["trees"] or 1)
        case _:  # from a jar
            cost = Cost(sort * depth)
    return cost + Cost(1e-4)


def _kernel_machine(part: Part, n: float, p: int, k: int) -> Cost:
    kernel = part["kernel"]
    linear = kernel.method == "PolyKernel" and kernel["exponent"] == 1
    dot = (p + 10) * 2e-9 * {"Puk": 3, "NormalizedPolyKernel": 4}.get(kernel.method, 1 if linear else 2)
    if part.method == "GaussianProcesses":
        return Cost(dot * n * n / 2 + 2.2e-9 * n**3, dot * n, 16 * n * n)
    if part.method == "SMOreg":
        effort = 10 * (1 + part["complexity"]) * (kernel["exponent"] or 1) ** 2
        return Cost(dot * n * n * effort, 1e-6 if linear else dot * n, 8 * n * p)
    effort = (0.2 if linear else 2) * (1 + part["complexity"] ** 0.6) * (kernel["exponent"] or 1)
    return Cost(
        dot * n * n * effort + 1e-3 * k * k + 8e-5 * n * k * part["calibrate"],
        1e-7 * k * k if linear else dot * n,
        8 * n * p * k,
    )


def _subsets(search: Part, p: int) -> float:
    """How many subsets a search evaluates."""
    backward = search["backward"] or search["ranking"] or search["direction"] in ("backward", "both")
    return min(2 ** min(p, 40), p * ((p if backward else min(p, 12)) / 2 + (search["patience"] or 0)))


def _selection(part: Part, n: float, p: int, states: int) -> float:
    evaluator, sort = part["evaluator"], 6e-8 * n * p * math.log2(n + 2)
    match evaluator.method:
        case "WrapperSubsetEval":
            each = _predictor(evaluator["learner"], n, max(1, p // 2), states)
            repeats = 3 if evaluator["threshold"] < 0.05 else 2
            return _subsets(part["search"], p) * repeats * evaluator["folds"] * each.fold(int(n))
        case "CfsSubsetEval":
            return sort + 1e-8 * n * p * p + 1e-8 * _subsets(part["search"], p) * p * p
        case "ReliefFAttributeEval":
            return 3e-8 * n * (p + evaluator["neighbours"] / 4) * min(n, evaluator["sample"] or n)
        case "OneRAttributeEval":
            return sort * (1 if evaluator["on_training"] else evaluator["folds"])
    return sort
