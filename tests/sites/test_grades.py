"""Grades that come back, a new one, and the transitions between them."""

from dataclasses import replace

import numpy as np
import pytest

from adaptsense.domain.data import Tag
from adaptsense.models.grades import remembered
from adaptsense.online.replay import Dataset
from adaptsense.online.strategies import make_strategy
from adaptsense.quality.campaigns import Campaign
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.following import follow
from adaptsense.quality.lab import settle
from adaptsense.quality.quality import answer
from adaptsense.quality.screened import Fault
from tests.strategies.auto.plants import lane, noise, tags

NAMES = tuple("ABCDEFGHIJKLM")
OFFSETS = np.random.default_rng(3).normal(0, 2, len(NAMES))


def plant(codes, steps=0):
    """Each grade has an offset that no tag shows, and a set point `steps` spreads from the next one's."""
    x, codes = tags(len(codes), 2, smooth=0.9), np.array(codes)
    y = x[:, 0] + OFFSETS[codes] + noise(len(codes))
    x[:, 1] += steps * codes
    columns = [Tag("x1"), Tag("x2"), Tag("grade", NAMES)]
    return Dataset.of_arrays(np.column_stack([x, codes]), {"y": y}, columns), y


def beyond(dataset, last_result, keys, **given):
    """What the checks and the model make of rows that come after the last lab result."""
    y = np.where(np.arange(len(dataset)) <= last_result, dataset.results["y"], np.nan)
    result = lane(replace(dataset, results={"y": y}), train=last_result, size=1, **given).result
    record, fit = result.record, result.lanes["auto"].versions[-1].fits["y"]
    model = CheckedModel(make_strategy("auto", None), fit.model, fit.watch, record.tags)
    ((_, effects, _),) = follow(model, record, np.array(keys), record.times(keys))
    return effects, answer(effects, record.settings.outputs[0], record.settings, None)


def test_a_rare_grade_among_many_is_known_when_it_returns_after_long():
    codes = [11] * 12 + [code for _ in range(3) for code in range(11) for _ in range(13)] + [11] * 4
    dataset, _ = plant(codes)
    known, unknown = (
        lane(dataset, train=len(codes) - 4, size=4, **given) for given in ({"grade": "grade"}, {})
    )
    assert known.mae < min(0.3, unknown.mae / 2)


def test_a_new_grade_is_uncertain_and_wide_until_the_lab_has_measured_it():
    dataset, y = plant([code for _ in range(4) for code in range(3) for _ in range(15)] + [3] * 30)
    made = lane(dataset, train=180, size=1, grade="grade")
    _, early = beyond(dataset, 178, [179, 180], grade="grade")
    assert early.reasons[0] == []
    assert "the lab has measured this grade too seldom" in early.reasons[1]
    usual, new = early.estimates.high - early.estimates.y
    assert new > 2 * usual
    assert made.recipe["results_by_grade"] == {"A": 60, "B": 60, "C": 60, "D": 30}
    assert np.abs(made.predicted - y[180:])[-15:].mean() < 0.25
    assert made.result.lanes["auto"].predictions[-1].outputs["y"].good.all()


def test_a_transition_is_no_instrument_fault():
    dataset, _ = plant([0] * 150 + [1] * 150 + [0] * 30, steps=12)
    for given, faulty in (({"grade": "grade"}, False), ({}, True)):
        effects, _ = beyond(dataset, 298, range(300, 310), **given)
        assert (effects.screened.faults[effects.at] > Fault.OUTSIDE).any() == faulty


@pytest.mark.parametrize("seed", range(5))
def test_transitions_do_not_depend_on_how_rows_are_grouped(seed):
    rng = np.random.default_rng(seed)
    x = np.repeat(rng.choice([0, 1, 2, np.nan], 20), rng.integers(1, 25, 20))[:, None]
    campaign, parts = Campaign(0), []
    for part in np.split(x, np.unique(rng.integers(1, len(x), 30))):
        campaign, changing = campaign.after(part)
        parts.append(changing)
    assert np.array_equal(np.concatenate(parts), Campaign(0).after(x)[1])
    assert 0 < np.concatenate(parts).mean() < 1


def test_the_examples_that_are_kept_are_the_latest_and_some_of_each_grade():
    kept = remembered(np.array([0.0] * 50 + [np.nan] * 5 + [1.0] * 200), 100)
    assert kept.tolist() == [*range(26, 50), *range(179, 255)]


@pytest.mark.parametrize(("value", "held"), [(70, []), (350, [0]), (0.03, [0])])
def test_results_that_span_decades_are_judged_by_their_ratios(value, held):
    past = np.repeat([35, 12, 4, 1, 0.3, 35 if value > 1 else 0.3], 12) * np.exp(noise(72, 0.04))
    assert settle(past, [0], np.array([value]), 0, ()).held == held
