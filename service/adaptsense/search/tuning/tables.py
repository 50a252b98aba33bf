"""The search that strategies and the command line share: the best pipeline for one table."""

import time

from adaptsense.domain.data import Json, Values
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.domain.strategy import SearchLog
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.given import read_given
from adaptsense.models.pipelines.parts import Pipeline
from adaptsense.models.pipelines.space import Space
from adaptsense.models.pipelines.table import Shape, Table
from adaptsense.models.weka.engine import Engine
from adaptsense.search.run import search
from adaptsense.search.tuning import auto_weka
from adaptsense.search.tuning.paper import Validation, metric_of

LEAST_ROWS = 10


def default_pipeline(catalogue: Catalogue, shape: Shape, settings: SearchSettings) -> Pipeline:
    """A random forest, or the soundest pipeline that the settings leave."""
    for narrowed in (settings, SearchSettings(space=settings.space)):
        if defaults := Space(catalogue, shape, narrowed).defaults():
            return defaults[0]
    raise AssertionError("a forest suits all data")


def start_pipeline(catalogue: Catalogue, settings: SearchSettings) -> Pipeline | None:
    return None if settings.start is None else read_given(catalogue, settings.start)


def search_table(
    engine: Engine,
    table: Table,
    settings: SearchSettings,
    log: SearchLog,
    seconds: float,
    *,
    batch: int = 0,
    incumbent: Pipeline | None = None,
    held: Table | None = None,
    best: int = 1,
    steady: bool = False,
) -> Json:
    """As `search`, from the incumbent or the settings' `start`. The result also names its "metric".

    If `steady`, the incumbent stays unless it is beaten by a standard error: the best of hundreds of
    challengers nearly always wins by luck alone.
    """
    began, settings = time.monotonic(), settings.model_copy(update={"space": "paper"})
    default = default_pipeline(engine.catalogue, table.shape, settings)
    first = incumbent or start_pipeline(engine.catalogue, settings)
    if reason := pointless(table.y, table.shape.columns, settings):
        entry = {"pipeline": (first or default).json(), "validation_error": None}
        note = f"There was no search, since {reason}."
        return {
            "best": [entry],
            "trials": 0,
            "history": 0,
            "note": note,
            "metric": metric_of(not table.states, settings),
        }
    space = Space(engine.catalogue, table.shape, settings)
    if first is None and default not in space:
        raise BadInput("search.only and search.exclude leave no pipeline that suits the data")
    if settings.engine == "auto-weka":
        return auto_weka.search(
            engine, table, settings, log, seconds, batch=batch, otherwise=first or default, best=best
        )
    problem = Validation(engine, table, settings, seconds, [default, first or default], held)
    result = search(
        space,
        problem,
        log,
        seconds=seconds - (time.monotonic() - began),
        trials=settings.trials,
        workers=engine.workers,
        seed=settings.seed,
        batch=batch,
        given=[first] if first else [],
        best=best,
        constants=settings.validation == "shuffled",
        hurdle=problem.standard_error if steady else lambda error: 0,
    )
    if problem.sampled:
        sampled = f"To fit the budget, trials learnt from a sample of {problem.rows:,} rows."
        result["note"] = f"{result.get('note', '')} {sampled}".strip()
    return result | {"metric": problem.metric, "folds": problem.folds}


def pointless(y: Values, columns: int, settings: SearchSettings) -> str | None:
    """Why there is nothing to search for, if there is not."""
    if not settings.tune:
        return "search.tune is off"
    if len(y) < LEAST_ROWS:
        return f"it takes {LEAST_ROWS} labelled rows to compare pipelines"
    if y.min() == y.max():
        return "all labels are the same"
    return None if columns else "no tag has a reading"
