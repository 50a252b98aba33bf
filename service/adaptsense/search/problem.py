"""What a search is given: a space of configurations, and the cost of each (equation 2 of Martin Salvador et
al.).

A configuration is any hashable value. All methods are pure, and are called from several threads.
"""

import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Protocol, TypeAlias

from adaptsense.domain.data import Json

Configuration: TypeAlias = Any


class Space(Protocol):
    @property
    def strong(self) -> int:
        """How many of the defaults, the first, are worth a trial in any cold search."""

    def __contains__(self, configuration: Configuration, /) -> bool: ...

    def defaults(self) -> Sequence[Configuration]:
        """The soundest first."""

    def families(self) -> Sequence[str]:
        """Kinds of configuration, each of which a search should try at some time."""

    def family(self, configuration: Configuration, /) -> str: ...

    def draw(self, rng: Random, family: str | None = None, /) -> Hashable | None: ...

    def neighbour(self, configuration: Configuration, rng: Random, /) -> Hashable | None: ...

    def features(self, configuration: Configuration, /) -> Mapping[str, float]:
        """Only those that apply to it."""

    def write(self, configuration: Configuration, /) -> tuple[Json, str]:
        """As it is stored, and as one line."""

    def read(self, stored: Json, /) -> Hashable | None:
        """None if that is no configuration any more."""


@dataclass(frozen=True)
class Scored:
    loss: float  # never negative
    seconds: float
    varies: bool = True  # False where every prediction was the same


class Cost(Protocol):
    @property
    def folds(self) -> int:
        """A race runs them in order, so the most telling should come first."""

    @property
    def samples(self) -> bool:
        """Whether a slow configuration can first be tried on a part of the first fold."""

    def expected(self, configuration: Configuration, /) -> tuple[float, bool]:
        """The seconds that one fold should take, without a look at the clock; and whether it could
        be served.
        """

    def score(
        self,
        configuration: Configuration,
        fold: int,
        /,
        *,
        seconds: float,
        stop: threading.Event,
        sample: bool = False,
    ) -> Scored:
        """Raises Failure, also after that many seconds or once `stop` is set."""
