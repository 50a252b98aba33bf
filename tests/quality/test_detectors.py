"""Each detector by itself."""

import numpy as np
import pytest

from adaptsense.quality import detectors
from adaptsense.quality.calibration import limit, rest_limits

NAN = np.nan


def rests(*readings):
    column = np.array(readings, float)[:, None]
    return detectors.rests(np.zeros(1, int), np.full((2, 1), NAN), column, np.array([0.1]))[0][:, 0].tolist()


def test_rests_count_flat_steps_until_the_tag_moves():
    assert rests(1, 1, 1.05, 1, 3, 3) == [0, 1, 2, 3, 0, 1]


def test_a_missing_reading_neither_ends_a_rest_nor_hides_its_end():
    assert rests(1, 1, NAN, 1, NAN, 5) == [0, 1, 1, 2, 2, 0]


def test_a_slow_straight_line_is_no_rest():
    assert max(rests(*np.linspace(0, 1, 50))) == 1


def test_smoothing_is_the_recursion_for_any_number_of_rows():
    values, mean, expected = np.random.default_rng(0).normal(size=(3000, 2)), np.array([5.0, -5.0]), []
    found = detectors.smoothed(mean, values, 0.75)
    for row in values:
        expected.append(mean := 0.75 * mean + 0.25 * row)
    assert found == pytest.approx(np.array(expected))


def test_lost_odds_forget_the_evidence_before_their_fall():
    evidence = np.array([[9.0], [9.0], [-4.0], [-4.0]])
    assert detectors.lost_odds(np.array([1.0]), evidence)[:, 0].tolist() == [0, 0, 4, 8]


def test_the_culprit_is_the_tag_whose_fault_explains_the_others():
    spill, ones = np.eye(6), np.ones(6)
    spill[2, [0, 1]] = -0.8
    residuals = np.array([np.zeros(6), 9 * spill[2], [9, -8, 0, 7, 9, 0]])
    assert detectors.culprits(residuals, ones, 4 * ones, spill).tolist() == [-1, 2, -1]


def test_a_restart_takes_as_long_as_its_stop_within_bounds():
    times, stopped = np.array([10, 20, 30, 40, 500]), np.array([False, True, False, False, False])
    restarts = np.array([False, False, True, False, True])
    assert detectors.lined_out_at(0, 0, times, stopped, restarts, range(5, 100)).tolist() == [
        0,
        0,
        50,
        50,
        600,
    ]


@pytest.mark.parametrize("draw", ["normal", "laplace", "logistic"])
def test_a_limit_is_passed_no_more_often_than_about_its_rate(draw):
    sizes = np.abs(getattr(np.random.default_rng(0), draw)(size=(50_500, 20)))
    passed = (sizes[500:] > limit(sizes[:500], 0.001)).mean()
    assert 0.0001 < passed < 0.002


def test_two_old_faults_do_not_raise_a_limit():
    sizes = np.abs(np.random.default_rng(0).normal(size=(500, 1)))
    spoilt = np.where(np.arange(500)[:, None] < 2, 1000, sizes)
    assert limit(spoilt, 0.001) == pytest.approx(limit(sizes, 0.001), rel=0.2)


def test_a_few_old_rests_delay_frozen_but_not_doubt():
    counts = np.tile(np.append(np.zeros(200, int), np.arange(1, 41)), 3)
    assert rest_limits(counts, 0.001).tolist() == [2, 81]
    assert np.isinf(rest_limits(np.tile(np.arange(10), 50), 0.001)).all()
