"""Nested frozen values of arrays as a model's flat arrays, and back."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from adaptsense.core.problems import UnreadableModel

Value = TypeVar("Value")


def flatten(value: Any, name: str) -> dict[str, NDArray[Any]]:
    if isinstance(value, tuple):
        parts = {"length": len(value)} | {str(place): item for place, item in enumerate(value)}
    elif is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
    else:
        return {name: np.array(value, order="C")}  # a copy, so that a view keeps no larger array alive
    return {
        key: array for inner, part in parts.items() for key, array in flatten(part, f"{name}.{inner}").items()
    }


def restore(kind: type[Value], arrays: Mapping[str, NDArray[Any]], name: str) -> Value:
    def part(inner: Any, key: str) -> Any:
        if isinstance(inner, type) and is_dataclass(inner):
            return inner(*(part(field.type, f"{key}.{field.name}") for field in fields(inner)))
        if get_origin(inner) is tuple:
            places = range(part(int, f"{key}.length"))
            return tuple(part(get_args(inner)[0], f"{key}.{place}") for place in places)
        if key not in arrays:
            raise UnreadableModel(f"the model lacks its array {key}")
        return arrays[key]

    return part(kind, name)
