"""On SQLite a large upload lets other sensors write, and is still stored whole or not at all."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

import pytest

from adaptsense.core.problems import Conflict
from adaptsense.jobs.queue import open_service
from adaptsense.service.admin import archives
from adaptsense.service.intake import receiving
from adaptsense.settings import Installation
from adaptsense.store import long_writes, tables
from tests.plants import as_rows
from tests.service.site import PLANT, Site

GAPPY = [row | {PLANT.tags[0].name: None} for row in as_rows(PLANT, 200, 210)]
# It fills those gaps, corrects their results, and brings new rows and a new column.
UPLOAD = [row | {"y": row["y"] + 0.01, "it's new": 0.1 + 0.2} for row in as_rows(PLANT, 200, 240)]
ROW = as_rows(PLANT, 250, 251, targets=False)


@pytest.fixture
def site(tmp_path, engine, monkeypatch):
    """Every upload but a prediction counts as large, and ends a piece whenever it may."""
    site = Site(tmp_path / "home", None, engine).fill(["last-value"])
    site.send("batches", GAPPY)
    site.named("other").fill(["last-value"])
    monkeypatch.setattr(long_writes, "_PIECE_SECONDS", -1)
    monkeypatch.setattr(receiving, "is_large", lambda upload: True)
    yield site
    site.service.database.close()


def between_pieces(site, monkeypatch, action):
    database, aside = site.service.database, site.service.database.aside

    @contextmanager
    def acting(connection):
        with aside(connection):
            if "long" in connection.info:
                action()
            yield

    monkeypatch.setattr(database, "aside", acting)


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
    assert len(answers) > 10 and all(each["predictions"][0]["values"] for each in answers)
    site.work()
    assert (site.training(), site.errors()) == (twin.training(), twin.errors())


def test_a_crash_after_any_piece_leaves_nothing_once_the_service_starts(site, monkeypatch, tmp_path):
    home, crashes = site.service.installation.home, []
    before = contents(home)

    def crash():
        crashes.append(shutil.copytree(home, tmp_path / f"crash {len(crashes)}"))

    between_pieces(site, monkeypatch, crash)
    site.send("batches", UPLOAD)
    assert contents(crashes[-1])["former_rows"] and contents(crashes[-1])["labels"] != before["labels"]
    for crashed in crashes:
        open_service(Installation(home=crashed)).close()
        assert contents(crashed) == before


def test_a_dry_run_and_a_refusal_leave_nothing(site):
    before = contents(home := site.service.installation.home)
    assert site.send("batches", UPLOAD, dry_run=True)["rows"] == 30
    with pytest.raises(Conflict, match="complete already"):
        site.send("history", UPLOAD)
    assert contents(home) == before


def test_the_same_sensor_and_a_backup_wait_for_the_end(site, monkeypatch, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        waiting = []

        def start():
            if not waiting:
                waiting.append(pool.submit(site.send, "predict", ROW))
                waiting.append(pool.submit(archives.back_up, site.service, tmp_path / "adaptsense.db"))
                assert not wait(waiting, timeout=0.5).done

        between_pieces(site, monkeypatch, start)
        site.send("batches", UPLOAD)
    assert waiting[0].result()["predictions"][0]["values"] and waiting[1].result() == ["other", "plant"]
    assert len(contents(tmp_path)["labels"]) == len(contents(site.service.installation.home)["labels"])
