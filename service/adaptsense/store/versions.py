"""Versions: recipes, which stay for good, and arrays, which may be pruned."""

from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, func, insert, select, update

from adaptsense.core.lane import Fit, Version
from adaptsense.core.packing import Groups, pack, unpack
from adaptsense.core.problems import UnreadableModel
from adaptsense.core.quality import Profile
from adaptsense.core.strategy import Model
from adaptsense.store import codec
from adaptsense.store.database import Stored, now
from adaptsense.store.tables import batches, lanes, versions

CHECKPOINT_EVERY = 100
"""Versions 1, 101, 201 and so on are never pruned."""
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
        "profile": codec.dump(version.profile),
        "arrays": pack({name: fit.model.arrays for name, fit in version.fits.items()}),
    }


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
        matters = None if fit["matters"] is None else tuple(fit["matters"])
        model = Model(fit["recipe"], arrays.get(name, {}), fit["lookback"], matters, fit["wants_search"])
        fits[name] = Fit(
            model, fit["after"], fit["through"], fit.get("made", stored.batch), fit.get("heard", stored.batch)
        )
    return Version(number, stored.batch, fits, codec.load(Profile, stored.profile), whole=bool(arrays))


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
