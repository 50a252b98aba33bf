"""`auto`: cheap candidates, weighted by how they did on past labels. docs/auto.md explains the method."""

from adaptsense.strategies.auto.strategy import Auto

__all__ = ["Auto"]
