"""A pipeline in the plant's space, as a design that the modelling layer can fit."""

from dataclasses import dataclass, replace
from typing import Any

from adaptsense.domain.data import Floats, Values
from adaptsense.domain.problems import Failure
from adaptsense.domain.strategy import Step
from adaptsense.models.bias import TREND
from adaptsense.models.designs import Arrays, Design
from adaptsense.models.pipelines import portfolio
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.cost import estimate
from adaptsense.models.pipelines.given import read_given
from adaptsense.models.pipelines.parts import DYNAMICS, Pipeline
from adaptsense.models.pipelines.space import Space
from adaptsense.models.pipelines.table import Shape, Table
from adaptsense.models.regression import Memory
from adaptsense.models.weka.engine import Engine

# The lanes refit often, and every prediction waits for the pipeline.
_MOST_BYTES = 3_000_000
_FIT_SECONDS = 1.0
_ROW_SECONDS = 1e-3
_LEAST_ROWS = 20
_LAGS: dict[str | None, Any] = {
    None: "present",
    "selected-lags": "selected",
    "lag-bands": "bands",
    "filtered-lags": "filtered",
}


@dataclass(frozen=True)
class WekaEstimator:
    """Without a pipeline it can only predict."""

    engine: Engine
    pipeline: Pipeline | None = None
    seed: int = 0

    def fit(self, x: Floats, y: Values) -> Arrays:
        assert self.pipeline is not None
        try:
            return dict(self.engine.fit(self.pipeline, Table.of(x, y), seed=self.seed).arrays)
        except Failure as failure:
            raise Failure(failure.status, f"{self.pipeline.summary} could not be fitted: {failure}") from None

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        return self.engine.predict(arrays, x)

    def rows(self, x: Floats, y: Values) -> int:
        assert self.pipeline is not None
        return affordable(
            self.pipeline, Shape(len(y), x.shape[1], 0, len(set(y)) if y.dtype == object else 0)
        )


def affordable(pipeline: Pipeline, shape: Shape) -> int:
    """As many of the rows as leave the pipeline small and quick."""
    rows = shape.rows
    while rows > _LEAST_ROWS:
        cost = estimate(pipeline, replace(shape, rows=rows))
        if cost.size <= _MOST_BYTES and cost.fit <= _FIT_SECONDS and cost.row <= _ROW_SECONDS:
            break
        rows = int(rows * 0.8)
    return rows


def design_of(engine: Engine, pipeline: Pipeline, seed: int) -> Design:
    """Its candidates are the pipeline with and without its bias update, so that a bias can fade as
    it ages.
    """
    memory, bias, predictor = pipeline.memory, pipeline.bias, pipeline.predictor
    share = memory["share"] if memory else 1
    remembers = Memory(
        (memory and memory["gain"]) or 0, (memory and memory["span"]) or 1, share / 2 if share < 1 else None
    )
    update = bias and (TREND if bias.method == "residual-trend" else bias["span"] or 1)
    design = Design(
        "pipeline",
        "gaussian" if predictor.method == "gaussian-process" else "ridge" if pipeline.is_own else "outside",
        _LAGS[pipeline.lags.method if pipeline.lags else None],
        remembers,
        updates=(0, update) if update else (0,),
    )
    if pipeline.is_own:
        return replace(design, surface=bool(predictor["surface"]), warped=predictor["warp"])
    return replace(design, estimator=WekaEstimator(engine, pipeline.plain(), seed))


def with_dynamics(catalogue: Catalogue, pipeline: Pipeline) -> Pipeline:
    """A pipeline that names no lags, memory or bias update gets the usual ones."""
    named = any(pipeline[slot] for slot in DYNAMICS)
    return pipeline if named else catalogue.read(pipeline.json() | portfolio.DYNAMICS)


def plant_space(catalogue: Catalogue, step: Step, rows: int, columns: int, states: int) -> Space:
    """Lags fill every gap and turn categories into numbers, so a pipeline meets neither."""
    settings = step.settings.search.model_copy(update={"space": "plant"})
    return Space(catalogue, Shape(rows, columns, 0, states), settings)


def first_pipeline(catalogue: Catalogue, step: Step) -> Pipeline:
    """The settings' `start`, or else the soundest that they allow."""
    if step.settings.search.start is not None:
        return with_dynamics(catalogue, read_given(catalogue, step.settings.search.start))
    states = 0 if step.output.numeric else 3
    defaults = (
        plant_space(catalogue, step, 100, 10, states).defaults()
        or plant_space(catalogue, step, 100, 10, min(states, 2)).defaults()
    )
    return defaults[0]
