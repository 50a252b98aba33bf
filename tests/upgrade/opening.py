"""Open what a release stored, as its user would."""

import json
import lzma
import subprocess

import pytest

from tests.harness import Running

# A backup and an export are both migrated as SQLite files, and then copied into either database by the same
# code.
each_kind = pytest.mark.parametrize(
    ("kind", "database_url"),
    [("database", "sqlite"), ("database", "postgres"), ("backup", "postgres"), ("export", "sqlite")],
    indirect=["database_url"],
)


def unpacked(files, name, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(lzma.decompress((files / f"{name}.xz").read_bytes()))
    return path


def shown_by(files):
    return json.loads(lzma.decompress((files / "shown.json.xz").read_bytes()))


def upgraded(files, kind, database_url, folder):
    """A service without a worker, not yet started, on that file's data; and what the release showed of it."""
    service = Running(folder / "home", database_url, worker=False)
    if kind != "database":
        command = ["restore" if kind == "backup" else "import", unpacked(files, kind, folder / kind)]
    else:
        command = ["migrate"]
        if database_url:
            dump = unpacked(files, "postgres.sql", folder / "dump").read_text()
            script = "".join(line for line in dump.splitlines(True) if "restrict " not in line[:12])
            subprocess.run(
                ["psql", "-qv", "ON_ERROR_STOP=1", database_url],
                input=script,
                text=True,
                check=True,
                stdout=subprocess.DEVNULL,
            )
        else:
            unpacked(files, "database", service.home / "adaptsense.db")
    done = service.run(*command)
    assert done.returncode == 0, done.stderr
    return service, shown_by(files)["postgres" if kind == "database" and database_url else "sqlite"]


def holds(new, old):
    """Whether everything in an old reply is in the new one, which may have further fields."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(holds, new, old))
    return new == old
