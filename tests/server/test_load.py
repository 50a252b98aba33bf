"""What keeps a busy or an old service small and answering."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sqlalchemy import func, select

from adaptsense import SoftSensor
from adaptsense.server.api import turns
from adaptsense.server.training import tasks
from adaptsense.storage import tables
from adaptsense.support.packing import pack, unpack
from tests.harness import Postgres, Running, until
from tests.library.plant import QUICK, column, tags_of
from tests.plants import as_rows, drifting

WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 12)).round(3)).add_prefix("x")
LARGE = WIDE.assign(y=WIDE["x0"][::10]).to_csv(index=False)


@given(
    st.dictionaries(
        st.text(),
        st.dictionaries(
            st.text(),
            arrays.arrays(
                st.sampled_from(["f8", "f4", "i8", "?", "U3"]), arrays.array_shapes(min_dims=0, min_side=0)
            ),
            max_size=3,
        ),
        max_size=2,
    )
)
def test_arrays_come_back_as_they_were(groups):
    def listed(groups):
        return {
            o: {n: (a.dtype, a.shape, a.tobytes()) for n, a in group.items()} for o, group in groups.items()
        }

    assert listed(unpack(pack(groups))) == listed(groups)


def test_old_versions_share_their_parts_and_predict_the_same_after_pruning():
    plant = column(560)
    later = tags_of(plant.iloc[552:])
    with SoftSensor(**QUICK).fit(plant.iloc[:400]) as sensor:
        for start in range(400, 552, 4):
            sensor.learn(plant.iloc[start : start + 4])
        service = sensor._local.service

        def count(table):
            with service.database.read() as connection:
                return connection.scalar(select(func.count()).select_from(table))

        expected = sensor.pin(20).predict(later, dry_run=True)
        assert count(tables.memories) <= 10 and (parts := count(tables.parts)) < 39
        sensor.pin(None).change(keep_days=1e-9)
        tasks.prune(service, sensor.name)
        service.forget_versions()
        assert sensor.versions()["pruned"].sum() == 37 and count(tables.parts) < parts
        pd.testing.assert_frame_equal(sensor.pin(20).predict(later, dry_run=True), expected)


def test_a_large_first_upload_is_stored_whole_or_not_at_all(service):
    sensor = service.sensor()
    assert (
        service.http.post(
            f"{sensor.path}/history", content=WIDE.assign(y=None).to_csv(index=False)
        ).status_code
        == 422
    )
    assert sensor.get("rows")["rows"] == []
    headers = {"Idempotency-Key": "once"}
    with ThreadPoolExecutor(2) as pool:
        replies = list(
            pool.map(lambda _: sensor.call("POST", "history", content=LARGE, headers=headers), range(2))
        )
    assert replies[0] == replies[1] and replies[0]["labels"]["new"] == 2000
    sensor.settle()
    assert (sensor.get()["rows"], sensor.get()["ready"]) == (20_000, True)
    assert [entry["action"] for entry in sensor.get("audit")["entries"]] == [
        "complete history",
        "create sensor",
    ]


def test_large_tables_take_turns_and_too_many_are_told_to_wait(service):
    sensor, go = service.sensor(), threading.Event()

    def stalled():
        yield b" " * (turns.LARGE_BYTES + 1)
        go.wait(120)

    def send(body):
        with service.client(service.key) as http:
            return http.post("/v1/inspect", content=body)

    with ThreadPoolExecutor(40) as pool:
        waiting = [pool.submit(send, stalled()) for _ in range(turns.LARGE_AT_ONCE + turns.LARGE_WAITING + 1)]
        until(lambda: 'status="429"' in service.http.get("/metrics").text, 60)
        assert len(sensor.predict([{"x": 1}])) == 1
        go.set()
        assert sorted(each.result().status_code for each in waiting)[-2:] == [413, 429]


def test_a_postgresql_that_stops_answering_gives_503_and_recovers(postgres, tmp_path):
    with Postgres() as cluster, Running(tmp_path / "home", cluster.new_database()) as service:
        sensor = service.sensor()
        sensor.post("history", as_rows(drifting(), 0, 50))
        sensor.settle()
        master = psutil.Process(int((cluster.folder / "data/postmaster.pid").read_text().split()[0]))
        master.suspend()
        for process in (frozen := master.children()):
            os.kill(process.pid, signal.SIGSTOP)
        try:
            for _ in range(2):
                assert service.http.get("/health/ready", timeout=30).status_code == 503
                assert (
                    service.http.post(
                        f"{sensor.path}/predict", json={"rows": [{"x1": 1}]}, timeout=30
                    ).status_code
                    == 503
                )
        finally:
            for process in (*frozen, master):
                process.resume()
        until(lambda: service.http.get("/health/ready").is_success)
        sensor.post("batches", as_rows(drifting(), 50, 60))
        assert sensor.settle()["rows"] == 10


@pytest.mark.parametrize("space", ["plant", "paper"])
def test_new_sensors_searches_hold_up_no_step_of_a_live_one(space, tmp_path):
    plant, lanes = drifting(), ["cumulative-smac", "last-value"]
    with Running(tmp_path / "home", ADAPTSENSE_SEARCHES="1") as service:
        live = service.sensor(
            strategies=lanes, search={"initial_seconds": 0.5, "batch_seconds": 0.5, "space": space}
        )
        live.post("history", as_rows(plant, 0, 120))
        live.settle()
        for _ in range(4):
            service.sensor(strategies=lanes, search={"initial_seconds": 3600}).post(
                "history", as_rows(plant, 0, 120)
            )
        live.post("batches", as_rows(plant, 120, 180))
        assert all(lane["rank"] for lane in live.settle()["strategies"].values())
