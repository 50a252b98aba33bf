"""The five strategies of Martin Salvador et al. (their Table 2), over WEKA pipelines."""

import time

import numpy as np

from adaptsense.core.data import Examples, Floats, Json, Window
from adaptsense.core.settings.search import SearchSettings
from adaptsense.core.strategy import Estimates, Model, SearchLog, Step, Traits
from adaptsense.pipeline.parts import Pipeline
from adaptsense.pipeline.recipes import describe
from adaptsense.pipeline.table import HOLD_ROWS, Table, held
from adaptsense.search.problem import holds
from adaptsense.search.tables import default_pipeline, search_table, start_pipeline
from adaptsense.weka.children import Failure
from adaptsense.weka.engine import Engine


class PipelineStrategy:
    """`baseline`, `batch`, `cumulative`, `batch-smac` or `cumulative-smac`."""

    def __init__(self, name: str, engine: Engine) -> None:
        self._name, self._engine = name, engine
        self.traits = Traits(
            search="each" if name.endswith("-smac") else "initial", adapts=name != "baseline"
        )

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
        if not self.traits.adapts or not len(self._examples(step, model, 0)):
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
        """The lane's own pipeline, also where a stand-in had to be fitted in its place."""
        return self._engine.catalogue.read(model.recipe.get("instead_of", model.recipe["pipeline"]))

    def _fit(self, step: Step, model: Model | None, pipeline: Pipeline | None) -> Model:
        catalogue, settings = self._engine.catalogue, step.settings.search
        extra: Json = {}
        notes = []
        if step.found:
            pipeline = catalogue.read(step.found.result["best"][0]["pipeline"])
            notes.append(step.found.result.get("note"))
        table = self._table(step, model, hold=pipeline is not None and holds(pipeline))
        wanted = pipeline or default_pipeline(catalogue, table.shape, settings)
        for pipeline in _with_stand_ins(self._engine, wanted, table, settings):
            try:
                fitted = self._engine.fit(pipeline, table, seed=settings.seed)
                break
            except Failure as failure:
                notes.append(f"{pipeline.summary} could not be fitted to these rows: {failure}.")
                extra["instead_of"] = wanted.json()
        else:
            raise RuntimeError(notes[-1])
        if fitted.rows < len(table):
            notes.append(f"To bound time and memory, it learnt from a sample of the {len(table):,} rows.")
        if any(notes):
            extra["note"] = " ".join(filter(None, notes))
        recipe = describe(catalogue, pipeline, numeric=step.output.numeric, seed=settings.seed)
        lookback = HOLD_ROWS * holds(pipeline)
        return Model(recipe | {"rows": fitted.rows} | extra, fitted.arrays, lookback, fitted.matters)


def _with_stand_ins(
    engine: Engine, wanted: Pipeline, table: Table, settings: SearchSettings
) -> list[Pipeline]:
    """A pipeline can stop suiting the data, as a two-state predictor does when a third state appears."""
    stand_ins = (
        default_pipeline(engine.catalogue, table.shape, each) for each in (settings, SearchSettings())
    )
    return list(dict.fromkeys([wanted, *stand_ins]))


def _cells(window: Window, hold: bool) -> Floats:
    return held(window) if hold else window.x
