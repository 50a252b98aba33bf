"""A file for `adaptsense connect`, filled in for one sensor. The user adds the plant's own addresses."""

import json
import re
from typing import Literal

from adaptsense.domain.data import Json

Kind = Literal["opcua", "mqtt", "sql"]
_NODE = "nsu=urn:plant;s="


def connector_file(sensor: Json, service: str, kind: Kind) -> str:
    seconds = sensor["spacing"]
    tags = [tag for tag in sensor["tags"] or () if tag not in sensor["formulas"]] or ["TI101"]
    tags += [sensor["lot"]] if sensor.get("lot") else []
    lines = [
        "# Put in your plant's addresses, and try them with: adaptsense connect plant.toml --check",
        f"service = {_text(service)}",
        *_head(kind, sensor, "rows", f"{min(max(seconds, 0.1), 86_400):g}s" if seconds else "1min"),
        *{"opcua": _opcua, "mqtt": _mqtt, "sql": _sql}[kind](sensor, tags),
        "",
        "# Lab results, from the LIMS's database. Take out this source if they come in another way.",
        *_head("sql", sensor, "labels", "1min")[1:],
        'url = "postgresql://reader@lims/lims"',
        '# password = "${LIMS_PASSWORD}"',
        'query = "select sample_time, analyte, value, changed from results where '
        ':since is null or changed >= :since"',
        'cursor = "changed"',
    ]
    return "\n".join([*lines, ""])


def _text(text: str) -> str:
    """A TOML string. JSON's escapes are TOML's too, but JSON leaves DEL as it is."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _head(kind: str, sensor: Json, send: str, every: str) -> list[str]:
    keys = {
        "kind": _text(kind),
        "sensors": f"[{_text(sensor['name'])}]",
        "send": _text(send),
        "every": _text(every),
    }
    return ["", "[[source]]", *(f"{key} = {value}" for key, value in keys.items())]


def _writes(sensor: Json, keys: dict[str, str]) -> list[str]:
    """Commented out, so that nothing is written to a plant by an oversight. In `keys`, * is the target."""
    lines = ["", "# To write predictions back, take the # from the lines below."]
    for target in sensor["targets"]:
        name = re.sub(r"[^\w.-]", "_", target)
        lines += ["# [[source.write]]", f"# target = {_text(target)}"]
        lines += [f"# {key} = {_text(place.replace('*', name))}" for key, place in keys.items()]
    return lines


def _opcua(sensor: Json, tags: list[str]) -> list[str]:
    main = "state" if sensor["task"] == "classify" else "value"
    return [
        'url = "opc.tcp://plc:4840"',
        '# server_certificate = "server.der"  # --check fetches it, and shows its thumbprint',
        '# user = "adaptsense"',
        '# password = "${OPCUA_PASSWORD}"',
        "",
        "[source.tags]  # after nsu= comes the URI of the node's namespace",
        *(f"{_text(tag)} = {_text(_NODE + tag)}" for tag in tags),
        *_writes(sensor, {role: f"{_NODE}*.{role.capitalize()}" for role in (main, "quality", "heartbeat")}),
    ]


def _mqtt(sensor: Json, tags: list[str]) -> list[str]:
    return [
        'url = "mqtts://broker:8883"',
        '# user = "adaptsense"',
        '# password = "${MQTT_PASSWORD}"',
        '# time = "timestamp"  # where messages are JSON with a time of their own',
        "# on_change = true  # where devices publish only changes",
        "",
        "[source.tags]",
        *(f"{_text(tag)} = {_text('plant/' + re.sub('[#+]', '_', tag))}" for tag in tags),
        *_writes(sensor, {"topic": f"adaptsense/{sensor['name']}/*"}),
    ]


def _sql(sensor: Json, tags: list[str]) -> list[str]:
    time = sensor["time"] or "time"
    columns = ['"' + name.replace('"', '""').replace(":", "\\:") + '"' for name in (time, *tags)]
    query = f"select {', '.join(columns)} from readings where :since is null or {columns[0]} >= :since"
    return [
        'url = "postgresql://reader@historian/plant"',
        '# password = "${HISTORIAN_PASSWORD}"',
        f"query = {_text(query)}",
        f"cursor = {_text(time)}",
    ]
