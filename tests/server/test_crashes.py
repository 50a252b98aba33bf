"""Kills, restarts and full disks. `benchmarks/crashes.py` is the long form."""

import resource
from contextlib import nullcontext

import psutil
import pytest

from tests.chaos import assert_unharmed, replay_under_fire
from tests.harness import COMMAND, Postgres, Running, ended, until
from tests.plants import as_rows, drifting, run, settings_for


def test_random_kills_lose_and_double_nothing(tmp_path, database_url, engine):
    dataset, names = drifting(), ["batch-smac", "last-value", "sable-xv-rc"]
    # A cluster of its own, since a restart would cut other tests' connections.
    with Postgres() if database_url else nullcontext() as postgres:
        url = postgres and postgres.new_database()
        outcome = replay_under_fire(
            tmp_path / "home", url, dataset, names, kills=3, postgres=postgres, seed=1
        )
    assert_unharmed(
        outcome, dataset, run(dataset, settings_for(search={"trials": 4}), names, engine).errors()
    )
    assert outcome[3].total() == 3 + bool(postgres)


def test_after_a_kill_predictions_stay_and_the_search_resumes(tmp_path):
    plant = drifting()
    with Running(tmp_path / "home") as service:
        sensor = service.sensor(
            strategies=["cumulative", "cumulative-smac"], search={"initial_seconds": 3, "batch_seconds": 3600}
        )
        sensor.post("history", as_rows(plant, 0, 120))
        sensor.settle()
        sensor.post("batches", as_rows(plant, 120, 160))
        until(lambda: sensor.get()["lanes"]["cumulative"]["pending"] == 0)
        before = sensor.predict(as_rows(plant, 160, 200), dry_run=True)
        until(
            lambda: (
                sum(t["batch"] == 1 for t in sensor.get("trials", strategy="cumulative-smac")["trials"]) > 1
            )
        )
        trials = sensor.get("trials", strategy="cumulative-smac", limit=2000)["trials"]

        family = service.family()
        service.process.kill()
        until(lambda: all(map(ended, family)), 60, "the children to die with their parent")
        service.start()
        assert sensor.predict(as_rows(plant, 160, 200), dry_run=True) == before
        stored = sensor.get("searches")["searches"][0]["trials"]
        until(lambda: sensor.get("searches")["searches"][0]["trials"] > stored)
        sensor.call("POST", "searches/cancel")
        assert sensor.settle()["strategies"]["cumulative-smac"]["failures"] == []
        assert sensor.get("trials", strategy="cumulative-smac", limit=2000)["trials"][: len(trials)] == trials

        family = service.family()
        service.process.terminate()
        assert service.process.wait(60) == 0
        until(lambda: all(map(ended, family)), 60, "a clean stop")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit, which only Linux has")
def test_nothing_shows_of_a_large_upload_that_filled_the_disk_and_the_commands_work(tmp_path):
    """No file may grow past 6 MB, so the upload's first pieces cannot even be deleted."""
    limited = ["prlimit", "--fsize=6000000", *COMMAND]
    service = Running(tmp_path / "home", worker=False, command=limited)
    table = "x1,x2,x3,x4,y\n" + "1,2,3,4,\n" * 200_000
    with service:
        sensor = service.sensor()
        sensor.post("history", as_rows(drifting(), 0, 120))
        assert service.http.post(f"{sensor.path}/batches", content=table).status_code == 507
        assert sensor.get()["rows"] == len(sensor.get("rows", limit=1000)["rows"]) == 120
    assert service.run("backup", tmp_path / "backup").returncode == 0
    with service:
        assert len(sensor.get("rows", limit=1000)["rows"]) == 120
    assert "Traceback" not in service.log.read_text()


def test_a_full_disk_is_named_and_does_no_damage(tmp_path):
    with Running(tmp_path / "home", worker=False) as service:
        sensor = service.sensor()
        sensor.post("history", as_rows(drifting(), 0, 120))
        api, table = psutil.Process(service.process.pid), as_rows(drifting(20_000), 120)
        room = (service.home / "adaptsense.db-wal").stat().st_size + 100_000
        api.rlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        reply = service.http.post(f"{sensor.path}/batches", json={"rows": table})
        assert (reply.status_code, "disk is full" in reply.json()["detail"]) == (507, True)
        assert (sensor.get()["rows"], sensor.get()["batches"]) == (120, 0)
        api.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        assert sensor.post("batches", table)["rows"] == len(table)
