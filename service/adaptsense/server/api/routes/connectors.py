"""Connectors' reports on their health."""

from typing import Annotated

from fastapi import Path, Request, Response

from adaptsense.domain.connector_health import ConnectorHealth
from adaptsense.server.api.common import Name, Reply, example, key_of, router, service_of
from adaptsense.server.api.replies import ReplyModel
from adaptsense.server.intake import connectors

write, admin = router("write", "sensors"), router("admin", "sensors")
routers = (write, admin)

ConnectorId = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]{1,64}$", description="The connector's own id")]


class Report(ConnectorHealth):
    model_config = example(name="plant on gateway", sources=[{"name": "opc.tcp://plc:4840"}])


class Heard(ReplyModel):
    id: str


@write.put("/v1/sensors/{name}/connectors/{connector}", response_model=Heard)
def report_health(request: Request, name: Name, connector: ConnectorId, health: Report) -> Response:
    """In place of that connector's last report. The sensor lists it under `connectors`."""
    connectors.report(service_of(request), name, connector, health)
    return Reply({"id": connector})


@admin.delete("/v1/sensors/{name}/connectors/{connector}", status_code=204)
def forget_connector(request: Request, name: Name, connector: ConnectorId) -> None:
    """For one that is gone for good, and would otherwise count as silent."""
    connectors.forget(service_of(request), key_of(request).actor, name, connector)
