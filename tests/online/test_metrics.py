import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn import metrics

from adaptsense.domain.outputs import Limits, Output
from adaptsense.domain.strategy import Estimates
from adaptsense.online.comparison import compare, p_value
from adaptsense.online.metrics import Sums, Tally, tally

Y = Output("y", numeric=True, limits=Limits((-0.5, 0.5)))


def tally_of(predicted, truth):
    return tally([Y], {"y": Estimates(np.array(predicted, float))}, {"y": np.array(truth, float)})


@given(st.integers(0, 1000), st.lists(st.integers(0, 60), max_size=5), st.sampled_from([0, 1e9]))
def test_batches_add_up_to_scikit_learns_figures(seed, cuts, offset):
    truth, predicted = np.random.default_rng(seed).normal(offset, 1, (2, 60))
    parts = zip(np.split(predicted, sorted(cuts)), np.split(truth, sorted(cuts)), strict=True)
    errors = sum((tally_of(*part) for part in parts), Tally()).errors()
    assert errors["mae"]["y"] == pytest.approx(metrics.mean_absolute_error(truth, predicted))
    assert errors["rmse"]["y"] == pytest.approx(metrics.root_mean_squared_error(truth, predicted))
    assert errors["r2"]["y"] == pytest.approx(metrics.r2_score(truth, predicted), abs=1e-5)
    assert errors["bias"]["y"] == pytest.approx(np.mean(predicted - truth))
    assert errors["error_rate"] == np.mean(Y.limits.states(truth, None) != Y.limits.states(predicted, None))


def test_identical_labels_have_no_r2_and_missing_ones_do_not_count():
    errors = (tally_of([1, 2, 3, 4], [0.1, 0.1, 0.1, np.nan]) + tally_of([1], [0.1])).errors()
    assert (errors["rows"], errors["r2"]) == (4, {"y": None})


def test_ranks_and_gains_use_the_batches_that_all_lanes_scored():
    def lane(*errors):
        return {batch: tally_of([error], [0]) for batch, error in enumerate(errors, 1)}

    lanes = {
        "baseline": lane(4, 4, 99),
        "batch": lane(1, 5),
        "sable-optimal": lane(0, 0),
        "failed": {1: Tally()},
    }
    compared = compare(lanes)
    assert set(compared) == {"baseline", "batch"}
    assert compared["batch"] == {
        "rank": 1.5,
        "compared_rows": 2,
        "gain": pytest.approx({"baseline": 0.25}),
        "p_value": {"baseline": None},
        "by_target": {},
        "same_as": [],
        "own_weight": {},
    }
    twins = compare({"batch": lane(1, 5), "cumulative": lane(1, 5), "same total": lane(5, 1)})
    assert [each["same_as"] for each in twins.values()] == [["cumulative"], ["batch"], []]


@pytest.mark.parametrize(("batches", "memory"), [(10, 0), (10, 0.5), (100, 0.7)])
def test_the_significance_test_allows_for_autocorrelation(batches, memory):
    noise = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(1000, batches + 50)))[:, 50:]
    assert np.mean([p_value(series) < 0.05 for series in noise]) < 0.09
    assert np.mean([p_value(series + 4) < 0.05 for series in noise]) > 0.8


def test_a_steady_win_over_a_drifting_reference_is_significant_unless_one_batch_undoes_it():
    def p(errors):
        lanes = {"baseline": np.linspace(1, 8, 20) ** 2, "auto": errors}
        tallies = {
            name: {batch: tally_of([e], [0]) for batch, e in enumerate(lane)} for name, lane in lanes.items()
        }
        return compare(tallies)["auto"]["p_value"]["baseline"]

    assert p([0.3] * 20) < 0.01
    assert p([0.3] * 19 + [1e4]) == 1


def test_a_lone_targets_states_from_an_earlier_release_still_count():
    stored = Tally(2, {"y": Sums(2)}, {"low": {"low": 1, "high": 1}})
    new = Tally(2, {"y": Sums(2)}, {"low": {"low": 2}}, own_states={"y": {"low": {"low": 2}}})
    assert (stored + new).errors()["error_rates"] == {"y": 0.25}
