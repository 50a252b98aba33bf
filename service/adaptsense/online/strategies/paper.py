"""The pipeline lanes in the paper's space (Table 2 of Martin Salvador et al.).

A version is one WEKA pipeline on the rows as they are. It has no lags, no bias update and no other
candidates, so it carries nothing from batch to batch but its recipe.
"""

import numpy as np

from adaptsense.domain.data import Floats, Json, Window
from adaptsense.domain.problems import Failure
from adaptsense.domain.strategy import Estimates, Model, Step
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.parts import Pipeline
from adaptsense.models.pipelines.recipes import describe
from adaptsense.models.pipelines.table import HOLD_ROWS, Table, held
from adaptsense.models.weka.engine import Engine
from adaptsense.search.tuning.plain import Plain, default_pipeline, holds, start_pipeline


def plain(catalogue: Catalogue, stored: Json) -> Pipeline:
    """A forest takes the place of one of our own learners when a sensor changes to the paper's space."""
    return catalogue.read(stored).plain(catalogue.read({"predictor": "RandomForest"}))


def source(engine: Engine, step: Step, *, forgets: bool) -> Plain:
    """The rows to search on: the new ones if it `forgets`, or else all."""
    table = _table(step, forgets, hold=False)
    filled = _table(step, forgets, hold=True) if table.shape.gaps else None
    return Plain(engine, table, step.settings.search, filled)


def fit(engine: Engine, step: Step, stored: Json | None, *, forgets: bool) -> Model:
    """Fit the search's winner, or else the `stored` pipeline, or else the one to start from."""
    catalogue, settings, notes = engine.catalogue, step.settings.search, []
    if step.found:
        stored = step.found.result["best"][0]["pipeline"]
        notes.append(step.found.result.get("note"))
    pipeline = plain(catalogue, stored) if stored else start_pipeline(catalogue, settings)
    table = _table(step, forgets, hold=pipeline is not None and holds(pipeline))
    pipeline = pipeline or default_pipeline(catalogue, table.shape, settings)
    try:
        fitted = engine.fit(pipeline, table, seed=settings.seed)
    except Failure as failure:
        raise Failure(failure.status, f"{pipeline.summary} could not be fitted: {failure}") from None
    if fitted.rows < len(table):
        notes.append(f"To bound time and memory, it learnt from a sample of the {len(table):,} rows.")
    extra = {"note": " ".join(filter(None, notes))} if any(notes) else {}
    recipe = describe(catalogue, pipeline, numeric=step.output.numeric, seed=settings.seed)
    lookback = HOLD_ROWS * holds(pipeline)
    return Model(recipe | {"rows": fitted.rows} | extra, fitted.arrays, lookback, fitted.matters)


def predict(engine: Engine, model: Model, window: Window) -> Estimates:
    predicted = engine.predict(model.arrays, _cells(window, hold=model.lookback > 0))
    if predicted.ndim == 1:
        return Estimates(predicted)
    states = model.arrays["states"].tolist()
    chosen = np.array(states, dtype=object)[predicted.argmax(axis=1)]
    return Estimates(chosen, probabilities=dict(zip(states, predicted.T, strict=True)))


def _table(step: Step, forgets: bool, hold: bool) -> Table:
    examples = (step.new if forgets else step.known)(lookback=HOLD_ROWS * hold)
    return Table.of(_cells(examples.window, hold), examples.y, step.tags)


def _cells(window: Window, hold: bool) -> Floats:
    return held(window) if hold else window.x
