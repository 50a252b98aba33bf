"""What must hold in any life."""

import csv
import io
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import adaptsense

FAR_OFF, GROSSLY_OFF = 3, 10  # usual half-widths
MOST_FAR_OFF, MOST_GROSSLY_OFF = 0.02, 0.002  # shares of all predictions


def check_the_end(life):
    predictions = {_time(each): each for each in life.export("predictions")}
    labels = list(life.export("labels"))
    _check_storage(life, predictions, labels)
    _check_lanes(life)
    _check_served_errors(life, predictions, labels)
    _check_truth(life)
    _check_spreadsheet(life)
    _check_campaigns(life)


def _time(record):
    return datetime.fromisoformat(record["time"])


def _first_difference(found, expected):
    keys = sorted(key for key in found.keys() | expected.keys() if found.get(key) != expected.get(key))
    return keys and f"{len(keys)} differ, first {keys[0]}: {found.get(keys[0])}, not {expected.get(keys[0])}"


def _check_storage(life, predictions, labels):
    rows, ledger = list(life.export("rows", raw=True)), life.ledger
    results = {(_time(label), label["target"]): label["value"] for label in labels}
    for tags in (row["tags"] for row in rows):
        if str(tags.get("grade")).isdigit():  # a number that was stored as a category
            tags["grade"] = int(tags["grade"])
    life.check("stored once", len(rows) == len(ledger.rows) and len(labels) == len(results), "counts differ")
    for found, expected in (
        ({_time(row): row["tags"] for row in rows}, ledger.rows),
        (results, ledger.results),
        (predictions, {time: each for time, each in ledger.predictions.items() if each["values"]}),
    ):
        difference = _first_difference(found, expected)
        life.check("stored once", not difference, difference)


def _check_lanes(life):
    """Nothing in these lives gives a lane a cause to fail."""
    for name, lane in life.get()["lanes"].items():
        life.check("lanes catch up", not lane["pending"], f"{name} is {lane['pending']} batches behind")
    for name, lane in life.get("errors")["strategies"].items():
        life.check("lanes catch up", not lane["failures"], f"{name}: {lane['failures'][:1]}")


def _check_served_errors(life, predictions, labels):
    served, by_id = life.get("errors")["served"], {each["id"]: each for each in predictions.values()}
    running = {row["id"] for row in life.export("rows") if row["running"]}
    for target in life.plant.targets:
        # Of several results on one row, the last counts.
        own = {e["id"]: e["value"] for e in labels if e["target"] == target and e["value"] is not None}
        scored = [(by_id[row], value) for row, value in own.items() if row in by_id and row in running]
        mae = np.mean([abs(prediction["values"][target] - value) for prediction, value in scored])
        found = served["mae"][target]
        life.check("errors", found == pytest.approx(mae), f"served {found}, but {mae} by the exports")
        misses = pd.Series([abs(prediction["values"][target] - value) for prediction, value in scored])
        expected = misses.groupby(np.array([each["grade"] for each, _ in scored], object)).mean().to_dict()
        found = {
            grade: own["mae"][target] for grade, own in served["by_grade"].items() if target in own["mae"]
        }
        life.check("errors", found == pytest.approx(expected), f"by grade {found}, but {expected}")
    for errors in (served | {"served": served}, life.get()["verdict"]["recent"]):
        counts = [errors.get(name, {}).get("rows") for name in ("served", "last_value")]
        life.check(
            "errors", counts[0] == counts[1], f"served and the last lab value are over {counts} results"
        )


def check_backtest(life):
    plant, ledger = life.plant, life.ledger
    rows = pd.DataFrame([{"time": time, **values} for time, values in ledger.rows.items()])
    reported = {plant.time(row): time for row, time in ledger.reports}
    lab = pd.DataFrame(
        {"sample time": time, "reported": reported.get(time, time)}
        | {target: ledger.results[time, target] for target in plant.targets}
        for time, target in ledger.results
        if target == "y"
    )
    if len(reported) < 2:
        return
    replayed = adaptsense.backtest(rows, lab, train=plant.history, **life.settings).errors["strategies"]
    errors = life.get("errors")
    # So far every row was served, so the last lab value beside them is that strategy's.
    beside, repeated = errors["served"].get("last_value", {}).get("mae"), replayed["last-value"]["mae"]
    life.check("errors", (beside or {}) == pytest.approx(repeated or {}), f"the last lab value has {beside}")
    for name, lane in errors["strategies"].items():
        for figure in ("mae", "coverage", "good_coverage"):
            ours, theirs = lane[figure], replayed[name][figure]
            same = ours == (pytest.approx(theirs, rel=0.02) if life.imported_when_old and theirs else theirs)
            life.check("backtest", same, f"{name} has the {figure} {ours}, its backtest {theirs}")


def check_states(life, predictions, readings):
    """By the limits in force. An excluded row has no grade."""
    settings = life.declarations()
    for each, row in zip(predictions, readings, strict=True):
        grade = str(row["grade"]) if "grade" in settings else None
        known = each["grade"] == grade or (each["grade"] is None and (life.exclusions or not each["values"]))
        life.check("limits", known, f"the grade is {each['grade']}, not {grade}")
        limits = settings.get("limits", {}) | settings.get("grade_limits", {}).get(each["grade"], {})
        limited = {*settings.get("limits", ()), *["y"] * ("grade_limits" in settings)}
        states = [
            _state((each["values"] or {}).get(target), limits.get(target)) for target in sorted(limited)
        ]
        state = "-".join(states) if states and all(states) else None
        life.check("limits", each["state"] == state, f"{each} should be {state}")
        for target, chances in (each["probabilities"] or {}).items():
            ends = zip(("low", "high"), limits[target], strict=True)
            sound = sum(chances.values()) == pytest.approx(1, abs=1e-3)
            sound &= not any(chances[side] for side, end in ends if end is None)
            life.check("limits", sound, f"{chances} with the limits {limits[target]}")


def _state(value, ends):
    if value is None or ends is None:
        return None
    low, high = (value if end is None else end for end in ends)
    return "low" if value < low else "high" if value > high else "normal"


def check_grouping(life, together, apart):
    for one, other in zip(together, apart, strict=True):
        same = (one["qualities"], one["reasons"]) == (other["qualities"], other["reasons"])
        same &= (one["values"] or {}) == pytest.approx(other["values"] or {}, rel=1e-9)
        if not same:
            return life.check("grouping", False, f"together {one}, but apart {other}")
    return None


def check_forecast(life):
    """Both processes give the same one, and its intervals hold its values."""
    question = {"horizon": 6, "moves": {"feed": 0.1}}
    replies = [
        life.call("POST", "forecast", role=role, json=question, expect=(409,))
        for role in ("api", "other api")
    ]
    if all(reply.is_success for reply in replies):
        one, other = (reply.json()["forecast"] for reply in replies)
        for first, second in zip(one, other, strict=True):
            same = first["reasons"] == second["reasons"] and first["values"] == pytest.approx(
                second["values"], rel=1e-9
            )
            life.check("forecast", same, f"one process has {first}, and the other {second}")
            for target, (low, high) in (first["intervals"] or {}).items():
                life.check("forecast", low <= first["values"][target] <= high, first)


def check_latest(life, time):
    """A row that was stamped ahead hides neither the present value nor the present readings."""
    latest, readings = life.get()["latest"], life.ledger.rows[time]
    life.check("latest", latest and _time(latest) == time, f"{latest and latest['time']} is not {time}")
    shown = {tag["name"]: tag["latest"] for tag in life.get("tags")["tags"]}
    excluded = shown["feed"] is None
    life.check("latest", excluded or shown["feed"] == readings["feed"], "the tags' health is of another row")


def _check_truth(life):
    plant, predictions = life.plant, life.ledger.predictions
    rows = [row for row in range(plant.history, plant.count) if plant.time(row) in predictions]
    answers = [predictions[plant.time(row)] for row in rows]
    for target in plant.targets:
        good = np.array([each["qualities"][target] == "good" for each in answers])
        kept = [each for each, is_good in zip(answers, good, strict=True) if is_good]
        if not kept:
            continue
        truth = plant.truth[target][rows][good]
        sizes = truth if target in plant.logarithmic else 1
        errors = np.abs([each["values"][target] for each in kept] - truth) / sizes
        usual = np.median(np.array([np.ptp(each["intervals"][target]) / 2 for each in kept]) / sizes)
        far, gross = (int((errors > widths * usual).sum()) for widths in (FAR_OFF, GROSSLY_OFF))
        life.counts.update(predictions=len(rows), good=int(good.sum()), far_off=far)
        worst = kept[int(errors.argmax())]["time"]
        detail = f"{far} of {len(rows)} good rows of {target} are far off, {gross} grossly, worst at {worst}"
        few = far <= MOST_FAR_OFF * len(rows) and gross <= max(MOST_GROSSLY_OFF * len(rows), 2)
        life.check("good is right", few, detail)


def _check_campaigns(life):
    if "grades" in life.declared:
        shown = life.get("series")["grades"]
        made = [str(life.ledger.rows[datetime.fromisoformat(time)]["grade"]) for time in shown["time"]]
        life.check("limits", shown["grade"] == made, f"the chart has the grades {shown}, not {made}")


def _check_spreadsheet(life):
    text = life.call("GET", "rows", params={"format": "csv", "limit": 50}).text
    for separator in ",;\t":
        cells = [cell for line in csv.reader(io.StringIO(text), delimiter=separator) for cell in line]
        life.check("text stays text", not any(cell.startswith("=") for cell in cells), repr(separator))
