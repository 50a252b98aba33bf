"""Versions: recipes, which stay for good, and arrays, which may be pruned."""

from contextlib import suppress
from dataclasses import fields
from typing import Any

from sqlalchemy import Connection, func, insert, select, update

from adaptsense.core.checks.norms import Norms
from adaptsense.core.checks.watch import Notes, Watch
from adaptsense.core.data import Json
from adaptsense.core.lane import Fit, Version
from adaptsense.core.packing import Groups, pack, unpack
from adaptsense.core.problems import UnreadableModel
from adaptsense.core.strategy import Model
from adaptsense.store import codec
from adaptsense.store.database import Stored, now
from adaptsense.store.tables import batches, lanes, versions

CHECKPOINT_EVERY = 100
"""Versions 1, 101, 201 and so on are never pruned."""
_NORMS = "norms."
_WHOLE = versions.c.arrays.is_not(None)
_RECIPES = select(*versions.c["number", "batch", "created", "fits", "profile"], _WHOLE.label("whole"))


def record_of(lane_id: int, version: Version) -> dict[str, Any]:
    """Compressing takes time, so call this before the transaction."""
    fits = {
        name: {
            "after": fit.after,
            "through": fit.through,
            "made": fit.made,
            "heard": fit.heard,
            "recipe": fit.model.recipe,
            "lookback": fit.model.lookback,
            "matters": fit.model.matters,
            "wants_search": fit.model.wants_search,
        }
        for name, fit in version.fits.items()
    }
    return {
        "lane_id": lane_id,
        "number": version.number,
        "batch": version.batch,
        "fits": fits,
        "profile": {"outputs": {name: codec.dump(fit.watch.notes) for name, fit in version.fits.items()}},
        "arrays": pack({name: _arrays(fit) for name, fit in version.fits.items()}),
    }


def _arrays(fit: Fit) -> dict[str, Any]:
    norms = fit.watch.norms
    return {
        **fit.model.arrays,
        **{_NORMS + f.name: getattr(norms, f.name) for f in (fields(norms) if norms else ())},
    }


def notes_of(profile: Json, output: str) -> Notes:
    """Release 0.1.0 stored only ranges, and allowed one more width on either side."""
    if "outputs" in profile:
        return codec.load(Notes, profile["outputs"][output])
    ranges = (span and (2 * span[0] - span[1], 2 * span[1] - span[0]) for span in profile.get("ranges", ()))
    return Notes(tuple(ranges), mends=False)


def add(connection: Connection, record: dict[str, Any]) -> None:
    connection.execute(insert(versions), {**record, "created": now()})


def restore(connection: Connection, record: dict[str, Any]) -> None:
    mine = update(versions).filter_by(lane_id=record["lane_id"], number=record["number"])
    connection.execute(mine.values(fits=record["fits"], arrays=record["arrays"]))


def number_through(connection: Connection, lane_id: int, batch: int) -> int | None:
    query = select(versions.c.number).where(versions.c.lane_id == lane_id, versions.c.batch <= batch)
    return connection.scalar(query.order_by(versions.c.batch.desc()).limit(1))


def get(connection: Connection, lane_id: int, number: int) -> Version | None:
    stored = connection.execute(select(versions).filter_by(lane_id=lane_id, number=number)).first()
    if stored is None:
        return None
    arrays: Groups = {}
    if stored.arrays is not None:
        with suppress(UnreadableModel):
            arrays = unpack(stored.arrays)
    fits = {}
    for name, fit in stored.fits.items():
        own, notes = dict(arrays.get(name, {})), notes_of(stored.profile, name)
        norms = {key.removeprefix(_NORMS): own.pop(key) for key in list(own) if key.startswith(_NORMS)}
        # Release 0.1.0 listed only the tags above a cut-off as those that matter.
        matters = (
            None
            if fit["matters"] is None or (fit["matters"] and "outputs" not in stored.profile)
            else tuple(fit["matters"])
        )
        model = Model(fit["recipe"], own, fit["lookback"], matters, fit["wants_search"])
        made, heard = fit.get("made", stored.batch), fit.get("heard", stored.batch)
        fits[name] = Fit(
            model, fit["after"], fit["through"], Watch(notes, Norms(**norms) if norms else None), made, heard
        )
    return Version(number, stored.batch, fits, whole=bool(arrays))


def recipes(connection: Connection, lane_id: int, *, before: int | None, limit: int) -> list[Stored]:
    """Versions without their arrays, newest first."""
    its_batch = (batches.c.sensor_id == lanes.c.sensor_id) & (batches.c.number == versions.c.batch)
    query = _RECIPES.add_columns(batches.c.revision).join_from(versions, lanes).join(batches, its_batch)
    query = query.where(versions.c.lane_id == lane_id)
    if before is not None:
        query = query.where(versions.c.number < before)
    return list(connection.execute(query.order_by(versions.c.number.desc()).limit(limit)))


def prune(connection: Connection, lane_id: int, *, replaced_before: int, pinned: int | None) -> int:
    """Drop the arrays of versions replaced before that time, but for checkpoints and the pinned one."""
    mine = versions.c.lane_id == lane_id
    successor = select(func.max(versions.c.number)).where(mine, versions.c.created < replaced_before)
    old = (versions.c.number < (connection.scalar(successor) or 0)) & (
        versions.c.number % CHECKPOINT_EVERY != 1
    )
    pruned = update(versions).where(mine, _WHOLE, old, versions.c.number != (pinned or 0)).values(arrays=None)
    return connection.execute(pruned).rowcount
