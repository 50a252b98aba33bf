"""Any judgement can change on a live sensor, and change back."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sqlalchemy import select, update

from adaptsense.domain.problems import BadInput, Conflict
from adaptsense.server.admin import pinning, revising
from adaptsense.server.queries import model_history, overview, stored_data
from adaptsense.server.training import tasks
from adaptsense.storage import tables
from tests.harness import sqlite_only
from tests.plants import LIMITS, as_rows
from tests.server.site import PLANT

START = datetime(2026, 3, 1, tzinfo=UTC)


def at(minute):
    return (START + timedelta(minutes=minute)).isoformat()


def readings(first, end):
    """With sentinels, wild values, stops, and two tags that are renamed at minute 300."""
    rows = []
    for minute in range(first, end, 5):
        rng = random.Random(minute)
        row = {
            "time": at(minute),
            "a" if minute < 300 else "a2": rng.choice([-9999, 500, *[round(rng.gauss(5, 1), 2)] * 9]),
            "b": round(rng.uniform(0, 10), 2),
            "c": round(rng.gauss(0, 1), 2),
            "mode" if minute < 300 else "mode2": rng.choice(
                ["Auto", "Auto", "Manual", "Off" if minute > 300 else "Auto"]
            ),
        }
        rows.append(row)
    return rows


def long_form(rows):
    cells = (f"{row['time']},{name},{value}" for row in rows for name, value in row.items() if name != "time")
    return "\n".join(["time,tag,value", *cells])


def lab(first, end):
    lines = ["time,analyte,result"]
    for minute in range(first, end, 15):
        rng = random.Random(-minute)
        value = rng.choice([-9999, 80, *[round(rng.gauss(5, 1), 2)] * 8])
        lines.append(f"{at(minute + rng.choice([0, 1, 4]))},y,{value}")
        lines.append(f"{at(minute + 1)},Z,{round(rng.gauss(2, 1), 2)}")
    return "\n".join(lines)


CHOICES = {
    "missing": [[-9999], ["Manual"], [-9999, 500]],
    "plausible": [{"y": [0, 50]}, {"a": [0, 10]}, {"y": [4, 90], "b": [1, 9]}],
    "limits": [{"y": [4, 6]}, {"y": [5, 5.5]}],
    "ignore": [["c"], ["mode", "b"]],
    "tags": [["a"], ["a", "b"]],
    "running": ["b > 2", "mode != Manual and c < 1"],
    "label_tolerance": ["2min", "30s"],
    "targets": [["y", "z"], ["y"]],
    "aliases": [{"a2": "a"}, {"a2": "a", "mode2": "mode"}],
    "rescale": [[{"tag": "a", "from": at(100), "to": at(350), "gain": 2, "offset": 1}]],
    "formulas": [{"ratio": "a / b"}, {"ratio": "c * 2", "on": "mode = Auto"}],
    "exclude": [
        [{"from": at(60), "to": at(120)}],
        [{"from": at(30), "tags": ["b"]}, {"to": at(50), "tags": ["y"]}],
    ],
}


def live_through(site, shape, between=lambda: None):
    site.send("history", shape(readings(0, 200)), more=True)
    between()
    site.send("history", lab(0, 200))
    for first in range(200, 500, 100):
        between()
        site.send("predict", shape(readings(first, first + 100)))
        site.send("labels", lab(first, first + 100))
        between()


@pytest.mark.parametrize("seed", range(6))
def test_after_any_revisions_a_sensor_trains_like_a_new_one(site, seed):
    rng, shape = random.Random(seed), [list, long_form][seed % 2]
    settings = {"strategies": ["last-value", "sable-2"], "min_rows": 3}
    if seed % 3 == 2:
        settings = {"task": "classify", "limits": {"y": [3, 7]}}

    def revise():
        patch = {name: rng.choice([*CHOICES[name], None]) for name in rng.sample(sorted(CHOICES), 3)}
        try:
            site.change(**patch)
        except (BadInput, ValueError):  # such as a tag both named and ignored
            return
        if rng.random() < 0.5:
            site.work()

    live_through(site.create(**settings), shape, revise)
    site.work()
    final = site.lane().sensor.settings.model_dump(mode="json")
    new = site.named("new").create(**final)
    live_through(new, shape)
    assert site.lane().sensor.revision > 3
    assert site.training() == new.training()
    assert [lane["failures"] for lane in site.errors().values()] == [[]] * len(site.errors())


@pytest.mark.parametrize("name", ["auto", "sable-xv-rc", "batch", "cumulative", "baseline", "last-value"])
@sqlite_only
def test_a_rebuilt_lane_predicts_like_a_new_sensors(site, name):
    final = {
        "ignore": ["x3"],
        "formulas": {"sum": "x1 + x2"},
        "plausible": {"y": [-1, 2]},
        "running": "x4 < 1.5",
    }
    common = {"strategies": [name], "search": {"tune": False}}
    sensors = site.create(**common, plausible={"y": [0, 1]}), site.named("new").create(**common, **final)
    for each in sensors:
        each.send("history", as_rows(PLANT, 0, 120))
        for start in (120, 160):
            each.send("batches", as_rows(PLANT, start, start + 40))
    site.work()
    before, errors = site.answers(), site.errors()[name]
    site.change(**final)
    assert site.answers()[0]["version"] == before[0]["version"]
    site.work()
    revised, new = ([(p["values"], p["intervals"], p["quality"]) for p in each.answers()] for each in sensors)
    assert revised == new
    after = site.errors()[name]
    assert (after["mae"], after["batches"][:2]) == (errors["mae"], errors["batches"])


def test_an_ignored_tag_leaves_the_model_and_comes_back(site):
    before = site.fill(["sable-2"]).answers()
    row = as_rows(PLANT, 200, 201, targets=False)[0]
    del row["x2"]
    assert site.send("predict", [row], dry_run=True)["predictions"][0]["quality"] == "uncertain"
    site.change(ignore=["x2"])
    site.work()
    assert site.send("predict", [row], dry_run=True)["predictions"][0]["quality"] == "good"
    site.change(ignore=None)
    site.work()
    assert [p["values"] for p in site.answers()] == [p["values"] for p in before]


def test_running_holds_for_all_rows(each_service):
    sensor = each_service.sensor(running="feed > 5")
    sensor.post("history", [{"id": "a", "feed": 9, "y": 1}, {"id": "b", "feed": 3, "y": 2}])
    sensor.change(running="feed < 5")
    sensor.settle()
    assert [row["running"] for row in sensor.get("rows")["rows"]] == [False, True]
    assert sensor.predict([{"feed": 1}])[0]["values"] == {"y": 2}


@pytest.mark.parametrize("name", ["auto", "sable-xv-rc", "cumulative"])
@sqlite_only
def test_a_pruned_version_is_refitted_to_the_same_model(site, name):
    site.fill([name], keep_days=0)
    site.change(sable={"forgetting": 0.9}, auto={"max_lag": 2}, search={"seed": 5})
    site.send("batches", as_rows(PLANT, 200, 235))
    site.send("labels", [{"id": "r130", "y": 0.5}])
    site.work()
    site.change(plausible={"x1": [-1, 1]}, formulas={"f": "x1 * x2"})
    site.work()
    site.correct([{"id": "r10", "x2": 3}])
    site.delete_rows("r150", "r151")
    site.change(sable={"latent": 1}, ignore=["x1"], min_rows=1)
    site.work()
    lane = site.lane()
    last = lane.sensor.version
    originals = [lane.numbered(number) for number in range(1, last + 1)]
    with site.service.database.write() as connection:
        connection.execute(update(tables.versions).values(arrays=None))
    for original in originals[::-1]:
        lane = site.lane()
        again = lane.learner.resumable(lane.record(last), lane.numbered(original.number))
        record = lane.record(lane.sensor.batches).for_version(original.batch)
        models = [version.fits["y"].model for version in (original, again)]
        window = record.window(np.arange(200, 230), models[0].lookback)
        first, second = (lane.learner.strategy.predict(model, window).y.tolist() for model in models)
        assert (first, models[0].recipe) == (second, models[1].recipe), original.number


def test_retrying_the_pin_of_a_pruned_version_queues_one_refit(site):
    site.fill(["sable-2"], keep_days=0)
    tasks.prune(site.service, "plant")
    for _ in range(3):
        with pytest.raises(Conflict, match="being refitted"):
            pinning.pin(site.service, "test", "plant", None, 2)
    assert [task for task, *_ in site.queue] == ["refit"]
    site.work()
    pinning.pin(site.service, "test", "plant", None, 2)
    assert site.answers()[0]["version"] == 2


def test_a_pinned_version_follows_a_renamed_and_reranged_tag(site):
    expected = site.fill(["sable-2"]).answers()
    pinning.pin(site.service, "test", "plant", None, 3)
    site.change(
        aliases={"new": "x1"}, rescale=[{"tag": "x1", "from": 201, "gain": 0.5}], formulas={"f": "x2 * 2"}
    )
    site.work()
    rows = [{"new": 2 * row.pop("x1"), **row} for row in as_rows(PLANT, 240, 280)]
    assert site.send("predict", rows, dry_run=True)["predictions"] == expected
    site.change(rescale=[{"tag": "x1", "gain": 0.5}])
    (answer,) = site.send("predict", rows[:1], dry_run=True)["predictions"]
    assert answer["quality"] != "good"
    assert answer["reasons"][-1] == "the model predates the rescaling of x1"


def test_targets_come_and_go_while_served_predictions_stay(each_service):
    sensor = each_service.sensor(limits=LIMITS)
    sensor.post("history", [{"id": f"h{i}", "a": i, "z (%)": 10.5 + i, "y": i} for i in range(3)])
    sensor.settle()
    first = sensor.predict([{"id": "p", "a": 5}])
    assert sensor.change(targets=["z", "y"])["tags"] == ["a"]
    sensor.settle()
    assert sensor.predict([{"id": "q", "a": 6}])[0]["values"] == {"y": 2, "z": 12.5}
    sensor.post("batches", [{"id": "r", "a": 7, "z (%)": 20.5, "y": 7}])
    sensor.change(targets=["z"], limits=None)
    sensor.post("labels", [{"id": "p", "z": 1}, {"id": "q", "z": 13}])
    errors = sensor.settle()
    assert (errors["served"]["mae"], errors["strategies"]["last-value"]["mae"]) == (
        {"z": 0.5},
        {"y": 5, "z": 4.25},
    )
    assert sensor.predict([{"id": "s", "a": 8, "y": 3}])[0]["values"] == {"z": 20.5}
    assert sensor.get("predictions")["predictions"][0] == first[0]
    assert sensor.get("series")["outputs"]["z"]["predictions"]["max"] == [12.5, 20.5]
    assert sensor.change(targets=["y"])["tags"] == ["a", "z (%)"]
    sensor.settle()
    assert sensor.predict([{"id": "t", "a": 8}])[0]["values"] == {"y": 7}


def test_a_resend_does_not_undo_an_exclusion(site):
    live_through(site.create(), list)
    site.change(exclude=[{"from": at(400), "to": None, "reason": "the analyser was broken"}])
    before = site.training()
    assert site.send("labels", lab(400, 500))["batch"] is None
    assert site.training() == before
    page = stored_data.labels(
        site.service, "plant", stored_data.Selection(at(400)), revisions=False, waiting=None, target=None
    )
    assert {label["unused"] for label in page.items} == {"excluded"}


def test_a_dry_run_says_what_would_change_and_changes_nothing(site):
    site.fill(["last-value"])
    before = overview.describe(site.service, "plant") | {"verdict": None}  # whose ages go on
    effects = revising.try_out(site.service, "plant", {"running": "x1 > 0", "ignore": ["x4"]})
    stopped = int((PLANT.rows.x[:200, 0] <= 0).sum())
    assert effects["labels"]["y"] == {
        "before": 200,
        "after": 200 - stopped,
        "added": 0,
        "removed": stopped,
        "changed": 0,
    }
    assert (effects["rows"]["not_running_after"], effects["tags"]["removed"]) == (stopped, ["x4"])
    assert (overview.describe(site.service, "plant") | {"verdict": None}, site.queue) == (before, [])


def test_a_revision_rewrites_no_reading(site):
    def stored():
        with site.service.database.read() as connection:
            return connection.scalars(select(tables.rows.c.x).order_by(tables.rows.c.key)).all()

    site.fill(["last-value"])
    before = stored()
    site.change(missing=[PLANT.rows.x[0, 0]], plausible={"x2": [0, 1]}, ignore=["x3"])
    assert stored() == before
    raw, seen = (
        stored_data.stored_rows(site.service, "plant", stored_data.Selection(), raw=raw)
        for raw in (True, False)
    )
    assert list(raw.items[0]["tags"].values()) == PLANT.rows.x[0].tolist()
    assert (seen.items[0]["tags"]["x1"], "x3" in seen.columns) == (None, False)


def test_a_patch_merges(site):
    site.create(long={"name": "N", "value": "V"}, plausible={"a": [0, 1], "b": [0, 2]}, min_rows=5)
    site.change(long={"quality": "Q"}, plausible={"a": None, "c": [0, 3]}, min_rows=None)
    newest, first = model_history.sensor_revisions(site.service, "plant", None, 10)
    assert list(filter(None, newest["settings"]["long"].values())) == ["N", "V", "Q"]
    assert newest["settings"]["plausible"] == {"b": [0, 2], "c": [0, 3]}
    assert (newest["changes"]["min_rows"], newest["actor"], first["revision"]) == (
        {"from": 5, "to": 30},
        "test",
        1,
    )


@pytest.mark.parametrize(
    ("patch", "named"),
    [
        ({"running": "x9 > 5"}, "'x9' is no tag"),
        ({"formulas": {"f": "x1 / x9"}}, "'x9' is no tag"),
        ({"formulas": {"x1": "x2 * 2"}}, "a column already"),
        ({"aliases": {"new": "x9"}}, "'x9' is no tag"),
        ({"rescale": [{"tag": "x9"}]}, "'x9'"),
        ({"exclude": [{"tags": ["x9"]}]}, "'x9'"),
        ({"exclude": [{"from": at(0)}]}, "row numbers"),
        ({"exclude": [{"from": 1}]}, "no usable label"),
        ({"tags": ["x9"]}, "without any tag"),
        ({"colour": None}, "colour"),
    ],
)
@sqlite_only
def test_settings_that_do_not_fit_are_refused_by_name(site, patch, named):
    with pytest.raises(BadInput, match=named):
        site.fill(["last-value"]).change(**patch)
