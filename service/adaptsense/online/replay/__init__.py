"""Replay a plant's history through the step function, in memory."""

from adaptsense.online.replay.dataset import Dataset
from adaptsense.online.replay.plan import Plan
from adaptsense.online.replay.run import Result, backtest

__all__ = ["Dataset", "Plan", "Result", "backtest"]
