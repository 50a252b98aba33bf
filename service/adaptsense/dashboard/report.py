"""A backtest as one HTML file, drawn by the dashboard's own scripts from data in the API's shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import timedelta

import numpy as np
import pandas as pd

from adaptsense.dashboard import offline
from adaptsense.dashboard.recommendation import best_strategy, sentences_of
from adaptsense.domain.data import Ints, Json, Values
from adaptsense.domain.grades import campaigns, grades_of
from adaptsense.domain.outputs import Output, present
from adaptsense.models.pipelines import recipes
from adaptsense.online.comparison import LAST_VALUE
from adaptsense.online.ledger import UNBELIEVED
from adaptsense.online.replay import Result
from adaptsense.online.replay.memory import MemoryLane
from adaptsense.online.replay.summary import scales_of

_POINTS = 800
_SCORED = 1000
_VERSIONS = 50
_TRIALS = 500


def render(result: Result, *, title: str, units: Mapping[str, str], assumptions: Sequence[str] = ()) -> str:
    """A page that loads nothing else. `units` goes by target. The recommendation needs no JavaScript."""
    errors = result.errors()
    advice, *reasons = sentences_of(errors)
    texts = {"title": title, "advice": advice, "reasons": " ".join([*reasons, *assumptions])}
    return offline.page("report", _data(result, errors, units), kind="Backtest report", look="card", **texts)


def _data(result: Result, errors: Json, units: Mapping[str, str]) -> Json:
    settings, record = result.settings, result.record
    held_out = np.flatnonzero(record.seen >= 0)
    return {
        "sensor": {
            **settings.model_dump(
                mode="json", include={"targets", "task", "limits", "grade", "grade_limits", "zone"}
            ),
            "scales": scales_of(result),
            "label_delay": _delay(settings.label_delay),
            "reported": record.dataset.reported is not None,
            "units": {**settings.units, **units},
            "timed": record.dataset.timed,
            "rows": len(record.dataset),
            "history": len(record.dataset) - len(held_out),
            "tags": len(record.tags),
            "batches": int(record.batches.max()),
        },
        "errors": errors,
        "grades": _grades(result, held_out),
        "outputs": {
            output.name: {
                "best": best_strategy(errors, output.name),
                "worth": result.worth(output),
                "labels": _buckets(result, output, held_out, record.values[output.name][held_out]),
                "lanes": {name: _lane(result, lane, output) for name, lane in result.lanes.items()},
            }
            for output in settings.outputs
        },
    }


def _grades(result: Result, held_out: Ints) -> Json | None:
    dataset = result.record.dataset
    rows = dataset.rows[held_out[:: len(held_out) // (4 * _POINTS) + 1]]
    grades = grades_of(result.settings.grade, dataset.tags, rows.x)
    return None if grades is None else campaigns(rows.times, grades, timed=dataset.timed)


def _delay(delay: timedelta | int | None) -> Json | None:
    if not delay:
        return None
    return {"seconds": delay.total_seconds()} if isinstance(delay, timedelta) else {"rows": delay}


def _predicted(lane: MemoryLane, output: Output, field: str) -> Values:
    return np.concatenate([getattr(predicted.outputs[output.name], field) for predicted in lane.predictions])


def _believed(result: Result, lane: MemoryLane, output: Output, keys: Ints) -> Json | None:
    """The errors without the results that were held or set aside, if any were."""
    truth, y = result.record.truth(output, keys), _predicted(lane, output, "y")
    scored = present(truth) & present(y)
    kept = scored & (result.record.learnt[output.name][keys] != UNBELIEVED)
    if kept.sum() == scored.sum():
        return None

    def mae(predicted: Values) -> float | None:
        return float(np.abs(predicted - truth)[kept].mean()) if kept.any() else None

    reference = result.lanes.get(LAST_VALUE)
    return {
        "left_out": int(scored.sum() - kept.sum()),
        "results": int(kept.sum()),
        "mae": mae(y),
        "last_value_mae": mae(_predicted(reference, output, "y")) if reference else None,
    }


def _lane(result: Result, lane: MemoryLane, output: Output) -> Json:
    keys = np.concatenate([predicted.keys for predicted in lane.predictions])
    y, low, high = (_predicted(lane, output, field) for field in ("y", "low", "high"))
    truth = result.record.truth(output, keys)
    both = np.flatnonzero(present(truth) & present(y))[-_SCORED:]
    versions: list[Json] = [
        {"version": version.number, "batch": version.batch, "recipe": version.fits[output.name].model.recipe}
        for version in lane.versions
        if output.name in version.fits
    ][-_VERSIONS:]
    piped = [version for version in versions if recipes.has_pipeline(version["recipe"])]
    latest = versions[-1]["recipe"] if versions else {}
    return {
        "predictions": _buckets(result, output, keys, y, low=low, high=high),
        "scored": {"labels": truth[both].tolist(), "predictions": y[both].tolist()},
        "believed": _believed(result, lane, output, keys),
        "versions": versions,
        "net": recipes.svg(latest) if "net" in latest else None,
        "similarity": {
            "versions": [version["version"] for version in piped],
            "matrix": recipes.similarity_matrix([version["recipe"] for version in piped]),
        },
        "trials": [asdict(trial) for trial in lane.trials(lane.name, output)[-_TRIALS:]],
    }


def _buckets(result: Result, output: Output, keys: Ints, values: Values, **interval: Values) -> Json:
    """These rows' values in equal stretches of the held-out time, each keeping its extremes or its states."""
    dataset = result.record.dataset
    first, last = dataset.rows.times[result.record.seen >= 0][[0, -1]]
    table = pd.DataFrame({"time": dataset.rows.times[keys], "value": values, **interval})[present(values)]
    table["bucket"] = (table["time"] - first) // ((last - first) // _POINTS + 1)
    if output.numeric:
        ends = {end: (end, "min" if end == "low" else "max") for end in interval}
        extremes = {"min": ("value", "min"), "max": ("value", "max"), **ends}
        found = table.groupby("bucket").agg(time=("time", "min"), **extremes)
    else:
        groups = table.groupby(["bucket", table["value"].rename("group")])
        found = groups.agg(time=("time", "min"), state=("value", "first"), rows=("time", "size"))
    found = found.sort_values("time")
    times = found["time"].to_numpy(np.int64)
    moments = np.datetime_as_string(times.astype("datetime64[us]"), unit="ms", timezone="UTC")
    return found.to_dict("list") | {"time": (moments if dataset.timed else times + 1).tolist()}
