"""Repeat the latest label: the reference that every model must beat."""

import numpy as np

from adaptsense.domain.data import Window
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates, Model, Step, Traits


class LastValue:
    def traits(self, settings: SensorSettings) -> Traits:
        return Traits(gathers=False)

    def start(self, step: Step) -> Model:
        return Model({"value": step.known(last=1).y.tolist()[0]}, matters=())

    def adapt(self, model: Model, step: Step) -> Model:
        latest = self.start(step)
        return model if latest.recipe == model.recipe else latest

    def predict(self, model: Model, window: Window) -> Estimates:
        value = model.recipe["value"]
        return Estimates(np.full(len(window), value, dtype=object if isinstance(value, str) else float))
