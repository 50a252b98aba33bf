"""Work out which labels have to change, so that they agree with the results, the rows and the settings."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import ALWAYS, Bools, Json, Values
from adaptsense.domain.outputs import Output
from adaptsense.storage import batches, codec, labels, results, rows
from adaptsense.storage.database import Stored, chunks
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader
from adaptsense.tables.view.labels import are_results, label_rows, labels_of, latest_by_row, spans, usable


class Matched(NamedTuple):
    """A current lab result that has its row."""

    target: str
    row_key: int
    sampled: int
    value: float | str | None
    batch: int
    accepted: bool = False
    began: int | None = None


@dataclass
class Relabelling:
    """Changes that are not stored yet."""

    scored: bool = True  # False for a revision's, of which only those are scored that say so
    records: list[Json] = field(default_factory=list)
    replaced: list[int] = field(default_factory=list)
    first: dict[int, int] = field(default_factory=dict)  # by row that had no label, its new one's batch
    answered: list[Stored] = field(default_factory=list)  # those of these rows that clients got a value for
    changed: set[int] = field(default_factory=set)  # rows
    added: set[tuple[str, int]] = field(default_factory=set)  # outputs and rows that had no value
    horizon: int = batches.NO_HORIZON  # the latest sample time among them
    lost: int = ALWAYS[1]  # the earliest time of a row whose label went, or moved
    # By output, the rows that a person vouched for, and those that wait to be settled.
    accepted: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    held: dict[str, tuple[int, ...]] = field(default_factory=dict)
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by output

    def of(self, output: Output) -> dict[int, Json]:
        """Its records by row."""
        return {record["row_key"]: record for record in self.records if record["output"] == output.name}

    def restate(self, label: Stored, **new: object) -> None:
        """Replace a standing label by one with the same value."""
        self.records.append({name: value for name, value in label._asdict().items() if name != "id"} | new)
        self.replaced.append(label.id)
        self.changed.add(label.row_key)


def of_rows(connection: Connection, sensor: Sensor, keys: Collection[int], batch: int) -> Relabelling:
    """For rows whose results or readings have changed in that batch."""
    changes = Relabelling()
    for chunk in chunks(sorted(keys)):
        found = rows.find(connection, sensor.id, "key", chunk)
        matched = [
            Matched(r.target, r.row_key, r.sampled, codec.value_of(r), batch, r.accepted, r.began)
            for r in results.current(connection, sensor.id, "row_key", chunk)
            if not results.is_held_for_status(r)
        ]
        labelled = [key for key in chunk if key not in found or found[key].batch is not None]
        _compare_rows(
            connection,
            sensor,
            changes,
            found,
            matched,
            labels.of_rows(connection, sensor.id, labelled, at=batch),
        )
    return changes


def of_revision(
    connection: Connection, sensor: Sensor, matched: Iterable[Matched], standing: Iterable[Stored]
) -> Relabelling:
    """What turns all standing labels into those that these results give under the sensor's new settings."""
    changes = Relabelling(scored=False)
    results_by_row, labels_by_row = defaultdict(list), defaultdict(list)
    for result in matched:
        results_by_row[result.row_key].append(result)
    for label in standing:
        labels_by_row[label.row_key].append(label)
    for chunk in chunks(sorted({*results_by_row, *labels_by_row})):
        _compare_rows(
            connection,
            sensor,
            changes,
            rows.find(connection, sensor.id, "key", chunk),
            [result for key in chunk for result in results_by_row[key]],
            [label for key in chunk for label in labels_by_row[key]],
        )
    return changes


def _compare_rows(
    connection: Connection,
    sensor: Sensor,
    changes: Relabelling,
    found: dict[int, Stored],
    matched: Sequence[Matched],
    standing: Sequence[Stored],
) -> None:
    """Add the changes for some rows, given all their results and labels. A label stays in its first batch."""
    latest = _latest_usable(sensor, matched)
    outputs = {output.name for output in sensor.settings.outputs}
    before = {(label.output, label.row_key): label for label in standing if label.output in outputs}
    for (target, key), result in latest.items():
        if result.accepted:
            changes.accepted[target].add(key)
    keys = sorted({key for _, key in (*latest, *before)})
    for output, values in _wanted(sensor, keys, found, latest).items():
        targets = _targets_of(sensor, output)
        for key, value in zip(keys, codec.to_cells(values), strict=True):
            sources = [latest[target, key] for target in targets if (target, key) in latest]
            span = _span(connection, sensor, found.get(key), sources)
            _compare(changes, output, key, found.get(key), before.get((output, key)), value, sources, span)
    changes.answered += [found[key] for key in keys if key in changes.first and found[key].served]
    if sensor.started:
        _withdraw_barred(connection, sensor, changes, found, matched, before)


def _targets_of(sensor: Sensor, output: str) -> Sequence[str]:
    return sensor.settings.targets if sensor.settings.task == "classify" else [output]


def _withdraw_barred(
    connection: Connection,
    sensor: Sensor,
    changes: Relabelling,
    found: Collection[int],
    matched: Sequence[Matched],
    before: Mapping[tuple[str, int], Stored],
) -> None:
    """A result that a revision barred from learning is still scored, until the lab takes it back."""
    by_place = _values_by_place(matched)

    def is_taken_back(target: str, key: int, scored: Stored) -> bool:
        """Withdrawn, or corrected to something that is no result."""
        own = by_place[target, key]
        changed = None in own or (bool(own) and scored.number is not None and scored.number not in own)
        return changed and not _are_results(sensor, target, own).any()

    for output in sensor.settings.outputs:
        barred = {
            key: label
            for (name, key), label in before.items()
            if name == output.name and codec.value_of(label) is None and (name, key) not in changes.added
        }
        scored = labels.to_score(connection, sensor.id, output, list(barred), at=sensor.batches)
        for key, label in scored.items():
            if codec.value_of(label) is None:
                continue
            if key not in found or any(
                is_taken_back(t, key, label) for t in _targets_of(sensor, output.name)
            ):
                changes.restate(barred[key], scored=True)


def score_readmitted(
    connection: Connection, old: Sensor, new: Sensor, changes: Relabelling, matched: Iterable[Matched]
) -> None:
    """Of the labels that a revision lets in, score those that the lab changed while they were barred, and
    those that came while their period was. No other label of a revision is scored.
    """
    by_place = _values_by_place(matched)

    def is_news(record: Json, scored: Stored | None) -> bool:
        own = {t: by_place[t, record["row_key"]] for t in _targets_of(new, record["output"])}
        if not all(own.values()):
            return False
        if scored is None:
            return all(_are_results(old, target, values).any() for target, values in own.items())
        if (scored.number, scored.text) == (record["number"], record["text"]):
            return False
        # A state may differ only because its limits do.
        then = scored.text is not None and batches.get(connection, new.id, scored.batch)
        return (
            not then or old.settings_at(connection, then.revision).specification == new.settings.specification
        )

    for output in new.settings.outputs:
        added = {
            key: record for key, record in changes.of(output).items() if (output.name, key) in changes.added
        }
        scored = labels.to_score(connection, new.id, output, list(added), at=new.batches)
        for key, record in added.items():
            record["scored"] = is_news(record, scored.get(key))


def _values_by_place(matched: Iterable[Matched]) -> dict[tuple[str, int], list[Any]]:
    """By target and row; empty where there is no result."""
    by_place = defaultdict(list)
    for result in matched:
        by_place[result.target, result.row_key].append(result.value)
    return by_place


def _are_results(sensor: Sensor, target: str, cells: Sequence[Any]) -> Bools:
    values = codec.to_values(cells, numeric=sensor.schema.numeric.get(target, True))
    return are_results(sensor.settings, target, values)


def _latest_usable(sensor: Sensor, matched: Sequence[Matched]) -> dict[tuple[str, int], Matched]:
    latest: dict[tuple[str, int], Matched] = {}
    for target in sensor.settings.targets:
        own = [result for result in matched if result.target == target]
        values = codec.to_values([r.value for r in own], numeric=sensor.schema.numeric.get(target, True))
        keys, sampled = np.array([(r.row_key, r.sampled) for r in own], np.int64).reshape(-1, 2).T
        for at in latest_by_row(keys, sampled, usable(sensor.view, target, values, sampled)).tolist():
            latest[target, own[at].row_key] = own[at]
    return latest


def _wanted(
    sensor: Sensor, keys: Sequence[int], found: dict[int, Stored], latest: dict[tuple[str, int], Matched]
) -> dict[str, Values]:
    """By output, these rows' labels. A row that is not found was deleted."""
    there = np.array([key in found for key in keys], dtype=bool)
    allowed = there.copy()
    stored = rows.as_rows([found[k] for k in keys if k in found], sensor.width)
    allowed[there] = label_rows(sensor.view, stored)
    grades = np.full(len(keys), None, dtype=object)
    grades[there] = sensor.view.grades(stored)
    by_target = {
        target: codec.to_values(
            [result.value if (result := latest.get((target, key))) else None for key in keys],
            numeric=sensor.schema.numeric.get(target, True),
        )
        for target in sensor.settings.targets
    }
    return labels_of(sensor.settings, by_target, allowed, grades)


def _span(connection: Connection, sensor: Sensor, row: Stored | None, sources: list[Matched]) -> int:
    """How many rows before its own a composite sample covers."""
    if row is None or not sources or sources[0].began is None:
        return 0
    times, _ = RowReader(connection, sensor.id, sensor.width).places(sources[0].began, row.time)
    return spans(times, np.array([len(times) - 1]), np.array([sources[0].began])).item()


def _compare(
    changes: Relabelling,
    output: str,
    key: int,
    row: Any,
    old: Any,
    value: Any,
    sources: list[Matched],
    span: int,
) -> None:
    was = codec.value_of(old) if old else None
    moved = was is not None and row is not None and (row.time, span) != (old.time, old.span)
    changes.counts[output].update(before=int(was is not None), after=int(value is not None))
    if value == was and not moved and not (old and old.held and key in changes.accepted[output]):
        return
    changes.counts[output]["added" if was is None else "removed" if value is None else "changed"] += 1
    arrival = max((source.batch for source in sources), default=old.first_batch if old else 0)
    first_batch = old.first_batch if old else arrival
    if old and old.held and value == was:  # accepted: like one that later results settle, it is news now
        first_batch = arrival
    place = {"time": row.time, "seen": row.seen} if row else {"time": old.time, "seen": -1}
    changes.records.append(
        {
            "output": output,
            "row_key": key,
            "first_batch": first_batch,
            "came": old.came if old else arrival,
            "held": False,
            "span": span,
            "scored": changes.scored,
        }
        | place
        | codec.value_columns(value)
    )
    changes.replaced += [old.id] if old else []
    changes.changed.add(key)
    if was is None:
        changes.added.add((output, key))
    if row is not None and row.batch is None:
        changes.first.setdefault(key, first_batch)
    if was is not None and (value is None or moved):
        changes.lost = min(changes.lost, old.time)
    if value is not None:
        changes.horizon = max(changes.horizon, *(source.sampled for source in sources))
