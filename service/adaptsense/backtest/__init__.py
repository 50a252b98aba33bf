"""Replay a plant's history through the step function, in memory."""

from adaptsense.backtest.dataset import Dataset
from adaptsense.backtest.plan import Plan
from adaptsense.backtest.run import Result, backtest

__all__ = ["Dataset", "Plan", "Result", "backtest"]
