"""The calls that take a table."""

import io
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from adaptsense.client import Predictions, Receipt
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.base import Settings
from adaptsense.domain.settings.reading import FileOptions
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.server.api.common import (
    PRINTABLE,
    DryRun,
    Name,
    Reason,
    Reply,
    example,
    key_of,
    router,
    service_of,
)
from adaptsense.server.api.replies.data import Accepted, BarePredictions, ChangedRows, Preview
from adaptsense.server.api.routes.exports import From, To
from adaptsense.server.intake import accepting, corrections, receiving
from adaptsense.server.intake.delivery import Call, Delivery
from adaptsense.server.queries.stored_data import Selection
from adaptsense.storage.database import now
from adaptsense.tables import ingest

predicting = router("write", "tables", direct=True)
write = router("write", "tables")
anyone = router("read", "tables", filters_itself=True)
admin = router("admin", "tables")
routers = (predicting, write, anyone, admin)

IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=200, description="A repeat with the same key gets the first reply"),
]
_ROWS = {"type": "array", "items": {"type": "object"}}
_EXAMPLE = {"time": "2026-03-02T08:00:00Z", "TI101": 81.2, "FI102": 6.4, "purity": 97.1}
_TABLE = {
    "requestBody": {
        "required": True,
        "description": "A table: CSV, JSON, xlsx, ARFF or line protocol, gzipped or not",
        "content": {
            "application/json": {
                "schema": {"type": "object", "properties": {"rows": _ROWS}, "required": ["rows"]},
                "example": {"rows": [_EXAMPLE]},
            },
            "text/csv": {
                "schema": {"type": "string"},
                "example": f"{','.join(_EXAMPLE)}\n{','.join(map(str, _EXAMPLE.values()))}",
            },
        },
    }
}
_OWN_OPTIONS = _TABLE | {
    "parameters": [
        {
            "name": name,
            "in": "query",
            "schema": {"type": "string"},
            "description": "That setting, for this table alone",
        }
        for name in FileOptions.model_fields
    ]
}


class DraftSettings(SensorSettings):
    """A preview comes before the targets are chosen."""

    targets: list[str] = Field([], max_length=20)


async def _body(request: Request) -> bytes:
    body = io.BytesIO()  # grows in place, where joining the chunks would need twice the memory
    async for chunk in request.stream():
        body.write(chunk)
    return body.getvalue()


def _options(request: Request) -> FileOptions:
    return FileOptions.model_validate(
        {k: v for k, v in request.query_params.items() if k in FileOptions.model_fields}
    )


async def _receive(request: Request, name: str, call: Call, key: str | None, **flags: bool) -> dict[str, Any]:
    content_type, actor = request.headers.get("content-type"), key_of(request).actor
    options = _options(request)
    delivery = Delivery(call, await _body(request), content_type, actor, key, options=options, **flags)
    return await run_in_threadpool(receiving.receive, service_of(request), name, delivery)


def _accepted(receipt: dict[str, Any], dry_run: bool) -> Response:
    return Reply(receipt, 200 if dry_run else 202)


_TAKES_LABELS: dict[str, Any] = {
    "status_code": 202,
    "response_model": Receipt,
    "openapi_extra": _OWN_OPTIONS,
    "responses": {200: {"model": Receipt, "description": "What would be stored, and how the table was read"}},
}


@predicting.post("/v1/sensors/{name}/predict", response_model=Predictions, openapi_extra=_OWN_OPTIONS)
async def predict(
    request: Request,
    name: Name,
    dry_run: DryRun = False,
    explain: Annotated[
        bool, Query(description="Split each value into a base, a bias and the tags' parts")
    ] = False,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Store rows of tags, and predict them."""
    return Reply(await _receive(request, name, "predict", idempotency_key, dry_run=dry_run, explain=explain))


@predicting.post("/endpoints/{name}/invocations", include_in_schema=False)  # where MLflow's own client posts
@predicting.post("/v1/sensors/{name}/invocations", openapi_extra=_TABLE, response_model=BarePredictions)
async def invocations(
    request: Request, name: Name, dry_run: DryRun = False, idempotency_key: IdempotencyKey = None
) -> Response:
    """Predict, with MLflow's reply: per row a value or state, or for several targets a record of them."""
    reply = await _receive(request, name, "predict", idempotency_key, dry_run=dry_run)
    return Reply({"predictions": [_bare(prediction) for prediction in reply["predictions"]]})


def _bare(prediction: dict[str, Any]) -> Any:
    """MLflow's reply has no place for quality, so a bad prediction is null."""
    values = prediction["values"]
    if prediction["quality"] == "bad":
        return None
    return (
        prediction["state"] if values is None else next(iter(values.values())) if len(values) == 1 else values
    )


@write.post("/v1/sensors/{name}/history", **_TAKES_LABELS)
async def add_history(
    request: Request,
    name: Name,
    more: Annotated[bool, Query(description="Only append; further history follows")] = False,
    dry_run: DryRun = False,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Store past rows with their labels, and start the initial search."""
    return _accepted(
        await _receive(request, name, "history", idempotency_key, more=more, dry_run=dry_run), dry_run
    )


@write.post("/v1/sensors/{name}/labels", **_TAKES_LABELS)
async def add_labels(
    request: Request, name: Name, dry_run: DryRun = False, idempotency_key: IdempotencyKey = None
) -> Response:
    """Lab results by row id or sample time. What is new or changed makes a batch."""
    return _accepted(await _receive(request, name, "labels", idempotency_key, dry_run=dry_run), dry_run)


@write.post("/v1/sensors/{name}/batches", **_TAKES_LABELS)
async def add_batch(
    request: Request, name: Name, dry_run: DryRun = False, idempotency_key: IdempotencyKey = None
) -> Response:
    """Rows with their labels, as one batch."""
    return _accepted(await _receive(request, name, "batches", idempotency_key, dry_run=dry_run), dry_run)


class HeldResult(Settings):
    """Named by `id` or by `time`."""

    model_config = example(time="2026-03-02T08:00:00Z")

    id: str | None = Field(None, pattern=PRINTABLE, coerce_numbers_to_str=True)
    time: str | None = Field(None, max_length=50)
    target: str | None = None
    """By default, every target of that sample."""


@write.post("/v1/sensors/{name}/labels/accept", response_model=Accepted)
def accept_label(request: Request, name: Name, result: HeldResult) -> Response:
    """Let the models learn a result that is held or set aside. To correct or withdraw it, send it again."""
    service, actor = service_of(request), key_of(request).actor
    return Reply(accepting.accept(service, actor, name, result.id, result.time, result.target))


@admin.patch("/v1/sensors/{name}/rows", openapi_extra=_OWN_OPTIONS, response_model=ChangedRows)
async def correct_rows(
    request: Request, name: Name, reason: Reason = "", dry_run: DryRun = False
) -> Response:
    """Replace readings of stored rows, named by id or time. An empty cell changes nothing."""
    arguments = service_of(request), key_of(request).actor, name, await _body(request), reason
    return Reply(
        await run_in_threadpool(corrections.correct, *arguments, dry_run=dry_run, options=_options(request))
    )


@admin.delete("/v1/sensors/{name}/rows", response_model=ChangedRows)
def delete_rows(
    request: Request,
    name: Name,
    id: Annotated[
        list[Annotated[str, Field(pattern=PRINTABLE)]],
        Query(max_length=1000, description="Repeat for several"),
    ] = [],  # noqa: B006
    start: From = None,
    end: To = None,
    reason: Reason = "",
    dry_run: DryRun = False,
) -> Response:
    """Delete rows, by id or by period."""
    service, actor = service_of(request), key_of(request).actor
    return Reply(corrections.delete(service, actor, name, id, Selection(start, end), reason, dry_run=dry_run))


@anyone.post("/v1/inspect", openapi_extra=_TABLE, response_model=Preview)
async def inspect(
    request: Request,
    settings: Annotated[str | None, Query(description="A sensor's settings, as JSON")] = None,
) -> Response:
    """How a table would be read, without a sensor."""
    parsed = None if settings is None else DraftSettings.model_validate_json(settings)
    body, content_type = await _body(request), request.headers.get("content-type")
    return Reply(
        await run_in_threadpool(
            ingest.preview,
            body,
            parsed,
            Schema(),
            expect="both",
            clock=ingest.Clock(now()),
            content_type=content_type,
        )
    )
