"""Versions, pipelines and searches."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from adaptsense.domain.strategy import HISTORY_TRIALS
from adaptsense.models.pipelines import recipes
from adaptsense.server.admin import lifecycle
from adaptsense.server.api.common import (
    MAX_NUMBER,
    Before,
    Limit,
    Name,
    Number,
    Reply,
    key_of,
    router,
    service_of,
)
from adaptsense.server.api.replies.models import (
    CancelledSearches,
    PipelineDocument,
    ScoredRows,
    SearchList,
    Similarities,
    TrialList,
    VersionList,
    VersionSummary,
)
from adaptsense.server.queries import model_history

read = router("read", "models")
admin = router("admin", "models")
routers = (read, admin)

Lane = Annotated[str | None, Query(description="By default, the strategy that serves")]
Output = Annotated[str | None, Query(description="A numeric target, or `state`. By default the first")]


@read.get("/v1/sensors/{name}/versions", response_model=VersionList)
def get_versions(
    request: Request, name: Name, strategy: Lane = None, before: Before = None, limit: Limit = 100
) -> Response:
    """A lane's versions with their recipes, newest first."""
    return Reply(
        {"versions": model_history.lane_versions(service_of(request), name, strategy, before, limit)}
    )


@read.get("/v1/sensors/{name}/versions/{number}", response_model=VersionSummary)
def get_version(request: Request, name: Name, number: Number, strategy: Lane = None) -> Response:
    """One version: its recipe, and the batches that it learnt."""
    return Reply(model_history.version(service_of(request), name, strategy, number))


@read.get(
    "/v1/sensors/{name}/versions/{number}/pipeline",
    responses={200: {"content": {"application/xml": {}, "image/svg+xml": {}}}},
    response_model=PipelineDocument,
)
def get_pipeline(
    request: Request,
    name: Name,
    number: Number,
    strategy: Lane = None,
    output: Output = None,
    format: Literal["json", "pnml", "svg"] = "json",
) -> Response:
    """A version's pipeline as a Petri net."""
    recipe = model_history.pipeline_recipe(service_of(request), name, strategy, number, output)
    if format == "pnml":
        return Response(recipes.pnml(recipe), media_type="application/xml")
    if format == "svg":
        return Response(recipes.svg(recipe), media_type="image/svg+xml")
    return Reply({part: recipe.get(part) for part in ("pipeline", "net", "command")})


@read.get("/v1/sensors/{name}/similarity", response_model=Similarities)
def get_similarity(
    request: Request,
    name: Name,
    strategy: Lane = None,
    output: Output = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Response:
    """How alike the pipelines of a lane's latest versions are, from 0 to 1."""
    return Reply(model_history.similarity(service_of(request), name, strategy, output, limit))


@read.get("/v1/sensors/{name}/trials", response_model=TrialList)
def get_trials(
    request: Request,
    name: Name,
    strategy: Lane = None,
    output: Output = None,
    limit: Annotated[int, Query(ge=1, le=HISTORY_TRIALS)] = 500,
) -> Response:
    """The end of a lane's search history, oldest first. A trial's `error` is a validation score."""
    return Reply({"trials": model_history.trials(service_of(request), name, strategy, output, limit)})


@read.get("/v1/sensors/{name}/scored", response_model=ScoredRows)
def get_scored(
    request: Request, name: Name, strategy: Lane = None, output: Output = None, limit: Limit = 1000
) -> Response:
    """A lane's latest predictions beside their labels, for a parity plot."""
    return Reply(model_history.scored(service_of(request), name, strategy, output, limit))


@read.get("/v1/sensors/{name}/searches", response_model=SearchList)
def get_searches(request: Request, name: Name, before: Before = None, limit: Limit = 100) -> Response:
    """Newest first. One that has not `finished` is running."""
    return Reply({"searches": model_history.sensor_searches(service_of(request), name, before, limit)})


@admin.post("/v1/sensors/{name}/searches/cancel", response_model=CancelledSearches)
def cancel_searches(
    request: Request,
    name: Name,
    id: Annotated[int | None, Query(ge=1, le=MAX_NUMBER, description="By default, all")] = None,
) -> Response:
    """End running searches now, each with the best pipeline that it has."""
    return Reply(
        {"cancelled": lifecycle.cancel_searches(service_of(request), key_of(request).actor, name, id)}
    )
