"""The conditional space of pipelines that suit some data: drawing from it, and moving about in it."""

from dataclasses import replace
from random import Random
from typing import Any

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.models.pipelines import portfolio
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.components import Choice, Flag, Hyperparameter, Number, Option, active
from adaptsense.models.pipelines.features import features, position
from adaptsense.models.pipelines.parts import (
    DYNAMICS,
    OWN_LEARNERS,
    PAPER_SLOTS,
    SLOTS,
    Part,
    Pipeline,
    Value,
)
from adaptsense.models.pipelines.table import Shape, Target

EMPTY = "none"
_FILLED = {
    "missing": 0.7,
    "outliers": 0.15,
    "transformation": 0.3,
    "reduction": 0.3,
    "sampling": 0.15,
    "meta": 0.4,
}
_MOVES = (*PAPER_SLOTS, "predictor", "predictor", "predictor", "meta")
_DYNAMIC_MOVES = (*DYNAMICS, "memory", "bias", "predictor", "predictor")
_ATTEMPTS = 200

_DYNAMICS_FILLED = {"lags": 0.85, "memory": 0.6, "bias": 1.0}
_STRONG = 8


class Space:
    """What the settings allow and the data suits. Every pipeline that it gives out is inside it."""

    def __init__(self, catalogue: Catalogue, shape: Shape, settings: SearchSettings) -> None:
        self.catalogue = catalogue
        self.shape = shape
        self._excluded = {
            c.name for c in catalogue if c.name in settings.exclude or c.weka in settings.exclude
        }
        self._dynamic = settings.space == "plant"
        if not self._dynamic:
            self._excluded |= {*OWN_LEARNERS, *(name for slot in DYNAMICS for name in catalogue.names(slot))}
        self._allowed: dict[str, list[str]] = {}
        for slot in SLOTS:
            names = settings.only.get(slot, [*catalogue.names(slot), EMPTY]) or [EMPTY]
            names = [name if name == EMPTY else catalogue.find(name, slot).name for name in names]
            self._allowed[slot] = [name for name in names if name not in self._excluded]
            if slot in DYNAMICS and not self._dynamic:
                self._allowed[slot] = [EMPTY]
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
        if self._dynamic:
            strong = portfolio.PLANT_STATES if self.shape.states else portfolio.PLANT_NUMBERS
        else:
            strong = portfolio.PAPER_STATES if self.shape.states else portfolio.PAPER_NUMBERS
        usual = portfolio.DYNAMICS if self._dynamic else {}
        given = [*strong, *(usual | {"predictor": name} for name in self.catalogue.names("predictor"))]
        fixed = {
            slot: None if names[0] == EMPTY else names[0]
            for slot in DYNAMICS
            if (names := self._allowed[slot])
        }
        given = [
            {
                slot: part if slot not in fixed or _name(part) in self._allowed[slot] else fixed[slot]
                for slot, part in one.items()
            }
            for one in given
        ]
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
                if self._dynamic:
                    dynamics: dict[str, Any] = {slot: self._fill(slot, rng) for slot in DYNAMICS}
                    pipeline = _tidied(replace(pipeline, **dynamics))
                if pipeline in self:
                    return pipeline
        return None

    def neighbour(self, pipeline: Pipeline, rng: Random) -> Pipeline | None:
        """The pipeline with one method or one hyperparameter changed."""
        for _ in range(_ATTEMPTS // 10):
            slot = rng.choice(
                _DYNAMIC_MOVES if self._dynamic and (pipeline.is_own or rng.random() < 0.5) else _MOVES
            )
            part = pipeline[slot]
            target = self._base_target(pipeline.meta) if slot == "predictor" else self.shape.target
            changed: Any = None
            if part and part.values and rng.random() < 0.7:
                changed = self._moved(part, target, rng)
            elif (names := self.offered(slot, target)) and (
                slot in ("predictor", "bias") or not part or rng.random() < 0.5
            ):
                changed = self._part(rng.choice(names), target, rng)
            elif slot == "predictor":
                continue
            if (
                changed != part
                and (result := _tidied(replace(pipeline, **{slot: changed}))) in self
                and result != pipeline
            ):
                return result
        return None

    strong = _STRONG

    def families(self) -> list[str]:
        return self.offered("predictor", self.shape.target)

    def family(self, pipeline: Pipeline) -> str:
        return pipeline.predictor.method

    def features(self, pipeline: Pipeline) -> dict[str, float]:
        return features(pipeline, self.catalogue)

    def write(self, pipeline: Pipeline) -> tuple[Json, str]:
        return pipeline.json(), pipeline.summary

    def read(self, stored: Json) -> Pipeline | None:
        try:
            return self.catalogue.read(stored)
        except BadInput:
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
        if not names or (EMPTY in self._allowed[slot] and rng.random() > (_FILLED | _DYNAMICS_FILLED)[slot]):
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
                name
                for name in each.searched or self.offered(each.kind, target)
                if self._suits(name, target) and name not in OWN_LEARNERS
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


def _number(number: Number, at: float) -> float:
    low, high, at = number.low, number.high, min(max(at, 0), 1)
    value = low * (high / low) ** at if number.log else low + at * (high - low)
    return round(value) if number.whole else float(round(value) if number.rounded else f"{value:.3g}")


def _tidied(pipeline: Pipeline) -> Pipeline:
    """Our own learners take no preprocessing, and find their dead times themselves.

    Equal ones must look equal.
    """
    if not pipeline.is_own:
        return pipeline
    lags, memory, process = pipeline.lags, pipeline.memory, pipeline.predictor.method == "gaussian-process"
    if lags and (process or lags.method == "filtered-lags"):
        lags = Part("lag-bands")
    if process and memory and memory.method == "detrended":
        memory = None
    return Pipeline(lags=lags, memory=memory, predictor=pipeline.predictor, bias=pipeline.bias)


def _name(part: Any) -> str:
    return part["method"] if isinstance(part, dict) else part


def _method(part: Part | None) -> str:
    return part.method if part else EMPTY
