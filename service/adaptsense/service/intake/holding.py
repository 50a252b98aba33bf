"""Hold incredible lab results, and let later ones settle them."""

from dataclasses import asdict

import numpy as np
from sqlalchemy import Connection

from adaptsense.core.checks.lab import REMEMBERED, lab_state, settle, settle_batches
from adaptsense.core.data import Json
from adaptsense.core.outputs import Output
from adaptsense.core.timing import SPACING_ROWS, spacing_of
from adaptsense.service.intake.labelling import Relabelling
from adaptsense.store import codec, labels, rows
from adaptsense.store.database import Stored
from adaptsense.store.sensors import Sensor


def review(connection: Connection, sensor: Sensor, changes: Relabelling, batch: int) -> None:
    """Judge a batch's labels before they are stored. Adds those to `changes` that it settles as true."""
    held = changes.held
    for output in (output for output in sensor.settings.outputs if output.numeric):
        own = {record["row_key"]: record for record in changes.records if record["output"] == output.name}
        state = codec.lab_of(sensor.lab, output.name)
        keys = [key for key in (state.held if state else ()) if key not in own]
        standing = {
            label.row_key: label
            for label in labels.of_rows(connection, sensor.id, keys, at=batch)
            if label.output == output.name and label.held
        }
        waiting = [standing[key] for key in keys if key in standing]
        new = _in_order([record for record in own.values() if record["number"] is not None])
        past = labels.usable(
            connection, sensor.id, output, after=-1, through=batch, at=batch, last=REMEMBERED
        )
        settled = settle(
            past.y[~np.isin(past.keys, list(own))],
            [*(label.row_key for label in waiting), *(record["row_key"] for record in new)],
            np.array(
                [*(label.number for label in waiting), *(record["number"] for record in new)], dtype=float
            ),
            len(waiting),
            {key for name, key in changes.accepted if name == output.name},
        )
        held[output.name], unbelieved = settled.held, {*settled.held, *settled.set_aside}
        for record in new:
            record["held"] = record["row_key"] in unbelieved
        for label in waiting:
            if label.row_key not in unbelieved:
                _replace(changes, sensor, label, held=False, first_batch=batch)


def review_all(sensor: Sensor, changes: Relabelling, standing: list[Stored]) -> None:
    """Judge every label afresh, in the order in which they came. `changes` gets all that then differs."""
    held, replaced = changes.held, set(changes.replaced)
    for output in (output for output in sensor.settings.outputs if output.numeric):
        kept = {
            label.row_key: label
            for label in standing
            if label.output == output.name and label.id not in replaced
        }
        new = [record for record in changes.records if record["output"] == output.name]
        final = _in_order(
            [
                each
                for each in (*new, *(label._asdict() for label in kept.values()))
                if each["number"] is not None
            ]
        )
        accepted = {
            place for place, each in enumerate(final) if (output.name, each["row_key"]) in changes.accepted
        }
        y, came = (
            np.array([each["number"] for each in final]),
            np.array([each["came"] for each in final], np.int64),
        )
        learnt, holds = settle_batches(y, came, accepted)
        held[output.name] = [final[place]["row_key"] for place in (holds[max(holds)] if holds else ())]
        for each, batch in zip(final, learnt.tolist(), strict=True):
            wanted = {"held": batch < 0, "first_batch": each["came"] if batch < 0 else batch}
            if each["row_key"] not in kept:
                each.update(wanted)
            elif each["held"] != wanted["held"] or (batch >= 0 and each["first_batch"] != batch):
                _replace(changes, sensor, kept[each["row_key"]], **wanted)


def lab_states(connection: Connection, sensor: Sensor, held: dict[str, list[int]]) -> Json:
    """Once the labels are stored."""
    states = (
        (o.name, _lab_state(connection, sensor, o, held.get(o.name, []))) for o in sensor.settings.outputs
    )
    return {name: state for name, state in states if state}


def _lab_state(connection: Connection, sensor: Sensor, output: Output, held: list[int]) -> Json | None:
    if not (latest := labels.latest(connection, sensor.id, output, REMEMBERED)):
        return None
    times, came = np.array([label.time for label in latest]), np.array([label.came for label in latest])
    before = rows.times_beside(connection, sensor.id, int(times[-1]) + 1, -SPACING_ROWS)
    spacing = spacing_of(np.array(before[::-1], np.int64))
    return asdict(lab_state(times, came, held, spacing=spacing, timed=bool(sensor.schema.timed)))


def _in_order(records: list[Json]) -> list[Json]:
    return sorted(records, key=lambda record: (record["time"], record["row_key"]))


def _replace(changes: Relabelling, sensor: Sensor, label: Stored, **new: object) -> None:
    """The value stays, so no score changes."""
    record = {name: value for name, value in label._asdict().items() if name != "id"}
    changes.records.append(record | {"sensor_id": sensor.id, "scored": False, **new})
    changes.replaced.append(label.id)
    changes.changed.add(label.row_key)
