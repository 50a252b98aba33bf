"""Arrays to bytes and back, without pickle."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptsense.core.problems import UnreadableModel

Groups = Mapping[str, Mapping[str, NDArray[Any]]]


def pack(groups: Groups) -> bytes:
    """Named arrays per output. Outputs are stored by position, since their names are users' text."""
    arrays = {
        f"{index}.{name}": array
        for index, group in enumerate(groups.values())
        for name, array in group.items()
    }
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, outputs=np.array(list(groups), dtype=str), **arrays)
    return buffer.getvalue()


def unpack(blob: bytes) -> Groups:
    try:
        with np.load(io.BytesIO(blob), allow_pickle=False) as stored:
            arrays = dict(stored)
        outputs = arrays.pop("outputs").tolist()
    except (ValueError, OSError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise UnreadableModel(f"the stored arrays are damaged: {error}") from error
    groups: dict[str, dict[str, NDArray[Any]]] = {output: {} for output in outputs}
    for key, array in arrays.items():
        index, name = key.split(".", 1)
        groups[outputs[int(index)]][name] = array
    return groups
