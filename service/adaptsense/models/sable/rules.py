"""Which mechanism a strategy deploys, and from which of the earlier candidates."""

from collections.abc import Mapping
from dataclasses import dataclass

from adaptsense.domain.data import Floats
from adaptsense.models.sable.experts import Trainer
from adaptsense.models.sable.mechanisms import MECHANISMS, best_on, candidates, cross_validate, first_pool
from adaptsense.models.sable.pool import Pool


@dataclass(frozen=True)
class Rule:
    deploys: str  # a mechanism's digit, "xv", "retrain" or "optimal"
    corrects: bool

    @staticmethod
    def named(strategy: str) -> "Rule":
        """`strategy` is one of `strategies.SABLES`."""
        return Rule(strategy.removeprefix("sable-").removesuffix("-rc"), strategy.endswith("-rc"))

    @property
    def adapts(self) -> bool:
        return self.corrects or self.deploys != "0"

    def adapted(
        self, pools: Mapping[str, Pool], batch: Floats, trainer: Trainer, future: Floats | None = None
    ) -> tuple[dict[str, Pool], str | None]:
        """The candidates after the batch, the deployed one first; and which of `pools` correction kept.

        With `future`, the mechanism that does best on it is deployed.
        """
        if self.deploys == "retrain":
            return {"retrain": first_pool(batch, trainer)}, None
        kept = best_on(batch, pools, trainer) if len(pools) > 1 else None
        pool = pools[kept or next(iter(pools))]
        if future is not None and len(future):
            mechanism = best_on(future, candidates(pool, batch, trainer), trainer)
        elif self.deploys.isdigit():
            mechanism = f"AM{self.deploys}"
        else:
            mechanism = cross_validate(pool, batch, trainer)
        others = [other for other in MECHANISMS if self.corrects and other != mechanism]
        return candidates(pool, batch, trainer, [mechanism, *others]), kept
