"""What SABLE remembers between batches, and its form as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptsense.domain.data import Floats
from adaptsense.domain.problems import UnreadableModel
from adaptsense.models.pls import Summary
from adaptsense.models.sable.experts import Expert
from adaptsense.models.sable.inputs import Inputs
from adaptsense.models.sable.pool import Descriptors, Pool


@dataclass(frozen=True, eq=False)
class SableState:
    inputs: Inputs
    pools: Mapping[str, Pool]  # by the mechanism that made each: the deployed one, then other candidates

    @property
    def deployed(self) -> Pool:
        return next(iter(self.pools.values()))

    def widened(self, inputs: Inputs) -> "SableState":
        """The same models over more inputs, on which their predictions do not depend."""
        values = inputs.earlier_values(self.inputs)
        if not len(values):
            return self

        def insert(array: Floats, cells: Floats | float = 0.0) -> Floats:
            added = np.broadcast_to(cells, (*array.shape[:-1], len(values)))
            before, after = np.split(array, [len(self.inputs)], axis=-1)
            return np.concatenate([before, added, after], axis=-1)

        @cache
        def expert(old: Expert) -> Expert:
            summary = Summary(old.summary.weight, insert(old.summary.mean, values), insert(old.summary.root))
            return replace(
                old,
                summary=summary,
                reach=insert(old.reach),
                slopes=insert(old.slopes),
                axes=insert(old.axes),
            )

        @cache
        def descriptors(old: Descriptors) -> Descriptors:
            return replace(old, table=insert(old.table, values))

        pools = {
            name: Pool(tuple(map(expert, pool.experts)), descriptors(pool.descriptors))
            for name, pool in self.pools.items()
        }
        return SableState(inputs, pools)

    def pack(self) -> dict[str, NDArray[Any]]:
        """Experts and descriptors that candidates share are stored once."""
        pools = self.pools.values()
        experts = list(dict.fromkeys(expert for pool in pools for expert in pool.experts))
        descriptors = list(dict.fromkeys(pool.descriptors for pool in pools))
        summaries = [expert.summary.compact() for expert in experts]
        members = np.full((len(pools), 1 + max(len(pool.experts) for pool in pools)), -1)
        for row, pool in zip(members, pools, strict=True):
            row[0] = descriptors.index(pool.descriptors)
            row[1 : 1 + len(pool.experts)] = [experts.index(expert) for expert in pool.experts]
        return {
            "inputs": self.inputs.columns,
            "mechanisms": np.array(list(self.pools)),
            "members": members,
            "experts": np.array(
                [
                    (len(summary.root) + 1, len(e.axes) + 2, summary.weight, e.level, e.low, e.high)
                    for e, summary in zip(experts, summaries, strict=True)
                ]
            ),
            "summaries": np.vstack([part for summary in summaries for part in (summary.mean, summary.root)]),
            "maps": np.vstack([part for e in experts for part in (e.reach, e.slopes, e.axes)]),
            "descriptors": np.array([(len(one.mass), one.kernel, one.scale) for one in descriptors], float),
            "windows": np.vstack([np.column_stack([one.mass, one.table]) for one in descriptors]),
        }

    @staticmethod
    def unpack(arrays: Mapping[str, NDArray[Any]]) -> "SableState":
        """Raises UnreadableModel unless `pack` made the arrays."""
        try:
            heads = arrays["experts"]
            parts = _split(arrays["summaries"], heads[:, 0]), _split(arrays["maps"], heads[:, 1])
            experts = [
                Expert(Summary(weight, summary[0], summary[1:]), maps[0], maps[1], maps[2:], *numbers)
                for (_, _, weight, *numbers), summary, maps in zip(heads, *parts, strict=True)
            ]
            heads = arrays["descriptors"]
            descriptors = [
                Descriptors(rows[:, 1:], rows[:, 0], kernel, bool(scale))
                for (_, kernel, scale), rows in zip(
                    heads, _split(arrays["windows"], heads[:, 0]), strict=True
                )
            ]
            pools = {
                str(name): Pool(tuple(experts[at] for at in row[1:] if at >= 0), descriptors[row[0]])
                for name, row in zip(arrays["mechanisms"], arrays["members"], strict=True)
            }
            return SableState(Inputs(arrays["inputs"]), pools)
        except (LookupError, TypeError, ValueError) as error:
            raise UnreadableModel(f"these are not the arrays of a SABLE model: {error!r}") from error


def _split(rows: Floats, counts: Floats) -> list[Floats]:
    return np.split(rows, np.cumsum(counts[:-1]).astype(int))
