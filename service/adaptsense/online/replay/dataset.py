"""A plant's rows and lab results, joined in memory."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from adaptsense.domain.data import ALWAYS, Bools, Floats, Ints, Rows, Tag, Values
from adaptsense.domain.grades import grades_of
from adaptsense.domain.lots import lot_of
from adaptsense.domain.outputs import STATE, present
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.timing import match, spacing_of
from adaptsense.domain.upload import LabResults, NewRows, Upload
from adaptsense.tables.view.compatibility import misfits, refuse
from adaptsense.tables.view.labels import labels_of, latest_by_row, spans, starts, usable
from adaptsense.tables.view.lot_runs import Runs
from adaptsense.tables.view.rows import View


@dataclass(frozen=True)
class Dataset:
    """Rows as models see them, in time order. Their keys are their positions."""

    tags: tuple[Tag, ...]
    rows: Rows
    results: Mapping[str, Values]  # by target, one per row, blank where the lab gave no usable one
    sampled: Ints  # each row's latest sample time
    timed: bool = False
    unused: Mapping[str, Counter[str]] = field(default_factory=dict)  # by target and reason: lab results
    reported: Ints | None = None  # when each row's results were known, where the lab's table says so
    spans: Mapping[str, Ints] = field(default_factory=dict)  # by output with composite samples, as in Window

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of_arrays(
        cls, x: Floats, results: Mapping[str, Values], tags: Sequence[Tag] | None = None
    ) -> "Dataset":
        keys = np.arange(len(x))
        tags = tags or [Tag(f"x{column + 1}") for column in range(x.shape[1])]
        return cls(tuple(tags), Rows(keys, keys, x, np.ones(len(x), dtype=bool)), results, keys)

    @classmethod
    def of_uploads(cls, settings: SensorSettings, *uploads: Upload) -> "Dataset":
        """Each table must have been read with the schema of the one before."""
        schema = uploads[-1].schema
        new, homes = _stacked(uploads, len(schema.columns))
        view = View(settings, schema.columns)
        refuse(misfits(view, timed=schema.timed))
        keys = np.arange(len(new))
        order = keys if new.times is None else np.argsort(new.times, kind="stable")
        rows = replace(view.rows(new.as_rows()[order]), keys=keys)
        runs = Runs(view, partial(_before, replace(new.as_rows()[order], keys=keys))) if view.lot else None
        position, timed = np.argsort(order), new.times is not None
        joined = {
            target: _Joined(view, target, rows, schema.numeric.get(target, True))
            for target in settings.targets
        }
        for upload, home in zip(uploads, homes, strict=True):
            for target, own in joined.items():
                if (given := upload.results.get(target)) is not None:
                    at = (
                        _rows_of(given, settings, new, rows, position)
                        if given.at is None
                        else position[home[given.at]]
                    )
                    own.add(given, _in_their_lots(runs, given, at, rows) if runs else at, timed=timed)
        for own in joined.values():
            own.unused += Counter(
                {"from when the plant was not running": int(present(own.values[~rows.running]).sum())}
            )
        sampled = np.max([own.sampled for own in joined.values()], axis=0)
        reported = np.max([own.reported for own in joined.values()], axis=0)
        by_output = {STATE: joined[settings.targets[0]]} if settings.task == "classify" else joined
        return cls(
            view.tags,
            rows,
            {target: own.values for target, own in joined.items()},
            sampled,
            timed,
            {target: own.unused for target, own in joined.items()},
            _known(sampled, reported),
            {name: own.spans for name, own in by_output.items() if own.spans.any()},
        )

    def head(self, count: int) -> "Dataset":
        results = {target: values[:count] for target, values in self.results.items()}
        return replace(
            self,
            rows=self.rows[:count],
            results=results,
            sampled=self.sampled[:count],
            reported=None if self.reported is None else self.reported[:count],
        )

    def labels(self, settings: SensorSettings) -> dict[str, Values]:
        """By output, one per row, blank where there is no usable label."""
        grades = grades_of(settings.grade, self.tags, self.rows.x)
        labels = labels_of(settings, self.results, self.rows.running, grades)
        for name, values in labels.items():
            if not present(values).any():
                raise BadInput(
                    f"no row has a usable label for {name!r}; `adaptsense inspect` shows how it was read"
                )
        return labels


class _Joined:
    """By row, a target's latest usable result among the tables so far."""

    def __init__(self, view: View, target: str, rows: Rows, numeric: bool) -> None:
        self._view, self._target, self._rows = view, target, rows
        self.values: Values = np.full(len(rows), np.nan if numeric else None)
        self.sampled, self.reported = rows.times.copy(), np.full(len(rows), ALWAYS[0])
        self.spans = np.zeros(len(rows), np.int64)
        self.unused = Counter[str]()  # by reason

    def add(self, given: LabResults, at: Ints, *, timed: bool) -> None:
        """`at` is each result's row, or -1. A result without a time revises its row's latest sample."""
        times = self.sampled[at] if given.times is None else given.times
        began, possible = starts(given.began, times)
        counts = (at >= 0) & possible & ~self._view.excluded(self._rows.times[at]) & ~given.held
        counts &= usable(self._view, self._target, given.values, times)
        latest = latest_by_row(at, times, counts & (times >= self.sampled[at]))
        overtaken = int(counts.sum() - len(latest) + present(self.values[at[latest]]).sum())
        self.unused += _why_unused(given, at, counts, self._rows)
        self.unused += Counter({"on one row with a later result": overtaken})
        self.values[at[latest]], self.sampled[at[latest]] = given.values[latest], times[latest]
        if timed and given.began is not None:
            self.spans[at[latest]] = spans(self._rows.times, at[latest], began[latest])
        if timed and given.reported is not None:
            np.maximum.at(self.reported, at[counts], given.reported[counts])


def _known(sampled: Ints, reported: Ints) -> Ints | None:
    """A result without a reporting time, or with one before its sample, takes the usual delay."""
    given = reported >= sampled
    return (
        np.where(given, reported, sampled + int(np.median((reported - sampled)[given])))
        if given.any()
        else None
    )


def _stacked(uploads: Sequence[Upload], width: int) -> tuple[NewRows, list[Ints]]:
    """All tables' rows, each id or time once; and by table, where its rows are among them."""
    parts = [upload.rows for upload in uploads if len(upload.rows)]
    if not parts:
        raise BadInput("the file has no usable row of tags")
    bounds = np.cumsum([len(upload.rows) for upload in uploads])[:-1]
    if len(parts) == 1 and parts[0].x.shape[1] == width:
        return parts[0], np.split(np.arange(len(parts[0])), bounds)
    timed, named = all(part.times is not None for part in parts), all(part.ids is not None for part in parts)
    if not timed and len({(part.ids is None, part.times is None) for part in parts}) > 1:
        raise BadInput("some tables' rows have times or ids, and others have none")
    x = np.vstack([np.pad(p.x, ((0, 0), (0, width - p.x.shape[1])), constant_values=np.nan) for p in parts])
    ids = [name for part in parts for name in part.ids or [""] * len(part)]
    times = (
        None if parts[0].times is None else np.concatenate([p.times for p in parts if p.times is not None])
    )
    identities = np.array(ids) if named else np.arange(len(x)) if times is None else times
    _, firsts, twins = np.unique(identities, return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    homes = np.searchsorted(kept, firsts[twins])
    merged = x[kept]
    for own, home in zip(np.split(x, bounds), np.split(homes, bounds), strict=True):
        merged[home] = np.where(np.isnan(merged[home]), own, merged[home])  # a later table fills a row's gaps
    names = [ids[row] for row in kept] if any(ids) else None
    rows = NewRows(merged, names, None if times is None else times[kept], kept + 1)
    return rows, np.split(homes, bounds)


def _why_unused(given: LabResults, at: Ints, counts: Bools, rows: Rows) -> Counter[str]:
    times = np.zeros(len(at)) if given.times is None else given.times
    reasons = {
        "held for an unknown status": given.held,
        "implausible, missing or excluded": at >= 0,
        "with an id that no row has": np.full(len(at), given.times is None),
        "from before the first row": times < rows.times[0],
        "from after the last row": times > rows.times[-1],
    }
    why = np.select(list(reasons.values()), list(reasons), "in a gap between rows")
    return Counter(why[present(given.values) & ~counts].tolist())


def _before(rows: Rows, time: int, key: int, count: int) -> Rows:
    return rows.before(time, key)[-count:]


def _in_their_lots(runs: Runs, given: LabResults, at: Ints, rows: Rows) -> Ints:
    """A result that names a lot is of its last row, unless its own time lies within the lot."""
    at = at.copy()
    for place, sample in given.samples.items():
        time = int(rows.times[at[place]]) if given.at is not None else None
        time = time if given.times is None else int(given.times[place])
        run = runs.find(lot, time) if (lot := lot_of(sample)) else None
        if run and (given.times is None or run.ended_before(int(given.times[place]))):
            at[place] = run.last_key
    return at


def _rows_of(given: LabResults, settings: SensorSettings, new: NewRows, rows: Rows, position: Ints) -> Ints:
    if given.times is None:
        if all(map(lot_of, given.ids or ())):
            return np.full(len(given), -1)
        if new.ids is None:
            raise BadInput("the lab results name rows by id, but the rows have no column named id")
        by_id = dict(zip(new.ids, position.tolist(), strict=True))
        return np.array([by_id.get(name, -1) for name in given.ids or ()], dtype=np.int64)
    if new.times is None:
        raise BadInput(
            "the lab results have sample times, but the rows have none; name their column as `time`"
        )
    return match(
        settings, rows.times, given.times, spacing=spacing_of(rows.times), newest=int(rows.times[-1])
    )
