"""What routes share: access by scope, parameters and the JSON reply."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from adaptsense.domain.settings.sensor import NAME_PATTERN
from adaptsense.server.api.problems import MEDIA_TYPE, ProblemDocument
from adaptsense.server.context import Service
from adaptsense.storage.keys import Key, Scope

MAX_NUMBER = 2**31 - 2
PRINTABLE = r"^[^\x00-\x1f]{0,1000}$"

Name = Annotated[str, Path(pattern=NAME_PATTERN, description="The sensor's name")]
Number = Annotated[int, Path(ge=1, le=MAX_NUMBER)]
Before = Annotated[int | None, Query(ge=0, le=MAX_NUMBER, description="Only those with a lower number")]
DryRun = Annotated[bool, Query(description="Store nothing")]
Reason = Annotated[str, Query(pattern=PRINTABLE, description="For the audit log")]
Limit = Annotated[int, Query(ge=1, le=1000)]
_Handler = Callable[[Request], Awaitable[Response]]


def example(**body: Any) -> ConfigDict:
    """What the API's docs offer to send. Without it they make up a body that is refused."""
    return ConfigDict(json_schema_extra={"examples": [body]})


def service_of(request: Request) -> Service:
    return request.app.state.service


def key_of(request: Request) -> Key:
    return request.scope["key"]


def router(scope: Scope, tag: str, *, filters_itself: bool = False, direct: bool = False) -> APIRouter:
    """Routes for keys of at least that scope.

    A key for one sensor opens only routes whose path names that sensor, and those that filter what they show.
    `direct` routes are called as `_called_directly` describes.
    """

    def authorise(request: Request) -> None:
        key = key_of(request)
        if not key.allows(scope):
            raise HTTPException(
                403, f"this call needs a key with the {scope} scope, and this one has {key.scope}"
            )
        if key.sensor not in (None, request.path_params.get("name")) and not filters_itself:
            raise HTTPException(403, f"this key is for the sensor {key.sensor} alone")

    class Route(APIRoute):
        def get_route_handler(self) -> Any:
            usual = super().get_route_handler()
            handler = _called_directly(self.endpoint, usual) if direct else usual

            async def authorised(request: Request) -> Response:
                authorise(request)
                return await handler(request)

            return authorised

    refusal = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": ProblemDocument.model_json_schema()}},
    }
    return APIRouter(tags=[tag], route_class=Route, responses={"4XX": refusal})


def _called_directly(endpoint: Callable[..., Awaitable[Response]], usual: _Handler) -> _Handler:
    """Validate the parameters in one call. FastAPI takes them one by one, which a prediction would notice.

    The endpoint takes the request, the header `Idempotency-Key`, and single values from path and query.
    """
    fields: dict[str, Any] = {
        name: (each.annotation, ... if each.default is each.empty else each.default)
        for name, each in inspect.signature(endpoint).parameters.items()
        if name != "request"
    }
    parameters = create_model("Parameters", **fields)

    async def handle(request: Request) -> Response:
        key = {"idempotency_key": request.headers.get("idempotency-key")}
        try:
            given = parameters.model_validate({**request.query_params, **request.path_params, **key})
        except ValidationError:
            return await usual(request)  # which words the refusal as for every other route
        return await endpoint(request, **vars(given))

    return handle


class Reply(JSONResponse):
    """JSON, written in one pass."""

    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null")
