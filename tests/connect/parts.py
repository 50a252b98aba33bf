"""Real plant systems on loopback, and the connector as its own process."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest

from tests.harness import COMMAND, KEY, free_port, until

START = int(time.time()) - 3600 * 39 - 1800
NODE = Path(__file__).parent / "node"


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def need(program):
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"{program} is not installed")


class Process:
    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Plant(Process):
    """node-opcua. `written` has each write that it took, as (node, value, time)."""

    def __init__(self, folder, tags=0):
        if not (NODE / "node_modules").exists():
            pytest.skip("node-opcua is not installed; run `npm install` in tests/connect/node")
        self.folder, self.port, self.tags = Path(folder), free_port(), tags
        self.url, self.written = f"opc.tcp://127.0.0.1:{self.port}", []

    def start(self):
        self.certificate = None
        command = [need("node"), NODE / "plant.js", str(self.port), self.folder, str(self.tags)]
        env = os.environ | {"XDG_CONFIG_HOME": str(self.folder)}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
        )
        threading.Thread(target=self._listen, args=(self.process.stdout,), daemon=True).start()
        until(lambda: self.certificate or self.process.poll(), 60, "node-opcua")
        assert self.certificate
        return self

    def _listen(self, output):
        for message in (json.loads(line) for line in output if line.startswith('{"')):
            if "node" in message:
                self.written.append((message["node"], message["value"], message["at"]))
            self.certificate = message.get("certificate", self.certificate)

    def tell(self, **command):
        print(json.dumps(command), file=self.process.stdin, flush=True)

    def values(self, node):
        return [value for name, value, _ in self.written if name == node]

    def last(self, node):
        return next(iter(self.values(node)[::-1]), None)


class Broker(Process):
    """mosquitto, which saves its sessions at every change."""

    def __init__(self, folder, *lines):
        self.port, self.file = free_port(), folder / "mosquitto.conf"
        own = [
            f"listener {self.port} 127.0.0.1",
            *(lines or ["allow_anonymous true"]),
            "user root",
            "log_dest none",
        ]
        own += [
            "persistence true",
            f"persistence_location {folder}",
            "autosave_on_changes true",
            "autosave_interval 1",
        ]
        self.file.write_text("\n".join([*own, ""]))

    def start(self):
        self.process = subprocess.Popen([need("mosquitto"), "-c", self.file])

        def listening():
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return True

        until(listening, 20, "mosquitto")
        return self


class Connector(Process):
    def __init__(self, folder, service, text, command=COMMAND, **variables):
        self.file, self.log, self.state = (
            folder / "plant.toml",
            folder / "connect.log",
            folder / "state/connect/plant",
        )
        self.file.write_text(f'service = "{service.url}"\n{text}')
        self.env = os.environ | {
            "ADAPTSENSE_HOME": str(folder / "state"),
            "ADAPTSENSE_API_KEY": KEY,
            **variables,
        }
        self.command = [*command, "connect", self.file]

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdout=log, stderr=log)
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log.read_text())

    def says(self, text, times=1):
        until(lambda: self.log.read_text().count(text) >= times, 40, f"the log to say {text!r}")

    def run(self, *options):
        """The exit code, and all that it printed."""
        done = subprocess.run(
            [*self.command, *options], env=self.env, capture_output=True, text=True, timeout=120
        )
        return done.returncode, done.stdout + done.stderr


def trained(service, tags=("a", "b"), **settings):
    """A sensor that always predicts 2.5.

    Its tags were always 3, 4 and so on, hourly until half an hour ago.
    """
    sensor = service.sensor(**settings)
    sensor.post(
        "history",
        [{"time": START + 3600 * i, "y": 2.5} | dict(zip(tags, count(3), strict=False)) for i in range(40)],
    )
    sensor.settle()
    return sensor


def live_rows(sensor):
    return sensor.get("rows", raw=True, limit=10_000, **{"from": iso(START + 3600 * 39 + 1)})["rows"]
