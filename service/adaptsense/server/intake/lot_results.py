"""Keep the results that name a lot on that lot's last row, whichever comes first."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Floats, Json
from adaptsense.domain.lots import lot_of, sample_of
from adaptsense.storage import results
from adaptsense.storage.database import Stored
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader
from adaptsense.tables.view.lot_runs import Run, Runs

_RECENT_LOTS = 3  # that may have gained rows through `/predict`, which looks at no result


def runs_of(connection: Connection, sensor: Sensor) -> Runs:
    return Runs(sensor.view, RowReader(connection, sensor.id, sensor.width).before)


def timed_row(runs: Runs, sample: str | None, time: int, by_time: int | None) -> int | None:
    """The row of a result with a time. If it names a lot that had ended by then, that lot's last one."""
    run = runs.find(lot, time) if (lot := lot_of(sample)) else None
    return run.last_key if run and run.ended_before(time) else by_time


def moves(connection: Connection, sensor: Sensor, runs: Runs, new_codes: Floats) -> list[tuple[Stored, Run]]:
    """The results that are not on their lot's last row, given the lots of the rows that have just come."""
    codes = {
        *new_codes[~np.isnan(new_codes)].tolist(),
        *(r.code for r in islice(runs.newest_first(), _RECENT_LOTS)),
    }
    samples = [sample_of(runs.name(code)) for code in sorted(codes)]
    found = [
        result
        for target in sensor.schema.numeric
        for result in results.of_samples(connection, sensor.id, target, samples)
        if result.current and result.row_key is not None
    ]
    found += results.waiting_for_lots(connection, sensor.id, sample_of(""))
    return [
        (result, run)
        for result in found
        if (run := runs.find(lot_of(result.sample) or "", result.sampled))
        and run.last_key != result.row_key
        and (not result.by_time or run.ended_before(result.sampled))
    ]


def to_last_rows(connection: Connection, sensor: Sensor, stored: Sequence[Stored]) -> dict[int, Json]:
    """For a revision that sets `lot`: a result that was repeated on all of a lot's rows went to its first."""
    runs = {run.first: run for run in runs_of(connection, sensor).newest_first()}
    found: dict[int, Json] = {}
    for target in sensor.schema.habits.stairs:
        own = [result for result in stored if result.target == target and result.row_key is not None]
        if all(result.sampled in runs for result in own):
            found |= {
                r.id: {"row_key": runs[r.sampled].last_key, "sampled": runs[r.sampled].last} for r in own
            }
    return found
