"""A pipeline as a frozen value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias, get_args

from adaptsense.domain.data import Json
from adaptsense.domain.settings.search import Slot

SLOTS: tuple[Slot, ...] = get_args(Slot)
DYNAMICS: tuple[Slot, ...] = ("lags", "memory", "bias")
PAPER_SLOTS = tuple(slot for slot in SLOTS if slot not in DYNAMICS)
PREPROCESSING = PAPER_SLOTS[:5]
OWN_LEARNERS = ("ridge", "gaussian-process")

Value: TypeAlias = "bool | int | float | str | Part | tuple[Part, ...] | None"


@dataclass(frozen=True)
class Part:
    """A method with a value for each of its active hyperparameters, in the catalogue's order."""

    method: str
    values: tuple[tuple[str, Value], ...] = ()

    def __getitem__(self, name: str) -> Any:
        """None for a hyperparameter that is switched off or inactive."""
        for key, value in self.values:
            if key == name:
                return value
        return None

    def walk(self) -> Iterator["Part"]:
        """This part and every part inside it."""
        yield self
        for _, value in self.values:
            for inner in value if isinstance(value, tuple) else (value,):
                if isinstance(inner, Part):
                    yield from inner.walk()

    def json(self) -> Json:
        return {"method": self.method} | {name: _json(value) for name, value in self.values}


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """The paper's seven slots, and three for dynamics. Get one from `Catalogue.read`, which checks it."""

    lags: Part | None = None
    memory: Part | None = None
    missing: Part | None = None
    outliers: Part | None = None
    transformation: Part | None = None
    reduction: Part | None = None
    sampling: Part | None = None
    predictor: Part
    meta: Part | None = None
    bias: Part | None = None

    def __getitem__(self, slot: str) -> Part | None:
        return getattr(self, slot)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(tuple(map(self.__getitem__, SLOTS)))

    @property
    def is_own(self) -> bool:
        """Whether its predictor is one of our own learners, which need no WEKA."""
        return self.predictor.method in OWN_LEARNERS

    def plain(self, otherwise: "Pipeline | None" = None) -> "Pipeline":
        """Without its dynamics. `otherwise` takes its place if WEKA cannot run it."""
        return otherwise if otherwise and self.is_own else replace(self, lags=None, memory=None, bias=None)

    @property
    def predictors(self) -> tuple[Part, ...]:
        """The predictor, and those beside it under Vote or Stacking."""
        return (self.predictor, *((self.meta and self.meta["others"]) or ()))

    @property
    def summary(self) -> str:
        """One short line, such as `standardise → pca → Bagging(J48)`."""
        learner = ", ".join(part.method for part in self.predictors)
        steps = [part.method for slot in SLOTS[:-3] if (part := self[slot])]
        steps.append(f"{self.meta.method}({learner})" if self.meta else learner)
        return " → ".join([*steps, self.bias.method] if self.bias else steps)

    def walk(self, slots: tuple[str, ...] = SLOTS) -> Iterator[Part]:
        for slot in slots:
            if part := self[slot]:
                yield from part.walk()

    def json(self) -> Json:
        return {slot: _json(self[slot]) for slot in SLOTS if slot in PAPER_SLOTS or self[slot]}


def _json(value: Value) -> Any:
    if isinstance(value, tuple):
        return [part.json() for part in value]
    return value.json() if isinstance(value, Part) else value
