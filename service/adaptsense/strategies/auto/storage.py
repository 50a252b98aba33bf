"""Nested frozen values of arrays as a model's flat arrays, and back."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from adaptsense.core.problems import UnreadableModel

Value = TypeVar("Value")


def flatten(value: Any, name: str) -> dict[str, NDArray[Any]]:
    if not is_dataclass(value):
        return {name: np.array(value, order="C")}  # a copy, so that a view keeps no larger array alive
    return {
        key: array
        for field in fields(value)
        for key, array in flatten(getattr(value, field.name), f"{name}.{field.name}").items()
    }


def restore(kind: type[Value], arrays: Mapping[str, NDArray[Any]], name: str) -> Value:
    def part(inner: Any, key: str) -> Any:
        if isinstance(inner, type) and is_dataclass(inner):
            return inner(*(part(field.type, f"{key}.{field.name}") for field in fields(inner)))
        if key not in arrays:
            raise UnreadableModel(f"the model lacks its array {key}")
        return arrays[key]

    return part(kind, name)
