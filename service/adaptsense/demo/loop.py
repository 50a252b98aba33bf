"""The reactor as an OPC UA server, with a lab's database and a controller that goes by the soft sensor.

A second here is five minutes of the reactor. The controller reads nothing but the three nodes that the
connector writes, and holds still unless the quality is good and the heartbeat moves.
"""

import asyncio
import logging
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

from asyncua import Server, ua

from adaptsense.client import Client
from adaptsense.demo.reactor import LIMITS, TARGET, UNITS, simulate
from adaptsense.domain.data import Json

SENSOR = "reactor"
SETPOINT = 70.0
_GAIN = 0.08  # K a step, for each point of conversion
_HISTORY_ROWS = 1152
_LAB_EVERY, _LAB_DELAY = 6, 4  # rows
_FAILING, _FAULT = "feed_flow", range(60, 75)  # rows of every 180
_TAGS = [name for name in UNITS if name != TARGET]
_OUTPUTS = {"value": ua.VariantType.Float, "quality": ua.VariantType.Int16, "heartbeat": ua.VariantType.Int16}
_GOOD = 2
_FILE = """service = "{service}"

[[source]]
kind = "opcua"
sensors = ["reactor"]
every = "1s"
url = "{server}"
security = "none"

[source.tags]
{tags}

[[source.write]]
value = "ns=1;s=value"
quality = "ns=1;s=quality"
heartbeat = "ns=1;s=heartbeat"

[[source]]
kind = "sql"
sensors = ["reactor"]
send = "labels"
every = "2s"
url = "sqlite:///lims.db"
query = "select * from results where :since is null or number >= :since"
cursor = "number"
"""


class Loop:
    def __init__(
        self, service: str, client: Client, folder: Path, tell: Callable[[str], None], stop: threading.Event
    ) -> None:
        self._service, self._client, self._folder, self._tell = service, client, folder, tell
        self._stop, self._trim = stop, 0.0

    def run(self, results: int | None) -> None:
        """Until the lab has given that many results. The connector takes its key from the environment."""
        logging.getLogger("asyncua").setLevel(logging.CRITICAL)
        plant = simulate(trim=lambda: self._trim)
        self._train(list(islice(plant, _HISTORY_ROWS)))
        with closing(sqlite3.connect(self._folder / "lims.db", isolation_level=None)) as lims:
            lims.execute(f"CREATE TABLE results (number INTEGER PRIMARY KEY, sampled TEXT, {TARGET} REAL)")
            asyncio.run(self._serve(plant, lims, results))

    def _train(self, rows: list[Json]) -> None:
        start = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=len(rows))
        for index, row in enumerate(rows):
            row["time"] = start + timedelta(seconds=index)
            row[TARGET] = None if index % _LAB_EVERY else row[TARGET]
        settings: Json = {"limits": {TARGET: LIMITS}, "units": UNITS, "auto": {"search": False}}
        self._client.create_sensor(SENSOR, [TARGET], strategies=["auto", "last-value"], **settings)
        self._client.add_history(SENSOR, rows)
        self._client.wait(SENSOR)

    async def _serve(self, plant: Iterator[Json], lims: sqlite3.Connection, results: int | None) -> None:
        server = Server()
        await server.init()
        server.set_endpoint("opc.tcp://127.0.0.1:0")
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        add, row = server.nodes.objects.add_variable, next(plant)
        nodes = {name: await add(f"ns=1;s={name}", name, row[name]) for name in _TAGS}
        for name, kind in _OUTPUTS.items():
            nodes[name] = await add(f"ns=1;s={name}", name, 0, kind)
            await nodes[name].set_writable()
        async with server:
            address, file = f"opc.tcp://127.0.0.1:{server.bserver.port}", self._folder / "plant.toml"
            tags = "\n".join(f'{name} = "ns=1;s={name}"' for name in _TAGS)
            file.write_text(_FILE.format(service=self._service, server=address, tags=tags))
            self._tell(f"The plant is at {address}, and `adaptsense connect {file}` links it to the service.")
            self._tell(
                f"A controller trims the jacket's temperature, to hold the {TARGET} at {SETPOINT:g}.\n"
            )
            self._tell("  lab  sensor  quality    trim")
            with subprocess.Popen([sys.executable, "-P", "-m", "adaptsense", "connect", file]) as connector:
                try:
                    await self._control(plant, nodes, lims, results)
                finally:
                    connector.terminate()
                    await asyncio.to_thread(connector.wait)

    async def _control(
        self, plant: Iterator[Json], nodes: Json, lims: sqlite3.Connection, results: int | None
    ) -> None:
        samples: dict[int, tuple[str, float]] = {}
        beats = [0, 0, 0]
        for step in count(1):
            await asyncio.sleep(1 - (time.time() - 0.5) % 1)  # between the connector's polls
            if self._stop.is_set() or (results is not None and step > results * _LAB_EVERY + _LAB_DELAY):
                return
            value, quality, beat = [await nodes[name].read_value() for name in _OUTPUTS]
            trusted, beats = quality == _GOOD and beat != beats[0], [*beats[1:], beat]
            if trusted:
                self._trim = min(max(self._trim + _GAIN * (SETPOINT - value), -15), 15)
            row = next(plant)
            if step % 180 == _FAULT.start:
                self._tell(f"The {_FAILING} transmitter fails for a while, and reads 0.")
            for name in _TAGS:
                await nodes[name].write_value(0.0 if name == _FAILING and step % 180 in _FAULT else row[name])
            if step % _LAB_EVERY == 0:
                samples[step] = datetime.fromtimestamp(int(time.time()) + 1, UTC).isoformat(), row[TARGET]
                word = ("bad", "uncertain", "good")[quality]
                shown = f"{value:7.1f}" if quality else " " * 7
                self._tell(
                    f"{row[TARGET]:5.1f} {shown}  {word:9} {self._trim:+5.1f}{'' if trusted else '  held'}"
                )
            if sample := samples.pop(step - _LAB_DELAY, None):
                lims.execute(f"INSERT INTO results (sampled, {TARGET}) VALUES (?, ?)", sample)
