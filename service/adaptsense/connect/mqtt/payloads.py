"""Sparkplug B's messages. Field numbers and type codes are those of the specification, 3.0, chapter 6."""

import math
import time
import zlib
from collections.abc import Iterator
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessages

from adaptsense.connect.mqtt.session import MAX_MESSAGE_BYTES
from adaptsense.connect.sources import BAD
from adaptsense.domain.problems import BadInput

_MAX_BYTES = 16 * MAX_MESSAGE_BYTES  # a birth lists all that its node has
_VALUES = {
    "int_value": (10, "uint32"),
    "long_value": (11, "uint64"),
    "float_value": (12, "float"),
    "double_value": (13, "double"),
    "boolean_value": (14, "bool"),
    "string_value": (15, "string"),
}
# Only the fields that are read. A type in a list is repeated.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Payload": {
        "timestamp": (1, "uint64"),
        "metrics": (2, ["Metric"]),
        "seq": (3, "uint64"),
        "uuid": (4, "string"),
        "body": (5, "bytes"),
    },
    "Metric": {
        "name": (1, "string"),
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "PropertySet"),
        **_VALUES,
        "template_value": (18, "Template"),
    },
    "PropertySet": {"keys": (1, ["string"]), "values": (2, ["PropertyValue"])},
    "PropertyValue": {"int_value": (3, "uint32")},
    "Template": {"metrics": (2, ["Metric"]), "is_definition": (5, "bool")},
}
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by datatype. Signed numbers travel in unsigned fields.
_BOOLEAN = 11
_GOOD = range(192, 256)  # the specification's 192, with the substates that OPC DA gives it


def _payload_class() -> Any:
    file = FileDescriptorProto(name="sparkplug.proto", package="sparkplug", syntax="proto2")
    for message, fields in _MESSAGES.items():
        added = file.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            label = Field.LABEL_REPEATED if isinstance(kind, list) else Field.LABEL_OPTIONAL
            field = added.field.add(name=name, number=number, label=label)
            if (single := kind[0] if isinstance(kind, list) else kind) in _MESSAGES:
                field.type, field.type_name = Field.TYPE_MESSAGE, f".sparkplug.{single}"
            else:
                field.type = Field.Type.Value(f"TYPE_{single.upper()}")
    return GetMessages([file])["sparkplug.Payload"]


Payload = _payload_class()


def decoded(data: bytes | bytearray) -> Any:
    try:
        payload = Payload.FromString(_within_limit(bytes(data)))
        if payload.uuid == "SPBV1.0_COMPRESSED":  # as Eclipse Tahu wraps it, with gzip or deflate
            body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(payload.body, _MAX_BYTES + 1)
            return Payload.FromString(_within_limit(body))
    except (DecodeError, zlib.error):
        raise BadInput("its message is no Sparkplug B") from None
    return payload


def _within_limit(data: bytes) -> bytes:
    if len(data) > _MAX_BYTES:
        raise BadInput(f"its message is over {_MAX_BYTES >> 20} MiB")
    return data


def rebirth_request() -> bytes:
    metric = {"name": "Node Control/Rebirth", "datatype": _BOOLEAN, "boolean_value": True}
    stamp = {"timestamp": int(1000 * time.time())}
    return Payload(metrics=[metric | stamp], **stamp).SerializeToString()


def members(name: str, metric: Any) -> Iterator[tuple[str, Any]]:
    """The metric; or, of a template's instance, its members, each named like `Pump/Speed`."""
    yield name, metric
    if not metric.template_value.is_definition:
        for member in metric.template_value.metrics:
            member.is_historical |= metric.is_historical
            member.timestamp = member.timestamp or metric.timestamp
            yield from members(f"{name}/{member.name}", member)


def is_usable(metric: Any) -> bool:
    """Whether it is neither null nor of a bad or stale quality."""
    properties = zip(metric.properties.keys, metric.properties.values, strict=False)
    return not metric.is_null and all(code.int_value in _GOOD for key, code in properties if key == "Quality")


def value_of(metric: Any, datatype: int) -> Any:
    """`datatype` is that of its birth, since data may leave it out; 0 if that was missed."""
    field = next((field for field in _VALUES if metric.HasField(field)), None)
    if field is None or not is_usable(metric):
        return BAD
    value, datatype = getattr(metric, field), metric.datatype or datatype
    if field in ("int_value", "long_value"):
        if not datatype:  # it might be negative
            return BAD
        if bits := _SIGNED_BITS.get(datatype):
            return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    broken = isinstance(value, bytes) or (isinstance(value, float) and not math.isfinite(value))
    return BAD if broken else value
