"""What every strategy must do. None is excused."""

import json
from dataclasses import replace

import numpy as np
import pytest

from adaptsense.backtest import Dataset
from adaptsense.core.data import Tag
from adaptsense.core.learner import Learner
from adaptsense.core.outputs import present
from adaptsense.core.packing import pack, unpack
from adaptsense.strategies import NAMES, SABLES, make_strategy
from tests.plants import drifting, run, settings_for

DEPLOYABLE = [name for name in NAMES if name != "sable-optimal"]
CASES = [(name, "regress") for name in DEPLOYABLE] + [
    (name, "classify") for name in DEPLOYABLE if name not in SABLES
]


class Case:
    def __init__(self, name, task, engine):
        self.name, self.engine = name, engine
        self.settings = settings_for(task)
        self.output = self.settings.outputs[0]
        self.strategy = make_strategy(name, engine)
        self.dataset = drifting()
        for array in (self.dataset.rows.x, self.dataset.results["y"]):
            array.flags.writeable = False
        self.result = self.run(self.dataset)
        self.lane = self.result.lanes[name]
        self.model = self.lane.versions[-1].fits[self.output.name].model

    def run(self, dataset, settings=None, **plan):
        result = run(dataset, settings or self.settings, [self.name], self.engine, **plan)
        assert result.errors()["strategies"][self.name]["failures"] == []
        return result

    def predictions(self, result):
        return [batch.outputs[self.output.name].y.tolist() for batch in result.lanes[self.name].predictions]

    def predict(self, keys, model=None, record=None):
        model = model or self.model
        window = (record or self.result.record).window(np.array(keys), model.lookback)
        return self.strategy.predict(model, window).y.tolist()


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request, engine):
    return Case(*request.param, engine)


def test_scores_every_held_out_row(case):
    errors = case.result.errors()["strategies"][case.name]
    assert (errors["rows"], errors["through_batch"]) == (120, 3)
    assert [batch["rows"] for batch in errors["batches"]] == [40, 40, 40]


def test_is_seeded_and_never_sees_the_future(case):
    y, x = case.dataset.results["y"].copy(), case.dataset.rows.x.copy()
    y[160:] = -y[160:] + 3
    x[200:] += 5
    changed = case.run(Dataset.of_arrays(x, {"y": y}))
    assert case.predictions(changed)[:3] == case.predictions(case.result)[:3]


def test_survives_save_and_load(case):
    arrays = unpack(pack({"y": case.model.arrays}))["y"]
    loaded = replace(
        case.model, recipe=json.loads(json.dumps(case.model.recipe, allow_nan=False)), arrays=arrays
    )
    assert case.predict(range(200, 240), loaded) == case.predict(range(200, 240))


def test_is_refitted_from_its_recipe(case):
    version = case.lane.versions[-1]
    fits = {name: replace(fit, model=replace(fit.model, arrays={})) for name, fit in version.fits.items()}
    again = Learner(case.strategy, case.lane).refit(case.result.record, replace(version, fits=fits))
    assert case.predict(range(200, 240), again.fits[case.output.name].model) == case.predict(range(200, 240))


def test_a_row_gets_the_same_answer_alone_and_after_extreme_rows(case):
    together = case.predict(range(200, 240))
    x = case.dataset.rows.x.copy()
    x[100], x[101], x[102] = -9999, 1e300, np.nan
    wild = replace(case.result.record, dataset=Dataset.of_arrays(x, case.dataset.results))
    answers = np.array(
        case.predict([100, 101, 102], record=wild), dtype=float if case.output.numeric else object
    )
    assert np.isfinite(answers).all() if case.output.numeric else present(answers).all()
    alone = case.predict([205]) + case.predict([239])
    expected = [together[5], together[39]]
    assert alone == (pytest.approx(expected, rel=1e-9) if case.output.numeric else expected)


def test_copes_with_a_rough_plant(case):
    """Missing, constant, empty and categorical tags; identical labels; then a state never seen before."""
    rng = np.random.default_rng(1)
    x = case.dataset.rows.x[:150].copy()
    x[rng.random(x.shape) < 0.1] = np.nan
    x = np.column_stack([x, np.ones(150), np.full(150, np.nan), np.arange(150) // 55])
    y = np.minimum(case.dataset.results["y"][:150], 0.8)
    y[60:90], y[90:] = 0.5, y[90:] + 2
    tags = [*case.dataset.tags, Tag("constant"), Tag("empty"), Tag("grade", ("a", "b", "c"))]
    result = case.run(Dataset.of_arrays(x, {"y": y}, tags), train=60)
    assert result.errors()["strategies"][case.name]["rows"] == 90


def test_takes_a_tiny_history_and_single_labels(case):
    result = case.run(case.dataset.head(8), train=3, batches=5)
    assert result.errors()["strategies"][case.name]["rows"] == 5
    if case.strategy.traits(case.settings).gathers:
        assert len(result.lanes[case.name].versions) == 1
