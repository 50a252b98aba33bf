"""One small plant history, as each source writes it."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import numpy as np

from tests.tables.ingest.tables import xlsx

NAMES = ["FI102", "Mode", "TI101", "y"]
UNITS = {"FI102": "t/h", "Mode": "", "TI101": "°C", "y": "%"}
SETTINGS = {"zone": "Europe/Berlin", "quality": "ip21"}
BAD = "Bad Input"


def history(count=120):
    """(time, cells): every third row has a label, and two readings are bad."""
    random, rows = np.random.default_rng(5), []
    for i in range(count):
        flow, heat = round(random.uniform(5, 9), 2), round(random.uniform(70, 90), 13)
        cells = {
            "FI102": flow,
            "Mode": ("Manual", "Auto")[i // 7 % 2],
            "TI101": BAD if i in (4, 77) else heat,
        }
        if i % 3 == 0:
            cells["y"] = round(0.2 * flow + 0.01 * heat + i / 100, 4)
        rows.append((datetime(2026, 3, 13, 20, tzinfo=UTC) + timedelta(minutes=10 * i), cells))
    return rows


def local(time):
    return time.replace(tzinfo=None) + timedelta(hours=1)


def lines(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def wide(rows, stamp, names=NAMES):
    return [[stamp(time), *(cells.get(name, "") for name in names)] for time, cells in rows]


def events(rows):
    return [(time, name, value) for time, cells in rows for name, value in cells.items()]


def clean_csv(rows):
    return lines([["time", *NAMES], *wide(rows, datetime.isoformat)]).encode()


def german_csv(rows):
    cells = wide(rows, lambda time: f"{local(time):%d.%m.%Y %H:%M}")
    cells = [[stamp, *(str(cell).replace(".", ",") for cell in rest), "", ""] for stamp, *rest in cells]
    head = [["Schichtbericht, März"], [], ["Zeit", *NAMES, "", ""], ["", *UNITS.values(), "", ""]]
    return lines(head + cells + [[""] * 7], ";", "\r\n").encode("cp1252")


def datalink_rows(rows, stamp):
    descriptions = ["Timestamp", "Feed flow", "Control mode", "Reactor temperature", "Lab purity"]
    return [["Reactor report"], [], descriptions, ["", *UNITS.values()], ["", *NAMES], *wide(rows, stamp)]


def datalink_text(rows):
    return lines(datalink_rows(rows, lambda time: f"{local(time):%d-%b-%y %H:%M:%S}"), "\t").encode("utf-16")


def datalink_xlsx(rows):
    return xlsx(Notes=[["Exported for the lab"]], Data=datalink_rows(rows, local))


def american_csv(rows):
    def stamp(time):
        time = local(time)
        return f"{time.month}/{time.day}/{time.year},{time.hour % 12 or 12}:{time:%M %p}"

    return lines([["Date", "Time", *NAMES[::-1]], *wide(rows[::-1], stamp, NAMES[::-1])]).encode("utf-8-sig")


def ignition(rows):
    return lines([["t_stamp", *NAMES], *wide(rows, lambda time: int(time.timestamp() * 1000))]).encode()


def aveva(rows):
    cells = [
        [f"{local(time)}.0000000", name, *((-1, 1) if value == BAD else (value, 0))]
        for time, name, value in events(rows)
    ]
    return lines([["DateTime", "TagName", "Value", "Quality"], *cells]).encode()


def ip21(rows):
    by_tag = sorted(events(rows), key=lambda event: event[1])
    cells = [[name, f"{local(time):%d-%b-%y %H:%M:%S}.0".upper(), value, 0] for time, name, value in by_tag]
    return lines([["name", "ip_trend_time", "ip_trend_value", "ip_trend_qlevel"], *cells]).encode()


def pi_web_api(rows):
    streams = {name: [] for name in NAMES}
    for time, name, value in events(rows):
        state = {"Name": value, "Value": 253, "IsSystem": value == BAD}
        item = {
            "Timestamp": f"{time:%Y-%m-%dT%H:%M:%SZ}",
            "Value": state if isinstance(value, str) else value,
        }
        streams[name].append(item | {"Good": value != BAD, "UnitsAbbreviation": UNITS[name]})
    return json.dumps({"Items": [{"Name": name, "Items": items} for name, items in streams.items()]}).encode()


def line_protocol(rows):
    def fields(cells):
        return ",".join(f"{name}={json.dumps(value)}" for name, value in cells.items())

    text = "".join(f"r1,host=gw {fields(cells)} {int(time.timestamp())}000000000\n" for time, cells in rows)
    return gzip.compress(text.encode())


def telegraf_json(rows):
    metrics = [
        {"name": "r1", "tags": {}, "fields": cells, "timestamp": int(t.timestamp())} for t, cells in rows
    ]
    return json.dumps({"metrics": metrics}).encode()


def json_rows(rows, key="rows"):
    return json.dumps({key: [{"time": time.isoformat(), **cells} for time, cells in rows]}).encode()


def mlflow_records(rows):
    return json_rows(rows, "dataframe_records")


def mlflow_split(rows):
    data = [[time.isoformat(), *map(cells.get, NAMES)] for time, cells in rows]
    return json.dumps({"dataframe_split": {"columns": ["time", *NAMES], "data": data}}).encode()


def arff(rows):
    head = '% A reactor\n@relation reactor\n@attribute time date "yyyy-MM-dd HH:mm:ss"\n'
    head += "@attribute FI102 numeric\n"
    head += "@attribute Mode {Auto,Manual}\n@ATTRIBUTE 'TI101' REAL\n@attribute y numeric\n\n@data\n"
    cells = [
        ["?" if cell in ("", BAD) else cell for cell in row] for row in wide(rows, lambda t: f"'{local(t)}'")
    ]
    return (head + lines(cells)).encode()


SHAPES = [
    *(clean_csv, german_csv, datalink_text, datalink_xlsx, american_csv, ignition, aveva, ip21, pi_web_api),
    *(line_protocol, telegraf_json, json_rows, mlflow_records, mlflow_split, arff),
]
