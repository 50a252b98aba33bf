"""The real Auto-WEKA as a search engine. Its winner and its trials become our pipelines."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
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
from adaptsense.models.weka.warm_start import Earlier, Parameters
from adaptsense.search.tuning.metrics import metric_of

_FOLDS = 10  # Auto-WEKA's
_MOST_EARLIER = 300  # configurations. SMAC refits its forest on all of them in every round
# With one seed, every search would draw the same first configurations. Auto-WEKA adds 1 to a 32-bit seed.
_SEED_STRIDE, _SEEDS = 1_000_003, 2**31 - 1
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
    """As `search.run.search`. Each pipeline gets the lags, memory and bias update of `dynamics`.

    SMAC starts from the log's trials. `otherwise` is its first challenger, if it is one of those.
    """
    deadline, metric, resumed = (
        time.monotonic() + seconds,
        metric_of(not table.states, settings),
        log.resumed(),
    )
    stored = [trial for trial in (*log.history(), *resumed) if "parameters" in trial.detail][::-1]
    history, challenger = _history(stored, metric), _parameters_of(otherwise, stored)
    seed = (settings.seed + _SEED_STRIDE * batch) % _SEEDS
    run = partial(auto_weka.run, engine, table, metric=metric, seed=seed, cancelled=log.cancelled)
    notes = []
    try:
        outcome = run(deadline - time.monotonic(), history=history, challenger=challenger)
    except auto_weka.Crashed:
        if not (history or challenger):
            raise
        outcome = run(deadline - time.monotonic())  # or a history that SMAC refuses would stop every search
        notes.append("Auto-WEKA failed with the lane's history, so it started again without.")

    space = Space(engine.catalogue, table.shape, settings.model_copy(update={"space": "paper"}))
    own: Json = {slot: dynamics[slot] for slot in DYNAMICS} if dynamics else {}
    by_parameters, trials, allowed = defaultdict(list), list[Trial](), list[Trial]()
    for each in outcome.runs:
        by_parameters[tuple(sorted(each.parameters.items()))].append(each)
    for runs in by_parameters.values():
        try:
            plain = read_given(engine.catalogue, result_of(runs[0].parameters))
        except BadInput:  # WEKA refused it too
            continue
        trials.append(_trial(batch, len(resumed) + len(trials), replace(plain, **own), runs, metric))
        if trials[-1].status != "failed" and plain in space:
            allowed.append(trials[-1])
    if trials:
        log.record(trials)

    # As SMAC's incumbent: no other was scored on more folds.
    allowed.sort(key=lambda trial: (-len(trial.detail["folds"]), trial.error))
    winners = [{"pipeline": trial.pipeline, "validation_error": trial.error} for trial in allowed[:best]]
    # SMAC scores its default before the challenger, and must not win with that for want of time.
    unraced = outcome.challenged and len(by_parameters) == 1 and outcome.runs[0].parameters != challenger
    if unraced or not winners:
        winners = [{"pipeline": otherwise.json(), "validation_error": None}]
        scored = "only its default" if unraced else "no"
        notes.append(
            f"Auto-WEKA scored {scored} pipeline in this time, so the one that it started from stands."
        )
    result = {"best": winners, "trials": len(trials), "history": outcome.history}
    return result | {"metric": metric, "folds": _FOLDS} | ({"note": " ".join(notes)} if notes else {})


def _trial(batch: int, number: int, pipeline: Pipeline, runs: Sequence[auto_weka.Run], metric: str) -> Trial:
    """With SMAC's own parameters in its detail, from which later searches start."""
    losses = [run.loss for run in runs if run.loss is not None]
    failed = len(losses) < len(runs)
    status = "failed" if failed else "complete" if len(losses) >= _FOLDS else "outraced"
    error = None if failed else fmean(losses)
    detail: Json = {"summary": pipeline.summary, "folds": losses, "estimate": error, "engine": "auto-weka"}
    detail |= {"parameters": runs[0].parameters, "metric": metric}
    return Trial(batch, number, pipeline.json(), status, error, sum(run.seconds for run in runs), detail)


def _history(newest_first: Sequence[Trial], metric: str) -> list[Earlier]:
    """The latest configurations that were scored by this metric, each with its latest losses."""
    latest: dict[frozenset[tuple[str, str]], Earlier] = {}
    for trial in newest_first:
        if trial.detail["metric"] == metric:
            parameters, failure = trial.detail["parameters"], [None] * (trial.status == "failed")
            losses = [*failure, *trial.detail["folds"]][:_FOLDS]
            latest.setdefault(frozenset(parameters.items()), Earlier(parameters, losses))
    return list(latest.values())[:_MOST_EARLIER]


def _parameters_of(pipeline: Pipeline, trials: Sequence[Trial]) -> Parameters | None:
    """Those of the first trial of that pipeline, whatever its lags, memory and bias update."""

    def plain(stored: Json) -> Json:
        return {slot: part for slot, part in stored.items() if slot not in DYNAMICS}

    wanted = plain(pipeline.json())
    return next((trial.detail["parameters"] for trial in trials if plain(trial.pipeline) == wanted), None)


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
