"""All that a review of one sensor shows."""

from contextlib import suppress

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput
from adaptsense.domain.times import iso
from adaptsense.server.context import Service
from adaptsense.server.queries import errors, insight, model_history, overview, stored_data, tag_health
from adaptsense.server.queries.equations import equations
from adaptsense.server.queries.worth import worth_of
from adaptsense.storage.database import now


def document(service: Service, name: str) -> Json:
    sensor = overview.describe(service, name)
    numeric = sensor["targets"] if sensor["task"] == "regress" and sensor["ready"] else []
    data: Json = {
        "made": iso(now()),
        "sensor": sensor,
        "errors": errors.document(service, name, None, 200, unless=())[1],
        "series": stored_data.series(service, name, stored_data.Selection(limit=800)),
        "scored": {target: model_history.scored(service, name, None, target, 1000) for target in numeric},
        "health": tag_health.tag_health(service, name),
        "revisions": model_history.sensor_revisions(service, name, None, 100),
    }
    with suppress(BadInput):  # as for states, a lot's equation, or before the first version
        data["worth"] = worth_of(service, name)
        data["responses"] = insight.step_responses(service, name, None, sensor["version"] or 0)
        data["equations"] = equations(service, name, None, sensor["version"], logs=True)
    return data
