"""The real Auto-WEKA as a search engine. Its winner and its trials become our pipelines."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.domain.strategy import SearchLog, Trial
from adaptsense.models.pipelines.given import read_given
from adaptsense.models.pipelines.parts import DYNAMICS, Pipeline
from adaptsense.models.pipelines.space import Space
from adaptsense.models.pipelines.table import Table
from adaptsense.models.weka import auto_weka
from adaptsense.models.weka.engine import Engine
from adaptsense.search.tuning.paper import metric_of

_FOLDS = 10  # Auto-WEKA's
_PARTS = {"aseval_": "attribute evaluation arguments", "assearch_": "attribute search arguments"}
_CLASSES = {
    "targetclass": "classifier",
    "attributesearch": "attribute search",
    "attributeeval": "attribute evaluation",
}


def search(
    engine: Engine,
    table: Table,
    settings: SearchSettings,
    log: SearchLog,
    seconds: float,
    *,
    batch: int,
    otherwise: Pipeline,
    dynamics: Pipeline | None = None,
    best: int = 1,
) -> Json:
    """As `search.run.search`. Each pipeline gets the lags, memory and bias update of `dynamics`."""
    metric, by_parameters = metric_of(not table.states, settings), defaultdict(list)
    for run in auto_weka.run(
        engine, table, seconds, metric=metric, seed=settings.seed, cancelled=log.cancelled
    ):
        by_parameters[tuple(sorted(run.parameters.items()))].append(run)
    space = Space(engine.catalogue, table.shape, settings.model_copy(update={"space": "paper"}))
    trials, allowed, first = list[Trial](), list[Trial](), len(log.resumed())
    for parameters, runs in by_parameters.items():
        try:
            plain = read_given(engine.catalogue, result_of(dict(parameters)))
        except BadInput:  # WEKA refused it too
            continue
        own: Json = {slot: dynamics[slot] for slot in DYNAMICS} if dynamics else {}
        pipeline, losses = replace(plain, **own), [run.loss for run in runs if run.loss is not None]
        failed = len(losses) < len(runs)
        status = "failed" if failed else "complete" if len(losses) >= _FOLDS else "outraced"
        error = None if failed else fmean(losses)
        detail = {"summary": pipeline.summary, "folds": losses, "estimate": error, "engine": "auto-weka"}
        trials.append(
            Trial(
                batch,
                first + len(trials),
                pipeline.json(),
                status,
                error,
                sum(r.seconds for r in runs),
                detail,
            )
        )
        allowed += trials[-1:] if not failed and plain in space else []
    if trials:
        log.record(trials)
    # As SMAC's incumbent: no other was scored on more folds.
    allowed.sort(key=lambda trial: (-len(trial.detail["folds"]), trial.error))
    winners = [{"pipeline": trial.pipeline, "validation_error": trial.error} for trial in allowed[:best]]
    result = {"best": winners, "trials": len(trials), "history": 0, "metric": metric, "folds": _FOLDS}
    if winners:
        return result
    note = "Auto-WEKA scored no pipeline in this time, so the one that it started from stands."
    return result | {"best": [{"pipeline": otherwise.json(), "validation_error": None}], "note": note}


def result_of(parameters: Mapping[str, str]) -> Json:
    """The fields that Auto-WEKA prints for a configuration, from SMAC's active parameters.

    A parameter's name ends in WEKA's option, and sorts in WEKA's order. Words in its name and its value say
    more.
    """
    fields: Json = {field: parameters.get(name) for name, field in _CLASSES.items()}
    quoted: list[str] | None = None
    for name, value in sorted(parameters.items()):
        if "_" not in name or name.endswith("HIDDEN") or value == "REMOVE_PREV":
            continue
        words = fields.setdefault(
            next((f for start, f in _PARTS.items() if name.startswith(start)), "arguments"), []
        )
        flag = "--" if name.endswith("DASHDASH") else f"-{name.rpartition('_')[2]}"
        value = str(round(float(value))) if "_INT_" in name else value
        if name.endswith("QUOTE_END"):
            words.append(" ".join(quoted or ()))
            quoted = None
        elif "QUOTE_START" in name:
            words.append(flag)
            quoted = [value]
        else:
            (words if quoted is None else quoted).extend([flag] if value == "REMOVED" else [flag, value])
    return fields
