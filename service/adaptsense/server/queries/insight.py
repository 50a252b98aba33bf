"""What is inside a version, in an engineer's terms: step responses, an equation, and why its value moved."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import SECOND, Json
from adaptsense.domain.outputs import Output
from adaptsense.domain.problems import BadInput, Conflict, NotFound, UnreadableModel
from adaptsense.domain.signs import signed_tags
from adaptsense.domain.strategy import Step
from adaptsense.domain.times import position
from adaptsense.domain.timing import labels_ahead
from adaptsense.models.explaining.equation import fit_equation
from adaptsense.models.explaining.parts import parts
from adaptsense.models.explaining.responses import RECENT_ROWS, responses
from adaptsense.quality.survey import Believed
from adaptsense.server.context import Service
from adaptsense.server.queries.model_history import lane_of, latest_scored
from adaptsense.server.queries.stored_data import Page, time_of
from adaptsense.server.serving import answering
from adaptsense.server.serving.opened import Opened, open_version
from adaptsense.server.training.scheduling import ask_for_refit
from adaptsense.storage import lanes, pages, versions
from adaptsense.storage.database import Stored
from adaptsense.storage.present import present_time
from adaptsense.storage.record import StoredRecord
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader

_TERMS = 6
_LABELS, _TESTED, _LEAST = 1000, 300, 10  # that an equation is fitted to, and tested on


@dataclass(frozen=True)
class _Subject:
    sensor: Sensor
    lane: Stored
    opened: Opened


def _open(service: Service, connection: Connection, sensor: Sensor, lane: Stored, number: int) -> _Subject:
    if sensor.settings.task == "classify":
        raise BadInput(f"{sensor.name} predicts states, and only a number can be explained")
    latest = versions.recipes(connection, lane.id, before=number + 1, limit=1)
    if not latest or latest[0].number != number:
        raise NotFound(f"{sensor.name} has no version {number} of {lane.strategy}")
    opened = open_version(service, connection, sensor, lane.strategy, service.version(lane.id, number))
    return _Subject(sensor, lane, opened)


@contextmanager
def _version(
    service: Service, name: str, strategy: str | None, number: int
) -> Iterator[tuple[Connection, _Subject]]:
    try:
        with service.database.snapshot() as connection:
            sensor, lane = lane_of(service, connection, name, strategy)
            yield connection, _open(service, connection, sensor, lane, number)
    except UnreadableModel:
        with service.database.write() as connection:
            service.sensors.lock(connection, name)
            ask_for_refit(service, connection, lane.id, number)
        raise Conflict(f"version {number} is being refitted from its recipe; ask again shortly") from None


def _responses(connection: Connection, subject: _Subject) -> Json:
    sensor, opened = subject.sensor, subject.opened
    recent = RowReader(connection, sensor.id, sensor.width).latest(
        RECENT_ROWS, present_time(connection, sensor)
    )
    return {
        name: responses(
            model, opened.screened(connection, sensor, name, recent).rows, timed=bool(sensor.schema.timed)
        )
        for name, model in opened.models.items()
        if len(recent)
    }


def step_responses(service: Service, name: str, strategy: str | None, number: int) -> Json:
    """By target and tag."""
    with _version(service, name, strategy, number) as (connection, subject):
        return _responses(connection, subject)


def equations(service: Service, name: str, strategy: str | None, number: int) -> Json:
    """By target; None for one with too few labels."""
    with _version(service, name, strategy, number) as (connection, subject):
        found = _responses(connection, subject)
        outputs = [output for output in subject.sensor.settings.outputs if output.name in found]
        return {
            output.name: _equation(service, connection, subject, output, found[output.name])
            for output in outputs
        }


def _equation(
    service: Service, connection: Connection, subject: _Subject, output: Output, responses: Json
) -> Json | None:
    sensor, model = subject.sensor, subject.opened.models[output.name]
    record = StoredRecord(lambda: nullcontext(connection), sensor, sensor.batches).for_version(
        subject.opened.version.batch
    )
    largest = max((each["effect"] for each in responses.values()), default=0)
    places = {tag.name: column for column, tag in enumerate(model.tags)}
    columns = [places[tag] for tag, each in responses.items() if each["effect"] > largest / 20][:_TERMS]
    lookback = max(model.model.lookback, 2) * 3 // 2
    step = Step(sensor.settings, output, Believed(record, model.watch), -1, sensor.batches)
    if len(examples := step.known(last=_LABELS, lookback=lookback)) < 3 * _LEAST:
        return None
    keys, made = latest_scored(service, sensor, subject.lane, output, _TESTED)
    own = dict(zip(keys.tolist(), made.tolist(), strict=True))
    full = np.array([own.get(key, np.nan) for key in examples.labels.keys.tolist()])
    full[: len(full) // 3] = np.nan
    compared = np.isfinite(full).sum() >= _LEAST
    split = int(np.isfinite(full).argmax()) if compared else len(full) * 7 // 10
    signs = signed_tags(sensor.settings, output, model.tags)[0]
    ahead = labels_ahead(examples, sensor.settings)
    equation = fit_equation(examples, lookback, columns, signs, split, ahead)
    tested, y = (np.isfinite(full[split:]) | (not compared)), examples.y[split:]
    last = examples.y[np.maximum(np.arange(len(full)) - ahead, 0)]
    runs = {
        "equation": equation.tested,
        "model": full[split:] if compared else None,
        "last_value": last[split:],
    }
    unit = int(model.reference.spacing) / SECOND if sensor.schema.timed else 1
    return {
        "constant": equation.constant,
        "bias": equation.bias,
        "bias_gain": equation.bias_gain,
        "terms": [
            {"tag": model.tags[term.column].name, "gain": term.gain, "centre": term.centre}
            | {"dead_time": term.dead_time * unit, "time_constant": term.time_constant * unit}
            for term in equation.terms
        ],
        "time_unit": "s" if sensor.schema.timed else "rows",
        "labels": int(tested.sum()),
        "mae": {
            name: None if run is None else float(np.abs(run - y)[tested].mean()) for name, run in runs.items()
        },
    }


def equation_table(found: Json) -> Page:
    """A line for each term. What holds for a whole equation is repeated on its lines."""
    term = ("tag", "gain", "centre", "dead_time", "time_constant")
    whole = ("time_unit", "constant", "bias", "bias_gain")
    items = [
        {"target": target, **{key: each.get(key) for key in term}, **{key: own[key] for key in whole}}
        | {f"mae_{name}": error for name, error in own["mae"].items()}
        for target, own in found.items()
        if own
        for each in own["terms"] or [{}]
    ]
    columns = ["target", *term, *whole, "mae_equation", "mae_model", "mae_last_value"]
    return Page(items, None, columns, lambda item: list(item.values()))


def difference(service: Service, name: str, start: str, end: str) -> Json:
    """By target, what made the served value differ between two moments.

    Both are explained by the version that served the later one. `other` is the rest: biases, ramps and other
    versions.
    """
    with service.database.snapshot() as connection:
        sensor, subject = service.sensors.get(connection, name), None
        ends = [
            _served_near(connection, sensor, time_of(sensor, *each))
            for each in (("from", start), ("to", end))
        ]
        all_lanes, later = lanes.of_sensor(connection, sensor.id), ends[1].served
        for strategy, number in ((later["strategy"], later["version"]), (sensor.serve, sensor.version)):
            with suppress(UnreadableModel, NotFound):
                if subject is None and strategy in all_lanes and number:
                    subject = _open(service, connection, sensor, all_lanes[strategy], number)
        if subject is None:
            raise Conflict("no version is ready to explain these rows")
        targets, shares = {}, {}
        for target in subject.opened.models:
            rows = ((np.array([row.key]), np.array([row.time])) for row in ends)
            shares[target] = [
                parts(effects).tags
                for row in rows
                for _, effects in subject.opened.effects(connection, sensor, target, *row)
            ]
    for target, (before, after) in shares.items():
        first, last = (answering.reply(sensor, None, None, row.served)["values"].get(target) for row in ends)
        if first is not None and last is not None:
            tags = {tag: float(after[tag][0] - before[tag][0]) for tag in after}
            tags = dict(sorted(tags.items(), key=lambda item: -abs(item[1])))
            targets[target] = {
                "from": first,
                "to": last,
                "tags": tags,
                "other": last - first - sum(tags.values()),
            }
    by = {"strategy": subject.lane.strategy, "version": subject.opened.version.number}
    moments = [position(row.time, timed=bool(sensor.schema.timed)) for row in ends]
    return {"from": moments[0], "to": moments[1], **by, "targets": targets}


def _served_near(connection: Connection, sensor: Sensor, time: int) -> Stored:
    """The latest answered row at or before that time, or else the first one after it."""
    before = (row for row in pages.last_rows(connection, sensor.id, 200, through=time) if row.served)
    found = next(before, None) or next(
        iter(pages.rows_after(connection, sensor.id, (time, 2**62), (time, -1), 1, served=True)), None
    )
    if found is None:
        raise NotFound("no prediction was served near that time")
    return found
