"""What a reviewer asks for: responses, an equation, why the value moved, tags' trends, and all that
as a report.
"""

from typing import Annotated, Literal

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import Field

from adaptsense.dashboard import offline
from adaptsense.server.api.common import PRINTABLE, Name, Number, Reply, router, service_of
from adaptsense.server.api.replies.data import TagTrends
from adaptsense.server.api.replies.lots import Lots
from adaptsense.server.api.replies.models import Comparison, Difference, Equation, StepResponse, Worth
from adaptsense.server.api.routes.exports import From, To
from adaptsense.server.api.routes.models import Lane
from adaptsense.server.queries import insight, lots, review, tag_health
from adaptsense.server.queries.comparison import comparison
from adaptsense.server.queries.difference import difference
from adaptsense.server.queries.equations import equation_table, equations
from adaptsense.server.queries.stored_data import Selection
from adaptsense.server.queries.worth import worth_of

read = router("read", "insight")
routers = (read,)


@read.get("/v1/sensors/{name}/versions/{number}/response", response_model=dict[str, dict[str, StepResponse]])
def get_response(request: Request, name: Name, number: Number, strategy: Lane = None) -> Response:
    """By target and tag, the step response at the present operating point."""
    return Reply(insight.step_responses(service_of(request), name, strategy, number))


@read.get(
    "/v1/sensors/{name}/versions/{number}/equation",
    response_model=dict[str, Equation | None],
    responses={200: {"content": {"text/csv": {}}}},
)
def get_equation(
    request: Request,
    name: Name,
    number: Number,
    strategy: Lane = None,
    format: Literal["json", "csv"] = "json",
    logs: Annotated[bool, Query(description="Use logarithms where the model does")] = False,
) -> Response:
    """By target, an equation over the few tags that matter, with its error beside the full model's."""
    found = equations(service_of(request), name, strategy, number, logs=logs)
    return Reply(found) if format == "json" else Response(equation_table(found).csv(), media_type="text/csv")


@read.get("/v1/sensors/{name}/versions/{number}/comparison", response_model=dict[str, Comparison | None])
def get_comparison(request: Request, name: Name, number: Number, strategy: Lane = None) -> Response:
    """By target, its error on later lab results, with its bias frozen or live, beside its strategy's."""
    return Reply(comparison(service_of(request), name, strategy, number))


@read.get(
    "/v1/sensors/{name}/worth", response_model=dict[str, dict[Literal["1", "2", "3", "6"], Worth] | None]
)
def get_worth(request: Request, name: Name) -> Response:
    """By target, and for keeping every 1st, 2nd, 3rd and 6th lab result: errors and margins."""
    return Reply(worth_of(service_of(request), name))


@read.get("/v1/sensors/{name}/difference", response_model=Difference)
def get_difference(
    request: Request,
    name: Name,
    start: Annotated[str, Query(alias="from", max_length=50)],
    end: Annotated[str, Query(alias="to", max_length=50)],
) -> Response:
    """What made the served value differ between two moments."""
    return Reply(difference(service_of(request), name, start, end))


@read.get("/v1/sensors/{name}/tags/series", response_model=TagTrends)
def get_tag_trends(
    request: Request,
    name: Name,
    tag: Annotated[
        list[Annotated[str, Field(pattern=PRINTABLE)]], Query(max_length=8, description="Repeat for several")
    ],
    start: From = None,
    end: To = None,
    points: Annotated[int, Query(ge=1, le=2000)] = 800,
) -> Response:
    """Tags thinned for a chart, with the readings that the checks do not believe."""
    return Reply(tag_health.trends(service_of(request), name, tag, Selection(start, end, limit=points)))


@read.get("/v1/sensors/{name}/lots", response_model=Lots)
def get_lots(request: Request, name: Name, last: Annotated[int, Query(ge=1, le=100)] = 10) -> Response:
    """The latest lots, newest first, each with its first and last row."""
    return Reply(lots.latest(service_of(request), name, last))


@read.get("/v1/sensors/{name}/report", response_class=HTMLResponse)
def get_report(request: Request, name: Name) -> Response:
    """A review of the sensor as it is now, as one file that needs no network."""
    page = offline.review(review.document(service_of(request), name))
    return HTMLResponse(page, headers={"Content-Disposition": f'attachment; filename="{name}-review.html"'})
