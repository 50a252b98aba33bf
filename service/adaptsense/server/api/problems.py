"""Errors as RFC 9457 problem documents."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from sqlalchemy.exc import DataError, InterfaceError, OperationalError, TimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from adaptsense.domain.problems import BadInput, Busy, Conflict, Forbidden, Interrupted, NotFound, TooLarge
from adaptsense.storage.database import disk_trouble

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_STATUS = {TooLarge: 413, Forbidden: 403, NotFound: 404, Conflict: 409}
_RETRY = {"Retry-After": "2"}


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    row: int | None = None
    column: str | None = None


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **where: Any) -> Response:
    detail = detail[:2000].encode(errors="replace").decode()
    body = ProblemDocument(title=HTTPStatus(status).phrase, status=status, detail=detail, **where)
    return Response(to_json(body), status, headers, MEDIA_TYPE)


def to_problem(error: Exception) -> Response:
    if isinstance(error, BadInput):
        return problem(_STATUS.get(type(error), 422), str(error), row=error.row, column=error.column)
    if isinstance(error, RequestValidationError | ValidationError):
        faults = [
            f"{'.'.join(map(str, e['loc'])).removeprefix('body').lstrip('.')}: {e['msg']}"
            for e in error.errors()
        ]
        faults = [fault.replace(": Value error, ", ": ", 1).lstrip(": ") for fault in faults]
        return problem(422, "; ".join(faults[:10]))
    if isinstance(error, Busy):
        return problem(503, str(error), _RETRY)
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, ClientDisconnect):
        return problem(400, "the client left before the body was complete")
    if isinstance(error, DataError):
        return problem(422, f"the database cannot hold a value in this request: {error.orig}")
    if cause := disk_trouble(error):
        log.error(cause)
        return problem(507, f"{cause}, so nothing was stored; free some space, and send the request again")
    if isinstance(error, OperationalError | InterfaceError | TimeoutError | Interrupted):
        log.error("a request was interrupted: %s", error)
        part = "the model's process" if isinstance(error, Interrupted) else "the database"
        return problem(503, f"{part} is unavailable; send the request again", _RETRY)
    log.error("a request failed", exc_info=error)
    return problem(500, "the service failed; its log has the cause")


def install(app: FastAPI) -> None:
    """FastAPI handles these two itself unless told otherwise. All others reach the gate."""

    async def handle(request: Request, error: Exception) -> Response:
        return to_problem(error)

    app.add_exception_handler(HTTPException, handle)
    app.add_exception_handler(RequestValidationError, handle)
