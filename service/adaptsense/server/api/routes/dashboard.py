"""The dashboard and the API docs page. They hold no data, so they need no key."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from adaptsense.dashboard.assets import PAGE_POLICY, files

public = APIRouter(include_in_schema=False)
routers = (public,)

_FILES = files()
_METHODS = ["GET", "HEAD"]
# Browsers ask again each time, so that an upgrade never mixes old and new scripts.
_HEADERS = {"Content-Security-Policy": PAGE_POLICY, "Cache-Control": "no-cache"}


@public.api_route("/static/{name}", methods=_METHODS)
def get_file(request: Request, name: str) -> Response:
    if (path := _FILES.get(name)) is None:
        raise HTTPException(404, "the dashboard has no such file")
    # Windows' registry can name a type for scripts that browsers refuse to run.
    media_type = "text/javascript" if path.suffix == ".js" else None
    reply = FileResponse(path, headers=_HEADERS, media_type=media_type, stat_result=path.stat())
    if request.headers.get("if-none-match") == reply.headers["etag"]:
        return Response(status_code=304, headers={**_HEADERS, "ETag": reply.headers["etag"]})
    return reply


@public.api_route("/", methods=_METHODS)
def get_dashboard(request: Request) -> Response:
    return get_file(request, "index.html")


@public.api_route("/docs", methods=_METHODS)
def get_docs(request: Request) -> Response:
    return get_file(request, "docs.html")


@public.api_route("/favicon.ico", methods=_METHODS)
def get_icon(request: Request) -> Response:
    return get_file(request, "icon.svg")
