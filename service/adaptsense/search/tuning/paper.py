"""Where `auto_weka` finds the search's metric."""

from adaptsense.search.tuning.metrics import metric_of

__all__ = ["metric_of"]
