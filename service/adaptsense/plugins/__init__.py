"""What another package needs to add a strategy. See docs/plugins.md."""

from adaptsense.domain.data import Window
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates, Model, Step, Strategy, Traits
from adaptsense.plugins.adapter import from_estimator

__all__ = ["Estimates", "Model", "SensorSettings", "Step", "Strategy", "Traits", "Window", "from_estimator"]
