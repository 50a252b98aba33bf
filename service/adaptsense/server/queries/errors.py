"""A stored sensor's errors document. Reading it costs as much as what changed, whatever the sensor's age."""

from collections.abc import Container

from adaptsense.domain.data import Json
from adaptsense.online.comparison import COMPARED_BATCHES, compare_losses
from adaptsense.online.document import Standing, errors_document
from adaptsense.online.metrics import Tally
from adaptsense.server.context import Service
from adaptsense.server.queries.believed_errors import believed_errors
from adaptsense.storage import codec, lanes, sensors, versions


def document(
    service: Service, name: str, since: int | None, last: int | None = None, *, unless: Container[str]
) -> tuple[str, Json | None]:
    """A tag for the present state, and the document `unless` the caller has that tag.

    With `since`, each lane lists only the batches that changed after that cursor; with `last`, only
    those among its latest.
    """
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        if (tag := f"{sensor.id}-{sensor.cursor}") in unless:
            return tag, None
        if since is None or since > sensor.cursor:  # as after a restore: the client must start again
            since = -1
        served, comparison = sensors.details(connection, sensor, "served", "comparison")
        standings = {
            strategy: Standing(
                lane.through,
                codec.load(Tally, lane.total),
                lanes.scores_changed(
                    connection, lane.id, since=since, first=lane.through - last + 1 if last else 0
                ),
            )
            for strategy, lane in lanes.of_sensor(connection, sensor.id).items()
        }
        total = codec.load_served(served)
        believed = believed_errors(connection, sensor, total)
    found = errors_document(standings, comparison or {}, served=total, cursor=sensor.cursor)
    return tag, found | {"served": found["served"] | {"believed": believed}}


def refresh_comparison(service: Service, name: str) -> None:
    """Compare the lanes again if the slowest has moved on. The work is done outside the sensor's lock."""
    with service.database.snapshot() as connection:
        sensor = service.sensors.get(connection, name)
        all_lanes = lanes.of_sensor(connection, sensor.id)
        reached = min(lane.through for lane in all_lanes.values())
        if sensors.details(connection, sensor, "compared").compared == reached:
            return
        first = max(reached - COMPARED_BATCHES + 1, 0)
        recipes = {
            strategy: {output: fit["recipe"] for output, fit in latest.fits.items()}
            for strategy, lane in all_lanes.items()
            for latest in versions.recipes(connection, lane.id, before=None, limit=1)
        }
        recent = service.losses(tuple(lane.id for lane in all_lanes.values()))
        with recent.lock:
            if recent.cursor > sensor.cursor:  # another thread has seen a later moment, and stores that
                return
            changed = lanes.changed_tallies(connection, sensor.id, since=recent.cursor, first=first)
            for strategy, lane in all_lanes.items():
                recent.update(strategy, changed.get(lane.id, {}), first)
            recent.cursor = sensor.cursor
            comparison = compare_losses(recent, recipes)
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        current = lanes.of_sensor(connection, sensor.id)
        if current.keys() == all_lanes.keys() and min(lane.through for lane in current.values()) == reached:
            sensors.change(
                connection, sensor, comparison=comparison, compared=reached, cursor=sensor.cursor + 1
            )


def keep_comparison(service: Service, name: str) -> None:
    """Let the last comparison stand until the next batch, since a new one could not be made."""
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        reached = min(lane.through for lane in lanes.of_sensor(connection, sensor.id).values())
        sensors.change(connection, sensor, compared=reached)
