"""A person vouches for a lab result that is held, or was set aside."""

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput, NotFound
from adaptsense.server.context import Service
from adaptsense.server.intake import batching, labelling
from adaptsense.server.queries.stored_data import time_of
from adaptsense.server.training.scheduling import wake
from adaptsense.storage import audit, labels, results, rows, sensors
from adaptsense.tables import ingest


def accept(
    service: Service, actor: str, name: str, row_id: str | None, time: str | None, target: str | None
) -> Json:
    """Name the result by its row's id or by its sample time. Accepting it again changes nothing."""
    if (row_id is None) == (time is None):
        raise BadInput("name the result either by `id` or by `time`, as GET …/labels?held=true gives them")
    with service.database.write() as connection:
        sensor = service.sensors.lock(connection, name)
        if time is not None:
            found = results.current(connection, sensor.id, "sampled", [time_of(sensor, "time", time)])
        else:
            keys = [
                row.key
                for row in rows.find(connection, sensor.id, "id", [ingest.tidy_id(row_id or "")]).values()
            ]
            found = results.current(connection, sensor.id, "row_key", keys)
        found = [
            r
            for r in found
            if r.row_key is not None and r.target in sensor.settings.targets and target in (None, r.target)
        ]
        if not found:
            raise NotFound("there is no such result; GET …/labels?held=true lists those that are held")
        standing = labels.of_rows(connection, sensor.id, [r.row_key for r in found], at=sensor.batches)
        held = {(label.output, label.row_key, label.number) for label in standing if label.held}
        found = [r for r in found if (r.target, r.row_key, r.number) in held or results.is_held_for_status(r)]
        if not found:
            return {"accepted": 0, "batch": None}
        results.accept(connection, [result.id for result in found], actor)
        changes = labelling.of_rows(
            connection, sensor, {result.row_key for result in found}, sensor.batches + 1
        )
        after = batching.make_batch(connection, sensor, changes)
        batch = after.batches if after else None
        sensors.change(connection, sensor, edits=sensor.edits + 1)
        values = {result.target: result.number for result in found}
        audit.add(connection, actor, name, "accept label", id=row_id, time=time, values=values, batch=batch)
        wake(service, connection, name)
    return {"accepted": len(found), "batch": batch}
