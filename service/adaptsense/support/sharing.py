"""Slow work that several lanes need, such as a fit to the same labels, is done once in a process."""

import hashlib
import threading
from collections.abc import Callable, Hashable
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

T = TypeVar("T")
_MOST_BYTES = 24_000_000


def digest(*arrays: NDArray[Any]) -> bytes:
    summed = hashlib.sha256()
    for array in arrays:
        plain = np.ascontiguousarray(array.astype(str) if array.dtype.hasobject else array)
        summed.update(f"{plain.dtype}{plain.shape}".encode())
        summed.update(plain.data)
    return summed.digest()


def size_of(value: Any) -> int:
    """Roughly the bytes of an array, or of the arrays in nested dataclasses and dictionaries."""
    if isinstance(value, dict):
        return sum(map(size_of, value.values()))
    if is_dataclass(value):
        return sum(size_of(getattr(value, field.name)) for field in fields(value))
    return 200 + getattr(value, "nbytes", 0)


@cached(LRUCache(_MOST_BYTES, size_of), key=lambda key, work: key, condition=threading.Condition())
def _result(key: Hashable, work: Callable[[], Any]) -> Any:
    return work()


def shared(key: Hashable, work: Callable[[], T]) -> T:
    """The key must cover all that the work depends on, and nobody may change the result.

    A thread that asks for work under way waits for its result.
    """
    return _result(key, work)
