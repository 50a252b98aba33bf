"""Put stored labels and a batch's changes into a ledger, which holds the incredible ones back."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.outputs import Output
from adaptsense.domain.timing import SPACING_ROWS, spacing_of
from adaptsense.online.ledger import UNBELIEVED, Ledger
from adaptsense.quality.lab import REMEMBERED
from adaptsense.server.intake.labelling import Relabelling
from adaptsense.storage import codec, labels, rows
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor

_Entry = tuple[int, int, Any, int, bool]
"""A label's time, row, value, the batch that it came in, and whether it is held. They sort by time."""
_SPARE = 20  # labels that are read beyond REMEMBERED, since a few may turn out to be held or replaced


def review(connection: Connection, sensor: Sensor, changes: Relabelling, batch: int) -> Json:
    """Judge a batch's labels before they are stored, and add the held ones that it settles to `changes`.

    Returns the lab's state by output.
    """
    ledgers = {}
    for output in sensor.settings.outputs:
        own, state = changes.of(output), codec.lab_of(sensor.lab, output.name)
        waiting = _held(
            connection, sensor, output, [k for k in (state.held if state else ()) if k not in own]
        )
        ledger = _latest(connection, sensor, output, own, waiting)
        ledger = ledger.judged(batch, np.isin(ledger.keys, list(own)), changes.accepted[output.name])
        unbelieved = set(ledger.keys[ledger.learnt == UNBELIEVED].tolist())
        for key in own.keys() & unbelieved:
            own[key]["held"] = True
        for label in waiting:
            if label.row_key not in unbelieved:
                changes.restate(label, held=False, first_batch=batch, scored=False)
        ledgers[output.name] = ledger
    return _lab_states(connection, sensor, ledgers)


def review_all(sensor: Sensor, changes: Relabelling, standing: list[Stored]) -> None:
    """Judge every label afresh, in the order in which they came. `changes` gets all that then differs."""
    for output in (output for output in sensor.settings.outputs if output.numeric):
        own = changes.of(output)
        kept = {old.row_key: old for old in standing if old.output == output.name and old.row_key not in own}
        ledger = _ledger(output, _entries(output, [*own.values(), *(old._asdict() for old in kept.values())]))
        ledger = Ledger.unjudged(ledger.keys, ledger.times, ledger.y, ledger.came)
        for batch in np.unique(ledger.came).tolist():
            ledger = ledger.judged(batch, ledger.came == batch, changes.accepted[output.name])
        changes.held[output.name] = ledger.held
        for key, came, learnt in zip(
            *(a.tolist() for a in (ledger.keys, ledger.came, ledger.learnt)), strict=True
        ):
            held = learnt == UNBELIEVED
            wanted = {"held": held, "first_batch": came if held else learnt}
            if key in own:
                own[key].update(wanted)
            elif kept[key].held != held or not (held or kept[key].first_batch == learnt):
                changes.restate(kept[key], **wanted, scored=False)


def lab_states(connection: Connection, sensor: Sensor, changes: Relabelling) -> Json:
    """By output, as they will be once changes are stored that `review_all` has judged, or that need none."""
    ledgers = {}
    for output in sensor.settings.outputs:
        ledger = _latest(connection, sensor, output, changes.of(output), [])
        ledgers[output.name] = replace(ledger, held=changes.held.get(output.name, ()))
    return _lab_states(connection, sensor, ledgers)


def _lab_states(connection: Connection, sensor: Sensor, ledgers: dict[str, Ledger]) -> Json:
    @cache
    def spacing_at(time: int) -> int:
        before = rows.times_beside(connection, sensor.id, time + 1, -SPACING_ROWS)
        return spacing_of(np.array(before[::-1], np.int64))

    states = {
        name: ledger.lab(spacing_at, timed=bool(sensor.schema.timed)) for name, ledger in ledgers.items()
    }
    return {name: asdict(state) for name, state in states.items() if state}


def _held(connection: Connection, sensor: Sensor, output: Output, keys: list[int]) -> list[Stored]:
    """Those of these rows' labels that are still held, in the order of the keys."""
    found = labels.of_rows(connection, sensor.id, keys, at=sensor.batches)
    by_key = {label.row_key: label for label in found if label.output == output.name and label.held}
    return [by_key[key] for key in keys if key in by_key]


def _latest(
    connection: Connection, sensor: Sensor, output: Output, own: dict[int, Json], waiting: list[Stored]
) -> Ledger:
    """The latest stored labels and the `waiting` ones, with the records in `own` in place of their rows'."""
    count = REMEMBERED + _SPARE
    while True:
        latest = labels.latest(connection, sensor.id, output, count)
        kept = {key: (time, key, y, came, held) for time, key, y, came, held in latest if key not in own}
        if len(latest) < count or sum(not entry[-1] for entry in kept.values()) >= REMEMBERED:
            break
        count *= 4
    added = _entries(output, [*own.values(), *(label._asdict() for label in waiting)])
    ledger = _ledger(output, (kept | {entry[1]: entry for entry in added}).values())
    return replace(ledger, held=tuple(label.row_key for label in waiting))


def _entries(output: Output, records: Iterable[Json]) -> list[_Entry]:
    """Without those that only say that a label is gone."""
    value = "number" if output.numeric else "text"
    return [
        (r["time"], r["row_key"], r[value], r["came"], r["held"]) for r in records if r[value] is not None
    ]


def _ledger(output: Output, entries: Iterable[_Entry]) -> Ledger:
    ordered = sorted(entries)
    times, keys, y, came, held = zip(*ordered, strict=True) if ordered else [()] * 5
    return Ledger(
        np.array(keys, np.int64),
        np.array(times, np.int64),
        codec.to_values(y, numeric=output.numeric),
        np.array(came, np.int64),
        np.where(held, UNBELIEVED, came),  # judging the next batch asks only whether each is believed
    )
