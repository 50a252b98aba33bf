"""The search that the lanes, the library and the command line share: the best pipeline for some rows."""

import math
import time
from collections.abc import Callable

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput
from adaptsense.domain.strategy import SearchLog
from adaptsense.models.pipelines.parts import Pipeline
from adaptsense.models.pipelines.space import Space
from adaptsense.search.run import search
from adaptsense.search.tuning import auto_weka
from adaptsense.search.tuning.evaluator import Evaluator, Source
from adaptsense.search.tuning.metrics import metric_of

LEAST_ROWS = 10


def search_pipelines(
    read: Callable[[], Source],
    log: SearchLog,
    seconds: float,
    *,
    batch: int = 0,
    incumbent: Pipeline | None = None,
    best: int = 1,
    smac_only: bool = False,
) -> Json:
    """As `search`, from the incumbent or the settings' `start`. The result also names its "metric".

    The time that `read` takes counts towards `seconds`. An incumbent stays unless it is beaten by the
    source's hurdle: the best of hundreds of challengers nearly always wins by luck alone. With `smac_only`,
    the settings' `engine` is ignored.
    """
    began, source = time.monotonic(), read()
    engine, settings, first = source.engine, source.settings, incumbent or source.first()
    metric = metric_of(not source.shape.states, settings)

    def left() -> float:
        return max(seconds - (time.monotonic() - began), seconds / 4)

    if reason := _pointless(source):
        entry = {"pipeline": first.json(), "validation_error": None}
        note = f"There was no search, since {reason}."
        return {"best": [entry], "trials": 0, "history": 0, "note": note, "metric": metric}
    space = Space(engine.catalogue, source.shape, settings)
    given = [first] if incumbent or settings.start is not None else []
    if not (given or space.defaults()):
        raise BadInput("search.only and search.exclude leave no pipeline that suits the data")
    if settings.engine == "auto-weka" and not smac_only:
        table, dynamics = source.flat(first)
        return auto_weka.search(
            engine, table, settings, log, left(), batch=batch, otherwise=first, dynamics=dynamics, best=best
        )
    cost = Evaluator(source, seconds, [*space.defaults()[:1], first])
    result = search(
        space,
        cost,
        log,
        seconds=left(),
        trials=settings.trials,
        workers=engine.workers,
        seed=settings.seed,
        batch=batch,
        given=given,
        best=best,
        constants=source.splitter.shuffles,
        hurdle=lambda error: source.hurdle * cost.standard_error(error) if incumbent else 0,
        patience=source.patience * seconds if batch and seconds else math.inf,
    )
    if cost.sampled:
        sampled = f"To fit the budget, trials learnt from a sample of {len(cost.splits[0].train):,} rows."
        result["note"] = f"{result.get('note', '')} {sampled}".strip()
    return result | {"metric": metric, "folds": cost.folds}


def _pointless(source: Source) -> str | None:
    """Why there is nothing to search for, if there is not."""
    if not source.settings.tune:
        return "search.tune is off"
    if len(source.y) < LEAST_ROWS:
        return f"it takes {LEAST_ROWS} labelled rows to compare pipelines"
    if source.y.min() == source.y.max():
        return "all labels are the same"
    return None if source.shape.columns else "no tag has a reading"
