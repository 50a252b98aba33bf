"""A pipeline as a frozen value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, get_args

from adaptsense.core.data import Json
from adaptsense.core.settings.search import Slot

SLOTS: tuple[Slot, ...] = get_args(Slot)
PREPROCESSING = SLOTS[:5]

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
    """The seven slots. Get one from `Catalogue.read`, which checks it."""

    missing: Part | None = None
    outliers: Part | None = None
    transformation: Part | None = None
    reduction: Part | None = None
    sampling: Part | None = None
    predictor: Part
    meta: Part | None = None

    def __getitem__(self, slot: str) -> Part | None:
        return getattr(self, slot)

    @property
    def predictors(self) -> tuple[Part, ...]:
        """The predictor, and those beside it under Vote or Stacking."""
        return (self.predictor, *((self.meta and self.meta["others"]) or ()))

    @property
    def summary(self) -> str:
        """One short line, such as `standardise → pca → Bagging(J48)`."""
        learner = ", ".join(part.method for part in self.predictors)
        steps = [part.method for slot in PREPROCESSING if (part := self[slot])]
        return " → ".join([*steps, f"{self.meta.method}({learner})" if self.meta else learner])

    def walk(self, slots: tuple[str, ...] = SLOTS) -> Iterator[Part]:
        for slot in slots:
            if part := self[slot]:
                yield from part.walk()

    def json(self) -> Json:
        return {slot: _json(self[slot]) for slot in SLOTS}


def _json(value: Value) -> Any:
    if isinstance(value, tuple):
        return [part.json() for part in value]
    return value.json() if isinstance(value, Part) else value
