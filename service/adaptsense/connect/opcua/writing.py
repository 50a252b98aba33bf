"""Write one prediction's nodes, in an order that is safe wherever it is cut off.

No status code is written, since some servers drop one and others refuse it. The quality node says whether the
value may be used, and the heartbeat moves only after the quality node was written.
"""

import time
from datetime import UTC, datetime
from typing import Any

import numpy as np
from asyncua import ua

from adaptsense.connect.board import HEARTBEAT_SECONDS, Output
from adaptsense.connect.config import NodeWrite
from adaptsense.connect.opcua.session import Session, is_good, status_of
from adaptsense.connect.reporting import Troubles
from adaptsense.domain.problems import BadInput

_T = ua.VariantType
_INTEGERS = {_T.SByte: "int8", _T.Byte: "uint8"} | {
    _T[f"{sign}Int{bits}"]: f"{sign.lower()}int{bits}" for sign in ("", "U") for bits in (16, 32, 64)
}
_NUMBERS = {_T.Float, _T.Double, *_INTEGERS}
_TYPES = {
    **dict.fromkeys(("value", "low", "high", "state"), _NUMBERS | {_T.String}),
    "quality": _NUMBERS | {_T.String, _T.Boolean, _T.StatusCode},
    "heartbeat": _NUMBERS | {_T.String, _T.Boolean, _T.DateTime},
}
_QUALITIES = {"bad": 0, "uncertain": 1, "good": 2}  # 0 is what a node holds after a controller's restart
_STATES = {"low": 1, "normal": 2, "high": 3}
_BEATS = 120  # the heartbeat counts from 1 to this, which every type can hold


class Unwritten(BadInput):
    """One node cannot be written, though the connection works."""


class Writer:
    """For the life of one session."""

    def __init__(self, session: Session, write: NodeWrite, troubles: Troubles) -> None:
        self._session, self._nodes, self._troubles = session, write.nodes, troubles
        self._types: dict[str, ua.VariantType] = {}
        self._written: Output | None = None
        self._quality, self._beat, self._due = "", 0, 0.0

    async def type_of(self, role: str) -> ua.VariantType:
        """Raises Unwritten for a node that is missing, read-only or of an unfit type."""
        if role not in self._types:
            node = self._session.client.get_node(self._session.node(self._nodes[role]))
            (access,) = await self._session.read([node.nodeid], ua.AttributeIds.UserAccessLevel)
            (rank,) = await self._session.read([node.nodeid], ua.AttributeIds.ValueRank)
            if not is_good(access):
                raise Unwritten(f"{self._nodes[role]}: {status_of(access)}")
            if not access.to_python() & ua.AccessLevel.CurrentWrite.mask:
                raise Unwritten(f"{self._nodes[role]}: this user may not write it")
            kind = await node.read_data_type_as_variant_type()
            if kind in (_T.Variant, _T.Null):  # it takes any type
                kind = _T.String if role == "state" else _T.Double
            if kind not in _TYPES[role] or (rank.to_python() or 0) > 0:
                raise Unwritten(
                    f"{self._nodes[role]}: a {kind.name}, or a list of them, cannot hold the {role}"
                )
            self._types[role] = kind
        return self._types[role]

    def is_due(self, output: Output) -> bool:
        """Ask at every new prediction, and at least once a heartbeat."""
        return output != self._written or time.monotonic() >= self._due

    async def show(self, output: Output) -> None:
        await self._session.confirm()
        try:
            quality = output.quality
            if quality != "bad" and output != self._written:
                if quality != "good" and self._quality != quality:  # a doubtful value never stands as good
                    await self._mark("bad" if self._quality != "good" else quality)
                quality = quality if await self._write_values(output) else "bad"
            await self._mark(quality)
            self._written = output if quality == output.quality else None
            if time.monotonic() >= self._due:
                self._beat = self._beat % _BEATS + 1
                await self._write("heartbeat", self._beat)
                self._due = time.monotonic() + 0.9 * HEARTBEAT_SECONDS
            self._troubles.clear(f"writing {self._nodes['quality']}")
        except Unwritten as error:
            self._troubles.report(f"writing {self._nodes['quality']}", f"{error}; the heartbeat stands still")

    async def end(self) -> None:
        await self._session.confirm()
        await self._mark("bad")

    async def _mark(self, quality: str) -> None:
        await self._write("quality", quality)
        self._quality = quality

    async def _write_values(self, output: Output) -> bool:
        what = f"writing the values beside {self._nodes['quality']}"
        try:
            await self.type_of("quality")  # without that, nothing could say that a value has gone stale
            roles = [role for role in ("value", "low", "high", "state") if role in self._nodes]
            for role in roles:
                if getattr(output, role) is None:
                    raise Unwritten(f"{self._nodes[role]}: the prediction has no {role}")
                _variant(role, getattr(output, role), await self.type_of(role))
            for role in roles:
                await self._write(role, getattr(output, role))
        except Unwritten as error:
            self._troubles.report(what, f"{error}; the quality is marked bad")
            return False
        self._troubles.clear(what)
        return True

    async def _write(self, role: str, value: Any) -> None:
        content = ua.DataValue(_variant(role, value, await self.type_of(role)), StatusCode=None)
        node = self._session.node(self._nodes[role])
        request = ua.WriteParameters([ua.WriteValue(node, ua.AttributeIds.Value, Value=content)])
        try:
            (status,) = await self._session.client.uaclient.write(request)
        except (TimeoutError, ua.uaerrors.BadTimeout):  # its device may be away while the server is not
            raise Unwritten(f"{self._nodes[role]}: no answer in time") from None
        if not status.is_good() or status.value == ua.StatusCodes.GoodClamped:
            self._types.pop(role, None)
            raise Unwritten(f"{self._nodes[role]}: {status.name}")


def _variant(role: str, value: Any, kind: ua.VariantType) -> ua.Variant:
    """The value in the node's own type. One that does not fit is never clipped."""
    if kind == _T.String:
        return ua.Variant(str(value), kind)
    if kind == _T.DateTime:
        return ua.Variant(datetime.now(UTC), kind)
    if kind == _T.StatusCode:
        return ua.Variant(ua.StatusCode(getattr(ua.StatusCodes, value.capitalize())), kind)
    if kind == _T.Boolean:
        return ua.Variant(value == "good" if role == "quality" else value % 2 == 1, kind)
    try:
        number = float({"quality": _QUALITIES, "state": _STATES}.get(role, {}).get(value, value))
    except ValueError:
        raise Unwritten(f"the state {value!r} needs a node for text") from None
    if kind in _INTEGERS:
        number, limits = round(number), np.iinfo(_INTEGERS[kind])
        fits = limits.min <= number <= limits.max
    else:
        fits = kind == _T.Double or abs(number) <= float(np.finfo(np.float32).max)
    if not fits:
        raise Unwritten(f"the {role} is outside the range of a {kind.name}")
    return ua.Variant(number, kind)
