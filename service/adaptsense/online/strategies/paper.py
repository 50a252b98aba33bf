"""The five strategies as Martin Salvador et al. define them (their Table 2), over plain WEKA pipelines."""

import time
from typing import Literal

import numpy as np

from adaptsense.domain.data import Examples, Floats, Json, Window
from adaptsense.domain.problems import Failure
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates, Model, SearchLog, Step, Traits
from adaptsense.models.pipelines.parts import Pipeline
from adaptsense.models.pipelines.recipes import describe
from adaptsense.models.pipelines.table import HOLD_ROWS, Table, held
from adaptsense.models.weka.engine import Engine
from adaptsense.search.tuning.paper import holds
from adaptsense.search.tuning.tables import default_pipeline, search_table, start_pipeline

FOREST = {"predictor": "RandomForest"}
"""Takes the place of one of our own learners when a sensor changes to the paper's space."""


class PaperPipelines:
    """`baseline`, `batch`, `cumulative`, `batch-smac` or `cumulative-smac`."""

    def __init__(self, name: str, engine: Engine) -> None:
        self._name, self._engine = name, engine

    def traits(self, settings: SensorSettings) -> Traits:
        search: Literal["each", "never"] = "each" if self._name.endswith("-smac") else "never"
        return Traits(initial=True, search=search, adapts=self._name != "baseline")

    def search(self, model: Model | None, step: Step, log: SearchLog, seconds: float) -> Json:
        began = time.monotonic()
        table, filled = self._table(step, model), None
        if table.shape.gaps:
            filled = self._table(step, model, hold=True)
        return search_table(
            self._engine,
            table,
            step.settings.search,
            log,
            seconds - (time.monotonic() - began),
            batch=step.through,
            incumbent=self._pipeline_of(model) if model else None,
            held=filled,
            steady=model is not None,
        )

    def start(self, step: Step) -> Model:
        return self._fit(step, None, start_pipeline(self._engine.catalogue, step.settings.search))

    def adapt(self, model: Model, step: Step) -> Model:
        if self._name == "baseline" or not len(self._examples(step, model, 0)):
            return model
        return self._fit(step, model, self._pipeline_of(model))

    def predict(self, model: Model, window: Window) -> Estimates:
        predicted = self._engine.predict(model.arrays, _cells(window, hold=model.lookback > 0))
        if predicted.ndim == 1:
            return Estimates(predicted)
        states = model.arrays["states"].tolist()
        chosen = np.array(states, dtype=object)[predicted.argmax(axis=1)]
        return Estimates(chosen, probabilities=dict(zip(states, predicted.T, strict=True)))

    def _examples(self, step: Step, model: Model | None, lookback: int) -> Examples:
        forgets = model is not None and self._name.startswith("batch")
        return step.new(lookback=lookback) if forgets else step.known(lookback=lookback)

    def _table(self, step: Step, model: Model | None, *, hold: bool = False) -> Table:
        examples = self._examples(step, model, HOLD_ROWS * hold)
        return Table.of(_cells(examples.window, hold), examples.y, step.tags)

    def _pipeline_of(self, model: Model) -> Pipeline:
        return self._engine.catalogue.read(model.recipe["pipeline"]).plain(
            self._engine.catalogue.read(FOREST)
        )

    def _fit(self, step: Step, model: Model | None, pipeline: Pipeline | None) -> Model:
        catalogue, settings = self._engine.catalogue, step.settings.search
        notes = []
        if step.found:
            pipeline = catalogue.read(step.found.result["best"][0]["pipeline"]).plain(catalogue.read(FOREST))
            notes.append(step.found.result.get("note"))
        table = self._table(step, model, hold=pipeline is not None and holds(pipeline))
        pipeline = pipeline or default_pipeline(catalogue, table.shape, settings)
        try:
            fitted = self._engine.fit(pipeline, table, seed=settings.seed)
        except Failure as failure:
            raise Failure(failure.status, f"{pipeline.summary} could not be fitted: {failure}") from None
        if fitted.rows < len(table):
            notes.append(f"To bound time and memory, it learnt from a sample of the {len(table):,} rows.")
        extra = {"note": " ".join(filter(None, notes))} if any(notes) else {}
        recipe = describe(catalogue, pipeline, numeric=step.output.numeric, seed=settings.seed)
        lookback = HOLD_ROWS * holds(pipeline)
        return Model(recipe | {"rows": fitted.rows} | extra, fitted.arrays, lookback, fitted.matters)


def _cells(window: Window, hold: bool) -> Floats:
    return held(window) if hold else window.x
