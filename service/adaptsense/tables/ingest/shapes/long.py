"""Tables with one reading or lab result in each row."""

from typing import NamedTuple

import numpy as np

from adaptsense.domain.data import Bools, Floats, Ints
from adaptsense.domain.names import bare, listing, name_key
from adaptsense.domain.problems import BadInput
from adaptsense.domain.times import microseconds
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
from adaptsense.tables.ingest.columns.names import ANALYTES, PLACES, natural
from adaptsense.tables.ingest.columns.samples import Samples
from adaptsense.tables.ingest.columns.series import told_apart
from adaptsense.tables.ingest.columns.staircases import steps_only
from adaptsense.tables.ingest.columns.tags import Tags
from adaptsense.tables.ingest.limits import MAX_COLUMNS, MAX_NAME_CHARACTERS, enforce, enforce_shape
from adaptsense.tables.ingest.shapes.carry_forward import Polls, Readings, hold
from adaptsense.tables.ingest.table import Parsing, RawTable
from adaptsense.tables.ingest.values.ids import read_ids
from adaptsense.tables.ingest.values.quality_codes import good_quality, is_bad, is_code, without_bad
from adaptsense.tables.ingest.values.repeats import equal
from adaptsense.tables.ingest.values.scan import Scan, Texts
from adaptsense.tables.ingest.values.time_parts import joined
from adaptsense.tables.ingest.values.times import NO_TIME, further_times, read_times


class _Found(NamedTuple):
    """The tags' readings, in order of tag and time. No tag has two at one time."""

    keys: list[str]  # first those of all stored tags, in their order
    readings: Readings
    lines: Ints
    used: Bools  # by reading, whether models see its tag


def _place_columns(parsing: Parsing, table: RawTable, layout: Layout) -> dict[str, int]:
    """By header, the further columns that may tell series apart."""
    ignored, taken = (
        set(map(name_key, parsing.settings.ignore)),
        (layout.reported, layout.samples.get("status")),
    )
    spare = [column for key, column in layout.others.items() if key not in ignored and column not in taken]
    spare.sort(key=lambda column: bare(table.names[column]) not in PLACES)
    return {table.names[column]: column for column in spare[:4]}


class LongTable:
    def __init__(self, parsing: Parsing, table: RawTable, layout: Layout, tags: Tags) -> None:
        self.parsing, self.table, self.tags = parsing, table, tags
        self.from_lab = bare(table.names[layout.long["name"]]) in ANALYTES
        identity = None if layout.time else layout.id
        lot = lot_results.lot_column(parsing, layout)
        by_lot = lot is not None and not layout.time and identity is None
        identity = lot if by_lot else identity
        if not layout.time and (identity is None or parsing.expect in ("rows", "corrections")):
            raise BadInput(
                f"Long data needs a time column. Set `time` to one of {listing(list(table.names))}."
            )
        texts = [column for role, column in layout.long.items() if role != "value"]
        texts += [column for column in (layout.reported, layout.began, lot) if column is not None]
        places = {} if self.from_lab or parsing.expect == "labels" else _place_columns(parsing, table, layout)
        texts += [*layout.samples.values(), *places.values(), *layout.signs.values()]
        self.signs = layout.signs.get(layout.long["value"])
        scan = Scan(
            parsing, table, [layout.long["value"]], [*texts, *(layout.time.values() or [identity or 0])]
        )
        self.lines, self.values = scan.lines, scan.column(0)
        self.units = scan.texts(layout.long["unit"]) if "unit" in layout.long else None
        self.names: dict[str, str] = {}  # by key
        self.named: list[str] = []  # the keys of the series that may be tags
        names = scan.texts(layout.long["name"])
        if places and layout.time:
            moments = joined(scan, layout.time)
            names = told_apart(
                parsing, names, moments.codes, {name: scan.texts(c) for name, c in places.items()}
            )
        series = self._series(names, layout.long["name"])
        self.samples = Samples(parsing, table, scan, layout.samples)
        self.sample_ids: dict[str, dict[int, str]] = {}  # by target and position in its column
        self.id_texts: list[str] | None = None
        self.lot_names = [] if lot is None else lot_results.lot_names(scan.texts(lot))
        self.by_lot = by_lot
        if by_lot:
            self.keys, self.id_texts = lot_results.as_ids(parsing, self.lot_names, self.lines)
            series[self.keys < 0] = -1
        elif identity is None:
            self.keys = read_times(
                parsing, table, scan, layout.time, series, samples=self.from_lab or parsing.expect == "labels"
            )
            series[self.keys == NO_TIME] = -1
        else:
            ids, self.id_texts = read_ids(parsing, scan, identity, needed=True)
            self.keys = series if ids is None else ids
            series[self.keys < 0] = -1
        self.times = self.keys if identity is None else None
        self.reported = further_times(parsing, table, scan, layout.reported)
        self.began = self.samples.read_starts(layout.began, series)
        if "quality" in layout.long:
            column = layout.long["quality"]
            self.values = without_bad(
                self.values, ~good_quality(parsing, scan.texts(column), table.names[column], self.lines)
            )
        self.readings = self.values
        if "status" in layout.samples and not self.from_lab and parsing.expect != "labels":
            self.readings = without_bad(self.values, self._bad_statuses(scan, layout.samples["status"]))
        self.series, order = series, np.argsort(series, kind="stable")
        bounds = np.searchsorted(series[order], np.arange(len(self.names) + 1))
        self.rows = {key: order[bounds[i] : bounds[i + 1]] for i, key in enumerate(self.names)}
        parsing.roles |= {table.names[column]: role for role, column in layout.samples.items()}
        for column in layout.others.values():
            if column not in layout.samples.values():
                parsing.left_out[table.names[column]] = "long data takes no readings from it"

    def _series(self, texts: Texts, column: int) -> Ints:
        """Each row's place in `names`, or -1."""
        places = dict[str, int]()
        enforce(len(texts.distinct), MAX_COLUMNS, "tags", "Send only the tags that the sensor needs.")
        codes = []
        for name in texts.distinct:
            key = name_key(name) if len(name) <= MAX_NAME_CHARACTERS else ""
            if key:
                self.names.setdefault(key, name)
            codes.append(places.setdefault(key, len(places)) if key else -1)
        series = np.array(codes, np.int64)[texts.codes]
        reason = f"The name must have 1 to {MAX_NAME_CHARACTERS} characters."
        self.parsing.reject(self.lines[series < 0], self.table.names[column], reason)
        return series

    def _bad_statuses(self, scan: Scan, column: int) -> Bools:
        """A reading's status may be its quality. Other words, such as a controller's mode, leave it be."""
        texts = scan.texts(column)
        if any(map(is_code, texts.distinct)):
            return ~good_quality(self.parsing, texts, self.table.names[column], self.lines)
        return np.array(list(map(is_bad, texts.distinct)), bool)[texts.codes]

    def read(self) -> tuple[NewRows, dict[str, LabResults]]:
        parsing, tags = self.parsing, self.tags
        targets = {t: self.rows[name_key(t)] for t in parsing.settings.targets if name_key(t) in self.rows}
        inputs = self._inputs(bool(targets))
        if parsing.expect in ("rows", "corrections"):
            targets = {}
        if self.names and not inputs and not targets and (parsing.settings.targets or not self.from_lab):
            self._nothing_known()
        if inputs:
            tags.note_absent(self.rows)
        results = {target: self._results(target, rows, bool(inputs)) for target, rows in targets.items()}
        sampled = np.concatenate(
            [self.keys[:0], *(self.keys[rows[found.at]] for rows, found in results.values())]
        )
        new_rows = self._rows(self._read_tags(inputs, sampled)) if inputs else tags.no_rows()
        if parsing.expect in ("labels", "both") and (targets or inputs or not self.table.events):
            results |= self._other_results(inputs)
        results = {
            name: (rows, found.with_sentinels(self.keys[rows])) for name, (rows, found) in results.items()
        }
        packed = {
            target: self._packed(target, *found, new_rows)
            for target, found in results.items()
            if len(found[1].at)
        }
        return new_rows, packed

    def _inputs(self, has_targets: bool) -> list[str]:
        """The keys of the series that are readings. There are none unless the sensor uses one of them."""
        parsing, tags = self.parsing, self.tags
        if parsing.expect == "labels" or self.id_texts is not None:
            return []
        inputs = [key for key in self.rows if tags.stores(key, self.names[key])]
        if self.from_lab:
            named = parsing.settings.tags is not None
            inputs = [key for key in inputs if key in tags.places or (named and tags.uses(key))]
        used = self.named = list(filter(tags.uses, inputs))
        # A sensor that long data already feeds may get its tags one request at a time.
        piecemeal = parsing.schema.held and not has_targets
        welcome = piecemeal or tags.may_be_strange(has_targets=has_targets)
        return inputs if used and (welcome or not tags.are_strange(used)) else []

    def _other_results(self, inputs: list[str]) -> dict[str, tuple[Ints, Results]]:
        parsing, tags, results = self.parsing, self.tags, {}
        targets, readings = set(map(name_key, parsing.settings.targets)), set(inputs)
        for key, rows in self.rows.items():
            only_lab = (self.from_lab or not inputs) and key not in readings and key not in tags.places
            wanted = key not in targets and (only_lab or tags.is_lab_result(key))
            if wanted and (name := other_analyte(parsing, self.names[key], self.values.take(rows))):
                parsing.left_out.setdefault(self.names[key], "it is a lab result that is no target")
                with parsing.quietly():
                    results[name] = self._results(name, rows, bool(inputs))
        return results

    def _nothing_known(self) -> None:
        parsing = self.parsing
        what = "targets" if parsing.expect == "labels" or self.from_lab else "sensor's tags"
        problem = f"The table has none of the {what}. It names {listing(list(self.names.values()))}."
        # Telegraf would resend a refused batch for ever, and a lab's run may hold only other analytes.
        if not self.table.events and not self.from_lab and parsing.expect != "labels":
            raise BadInput(problem)
        parsing.reject([None], None, problem)

    def _results(self, target: str, rows: Ints, beside_tags: bool) -> tuple[Ints, Results]:
        parsing = self.parsing
        if self.units:
            codes = self.units.codes[rows]
            used, counts = np.unique(codes, return_counts=True)
            for code in used[np.argsort(-counts, kind="stable")].tolist():
                unit = self.units.distinct[code]
                if unit and not unit_fits(parsing, target, unit):
                    parsing.reject(self.lines[rows[codes == code]], target, wrong_unit(parsing, target, unit))
                    rows, codes = rows[codes != code], codes[codes != code]
        keys, lines = self.keys[rows], self.lines[rows]
        times = keys if self.id_texts is None else None
        values, self.sample_ids[target] = self.samples.sifted(target, self.values.take(rows), rows, times)
        found = self.samples.qualified(
            target, read_results(parsing, target, values, lines, times), rows, self.signs
        )
        found = without_repeats(parsing, target, found, keys, lines)
        if not self.from_lab:
            found = steps_only(parsing, target, found, times, beside_tags=beside_tags)
        return rows, found

    def _packed(self, target: str, rows: Ints, found: Results, new_rows: NewRows) -> LabResults:
        keys, at, ids, times = self.keys[rows[found.at]], None, None, None
        if self.id_texts is not None:
            ids = [self.id_texts[code] for code in keys.tolist()]
        elif new_rows.times is not None and np.isin(keys, new_rows.times).all():
            at = np.searchsorted(new_rows.times, keys)
        else:
            times = keys
        lines, reported = (
            self.lines[rows[found.at]],
            None if self.reported is None else self.reported[rows[found.at]],
        )
        qualifiers, samples = found.numbered(found.qualifiers), found.numbered(self.sample_ids[target])
        if self.by_lot:
            samples = dict(enumerate(ids or ()))
        elif self.lot_names and times is not None:
            names = [self.lot_names[row] for row in rows[found.at].tolist()]
            samples = lot_results.timed_samples(names, times, np.arange(len(times))) | samples
        began = None if self.began is None else self.began[rows[found.at]]
        return LabResults(found.values, lines, at, ids, times, qualifiers, reported, samples, began)

    def _read_tags(self, inputs: list[str], sampled: Ints) -> _Found:
        tags, values = self.tags, self.readings.numbers.copy()
        moments = len(np.unique(self.keys)) if len(sampled) else 0
        dressed = self.readings.at  # the rows that have more than a plain number
        if self.units and any(self.units.distinct):
            dressed = np.append(
                dressed, np.array(list(map(bool, self.units.distinct)))[self.units.codes].nonzero()
            )
        names, kept = list(self.names), set(inputs)
        plain = tags.plain - {names[series] for series in np.unique(self.series[dressed]) if series >= 0}
        for key in sorted(kept - plain, key=natural):
            if (own := self._read_tag(key, sampled, moments)) is None:
                kept.remove(key)
            else:
                values[self.rows[key]] = own
        keys = [*tags.places, *sorted(kept - tags.places.keys())]
        places = {key: place for place, key in enumerate(keys) if key in kept}
        tag_of_row = np.array([*(places.get(key, -1) for key in names), -1])[self.series]
        rows = np.lexsort((self.keys, tag_of_row))[np.count_nonzero(tag_of_row < 0) :]
        tag, times, values, lines = tag_of_row[rows], self.keys[rows], values[rows], self.lines[rows]
        used = np.array([key in plain or tags.uses(key) for key in keys], bool)[tag]
        distinct = np.ones(len(rows), bool)
        distinct[1:] = (tag[1:] != tag[:-1]) | (times[1:] != times[:-1])
        if not distinct.all():
            differs = used & ~equal(values, values[distinct][distinct.cumsum() - 1])
            for place in np.unique(tag[differs]).tolist():
                reason = "An earlier row has another value for this tag and time."
                self.parsing.reject(lines[differs & (tag == place)], self.names[keys[place]], reason)
        readings = Readings(tag[distinct], times[distinct], values[distinct])
        return _Found(keys, readings, lines[distinct], used[distinct])

    def _read_tag(self, key: str, sampled: Ints, moments: int) -> Floats | None:
        """The values in its rows; None if they are of no use."""
        rows, lab = self.rows[key], None
        column, times = self.readings.take(rows), self.keys[rows]
        order = np.argsort(times, kind="stable")
        if len(sampled) and key not in self.tags.places and 2 * len(np.unique(sampled)) <= moments + 1:
            lab = lab_result(
                column.numbers[order], column.filled()[order], np.isin(times[order], sampled), moments
            )
        units = self._units_in_turn(rows[order])
        values = self.tags.read(key, self.names[key], units[0][0] if units else None, column, times, lab)
        for unit, time in units[1:]:
            self.tags.note_unit(key, unit, time)
        if values is None and lab is None and self.tags.uses(key):
            return np.full(len(rows), np.nan)
        return values

    def _units_in_turn(self, rows: Ints) -> list[tuple[str, int]]:
        """Each unit that these rows change to, with the time. They must be in time order."""
        if not self.units or not any(self.units.distinct):
            return []
        rows = rows[
            np.array([bool(unit) for unit in self.units.distinct], dtype=bool)[self.units.codes[rows]]
        ]
        changes = rows[np.diff(self.units.codes[rows], prepend=-1) != 0][:100]
        return [(self.units.distinct[self.units.codes[row]], int(self.keys[row])) for row in changes]

    def _as_one_poll(self, found: _Found) -> Readings:
        """Present values, each with the time of its last change, are one row at the latest of those times."""
        tags, times, _ = readings = found.readings
        counts, moments = np.bincount(tags, minlength=len(found.keys)), times[found.used]
        if not len(moments) or (counts[tags[found.used]] > 1).any():
            return readings
        if (spread := moments.max() - moments.min()) == 0 and found.used.all():
            return readings
        own = [place for key, place in self.tags.places.items() if self.tags.uses(key)]
        whole = self.parsing.expect == "rows" and len(own) >= 3 and counts[own].all()
        if self.table.current or (whole and spread <= microseconds(self.parsing.settings.hold)):
            return readings._replace(times=np.where(counts[tags] == 1, moments.max(), times))
        return readings

    def _polls(self, times: Ints) -> Polls | None:
        """Telegraf polls, and so does whoever sends one time's readings after another."""
        if self.parsing.settings.on_change or not len(times) or not (self.table.polled or not np.ptp(times)):
            return None
        times, counts = np.unique(times, return_counts=True)
        earlier = {reading.time for reading in self.parsing.held.values()}
        return Polls(np.array(sorted({*times.tolist(), *earlier})), times[counts > 1])

    def _rows(self, found: _Found) -> NewRows:
        parsing, keys = self.parsing, list(self.tags.places)
        step = microseconds(parsing.settings.interval) if parsing.settings.interval else 0
        readings = self._as_one_poll(found)
        moments = readings.times[found.used]
        polls = self._polls(moments)
        times, places = np.unique(-(-moments // step) * step if step else moments, return_inverse=True)
        lines = np.full(len(times), np.iinfo(np.int64).max)
        np.minimum.at(lines, places, found.lines[found.used])
        enforce_shape(len(times), len(keys))

        stored = readings.tags.searchsorted(len(keys))
        tags, sent = readings.tags[:stored], readings.times[:stored]
        before = np.array(
            [last.time if (last := parsing.held.get(key)) else NO_TIME for key in keys], np.int64
        )
        first_news = np.full(len(keys), np.iinfo(np.int64).max)
        later = sent > before[tags]
        np.minimum.at(first_news, tags[later], sent[later])
        x = hold(parsing, keys, Readings(tags, sent, readings.values[:stored]), times, polls)
        at = times.searchsorted(sent)  # the first row that shows each reading
        at, tags, sent = (each[at < len(times)] for each in (at, tags, sent))
        stated = np.zeros(x.shape, dtype=bool)
        shown = times[at] - sent <= max(step, microseconds(parsing.settings.hold))
        stated[at[shown], tags[shown]] = True
        return NewRows(
            x, None, times, lines, partial=True, stated=stated, advances=times[:, None] >= first_news
        )
