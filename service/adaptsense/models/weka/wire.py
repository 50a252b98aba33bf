"""Messages between the engine and its children: a line of JSON, then the arrays' bytes."""

import json
import math
from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adaptsense.domain.data import Json

Arrays: TypeAlias = Mapping[str, NDArray[Any]]


def send(pipe: Connection, head: Json, arrays: Arrays) -> None:
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    line = json.dumps([head, layout]).encode() + b"\n"
    pipe.send_bytes(b"".join([line, *(array.tobytes() for array in arrays.values())]))


def receive(pipe: Connection) -> tuple[Json, Arrays]:
    """Raises EOFError or OSError once the other end is gone."""
    message = pipe.recv_bytes()
    offset = message.index(b"\n") + 1
    head, layout = json.loads(message[:offset])
    arrays = {}
    for name, dtype, shape in layout:
        arrays[name] = np.frombuffer(message, dtype, math.prod(shape), offset).reshape(shape).copy()
        offset += arrays[name].nbytes
    return head, arrays
