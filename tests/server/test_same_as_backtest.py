"""With a budget in trials, the service and the backtest are one and the same."""

from dataclasses import replace

import numpy as np
import pytest

from adaptsense.online.strategies import NAMES, PIPELINES
from tests.plants import LIMITS, as_rows, drifting, run, settings_for


def replay(service, dataset, names, *, live, **settings):
    sensor = service.sensor(strategies=names, **{"limits": LIMITS, "search": {"trials": 3}, **settings})
    sensor.post("history", as_rows(dataset, 0, 120))
    for start in range(120, 240, 40):
        if live:
            sensor.settle()
            sensor.predict(as_rows(dataset, start, start + 40, targets=False))
            sensor.post("labels", as_rows(dataset, start, start + 40, tags=False))
        else:
            sensor.post("batches", as_rows(dataset, start, start + 40))
    return sensor.settle()


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ("classify", [*PIPELINES, "last-value", "auto"]),
        ("regress", [name for name in NAMES if name != "sable-optimal"]),
    ],
    ids=["classify", "regress"],
)
def test_every_strategy_has_identical_errors(service, engine, task, names):
    errors = replay(service, drifting(), names, live=True, task=task)
    assert errors["strategies"] == run(drifting(), settings_for(task), names, engine).errors()["strategies"]
    assert {(lane["rows"], len(lane["failures"])) for lane in errors["strategies"].values()} == {(120, 0)}
    auto = errors["strategies"]["auto"]
    assert errors["served"]["error_rate"] == auto["error_rate"]
    assert errors["served"]["mae"] == pytest.approx(auto["mae"])


def test_batches_that_queue_up_with_two_sparse_targets(postgres_service, engine):
    dataset = drifting()
    y, z = dataset.results["y"].copy(), 100 * dataset.rows.x[:, 2]
    y[::5], z[1::3] = np.nan, np.nan
    dataset = replace(dataset, results={"y": y, "z": z})
    names = ["batch-smac", "last-value", "sable-xv-rc", "auto"]
    errors = replay(postgres_service, dataset, names, live=False, targets=["y", "z"])
    assert (
        errors["strategies"]
        == run(dataset, settings_for(targets=["y", "z"]), names, engine).errors()["strategies"]
    )
    assert set(errors["strategies"]["batch-smac"]["mae"]) == {"y", "z"}
    assert errors["served"]["rows"] == 0
