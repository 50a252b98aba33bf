"""Settings that say how a sensor's tables are read."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationInfo, field_validator, model_validator

from adaptsense.core.settings.base import Settings
from adaptsense.core.settings.duration import Duration

_Ranges = dict[str, tuple[float, float]]


@lru_cache(maxsize=8192)
def name_key(name: str) -> str:
    """What two spellings of one column name share: letter case, spaces and underscores do not matter."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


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


@dataclass(frozen=True)
class Comparison:
    column: str
    operator: str
    value: float | str


@lru_cache(maxsize=256)
def comparisons(condition: str) -> tuple[Comparison, ...]:
    """The parts of a condition such as `feed > 5 and mode = Auto`. Raises ValueError if it is none."""
    parts = []
    for part in re.findall(r"(?is)(.+?[<>=].+?)(?:\sand\s|\Z)", condition) or [condition]:
        match = re.fullmatch(r"([^<>=!]+)(<=|>=|==|!=|<|>|=)([^<>=]+)", part.strip())
        if not match:
            raise ValueError(f"{part!r} is no comparison such as 'feed > 5'; join several with 'and'")
        column, operator, text = (group.strip().strip("'\"") for group in match.groups())
        value: float | str = float(text) if re.fullmatch(r"[+-]?\d*\.?\d+([eE][+-]?\d+)?", text) else text
        if isinstance(value, str) and operator[0] in "<>":
            raise ValueError(f"{operator} needs a number such as 5.5, not {text!r}")
        parts.append(Comparison(column, "=" if operator == "==" else operator, value))
    return tuple(parts)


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


class ReadingSettings(Settings):
    targets: list[str] = Field(min_length=1, max_length=20)
    """The columns to predict."""
    task: Literal["classify", "regress"] | None = None
    """By default `regress` for numeric targets and `classify` for text."""
    limits: _Ranges = Field(default_factory=dict)
    """By target, the values below and above which its state is `low` and `high`."""
    time: str | None = None
    """The time column. By default, the one whose name or cells show that it holds times."""
    id: str = "id"
    """The column that identifies rows."""
    tags: list[str] | None = Field(None, max_length=2000)
    """The input columns. By default, every suitable column."""
    ignore: list[str] = Field(default_factory=list, max_length=2000)
    """Columns to leave out."""
    categorical: list[str] = Field(default_factory=list, max_length=2000)
    """Tags whose cells are categories even where they look like numbers."""
    missing: list[str | float] = Field(default_factory=list, max_length=100)
    """Sentinels that mean no reading, such as -9999."""
    declared: dict[str, float] = Field(default_factory=dict, max_length=100)
    """The number that a text stands for, such as {"BDL": 0.05}."""
    plausible: _Ranges = Field(default_factory=dict, max_length=2000)
    """Lowest and highest believable value, by target or tag."""
    units: dict[str, str] = Field(default_factory=dict, max_length=2000)
    """The unit of a target or tag. By default, the first one that a table gives."""
    running: str | None = Field(None, max_length=500)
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

    @field_validator("limits", "plausible")
    @classmethod
    def _spelled_like_targets(cls, ranges: _Ranges, info: ValidationInfo) -> _Ranges:
        spellings = {name_key(target): target for target in info.data.get("targets", ())}
        return {spellings.get(name_key(name), name): bounds for name, bounds in ranges.items()}

    @field_validator("zone")
    @classmethod
    def _zone_exists(cls, zone: str) -> str:
        zone_of(zone)
        return zone

    @field_validator("running")
    @classmethod
    def _condition_parses(cls, condition: str | None) -> str | None:
        if condition is not None:
            comparisons(condition)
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
        for role, names in named.items():
            for name in names:
                key = name_key(name)
                if not key or not name.isprintable():
                    raise ValueError(f"{name!r} in {role} is no column name")
                if key in roles:
                    raise ValueError(f"{name!r} is named twice: in {roles[key]} and in {role}")
                roles[key] = role
        for name in self.ignore:
            if name_key(name) in roles:
                raise ValueError(f"{name!r} is named both in {roles[name_key(name)]} and in ignore")
        for part in comparisons(self.running) if self.running else ():
            if roles.get(name_key(part.column), "tags") != "tags":
                raise ValueError(f"running must compare tags, and {part.column!r} is none")
        for name, (low, high) in self.plausible.items():
            if low > high:
                raise ValueError(f"the plausible range of {name!r} must be given low first, then high")
        return self
