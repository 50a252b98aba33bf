"""Write a month of the simulated reactor as a historian and a lab would export it, for the tutorial."""

import csv
from itertools import islice
from pathlib import Path

from adaptsense.demo.reactor import TARGET, simulate

ROWS = 30 * 288  # one every five minutes
LAB_EVERY = 24  # a sample every two hours


def main() -> None:
    rows = list(islice(simulate(), ROWS))
    results = [{"time": row["time"], TARGET: row[TARGET]} for row in rows[::LAB_EVERY]]
    for row in rows[1000:1012]:
        row["pressure"] = "Bad Input"
    tags = [name for name in rows[0] if name != TARGET]
    for name, columns, table in (("historian.csv", tags, rows), ("lab.csv", list(results[0]), results)):
        with Path(name).open("w", newline="") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(table)
        print(f"wrote {name}: {len(table):,} rows")


if __name__ == "__main__":
    main()
