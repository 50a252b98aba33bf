"""Frozen values to JSON columns and back, and NULLs to blanks."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter

from adaptsense.domain.data import Json, Values
from adaptsense.online.metrics import ServedTally, Tally
from adaptsense.quality.lab import LabState
from adaptsense.support.packing import plain

T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def dump(value: Any, *, sparse: bool = False) -> Any:
    """`sparse` leaves out the fields that have their default."""
    return _adapter(type(value)).dump_python(
        value, mode="json", exclude_defaults=sparse, fallback=plain, warnings=False
    )


def load(kind: type[T], stored: Any) -> T:
    """None gives the kind's empty value."""
    return _adapter(kind).validate_python(stored or {})


def parse(kind: type[T], text: str) -> T:
    return _adapter(kind).validate_json(text)


def dump_served(tally: ServedTally) -> Json:
    """Flat, so that it extends the plain tally that releases up to 0.2.0 stored."""
    return {**dump(tally.served), "last_value": dump(tally.last_value)}


def load_served(stored: Json | None) -> ServedTally:
    return ServedTally(load(Tally, stored), load(Tally, (stored or {}).get("last_value")))


def lab_of(stored: Any, output: str) -> LabState | None:
    return load(LabState, stored[output]) if stored and output in stored else None


def to_values(cells: Sequence[Any], *, numeric: bool) -> Values:
    return np.array(cells, dtype=float if numeric else object)


def to_cells(values: Values) -> list[Any]:
    """None for a blank."""
    return [None if cell != cell else cell for cell in values.tolist()]


def value_columns(cell: float | str | None) -> dict[str, Any]:
    return {"number": None, "text": cell} if isinstance(cell, str) else {"number": cell, "text": None}


def value_of(record: Any) -> float | str | None:
    return record.number if record.text is None else record.text
