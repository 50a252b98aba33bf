"""A sensor from several files in one call, and the question whether it would be worth it."""

import threading
from typing import Annotated

from fastapi import Form, Query, Request, Response, UploadFile
from pydantic import TypeAdapter

from adaptsense.dashboard.recommendation import best_strategy, recommendation
from adaptsense.domain.data import Json
from adaptsense.domain.outputs import present
from adaptsense.domain.problems import BadInput, Busy
from adaptsense.domain.settings.reading import FileOptions
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.online.replay import Dataset, Plan, backtest
from adaptsense.online.replay.alignment import misalignments
from adaptsense.online.replay.delay import with_delay
from adaptsense.online.replay.pace import paced
from adaptsense.server.api.common import DryRun, Reply, key_of, router, service_of
from adaptsense.server.api.replies.onboarding import Onboarded, Outlook
from adaptsense.server.api.routes.sensors import NewSensor, location_of
from adaptsense.server.api.routes.tables import IdempotencyKey
from adaptsense.server.context import Service
from adaptsense.server.intake import onboarding
from adaptsense.tables.ingest.suggestions import suggested_sampling
from adaptsense.tables.view.compatibility import with_task

admin = router("admin", "sensors")
routers = (admin,)

MAX_FILES = 20
_QUICK = Plan(most=100)
_ONE_BACKTEST = threading.Lock()  # it runs beside predictions, so it must stay small
_OPTIONS = TypeAdapter(list[FileOptions])


@admin.post("/v1/onboard", status_code=201, response_model=Onboarded, responses={200: {"model": Outlook}})
def onboard(
    request: Request,
    sensor: Annotated[
        str, Form(description="As for POST /v1/sensors", examples=['{"name": "column", "targets": ["y"]}'])
    ],
    files: list[UploadFile],
    options: Annotated[str, Form(description="A JSON list of how each file is read")] = "[]",
    dry_run: DryRun = False,
    backtest: Annotated[bool, Query(description="A dry run that also tries `auto` on the history")] = False,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Create a sensor with its history, all or nothing. Give files of rows before those of lab results."""
    new, chosen = NewSensor.model_validate_json(sensor), _OPTIONS.validate_json(options)
    if len(files) > MAX_FILES or len(chosen) not in (0, len(files)):
        raise BadInput(f"give at most {MAX_FILES} files, and `options` for all of them or for none")
    given = [
        onboarding.HistoryFile((file.filename or "a file")[:100], file.file.read(), own)
        for file, own in zip(files, chosen or [FileOptions()] * len(files), strict=True)
    ]
    service, settings = service_of(request), new.settings()
    if dry_run or backtest:
        return Reply(_outlook(service, settings, given, tries=backtest))
    reply = onboarding.create(service, key_of(request).actor, new.name, settings, given, idempotency_key)
    return Reply(reply, 201, location_of(request, new.name))


def _outlook(
    service: Service, settings: SensorSettings, files: list[onboarding.HistoryFile], *, tries: bool
) -> Json:
    uploads = onboarding.read_all(settings, files)
    settings = with_task(settings, uploads[-1].schema)
    dataset = Dataset.of_uploads(settings, *uploads)
    targets = {
        name: {"used": int(present(values[dataset.rows.running]).sum()), "unused": dataset.unused[name]}
        for name, values in dataset.results.items()
    }
    answer, assumptions = _tried(service, settings, dataset) if tries else (None, [])
    suggested = [
        suggestion
        for target, values in dataset.results.items()
        if settings.task == "regress"
        for suggestion in suggested_sampling(
            target, values, dataset.sampled if dataset.timed else None, dataset.rows, dataset.tags
        )
    ]
    return {
        "rows": len(dataset),
        "targets": targets,
        "suggested": suggested,
        "recommendation": answer,
        "assumptions": assumptions,
        "notes": [
            *misalignments(dataset),
            *(f"{file.name}: {note}" for file, own in zip(files, uploads, strict=True) for note in own.notes),
        ],
    }


def _tried(service: Service, settings: SensorSettings, dataset: Dataset) -> tuple[str, list[str]]:
    """`auto` without its search, against the last lab value."""
    quick = {"auto": settings.auto.model_copy(update={"search": False}), "min_rows": settings.min_rows}
    settings, assumptions = paced(dataset, settings.model_copy(update=quick), _QUICK)
    strategies = {name: service.strategy(name) for name in ("auto", "last-value")}
    if not _ONE_BACKTEST.acquire(blocking=False):
        raise Busy("another backtest is running; ask again in a moment")
    try:
        result = backtest(dataset, settings, strategies, _QUICK)
        result = with_delay(result, best_strategy(result.errors()), strategies, _QUICK)
        return recommendation(result.errors()), assumptions
    finally:
        _ONE_BACKTEST.release()
