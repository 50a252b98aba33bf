"""The stream carries its state: a doubt lasts until evidence ends it, however the rows are grouped."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from adaptsense.online.replay import Dataset
from adaptsense.quality.screened import joined
from adaptsense.quality.stream import fold, resume
from benchmarks.trust.replay import Replay


def plant(rows, every, memory=60, seed=0, twins=False):
    """x1 and x2 act on the target. With `twins`, x4 to x6 go closely with x1."""
    rng, kept = np.random.default_rng(seed), np.exp(-1 / memory)
    x = lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=(rows, 6)), axis=0)
    if twins:
        x[:, 3:] = x[:, :1]
    truth = 10 + x[:, 0] - 0.7 * x[:, 1]
    y = np.where(np.arange(rows) % every == every - 1, truth + 0.05 * rng.normal(size=rows), np.nan)
    return x + 0.03 * rng.normal(size=x.shape), y, truth


def served(x, y, truth, history, strategy="auto", **given):
    """What clients got after the history, and which of it was good and wrong."""
    answers = Replay(Dataset.of_arrays(x, {"y": y}), history, strategy, **given).served(history, len(x))
    return answers, answers.good & (np.abs(answers.y - truth[history:]) > 2 * answers.half_width)


@pytest.mark.parametrize("seed", range(3))
def test_a_freeze_is_doubted_long_before_it_outlasts_the_old_rests(seed):
    x, y, truth = plant(2160, 10, memory=20, seed=seed)
    for first in (300, 900, 1500):
        x[first : first + 40, 0] = x[first, 0]
    x[2010:2150, 0], y[2000:-1] = x[2010, 0], np.nan
    answers, wrong = served(x, y, truth, 2000)
    assert not answers.good[12:70].any()  # later, the aged interval alone may cover the error
    assert wrong.sum() <= 1  # the first repeat of a reading cannot be told from a small step
    assert ("x1 is standing still" in answers.reasons[50], "x1 is frozen" in answers.reasons[140]) == (
        True,
        True,
    )


@pytest.mark.parametrize("size", [1.5, 4])
def test_a_jump_is_doubted_until_the_lab_settles_it_a_day_later(size):
    x, y, truth = plant(1440 * 34, 1440, memory=240)
    history = 1440 * 30
    x[history + 50 :, 0] += size
    answers, wrong = served(x, y, truth, history)
    assert (answers.good[50:1440].sum(), wrong.sum()) == (0, 0)
    assert answers.good[:50].all()


def test_later_rows_show_that_a_jump_was_real():
    x, y, truth = plant(3000, 10, memory=5)
    real = 6 * np.exp(-np.arange(200) / 5)
    x[2800:, 0], truth[2800:], y[2800:-1] = x[2800:, 0] + real, truth[2800:] + real, np.nan
    answers, _ = served(x, y, truth, 2800)
    assert not answers.good[0]
    assert answers.good[40:].mean() > 0.95


@pytest.mark.parametrize("strategy", ["auto", "sable-xv-rc"])
def test_the_lab_settles_a_doubt_also_while_a_model_waits_for_more_labels(strategy):
    x, y, truth = plant(2300, 20, memory=2000)
    x[2010:, 1], truth[2010:], y[2010:] = x[2010:, 1] + 0.9, truth[2010:] - 0.63, y[2010:] - 0.63
    answers, _ = served(x, y, truth, 2000, strategy)
    stepped = ["x2 is off by a step that nothing explains" in reasons for reasons in answers.reasons]
    assert (stepped[12], any(stepped[70:])) == (True, False)


@pytest.mark.parametrize("seed", range(3))
def test_a_drift_from_close_neighbours_is_named_and_does_no_silent_harm(seed):
    x, y, truth = plant(6000, 40, seed=seed, twins=True)
    x[4500:, 0] += np.linspace(0, 23 * 0.03, 1500)
    answers, wrong = served(x, y, truth, 4000)
    assert set(answers.drifting[:500]) == {-1}
    assert set(answers.drifting[-400:]) == {0}
    assert not wrong.any()


def test_a_sudden_shift_is_no_drift():
    x, y, truth = plant(5000, 40, twins=True)
    x[4100:4600, 0] += 3
    assert set(served(x, y, truth, 4000)[0].drifting) == {-1}


@cache
def learnt():
    x, y, _ = plant(900, 5, memory=10, twins=True)
    replay = Replay(Dataset.of_arrays(x, {"y": np.where(np.arange(900) < 605, y, np.nan)}), 600)
    return replay.lane.version(0).fits["y"].watch, replay.record


_FAULTS = {
    "missing": lambda x: np.nan * x,
    "frozen": lambda x: 0 * x + x[:1],
    "shifted": lambda x: x + 3,
    "far": lambda x: 50 * x + 99,
    "huge": lambda x: x * 1e300,
}
_fault = st.tuples(
    st.sampled_from(sorted(_FAULTS)), st.integers(0, 5), st.integers(0, 280), st.integers(1, 90)
)


@settings(max_examples=40)
@given(st.lists(_fault, max_size=6), st.sets(st.integers(1, 299), max_size=60), st.integers(0, 299))
def test_any_grouping_gives_the_same(faults, cuts, stop):
    watch, record = learnt()
    rows = record.dataset.rows[600:]
    rows = replace(
        rows,
        x=rows.x.copy(),
        times=rows.times + 20 * (np.arange(300) > stop),
        running=np.arange(300) // 9 != stop,
    )
    for kind, tag, first, count in faults:
        with np.errstate(all="ignore"):
            spoilt = _FAULTS[kind](rows.x[first : first + count, tag])
        rows.x[first : first + count, tag] = np.where(np.isinf(spoilt), np.nan, spoilt)
    stream, _ = resume(watch, record.until(599, 50), 599)
    _, together = fold(watch, record.tags, stream, rows)
    parts = []
    for first, end in zip([0, *sorted(cuts)], [*sorted(cuts), 300], strict=True):
        stream, screened = fold(watch, record.tags, stream, rows[first:end])
        parts.append(screened)
    apart = joined(parts)
    assert (apart.faults == together.faults).all() and (apart.lining_out == together.lining_out).all()
    np.testing.assert_allclose(apart.rows.x, together.rows.x, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(apart.errors, together.errors, rtol=1e-6, atol=1e-6)
