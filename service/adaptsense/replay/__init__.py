"""Replay a plant's history through the step function, in memory."""

from adaptsense.replay.dataset import Dataset
from adaptsense.replay.plan import Plan
from adaptsense.replay.run import Result, backtest

__all__ = ["Dataset", "Plan", "Result", "backtest"]
