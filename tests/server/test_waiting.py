"""No client, upload or cold model keeps the others waiting."""

import asyncio
import gzip
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pandas as pd
import psutil
import pytest
from sklearn.linear_model import Ridge

from adaptsense.models.weka import children
from adaptsense.plugins import from_estimator
from adaptsense.server.admin import api_keys
from adaptsense.server.api import turns
from adaptsense.server.api.app import make_app
from adaptsense.server.intake import receiving
from adaptsense.storage import drafts
from tests.harness import sqlite_only, until
from tests.plants import as_rows
from tests.server.site import PLANT
from tests.server.test_drafts import NEW, ROW, between_pieces

SMALL = b"x,y\n" + b"1,2\n" * 10
LARGE = SMALL + b"1.0000000000,2.0000000000\n" * 50_000


def serving(site, scenario):
    """Run the coroutine with a client of the site's API."""
    app, key = make_app(site.service), api_keys.create(site.service, "test", "test", "admin", None)["key"]
    options = {"base_url": "http://127.0.0.1", "headers": {"Authorization": f"Bearer {key}"}}

    async def run():
        async with (
            app.router.lifespan_context(app),
            httpx.AsyncClient(transport=httpx.ASGITransport(app), **options) as http,
            asyncio.timeout(20),
        ):
            await scenario(http)

    asyncio.run(run())


async def stalling(pause):
    yield LARGE
    while True:
        await asyncio.sleep(pause)
        yield b"\n"


@sqlite_only
@pytest.mark.parametrize("pause", [3600, 0.05], ids=["silent", "trickling"])
def test_clients_that_stall_halfway_lose_their_turn(site, monkeypatch, pause):
    monkeypatch.setattr(turns, "SILENT_SECONDS", 0.3)

    async def slow_but_steady():
        for start in range(0, len(LARGE), 200_000):
            await asyncio.sleep(0.1)
            yield LARGE[start : start + 200_000]

    async def scenario(http):
        bodies = stalling(pause), stalling(pause), slow_but_steady()
        replies = await asyncio.gather(*(http.post("/v1/inspect", content=body) for body in bodies))
        assert [reply.status_code for reply in replies] == [408, 408, 200]

    serving(site, scenario)


@sqlite_only
def test_a_small_body_that_unpacks_to_a_large_one_takes_its_turn(site, monkeypatch):
    monkeypatch.setattr(turns, "LARGE_WAITING", 0)
    site.create()
    pd.DataFrame({"x": [1, 2]}).to_excel(workbook := io.BytesIO())
    packed = gzip.compress(LARGE)
    large = packed, gzip.compress(SMALL) + packed, workbook.getvalue(), gzip.compress(workbook.getvalue())

    async def scenario(http):
        for path in ("/v1/inspect", "/v1/sensors/plant/predict"):
            holders = [asyncio.create_task(http.post(path, content=stalling(3600))) for _ in range(2)]
            await asyncio.sleep(0.2)
            bodies = LARGE, *large, SMALL, gzip.compress(SMALL), packed[:20]
            statuses = [(await http.post(path, content=body)).status_code for body in bodies]
            assert statuses == [429] * 5 + [200, 200, 422]
            form = {"data": {"sensor": '{"name": "new", "targets": ["y"]}'}, "files": {"files": packed}}
            assert (await http.post("/v1/onboard", **form)).status_code == 429
        for holder in holders:
            holder.cancel()

    serving(site, scenario)


@contextmanager
def uploading(site, monkeypatch):
    """The site's sensor is in the middle of a large upload."""
    database, begun, go = site.service.database, threading.Event(), threading.Event()

    def stand_still():
        begun.set()
        go.wait(60)

    def upload():
        with drafts.write(database, site.name, large=True) as connection:
            site.service.sensors.lock(connection, site.name)
            stand_still()

    monkeypatch.setattr(drafts, "_PIECE_SECONDS", -1)
    between_pieces(site, monkeypatch, stand_still)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(upload)
        assert begun.wait(60)
        try:
            yield
        finally:
            go.set()


def test_requests_that_wait_for_their_sensors_upload_hold_up_nobody_else(site, monkeypatch):
    site.fill(["last-value"]).named("other").fill(["last-value"])
    site.service.engine.warm()

    async def scenario(http):
        def post(path, rows):
            return asyncio.create_task(http.post(path, json={"rows": rows}))

        with uploading(site, monkeypatch):
            waiting = [
                *(post("/v1/sensors/plant/predict", ROW) for _ in range(30)),
                *(post("/endpoints/plant/invocations", ROW) for _ in range(30)),
                *(post("/v1/sensors/plant/batches", NEW) for _ in range(30)),
                *(asyncio.create_task(http.delete("/v1/sensors/plant/pin")) for _ in range(30)),
            ]
            await asyncio.sleep(0.5)
            others = await asyncio.gather(
                post("/v1/sensors/other/predict", ROW),
                post("/v1/sensors/plant/predict?dry_run=true", ROW),
                http.get("/v1/sensors/plant"),
                http.get("/health/ready"),
            )
            assert all(reply.is_success for reply in others) and not any(each.done() for each in waiting)
        assert all(reply.is_success for reply in await asyncio.gather(*waiting))

    serving(site, scenario)


@sqlite_only
def test_many_sensors_uploads_that_wait_for_a_large_one_hold_up_no_prediction(site, monkeypatch):
    names = [site.named(f"s{number}").create().name for number in range(10)]
    site.create().named("other").create()
    monkeypatch.setattr(receiving, "is_large", lambda upload: True)

    async def scenario(http):
        with uploading(site, monkeypatch):
            posts = (http.post(f"/v1/sensors/{name}/history?more=true", content=SMALL) for name in names * 3)
            waiting = asyncio.gather(*posts)
            await asyncio.sleep(0.5)
            assert (await http.post("/v1/sensors/other/predict", content=SMALL)).is_success
        assert all(reply.is_success for reply in await waiting)

    serving(site, scenario)


def is_writing(site):
    return site.service.database._turn.locked()


@sqlite_only
def test_a_plug_in_is_fitted_again_before_the_writer_is_taken(site, monkeypatch):
    ours, plug_ins, fits = site.service.strategy, [from_estimator(Ridge())], []
    site.service.strategy = lambda name: plug_ins[-1] if name == "ridge" else ours(name)
    site.fill(["ridge"])
    plug_ins.append(from_estimator(Ridge()))  # as in a process that has not seen the model
    fit = Ridge.fit
    monkeypatch.setattr(Ridge, "fit", lambda *given: fits.append(is_writing(site)) or fit(*given))
    assert site.send("predict", ROW)["predictions"][0]["values"]
    assert fits and not any(fits)


@sqlite_only
def test_a_jvm_that_died_is_started_before_the_writer_is_taken(site, monkeypatch):
    site.create(strategies=["baseline"], search={"trials": 1, "space": "paper"})
    site.send("history", as_rows(PLANT, 0, 120))
    site.work()
    site.send("predict", as_rows(PLANT, 249, 250, targets=False))
    (jvm,) = map(psutil.Process, site.service.engine.pids["predict"])
    jvm.kill()
    until(lambda: not site.service.engine.pids["predict"])
    starts, start = [], children.subprocess.Popen
    monkeypatch.setattr(
        children.subprocess, "Popen", lambda *a, **k: starts.append(is_writing(site)) or start(*a, **k)
    )
    assert site.send("predict", ROW)["predictions"][0]["values"]
    assert starts == [False]
