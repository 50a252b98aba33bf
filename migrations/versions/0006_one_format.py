"""Bring what releases 0.1.0 and 0.2.0 stored into one format. Their versions predict as they did.

0.1.0 kept recipes in two JSON columns, arrays as numpy's npz, `auto`'s learners by their place in a fixed
list, and one quality for all targets. 0.2.0 kept arrays named "norms." for checks that are gone.
"""

import base64
import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op
from numpy.typing import NDArray

revision = "0006"
down_revision = "0005"

Arrays = dict[str, NDArray[Any]]
_DAMAGED = (ValueError, TypeError, OSError, EOFError, LookupError, zipfile.BadZipFile, zlib.error)
_LEARNERS = "state.panel.learners."
_WITH_SURFACE, _WARPED, _FILTER = (5, 6, 8, 9), (1, 5), 5  # places in 0.1.0's list of learners


def upgrade() -> None:
    connection, tables = op.get_bind(), sa.MetaData()
    tables.reflect(connection, only=["lanes", "versions", "parts", "rows", "former_rows"])
    lanes, versions, parts = (tables.tables[name] for name in ("lanes", "versions", "parts"))
    norms = _drop_norms(connection, parts)
    for lane in connection.execute(sa.select(lanes.c.id, lanes.c.sensor_id)).all():
        _convert_lane(connection, versions, parts, lane, norms)
    for column in ("fits", "profile"):
        op.drop_column("versions", column)
    for name in ("rows", "former_rows"):
        _add_qualities(connection, tables.tables[name])


def _records(connection: sa.Connection, query: sa.Select[Any], table: sa.Table, page: int) -> Iterator[Any]:
    """Read in pages, so that memory is bounded and the table may be changed meanwhile."""
    query = query.order_by(*table.primary_key).limit(page)
    found = connection.execute(query).all()
    while found:
        yield from found
        last = [getattr(found[-1], column.name) for column in table.primary_key]
        found = connection.execute(query.where(sa.tuple_(*table.primary_key) > tuple(last))).all()


def _drop_norms(connection: sa.Connection, parts: sa.Table) -> set[str]:
    """Returns the digests of the parts that held them."""
    dropped = set()
    for part in _records(connection, sa.select(parts).filter_by(template=False), parts, 10):
        if _head(part.data).startswith(b'{"":{"norms.'):
            connection.execute(sa.delete(parts).filter_by(sensor_id=part.sensor_id, digest=part.digest))
            dropped.add(part.digest)
    return dropped


def _convert_lane(
    connection: sa.Connection, versions: sa.Table, parts: sa.Table, lane: Any, norms: set[str]
) -> None:
    def stored_template(digest: str) -> bytes | None:
        data = connection.scalar(sa.select(parts.c.data).filter_by(sensor_id=lane.sensor_id, digest=digest))
        return data and zlib.decompress(data)

    def new_template(text: bytes) -> tuple[str, bytes]:
        digest = base64.b64encode(hashlib.sha256(text).digest()[:12]).decode()
        if stored_template(digest) is None:
            part = {"sensor_id": lane.sensor_id, "digest": digest, "template": True}
            connection.execute(sa.insert(parts).values(**part, data=zlib.compress(text)))
        return digest, text

    template = None
    to_look_at = versions.c.recipes.is_(None) | versions.c.arrays.is_not(None)
    query = sa.select(versions).filter_by(lane_id=lane.id).where(to_look_at)
    for version in _records(connection, query, versions, 10):
        changes: dict[str, Any] = {}
        if any(norms.intersection(own) for own in (version.parts or {}).values()):
            changes["parts"] = {
                output: [digest for digest in own if digest not in norms]
                for output, own in version.parts.items()
            }
        recipes = None
        if version.recipes is None:
            recipes = _recipes(version)
        elif _LEARNERS.encode() in _head(version.arrays):  # 0.2.0 carried a model of 0.1.0 over
            unpacker = zlib.decompressobj(zdict=stored_template(version.template) or b"")
            recipes = json.loads(unpacker.decompress(version.recipes))
        if recipes:
            changes["arrays"] = version.arrays and _converted_arrays(version.arrays, recipes[0])
            text = json.dumps(recipes, separators=(",", ":")).encode()
            template = template or new_template(text)
            packer = zlib.compressobj(zdict=template[1])
            changes |= {"recipes": packer.compress(text) + packer.flush(), "template": template[0]}
        if changes:
            mine = {"lane_id": lane.id, "number": version.number}
            connection.execute(sa.update(versions).filter_by(**mine).values(changes))


def _recipes(version: Any) -> list[Any]:
    """0.1.0 allowed one more width on either side of a range, and listed only the tags that mattered most."""
    fits = {
        output: fit | {"made": version.batch, "heard": version.batch} for output, fit in version.fits.items()
    }
    for fit in fits.values():
        if fit["matters"]:
            fit["matters"] = None  # so all may matter
    ranges = [
        span and [2 * span[0] - span[1], 2 * span[1] - span[0]] for span in version.profile.get("ranges", ())
    ]
    return [fits, {"outputs": {output: {"ranges": ranges, "mends": False} for output in fits}}]


def _add_qualities(connection: sa.Connection, table: sa.Table) -> None:
    lacking = sa.cast(table.c.served, sa.Text).not_like('%"qualities":%')
    query = sa.select(*table.primary_key, table.c.served).where(lacking)
    change = sa.update(table).where(
        *(column == sa.bindparam(f"its_{column.name}") for column in table.primary_key)
    )
    for row in _records(connection, query, table, 1000):
        if row.served:
            served = row.served | {"qualities": [row.served["quality"]] * len(row.served["y"])}
            key = {f"its_{column.name}": getattr(row, column.name) for column in table.primary_key}
            connection.execute(change, key | {"served": served})


# Packed arrays are a zlib stream of one line of JSON, which lists them by output, and then of their data.


def _head(blob: bytes) -> bytes:
    try:
        return zlib.decompress(blob).partition(b"\n")[0]
    except zlib.error:
        return b""


def _unpacked(blob: bytes) -> dict[str, Arrays]:
    if blob.startswith(b"PK"):  # an npz, with each output's position in front of its arrays' names
        with np.load(io.BytesIO(blob), allow_pickle=False) as stored:
            arrays = dict(stored)
        return {output: _below(arrays, f"{at}.") for at, output in enumerate(arrays["outputs"].tolist())}
    listing, _, data = zlib.decompress(blob).partition(b"\n")
    groups, start = json.loads(listing), 0
    for group in groups.values():
        for name, (kind, *shape) in group.items():
            group[name] = np.frombuffer(data, kind, math.prod(shape), start).reshape(shape)
            start += group[name].nbytes
    return groups


def _packed(groups: dict[str, Arrays]) -> bytes:
    listing = {
        output: {name: [array.dtype.str, *array.shape] for name, array in group.items()}
        for output, group in groups.items()
    }
    data = [array.tobytes() for group in groups.values() for array in group.values()]
    return zlib.compress(b"".join([json.dumps(listing, separators=(",", ":")).encode(), b"\n", *data]), 1)


def _below(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _converted_arrays(blob: bytes, fits: dict[str, Any]) -> bytes | None:
    """Also changes the recipes in `fits`. Damaged arrays are dropped, so the version is fitted again."""
    try:
        groups = _unpacked(blob)
        for output, arrays in groups.items():
            if f"{_LEARNERS}coefficients" in arrays:
                recipe = fits[output]["recipe"]
                groups[output] = _auto(arrays, recipe.get("searched", {}).get("choices", {}).get("lags"))
                recipe.pop("progress", None)  # without it, the lane's next step starts afresh
        return _packed(groups)
    except _DAMAGED:
        return None


def _auto(old: Arrays, searched_lags: str | None) -> Arrays:
    """The arrays with which a model of `auto` predicts. Those that it learnt with are of no use now."""
    own = _below(old, _LEARNERS)
    learners = [_regression(own, place) for place in range(len(own["coefficients"]))]
    kinds = ["Regression"] * len(learners)
    if searched_lags:
        reads = _searched_inputs(own["coefficients"][_FILTER], searched_lags)
        learners.append({"reads": reads} | _under("arrays.", _below(old, "searched.")))
        kinds.append("Outside")
    panel = dict.fromkeys(("signed", "jumps", "effects"), np.zeros(0)) | {
        "learners.kinds": np.array(kinds),
        "tagged": np.zeros(0, np.int64),
        "through": old["state.panel.through"],
    }
    for part in ("lags.", "coding."):
        panel |= _under(part, _below(old, f"state.panel.{part}"))
    for place, learner in enumerate(learners):
        panel |= _under(f"learners.{place}.", learner)
    scored = old["state.evidence.disagreements"][0, ~np.isnan(old["state.evidence.errors"][0])]
    forecast = _below(old, "forecast.") | {"apart": np.array(scored.sum() / max(len(scored), 1))}
    return _under("lasting.panel.", panel) | _under("forecast.", forecast)


def _regression(own: Arrays, place: int) -> Arrays:
    """`reads` maps the lagged features, by channel and band, to the learner's inputs."""
    reads = own["coefficients"][place]
    surface: Arrays = dict.fromkeys(("projection", "centres", "heights"), np.zeros((0, 0)))
    if place in _WITH_SURFACE and len(reads):
        surface = _below(own, f"surfaces.{_WITH_SURFACE.index(place)}.")
        offered = np.concatenate([_filter_parts(reads), own["curved"]], axis=2)
        reads = np.concatenate([reads, offered[..., surface.pop("inputs")]], axis=2)
    warp = {name: array if place in _WARPED else np.zeros(()) for name, array in _below(own, "warp.").items()}
    linear = {"reads": reads, "intercept": own["intercepts"][place]}
    return linear | _under("surface.", surface) | _under("warp.", warp)


def _searched_inputs(linear: NDArray[Any], lags: str) -> NDArray[Any]:
    """Either the filter's parts, or each channel's value now and perhaps its means over groups of bands."""
    if lags == "filtered":
        return _filter_parts(linear)
    channels, bands, _ = linear.shape
    groups = np.array_split(np.arange(1, bands), min(4, bands - 1)) if lags == "bands" and bands > 1 else []
    return np.concatenate([_means(channels, bands, group) for group in [np.array([0]), *groups]], axis=2)


def _filter_parts(linear: NDArray[Any]) -> NDArray[Any]:
    """A filter's output, each channel's part in it, and each channel's value now."""
    if not len(linear):
        return linear
    channels, bands, _ = linear.shape
    return np.concatenate([linear, _by_channel(linear), _means(channels, bands, np.array([0]))], axis=2)


def _means(channels: int, bands: int, group: NDArray[Any]) -> NDArray[Any]:
    return _by_channel(np.tile(np.isin(np.arange(bands), group)[:, None] / len(group), (channels, 1, 1)))


def _by_channel(weights: NDArray[Any]) -> NDArray[Any]:
    """From weights by channel, band and input, the map that keeps each channel's inputs apart."""
    channels, bands, inputs = weights.shape
    return np.einsum("cd,cbk->cbdk", np.eye(channels), weights).reshape(channels, bands, channels * inputs)
