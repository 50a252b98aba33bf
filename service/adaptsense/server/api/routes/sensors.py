"""Sensors: create, read, operate and delete."""

from typing import Annotated, Any, Literal

from fastapi import Body, Header, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import Field

from adaptsense.dashboard.connector_file import Kind, connector_file
from adaptsense.domain.settings.base import Settings
from adaptsense.domain.settings.sensor import NAME_PATTERN, SensorSettings
from adaptsense.server.admin import lifecycle, proposing, revising
from adaptsense.server.admin.grounds import Grounds
from adaptsense.server.admin.proposing import Change
from adaptsense.server.api.common import (
    MAX_NUMBER,
    PRINTABLE,
    Before,
    DryRun,
    Limit,
    Name,
    Reason,
    Reply,
    example,
    key_of,
    router,
    service_of,
)
from adaptsense.server.api.replies.errors import ErrorsDocument
from adaptsense.server.api.replies.proposals import Proposed
from adaptsense.server.api.replies.sensors import (
    RevisionEffects,
    RevisionList,
    SensorDetails,
    SensorList,
    TagsReport,
)
from adaptsense.server.api.replies.system import AuditLog
from adaptsense.server.queries import errors, model_history, overview, tag_health

listing = router("read", "sensors", filters_itself=True)
read = router("read", "sensors")
admin = router("admin", "sensors")
routers = (listing, read, admin)

MadeFrom = Annotated[
    int | None, Query(ge=0, le=MAX_NUMBER, description="409 unless this is still the sensor's `revision`")
]
_PROPOSED: dict[int | str, dict[str, Any]] = {
    202: {"model": Proposed, "description": "It waits for `approval`"}
}


class NewSensor(SensorSettings):
    model_config = example(name="column", targets=["purity"])

    name: str = Field(pattern=NAME_PATTERN)
    """Letters, digits, `_`, `.` and `-`."""

    def settings(self) -> SensorSettings:
        unset = {"zone"} - self.model_fields_set  # reading tables tells a chosen UTC from the default
        return SensorSettings.model_validate(self.model_dump(exclude={"name", *unset}))


class Pin(Settings):
    model_config = example(version=1)

    version: int = Field(ge=1, le=MAX_NUMBER)
    strategy: str | None = None
    """By default, the one that serves."""
    bias: Literal["frozen", "live"] = "frozen"
    """A live one follows the lab, while the version's gains stay."""
    reason: str | None = Field(None, pattern=PRINTABLE)
    """For the audit log."""


@admin.post("/v1/sensors", status_code=201, response_model=SensorDetails)
def create_sensor(request: Request, sensor: NewSensor) -> Response:
    """Only `name` and `targets` are required."""
    lifecycle.create(service_of(request), key_of(request).actor, sensor.name, sensor.settings())
    return Reply(overview.describe(service_of(request), sensor.name), 201, location_of(request, sensor.name))


def location_of(request: Request, name: str) -> dict[str, str]:
    """The header that points to a new sensor."""
    return {"Location": f"{request.base_url.path}v1/sensors/{name}"}


@listing.get("/v1/sensors", response_model=SensorList)
def list_sensors(request: Request) -> Response:
    """Every sensor that the key may read, and how many workers are alive."""
    return Reply(overview.describe_all(service_of(request), key_of(request).sensor))


@read.get("/v1/sensors/{name}", response_model=SensorDetails)
def get_sensor(request: Request, name: Name) -> Response:
    """Settings, `ready`, `batches`, `pending`, the latest prediction and each lane's progress."""
    return Reply(overview.describe(service_of(request), name))


@admin.patch("/v1/sensors/{name}", response_model=SensorDetails | RevisionEffects, responses=_PROPOSED)
def change_sensor(
    request: Request,
    name: Name,
    changes: Annotated[dict[str, Any], Body(examples=[{"paused": False}])],
    dry_run: DryRun = False,
    revision: MadeFrom = None,
    reason: Reason = "",
) -> Response:
    """Change settings by a JSON merge patch, where null restores a default. A dry run tells the effects."""
    if dry_run:
        return Reply(revising.try_out(service_of(request), name, changes, Grounds(revision=revision)))
    return _submit(request, name, Change("settings", changes), reason, revision)


def _submit(request: Request, name: str, change: Change, reason: str, revision: int | None) -> Response:
    proposal = proposing.submit(service_of(request), key_of(request), name, change, reason, revision)
    return get_sensor(request, name) if proposal is None else Reply({"proposal": proposal}, 202)


@read.get("/v1/sensors/{name}/revisions", response_model=RevisionList)
def get_revisions(request: Request, name: Name, before: Before = None, limit: Limit = 100) -> Response:
    """Who changed which setting, when and why. Newest first."""
    return Reply({"revisions": model_history.sensor_revisions(service_of(request), name, before, limit)})


@admin.delete("/v1/sensors/{name}", status_code=204)
def delete_sensor(request: Request, name: Name) -> None:
    """With all its rows, labels and versions."""
    lifecycle.delete(service_of(request), key_of(request).actor, name)


@admin.put("/v1/sensors/{name}/pin", response_model=SensorDetails, responses=_PROPOSED)
def pin_version(
    request: Request, name: Name, pin: Pin, revision: MadeFrom = None, reason: Reason = ""
) -> Response:
    """Serve this version until it is unpinned; an earlier one is a rollback. The lanes carry on."""
    change = Change("pin", pin.model_dump(exclude={"reason"}))
    return _submit(request, name, change, pin.reason or reason, revision)


@admin.delete("/v1/sensors/{name}/pin", response_model=SensorDetails, responses=_PROPOSED)
def unpin_version(request: Request, name: Name, revision: MadeFrom = None, reason: Reason = "") -> Response:
    """Serve the strategy's latest version again."""
    return _submit(request, name, Change("unpin", {}), reason, revision)


@read.get(
    "/v1/sensors/{name}/errors",
    responses={304: {"description": "Nothing has changed"}},
    response_model=ErrorsDocument,
)
def get_errors(
    request: Request,
    name: Name,
    since: Annotated[
        int | None, Query(ge=0, description="An earlier `cursor`: list only the batches that changed")
    ] = None,
    last: Annotated[
        int | None, Query(ge=1, le=MAX_NUMBER, description="List only the latest batches")
    ] = None,
    if_none_match: Annotated[str, Header()] = "",
) -> Response:
    """The errors document."""
    known = {tag.strip().removeprefix("W/").strip('"') for tag in if_none_match.split(",")}
    tag, document = errors.document(service_of(request), name, since, last, unless=known)
    headers = {"ETag": f'"{tag}"', "Cache-Control": "private, no-cache"}
    if document is None:
        return Response(status_code=304, headers=headers)
    return Reply(document, headers=headers)


@read.get("/v1/sensors/{name}/tags", response_model=TagsReport)
def get_tag_health(request: Request, name: Name) -> Response:
    """Each tag's health over the latest rows, and the latest rejections."""
    return Reply(tag_health.tag_health(service_of(request), name))


@read.get("/v1/sensors/{name}/connector", response_class=PlainTextResponse)
def get_connector_file(request: Request, name: Name, kind: Kind = "opcua") -> str:
    """A file for `adaptsense connect`, with this sensor's tags and targets filled in."""
    sensor, address = overview.describe(service_of(request), name), str(request.base_url).rstrip("/")
    return connector_file(sensor, address, kind)


@read.get("/v1/sensors/{name}/audit", response_model=AuditLog)
def get_sensor_audit(request: Request, name: Name, before: Before = None, limit: Limit = 100) -> Response:
    """Changes to the sensor, newest first."""
    return Reply({"entries": model_history.audit_log(service_of(request), name, before, limit)})
