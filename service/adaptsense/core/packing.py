"""Arrays to bytes and back, without pickle; and values to JSON.

The bytes are a zlib stream of one line of JSON, which lists the arrays, and then of their data in that order.
"""

import json
import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptsense.core.problems import UnreadableModel

Groups = Mapping[str, Mapping[str, NDArray[Any]]]
"""Named arrays by output."""


def plain(value: object) -> Any:
    """The Python value of a numpy scalar, which arithmetic slips into numbers unnoticed."""
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    raise TypeError(f"a value of type {type(value).__name__} cannot be stored as JSON")


def json_text(value: Any, *, allow_nan: bool = True) -> str:
    """For all JSON that is stored."""
    return json.dumps(value, separators=(",", ":"), default=plain, allow_nan=allow_nan)


def pack(groups: Groups) -> bytes:
    return zlib.compress(joined(groups), 1)


def joined(groups: Groups) -> bytes:
    """Not yet compressed."""
    arrays = [array for group in groups.values() for array in group.values()]
    if any(array.dtype.hasobject for array in arrays):
        raise ValueError("a model's arrays cannot hold Python objects")
    listing = {
        output: {name: [array.dtype.str, *array.shape] for name, array in group.items()}
        for output, group in groups.items()
    }
    return b"".join([json_text(listing).encode(), b"\n", *(a.tobytes() for a in arrays)])


def unpack(blob: bytes) -> Groups:
    """Raises UnreadableModel."""
    try:
        return _split(zlib.decompress(blob))
    except (ValueError, TypeError, zlib.error) as error:
        raise UnreadableModel(f"the stored arrays are damaged: {error}") from error


def _split(data: bytes) -> Groups:
    start = data.index(b"\n") + 1
    groups = json.loads(data[:start])
    for group in groups.values():
        for name, (kind, *shape) in group.items():
            # A copy is aligned, as the original was, so sums over it come out the same.
            group[name] = np.frombuffer(data, kind, math.prod(shape), start).reshape(shape).copy()
            start += group[name].nbytes
    return groups
