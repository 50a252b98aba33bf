"""Settings that say how a sensor's tables are read, and how readings become what models see."""

import re
from collections.abc import Sequence
from datetime import timedelta, timezone, tzinfo
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationInfo, field_validator, model_validator

from adaptsense.domain.expressions import MAX_CHARACTERS, compared_names, parse_formula
from adaptsense.domain.grades import grade_key
from adaptsense.domain.names import NUMBER, name_key, word_key
from adaptsense.domain.outputs import Ends, Limits
from adaptsense.domain.settings.base import Settings, else_refused
from adaptsense.domain.settings.duration import Duration
from adaptsense.domain.settings.periods import Exclusion, Period, Rescaling
from adaptsense.domain.settings.sampling import Analyser

_Ranges = dict[str, tuple[float, float]]
_Limits = dict[str, Ends]
_Code = Annotated[str | float, else_refused("give a number or a text")]
_Grade = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1, max_length=256)]


@lru_cache(maxsize=64)
def zone_of(text: str) -> tzinfo:
    """The zone with this name or fixed offset. Raises ValueError for any other text."""
    match = re.fullmatch(r"(?:UTC|GMT)?(?:([+-])(\d\d?)(?::?([0-5]\d))?)?|Z", text.strip().upper())
    try:
        if not match:
            return ZoneInfo(text.strip())
        offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f"{text!r} is neither a zone such as Europe/Berlin nor an offset like +01:00"
        ) from None


class LongColumns(Settings):
    """The columns of a long table, where their names are not the usual ones."""

    name: str | None = None
    """The column that names the tag or analyte."""
    value: str | None = None
    """The column of readings or results."""
    quality: str | None = None
    """The column of quality codes."""
    unit: str | None = None
    """The column of units."""
    status: str | None = None
    """The column of the lab results' statuses."""
    point: str | None = None
    """The column of sample points."""
    sample: str | None = None
    """The column of the lab's sample ids."""


class FileOptions(Settings):
    """How one table is read, in place of the sensor's settings of the same names."""

    zone: str | None = Field(None, max_length=64)
    day_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = Field(None, max_length=32)
    sheet: str | None = Field(None, max_length=256)
    time: str | None = Field(None, max_length=256)
    lab: bool | None = None
    """Whether the table is the lab's, and so makes no rows. By default, as its columns and times show."""

    def over(self, settings: "ReadingSettings") -> "ReadingSettings":
        if not (given := self.model_dump(exclude_none=True, include={*FileOptions.model_fields} - {"lab"})):
            return settings
        return ReadingSettings.model_validate(
            settings.model_dump(include=set(ReadingSettings.model_fields)) | given
        )


class ReadingSettings(Settings):
    targets: list[str] = Field(min_length=1, max_length=20)
    """The columns to predict."""
    task: Literal["classify", "regress"] | None = None
    """By default `regress` for numeric targets and `classify` for text."""
    limits: _Limits = Field(default_factory=dict)
    """By target, the values below and above which its state is `low` and `high`. One of them may be null."""
    grade: str | None = Field(None, min_length=1, max_length=256)
    """The tag that names the grade being made. Its cells are categories even where they are numbers."""
    grade_limits: dict[_Grade, _Limits] = Field(default_factory=dict, max_length=1000)
    """By grade and target, the limits that hold in place of `limits`."""
    time: str | None = None
    """The time column. By default, the one whose name or cells show that it holds times."""
    id: str = "id"
    """The column that identifies rows."""
    lot: str | None = Field(None, max_length=256)
    """The column that names the lot, in a batch process."""
    tags: list[str] | None = Field(None, max_length=2000)
    """The input columns. By default, every suitable column."""
    ignore: list[str] = Field(default_factory=list, max_length=2000)
    """Columns to leave out."""
    categorical: list[str] = Field(default_factory=list, max_length=2000)
    """Tags whose cells are categories even where they look like numbers."""
    missing: list[_Code] = Field(default_factory=list, max_length=100)
    """Sentinels that mean no reading, such as -9999."""
    declared: dict[str, float] = Field(default_factory=dict, max_length=100)
    """The number that a text stands for, such as {"BDL": 0.05}."""
    plausible: _Ranges = Field(default_factory=dict, max_length=2000)
    """Lowest and highest believable value, by target or tag."""
    units: dict[str, str] = Field(default_factory=dict, max_length=2000)
    """The unit of a target or tag. By default, the first one that a table gives."""
    running: str | None = Field(None, max_length=MAX_CHARACTERS)
    """When the plant is running, such as `feed > 5 and mode = Auto`. Other rows are never trained on."""
    zone: str = Field("UTC", max_length=64)
    """Zone of times that have no offset: a name such as Europe/Berlin, or a fixed offset such as +01:00."""
    day_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order in dates such as 3/2/26. By default, the one that the column's dates allow."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default, the one that the table's numbers show."""
    encoding: str | None = Field(None, max_length=32)
    """The encoding of text files that are neither Unicode nor Windows-1252, such as cp1251."""
    sheet: str | None = None
    """The worksheet to read. By default, the one that has the sensor's columns."""
    long: LongColumns = LongColumns()
    sample_points: dict[str, str] = Field(default_factory=dict, max_length=100)
    """By target, the sample point whose results count, where the lab reports several."""
    analysers: dict[str, Analyser] = Field(default_factory=dict, max_length=20)
    """By target, the instrument that measures it too: often, late, and less truly than the lab."""
    retracted: list[str] = Field(default_factory=list, max_length=100)
    """Further statuses by which the lab takes a result back."""
    quality: Literal["opc-ua", "opc-da", "ip21", "aveva"] | None = None
    """What numeric quality codes mean."""
    hold: Duration = timedelta(hours=1)
    """How long a tag's last good value stands in for a reading, in long data."""
    interval: Duration | None = None
    """The spacing of rows made from long data. By default, every time with a reading makes a row."""
    on_change: bool = False
    """Whether an empty cell of a wide table means that the tag is unchanged, so that its value is held."""
    staircase: bool | None = None
    """Whether targets repeat their last lab result, so that each step is one label. By default, detected."""
    critical: list[str] = Field(default_factory=list, max_length=2000)
    """Tags without which a prediction is bad, whatever their weight in the model."""
    aliases: dict[str, str] = Field(default_factory=dict, max_length=2000)
    """By a column's new name, the tag that it is."""
    rescale: list[Rescaling] = Field(default_factory=list, max_length=1000)
    """Corrections of a tag's readings over a period, as after a change of range or unit."""
    exclude: list[Exclusion] = Field(default_factory=list, max_length=1000)
    """Periods that models do not see."""
    formulas: dict[str, Annotated[str, Field(max_length=MAX_CHARACTERS)]] = Field(
        default_factory=dict, max_length=200
    )
    """Calculated tags by name, such as {"reflux_ratio": "FC102 / FC101"}."""

    @field_validator("rescale", "exclude")
    @classmethod
    def _periods_in_utc(cls, periods: list[Period], info: ValidationInfo) -> list[Period]:
        return [period.in_zone(zone_of(info.data.get("zone", "UTC"))) for period in periods]

    @field_validator("formulas")
    @classmethod
    def _formulas_parse(cls, formulas: dict[str, str]) -> dict[str, str]:
        inputs = {}
        for name, text in formulas.items():
            try:
                inputs[name_key(name)] = set(map(name_key, parse_formula(text).words))
            except ValueError as error:
                raise ValueError(f"{name!r} cannot be calculated: {error}") from None
        try:
            TopologicalSorter(inputs).prepare()
        except CycleError as error:
            raise ValueError(f"{error.args[1][0]!r} is calculated from itself") from None
        return formulas

    @field_validator("analysers", "limits", "plausible")
    @classmethod
    def _spelled_like_targets(cls, by_name: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        spellings = {name_key(target): target for target in info.data.get("targets", ())}
        return {spellings.get(name_key(name), name): value for name, value in by_name.items()}

    @field_validator("grade_limits")
    @classmethod
    def _grades_differ(cls, by_grade: dict[str, _Limits], info: ValidationInfo) -> dict[str, _Limits]:
        given = {grade: cls._spelled_like_targets(own, info) for grade, own in by_grade.items() if own}
        spellings: dict[str, str] = {}
        for grade in given:
            if (first := spellings.setdefault(grade_key(grade), grade)) != grade:
                raise ValueError(f"{first!r} and {grade!r} are the same grade")
        return given

    @field_validator("zone")
    @classmethod
    def _zone_exists(cls, zone: str) -> str:
        zone_of(zone)
        return zone

    @field_validator("running")
    @classmethod
    def _condition_parses(cls, condition: str | None) -> str | None:
        if condition is not None and not compared_names(condition):
            parse_formula(condition)
        return condition

    @field_validator("encoding")
    @classmethod
    def _encoding_exists(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "ascii")
        except LookupError:
            raise ValueError(f"{encoding!r} is no text encoding; try one such as cp1251") from None
        return encoding

    @model_validator(mode="after")
    def _columns_have_one_role(self) -> Self:
        roles: dict[str, str] = {}
        named = {"targets": self.targets, "tags": self.tags or [], "time": [self.time] if self.time else []}
        named["lot"] = [] if self.lot is None else [self.lot]
        if self.lot is not None:  # it is never a tag, so a list of tags may go on naming it
            named["tags"] = [name for name in named["tags"] if name_key(name) != name_key(self.lot)]
            if name_key(self.lot) == name_key(self.id):
                raise ValueError(
                    f"{self.lot!r} identifies rows, so it cannot name the lot; set `id` to another name"
                )
        for role, names in named.items():
            for name in names:
                key = name_key(name)
                if not key or not name.isprintable():
                    raise ValueError(f"{name!r} in {role} is no column name")
                if key in roles:
                    raise ValueError(f"{name!r} is named twice: in {roles[key]} and in {role}")
                roles[key] = role
        for target, analyser in self.analysers.items():
            if target not in self.targets or self.task == "classify":
                raise ValueError(f"analysers name {target!r}, which is not a target whose value is predicted")
            if roles.get(name_key(analyser.tag), "tags") != "tags":
                raise ValueError(f"the analyser of {target!r} must be a tag, and {analyser.tag!r} is none")
        for name in self.ignore:
            if roles.get(name_key(name), "lot") != "lot":
                raise ValueError(f"{name!r} is named both in {roles[name_key(name)]} and in ignore")
        for name in compared_names(self.running or ""):
            if roles.get(name_key(name), "tags") not in ("tags", "lot"):
                raise ValueError(f"running must compare tags, and {name!r} is none")
        self._check_new_names({key: role for key, role in roles.items() if role not in ("tags", "lot")})
        for name, (low, high) in self.plausible.items():
            if low > high:
                raise ValueError(f"the plausible range of {name!r} must be given low first, then high")
        return self

    @model_validator(mode="after")
    def _grade_is_a_column(self) -> Self:
        if self.grade is None:
            if self.grade_limits:
                raise ValueError(
                    "grade_limits need `grade`, the tag that names the grade; give both or neither"
                )
            return self
        if not name_key(self.grade) or not self.grade.isprintable():
            raise ValueError(f"{self.grade!r} in grade is no column name")
        others: dict[str, Sequence[str | None]] = {
            "targets": self.targets,
            "ignore": self.ignore,
            "time": [self.time],
            "lot": [self.lot],
        }
        others["analysers"] = [analyser.tag for analyser in self.analysers.values()]
        for role, names in (others | {"id": [self.id], "formulas": [*self.formulas]}).items():
            if name_key(self.grade) in (name_key(name) for name in names if name):
                raise ValueError(f"{self.grade!r} is named twice: in {role} and in grade")
        if tags := [tag for alias, tag in self.aliases.items() if name_key(alias) == name_key(self.grade)]:
            raise ValueError(f"grade must name a tag by its first name, which is {tags[0]!r}")
        return self

    def limits_of(self, target: str) -> Limits | None:
        by_grade = {
            grade_key(grade): own[target] for grade, own in self.grade_limits.items() if target in own
        }
        return Limits(self.limits.get(target), by_grade) if by_grade or target in self.limits else None

    @property
    def specification(self) -> tuple[object, ...]:
        """All that decides which state a value has."""
        return self.limits, self.grade_limits, self.grade if self.grade_limits else None

    def _check_new_names(self, roles: dict[str, str]) -> None:
        """An alias or a calculated tag needs a name that nothing else has."""
        for role, names in (("aliases", self.aliases), ("formulas", self.formulas)):
            for name in names:
                if not name_key(name) or not name.isprintable() or len(name) > 256:
                    raise ValueError(f"{name[:60]!r} in {role} is no column name")
                if name_key(name) in roles:
                    raise ValueError(f"{name!r} is named twice: in {roles[name_key(name)]} and in {role}")
                roles[name_key(name)] = role
        for alias, tag in self.aliases.items():
            if not name_key(tag) or name_key(tag) in roles:
                raise ValueError(
                    f"the alias {alias!r} must name a tag by its first name, and {tag!r} is none"
                )

    @property
    def sentinels(self) -> frozenset[float]:
        """The numbers among `missing`, in whichever way they were spelled."""
        texts = (re.sub(r"[ ']|,(?=\d{3}\b)", "", str(value)).replace(",", ".") for value in self.missing)
        return frozenset(float(text) for text in texts if NUMBER.fullmatch(text))

    @property
    def sentinel_words(self) -> frozenset[str]:
        """The keys of the categories and states that `missing` names."""
        return frozenset(
            [*(word_key(str(value)) for value in self.missing), *map("{:.15g}".format, self.sentinels)]
        )
