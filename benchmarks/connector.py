"""The connector's cost at 1,000 tags a second, and the time from a changed reading to the written prediction.

python -m benchmarks.connector [SECONDS]

The plant is node-opcua, as in the tests. The sensor serves `auto`.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from tests.connect.parts import Connector, Plant
from tests.harness import Running, until

WRITE = """[[source.write]]
value = "ns=1;s=keeps.Double"
quality = "ns=1;s=keeps.Int16"
heartbeat = "ns=1;s=keeps.SByte"
"""


def source(plant, sensor, tags, every, subscribe):
    head = (
        f'[[source]]\nkind = "opcua"\nurl = "{plant.url}"\nsecurity = "none"\nsensors = ["{sensor.name}"]\n'
    )
    nodes = "".join(f'{tag} = "ns=1;s={tag}"\n' for tag in tags)
    return f'{head}every = "{every}s"\nsubscribe = {subscribe}\n[source.tags]\n{nodes}'


def cost(folder, service, plant, subscribe, seconds):
    sensor = service.sensor()
    text = source(plant, sensor, [f"t{i}" for i in range(1000)], 1, subscribe)
    with Connector(folder, service, text) as connector:
        until(lambda: sensor.get()["rows"] >= 10)
        process, memory = psutil.Process(connector.process.pid), []
        before, rows = sum(process.cpu_times()[:2]), sensor.get()["rows"]
        for _ in range(3):
            time.sleep(seconds / 3)
            memory.append(f"{process.memory_info().rss / 1e6:.0f}")
        share, rows = (sum(process.cpu_times()[:2]) - before) / seconds, sensor.get()["rows"] - rows
    return (
        f"subscribe = {subscribe}: {share:.1%} of a core, {rows} rows in {seconds} s, {', '.join(memory)} MB"
    )


def latency(folder, service, plant, every):
    rng, now = np.random.default_rng(0), int(time.time())
    sensor = service.sensor(strategies=["auto"], auto={"search": False})
    x = rng.uniform(0, 10, (300, 2))
    sensor.post(
        "history", [{"time": now - 300 + i, "a": a, "b": b, "y": a + b} for i, (a, b) in enumerate(x)]
    )
    sensor.settle()
    plant.tell(set={"a": 5, "b": 5})
    waits = []
    with Connector(folder, service, source(plant, sensor, "ab", every, "false") + WRITE):
        until(lambda: plant.last("keeps.Int16"))
        for step in range(30):
            time.sleep(rng.uniform(0, every))
            a, b = rng.uniform(1, 4, 2) + 5 * (step % 2)
            plant.written.clear()
            started = time.time()
            plant.tell(set={"a": a, "b": b})
            written = until(
                lambda y=a + b: [at for n, v, at in plant.written if "Double" in n and abs(v - y) < 1]
            )
            waits.append((written[0] - started, written[0] % every))
    (whole, own), longest = np.median(waits, axis=0) * 1000, np.max(waits, axis=0) * 1000
    return (
        f"every {every} s: median {whole:.0f} ms, longest {longest[0]:.0f}; from the "
        f"poll {own:.0f} and {longest[1]:.0f}"
    )


def main(seconds="120"):
    with TemporaryDirectory() as name, Running(Path(name) / "home") as service:
        folder = Path(name)
        with Plant(folder / "plant", 1000) as plant:
            results = [
                cost(folder, service, plant, subscribe, int(seconds)) for subscribe in ("false", "true")
            ]
        with Plant(folder / "plant") as plant:
            results.append(latency(folder, service, plant, 1))
    print(*results, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
