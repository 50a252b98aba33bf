"""Adaptive soft sensors. See docs/notebook.md.

Each name is imported when it is first used, so that `import adaptsense` and the command line start at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adaptsense.client import Client
    from adaptsense.domain.problems import BadInput
    from adaptsense.library.backtesting import Backtest, backtest
    from adaptsense.library.estimators import SearchClassifier, SearchRegressor
    from adaptsense.library.sensor import SoftSensor

__all__ = ["Backtest", "BadInput", "Client", "SearchClassifier", "SearchRegressor", "SoftSensor", "backtest"]

_MODULES = {
    "BadInput": "domain.problems",
    "Backtest": "library.backtesting",
    "backtest": "library.backtesting",
    "Client": "client",
    "SearchClassifier": "library.estimators",
    "SearchRegressor": "library.estimators",
    "SoftSensor": "library.sensor",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'adaptsense' has no attribute {name!r}")
    return getattr(import_module(f"adaptsense.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
