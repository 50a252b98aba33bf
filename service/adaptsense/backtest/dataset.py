"""A plant's rows and lab results, joined in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adaptsense.core.data import ALWAYS, Floats, Ints, Rows, Tag, Values
from adaptsense.core.outputs import present
from adaptsense.core.problems import BadInput
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.timing import match, spacing_of
from adaptsense.core.upload import LabResults, Upload
from adaptsense.view.fitting import misfits, refuse
from adaptsense.view.labels import labels_of, usable
from adaptsense.view.rows import View


@dataclass(frozen=True)
class Dataset:
    """Rows as models see them, in time order. Their keys are their positions."""

    tags: tuple[Tag, ...]
    rows: Rows
    results: Mapping[str, Values]  # by target, one per row, blank where the lab gave no usable one
    sampled: Ints  # each row's latest sample time
    timed: bool = False
    unmatched: int = 0  # lab results that belong to no row
    reported: Ints | None = None  # when each row's results were known, where the lab's table says so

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
    def of_uploads(cls, settings: SensorSettings, table: Upload, lab: Upload | None = None) -> "Dataset":
        """`lab` is a second table with labels only, read with the first one's schema."""
        new = table.rows
        if not len(new):
            raise BadInput("the file has no usable row of tags")
        schema = (lab or table).schema
        view = View(settings, schema.columns)
        refuse(misfits(view, timed=schema.timed))
        keys = np.arange(len(new))
        order = keys if new.times is None else np.argsort(new.times, kind="stable")
        rows = replace(view.rows(new.as_rows())[order], keys=keys)
        position = np.argsort(order)
        sampled = rows.times.copy()
        reported = np.full(len(rows), ALWAYS[0])
        labelled = ~view.excluded(rows.times)
        results, unmatched = {}, 0
        for target in settings.targets:
            numeric = schema.numeric.get(target, True)
            column = results[target] = np.full(
                len(rows), np.nan if numeric else None, dtype=float if numeric else object
            )
            for upload in filter(None, (table, lab)):
                if (given := upload.results.get(target)) is None:
                    continue
                at = _rows_of(given, settings, table, rows, position)
                unmatched += int((at < 0).sum())
                times = rows.times[at] if given.times is None else given.times
                found = np.flatnonzero((at >= 0) & labelled[at] & usable(view, target, given.values, times))
                found = found[np.argsort(times[found], kind="stable")]  # a row's latest sample wins
                column[at[found]] = given.values[found]
                np.maximum.at(sampled, at[found], times[found])
                if given.reported is not None and new.times is not None:
                    np.maximum.at(reported, at[found], given.reported[found])
        return cls(
            view.tags, rows, results, sampled, new.times is not None, unmatched, _known(sampled, reported)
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
        labels = labels_of(settings, self.results, self.rows.running)
        for name, values in labels.items():
            if not present(values).any():
                raise BadInput(
                    f"no row has a usable label for {name!r}; `adaptsense inspect` shows how it was read"
                )
        return labels


def _known(sampled: Ints, reported: Ints) -> Ints | None:
    """A result without a reporting time, or with one before its sample, takes the usual delay."""
    given = reported >= sampled
    return (
        np.where(given, reported, sampled + int(np.median((reported - sampled)[given])))
        if given.any()
        else None
    )


def _rows_of(given: LabResults, settings: SensorSettings, table: Upload, rows: Rows, position: Ints) -> Ints:
    if given.at is not None:
        return position[given.at]
    if given.times is None:
        if table.rows.ids is None:
            raise BadInput("the lab results name rows by id, but the rows have no column named id")
        by_id = dict(zip(table.rows.ids, position.tolist(), strict=True))
        return np.array([by_id.get(name, -1) for name in given.ids or ()], dtype=np.int64)
    if table.rows.times is None:
        raise BadInput(
            "the lab results have sample times, but the rows have none; name their column with --time"
        )
    return match(
        settings, rows.times, given.times, spacing=spacing_of(rows.times), newest=int(rows.times[-1])
    )
