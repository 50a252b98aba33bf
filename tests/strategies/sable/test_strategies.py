import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaptsense.domain.data import Tag
from adaptsense.domain.settings.sable import SableSettings
from adaptsense.domain.strategy import Step
from adaptsense.models.sable.estimator import SableEstimator, described
from adaptsense.models.sable.inputs import MOST_CATEGORIES, Inputs
from adaptsense.models.sable.mechanisms import MECHANISMS
from adaptsense.models.sable.rules import Rule
from adaptsense.models.sable.state import SableState
from adaptsense.online.replay import Dataset, Plan
from adaptsense.online.replay.run import record_of
from adaptsense.online.strategies.sable import Sable
from benchmarks.sable_common import catalyst, mae
from benchmarks.sable_table3 import PAPER
from tests.plants import drifting, run, settings_for

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def lane_of(x, y, name="sable-xv-rc", tags=None, train=200, batches=4, min_rows=30, **sable):
    dataset = Dataset.of_arrays(x, {"y": y}, tags)
    result = run(dataset, settings_for(sable=sable, min_rows=min_rows), [name], train=train, batches=batches)
    assert result.errors()["strategies"][name]["failures"] == []
    return result.lanes[name]


def predicted(*arguments, **options):
    return np.concatenate([batch.outputs["y"].y for batch in lane_of(*arguments, **options).predictions])


def linear(rows=400, tags=4, seed=0):
    """A plant whose noise makes a mean absolute error of 0.08."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, tags))
    return x, x[:, :4] @ [1, -2, 0.5, 0] + rng.normal(0, 0.1, rows)


def last_error(y, predictions, rows=50):
    return np.abs(y[-rows:] - predictions[-rows:]).mean()


@pytest.mark.parametrize("name", ["sable-0", "sable-4", "sable-xv-rc"])
def test_units_change_no_prediction(name):
    rng = np.random.default_rng(0)
    dataset = drifting(330)
    x, y = dataset.rows.x.copy(), dataset.results["y"] + np.arange(330) // 100
    x = np.column_stack([x, x[:, 0] - x[:, 1], np.full(330, 0.1), np.arange(330) // 170 * 0.7])
    x[rng.random(x.shape) < 0.03] = np.nan
    x[[20, 150], 1] = 1e20
    other = x * [1e6, 1e-6, 1.8, 1, 3, 7, 0.3] + [0, 0, 32, 273.15, -5, 0.1, 100]
    plan = {"train": 200, "batches": 4}
    converted = (predicted(other, 32 + 1e3 * y, name, **plan) - 32) / 1e3
    assert converted == pytest.approx(predicted(x, y, name, **plan), abs=1e-4)


@pytest.mark.parametrize("name", ["sable-0", "sable-1", "sable-2"])
@pytest.mark.parametrize("size", [50, 100, 200])
def test_fixed_mechanisms_match_the_paper(data_folder, name, size):
    error = mae(*catalyst(data_folder, size, paper=True), name, Plan(size, batch_size=size))["activity"]
    assert error == pytest.approx(PAPER[name][size], rel=0.03)


def test_correction_goes_back_to_the_candidate_that_would_have_won():
    x, y = linear()
    y[200:] += 10 - 2 * x[200:, 0]
    lane = lane_of(x, y, "sable-0-rc", scale=False)
    assert [version.fits["y"].model.recipe for version in lane.versions[:3]] == [
        {"mechanism": None, "kept": None, "experts": 1},
        {"mechanism": "AM0", "kept": None, "experts": 1},
        {"mechanism": "AM0", "kept": "AM4", "experts": 2},
    ]
    errors = np.abs(predicted(x, y, "sable-0-rc", scale=False) - y[200:]).reshape(4, 50).mean(axis=1)
    assert min(errors[:2]) > 9, "the error that counts is the deployed model's"
    assert max(errors[2:]) < 0.2


@pytest.mark.parametrize(
    "name", ["sable-1", "sable-4", "sable-xv", "sable-2-rc", "sable-xv-rc", "sable-retrain"]
)
def test_a_fit_through_the_batches_ends_where_adapting_to_each_would(name):
    x, y = linear()
    y[250:] += 3 - 2 * x[250:, 0]
    lane, paper = lane_of(x, y, name, scale=False), SableSettings(scale=False)
    last = lane.versions[-1].fits["y"].model
    estimator = SableEstimator(Rule.named(name), paper, (50, 50, 50, 50))
    arrays = estimator.fit(x, y)
    assert described(arrays) == last.recipe
    assert estimator.predict(arrays, x) == pytest.approx(SableState.unpack(last.arrays).deployed.predict(x))


def test_only_correction_stores_candidates():
    for name, count in (("sable-xv", 1), ("sable-xv-rc", 5)):
        model = lane_of(*linear(), name, scale=False).versions[-1].fits["y"].model
        assert len(model.arrays["mechanisms"]) == count
        assert model.recipe["mechanism"] in MECHANISMS


def test_it_finds_a_dead_time_follows_a_drift_and_gives_intervals():
    x, y = linear(400)
    y = np.roll(y, 3) + np.arange(400) / 50
    lane = lane_of(x, y, train=300, batches=100)
    errors, recipe = lane.standing().total.errors(), lane.versions[-1].fits["y"].model.recipe
    assert errors["mae"]["y"] < 0.2 < 1 < last_error(y, predicted(x, y, train=300, scale=False))
    assert 0.8 <= errors["coverage"]["y"] < 1
    assert (recipe["batches"], recipe["mechanism"] in MECHANISMS) == ([30, 30, 30], True)
    assert sum(each["weight"] for each in recipe["candidates"] if "SABLE" in each["name"]) > 0.9


def test_foresight_deploys_the_mechanism_that_suits_the_next_batch():
    x, y = linear(320)
    y[240:280] += 8 * x[240:280, 0]  # the plant changes for one batch, and then returns
    errors = {
        name: last_error(y, predicted(x, y, name, batches=3), 40) for name in ("sable-optimal", "sable-2")
    }
    assert errors["sable-optimal"] < errors["sable-2"] / 2


@pytest.mark.parametrize("scale", [True, False])
def test_a_lane_goes_on_after_its_way_of_learning_is_switched(scale):
    x, y = linear()
    before, after = (settings_for(sable={"scale": each}) for each in (not scale, scale))
    strategy, record = Sable("sable-xv-rc"), record_of(Dataset.of_arrays(x, {"y": y}), before, Plan(200, 4))
    models = [strategy.start(Step(before, before.outputs[0], record, -1, 0))]
    for batch in (1, 2):
        models.append(strategy.adapt(models[-1], Step(after, after.outputs[0], record, batch - 1, batch)))
    made = [strategy.predict(model, record.window(np.arange(350, 400), model.lookback)) for model in models]
    assert [each.low is not None for each in made] == [not scale, scale, scale]
    assert max(last_error(y, each.y) for each in made) < 0.15
    assert models[-1].recipe["mechanism"] in MECHANISMS


def test_an_exact_relation_is_not_shrunk_away():
    x, _ = linear()
    y = x @ [1, 2, 3, 4] + 5
    assert predicted(x, y) == pytest.approx(y[200:], abs=1e-4)


def test_batches_with_fewer_rows_than_tags_keep_what_the_history_taught():
    x, y = linear(1090, tags=40)
    assert last_error(y, predicted(x, y, train=1000, batches=3), 60) < 0.12


def test_collinear_tags_that_part_do_not_blow_up():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1)) + 1e-4 * rng.normal(size=(400, 8))
    y = x[:, 0] + rng.normal(0, 0.3, 400)
    x[350:, 1:] += 0.2 * rng.normal(size=(50, 7))
    assert last_error(y, predicted(x, y)) < 0.5 < 10 < last_error(y, predicted(x, y, scale=False))


@pytest.mark.parametrize("wild", [1e30, -9999, 1e300])
def test_wild_readings_and_labels_do_no_lasting_harm(wild):
    x, y = linear()
    x[[5, 210, 260], 0] = x[100:140, 3] = x[300:, 3] = y[[7, 220]] = wild
    predictions = predicted(x, y)
    assert np.abs(predictions).max() < 10
    assert last_error(y, predictions) < 0.2


def test_a_distant_way_of_running_is_not_wild():
    x, y = linear()
    off = np.arange(400) % 4 == 0
    x[:, 3] = np.where(off, 0, 100 + x[:, 3])
    y[off] -= 300
    assert last_error(y, predicted(x, y)) < 5


def test_most_of_a_jump_of_the_target_is_followed_at_once():
    x, y = linear(1200)
    y[1100:] += 1e4
    assert last_error(y, predicted(x, y, train=1000)) < 1e3


@pytest.mark.parametrize("before", [0.1, np.nan])
@pytest.mark.parametrize("name", ["sable-1", "sable-xv-rc"])
def test_a_tag_that_comes_to_life_is_used(name, before):
    x, y = linear()
    y[:200] += 2 * (x[:200, 1] - 0.1)
    x[:200, 1] = before
    assert last_error(y, predicted(x, y, name)) < 0.8, "without the tag it is 1.6"


def test_categories_count_and_new_ones_are_learnt():
    x, y = linear()
    grade = np.arange(400) % np.where(np.arange(400) < 200, 3, 4)
    y += np.array([0, 5, -3, 2])[grade]
    tags = [*(Tag(name) for name in "abcd"), Tag("grade", tuple("wxyz"))]
    for name in ("sable-1", "sable-xv-rc"):
        assert last_error(y, predicted(np.column_stack([x, grade]), y, name, tags)) < 0.15


def test_a_tag_with_endless_categories_is_bounded():
    tags, lots = [Tag("lot", tuple(map(str, range(200))))], np.arange(200.0)[:, None]
    assert len(Inputs().extended(tags, lots[:100]).extended(tags, lots[100:])) == MOST_CATEGORIES


@pytest.mark.parametrize("scale", [True, False])
def test_an_appended_tag_is_ignored_and_then_used(scale):
    x, y = linear()
    sensor, strategy, plan = settings_for(sable={"scale": scale}), Sable("sable-xv-rc"), Plan(200, 4)
    narrow, wide = (record_of(Dataset.of_arrays(part, {"y": y}), sensor, plan) for part in (x[:, :1], x))
    first = Step(sensor, sensor.outputs[0], narrow, -1, 0)
    model = strategy.adapt(strategy.start(first), replace(first, after=0, through=1))
    keys = np.arange(350, 400)
    before = strategy.predict(model, narrow.window(keys, model.lookback)).y
    assert strategy.predict(model, wide.window(keys, model.lookback)).y.tolist() == before.tolist()
    assert model.matters == (0,)
    for batch in (2, 3):
        model = strategy.adapt(model, replace(first, record=wide, after=batch - 1, through=batch))
    assert (
        last_error(y, strategy.predict(model, wide.window(keys, model.lookback)).y)
        < 0.8
        < 1
        < last_error(y, before)
    )


def test_single_labels_adapt_when_min_rows_allows():
    x, y = linear(220)
    y[200:] += 3
    assert last_error(y, predicted(x, y, batches=20, min_rows=1), 5) < 1


CELLS = st.sampled_from([np.nan, 0.0, 0.1, 1.0, -3.0, 1e-300, 1e-160, 1e-20, 1e30, -1e35, 1e308])


@settings(max_examples=20)
@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS.filter(lambda y: abs(y) < 1e300)), min_size=5, max_size=40),
    st.booleans(),
    st.sampled_from(["sable-xv-rc", "sable-4"]),
)
def test_any_table_gives_finite_predictions(rows, scale, name):
    table = np.array(rows)
    plan = {"train": len(rows) // 3, "batches": 3, "min_rows": 1}
    assert np.isfinite(predicted(table[:, :2], table[:, 2], name, scale=scale, **plan)).all()


def test_imports_neither_scikit_learn_nor_pandas():
    loaded = "bool({'sklearn', 'pandas'} & set(sys.modules))"
    code = f"import sys, adaptsense.online.strategies.sable; sys.exit({loaded})"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
