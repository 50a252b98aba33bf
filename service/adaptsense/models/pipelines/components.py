"""The vocabulary in which the catalogue is declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from adaptsense.models.pipelines.parts import Part
from adaptsense.models.pipelines.table import Target

NUMBERS: frozenset[Target] = frozenset({"numeric"})
TWO_STATES: frozenset[Target] = frozenset({"binary"})
STATES: frozenset[Target] = frozenset({"binary", "nominal"})
ANY_TARGET = NUMBERS | STATES


@dataclass(frozen=True)
class _Hyperparameter:
    name: str
    flag: str  # WEKA's option; empty for a method that is not WEKA's
    when: Mapping[str, Any] = field(default_factory=dict, kw_only=True)  # active while earlier ones are so
    tuned: bool = field(default=True, kw_only=True)  # if not, only a given pipeline sets it


@dataclass(frozen=True)
class Number(_Hyperparameter):
    """Searched from `low` to `high`, and whole if they are. A default of None means switched off."""

    default: float | None
    low: float
    high: float
    log: bool = False
    off: float | None = None  # how WEKA spells "switched off"
    limits: tuple[float, float] | None = None  # of a given value
    rounded: bool = False  # a search tries only whole values, though any may be given

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int)

    @property
    def allowed(self) -> tuple[float, float]:
        """A given pipeline may go well beyond the range that is worth searching."""
        if self.limits or not self.flag:
            return self.limits or (self.low, self.high)
        return min(self.low, 1 if self.whole else 0), max(self.high, 100 * self.high)


@dataclass(frozen=True)
class Flag(_Hyperparameter):
    default: bool = False


@dataclass(frozen=True)
class Option(_Hyperparameter):
    """One of several words, each with WEKA's spelling. The first is the default."""

    words: Mapping[str, str | None]

    @property
    def default(self) -> str:
        return next(iter(self.words))


@dataclass(frozen=True)
class Choice(_Hyperparameter):
    """Another component, of the given kind. With `most`, a list of up to that many."""

    kind: str
    default: str | None
    searched: tuple[str, ...] | None = None  # by default, all of that kind
    most: int | None = None


Hyperparameter: TypeAlias = Number | Flag | Option | Choice


@dataclass(frozen=True)
class Component:
    """A method that a pipeline can use. Its capabilities are WEKA's own, and a test compares them."""

    name: str
    kind: str  # a slot, or "kernel", "optimiser", "evaluator" or "search"
    weka: str | None = None  # its class
    hyperparameters: tuple[Hyperparameter, ...] = ()
    targets: frozenset[Target] = ANY_TARGET
    categorical: bool = True  # takes categorical tags
    gaps: bool = True  # takes missing values
    weighted: bool = True  # takes weighted rows
    random: bool = False  # WEKA's Randomizable
    seed: str | None = None  # the option that takes a seed
    # What it must be fed: "unit" is 0 to 1 without gaps, "grid" is that rounded, "counts" is never below 0.
    feed: Literal["unit", "grid", "counts"] | None = None
    base_target: Target | None = None  # what a meta-predictor asks of its predictor, if not the same
    base_needs: Literal["weighted", "random"] | None = None
    fixed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # options accepted with these values
    clash: Callable[[Part, Target], str | None] | None = None  # why these values cannot go together

    @property
    def family(self) -> str:
        """WEKA's package, such as `trees`."""
        return (self.weka or "").rpartition(".")[0].rpartition(".")[2]


def active(hyperparameter: Hyperparameter, values: Mapping[str, Any]) -> bool:
    return all(values.get(name) == value for name, value in hyperparameter.when.items())
