"""Nested frozen values of arrays as a model's flat arrays, and back. Each array's name says what it is."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from adaptsense.domain.problems import UnreadableModel


def flatten(value: Any, name: str) -> dict[str, NDArray[Any]]:
    """A tuple's items go by their place and their class."""
    if isinstance(value, tuple):
        kinds = [type(item).__name__ for item in value]
        parts = {"kinds": np.array(kinds, dtype=str)} | {str(place): item for place, item in enumerate(value)}
    elif is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, dict):
        parts = value
    else:
        return {name: np.array(value, order="C")}  # a copy, so that a view keeps no larger array alive
    return {
        key: array for inner, part in parts.items() for key, array in flatten(part, f"{name}.{inner}").items()
    }


def restore(kind: Any, arrays: Mapping[str, NDArray[Any]], name: str) -> Any:
    """An array that has a default may be absent, as it is in the models of earlier releases."""
    if isinstance(kind, type) and is_dataclass(kind):
        stored = (f for f in fields(kind) if f.default_factory is MISSING or f"{name}.{f.name}" in arrays)
        return kind(**{field.name: restore(field.type, arrays, f"{name}.{field.name}") for field in stored})
    if get_origin(kind) is tuple:
        item = get_args(kind)[0]
        classes = {each.__name__: each for each in get_args(item) or [item]}
        kinds = restore(None, arrays, f"{name}.kinds").tolist()
        return tuple(restore(classes[each], arrays, f"{name}.{place}") for place, each in enumerate(kinds))
    if get_origin(kind) is dict:
        return {
            key.removeprefix(f"{name}."): array for key, array in arrays.items() if key.startswith(f"{name}.")
        }
    if name not in arrays:
        raise UnreadableModel(f"the model lacks its array {name}")
    return arrays[name]
