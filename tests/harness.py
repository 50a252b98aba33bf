"""Real processes for tests and benchmarks: the service, its workers, and a throwaway PostgreSQL."""

import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest

KEY = "key-for-tests"
COMMAND = [sys.executable, "-m", "adaptsense"]
_numbers = itertools.count()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=240, what="a condition"):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return result


def ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Running:
    """`adaptsense serve` on loopback. `http` is a client with the admin key."""

    def __init__(self, home, database_url=None, *, worker=True, command=COMMAND, **variables):
        self.home, self.port, self.command = Path(home), free_port(), command
        self.url, self.key = f"http://127.0.0.1:{self.port}", KEY
        self.arguments = ["serve", "--port", str(self.port), *([] if worker else ["--no-worker"])]
        self.env = os.environ | {
            "ADAPTSENSE_HOME": str(home),
            "ADAPTSENSE_API_KEY": KEY,
            "ADAPTSENSE_WORKERS": "1",
        }
        self.env |= {"ADAPTSENSE_DATABASE_URL": database_url or "", **variables}
        self.log = self.home.with_name(f"{self.home.name}.log")
        self.http = self.client(KEY)
        self.process, self.spawned = None, []

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def client(self, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=300, trust_env=False)

    def spawn(self, *arguments):
        with self.log.open("a") as log:
            self.spawned.append(
                subprocess.Popen([*self.command, *arguments], env=self.env, stdout=log, stderr=log)
            )
        return self.spawned[-1]

    def run(self, *arguments):
        """Another command on the same installation."""
        return subprocess.run(
            [*self.command, *map(str, arguments)], env=self.env, capture_output=True, text=True
        )

    def start(self):
        self.process = self.spawn(*self.arguments)

        def live():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                return self.http.get("/health/live").is_success

        until(live, what="the service to start")
        return self

    def stop(self):
        for process in self.spawned:
            process.terminate()
        for process in self.spawned:
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
                raise

    def family(self):
        """The live processes that this object started, and their descendants."""
        found = []
        for process in self.spawned:
            with suppress(psutil.NoSuchProcess):
                if process.poll() is None:
                    found += [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
        return found

    def sensor(self, **settings):
        """A new sensor with a fresh name. Without `strategies`, it runs `last-value` alone."""
        settings = {
            "name": f"s{os.getpid()}-{next(_numbers)}",
            "targets": ["y"],
            "strategies": ["last-value"],
            **settings,
        }
        reply = self.http.post("/v1/sensors", json=settings)
        assert reply.status_code == 201, reply.text
        return Sensor(self, settings["name"])


class Sensor:
    """Calls on one sensor. Each asserts success, and returns the reply's JSON."""

    def __init__(self, service, name):
        self.service, self.name, self.path = service, name, f"/v1/sensors/{name}"

    def call(self, method, part="", **options):
        reply = self.service.http.request(method, f"{self.path}/{part}".rstrip("/"), **options)
        assert reply.is_success, reply.text
        return reply.json()

    def get(self, part="", **params):
        return self.call("GET", part, params=params)

    def post(self, part, table, **params):
        """The table is a list of rows, or text or bytes in any form."""
        body = {"json": {"rows": table}} if isinstance(table, list) else {"content": table}
        return self.call("POST", part, params=params, **body)

    def change(self, **settings):
        return self.call("PATCH", json=settings)

    def predict(self, table, **params):
        return self.post("predict", table, **params)["predictions"]

    def settle(self, seconds=240):
        """Wait until no lane has work left, and return the errors document."""
        until(lambda: self.get()["pending"] == 0, seconds, f"the lanes of {self.name}")
        return self.get("errors")


class Postgres:
    """A cluster in a temporary folder, on loopback. PostgreSQL refuses to run as root."""

    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="adaptsense-postgres-")), free_port()
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)

    @staticmethod
    def programs():
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        return found and Path(found).parent

    def __enter__(self):
        self._run(
            "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        self.control("start")
        return self

    def __exit__(self, *_):
        self.control("stop")
        shutil.rmtree(self.folder)

    def control(self, action):
        """`start`, or `stop` or `restart` as in a crash."""
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -N 200"
        self._run("pg_ctl", action, "--wait", "--mode=immediate", "-l", self.folder / "log", "-o", options)

    def new_database(self):
        name, server = f"test{next(_numbers)}", f"postgresql://postgres@127.0.0.1:{self.port}"
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self.programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


sqlite_only = pytest.mark.parametrize("database_url", [None], ids=["sqlite"])
"""For a slow test whose queries other tests run on PostgreSQL too."""
