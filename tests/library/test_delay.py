"""A backtest that has to assume the lab's delay says what one sample of it would cost."""

import numpy as np
import pandas as pd
import pytest

from adaptsense import backtest
from adaptsense.online.strategies.pipelines import PipelineStrategy


def plant(sampled):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    y = frame["a"] + rng.normal(0, 0.2, 300).cumsum()
    return frame.assign(y=y[sampled])


def test_the_figure_is_that_of_a_backtest_with_that_delay_and_stands_beside_the_advice():
    frame, options = plant(slice(0, None, 3)), {"targets": ["y"], "strategies": ["sable-2", "last-value"]}
    assumed, given = backtest(frame, **options), backtest(frame, label_delay=3, **options)
    late = assumed.errors["one_sample_late"]
    for name in options["strategies"]:
        assert late[name]["mae"] == given.errors["strategies"][name]["mae"]
    assert late["sable-2"]["mae"]["y"] > assumed.errors["strategies"]["sable-2"]["mae"]["y"]
    figure = f"delay of one sample, sable-2 had a mean absolute error of {late['sable-2']['mae']['y']:.3g}"
    for text in (assumed.recommendation, repr(assumed), assumed.report()):
        assert "optimistic" in text
        assert figure in text
    for known in (given, backtest(frame, label_delay=0, targets=["y"], strategies=["last-value"])):
        assert "one_sample_late" not in known.errors
        assert "optimistic" not in known.recommendation


def test_at_an_uneven_pace_each_result_is_exactly_one_sample_late():
    frame = plant(np.sort(np.random.default_rng(1).choice(300, 80, replace=False)))
    y = frame["y"].dropna()
    late = backtest(frame, targets=["y"], strategies=["last-value"]).errors["one_sample_late"]
    assert late["last-value"]["mae"]["y"] == pytest.approx(y.diff(2).loc[210:].abs().mean())


def test_a_history_of_one_result_still_gets_the_warning():
    text = backtest(plant([5, 250, 280]), targets=["y"], strategies=["last-value"]).recommendation
    assert "optimistic" in text
    assert "too few results" in text


def test_no_search_is_repeated(monkeypatch):
    searched, search = [], PipelineStrategy.search

    def counted(self, model, step, log, seconds):
        searched.append(step.through)
        return search(self, model, step, log, seconds)

    monkeypatch.setattr(PipelineStrategy, "search", counted)
    options = {"strategies": ["cumulative-smac"], "search": {"trials": 2}, "min_rows": 10, "workers": 1}
    run = backtest(plant(slice(0, None, 4)), targets=["y"], **options)
    assert len(searched) == len(set(searched)) > 1
    assert run.errors["one_sample_late"]["cumulative-smac"]["rows"] == run.errors["rows"]
