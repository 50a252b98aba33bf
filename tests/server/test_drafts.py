"""On SQLite a large upload lets other sensors write, and nobody sees any of it before its end."""

import lzma
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from adaptsense.domain.problems import Conflict
from adaptsense.domain.settings.reading import FileOptions
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.server.admin import api_keys, archives
from adaptsense.server.api.app import make_app
from adaptsense.server.intake import onboarding, receiving
from adaptsense.server.jobs.queue import open_service
from adaptsense.settings import Installation
from adaptsense.storage import drafts, schema, tables
from adaptsense.storage.database import Database
from tests.plants import as_rows
from tests.server.site import PLANT, Site, _body

GAPPY = [row | {PLANT.tags[0].name: None} for row in as_rows(PLANT, 200, 210)]
# It fills those gaps, corrects their results, and brings new rows and a new column.
UPLOAD = [row | {"y": row["y"] + 0.01, "it's new": 0.1 + 0.2} for row in as_rows(PLANT, 200, 240)]
NEW = as_rows(PLANT, 210, 240)
ROW = as_rows(PLANT, 250, 251, targets=False)


@pytest.fixture
def site(tmp_path, engine, monkeypatch):
    """Every upload but a prediction counts as large, and ends a piece whenever it may."""
    site = Site(tmp_path / "home", None, engine).fill(["last-value"])
    site.send("batches", GAPPY)
    site.named("other").fill(["last-value"])
    monkeypatch.setattr(drafts, "_PIECE_SECONDS", -1)
    for door in (receiving, onboarding):
        monkeypatch.setattr(door, "is_large", lambda upload: True)
    yield site
    site.service.database.close()


def between_pieces(site, monkeypatch, action):
    """Returns a list that gets the action's outcomes."""
    database, aside, outcomes = site.service.database, site.service.database.aside, []

    @contextmanager
    def acting(connection):
        with aside(connection):
            if connection.dispatch.before_cursor_execute:  # the draft's, and not one that waits for it
                outcomes.append(action())
            yield

    monkeypatch.setattr(database, "aside", acting)
    return outcomes


def onboard(site):
    files = [
        onboarding.HistoryFile("a file", _body(as_rows(PLANT, start, start + 60)), FileOptions())
        for start in (0, 60)
    ]
    return onboarding.create(site.service, "test", "new", SensorSettings(targets=["y"]), files, None)


def contents(home):
    with closing(sqlite3.connect(home / "adaptsense.db")) as database:
        return {
            name: set(
                database.execute(
                    "SELECT {} FROM {}".format(
                        ",".join(f'"{c.name}"' for c in t.c if c.name != "stamp"), name
                    )
                )
            )
            for name, t in tables.metadata.tables.items()
        }


def test_other_sensors_predict_between_the_pieces_and_the_outcome_is_the_same(site, monkeypatch):
    other, answers = site.named("other"), []
    twin = site.named("twin").fill(["last-value"])
    with monkeypatch.context() as whole:
        whole.setattr(receiving, "is_large", lambda upload: False)
        twin.send("batches", GAPPY)
        expected = twin.send("batches", UPLOAD)
    between_pieces(
        site,
        monkeypatch,
        lambda: answers.append(other.send("predict", [ROW[0] | {"id": f"n{len(answers)}"}])),
    )
    assert site.send("batches", UPLOAD) == expected and expected["labels"]["corrected"] == 10
    assert len(answers) > 3 and all(each["predictions"][0]["values"] for each in answers)
    site.work()
    assert (site.training(), site.errors()) == (twin.training(), twin.errors())


UPLOADS = {
    "new rows": lambda site: site.send("batches", NEW),
    "new and changed rows": lambda site: site.send("batches", UPLOAD),
    "a dry run": lambda site: site.send("batches", NEW, dry_run=True),
    "results for stored rows": lambda site: site.send("labels", [{"id": "unlabelled", "y": 1.5}]),
    "a new sensor": onboard,
}


@pytest.mark.parametrize("upload", UPLOADS)
def test_no_reader_sees_an_upload_before_its_end(site, monkeypatch, tmp_path, upload):
    site.send("predict", [ROW[0] | {"id": "unlabelled"}])
    key = api_keys.create(site.service, "test", "reader", "admin", None)["key"]
    http = TestClient(make_app(site.service), headers={"Authorization": f"Bearer {key}"})

    def seen():
        replies = [http.get(f"/v1/sensors/plant/{part}") for part in ("rows", "labels", "batches", "series")]
        replies.append(http.get("/v1/audit"))
        assert all(reply.is_success for reply in replies)
        names = [sensor["name"] for sensor in http.get("/v1/sensors").json()["sensors"]]
        return [reply.text for reply in replies], names, site.training(), site.answers()

    def backed_up():
        archives.back_up(site.service, tmp_path / "adaptsense.db")
        found = contents(tmp_path)
        (tmp_path / "adaptsense.db").unlink()
        return found

    before, backup, hidden = seen(), backed_up(), [contents(site.service.installation.home)]

    def look():
        stored = contents(site.service.installation.home)
        if any(stored[table.name] != hidden[-1][table.name] for table in tables.DRAFTED):
            hidden.append(stored)
            assert (seen(), backed_up()) == (before, backup)

    between_pieces(site, monkeypatch, look)
    UPLOADS[upload](site)
    assert len(hidden) > 1 and (seen() == before) == (upload == "a dry run")


@pytest.mark.parametrize("upload", ["new rows", "a new sensor"])
def test_a_crash_after_any_piece_leaves_nothing_once_the_service_starts(site, monkeypatch, tmp_path, upload):
    home, numbers = site.service.installation.home, iter(range(1000))
    before = contents(home)
    crashes = between_pieces(site, monkeypatch, lambda: shutil.copytree(home, tmp_path / str(next(numbers))))
    UPLOADS[upload](site)
    assert contents(crashes[-1])["results"] != before["results"]
    for crashed in crashes[::-5]:
        open_service(Installation(home=crashed)).close()
        assert contents(crashed) == before


def test_the_next_write_clears_away_the_draft_of_a_process_that_died(site, monkeypatch):
    with monkeypatch.context() as dying:
        dying.setattr(drafts, "_discard", lambda database: None)
        site.send("batches", NEW, dry_run=True)
    assert contents(home := site.service.installation.home)["drafts"]
    assert site.send("predict", ROW)["predictions"][0]["values"] and not contents(home)["drafts"]
    assert site.send("batches", NEW)["labels"]["new"] == 30


def test_a_dry_run_a_refusal_and_a_disk_that_is_nearly_full_leave_nothing(site, monkeypatch):
    before = contents(home := site.service.installation.home)
    assert site.send("batches", UPLOAD, dry_run=True)["rows"] == 30
    with pytest.raises(Conflict, match="complete already"):
        site.send("history", UPLOAD)
    room = iter([2**30] * 8 + [2**20])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=next(room)))
    with pytest.raises(OSError, match="No space"):
        site.send("batches", NEW)
    assert contents(home) == before


def test_a_new_sensor_gives_way_to_a_namesake_that_came_meanwhile(site, monkeypatch):
    between_pieces(site, monkeypatch, site.named("new").create)
    with pytest.raises(Conflict, match="created meanwhile"):
        onboard(site)
    assert len(contents(site.service.installation.home)["sensors"]) == 3


def test_the_same_sensor_waits_for_the_end(site, monkeypatch):
    with ThreadPoolExecutor(1) as pool:
        waiting = []

        def start():
            if not waiting:
                waiting.append(pool.submit(site.send, "predict", ROW))
                assert not wait(waiting, timeout=0.3).done

        between_pieces(site, monkeypatch, start)
        site.send("batches", UPLOAD)
    assert waiting[0].result()["predictions"][0]["values"]


def test_an_upload_that_release_0_2_0_left_half_stored_is_taken_back(tmp_path):
    """That release wrote both files: before it took UPLOAD, and after the last piece that it could undo."""
    homes = [tmp_path / "before", tmp_path / "half_stored"]
    for home in homes:
        home.mkdir()
        packed = Path(__file__).with_name("broken_off") / f"{home.name}.xz"
        (home / "adaptsense.db").write_bytes(lzma.decompress(packed.read_bytes()))
    with closing(sqlite3.connect(homes[1] / "adaptsense.db")) as database:
        assert database.execute("SELECT count(*) FROM rows").fetchone() == (240,)
    for home in homes:
        with closing(Database(f"sqlite:///{home}/adaptsense.db")) as database, database.write() as connection:
            schema.upgrade(connection)
    assert contents(homes[1]) == contents(homes[0]) and len(contents(homes[0])["rows"]) == 210


def test_a_full_disk_gets_the_spare_room_that_opening_the_database_needs(tmp_path, monkeypatch):
    open_service(Installation(home=tmp_path)).close()
    assert (spare := tmp_path / "adaptsense.db-spare").stat().st_size > 100_000
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    open_service(Installation(home=tmp_path)).close()
    assert not spare.exists()
