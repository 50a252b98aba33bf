"""From the lab's results per target to the labels that models learn."""

from collections.abc import Mapping

import numpy as np

from adaptsense.core.data import Bools, Values
from adaptsense.core.outputs import STATE, join_states, present, states_of
from adaptsense.core.problems import BadInput
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.upload import Schema


def with_task(settings: SensorSettings, schema: Schema) -> SensorSettings:
    """The settings with the task that the targets' values imply, once any has been read."""
    text = [name for name in settings.targets if schema.numeric.get(name) is False]
    if text and (settings.task == "regress" or set(text) & set(settings.limits)):
        raise BadInput(
            f"the target {text[0]!r} holds text, but regression and limits need numbers", column=text[0]
        )
    if settings.task is None and schema.numeric:
        return settings.model_copy(update={"task": "classify" if text else "regress"})
    return settings


def labels_of(settings: SensorSettings, results: Mapping[str, Values], running: Bools) -> dict[str, Values]:
    """By output, the rows' usable labels: blank where the plant was not running or a value is implausible."""
    usable = {}
    for target in settings.targets:
        values = results[target].copy()
        unusable = ~running
        if values.dtype != object and target in settings.plausible:
            low, high = settings.plausible[target]
            unusable = unusable | (values < low) | (values > high)
        values[unusable] = None if values.dtype == object else np.nan
        usable[target] = values
    if settings.task != "classify":
        return usable
    return {
        STATE: join_states([_states(usable[name], settings.limits.get(name)) for name in settings.targets])
    }


def _states(values: Values, limits: tuple[float, float] | None) -> Values:
    if values.dtype == object:
        return values
    if limits:
        return states_of(values, limits)
    return np.where(
        present(values), np.array([f"{value:.15g}" for value in values], dtype=object), np.array(None)
    )
