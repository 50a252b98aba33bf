"""The sensor's stored columns, as one table extends them."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from adaptsense.domain.data import ALWAYS, Floats, Ints
from adaptsense.domain.names import name_key, split_unit
from adaptsense.domain.schema import StoredTag
from adaptsense.domain.upload import NewRows
from adaptsense.tables.ingest.columns.kinds import (
    LAB_RESULT,
    LOT_NAME,
    encode_words,
    evidence,
    mostly_numbers,
    numbers_of,
    same_unit,
    unit_in_cells,
    why_no_reading,
    with_grades,
)
from adaptsense.tables.ingest.columns.names import is_unit
from adaptsense.tables.ingest.limits import MAX_CATEGORIES, MAX_LOTS, MAX_TAGS, enforce
from adaptsense.tables.ingest.table import Parsing
from adaptsense.tables.ingest.values.cells import Kind, parse
from adaptsense.tables.ingest.values.scan import Column
from adaptsense.tables.view.roles import AS_TEXT, Roles

_UNIT_CHANGES = 20  # that are remembered


class Tags:
    """A column that the settings leave out is stored all the same, since they may change.

    Such a spare column never makes a row, a rejection or a note.
    """

    def __init__(self, parsing: Parsing, nominal: frozenset[str]) -> None:
        settings = parsing.settings
        self._parsing, self._roles = parsing, Roles(settings)
        self.all = list(parsing.schema.columns)
        self.places = dict(parsing.by_header("places", None, self._places))
        self.plausible = {name_key(name): bounds for name, bounds in settings.plausible.items()}
        self._targets = set(map(name_key, settings.targets))
        self._former_targets = set(map(name_key, parsing.schema.targets)) - self._targets
        self._spellings = {name_key(name): name for name in settings.tags or ()}
        self._nominal = set(map(name_key, (*settings.categorical, *nominal)))
        if self._roles.lot:
            self._nominal |= {
                self._roles.lot,
                *(k for k in map(name_key, settings.aliases) if self.names_lot(k)),
            }
        if grade := self._roles.grade:
            stored = self.all[self.places[grade]] if grade in self.places else None
            if stored is None or stored.categorical:  # a column that was stored as numbers stays so
                aliases = (key for key in map(name_key, settings.aliases) if self._names_grade(key))
                self._nominal |= {grade, *aliases}
        self._units = {name_key(name): unit for name, unit in settings.units.items()}

    def _places(self) -> dict[str, int]:
        return {name_key(tag.name): place for place, tag in enumerate(self.all)}

    def _names_grade(self, key: str) -> bool:
        return self._roles.tag_of(key) == self._roles.grade

    def _left_out(self, key: str) -> str | None:
        if key in self.places:
            return self.all[self.places[key]].left_out
        return "it was a target" if key in self._former_targets else self._parsing.habits.unreadable.get(key)

    def uses(self, key: str) -> bool:
        """Whether models see the column, or will once it has readings."""
        return self._roles.is_used(key, self._left_out(key))

    def names_lot(self, key: str) -> bool:
        return self._roles.tag_of(key) == self._roles.lot

    def is_lab_result(self, key: str) -> bool:
        """Whether a column that stands beside tags holds another analyte's results."""
        return self._left_out(key) == LAB_RESULT or (key in self._former_targets and key not in self.places)

    def stores(self, key: str, name: str) -> bool:
        """Whether a column's readings are worth reading. Records why it is no tag."""
        if key not in self._targets and (why := self._roles.why_no_tag(key, self._left_out(key))):
            aside = self.uses(key) and not self.names_lot(key)
            self._parsing.left_out[name] = "only `running` or a formula uses it" if aside else why
        if key in self.places or self.uses(key):
            return True
        return key not in self._targets and not self._left_out(key) and len(self.all) < MAX_TAGS

    def note_absent(self, keys: Container[str]) -> None:
        """Names in the settings that the sensor's first table lacks, which may be misspelt."""
        parsing, settings = self._parsing, self._parsing.settings
        if parsing.expect != "both" or parsing.schema.columns:
            return
        others = {*map(name_key, (*parsing.roles, *parsing.left_out, *settings.formulas)), *self._targets}
        for setting in ("tags", "ignore", "categorical", "plausible"):
            for name in getattr(settings, setting) or ():
                if name_key(name) not in keys and name_key(name) not in others:
                    parsing.note(f"`{setting}` names {name!r}, which is not in the table.")

    def lack_some(self, keys: Sequence[str]) -> bool:
        """Whether the sensor has tags that are not among these columns."""
        own = {self._roles.tag_of(key) for key in self.places if self.uses(key)}
        return not own.issubset(map(self._roles.tag_of, keys))

    def may_be_strange(self, *, has_targets: bool) -> bool:
        """Whether the table makes rows even if it has none of the sensor's tags."""
        parsing = self._parsing
        further = parsing.options.lab is False or (parsing.earlier.history and not has_targets)
        return further and parsing.expect == "both"

    def are_strange(self, keys: Sequence[str]) -> bool:
        """Whether the sensor has tags, and none of them is among these columns."""
        fed = {self._roles.tag_of(key) for key in keys}
        if any(key in self.places and self.uses(key) for key in keys):
            return False
        own = {self._roles.tag_of(key) for key in self.places if self.uses(key)}
        return bool(own) and own.isdisjoint(fed)

    @property
    def plain(self) -> set[str]:
        """The keys of the tags in use whose numbers `read` would leave as they are, and say nothing about."""

        def is_plain(key: str, tag: StoredTag) -> bool:
            special = (
                tag.categorical or tag.left_out or tag.unit_changes or (key in self._units and not tag.unit)
            )
            return (
                self.uses(key)
                and not (special or self._names_grade(key))
                and self._roles.tag_of(key) not in self.plausible
            )

        stored = ((name_key(tag.name), tag) for tag in self._parsing.schema.columns)
        return self._parsing.by_header(
            "plain tags", None, lambda: {key for key, tag in stored if is_plain(key, tag)}
        )

    def no_rows(self) -> NewRows:
        return NewRows(np.empty((0, len(self.all))), None, None, np.empty(0, np.int64))

    def read(
        self, key: str, name: str, unit: str | None, column: Column, times: Ints | None, lab: bool | None
    ) -> Floats | None:
        """The column's readings as they came, or None if it is not stored, or not yet. Extends `all`.

        `lab` says that it looks like a lab result: True if surely, False if on few labels, None if not.
        """
        with self._parsing.quietly(not self.uses(key)):
            tag = self.all[self.places[key]] if key in self.places else None
            if tag is None or (tag.categories and self._was_fault(key, tag, column)):
                tag = self._new(key, name, column, lab)
            if tag is None:
                if name not in self._parsing.left_out:
                    self._count_bad(name, column, np.full(len(column.numbers), np.nan))
                    self._parsing.leave_out(name, "it has no readings yet")
                return None
            tag, values = self._values(self._with_unit(key, tag, unit, times), column.as_sent(), times)
            if self._names_grade(key) and not tag.categorical:
                tag = with_grades(tag, values if times is None else values[times.argsort(kind="stable")])
            self._count_bad(tag.name, column, values)
            self._count_implausible(key, tag, values)
            return values if self._keep(key, tag) else None

    def note_unit(self, key: str, unit: str, time: int) -> None:
        """For long data, whose unit may change within one table."""
        if key in self.places:
            with self._parsing.quietly(not self.uses(key)):
                self.all[self.places[key]] = self._with_unit(
                    key, self.all[self.places[key]], unit, np.array([time])
                )

    def _with_unit(self, key: str, tag: StoredTag, unit: str | None, times: Ints | None) -> StoredTag:
        """Readings are never converted. The checks take a change of unit as a reason for doubt."""
        parsing, written = self._parsing, split_unit(tag.name)[1]
        own = tag.unit or (written if is_unit(written) else None)
        if own is None:
            return replace(tag, unit=self._units.get(key, unit))
        tag = replace(tag, unit=tag.unit or self._units.get(key))
        if not (unit := unit or (written if tag.unit_changes and is_unit(written) else None)):
            return tag
        if not same_unit(own, unit):
            parsing.note(
                f"{tag.name!r} comes in {unit!r} here, but its unit is {own!r}. `rescale` converts it."
            )
        time = (
            int(times.min())
            if times is not None and len(times)
            else parsing.clock.rows
            if parsing.clock
            else 0
        )
        since, latest = tag.unit_changes[-1] if tag.unit_changes else (ALWAYS[0], own)
        if time > since and not same_unit(latest, unit):
            return replace(tag, unit_changes=(*tag.unit_changes[1 - _UNIT_CHANGES :], (time, unit)))
        return tag

    def _values(self, tag: StoredTag, column: Column, times: Ints | None) -> tuple[StoredTag, Floats]:
        if tag.categories is not None:
            categories, key = list(tag.categories), name_key(tag.name)
            # Also where `lot` may be set later, or set again: a name that is not stored is lost for good.
            lots = self.names_lot(key) or LOT_NAME.fullmatch(key) or len(categories) > MAX_CATEGORIES
            values = encode_words(column, categories, times, MAX_LOTS if lots else MAX_CATEGORIES)
            return replace(tag, categories=tuple(categories)), values
        values = column.numbers.copy()
        if column.texts:
            written = split_unit(tag.name)[1]
            unit = tag.unit or (
                written if is_unit(written) else unit_in_cells(self._parsing, tag.name, column)
            )
            if unit and name_key(tag.name) not in self.places and not is_unit(written):
                tag = replace(tag, unit=unit)  # so that 990 W does not follow 1.2 kW in a later table
            values[column.at] = numbers_of(column, unit)[column.codes]
            tag = replace(tag, truths=tag.truths or any(cell.kind is Kind.TRUTH for cell in column.cells))
        return tag, values

    def _keep(self, key: str, tag: StoredTag) -> bool:
        if key in self.places:
            self.all[self.places[key]] = tag
            return True
        used = self._roles.is_used(key, tag.left_out)
        if len(self.all) >= MAX_TAGS:
            if not used:
                return False
            cure = "Name the ones that matter in the setting `tags`."
            enforce(sum(map(self.uses, self.places)) + 1, MAX_TAGS, "tags", cure)
        self.places[key] = len(self.all)
        self.all.append(tag)
        if used and self._parsing.schema.columns and self._roles.tag_of(key) == key:
            self._parsing.note(f"{tag.name!r} is a new tag.")
        return True

    def _count_bad(self, name: str, column: Column, values: Floats) -> None:
        if column.texts:
            sentinels = np.array([cell.sentinel is not None for cell in column.cells])
            bad = np.isnan(values[column.at]) | sentinels[column.codes]
            counts = np.bincount(column.codes[bad], minlength=len(column.texts))
            for code in np.flatnonzero(counts).tolist():
                if column.cells[code].kind is not Kind.BLANK:
                    self._parsing.count_bad(name, column.texts[code], int(counts[code]))

    def _count_implausible(self, key: str, tag: StoredTag, values: Floats) -> None:
        """The range holds for rescaled readings, so a rescaled tag's raw ones say nothing."""
        settings, key = self._parsing.settings, self._roles.tag_of(key)
        rescaled = (self._roles.tag_of(name_key(rescaling.tag)) for rescaling in settings.rescale)
        if key in self.plausible and not tag.categorical and key not in rescaled:
            low, high = self.plausible[key]
            outside = ((values < low) | (values > high)) & ~np.isin(values, list(settings.sentinels))
            if outside.any():
                self._parsing.count_bad(tag.name, "outside the plausible range", int(outside.sum()))

    def _was_fault(self, key: str, tag: StoredTag, column: Column) -> bool:
        """Whether a tag's few words so far were an instrument's faults, as its first numbers now show.

        Stored rows hold their codes, so that tag stays under another name, and a numeric one takes over.
        """
        words = tag.categories or ()
        if key in self._nominal or len(words) > 3 or any(parse(word).kind is Kind.NUMBER for word in words):
            return False
        numbers, count = evidence(column)
        if not ((numbers % 1).any() or (len(words) == 1 and len(numbers) > count)):
            return False
        retired = replace(tag, name=tag.name + AS_TEXT)
        if name_key(retired.name) in self.places:
            return False
        self.all[self.places[key]] = retired
        self.places = self._places()
        self._parsing.held.pop(key, None)
        return True

    def _new(self, key: str, name: str, column: Column, lab: bool | None) -> StoredTag | None:
        numbers, words = evidence(column)
        name = self._spellings.get(key, name if name_key(name) == key else split_unit(name)[0])
        if key in self._nominal:
            return StoredTag(name, ())
        if not len(numbers) and not words:
            return None
        tag = StoredTag(name, None if mostly_numbers(numbers, words) else ())
        why, sure = (LAB_RESULT, lab) if lab is not None else why_no_reading(key, column, numbers, words)
        if why is None or self._roles.is_named(key):
            return replace(tag, left_out=why) if sure else tag
        self._parsing.leave_out(name, f"{why}. Name it in `tags` to use it")
        if sure and (lab or not tag.categorical):
            return replace(tag, left_out=why)
        if sure:
            self._parsing.habits.unreadable[key] = why
        return None
