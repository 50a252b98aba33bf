"""The conditional space of pipelines that suit some data: drawing from it, and moving about in it."""

import math
from dataclasses import replace
from random import Random
from typing import Any

from adaptsense.core.data import Json
from adaptsense.core.settings.search import SearchSettings
from adaptsense.pipeline.catalogue import Catalogue
from adaptsense.pipeline.components import Choice, Flag, Hyperparameter, Number, Option, active
from adaptsense.pipeline.parts import SLOTS, Part, Pipeline, Value
from adaptsense.pipeline.table import Shape, Target

EMPTY = "none"
_FILLED = {
    "missing": 0.7,
    "outliers": 0.15,
    "transformation": 0.3,
    "reduction": 0.3,
    "sampling": 0.15,
    "meta": 0.4,
}
_MOVES = (*SLOTS, "predictor", "predictor", "predictor", "meta")
_ATTEMPTS = 200

_RBF = {"method": "RBFKernel", "gamma": 2.0}
_FOR_STATES: tuple[Json, ...] = (
    {"predictor": "RandomForest"},
    {"predictor": "IBk"},
    {"predictor": "J48"},
    {"predictor": {"method": "Logistic", "ridge": 0.01, "iterations": 50}},
    {"predictor": "RandomTree", "meta": {"method": "RandomCommittee", "iterations": 20}},
    {"predictor": {"method": "IBk", "neighbours": 7, "inverse_distance": True}},
    {"predictor": {"method": "SMO", "complexity": 10.0, "kernel": _RBF}},
    {"predictor": "J48", "meta": "AdaBoostM1"},
)
_FOR_NUMBERS: tuple[Json, ...] = (
    {"predictor": {"method": "RandomForest", "leaf": 3}},
    {"predictor": {"method": "LinearRegression", "selection": "none", "keep_collinear": True, "ridge": 0.1}},
    {"predictor": {"method": "IBk", "neighbours": 3, "inverse_distance": True}},
    {"predictor": "M5P"},
    {"predictor": {"method": "GaussianProcesses", "noise": 0.1, "kernel": _RBF}},
    {"predictor": "RandomTree", "meta": {"method": "RandomCommittee", "iterations": 20}},
    {
        "predictor": {"method": "REPTree", "depth": 5},
        "meta": {"method": "AdditiveRegression", "shrinkage": 0.3},
    },
    {"predictor": {"method": "SGD", "loss": "squared", "epochs": 50}},
)
STRONG_DEFAULTS = len(_FOR_STATES)


class Space:
    """What the settings allow and the data suits. Every pipeline that it gives out is inside it."""

    def __init__(self, catalogue: Catalogue, shape: Shape, settings: SearchSettings) -> None:
        self.catalogue = catalogue
        self.shape = shape
        self._excluded = {
            c.name for c in catalogue if c.name in settings.exclude or c.weka in settings.exclude
        }
        self._allowed: dict[str, list[str]] = {}
        for slot in SLOTS:
            names = settings.only.get(slot, [*catalogue.names(slot), EMPTY]) or [EMPTY]
            names = [name if name == EMPTY else catalogue.find(name, slot).name for name in names]
            self._allowed[slot] = [name for name in names if name not in self._excluded]
        self._offered: dict[tuple[str, Target], list[str]] = {}

    def __contains__(self, pipeline: Pipeline) -> bool:
        return (
            all(_method(pipeline[slot]) in self._allowed[slot] for slot in SLOTS)
            and all(part.method in self._allowed["predictor"] for part in pipeline.predictors)
            and not (self._excluded and any(part.method in self._excluded for part in pipeline.walk()))
            and self.catalogue.objection(pipeline, self.shape) is None
        )

    def defaults(self) -> list[Pipeline]:
        """Strong, cheap pipelines, the soundest first; then each other predictor as WEKA sets it up."""
        forced = {slot: names[0] for slot, names in self._allowed.items() if names and EMPTY not in names}
        strong = _FOR_STATES if self.shape.states else _FOR_NUMBERS
        given = [*strong, *({"predictor": name} for name in self.catalogue.names("predictor"))]
        pipelines = [each for each in (self.catalogue.read(forced | one) for one in given) if each in self]
        if not pipelines and (drawn := self.draw(Random(0))):
            return [drawn]
        return list(dict.fromkeys(pipelines))

    def draw(self, rng: Random, predictor: str | None = None) -> Pipeline | None:
        """A random pipeline, around this predictor if one is named; None if there seems to be none."""
        for _ in range(_ATTEMPTS):
            parts: dict[str, Any] = {slot: self._fill(slot, rng) for slot in _FILLED}
            target = self._base_target(parts["meta"])
            if names := [predictor] if predictor else self.offered("predictor", target):
                pipeline = Pipeline(**parts, predictor=self._part(rng.choice(names), target, rng))
                if pipeline in self:
                    return pipeline
        return None

    def neighbour(self, pipeline: Pipeline, rng: Random) -> Pipeline | None:
        """The pipeline with one method or one hyperparameter changed."""
        for _ in range(_ATTEMPTS // 10):
            slot = rng.choice(_MOVES)
            part = pipeline[slot]
            target = self._base_target(pipeline.meta) if slot == "predictor" else self.shape.target
            changed: Any = None
            if part and part.values and rng.random() < 0.7:
                changed = self._moved(part, target, rng)
            elif (names := self.offered(slot, target)) and (
                slot == "predictor" or not part or rng.random() < 0.5
            ):
                changed = self._part(rng.choice(names), target, rng)
            elif slot == "predictor":
                continue
            if changed != part and (result := replace(pipeline, **{slot: changed})) in self:
                return result
        return None

    def offered(self, kind: str, target: Target) -> list[str]:
        """The methods of one kind that are worth trying here."""
        if (kind, target) not in self._offered:
            allowed = self._allowed.get(kind, self.catalogue.names(kind))
            idle = {"missing": not self.shape.gaps, "reduction": self.shape.columns < 2}.get(
                kind, kind in ("outliers", "transformation") and not self.shape.numeric
            )
            names = [] if idle and EMPTY in allowed else [name for name in allowed if name != EMPTY]
            self._offered[kind, target] = [name for name in names if self._suits(name, target)]
        return self._offered[kind, target]

    def _suits(self, name: str, target: Target) -> bool:
        component = self.catalogue[name]
        takes_tags = component.categorical or not self.shape.categorical
        return name not in self._excluded and target in component.targets and takes_tags

    def _base_target(self, meta: Part | None) -> Target:
        return (self.catalogue[meta.method].base_target if meta else None) or self.shape.target

    def _fill(self, slot: str, rng: Random) -> Part | None:
        names = self.offered(slot, self.shape.target)
        if not names or (EMPTY in self._allowed[slot] and rng.random() > _FILLED[slot]):
            return None
        return self._part(rng.choice(names), self.shape.target, rng)

    def _part(self, name: str, target: Target, rng: Random, kept: dict[str, Value] | None = None) -> Part:
        values: dict[str, Value] = {}
        for each in self.catalogue[name].hyperparameters:
            if active(each, values):
                values[each.name] = (
                    kept[each.name] if kept and each.name in kept else self._value(each, target, rng)
                )
        return Part(name, tuple(values.items()))

    def _value(self, each: Hyperparameter, target: Target, rng: Random) -> Value:
        """Defaults are drawn often, since they are often good."""
        if isinstance(each, Choice):
            names = [
                name for name in each.searched or self.offered(each.kind, target) if self._suits(name, target)
            ]
            if not names:
                return () if each.most else each.default and self.catalogue.part(each.default, each.kind)
            count = min(each.most or 1, 1 + int(rng.expovariate(1.2)))
            parts = tuple(self._part(rng.choice(names), target, rng) for _ in range(count))
            return parts if each.most else parts[0]
        if not each.tuned or rng.random() < 0.35:
            return each.default
        if isinstance(each, Number):
            return _number(each, rng.random())
        return rng.random() < 0.5 if isinstance(each, Flag) else rng.choice(list(each.words))

    def _moved(self, part: Part, target: Target, rng: Random) -> Part:
        values = dict(part.values)
        tuned = [
            each for each in self.catalogue[part.method].hyperparameters if each.tuned and each.name in values
        ]
        if not tuned:
            return part
        each = rng.choice(tuned)
        value = values.pop(each.name)
        if isinstance(each, Number) and isinstance(value, int | float) and rng.random() < 0.8:
            values[each.name] = _number(each, position(each, value) + rng.gauss(0, 0.2))
        elif isinstance(each, Flag):
            values[each.name] = not value
        elif isinstance(each, Option):
            values[each.name] = rng.choice(list(each.words))
        elif isinstance(value, Part) and rng.random() < 0.7:
            values[each.name] = self._moved(value, target, rng)
        elif isinstance(value, tuple) and value and rng.random() < 0.7:
            at = rng.randrange(len(value))
            values[each.name] = (*value[:at], self._moved(value[at], target, rng), *value[at + 1 :])
        return self._part(part.method, target, rng, values)


def position(number: Number, value: float) -> float:
    """Where a value lies in the searched range, from 0 to 1."""
    value = min(max(value, number.low), number.high)
    if number.log:
        return math.log(value / number.low) / math.log(number.high / number.low)
    return (value - number.low) / (number.high - number.low)


def _number(number: Number, at: float) -> float:
    low, high, at = number.low, number.high, min(max(at, 0), 1)
    value = low * (high / low) ** at if number.log else low + at * (high - low)
    return round(value) if number.whole else float(round(value) if number.rounded else f"{value:.3g}")


def _method(part: Part | None) -> str:
    return part.method if part else EMPTY
