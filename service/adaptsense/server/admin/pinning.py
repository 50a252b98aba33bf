"""Serve one version, whatever the lanes go on to make."""

from typing import get_args

from sqlalchemy import Connection

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput, Conflict, NotFound
from adaptsense.server.admin.grounds import NO_GROUNDS, Grounds
from adaptsense.server.admin.revising import add_revision
from adaptsense.server.context import Service
from adaptsense.server.training.scheduling import ask_for_refit
from adaptsense.storage import audit, lanes, sensors, versions
from adaptsense.storage.sensors import Bias, Sensor


def pin(
    service: Service,
    actor: str,
    name: str,
    strategy: str | None,
    number: int,
    *,
    bias: Bias = "frozen",
    grounds: Grounds = NO_GROUNDS,
) -> None:
    """Serve one version until it is unpinned. The lanes carry on. A live bias follows the lab."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        strategy = strategy or sensor.serve
        _check_bias(sensor, bias)
        lane_id, whole = _find(connection, sensor, strategy, number)
        if whole:
            record = grounds.admit(connection, sensor)
            if strategy != sensor.settings.serve:
                settings = sensor.settings.model_copy(update={"serve": strategy})
                add_revision(connection, actor, sensor, settings, sensor.schema, record)
            sensors.change(connection, sensor, serve=strategy, pinned=number, live_bias=bias == "live")
            audit.add(
                connection, actor, name, "pin version", strategy=strategy, version=number, bias=bias, **record
            )
            return
        ask_for_refit(service, connection, lane_id, number)
    raise Conflict(
        f"version {number} was pruned, and is now being refitted from its recipe; pin it again shortly"
    )


def unpin(service: Service, actor: str, name: str, grounds: Grounds = NO_GROUNDS) -> None:
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        record = grounds.admit(connection, sensor)
        if sensor.pinned:
            sensors.change(connection, sensor, pinned=None)
            audit.add(
                connection,
                actor,
                name,
                "unpin version",
                strategy=sensor.serve,
                version=sensor.pinned,
                **record,
            )


def serving(sensor: Sensor) -> Json:
    """What a pin decides. Without one, `version` is None."""
    return {"strategy": sensor.serve, "version": sensor.pinned, "bias": sensor.pinned_bias}


def try_out(
    service: Service,
    name: str,
    strategy: str | None = None,
    version: int | None = None,
    bias: Bias = "frozen",
) -> Json:
    """What pinning that version would do or, without one, unpinning. It has the form of a patch's dry run."""
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        _check_bias(sensor, bias)
        before = serving(sensor)
        after = {"strategy": strategy or sensor.serve, "version": version, "bias": bias if version else None}
        whole = version is None or _find(connection, sensor, strategy or sensor.serve, version)[1]
    chosen = f"Version {version}" if version else "The latest version"
    present = f"version {sensor.version} of {sensor.serve}"
    notes = [f"{chosen} of {after['strategy']} would serve, in place of {present}."]
    if version:
        notes.append("Its bias would follow the lab." if bias == "live" else "Its bias would be frozen too.")
    if not whole:
        notes.append("It was pruned. The first attempt has it refitted, and a second one then pins it.")
    return {
        "changes": {} if before == after else {"pin": {"from": before, "to": after}},
        "rebuilds": False,
        "tags": {"added": [], "removed": []},
        "rows": None,
        "labels": {},
        "notes": notes,
    }


def _check_bias(sensor: Sensor, bias: Bias) -> None:
    if bias not in get_args(Bias):
        raise BadInput(f'`bias` must be "frozen" or "live", and not {bias!r}')
    if bias == "live" and sensor.settings.task == "classify":
        raise BadInput(f"{sensor.name} predicts states, and only a number can have a live bias")


def _find(connection: Connection, sensor: Sensor, strategy: str, number: int) -> tuple[int, bool]:
    """The id of the version's lane, and whether the version still has its model."""
    lane = lanes.of_sensor(connection, sensor.id).get(strategy)
    version = lane and versions.get(connection, lane.id, number)
    if lane is None or version is None:
        raise NotFound(f"{sensor.name} has no version {number} of {strategy!r}")
    return lane.id, version.whole
