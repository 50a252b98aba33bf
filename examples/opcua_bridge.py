"""Reads tags from an OPC UA server, has a sensor predict them, and writes the predictions back.

    ADAPTSENSE_API_KEY=... python opcua_bridge.py opc.tcp://127.0.0.1:4840 http://127.0.0.1:8000 reactor \\
        --tag 'TI101=ns=2;s=TI101' --tag 'FI102=ns=2;s=FI102' --write 'activity=ns=2;s=Activity'

Needs `pip install asyncua`. While the service is down, rows wait in memory and the written nodes are Bad.
"""

import argparse
import asyncio
import logging
import os
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import asyncua
from asyncua import ua

from adaptsense.client import Client, Prediction, Refused, Unavailable

log = logging.getLogger("bridge")

ROWS_PER_REQUEST = 500
STATUS = {"good": ua.StatusCodes.Good, "uncertain": ua.StatusCodes.Uncertain, "bad": ua.StatusCodes.Bad}


class Bridge:
    """`tags` and `outputs` give node ids by name. An output is a target, or `state`."""

    def __init__(
        self,
        plant: asyncua.Client,
        service: Client,
        sensor: str,
        tags: Mapping[str, str],
        outputs: Mapping[str, str],
        capacity: int = 100_000,
    ) -> None:
        self.plant, self.service, self.sensor, self.capacity = plant, service, sensor, capacity
        self.tags = {name: plant.get_node(node) for name, node in tags.items()}
        self.outputs = {name: plant.get_node(node) for name, node in outputs.items()}
        self.waiting: deque[dict[str, Any]] = deque()

    async def run(self, seconds: float) -> None:
        """Sampling and sending are apart, so that a hanging service costs no rows."""
        await asyncio.gather(self._keep_sampling(seconds), self._keep_sending(min(seconds, 1)))

    async def sample(self) -> None:
        """Reads one row. A value whose status is not Good is sent as missing."""
        readings = await self.plant.read_attributes(list(self.tags.values()))
        row: dict[str, Any] = {"time": datetime.now(UTC)}
        for name, reading in zip(self.tags, readings, strict=True):
            row[name] = reading.Value.Value if reading.StatusCode.is_good() else "Bad Quality"
        if len(self.waiting) < self.capacity:
            self.waiting.append(row)
        else:
            log.error("the buffer is full, so this row is lost")

    async def send(self) -> None:
        """Sends the waiting rows, oldest first, and writes the newest one's prediction.

        Rows have times, so one that is sent twice is stored once.
        """
        if not self.waiting:
            return
        newest = None
        try:
            while rows := list(islice(self.waiting, ROWS_PER_REQUEST)):
                reply = await asyncio.to_thread(self.service.predict, self.sensor, rows)
                for rejection in reply.rejected:
                    log.warning("a row was rejected: %s", rejection.reason)
                for _ in rows:
                    self.waiting.popleft()
                newest = reply.predictions[-1] if reply.predictions else None
                if len(rows) < ROWS_PER_REQUEST:
                    break
        except (Unavailable, Refused) as error:  # a refusal, as of a wrong key, is cured at the service
            log.warning("%d rows are waiting: %s", len(self.waiting), error)
            newest = None
        await self._write(newest)

    async def _write(self, prediction: Prediction | None) -> None:
        values = {} if prediction is None else {**(prediction.values or {}), "state": prediction.state}
        for name, node in self.outputs.items():
            value = values.get(name)
            status = STATUS["bad" if prediction is None or value is None else prediction.quality]
            kind = await node.read_data_type_as_variant_type()
            blank = "" if kind == ua.VariantType.String else 0.0
            variant = ua.Variant(blank if value is None else value, kind)
            await node.write_value(ua.DataValue(variant, ua.StatusCode(status)))

    async def _keep_sampling(self, seconds: float) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            try:
                async with self.plant:
                    while True:
                        await self.sample()
                        await asyncio.sleep(seconds - clock() % seconds)
            except (OSError, ua.UaError) as error:
                log.warning("no connection to the OPC UA server: %r", error)
                await asyncio.sleep(seconds)

    async def _keep_sending(self, seconds: float) -> None:
        while True:
            try:
                await self.send()
            except (OSError, ua.UaError) as error:
                log.warning("the prediction was not written: %r", error)
            await asyncio.sleep(seconds)


def _pair(text: str) -> tuple[str, str]:
    name, _, node = text.partition("=")
    try:
        ua.NodeId.from_string(node)
    except ua.UaError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 'TI101=ns=2;s=TI101'") from None
    return name, node


async def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("server", help="the OPC UA server's address")
    parser.add_argument("service", help="adaptsense's address")
    parser.add_argument("sensor")
    parser.add_argument("--tag", type=_pair, action="append", required=True, metavar="TAG=NODE")
    parser.add_argument("--write", type=_pair, action="append", default=[], metavar="TARGET=NODE")
    parser.add_argument("--every", type=float, default=10, metavar="SECONDS")
    parser.add_argument(
        "--security", default="", help="Policy,Mode,certificate,private key, as asyncua takes it"
    )
    options = parser.parse_args()
    if "ADAPTSENSE_API_KEY" not in os.environ or options.every <= 0:
        parser.error("set ADAPTSENSE_API_KEY to a key that may write, and give a positive --every")
    plant = asyncua.Client(options.server)
    await plant.set_security_string(options.security)
    with Client(options.service, os.environ["ADAPTSENSE_API_KEY"], timeout=30, retries=0) as service:
        await Bridge(plant, service, options.sensor, dict(options.tag), dict(options.write)).run(
            options.every
        )


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
