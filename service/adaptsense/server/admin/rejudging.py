"""What a sensor's stored lab results come to under other settings."""

from dataclasses import dataclass, field, replace

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.names import name_key, split_unit
from adaptsense.domain.problems import BadInput
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.sensor import JUDGEMENTS, SensorSettings
from adaptsense.server.intake import held_results, labelling, lot_results
from adaptsense.server.intake.labelling import Matched, Relabelling
from adaptsense.server.intake.matching import rows_of_samples
from adaptsense.storage import batches, codec, labels, results, rows
from adaptsense.storage.database import Stored, now
from adaptsense.storage.sensors import Sensor
from adaptsense.tables import ingest
from adaptsense.tables.ingest.columns.kinds import LAB_RESULT
from adaptsense.tables.view.compatibility import with_task


@dataclass
class Rejudged:
    """Changes that are not stored yet."""

    respelled: dict[str, str] = field(default_factory=dict)  # by analyte, its spelling as a target
    moves: dict[int, Json] = field(default_factory=dict)  # by result that gets another row
    promoted: list[Matched] = field(default_factory=list)  # readings of a tag that became a target
    labels: Relabelling = field(default_factory=Relabelling)
    rebuilds: bool = False

    def store(self, connection: Connection, sensor: Sensor) -> None:
        """The results only. How the labels are stored depends on whether the lanes have started."""
        for analyte, target in self.respelled.items():
            results.rename(connection, sensor.id, analyte, target)
        results.move(connection, self.moves)
        same = {"sensor_id": sensor.id, "current": True, "received": now()}
        records = [
            same
            | {"target": target, "row_key": key, "sampled": time, "batch": batch}
            | codec.value_columns(value)
            for target, key, time, value, batch, *_ in self.promoted
        ]
        results.add(connection, records, [])


def rejudge(connection: Connection, old: Sensor, new: Sensor) -> tuple[Sensor, Rejudged]:
    """Returns `new` with what its targets settle. Refuses settings that leave nothing to learn from."""
    rejudged = Rejudged()
    added = [target for target in new.settings.targets if target not in old.settings.targets]
    spellings = {name_key(target): target for target in added}
    rejudged.respelled = {
        name: target for name in new.schema.numeric if (target := spellings.get(name_key(name), name)) != name
    }
    new = new.defined(new.settings, _respelled(new.schema, rejudged.respelled))
    stored = results.standing(connection, new.id, [*new.settings.targets, *rejudged.respelled])
    rematch_all = new.settings.label_tolerance != old.settings.label_tolerance
    unsure = [r for r in stored if rematch_all or r.target not in old.settings.targets]
    rejudged.moves = _rematched(connection, new, unsure)
    if new.view.lot and new.settings.lot != old.settings.lot:
        to_last = lot_results.to_last_rows(connection, new, stored)
        rejudged.moves, habits = rejudged.moves | to_last, new.schema.habits.copy()
        habits.by_lot |= {result.target: True for result in stored if result.id in to_last}
        new = new.defined(new.settings, replace(new.schema, habits=habits))
    matched = []
    for result in stored:
        place = rejudged.moves.get(result.id) or {"row_key": result.row_key, "sampled": result.sampled}
        if place["row_key"] is not None and not results.is_held_for_status(result):
            target, batch = rejudged.respelled.get(result.target, result.target), result.batch
            matched.append(
                Matched(
                    target,
                    value=codec.value_of(result),
                    batch=batch,
                    accepted=result.accepted,
                    began=result.began,
                    **place,
                )
            )
    for target in added:
        taken = {result.row_key for result in matched if result.target == target}
        promoted, schema = _promoted(connection, new, target, taken)
        rejudged.promoted += promoted
        new = new.defined(new.settings, schema)
    new = new.defined(with_task(new.settings, new.schema), new.schema)
    standing = labels.standing(connection, new.id)
    rejudged.labels = labelling.of_revision(connection, new, [*matched, *rejudged.promoted], standing)
    if new.started:
        moved = {move["row_key"] for move in rejudged.moves.values()}
        stayed = (r for r in matched if r.target in old.settings.targets and r.row_key not in moved)
        labelling.score_readmitted(connection, old, new, rejudged.labels, stayed)
        held_results.review_all(new, rejudged.labels, standing)
    rejudged.rebuilds = new.started and (
        bool(rejudged.labels.changed) or _seen(new.settings) != _seen(old.settings)
    )
    if new.started:
        _check_something_is_left(old, new, rejudged.labels)
    return new, rejudged


def _seen(settings: SensorSettings) -> Json:
    """The judgements that models depend on other than through their labels."""
    seen = settings.model_dump(include=set(JUDGEMENTS) - {"label_tolerance"})
    return seen | {"exclude": [(exclusion.bounds, exclusion.tags) for exclusion in settings.exclude]}


def _respelled(schema: Schema, names: dict[str, str]) -> Schema:
    habits = schema.habits.copy()
    habits.states = {names.get(name, name): states for name, states in habits.states.items()}
    habits.stairs = {names.get(name, name): stairs for name, stairs in habits.stairs.items()}
    numeric = {names.get(name, name): kind for name, kind in schema.numeric.items()}
    units = {names.get(name, name): unit for name, unit in schema.units.items()}
    return replace(schema, numeric=numeric, units=units, habits=habits)


def _rematched(connection: Connection, sensor: Sensor, stored: list[Stored]) -> dict[int, Json]:
    timed = [result for result in stored if result.by_time]
    keys = rows_of_samples(connection, sensor, [result.sampled for result in timed])
    runs = lot_results.runs_of(connection, sensor)
    keys = [lot_results.timed_row(runs, r.sample, r.sampled, key) for r, key in zip(timed, keys, strict=True)]
    moves = {
        result.id: {"row_key": key, "sampled": result.sampled}
        for result, key in zip(timed, keys, strict=True)
        if key != result.row_key
    }
    waiting = [result for result in stored if result.row_key is None and result.row_id is not None]
    found = rows.find(connection, sensor.id, "id", [result.row_id for result in waiting])
    return moves | {
        r.id: {"row_key": row.key, "sampled": row.time} for r in waiting if (row := found.get(r.row_id))
    }


def _promoted(
    connection: Connection, sensor: Sensor, target: str, taken: set[int]
) -> tuple[list[Matched], Schema]:
    """A stored column's readings as results, but for the rows in `taken`. `/predict` never brings labels."""
    schema, key = sensor.schema, name_key(target)
    keys = [name_key(column.name) for column in schema.columns]
    place = next((place for place, own in enumerate(keys) if key in (own, split_unit(own)[0])), None)
    if place is None or (schema.columns[place].left_out == LAB_RESULT and target in schema.numeric):
        return [], schema
    column, parts, places = schema.columns[place], [np.empty(0)], [np.empty((2, 0), np.int64)]
    for records in rows.every(connection, sensor.id):
        stored = rows.as_rows(records, sensor.width)
        own = rows.stated_of(records, sensor.width)[:, place] & [record.served is None for record in records]
        own &= ~np.isnan(stored.x[:, place])
        places.append(np.array([stored.keys[own], stored.times[own]]))
        parts.append(stored.x[own, place])
    (row_keys, times), values = np.hstack(places), np.concatenate(parts)
    if column.categories is not None:
        values = np.array(column.categories, dtype=object)[values.astype(int)]
    if schema.numeric.get(target, not column.categorical) == column.categorical:
        return [], schema  # the lab's own results under this name are of the other kind, and they count
    at, schema = ingest.results_among(
        values, times if schema.timed else None, target, sensor.settings, schema
    )
    arrivals = (
        np.searchsorted(batches.row_counts(connection, sensor.id), row_keys[at], side="right")
        * sensor.started
    )
    found = zip(*(part.tolist() for part in (row_keys[at], times[at], values[at], arrivals)), strict=True)
    return [Matched(target, *cells) for cells in found if cells[0] not in taken], schema


def _check_something_is_left(old: Sensor, new: Sensor, changes: Relabelling) -> None:
    if not new.view.tags:
        raise BadInput("these settings would leave the sensor without any tag")
    earlier = {output.name for output in old.settings.outputs}
    empty = [output.name for output in new.settings.outputs if not changes.counts[output.name]["after"]]
    lost = [name for name in empty if name in earlier and changes.counts[name]["before"]]
    if lost or len(empty) == len(new.settings.outputs):
        raise BadInput(f"these settings would leave no usable label for {(lost or empty)[0]}")
