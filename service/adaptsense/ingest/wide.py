"""Tables with one column for each tag and target."""

import numpy as np

from adaptsense.core.data import Bools, Floats, Ints
from adaptsense.core.problems import BadInput
from adaptsense.core.settings.reading import comparisons, name_key
from adaptsense.core.upload import LabResults, NewRows
from adaptsense.ingest.holding import hold
from adaptsense.ingest.identity import read_ids
from adaptsense.ingest.labels import Results, read_results, steps_only, unit_fits, without_repeats, wrong_unit
from adaptsense.ingest.layout import Layout
from adaptsense.ingest.names import listing, natural
from adaptsense.ingest.running import running
from adaptsense.ingest.scan import Column, Scan, compact
from adaptsense.ingest.table import Reading, Table
from adaptsense.ingest.tags import Tags, lab_result
from adaptsense.ingest.times import NO_TIME, read_times

_NO_ROW, _REJECTED = -1, -2


def no_rows(tags: Tags) -> NewRows:
    return NewRows(np.empty((0, len(tags.all))), np.empty(0, bool), None, None, np.empty(0, np.int64))


def read_wide(
    reading: Reading, table: Table, layout: Layout, tags: Tags
) -> tuple[NewRows, dict[str, LabResults]]:
    return _Wide(reading, table, layout, tags).read()


class _Wide:
    """The matrix has a slot for each tag of the schema, then for each new column, then for each target."""

    def __init__(self, reading: Reading, table: Table, layout: Layout, tags: Tags) -> None:
        self.reading, self.table, self.layout, self.tags = reading, table, layout, tags
        columns = dict(layout.others)
        targets = {t: columns.pop(name_key(t)) for t in reading.settings.targets if name_key(t) in columns}
        self.targets = {} if reading.expect == "rows" else targets
        self.inputs = (
            {}
            if reading.expect == "labels"
            else {key: column for key, column in columns.items() if tags.wanted(key, table.names[column])}
        )
        if tags.places and tags.places.keys().isdisjoint(self.inputs):
            self.inputs = {}
        self._check_columns()
        new = sorted(self.inputs.keys() - tags.places.keys(), key=natural)
        self.slots = tags.places | {key: slot for slot, key in enumerate(new, len(tags.all))}
        values = [*map(self.inputs.get, self.slots), *self.targets.values()]
        self.scan = Scan(
            reading, table, values, layout.time if layout.id is None else [*layout.time, layout.id]
        )
        self.lines, self.matrix = self.scan.lines, self.scan.matrix
        self.ids, self.id_texts = (layout.id is not None and read_ids(reading, self.scan, layout.id)) or (
            None,
            [],
        )
        self.times = None
        if layout.time and (self.inputs or self.ids is None):
            self.times = read_times(reading, table, self.scan, layout.time)
        self.usable: Ints | None = None  # None for all rows
        self._drop_unusable()

    def _check_columns(self) -> None:
        reading, layout, settings = self.reading, self.layout, self.reading.settings
        keyed = layout.time or layout.id is not None
        problem = None
        if reading.expect == "labels" and not self.targets:
            problem = f"The table has none of the targets ({listing(settings.targets)})"
        elif not self.inputs and not self.targets:
            names = [tag.name for tag in self.tags.all] or settings.tags
            problem = (
                f"The table has none of the sensor's tags ({listing(names)})"
                if names
                else "The table has no tags"
            )
        elif not self.inputs and not keyed:
            problem = f"Labels without tags need a sample time or a column {settings.id!r}"
        elif self.inputs and reading.expect == "both" and not self.tags.all:
            needed = [part.column for part in comparisons(settings.running)] if settings.running else []
            absent = [f"{name!r} of `running`" for name in needed if name_key(name) not in self.inputs]
            absent += [f"{settings.time!r} of `time`"] if settings.time and not layout.time else []
            problem = f"The table lacks the column {absent[0]}" if absent else None
            for setting in ("tags", "ignore", "categorical", "plausible"):
                for name in getattr(settings, setting) or ():
                    if name_key(name) not in layout.others and name not in reading.roles:
                        reading.note(f"`{setting}` names {name!r}, which is not in the table.")
        if problem:
            raise BadInput(f"{problem}. Its columns are {listing(list(self.table.names))}.")

    def _drop_unusable(self) -> None:
        unusable = False if self.times is None else self.times == NO_TIME
        unusable = unusable if self.ids is None else unusable | (self.ids < 0)
        if unusable is not False and np.count_nonzero(unusable):
            self.usable = usable = np.flatnonzero(np.logical_not(unusable))
            self.lines = self.lines[usable]
            self.times = None if self.times is None else self.times[usable]
            self.ids = None if self.ids is None else self.ids[usable]

    def _column(self, slot: int) -> Column:
        return self.scan.column(slot) if self.usable is None else self.scan.column(slot).take(self.usable)

    def read(self) -> tuple[NewRows, dict[str, LabResults]]:
        results = self._results()
        keys = self.times if self.ids is None else self.ids
        if not self.inputs:
            if keys is None and len(self.lines):
                raise BadInput(
                    f"The column {self.reading.settings.id!r} is empty, and there is no sample time."
                )
            return no_rows(self.tags), self._lab_results(results, keys, None)
        labelled = np.zeros(len(self.lines), bool)
        for found in results.values():
            labelled[found.at] = True
        # A sample time with nothing but a lab result is no row: it is matched to one, like any late label.
        is_row = ~labelled if results and self.ids is None and self.times is not None else None
        self._read_tags(labelled, is_row)
        if self.usable is not None:
            self.matrix = compact(self.matrix, self.usable, range(self.matrix.shape[1]))
        if self.reading.settings.on_change and self.times is not None:
            self._hold(self.times)
        is_running = running(self.reading, self.tags, self.matrix, self.slots)
        places = self.tags.places
        columns = [self.slots.get(key, places[key]) for key in sorted(places, key=places.__getitem__)]
        kept, homes = self._distinct_rows(keys, is_row, columns)
        if homes is not None:
            results = {target: found.only(homes[found.at] != _REJECTED) for target, found in results.items()}
        lab_results = self._lab_results(results, keys, np.arange(len(self.lines)) if homes is None else homes)
        chosen = slice(None) if kept is None else kept
        rows = NewRows(
            self._tag_matrix(kept, columns),
            is_running[chosen],
            None if self.ids is None else [self.id_texts[code] for code in self.ids[chosen].tolist()],
            None if self.times is None else self.times[chosen],
            self.lines[chosen],
        )
        return rows, lab_results

    def _tag_matrix(self, kept: Ints | None, columns: list[int]) -> Floats:
        retired = [place for key, place in self.tags.places.items() if key not in self.slots]
        if not retired:
            return compact(self.matrix, kept, columns)
        x = self.matrix[slice(None) if kept is None else kept][:, columns]
        x[:, retired] = np.nan
        return x

    def _results(self) -> dict[str, Results]:
        reading, results = self.reading, {}
        for slot, (target, source) in enumerate(self.targets.items(), len(self.slots)):
            unit = self.layout.units.get(source)
            if unit and not unit_fits(reading, target, unit):
                raise BadInput(wrong_unit(reading, target, unit), column=target)
            nominal = self.table.names[source] in self.table.nominal
            found = read_results(reading, target, self._column(slot), self.lines, self.times, nominal=nominal)
            results[target] = steps_only(reading, target, found, self.times, beside_tags=bool(self.inputs))
        return results

    def _read_tags(self, labelled: Bools, is_row: Bools | None) -> None:
        """Replaces each slot's cells by its tag's values, and marks in `is_row` the rows that have any."""
        tags, units, usable = (
            self.tags,
            self.layout.units,
            slice(None) if self.usable is None else self.usable,
        )
        known = len(tags.all)
        plain = is_row is None and not units and not tags.plausible
        for key, slot in self.slots.items():
            source = self.inputs.get(key)
            if source is None or (
                plain and slot < known and not self.scan.has_texts(slot) and tags.all[slot].categories is None
            ):
                continue
            column, lab = self._column(slot), None
            if slot >= known and self.targets:
                order = slice(None) if self.times is None else np.argsort(self.times, kind="stable")
                lab = lab_result(
                    column.numbers[order], column.filled()[order], labelled[order], len(labelled)
                )
            filled = None if is_row is None else column.filled()
            values = tags.read(key, self.table.names[source], units.get(source), column, self.times, lab)
            self.matrix[usable, slot] = np.nan if values is None else values
            if is_row is not None and filled is not None and lab is None:
                is_row |= filled

    def _hold(self, times: Ints) -> None:
        order = np.argsort(times, kind="stable")
        for key, slot in self.slots.items():
            if self.tags.get(key):
                values = self.matrix[order, slot]
                given = ~np.isnan(values) | (self._column_faults(slot)[order])
                self.matrix[:, slot] = hold(self.reading, key, times[order][given], values[given], times)

    def _column_faults(self, slot: int) -> Bools:
        faults = np.zeros(len(self.lines), bool)
        faults[self._column(slot).at] = True
        return faults

    def _distinct_rows(
        self, keys: Ints | None, is_row: Bools | None, columns: list[int]
    ) -> tuple[Ints | None, Ints | None]:
        """The rows to keep, and for every row the place among them of the one that it is or repeats.

        Both are None if all rows are kept.
        """
        if keys is None or (len(keys) < 2 and is_row is None):
            return None, None
        rows = np.arange(len(keys)) if is_row is None else np.flatnonzero(is_row)
        _, firsts, groups = np.unique(keys[rows], return_index=True, return_inverse=True)
        if len(firsts) == len(keys):
            return None, None
        kept, originals = np.sort(rows[firsts]), rows[firsts][groups]
        homes = np.full(len(keys), _NO_ROW)
        homes[rows] = np.searchsorted(kept, originals)
        repeats, originals = rows[originals != rows], originals[originals != rows]
        differs = (
            np.zeros(len(repeats), bool)
            if self.times is None
            else self.times[repeats] != self.times[originals]
        )
        for slot in columns:
            one, other = self.matrix[repeats, slot], self.matrix[originals, slot]
            differs |= (one != other) & ~(np.isnan(one) & np.isnan(other))
        homes[repeats[differs]] = _REJECTED
        what = "time" if self.ids is None else "id"
        for row, original in zip(repeats[differs].tolist(), originals[differs].tolist(), strict=True):
            reason = f"Row {self.lines[original]} has the same {what} but other values, and that one is used."
            self.reading.reject(self.lines[row : row + 1], None, reason)
        return kept, homes

    def _lab_results(
        self, results: dict[str, Results], keys: Ints | None, homes: Ints | None
    ) -> dict[str, LabResults]:
        packed = {}
        for target, found in results.items():
            found = found if keys is None else without_repeats(self.reading, target, found, keys, self.lines)
            if not len(found.at):
                continue
            at, ids, times = None, None, None
            if homes is not None and (homes[found.at] >= 0).all():
                at = homes[found.at]
            elif self.ids is not None:
                ids = [self.id_texts[code] for code in self.ids[found.at].tolist()]
            elif self.times is not None:
                times = self.times[found.at]
            packed[target] = LabResults(
                found.values, self.lines[found.at], at, ids, times, found.numbered_qualifiers()
            )
        return packed
