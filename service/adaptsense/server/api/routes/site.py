"""What the Overview page shows."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import Field

from adaptsense.client import Prediction
from adaptsense.domain.settings.sensor import NAME_PATTERN
from adaptsense.server.api.common import Reply, key_of, router, service_of
from adaptsense.server.api.replies import ReplyModel
from adaptsense.server.api.replies.sensors import VerdictFinding
from adaptsense.server.queries import site

listing = router("read", "sensors", filters_itself=True)
routers = (listing,)


class SensorLine(ReplyModel):
    """Its fields are those of the sensor itself."""

    name: str
    area: str | None
    targets: list[str]
    task: str | None
    units: dict[str, str]
    limits: dict[str, Any]
    grade_limits: dict[str, Any]
    scales: dict[str, str]
    started: bool
    pending: int
    waiting: int
    failures: int
    row_received: datetime | None
    latest: Prediction | None
    served: dict[str, Any]
    verdict: VerdictFinding


class Overview(ReplyModel):
    sensors: list[SensorLine]
    workers: int


@listing.get("/v1/overview", response_model=Overview)
def get_overview(request: Request) -> Response:
    """As `GET /v1/sensors`, with only the gravest finding and a few figures of each."""
    return Reply(site.lines(service_of(request), key_of(request).sensor))


@listing.get("/v1/overview/trends", response_model=dict[str, dict[str, list[float | None]]])
def get_trends(
    request: Request,
    sensor: Annotated[
        list[Annotated[str, Field(pattern=NAME_PATTERN)]],
        Query(max_length=50, description="Repeat for several"),
    ],
) -> Response:
    """By sensor and target, the values that were served for its last 120 rows."""
    allowed = [name for name in sensor if key_of(request).sensor in (None, name)]
    return Reply(site.trends(service_of(request), allowed))
