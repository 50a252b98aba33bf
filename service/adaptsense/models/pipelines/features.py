"""A pipeline as numbers, for the search's random forest."""

import math

from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.components import Number
from adaptsense.models.pipelines.parts import SLOTS, Part, Pipeline


def features(pipeline: Pipeline, catalogue: Catalogue) -> dict[str, float]:
    """One feature for each method in use, and for each of its active hyperparameters."""
    named = {f"family={catalogue[pipeline.predictor.method].family}": 1.0}
    for slot in SLOTS:
        if part := pipeline[slot]:
            named[slot] = 1
            _describe(part, catalogue, named)
    return named


def _describe(part: Part, catalogue: Catalogue, named: dict[str, float]) -> None:
    named[part.method] = 1
    for each in catalogue[part.method].hyperparameters:
        name, value = f"{part.method}.{each.name}", part[each.name]
        if isinstance(each, Number):
            named[name] = 2 if value is None else position(each, value)
        elif isinstance(value, bool):
            named[name] = value
        elif isinstance(value, str):
            named[f"{name}={value}"] = 1
        elif isinstance(value, Part) and catalogue[value.method].kind != "predictor":
            _describe(value, catalogue, named)
        elif value:
            members = value if isinstance(value, tuple) else (value,)
            named |= {f"{name}={member.method}": 1 for member in members}


def position(number: Number, value: float) -> float:
    """Where a value lies in the searched range, from 0 to 1."""
    value = min(max(value, number.low), number.high)
    if number.log:
        return math.log(value / number.low) / math.log(number.high / number.low)
    return (value - number.low) / (number.high - number.low)
