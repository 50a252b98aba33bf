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

from adaptsense.domain.problems import UnreadableModel

Groups = Mapping[str, Mapping[str, NDArray[Any]]]
"""Named arrays by output."""

_USUAL_TEXT = (
    # a trial
    rb'{"batch":0,"number":1,"pipeline":{"lags":{"method":"selected-lags"},"memory":{"method":"detrended",'
    rb'"gain":0.85,"span":24,"share":1.0},"missing":null,"outliers":null,"transformation":null,'
    rb'"reduction":null,"sampling":null,"predictor":{"method":"ridge","surface":false,"warp":true},'
    rb'"meta":null,"bias":{"method":"mean-residual","span":24}},"status":"outraced","error":0.1,'
    rb'"seconds":0.00,"detail":{"summary":"filtered-lags \u2192 lag-bands \u2192 gaussian-process \u2192 '
    rb'last-residual","folds":[0.1],"at":1.0,"history":400,"data":[1.0],"estimate":0.1}}"status":"complete"'
    # what a batch showed about the instruments
    rb'{"y":{"findings":[{"kind":"frozen","tag":1,"start":1}],"through":1,"rests":[[1,1]],"drifts":[0.1,-0.1],'
    rb'"strayed":[[1,1]],"reach":45,"yardstick":0.1,"miss":0.1,"proving":1,"labels":1,"surveyed":1}}'
    # the arrays of a version, and of a batch's predictions
    rb'{"y":{"relearnt.known.inputs":["<f4",1,1],"relearnt.known.times":["<i8",1],"relearnt.known.y":["<f8",1],'
    rb'"forecast.origin":["<i8"],"forecast.ages":["<f8",4],"forecast.shares":["<f8",4,2],'
    rb'"forecast.offsets":["<f8",4,1],"forecast.widths":["<f8",4,2],"forecast.growth":["<f8"],'
    rb'"forecast.residuals":["<f8",2,1],"forecast.apart":["<f8"]}}'
    rb'{"y":{"keys":["<i8",1],"y":["<f8",1],"low":["<f8",1],"high":["<f8",1],"good":["|b1",1]}}'
)
"""zlib's preset dictionary, which halves small records. Never change it: stored records refer to it."""


def compress(data: bytes) -> bytes:
    packer = zlib.compressobj(1, zdict=_USUAL_TEXT)
    return packer.compress(data) + packer.flush()


def decompress(blob: bytes) -> bytes:
    """Any zlib stream will do, with or without the preset dictionary. Raises zlib.error."""
    unpacker = zlib.decompressobj(zdict=_USUAL_TEXT)
    data = unpacker.decompress(blob)
    if not unpacker.eof:
        raise zlib.error("the stream is cut short")
    return data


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
    return compress(joined(groups))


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
        return _split(decompress(blob))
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
