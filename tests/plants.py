"""Small synthetic plants for tests."""

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.online.replay import Plan, backtest
from adaptsense.online.strategies import make_strategy
from adaptsense.plugins.conformance import drifting as drifting

LIMITS = {"y": (-0.6, 0.9)}


def settings_for(task="regress", **more):
    return SensorSettings(
        **{"targets": ["y"], "task": task, "limits": LIMITS, "search": {"trials": 3}, **more}
    )


def run(dataset, settings, names, engine=None, train=120, batches=3):
    strategies = {name: make_strategy(name, engine) for name in names}
    return backtest(dataset, settings, strategies, Plan(train, batches))


def as_rows(dataset, start=0, stop=None, *, tags=True, targets=True):
    """JSON rows with ids, for the REST API."""
    rows = []
    for key in range(start, len(dataset) if stop is None else stop):
        cells = (
            dict(zip([tag.name for tag in dataset.tags], dataset.rows.x[key].tolist(), strict=True))
            if tags
            else {}
        )
        if targets:
            cells |= {name: values[key : key + 1].tolist()[0] for name, values in dataset.results.items()}
        rows.append(
            {"id": f"r{key}", **{name: None if cell != cell else cell for name, cell in cells.items()}}
        )
    return rows
