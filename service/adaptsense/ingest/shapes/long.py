"""Tables with one reading or lab result in each row."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.core.data import Bools, Floats, Ints
from adaptsense.core.names import bare, listing, name_key
from adaptsense.core.problems import BadInput
from adaptsense.core.times import microseconds
from adaptsense.core.upload import LabResults, NewRows
from adaptsense.ingest.columns.kinds import lab_result
from adaptsense.ingest.columns.lab_results import (
    Results,
    other_analyte,
    read_results,
    unit_fits,
    without_repeats,
    wrong_unit,
)
from adaptsense.ingest.columns.layout import Layout
from adaptsense.ingest.columns.names import ANALYTES, PLACES, natural
from adaptsense.ingest.columns.samples import Samples
from adaptsense.ingest.columns.series import told_apart
from adaptsense.ingest.columns.staircases import steps_only
from adaptsense.ingest.columns.tags import Tags
from adaptsense.ingest.limits import MAX_COLUMNS, MAX_NAME_CHARACTERS, enforce, enforce_shape
from adaptsense.ingest.shapes.holding import Polls, hold
from adaptsense.ingest.table import Parsing, RawTable
from adaptsense.ingest.values.ids import read_ids
from adaptsense.ingest.values.quality_codes import good_quality, is_bad, is_code, without_bad
from adaptsense.ingest.values.repeats import equal
from adaptsense.ingest.values.scan import Scan, Texts
from adaptsense.ingest.values.time_parts import joined
from adaptsense.ingest.values.times import NO_TIME, further_times, read_times


@dataclass(frozen=True)
class _Series:
    """A tag's readings in time order, no two at one time."""

    times: Ints
    values: Floats
    lines: Ints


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
        if not layout.time and (identity is None or parsing.expect in ("rows", "corrections")):
            raise BadInput(
                f"Long data needs a time column. Set `time` to one of {listing(list(table.names))}."
            )
        texts = [column for role, column in layout.long.items() if role != "value"]
        texts += [column for column in (layout.reported, layout.began) if column is not None]
        places = {} if self.from_lab or parsing.expect == "labels" else _place_columns(parsing, table, layout)
        texts += [*layout.samples.values(), *places.values()]
        scan = Scan(
            parsing, table, [layout.long["value"]], [*texts, *(layout.time.values() or [identity or 0])]
        )
        self.lines, self.values = scan.lines, scan.column(0)
        self.units = scan.texts(layout.long["unit"]) if "unit" in layout.long else None
        self.names: dict[str, str] = {}  # by key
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
        if identity is None:
            self.keys = read_times(
                parsing, table, scan, layout.time, series, samples=self.from_lab or parsing.expect == "labels"
            )
            series[self.keys == NO_TIME] = -1
        else:
            ids, self.id_texts = read_ids(parsing, scan, identity, needed=True)
            self.keys = series if ids is None else ids
            series[self.keys < 0] = -1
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
        order = np.argsort(series, kind="stable")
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
        used = list(filter(tags.uses, inputs))
        # A sensor that long data already feeds may get its tags one request at a time.
        piecemeal = parsing.schema.held and not has_targets
        return inputs if used and (piecemeal or not tags.are_strange(used)) else []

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
        found = read_results(parsing, target, values, lines, times)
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
        began = None if self.began is None else self.began[rows[found.at]]
        return LabResults(found.values, lines, at, ids, times, qualifiers, reported, samples, began)

    def _read_tags(self, inputs: list[str], sampled: Ints) -> dict[str, _Series]:
        found = {}
        moments = len(np.unique(self.keys)) if len(sampled) else 0
        for key in sorted(inputs, key=natural):
            rows, name, lab = self.rows[key], self.names[key], None
            column, times = self.readings.take(rows), self.keys[rows]
            order = np.argsort(times, kind="stable")
            if len(sampled) and key not in self.tags.places and 2 * len(np.unique(sampled)) <= moments + 1:
                lab = lab_result(
                    column.numbers[order], column.filled()[order], np.isin(times[order], sampled), moments
                )
            units = self._units_in_turn(rows[order])
            values = self.tags.read(key, name, units[0][0] if units else None, column, times, lab)
            for unit, time in units[1:]:
                self.tags.note_unit(key, unit, time)
            if values is None and (lab is not None or not self.tags.uses(key)):
                continue
            values = np.full(len(rows), np.nan) if values is None else values[order]
            times, lines = times[order], self.lines[rows[order]]
            first = np.searchsorted(times, times)
            differs = ~equal(values, values[first])
            if self.tags.uses(key):
                reason = "An earlier row has another value for this tag and time."
                self.parsing.reject(lines[differs], name, reason)
            distinct = first == np.arange(len(first))
            found[key] = _Series(times[distinct], values[distinct], lines[distinct])
        return found

    def _units_in_turn(self, rows: Ints) -> list[tuple[str, int]]:
        """Each unit that these rows change to, with the time. They must be in time order."""
        if not self.units:
            return []
        rows = rows[
            np.array([bool(unit) for unit in self.units.distinct], dtype=bool)[self.units.codes[rows]]
        ]
        changes = rows[np.diff(self.units.codes[rows], prepend=-1) != 0][:100]
        return [(self.units.distinct[self.units.codes[row]], int(self.keys[row])) for row in changes]

    def _as_one_poll(self, found: dict[str, _Series]) -> dict[str, _Series]:
        """Present values, each with the time of its last change, are one row at the latest of those times."""
        own, used = (
            set(filter(self.tags.uses, self.tags.places)),
            [s.times for k, s in found.items() if self.tags.uses(k)],
        )
        whole = self.parsing.expect == "rows" and len(own) >= 3 and own <= found.keys()
        if not (self.table.current or whole) or {len(times) for times in used} != {1}:
            return found
        moments = np.concatenate(used)
        if not self.table.current and np.ptp(moments) > microseconds(self.parsing.settings.hold):
            return found
        return {
            key: replace(s, times=np.full(1, moments.max())) if len(s.times) == 1 else s
            for key, s in found.items()
        }

    def _polls(self, used: list[_Series]) -> Polls | None:
        """Telegraf polls, and so does whoever sends one time's readings after another."""
        times = np.concatenate([self.keys[:0], *(series.times for series in used)])
        if self.parsing.settings.on_change or not len(times) or not (self.table.polled or not np.ptp(times)):
            return None
        times, counts = np.unique(times, return_counts=True)
        earlier = np.array([reading.time for reading in self.parsing.held.values()], np.int64)
        return Polls(np.union1d(times, earlier), times[counts > 1])

    def _rows(self, found: dict[str, _Series]) -> NewRows:
        parsing, tags, none = self.parsing, self.tags, self.keys[:0]
        step = microseconds(parsing.settings.interval) if parsing.settings.interval else 0

        def row_times(times: Ints) -> Ints:
            return -(-times // step) * step if step else times

        found = self._as_one_poll(found)
        used = [series for key, series in found.items() if tags.uses(key)]
        polls = self._polls(used)
        times, places = np.unique(
            row_times(np.concatenate([none, *(series.times for series in used)])), return_inverse=True
        )
        lines = np.full(len(times), np.iinfo(np.int64).max)
        np.minimum.at(lines, places, np.concatenate([none, *(series.lines for series in used)]))
        enforce_shape(len(times), len(tags.all))
        x, stated = np.empty((len(times), len(tags.all))), np.zeros((len(times), len(tags.all)), dtype=bool)
        advances = np.zeros_like(stated)
        for key, place in tags.places.items():
            series = found.get(key) or _Series(none, np.empty(0), none)
            before = parsing.held.get(key)
            if len(later := series.times if before is None else series.times[series.times > before.time]):
                advances[:, place] = times >= later[0]
            x[:, place] = hold(parsing, key, series.times, series.values, times, polls)
            at = np.searchsorted(times, series.times)  # the first row that shows each reading
            at, sent = at[at < len(times)], series.times[at < len(times)]
            stated[at[times[at] - sent <= max(step, microseconds(parsing.settings.hold))], place] = True
        return NewRows(x, None, times, lines, partial=True, stated=stated, advances=advances)
