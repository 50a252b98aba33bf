"""Replay a plant through an API process and two workers, while processes are killed at random."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress

import httpx
import psutil

from tests.harness import Running, ended, until
from tests.plants import LIMITS, as_rows

HISTORY, BATCH = 120, 40


def replay_under_fire(
    home, database_url, dataset, strategies, *, kills, postgres=None, pause=(1.0, 3.0), seed=0, revising=False
):
    """Returns the sensor's errors, rows and labels, the kills by kind, and any process left behind.

    The client sends each request until it is acknowledged. Kills are spread over the replay.
    """
    rng, killed, seen = random.Random(seed), Counter(), set()
    service = Running(home, database_url, worker=False)
    allowed, path = threading.Semaphore(0), "/v1/sensors/plant"

    def send(method, part="", **options):
        def attempt():
            with suppress(httpx.TransportError):
                reply = service.http.request(method, f"{path}/{part}".rstrip("/"), **options)
                assert reply.is_success or reply.status_code == 503, reply.text
                return reply.is_success and reply.json()

        return until(attempt, what=f"{method} {part}")

    def kill_one(workers):
        seen.update(service.family())
        jvms = [
            process for process in service.family() if process.pid not in {p.pid for p in service.spawned}
        ]
        kind = rng.choice(["api", "worker", *["jvm"] * bool(jvms)])
        if kind == "jvm":
            with suppress(psutil.NoSuchProcess):
                rng.choice(jvms).kill()
        elif kind == "api":
            service.process.kill()
            service.process.wait()
            service.start()
        else:
            workers.pop(rng.randrange(len(workers))).kill()
            workers.append(service.spawn("worker"))
        killed[kind] += 1

    def revive(workers):
        """As a supervisor would: a worker that starts while the database is away ends at once."""
        workers[:] = [worker if worker.poll() is None else service.spawn("worker") for worker in workers]

    def fire(workers):
        for number in range(kills):
            allowed.acquire()
            time.sleep(rng.uniform(*pause))
            revive(workers)
            kill_one(workers)
            if postgres and number == kills // 2:
                postgres.control("restart")
                killed["postgres"] += 1

    with service:
        service.sensor(name="plant", strategies=strategies, limits=LIMITS, search={"trials": 4})
        workers = [service.spawn("worker") for _ in range(2)]
        killer = threading.Thread(target=fire, args=(workers,), daemon=True)
        killer.start()
        send("POST", "history", json={"rows": as_rows(dataset, 0, HISTORY)})
        starts = range(HISTORY, len(dataset), BATCH)
        for turn, start in enumerate(starts):
            due = kills * (turn + 1) // len(starts)
            for _ in range(kills * turn // len(starts), due):
                allowed.release()
            for row in as_rows(dataset, start, start + BATCH, targets=False):
                send("POST", "predict", json={"rows": [row]})
                time.sleep(0.05)
            send("POST", "labels", json={"rows": as_rows(dataset, start, start + BATCH, tags=False)})
            if revising and turn % 3 == 1:
                send(
                    "PATCH",
                    json={
                        "exclude": [{"from": 10 + turn, "to": 30 + turn}],
                        "formulas": {"sum": f"x1 + {turn} * x2"},
                    },
                )
            # Keep requests in flight, and so resend the batch, until this turn's kills are nearly done.
            while killer.is_alive() and killed.total() < due - 1:
                send("POST", "batches", json={"rows": as_rows(dataset, start, start + BATCH)})
                time.sleep(0.2)
        killer.join()
        until(lambda: revive(workers) or send("GET")["pending"] == 0, 900, "the lanes to catch up")
        everything = {"limit": 10_000}
        stored = send("GET", "rows", params=everything | {"raw": True})["rows"]
        labels = send("GET", "labels", params=everything | {"revisions": True})["labels"]
        errors = send("GET", "errors")
        seen.update(service.family())
    with suppress(TimeoutError):
        until(lambda: all(map(ended, seen)), 20)
    return errors, stored, labels, killed, [process for process in seen if not ended(process)]


def assert_unharmed(outcome, dataset, undisturbed):
    errors, rows, labels, _, left_behind = outcome
    assert [{"id": row["id"], **row["tags"]} for row in rows] == as_rows(dataset, targets=False)
    assert [{"id": label["id"], "y": label["value"]} for label in labels] == as_rows(dataset, tags=False)
    assert errors["strategies"] == undisturbed["strategies"]
    assert left_behind == []
