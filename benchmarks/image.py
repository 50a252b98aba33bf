"""Build the image with Buildah, and run the compose file's commands in it against PostgreSQL. Run it as root.

python -m benchmarks.image [--bootstrap]

Where no image registry can be reached, --bootstrap makes a stand-in for the Python base image with
mmdebstrap.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.harness import Postgres, Running
from tests.plants import as_rows, drifting

ROOT = Path(__file__).parent.parent
BASE, IMAGE = "docker.io/library/python:3.11-slim-bookworm", "localhost/adaptsense"
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"


def run(*command) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout.strip()


def bootstrap(buildah: list[str], folder: Path) -> None:
    packages = "--include=python3,python3-venv,ca-certificates,passwd"
    run("mmdebstrap", "--quiet", "--variant=minbase", packages, "bookworm", folder / "base.tar")
    base = run(*buildah, "from", "scratch")
    run(*buildah, "add", base, folder / "base.tar", "/")
    run(*buildah, "copy", base, AUTHORITIES, AUTHORITIES)
    run(
        *buildah,
        "config",
        "--env",
        "PATH=/usr/local/bin:/usr/sbin:/usr/bin",
        "--env",
        f"PIP_CERT={AUTHORITIES}",
        base,
    )
    run(*buildah, "run", base, "python3", "-m", "venv", "/usr/local")
    run(*buildah, "commit", "--rm", "--quiet", base, BASE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap", action="store_true")
    options, os.environ["BUILDAH_ISOLATION"] = parser.parse_args(), "chroot"
    compose = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    with tempfile.TemporaryDirectory() as name, Postgres() as postgres:
        folder = Path(name)
        folder.chmod(0o755)
        buildah = [
            shutil.which("buildah"),
            "--storage-driver=vfs",
            f"--root={folder}/images",
            f"--runroot={folder}/run",
        ]
        if options.bootstrap:
            bootstrap(buildah, folder)
        run(*buildah, "bud", *["--pull-never"] * options.bootstrap, "--quiet", "-t", IMAGE, ROOT)
        print(
            {
                image["names"][0]: image["size"]
                for image in json.loads(run(*buildah, "images", "--json"))
                if image["names"]
            }
        )
        # Containers share this machine's loopback.
        service = Running(folder / "home", postgres.new_database(), worker=False)
        given = [
            f"--env={key}={service.env[key]}" for key in ("ADAPTSENSE_DATABASE_URL", "ADAPTSENSE_API_KEY")
        ]
        service.command = [
            *buildah,
            "run",
            *given,
            run(*buildah, "from", "--pull-never", IMAGE),
            "--",
            "adaptsense",
        ]
        service.arguments = [*compose["api"]["command"], "--host", "127.0.0.1", "--port", str(service.port)]
        run(*service.command, *compose["migrate"]["command"])
        with service:
            try:
                service.spawn(*compose["worker"]["command"])
                sensor, plant = service.sensor(strategies=None, search={"trials": 5}), drifting()
                sensor.post("history", as_rows(plant, 0, 200))
                sensor.settle()
                assert sensor.predict(as_rows(plant, 200, targets=False))[0]["values"]
                sensor.post("labels", as_rows(plant, 200, tags=False))
                assert all(
                    lane["rows"] == 40 and not lane["failures"]
                    for lane in sensor.settle()["strategies"].values()
                )
                for path in ("/health/ready", "/", "/static/plotly.min.js", "/docs", f"{sensor.path}/report"):
                    service.http.get(path).raise_for_status()
            finally:
                for process in service.family():  # Buildah does not pass the signal on
                    if process.name() == "adaptsense":
                        process.send_signal(signal.SIGTERM)
    print("migrate, serve and worker run in the image")


if __name__ == "__main__":
    main()
