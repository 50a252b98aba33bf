"""What a backtest would have given if the lab were one sample late."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from adaptsense.domain.data import Ints
from adaptsense.domain.outputs import present
from adaptsense.domain.problems import BadInput
from adaptsense.domain.strategy import Strategy
from adaptsense.online.comparison import LAST_VALUE
from adaptsense.online.replay.plan import Plan
from adaptsense.online.replay.run import Result, backtest
from adaptsense.online.strategies.last_value import LastValue


def with_delay(
    result: Result,
    best: str | None,
    strategies: Mapping[str, Strategy],
    plan: Plan,
    progress: Callable[[str, int, int], None] = lambda lane, done, steps: None,
) -> Result:
    """Where the lab's delay is unknown, `best` and the last lab value run again, one sample late.

    They get the results of the first run's searches, and search no more.
    """
    dataset, settings = result.record.dataset, result.settings
    if best is None or settings.label_delay is not None or dataset.reported is not None:
        return result
    late = replace(dataset, reported=_next_samples(result))
    again = {best: strategies[best], LAST_VALUE: LastValue()}

    def show(lane: str, done: int, steps: int) -> None:
        progress(f"{lane}, one sample late", done, steps)

    try:
        errors = backtest(late, settings, again, plan, show, result.lanes[best].searches).errors()
    except BadInput:  # the history's only result would come too late
        return replace(result, one_sample_late={})
    figures = ("rows", "mae", "error_rate")
    lanes = {name: {key: lane[key] for key in figures} for name, lane in errors["strategies"].items()}
    return replace(result, one_sample_late=lanes)


def _next_samples(result: Result) -> Ints:
    """By row, when each of its outputs has been sampled again. A lab's pace need not be even."""
    sampled = result.record.dataset.sampled
    later = sampled.copy()
    for values in result.record.values.values():
        rows = np.flatnonzero(present(values))
        later[rows[:-1]] = np.maximum(later[rows[:-1]], sampled[rows[1:]])
    return later
