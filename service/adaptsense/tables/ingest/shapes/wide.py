"""Tables with one column for each tag and target."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints, rows_at_once
from adaptsense.domain.names import bare, listing, name_key, split_unit
from adaptsense.domain.problems import BadInput
from adaptsense.domain.upload import LabResults, NewRows
from adaptsense.tables.ingest.columns import lot_results
from adaptsense.tables.ingest.columns.kinds import lab_result
from adaptsense.tables.ingest.columns.lab_results import (
    Results,
    other_analyte,
    read_results,
    unit_fits,
    without_repeats,
    wrong_unit,
)
from adaptsense.tables.ingest.columns.layout import Layout
from adaptsense.tables.ingest.columns.names import REPORTED, natural
from adaptsense.tables.ingest.columns.samples import Samples
from adaptsense.tables.ingest.columns.staircases import steps_only
from adaptsense.tables.ingest.columns.tags import Tags
from adaptsense.tables.ingest.joining import ids_agree
from adaptsense.tables.ingest.shapes.carry_forward import Readings, hold
from adaptsense.tables.ingest.table import Parsing, RawTable
from adaptsense.tables.ingest.values.ids import read_ids
from adaptsense.tables.ingest.values.quality_codes import good_quality, without_bad
from adaptsense.tables.ingest.values.repeats import REJECTED, collapse
from adaptsense.tables.ingest.values.scan import Column, Scan, compact
from adaptsense.tables.ingest.values.time_parts import joined
from adaptsense.tables.ingest.values.times import NO_TIME, further_times, read_times


class _Choice(NamedTuple):
    """What is read from which column."""

    targets: dict[str, int]  # by name
    inputs: dict[str, int]  # by key
    analytes: list[int]  # other lab results
    spare: set[int]  # of the last two, those that models do not see
    left_out: dict[str, str]  # why, by name
    named: list[str]  # the keys of the columns that may be tags


class WideTable:
    """The matrix has a slot for each column of the schema, each new column, each target and other analyte."""

    def __init__(self, parsing: Parsing, table: RawTable, layout: Layout, tags: Tags) -> None:
        self.parsing, self.table, self.layout, self.tags = parsing, table, layout, tags
        self.lot = lot_results.lot_column(parsing, layout)
        choice = parsing.by_header("wide columns", (table.names, layout), self._choose_columns)
        self.targets, self.inputs, self.analytes = choice.targets, choice.inputs, choice.analytes
        parsing.left_out |= choice.left_out
        self.named = choice.named
        if self.named and not self.inputs:
            parsing.note("The table has none of the sensor's tags, so only its labels are read.")
        self._check_columns()
        new = sorted(self.inputs.keys() - tags.places.keys(), key=natural)
        self.slots = tags.places | {key: slot for slot, key in enumerate(new, len(tags.all))}
        values = [*map(self.inputs.get, self.slots), *self.targets.values(), *self.analytes]
        reported = layout.reported if self.targets else None
        about = {} if self.inputs else layout.samples  # beside readings, such columns are the plant's
        named = [
            *layout.time.values(),
            layout.id,
            reported,
            layout.began,
            self.lot if self.targets else None,
            *about.values(),
            *layout.qualities.values(),
            *layout.signs.values(),
        ]
        texts = [column for column in named if column is not None]
        self.scan = Scan(parsing, table, values, texts, choice.spare)
        self.lines, self.matrix = self.scan.lines, self.scan.matrix
        self.samples = Samples(parsing, table, self.scan, about)
        self.sample_ids: dict[str, dict[int, str]] = {}  # by target and position in its column
        parsing.roles |= {table.names[column]: role for role, column in about.items()}
        self.bad = {
            self.slots[key]: ~good_quality(
                parsing, self.scan.texts(quality), table.names[quality], self.lines
            )
            for key, column in self.inputs.items()
            if (quality := layout.qualities.get(column)) is not None and tags.uses(key)
        }
        self.ids: Ints | None
        self.lot_names: list[str] = []  # by line, where the table has results
        if self.lot is not None and self.targets:
            self.lot_names = lot_results.lot_names(self.scan.texts(self.lot))
        self.by_lot = self.lot is not None and not (self.inputs or layout.time) and layout.id is None
        if self.by_lot:
            self.ids, self.id_texts = lot_results.as_ids(parsing, self.lot_names, self.lines)
        elif layout.time and layout.id is not None and not self.inputs and not self._pairs_by_id(layout.id):
            self.ids, self.id_texts = None, []
        else:
            self.ids, self.id_texts = read_ids(
                parsing, self.scan, layout.id, needed=not (self.inputs or layout.time)
            )
        self.times: Ints | None = None
        if layout.time and (self.inputs or self.ids is None):
            self.times = read_times(parsing, table, self.scan, layout.time, samples=not self.inputs)
        self.reported = further_times(parsing, table, self.scan, reported)
        self.began = self.samples.read_starts(layout.began)
        self.usable: Ints | None = None  # None for all rows
        if parsing.has_rejections:
            self._drop_unusable()
        self.lots = None
        if self.lot_names and self.inputs:
            self.lots = lot_results.TableLots(parsing, self.lot_names, self.times)

    def _pairs_by_id(self, column: int) -> bool:
        """For results that have both ids and times. A lab's counter may only look like the rows' ids."""
        parsing, layout = self.parsing, self.layout
        if (
            parsing.schema.timed is False
            or bare(self.table.names[next(iter(layout.time.values()))]) in REPORTED
        ):
            return True
        with parsing.quietly():
            codes, ids = read_ids(parsing, self.scan, column, needed=False)
            if codes is None or not any(joined(self.scan, layout.time).distinct):
                return codes is not None
            times = read_times(parsing, self.table, self.scan, layout.time, samples=True)
        timed = (times != NO_TIME) & (codes >= 0)
        agree, disagree = ids_agree(parsing, [ids[code] for code in codes[timed].tolist()], times[timed])
        if not disagree and (agree or not timed.any()):
            return True
        if disagree:
            parsing.note(
                f"The results were paired by time, since for {disagree:,} of them "
                f"{self.table.names[column]!r} names a row of another time. To pair by id, send no times."
            )
        return False

    def _choose_columns(self) -> _Choice:
        """A target that was once a tag is read as both, so that it can become one again."""
        parsing, tags, names, columns = self.parsing, self.tags, self.table.names, self.layout.others
        found = {
            split_unit(key)[0]: column for key, column in columns.items() if key in tags.places
        } | columns
        targets = {t: found[name_key(t)] for t in parsing.settings.targets if name_key(t) in found}
        inputs = {}
        if parsing.expect != "labels":
            inputs = {key: column for key, column in columns.items() if tags.stores(key, names[column])}
        # A sample's status or point is no reading where nothing else is one.
        about = {
            key
            for key, column in inputs.items()
            if column in self.layout.samples.values() and key not in tags.places
        }
        used = list(filter(tags.uses, inputs))
        spare = set(inputs.values()) - {inputs[key] for key in used}
        if targets and self.lot is not None:  # a lab names the lot too
            used = [key for key in used if inputs[key] != self.lot]
        if (
            targets
            and (self.layout.time or self.lot is not None)
            and about.issuperset(used)
            and not parsing.settings.tags
        ):
            used = []
        if not used or (tags.are_strange(used) and not tags.may_be_strange(has_targets=bool(targets))):
            inputs, spare = {}, set()
        if parsing.expect in ("rows", "corrections"):
            return _Choice({}, inputs, [], spare, dict(parsing.left_out), used)
        others = {key: column for key, column in columns.items() if column not in targets.values()}
        if inputs:
            analytes = [c for key, c in others.items() if tags.is_lab_result(key) and key not in inputs]
        else:
            beside = self.layout.samples.values()
            analytes = [
                c
                for key, c in others.items()
                if c not in beside and (tags.is_lab_result(key) or key not in tags.places)
            ]
        spare = {*spare, *analytes} - {*targets.values()}
        return _Choice(targets, inputs, analytes, spare, dict(parsing.left_out), used)

    def _check_columns(self) -> None:
        parsing, layout, settings = self.parsing, self.layout, self.parsing.settings
        problem = None
        if parsing.expect == "labels" and not self.targets:
            problem = f"The table has none of the targets ({listing(settings.targets)})"
        elif not self.inputs and not self.targets:
            names = (
                [tag.name for tag in self.tags.all if self.tags.uses(name_key(tag.name))]
                or settings.tags
                or []
            )
            problem = "The table has none of the sensor's tags" + (f" ({listing(names)})" if names else "")
        elif not self.inputs and not layout.time and layout.id is None and self.lot is None:
            problem = f"The table has no tags, so its labels need a sample time or a column {settings.id!r}"
        elif self.inputs and parsing.expect == "both" and not self.tags.all:
            if settings.time and not layout.time:
                problem = f"The table lacks the column {settings.time!r} of `time`"
            self.tags.note_absent(layout.others)
        if problem:
            raise BadInput(f"{problem}. Its columns are {listing(list(self.table.names))}.")

    def _drop_unusable(self) -> None:
        usable = np.ones(len(self.lines), bool) if self.times is None else self.times != NO_TIME
        if self.ids is not None:
            usable &= self.ids >= 0
        if not usable.all():
            self.usable, self.lines = np.flatnonzero(usable), self.lines[usable]
            self.times = None if self.times is None else self.times[usable]
            self.ids = None if self.ids is None else self.ids[usable]
            self.lot_names = list(compress(self.lot_names, usable))
            self.reported = None if self.reported is None else self.reported[usable]
            self.began = None if self.began is None else self.began[usable]

    def _column(self, slot: int) -> Column:
        column = self.scan.column(slot)
        if slot in self.bad:
            column = without_bad(column, self.bad[slot] & column.filled())
        return column if self.usable is None else column.take(self.usable)

    def _standing(self, name: str, source: int, column: Column) -> Column:
        rows, status = np.arange(len(self.scan.lines))[self._usable_rows], self.layout.qualities.get(source)
        column, self.sample_ids[name] = self.samples.sifted(name, column, rows, self.times, status)
        return column

    def _qualified(self, name: str, source: int, found: Results) -> Results:
        rows = np.arange(len(self.scan.lines))[self._usable_rows]
        return self.samples.qualified(name, found, rows, self.layout.signs.get(source))

    @property
    def _usable_rows(self) -> Ints | slice:
        return slice(None) if self.usable is None else self.usable

    @property
    def _keys(self) -> Ints | None:
        return self.times if self.ids is None else self.ids

    def read(self) -> tuple[NewRows, dict[str, LabResults]]:
        results = self._results()
        if not self.inputs:
            return self.tags.no_rows(), self._lab_results(results, None)
        is_row = self._read_tags(results)
        if self.usable is not None:
            self.matrix = compact(self.matrix, self.usable, range(self.matrix.shape[1]))
        holds = self.parsing.settings.on_change and self.times is not None
        stated = self._stated() if holds or self.parsing.expect == "corrections" else None
        if stated is not None and self.times is not None and self.parsing.expect != "corrections":
            self._hold(self.times, stated)
        slots = [self.slots.get(key, place) for key, place in self.tags.places.items()]
        kept, homes = self._collapse(is_row)
        chosen = slice(None) if kept is None else kept
        rows = NewRows(
            self._tag_matrix(kept, slots),
            None if self.ids is None else [self.id_texts[code] for code in self.ids[chosen].tolist()],
            None if self.times is None else self.times[chosen],
            self.lines[chosen],
            origins=None if kept is None and len(homes) == self.scan.rows else self._origins(homes),
            stated=None if stated is None else stated[chosen][:, slots],
        )
        return rows, self._lab_results(results, homes)

    def _results(self) -> dict[str, Results]:
        parsing, results = self.parsing, {}
        for slot, (target, source) in enumerate(self.targets.items(), len(self.slots)):
            unit = self.layout.units.get(source)
            if unit and not unit_fits(parsing, target, unit):
                raise BadInput(wrong_unit(parsing, target, unit), column=target)
            nominal = self.table.names[source] in self.table.nominal
            found = read_results(
                parsing,
                target,
                self._standing(target, source, self._column(slot)),
                self.lines,
                self.times,
                nominal=nominal,
            )
            results[target] = self._once_each(target, self._qualified(target, source, found))
        for slot, source in enumerate(self.analytes, len(self.slots) + len(self.targets)):
            results |= self._other_results(source, self._column(slot))
        return results

    def _other_results(self, source: int, column: Column) -> dict[str, Results]:
        parsing, unit = self.parsing, self.layout.units.get(source)
        stem, written = split_unit(self.table.names[source])
        name = other_analyte(parsing, stem, column)
        if name is None or name in self.targets or name in parsing.settings.targets:
            return {}
        if (unit := unit or written) and not unit_fits(parsing, name, unit):
            return {}
        with parsing.quietly():
            found = read_results(parsing, name, self._standing(name, source, column), self.lines, self.times)
            return {name: self._once_each(name, self._qualified(name, source, found))}

    def _once_each(self, name: str, found: Results) -> Results:
        """Without the repeats of a result, and with the sample ids that say which lot it is of."""
        if self.lots and (last := self.lots.last_only(name, found)):
            found, self.sample_ids[name] = last
            return found
        if self.by_lot and self.ids is not None:
            self.sample_ids[name] = {row: self.id_texts[self.ids[row]] for row in found.at.tolist()}
        elif self.lot_names and not self.inputs and self.times is not None:
            timed = lot_results.timed_samples(self.lot_names, self.times, found.at)
            self.sample_ids[name] = timed | self.sample_ids[name]
        return steps_only(self.parsing, name, found, self.times, beside_tags=bool(self.inputs))

    def _read_tags(self, results: dict[str, Results]) -> Bools | None:
        """Replaces each slot's cells by its tag's values. Returns which lines are rows, or None for all.

        A sample time with nothing but a lab result is no row: it is matched to one, like any late label.
        """
        tags, units, known = self.tags, self.layout.units, len(self.tags.all)
        labelled = np.zeros(len(self.lines), bool)
        for found in results.values():
            labelled[found.at] = True
        is_row = ~labelled if results and self.ids is None and self.times is not None else None
        order = self._lines_with_numbers() if results and len(self.slots) > known else slice(None)
        plain = tags.plain if is_row is None else ()
        to_read = [
            key
            for key, source in self.inputs.items()
            if key not in plain or source in units or self._has_texts(self.slots[key])
        ]
        for key in sorted(to_read, key=self.slots.__getitem__):
            slot, source = self.slots[key], self.inputs[key]
            column = self._column(slot)
            filled, lab = column.filled(), None
            if slot >= known and self.targets:
                lab = lab_result(column.numbers[order], filled[order], labelled[order])
                lab = True if self.lots and self.lots.is_lab_result(column.numbers) else lab
            lab = None if source == self.lot else lab
            values = tags.read(key, self.table.names[source], units.get(source), column, self.times, lab)
            self.matrix[self._usable_rows, slot] = np.nan if values is None else values
            if is_row is not None and lab is None and tags.uses(key):
                is_row |= filled
            if tags.is_lab_result(key) and self.parsing.expect == "both":
                results |= self._other_results(source, column)
        return is_row

    def _has_texts(self, slot: int) -> bool:
        return slot in self.bad or self.scan.has_texts(slot)

    def _lines_with_numbers(self) -> Ints:
        """In time order. Lines with nothing but a time do not make labels sparse."""
        lines = np.flatnonzero(~np.isnan(np.fmax.reduce(self.matrix, axis=1))[self._usable_rows])
        return lines if self.times is None else lines[np.argsort(self.times[lines], kind="stable")]

    def _stated(self) -> Bools:
        """By line and slot, whether the cell holds anything."""
        stated = ~np.isnan(self.matrix)
        for slot in filter(self.scan.has_texts, self.slots.values()):
            stated[self._column(slot).at, slot] = True
        for slot, bad in self.bad.items():
            stated[bad[self._usable_rows], slot] = True
        return stated

    def _hold(self, times: Ints, stated: Bools) -> None:
        order = np.argsort(times, kind="stable")
        keys = [key for key in self.slots if key in self.tags.places]
        size = rows_at_once(len(times))
        for some in (keys[first : first + size] for first in range(0, len(keys), size)):
            cells = np.ix_(order, np.array([self.slots[key] for key in some]))
            tags, rows = stated[cells].T.nonzero()
            readings = Readings(tags, times[order[rows]], self.matrix[cells][rows, tags])
            self.matrix[cells] = hold(self.parsing, some, readings, times[order])

    def _collapse(self, is_row: Bools | None) -> tuple[Ints | None, Ints]:
        """The lines to keep as rows (None for all), and each line's place among them."""
        keys, every = self._keys, np.arange(len(self.lines))
        if keys is None or (len(keys) < 2 and is_row is None):
            return None, every
        slots = [slot for key, slot in self.slots.items() if self.tags.uses(key)]
        columns = [self.matrix[:, slot] for slot in slots] + ([] if self.times is None else [self.times])
        rows, what = every if is_row is None else every[is_row], "time" if self.ids is None else "id"
        kept, homes = collapse(self.parsing, keys, rows, columns, self.lines, what)
        return None if len(kept) == len(keys) else kept, homes

    def _origins(self, homes: Ints) -> Ints:
        origins = np.full(self.scan.rows, REJECTED)
        origins[self.lines - 1] = np.maximum(homes, REJECTED)
        return origins

    def _tag_matrix(self, kept: Ints | None, slots: list[int]) -> Floats:
        retired = [place for key, place in self.tags.places.items() if key not in self.slots]
        if not retired:
            return compact(self.matrix, kept, slots)
        x = self.matrix[slice(None) if kept is None else kept][:, slots]
        x[:, retired] = np.nan
        return x

    def _lab_results(self, results: dict[str, Results], homes: Ints | None) -> dict[str, LabResults]:
        packed = {}
        for target, found in results.items():
            if homes is not None:
                found = found.only(homes[found.at] != REJECTED)
            if self._keys is not None:
                with self.parsing.quietly(target not in self.targets):
                    found = without_repeats(self.parsing, target, found, self._keys, self.lines)
            found = found.with_sentinels(self._keys)
            if homes is not None:
                found = found.only(homes[found.at] != REJECTED)
            at, ids, times = None, None, None
            if homes is not None and (homes[found.at] >= 0).all():
                at = homes[found.at]
            elif self.ids is not None:
                ids = [self.id_texts[code] for code in self.ids[found.at].tolist()]
            elif self.times is not None:
                times = self.times[found.at]
            if len(found.at):
                lines, qualifiers = self.lines[found.at], found.numbered(found.qualifiers)
                reported = None if self.reported is None else self.reported[found.at]
                packed[target] = LabResults(
                    found.values,
                    lines,
                    at,
                    ids,
                    times,
                    qualifiers,
                    reported,
                    found.numbered(self.sample_ids[target]),
                    None if self.began is None else self.began[found.at],
                )
        return packed
