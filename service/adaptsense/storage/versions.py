"""Versions: recipes, which stay for good, and arrays, which may be pruned.

A lane makes a version for each lab result, and most of one is like the one before. So the arrays that seldom
change are parts that versions share, and a recipe is stored as its difference from a template.
"""

import json
import zlib
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from adaptsense.domain.data import Json
from adaptsense.domain.problems import UnreadableModel
from adaptsense.domain.strategy import LASTING, LEARNING, Model
from adaptsense.online.lane import CHECKPOINT_EVERY, Fit, Version
from adaptsense.quality.reference import Reference
from adaptsense.quality.watch import Notes, Watch
from adaptsense.storage import codec, parts, tables
from adaptsense.storage.database import Stored, now
from adaptsense.storage.tables import batches, lanes, memories, versions
from adaptsense.support.packing import joined, json_text, pack, unpack

_LATEST_MEMORIES = 4  # versions that keep the arrays which only learning needs, as checkpoints do
_REFERENCE = "reference."
_WHOLE = versions.c.arrays.is_not(None)
_RECIPES = select(*versions.c["number", "batch", "created", "recipes", "template"], _WHOLE.label("whole"))
_MINE = versions.c.lane_id == bindparam("lane")
_ONE = (
    select(versions, memories.c.arrays.label("memory"))
    .outerjoin(
        memories, (memories.c.lane_id == versions.c.lane_id) & (memories.c.number == versions.c.number)
    )
    .where(_MINE, versions.c.number == bindparam("number"))
)
_THROUGH = select(versions.c.number).where(_MINE, versions.c.batch <= bindparam("batch"))
_THROUGH = _THROUGH.order_by(versions.c.batch.desc()).limit(1)
_TEMPLATE = (
    select(tables.parts.c.digest, tables.parts.c.data)
    .join_from(versions, lanes)
    .join(
        tables.parts,
        (tables.parts.c.sensor_id == lanes.c.sensor_id) & (tables.parts.c.digest == versions.c.template),
    )
    .where(_MINE, versions.c.number == bindparam("number"))
)
_FORGET = delete(memories).where(
    memories.c.lane_id == bindparam("lane"),
    memories.c.number.between(bindparam("first"), bindparam("last")),
    memories.c.number % CHECKPOINT_EVERY != 1,
)


@dataclass(frozen=True)
class Recipes:
    """A version without its arrays. `fits` goes by output."""

    number: int
    batch: int
    created: int
    revision: int
    whole: bool
    fits: Json
    stored_notes: Json

    def notes(self, output: str) -> Notes:
        return codec.load(Notes, self.stored_notes[output])


@dataclass(frozen=True)
class Packed:
    version: Version
    recipes: bytes
    arrays: bytes
    memory: bytes | None
    digests: dict[str, list[str]]  # by output
    parts: dict[str, bytes]  # by digest


def packed(version: Version) -> Packed:
    """Compressing takes time, so call this before the transaction."""
    fits, own, learning, digests, contents = {}, {}, {}, {}, dict[str, bytes]()
    for output, fit in version.fits.items():
        model, reference = fit.model, fit.watch.reference
        fits[output] = {name: getattr(fit, name) for name in ("after", "through", "made", "heard")}
        fits[output] |= {
            name: getattr(model, name) for name in ("recipe", "lookback", "matters", "wants_search")
        }
        groups: dict[str, dict[str, Any]] = {"": {}, LEARNING: {}}
        for name, array in model.arrays.items():
            group = name.split(".")[1] if name.startswith(LASTING) else LEARNING * name.startswith(LEARNING)
            groups.setdefault(group, {})[name] = array
        if reference:
            groups[_REFERENCE] = {
                _REFERENCE + field.name: getattr(reference, field.name) for field in fields(reference)
            }
        own[output], learning[output] = groups.pop(""), groups.pop(LEARNING)
        shared = {parts.digest_of(data): data for data in (joined({"": group}) for group in groups.values())}
        digests[output] = list(shared)
        contents |= shared
    notes = {"outputs": {output: codec.dump(fit.watch.notes) for output, fit in version.fits.items()}}
    recipes = json_text([fits, notes]).encode()
    return Packed(
        version, recipes, pack(own), pack(learning) if any(learning.values()) else None, digests, contents
    )


def add(connection: Connection, lane_id: int, new: Packed) -> None:
    """The caller holds the sensor's lock, as for `restore` and `prune`."""
    number = new.version.number
    record = {"lane_id": lane_id, "number": number, "batch": new.version.batch, "created": now()}
    connection.execute(insert(versions), record | _store(connection, lane_id, new))
    if new.memory:
        last = number - _LATEST_MEMORIES
        connection.execute(_FORGET, {"lane": lane_id, "first": last - CHECKPOINT_EVERY, "last": last})


def restore(connection: Connection, lane_id: int, again: Packed) -> None:
    mine = {"lane_id": lane_id, "number": again.version.number}
    connection.execute(delete(memories).filter_by(**mine))
    connection.execute(update(versions).filter_by(**mine).values(_store(connection, lane_id, again)))


def _store(connection: Connection, lane_id: int, new: Packed) -> Json:
    """Stores what is not in the version's own record, and returns that record's columns."""
    number = new.version.number
    parts.add(connection, lane_id, new.parts)
    if new.memory:
        connection.execute(insert(memories), {"lane_id": lane_id, "number": number, "arrays": new.memory})
    earlier = connection.execute(_TEMPLATE, {"lane": lane_id, "number": number - 1}).first()
    if earlier is None or number % CHECKPOINT_EVERY == 1:
        digest, template = parts.digest_of(new.recipes), new.recipes
        parts.add(connection, lane_id, {digest: template}, template=True)
    else:
        digest, template = earlier.digest, zlib.decompress(earlier.data)
    packer = zlib.compressobj(zdict=template)
    recipes = {"recipes": packer.compress(new.recipes) + packer.flush(), "template": digest}
    return recipes | {
        "arrays": new.arrays,
        "parts": new.digests,
        "learns": bool(new.memory),
    }


def number_through(connection: Connection, lane_id: int, batch: int) -> int | None:
    return connection.scalar(_THROUGH, {"lane": lane_id, "batch": batch})


def get(connection: Connection, lane_id: int, number: int, *, learning: bool = True) -> Version | None:
    """Without `learning`, it can only predict."""
    stored = connection.execute(_ONE, {"lane": lane_id, "number": number}).first()
    if stored is None:
        return None
    digests = (stored.parts or {}) if stored.arrays is not None else {}
    wanted = {digest for own in digests.values() for digest in own} | {stored.template}
    shared, memory = parts.get(connection, lane_id, wanted), stored.memory if learning else None
    arrays: dict[str, dict[str, Any]] = {}
    if stored.arrays is not None:
        with suppress(UnreadableModel, KeyError):
            found = {output: dict(own) for output, own in unpack(stored.arrays).items()}
            for output, own in (unpack(memory) if memory else {}).items():
                found[output] |= own
            for output, own_digests in digests.items():
                for digest in own_digests:
                    found[output] |= unpack(shared[digest])[""]
            arrays = found
    (recipes, stored_notes), fits = _recipes(stored, shared), {}
    for name, fit in recipes.items():
        own, notes = arrays.get(name, {}), codec.load(Notes, stored_notes[name])
        reference = {
            key.removeprefix(_REFERENCE): own.pop(key) for key in list(own) if key.startswith(_REFERENCE)
        }
        model = Model(
            fit["recipe"],
            own,
            fit["lookback"],
            None if fit["matters"] is None else tuple(fit["matters"]),
            fit["wants_search"],
        )
        fits[name] = Fit(
            model,
            fit["after"],
            fit["through"],
            Watch(notes, Reference(**reference) if reference else None),
            fit["made"],
            fit["heard"],
        )
    return Version(number, stored.batch, fits, bool(arrays), resumable=bool(memory) or not stored.learns)


def _recipes(stored: Stored, templates: dict[str, bytes]) -> tuple[Json, Json]:
    """Its fits and its notes, both by output."""
    unpacker = zlib.decompressobj(zdict=zlib.decompress(templates[stored.template]))
    fits, notes = json.loads(unpacker.decompress(stored.recipes))
    return fits, notes["outputs"]


def recipes(connection: Connection, lane_id: int, *, before: int | None, limit: int) -> list[Recipes]:
    """Newest first."""
    its_batch = (batches.c.sensor_id == lanes.c.sensor_id) & (batches.c.number == versions.c.batch)
    query = _RECIPES.add_columns(batches.c.revision).join_from(versions, lanes).join(batches, its_batch)
    query = query.where(versions.c.lane_id == lane_id)
    if before is not None:
        query = query.where(versions.c.number < before)
    found = connection.execute(query.order_by(versions.c.number.desc()).limit(limit)).all()
    templates = parts.get(connection, lane_id, {each.template for each in found})
    return [
        Recipes(each.number, each.batch, each.created, each.revision, each.whole, *_recipes(each, templates))
        for each in found
    ]


def prune(connection: Connection, lane_id: int, *, replaced_before: int, pinned: int | None) -> int:
    """Drop the arrays of versions replaced before that time, but for checkpoints and the pinned one."""
    mine = versions.c.lane_id == lane_id
    successor = select(func.max(versions.c.number)).where(mine, versions.c.created < replaced_before)
    first_kept = connection.scalar(successor) or 0

    def old(table: Any) -> Any:
        number = table.c.number
        return (
            (table.c.lane_id == lane_id)
            & (number < first_kept)
            & (number % CHECKPOINT_EVERY != 1)
            & (number != (pinned or 0))
        )

    connection.execute(delete(memories).where(old(memories)))
    return connection.execute(
        update(versions).where(old(versions), _WHOLE).values(arrays=None, parts=None)
    ).rowcount


def drop_unused_parts(connection: Connection, sensor_id: int) -> None:
    listed = (
        select(versions.c.parts)
        .join(lanes)
        .where(lanes.c.sensor_id == sensor_id, versions.c.parts.is_not(None))
    )
    used = {digest for each in connection.scalars(listed) for own in each.values() for digest in own}
    parts.drop_unused(connection, sensor_id, used)
