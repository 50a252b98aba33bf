"""What every strategy must do, ours and a plug-in's alike. A check that fails raises AssertionError."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from adaptsense.domain.data import Tag
from adaptsense.domain.outputs import present
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Model, Record, Strategy
from adaptsense.online.learner import Learner
from adaptsense.online.replay import Dataset, Plan, Result, backtest
from adaptsense.support.packing import pack, unpack

_LANE = "strategy"


def check_strategy(strategy: Strategy) -> None:
    """Run every check, on each task that the strategy takes."""
    for task in ("regress", "classify"):
        if strategy.traits(_settings(task)).task in (None, task):
            case = Case(strategy, task)
            for check in CHECKS:
                check(case)


def drifting(rows: int = 240, seed: int = 0, tags: int = 4) -> Dataset:
    """Smooth tags, and a target `y` that follows them with a short dead time and drifts."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, tags))
    for row in range(1, rows):
        x[row] = 0.7 * x[row - 1] + 0.7 * x[row]
    y = x[:, 0] - 0.5 * np.roll(x[:, 1], 2) + np.linspace(0, 1, rows) + rng.normal(0, 0.1, rows)
    return Dataset.of_arrays(x.round(5), {"y": y.round(5)})


def _settings(task: str) -> SensorSettings:
    given = {"targets": ["y"], "task": task, "limits": {"y": (-0.6, 0.9)}, "search": {"trials": 3}}
    return SensorSettings.model_validate(given)


class Case:
    """A strategy that has lived through a small simulated plant."""

    def __init__(self, strategy: Strategy, task: Literal["regress", "classify"]) -> None:
        self.strategy, self.settings, self.dataset = strategy, _settings(task), drifting()
        self.output = self.settings.outputs[0]
        for array in (self.dataset.rows.x, self.dataset.results["y"]):
            array.flags.writeable = False
        self.result = self.run(self.dataset)
        self.lane = self.result.lanes[_LANE]
        self.model = self.lane.versions[-1].fits[self.output.name].model

    def run(self, dataset: Dataset, train: int = 120, batches: int = 3) -> Result:
        result = backtest(dataset, self.settings, {_LANE: self.strategy}, Plan(train, batches))
        assert not (failures := _errors(result)["failures"]), failures
        return result

    def predictions(self, result: Result) -> list[Any]:
        return [batch.outputs[self.output.name].y.tolist() for batch in result.lanes[_LANE].predictions]

    def predict(
        self, keys: Iterable[int] = range(200, 240), model: Model | None = None, record: Record | None = None
    ) -> list[Any]:
        model = model or self.model
        window = (record or self.result.record).window(np.array(list(keys)), model.lookback)
        return self.strategy.predict(model, window).y.tolist()


def _errors(result: Result) -> Any:
    return result.errors()["strategies"][_LANE]


def scores_every_held_out_row(case: Case) -> None:
    assert [batch["rows"] for batch in _errors(case.result)["batches"]] == [40, 40, 40]


def is_seeded_and_never_sees_the_future(case: Case) -> None:
    y, x = case.dataset.results["y"].copy(), case.dataset.rows.x.copy()
    y[160:] = -y[160:] + 3
    x[200:] += 5
    changed = case.run(Dataset.of_arrays(x, {"y": y}))
    assert case.predictions(changed)[:3] == case.predictions(case.result)[:3]


def survives_save_and_load(case: Case) -> None:
    """Its recipe must be JSON, and its arrays must hold no Python objects."""
    recipe = json.loads(json.dumps(case.model.recipe, allow_nan=False))
    loaded = replace(case.model, recipe=recipe, arrays=unpack(pack({"y": case.model.arrays}))["y"])
    assert case.predict(model=loaded) == case.predict()


def is_refitted_from_its_recipe(case: Case) -> None:
    version = case.lane.versions[-1]
    fits = {name: replace(fit, model=replace(fit.model, arrays={})) for name, fit in version.fits.items()}
    again = Learner(case.strategy, case.lane).refit(case.result.record, replace(version, fits=fits))
    assert case.predict(model=again.fits[case.output.name].model) == case.predict()


def answers_a_row_alike_alone_and_after_extreme_rows(case: Case) -> None:
    together, x = case.predict(), case.dataset.rows.x.copy()
    x[100], x[101], x[102] = -9999, 1e300, np.nan
    wild = replace(case.result.record, dataset=Dataset.of_arrays(x, case.dataset.results))
    answers, alone = case.predict([100, 101, 102], record=wild), case.predict([205]) + case.predict([239])
    if case.output.numeric:
        assert np.isfinite(answers).all()
        assert np.allclose(alone, [together[5], together[39]], rtol=1e-9, atol=1e-12)
    else:
        assert present(np.array(answers, dtype=object)).all()
        assert alone == [together[5], together[39]]


def copes_with_a_rough_plant(case: Case) -> None:
    """Missing, constant, empty and categorical tags; identical labels; then a state never seen before."""
    x = case.dataset.rows.x[:150].copy()
    x[np.random.default_rng(1).random(x.shape) < 0.1] = np.nan
    x = np.column_stack([x, np.ones(150), np.full(150, np.nan), np.arange(150) // 55])
    y = np.minimum(case.dataset.results["y"][:150], 0.8)
    y[60:90], y[90:] = 0.5, y[90:] + 2
    tags = [*case.dataset.tags, Tag("constant"), Tag("empty"), Tag("grade", ("a", "b", "c"))]
    assert _errors(case.run(Dataset.of_arrays(x, {"y": y}, tags), train=60))["rows"] == 90


def takes_a_tiny_history_and_single_labels(case: Case) -> None:
    result = case.run(case.dataset.head(8), train=3, batches=5)
    assert _errors(result)["rows"] == 5
    if case.strategy.traits(case.settings).gathers:
        assert len(result.lanes[_LANE].versions) == 1


CHECKS: tuple[Callable[[Case], None], ...] = (
    scores_every_held_out_row,
    is_seeded_and_never_sees_the_future,
    survives_save_and_load,
    is_refitted_from_its_recipe,
    answers_a_row_alike_alone_and_after_extreme_rows,
    copes_with_a_rough_plant,
    takes_a_tiny_history_and_single_labels,
)
