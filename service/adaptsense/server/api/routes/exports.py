"""Stored data, by range of time."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Request, Response

from adaptsense.server.api.common import PRINTABLE, Before, Limit, Name, Reply, router, service_of
from adaptsense.server.api.replies.data import BatchList, Chart, LabelPage, PredictionPage, RowPage
from adaptsense.server.queries import model_history, stored_data
from adaptsense.server.queries.stored_data import Page, Selection

read = router("read", "exports")
routers = (read,)

MAX_PAGE = 10_000
From = Annotated[
    str | None, Query(alias="from", max_length=50, description="A time; a row number where rows have none")
]
To = Annotated[str | None, Query(alias="to", max_length=50, description="The same, not included")]
Format = Annotated[
    Literal["json", "csv"] | None, Query(description="By default JSON, unless Accept asks for text/csv")
]
_OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


async def _selection(
    start: From = None,
    end: To = None,
    after: Annotated[
        str | None, Query(pattern=r"^-?[0-4]?[0-9]{1,18}_[0-9]{1,18}$", description="The last page's `next`")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1000,
) -> Selection:
    return Selection(start, end, after, limit)


Selected = Annotated[Selection, Depends(_selection)]


def _reply(request: Request, kind: str, page: Page, format: str | None) -> Response:
    headers = {}
    if page.next:
        following = request.url.include_query_params(after=page.next)
        headers["Link"] = f'<{following.path}?{following.query}>; rel="next"'
    if format == "csv" or (format is None and "text/csv" in request.headers.get("accept", "")):
        return Response(page.csv(), headers=headers, media_type="text/csv")
    return Reply({kind: page.items, "next": page.next}, headers=headers)


@read.get("/v1/sensors/{name}/rows", responses=_OR_CSV, response_model=RowPage)
def get_rows(
    request: Request,
    name: Name,
    selection: Selected,
    raw: Annotated[bool, Query(description="Every column as it came")] = False,
    format: Format = None,
) -> Response:
    """Rows as models see them, oldest first."""
    return _reply(
        request, "rows", stored_data.stored_rows(service_of(request), name, selection, raw=raw), format
    )


@read.get("/v1/sensors/{name}/predictions", responses=_OR_CSV, response_model=PredictionPage)
def get_predictions(request: Request, name: Name, selection: Selected, format: Format = None) -> Response:
    """The predictions that clients got, oldest first."""
    return _reply(
        request, "predictions", stored_data.predictions(service_of(request), name, selection), format
    )


@read.get("/v1/sensors/{name}/labels", responses=_OR_CSV, response_model=LabelPage)
def get_labels(
    request: Request,
    name: Name,
    selection: Selected,
    revisions: Annotated[bool, Query(description="Replaced and withdrawn results too")] = False,
    waiting: Annotated[
        bool | None, Query(description="Only those that wait for their row, or only the others")
    ] = None,
    held: Annotated[
        bool | None, Query(description="Only those that are held or set aside, or only the others")
    ] = None,
    target: Annotated[
        str | None,
        Query(pattern=PRINTABLE, description="Only this one; it may be a former target, or another analyte"),
    ] = None,
    newest: Annotated[bool, Query(description="The last `limit`; `next` then leads to older ones")] = False,
    format: Format = None,
) -> Response:
    """Lab results by sample time, one per target."""
    page = stored_data.labels(
        service_of(request),
        name,
        selection,
        revisions=revisions,
        waiting=waiting,
        target=target,
        held=held,
        newest=newest,
    )
    return _reply(request, "labels", page, format)


@read.get("/v1/sensors/{name}/series", response_model=Chart)
def get_series(
    request: Request,
    name: Name,
    start: From = None,
    end: To = None,
    points: Annotated[int, Query(ge=1, le=2000)] = 800,
) -> Response:
    """Predictions and labels for a chart, in at most `points` buckets that each keep their extremes."""
    return Reply(stored_data.series(service_of(request), name, Selection(start, end, limit=points)))


@read.get("/v1/sensors/{name}/batches", response_model=BatchList)
def get_batches(request: Request, name: Name, before: Before = None, limit: Limit = 100) -> Response:
    """Newest first, each with the served error on its rows."""
    return Reply({"batches": model_history.batches(service_of(request), name, before, limit)})
