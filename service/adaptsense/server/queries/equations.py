"""A version's equations for a DCS, with their errors."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import SECOND, Examples, Json
from adaptsense.domain.names import name_key
from adaptsense.domain.outputs import Output
from adaptsense.domain.problems import BadInput
from adaptsense.domain.signs import signed_tags
from adaptsense.domain.strategy import Estimates, Step
from adaptsense.domain.times import position
from adaptsense.domain.timing import labels_ahead
from adaptsense.models.explaining.equation import choose_shapes, fit_equation, reach_of
from adaptsense.models.scales import Scales
from adaptsense.quality.screened import for_learning
from adaptsense.server.context import Service
from adaptsense.server.queries.insight import LABELS, Subject, responses_of, version_of
from adaptsense.server.queries.model_history import latest_scored
from adaptsense.server.queries.stored_data import Page
from adaptsense.tables.view.rows import View

_TERMS = 6
_TESTED, _LEAST = 300, 10  # lab results


def equations(service: Service, name: str, strategy: str | None, number: int, *, logs: bool) -> Json:
    """By target; None for one with too few labels. With `logs`, on the scales that the model uses."""
    with version_of(service, name, strategy, number) as (connection, subject):
        if subject.opened.view.settings.lot:
            raise BadInput(
                f"{name} runs in lots, so it has no equation: fixed gains and lags cannot follow a lot"
            )
        found = responses_of(connection, subject)
        return {
            output.name: _equation(service, connection, subject, output, found[output.name], logs=logs)
            for output in subject.sensor.settings.outputs
            if output.name in found
        }


def _equation(
    service: Service, connection: Connection, subject: Subject, output: Output, responses: Json, *, logs: bool
) -> Json | None:
    sensor, model, record = subject.sensor, subject.opened.models[output.name], subject.record(connection)
    labels = record.labels(output, after=-1, through=sensor.batches, last=LABELS)
    if (learnt := ~np.isin(labels.keys, model.watch.notes.skipped)).sum() < 3 * _LEAST:
        return None
    scales = Scales.read(model.model.recipe) if logs else Scales()
    scaled = replace(labels, y=scales.labels(np.clip(labels.y, -1e100, 1e100)))

    def read(lookback: int) -> tuple[Examples, Examples]:
        """With the readings as they are, and as they are believed."""
        window = Step(sensor.settings, output, record, -1, sensor.batches).examples(labels, lookback).window
        believed = replace(window, rows=for_learning(window.rows, model.watch))
        return Examples(scales.window(window), scaled), Examples(scales.window(believed), scaled)

    keys, made = latest_scored(service, sensor, subject.lane, output, _TESTED)
    own = dict(zip(keys.tolist(), made.tolist(), strict=True))
    full = np.array([own.get(key, np.nan) for key in labels.keys.tolist()])
    full[: np.flatnonzero(learnt)[learnt.sum() // 3]] = np.nan
    compared = np.isfinite(full).sum() >= _LEAST
    split = int(np.isfinite(full).argmax() if compared else np.flatnonzero(learnt)[learnt.sum() * 7 // 10])

    largest = max((each["effect"] for each in responses.values()), default=0)
    places = {tag.name: column for column, tag in enumerate(model.tags)}
    columns = [places[tag] for tag, each in responses.items() if each["effect"] > largest / 20][:_TERMS]
    lookback = max(model.model.lookback, 2) * 3 // 2
    shapes = choose_shapes(read(lookback)[1][:split][learnt[:split]], lookback, columns)
    given, believed = read(reach_of(shapes))
    signs, ahead = signed_tags(sensor.settings, output, model.tags)[0], labels_ahead(given, sensor.settings)
    equation = fit_equation(given, believed.window, learnt, shapes, signs, split, ahead)

    tested = np.isfinite(full) if compared else np.arange(len(full)) >= split
    runs = {
        "equation": scales.restored(Estimates(equation.tested)).y,
        "model": full if compared else None,
        "last_value": labels.y[np.maximum(np.arange(len(full)) - ahead, 0)],
    }
    timed, floors = bool(sensor.schema.timed), dict(scales.tags)
    interval = int(model.reference.spacing) / SECOND if timed else 1
    return {
        "constant": equation.constant,
        "bias": equation.bias,
        "bias_gain": equation.bias_gain,
        "bias_from": position(int(given.window.times[0]), timed=timed),
        "bias_through": position(int(given.window.times[-1]), timed=timed),
        "target_log_floor": scales.target,
        "terms": [
            {
                "tag": (tag := model.tags[term.column].name),
                "gain": term.gain,
                "uncertainty": term.uncertainty,
                "centre": term.centre,
                "dead_time": term.dead_time * interval,
                "time_constant": term.time_constant * interval,
                "log_floor": floors.get(term.column),
                "formula": _formula(subject.opened.view, tag),
                "caution": _caution(term.gain, responses[tag]),
            }
            for term in equation.terms
        ],
        "interval": interval,
        "time_unit": "s" if timed else "rows",
        "labels": int(tested.sum()),
        "mae": {
            name: None if run is None else float(np.abs(run - labels.y)[tested].mean())
            for name, run in runs.items()
        },
    }


def _formula(view: View, tag: str) -> str | None:
    """A calculated tag's, followed by those of the calculated tags that it uses."""
    texts = {name_key(name): (name, text) for name, text in view.settings.formulas.items()}
    needed = [name_key(tag)] if name_key(tag) in texts else []
    for key in needed:  # it grows meanwhile
        needed += sorted(view.formulas[key].inputs & texts.keys() - set(needed))
    return "; ".join(" = ".join(texts[key]) for key in needed) or None


def _caution(gain: float, response: Json) -> str | None:
    if not response["supported"]:
        return "the lab results cannot tell its own effect from other tags', so this is no process gain"
    if gain * response["gain"] < 0:
        return "the model's response has the other sign, so here it stands in for other tags"
    return None


def equation_table(found: Json) -> Page:
    """A line for each term. What holds for a whole equation is repeated on its lines."""
    term = ("tag", "gain", "centre", "dead_time", "time_constant")
    whole = ("time_unit", "constant", "bias", "bias_gain")
    more_of_term = ("uncertainty", "log_floor", "formula", "caution")
    more_of_whole = ("target_log_floor", "interval", "bias_from", "bias_through")
    items = [
        {"target": target, **{key: each.get(key) for key in term}, **{key: own[key] for key in whole}}
        | {f"mae_{name}": error for name, error in own["mae"].items()}
        | {key: each.get(key) for key in more_of_term}
        | {key: own.get(key) for key in more_of_whole}
        for target, own in found.items()
        if own
        for each in own["terms"] or [{}]
    ]
    columns = [
        "target",
        *term,
        *whole,
        "mae_equation",
        "mae_model",
        "mae_last_value",
        *more_of_term,
        *more_of_whole,
    ]
    return Page(items, None, columns, lambda item: list(item.values()))
