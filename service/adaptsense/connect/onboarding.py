"""`--onboard`: give sensors that have no history the past that their sources keep."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import timedelta
from typing import Any

from adaptsense.client import Client, Refused, Unavailable
from adaptsense.connect.reporting import cause_of, log
from adaptsense.connect.running import links_of, open_spool
from adaptsense.connect.sending import remarks_of, rows_to_send
from adaptsense.connect.sources import Hub
from adaptsense.connect.spool import Table
from adaptsense.domain.problems import BadInput


class _History:
    """A sink that sends at once. It starts without marks, so an attempt that failed is simply made again."""

    def __init__(self, client: Client, sensors: list[str]) -> None:
        self._client, self._sensors = client, sensors
        self._marks: dict[str, Any] = {}
        self.marks: dict[str, Any] = {}  # those of them for which something was sent
        self.labelled: set[str] = set()

    def mark(self, source: str) -> Any:
        return self._marks.get(source)

    def put(
        self, sensors: Sequence[str], tables: Sequence[Table], marks: dict[str, Any], due: float = 0
    ) -> list[str]:
        for sensor in (sensor for sensor in sensors if sensor in self._sensors):
            for table in tables:
                options: dict[str, Any] = table.options
                rows = rows_to_send(self._client, sensor, table)
                reply = self._client.send(sensor, "history", rows, more=True, **options)
                if remarks := remarks_of(reply):
                    log.warning("%s: the service rejects: %s", sensor, remarks)
                if any(count for kind, count in reply["labels"].items() if kind != "waiting"):
                    self.labelled.add(sensor)
        self._marks |= marks
        self.marks |= marks if set(sensors) & set(self._sensors) else {}
        return []


def onboard(hub: Hub, client: Client, span: timedelta) -> Iterator[str]:
    """Says what became of each sensor."""
    links = links_of(hub)
    try:
        new = [name for name in hub.config.sensors if not _sensor(hub, client, name)["started"]]
        with closing(open_spool(hub)) as spool:
            history = _History(client, new)
            for link in sorted(links, key=lambda link: link.source.send == "labels"):
                if any(name in new for name in link.source.sensors):
                    try:
                        link.read_past(history, span)
                    except Exception as error:
                        raise BadInput(f"{link.name}: {cause_of(error)}") from None
            # A mark that a running sensor already has must stay, or that sensor would miss what came since.
            spool.put(new, [], {key: mark for key, mark in history.marks.items() if not spool.mark(key)})
        for name in hub.config.sensors:
            if name not in new:
                yield f"{name} has a history already, and is left as it is."
            elif name in history.labelled:
                client.add_history(name, [])
                yield f"{name} has {client.sensor(name)['rows']:,} rows, and is training."
            else:
                rows = client.sensor(name)["rows"]
                yield (
                    f"{name} has {rows:,} rows, and no lab result for them. Send those "
                    "to its /history to start it."
                )
    except (Refused, Unavailable) as error:
        raise BadInput(f"{hub.config.service}: {cause_of(error)}") from None


def _sensor(hub: Hub, client: Client, name: str) -> dict[str, Any]:
    try:
        return client.sensor(name)
    except Refused as refusal:
        if refusal.status != 404:
            raise
    if "targets" not in hub.config.sensor.get(name, {}):
        raise BadInput(f"there is no sensor {name}; create it, or give its `targets` under [sensor.{name}]")
    return client.create_sensor(**hub.config.sensor[name] | {"name": name})
