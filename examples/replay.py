"""Replay a CSV file through a running service, as a plant would send it.

The first 70% of the rows become the history. The rest goes in ten rounds: predict, then label.

    ADAPTSENSE_API_KEY=... python examples/replay.py catalyst.csv activity --limits 0.25275 0.57659
"""

import argparse
import csv
import os
import time
from pathlib import Path

import httpx
import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("target")
    parser.add_argument(
        "--limits", nargs=2, type=float, metavar=("LOW", "HIGH"), help="predict states, not numbers"
    )
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--name", default="replay")
    parser.add_argument("--trials", type=int, help="a reproducible budget for each search")
    parser.add_argument("--strategy", action="append")
    args = parser.parse_args()

    with args.file.open(newline="", encoding="utf-8-sig") as file:
        rows = [{"id": str(number), **row} for number, row in enumerate(csv.DictReader(file), 1)]
    history = len(rows) - round(0.3 * len(rows))
    headers = {"Authorization": f"Bearer {os.environ['ADAPTSENSE_API_KEY']}"}
    http = httpx.Client(base_url=f"{args.url}/v1", headers=headers, timeout=300, trust_env=False)
    sensor = f"/sensors/{args.name}"

    def call(path: str, body: dict | None = None) -> dict:
        reply = http.get(path) if body is None else http.post(path, json=body)
        if reply.is_error:
            raise SystemExit(reply.json()["detail"])
        return reply.json()

    def wait_for_lanes() -> None:
        while call(sensor)["pending"]:
            time.sleep(0.2)

    settings = {"name": args.name, "targets": [args.target], "strategies": args.strategy}
    if args.limits:
        settings |= {"task": "classify", "limits": {args.target: args.limits}}
    call("/sensors", settings | {"search": {"trials": args.trials}})
    call(f"{sensor}/history", {"rows": rows[:history]})
    for positions in np.array_split(range(history, len(rows)), 10):
        wait_for_lanes()
        batch = [dict(rows[position]) for position in positions]
        labels = [{"id": row["id"], args.target: row.pop(args.target)} for row in batch]
        call(f"{sensor}/predict", {"rows": batch})
        print("batch", call(f"{sensor}/labels", {"rows": labels})["batch"], flush=True)
    wait_for_lanes()

    for name, lane in call(f"{sensor}/errors")["strategies"].items():
        error = f"{lane['error_rate']:.2%} wrong" if args.limits else f"MAE {lane['mae'][args.target]:.4g}"
        print(f"{name:16} {lane['rows']} rows, {error}")


if __name__ == "__main__":
    main()
