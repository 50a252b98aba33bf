"""Migrations, archives, pruning, refits and failed adaptations, with the tasks run by hand."""

import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import select, update

from adaptsense.domain.problems import BadInput, Conflict, Interrupted, UnreadableModel
from adaptsense.online.strategies.last_value import LastValue
from adaptsense.server.admin import api_keys, archives, pinning
from adaptsense.server.queries import model_history, overview
from adaptsense.server.serving.opened import forget
from adaptsense.server.training import tasks
from adaptsense.server.training.latest_steps import LatestSteps
from adaptsense.storage import keys, schema, tables, versions
from adaptsense.support import packing
from tests.plants import as_rows
from tests.server.site import PLANT, Site

NAMES = ["cumulative-smac", "sable-xv-rc", "auto", "last-value"]


@pytest.fixture
def other(tmp_path, database_url, engine, request):
    """An empty site on the other kind of database."""
    url = None if database_url else request.getfixturevalue("postgres").new_database()
    site = Site(tmp_path / "other", url, engine)
    yield site
    site.service.database.close()


def test_the_migrations_make_the_declared_tables(site):
    with site.service.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_database_from_a_newer_release_is_refused(site):
    with site.service.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
        with pytest.raises(BadInput, match="newer release"):
            schema.upgrade(connection)


def test_an_export_moves_a_sensor_to_the_other_database(site, other, tmp_path):
    site.fill(NAMES)
    archives.export_sensor(site.service, "plant", tmp_path / "plant.export")
    with closing(sqlite3.connect(tmp_path / "plant.export")) as file:
        assert file.execute("SELECT count(*), count(arrays) FROM versions").fetchone() == (12, 0)
    archives.import_sensor(other.service, "test", tmp_path / "plant.export", None)
    other.work()
    assert other.answers() == site.answers()
    for each in (site, other):
        each.send("batches", as_rows(PLANT, 200, 240))
        each.work()
    assert other.errors() == site.errors()
    assert other.answers() == site.answers()
    with pytest.raises(Conflict, match="exists already"):
        archives.import_sensor(other.service, "test", tmp_path / "plant.export", None)


def test_a_backup_restores_models_keys_and_work_still_to_do(site, other, tmp_path):
    site.fill(["sable-2"]).send("batches", as_rows(PLANT, 200, 240))
    key = api_keys.create(site.service, "test", "historian", "write", None)["key"]
    archives.back_up(site.service, tmp_path / "backup")
    archives.restore(other.service, "test", tmp_path / "backup")
    assert other.answers() == site.answers()
    site.work()
    other.work()
    assert other.errors() == site.errors()
    assert other.errors()["sable-2"]["through_batch"] == 3
    with other.service.database.read() as connection:
        assert keys.find(connection, key).scope == "write"
    with pytest.raises(Conflict, match="empty"):
        archives.restore(other.service, "test", tmp_path / "backup")
    with pytest.raises(Conflict, match="exists"):
        archives.back_up(site.service, tmp_path / "backup")


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n" * 200])
def test_a_file_that_is_no_archive_is_refused(site, tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(BadInput, match="no backup or export"):
        archives.restore(site.service, "test", tmp_path / "file")


def test_an_unreadable_model_is_refitted_from_its_recipe(site):
    before = site.fill(["cumulative"]).answers()
    with site.service.database.write() as connection:
        connection.execute(update(tables.versions).values(arrays=b"damaged"))
    forget(site.service, site.lane().sensor)
    (answer,) = site.send("predict", as_rows(PLANT, 0, 1))["predictions"]
    assert (answer["quality"], answer["reasons"]) == ("bad", ["the model is being refitted from its recipe"])
    site.work()
    assert site.answers() == before


def test_pruning_spares_what_matters_and_a_very_late_label_still_counts(site):
    site.fill(["sable-2"], keep_days=0)
    (served,) = site.send("predict", as_rows(PLANT, 200, 201))["predictions"]
    site.send("batches", as_rows(PLANT, 201, 240))
    site.work()
    pinning.pin(site.service, "test", "plant", None, 2)
    tasks.prune(site.service, "plant")
    pruned = {
        v["version"]: v["pruned"] for v in model_history.lane_versions(site.service, "plant", None, None, 10)
    }
    assert pruned == {1: False, 2: False, 3: True, 4: False}
    site.send("labels", as_rows(PLANT, 200, 201, tags=False))
    site.work()
    assert site.errors()["sable-2"]["batches"][-1]["mae"]["y"] == pytest.approx(
        abs(served["values"]["y"] - PLANT.results["y"][200])
    )
    assert model_history.audit_log(site.service, "plant", None, 1)[0]["action"] == "prune models"


def test_recent_versions_are_not_pruned(site):
    tasks.prune(site.fill(["sable-2"]).service, "plant")
    assert not any(
        version["pruned"] for version in model_history.lane_versions(site.service, "plant", None, None, 10)
    )


def test_a_failed_adaptation_keeps_the_version_and_an_interrupted_one_is_retried(site, monkeypatch):
    def adapt(*_):
        raise trouble

    before = site.fill(["last-value"]).answers()
    site.send("batches", as_rows(PLANT, 200, 220))
    with monkeypatch.context() as patched:
        patched.setattr(LastValue, "adapt", adapt)
        trouble = Interrupted("killed")
        with pytest.raises(Interrupted):
            site.work()
        assert site.errors()["last-value"]["through_batch"] == 2
        trouble = ArithmeticError("singular matrix")
        site.work()
    assert site.answers() == before
    assert site.errors()["last-value"]["failures"] == [
        {"batch": 3, "reason": "adaptation failed for y: singular matrix"}
    ]
    assert "singular" in overview.describe(site.service, "plant")["lanes"]["last-value"]["failure"]
    site.send("batches", as_rows(PLANT, 220, 240))
    site.work()
    assert site.answers()[0]["values"]["y"] == PLANT.results["y"][239]


def test_a_job_that_runs_twice_scores_each_batch_once(site):
    site.fill(["sable-2"]).send("batches", as_rows(PLANT, 200, 240))
    site.queue *= 2
    site.work()
    with site.service.database.read() as connection:
        assert sorted(connection.scalars(select(tables.scores.c.batch))) == [0, 1, 2, 3]
    assert site.errors()["sable-2"]["rows"] == 120


def test_records_that_were_compressed_earlier_still_open():
    """Fails if the preset dictionary is changed."""
    stored = bytes.fromhex("783f69577bd603e60a8cb4570b0054c107b8")
    assert packing.decompress(stored) == b'{"status":"complete"}'
    with pytest.raises(UnreadableModel):
        packing.unpack(packing.pack({"y": {"a": PLANT.rows.x}})[:-2])


def test_a_worker_learns_on_from_memory_unless_another_has_moved_the_lane(site, monkeypatch):
    twin, own, read = site.named("twin"), site.service.latest, []
    for each in (site, twin):
        each.create(strategies=["auto", "baseline"], search={"tune": False})
        each.send("history", as_rows(PLANT, 0, 120))
    site.work()
    monkeypatch.setattr(versions, "get", lambda *given, real=versions.get: read.append(1) or real(*given))
    for key in range(120, 126):
        site.send("batches", as_rows(PLANT, key, key + 1))
        site.work()
    assert not read
    for key in range(120, 126):
        site.service.latest = own if key % 3 else LatestSteps()
        twin.send("batches", as_rows(PLANT, key, key + 1))
        site.work()
    assert read
    assert twin.errors() == site.errors()


@pytest.mark.parametrize("name", ["baseline", "batch", "cumulative"])
def test_corrected_labels_leave_no_trace_in_a_lane_of_the_papers_space(site, name):
    search = {"space": "paper", "tune": False, "start": {"predictor": "LinearRegression"}}
    sensors = {site: (), site.named("corrected"): (50, 170, 230)}
    for each, wrong in sensors.items():
        table = [
            row | {"y": row["y"] + 0.3} if key in wrong else row for key, row in enumerate(as_rows(PLANT))
        ]
        each.create(strategies=[name], search=search).send("history", table[:120])
        for start in range(120, 240, 20):
            each.send("batches", table[start : start + 20])
        for key in wrong:
            each.send("labels", as_rows(PLANT, key, key + 1, tags=False))
    site.work()
    right, corrected = ([answer["values"] for answer in each.answers()] for each in sensors)
    assert corrected == right
