"""Proposals: read, approve and reject."""

from fastapi import Request, Response

from adaptsense.server.admin import proposing
from adaptsense.server.api.common import (
    Before,
    Limit,
    Name,
    Number,
    Reason,
    Reply,
    key_of,
    router,
    service_of,
)
from adaptsense.server.api.replies.proposals import ProposalList
from adaptsense.server.api.replies.sensors import SensorDetails
from adaptsense.server.api.routes.sensors import get_sensor

read, admin = router("read", "sensors"), router("admin", "sensors")
routers = (read, admin)


@read.get("/v1/sensors/{name}/proposals", response_model=ProposalList)
def get_proposals(
    request: Request,
    name: Name,
    status: proposing.Status | None = None,
    before: Before = None,
    limit: Limit = 100,
) -> Response:
    """Changes that were asked for under `approval`, each with its dry run. Newest first."""
    return Reply({"proposals": proposing.listed(service_of(request), name, status, before, limit)})


@admin.post("/v1/sensors/{name}/proposals/{number}/approve", response_model=SensorDetails)
def approve_proposal(request: Request, name: Name, number: Number, reason: Reason = "") -> Response:
    """Make the change. The proposer gets 403, and a proposal that could undo a later change 409."""
    proposing.approve(service_of(request), key_of(request), name, number, reason)
    return get_sensor(request, name)


@admin.post("/v1/sensors/{name}/proposals/{number}/reject", response_model=SensorDetails)
def reject_proposal(request: Request, name: Name, number: Number, reason: Reason = "") -> Response:
    """The proposer may do so too, to withdraw it."""
    proposing.reject(service_of(request), key_of(request), name, number, reason)
    return get_sensor(request, name)
