"""`--check`: try all that the file names, and store and write nothing."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from adaptsense.client import Client, Refused, Unavailable
from adaptsense.connect.board import target_among
from adaptsense.connect.reporting import cause_of
from adaptsense.connect.running import links_of
from adaptsense.connect.sending import remarks_of, rows_to_send
from adaptsense.connect.sources import Finding, Hub
from adaptsense.connect.spool import Table
from adaptsense.domain.names import listing, name_key

_SHOWN_CHARACTERS = 600


def check(hub: Hub, client: Client) -> Iterator[str | Finding]:
    """Headings, each followed by its findings."""
    links, sensors = links_of(hub), dict[str, Any]()
    yield hub.config.service
    yield from _service(hub, client, sensors)
    for link in links:
        yield link.name
        try:
            for found in link.check():
                if isinstance(found, Finding):
                    yield found
                else:
                    for name in link.source.sensors:
                        yield from _dry_run(client, name, found, reachable=name in sensors)
        except Exception as error:
            yield Finding(False, cause_of(error))


def _service(hub: Hub, client: Client, sensors: dict[str, Any]) -> Iterator[Finding]:
    """Fills in the sensors that it finds."""
    try:
        scope = client.whoami()["scope"]
    except (Refused, Unavailable) as error:
        yield Finding(False, cause_of(error))
        return
    corrects = any(getattr(source, "corrections", False) for source in hub.config.source)
    enough = scope == "admin" or (scope == "write" and not corrects)
    yield Finding(
        enough, f"the key may {scope}" + ("" if enough else f", and needs {'admin' if corrects else 'write'}")
    )
    for name in hub.config.sensors:
        try:
            sensors[name] = sensor = client.sensor(name)
        except (Refused, Unavailable) as error:
            to_come = error.status == 404 and name in hub.config.sensor
            yield Finding(to_come, f"{name}: {'--onboard will create it' if to_come else cause_of(error)}")
            continue
        state = (
            "is ready"
            if sensor["ready"]
            else "is training"
            if sensor["started"]
            else "needs --onboard or a history"
        )
        yield Finding(True, f"{name} {state}")
        feeders = hub.config.feeders(name)
        if feeders and all(hasattr(source, "tags") for source in feeders):
            read = {name_key(tag) for source in feeders for tag in getattr(source, "tags", ())}
            read |= {name_key(tag) for alias, tag in sensor["aliases"].items() if name_key(alias) in read}
            if unread := [
                t for t in sensor["tags"] or () if name_key(t) not in read and t not in sensor["formulas"]
            ]:
                yield Finding(False, f"{name}: no source reads its tags {listing(unread)}")
    for name, write in hub.config.writes:
        if name in sensors and target_among(sensors[name]["targets"], write.target) is None:
            yield Finding(
                False, f"{name}: a write's `target` must name one of {listing(sensors[name]['targets'])}"
            )


def _dry_run(client: Client, sensor: str, table: Table, *, reachable: bool) -> Iterator[Finding]:
    rows = rows_to_send(client, sensor, table) if reachable else table.rows
    text = to_json(rows).decode()
    text = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
    yield Finding(True, f"would send to {sensor}/{table.call}: {text}")
    if not reachable:
        return
    options: dict[str, Any] = table.options
    try:
        reply = client.send(sensor, table.call, rows, dry_run=True, **options)
    except (Refused, Unavailable) as error:
        yield Finding(False, f"{sensor} would refuse that: {cause_of(error)}")
        return
    if remarks := remarks_of(reply):
        yield Finding(False, f"{sensor} would reject: {remarks}")
    yield from (Finding(True, f"{sensor} notes: {note}") for note in reply["notes"])
    for prediction in reply.get("predictions", ())[-1:]:
        answer = to_json(prediction["values"] or prediction["state"]).decode()
        yield Finding(
            True,
            f"{sensor} would answer {answer}, as "
            f"{'; '.join([prediction['quality'], *prediction['reasons']])}",
        )
