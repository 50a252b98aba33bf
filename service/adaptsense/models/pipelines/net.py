"""Pipelines as Petri nets: well-handled, acyclic workflow nets (equation 1 of Martin Salvador et al.)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import combinations

from adaptsense.domain.data import Json
from adaptsense.models.pipelines.parts import PREPROCESSING, Part, Pipeline

SOURCE, SINK = "i", "o"


@dataclass(frozen=True)
class Transition:
    id: str
    slot: str  # or "split", which hands the rows to each branch
    method: str
    hyperparameters: Json


@dataclass(frozen=True)
class Net:
    """A token is the data as it stands between two steps. Empty slots have no transition."""

    places: tuple[str, ...]
    transitions: tuple[Transition, ...]
    arcs: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Net":
        places, transitions, arcs = [SOURCE], list[Transition](), list[tuple[str, str]]()

        def fire(slot: str, part: Part, inputs: list[str], outputs: int = 1) -> list[str]:
            values = {name: value for name, value in part.json().items() if name not in ("method", "others")}
            transitions.append(Transition(name := f"t{len(transitions) + 1}", slot, part.method, values))
            last = slot == ("bias" if pipeline.bias else "meta" if pipeline.meta else "predictor")
            made = [SINK] if last else [f"p{len(places) + branch}" for branch in range(outputs)]
            places.extend(made)
            arcs.extend([*((place, name) for place in inputs), *((name, place) for place in made)])
            return made

        ends = [SOURCE]
        for slot in ("lags", "memory", *PREPROCESSING):
            if part := pipeline[slot]:
                ends = fire(slot, part, ends)
        if len(pipeline.predictors) > 1:
            ends = fire("split", Part("split"), ends, len(pipeline.predictors))
        ends = [
            fire("predictor", part, [end])[0] for part, end in zip(pipeline.predictors, ends, strict=True)
        ]
        if pipeline.meta:
            ends = fire("meta", pipeline.meta, ends)
        if pipeline.bias:
            fire("bias", pipeline.bias, ends)
        net = cls(tuple(places), tuple(transitions), tuple(arcs))
        net.check()
        return net

    @classmethod
    def of_blend(cls, learners: Sequence[str], bias_update: bool) -> "Net":
        """`auto`'s: lags, a branch for each learner, their weights, and the bias updates."""
        first, *others = (Part(name) for name in learners)
        weights = Part("weights", (("others", tuple(others)),))
        return cls.of(
            Pipeline(
                lags=Part("lag-bands"),
                predictor=first,
                meta=weights,
                bias=Part("residuals") if bias_update else None,
            )
        )

    @classmethod
    def read(cls, stored: Json) -> "Net":
        """The inverse of `json`."""
        return cls(
            tuple(place["id"] for place in stored["places"]),
            tuple(Transition(**transition) for transition in stored["transitions"]),
            tuple((arc["source"], arc["target"]) for arc in stored["arcs"]),
        )

    def json(self) -> Json:
        return {
            "places": [{"id": place} for place in self.places],
            "transitions": [dict(vars(transition)) for transition in self.transitions],
            "arcs": [{"source": source, "target": target} for source, target in self.arcs],
        }

    def depths(self) -> dict[str, int]:
        """By node, the length of the longest path to it. Raises CycleError."""
        before: dict[str, list[str]] = {
            node: [] for node in (*self.places, *(one.id for one in self.transitions))
        }
        for source, target in self.arcs:
            before[target].append(source)
        depths: dict[str, int] = {}
        for node in TopologicalSorter(before).static_order():
            depths[node] = max((depths[source] + 1 for source in before[node]), default=0)
        return depths

    def check(self) -> None:
        """Raise ValueError unless this is an acyclic, well-handled workflow net."""
        places, nodes = set(self.places), {*self.places, *(one.id for one in self.transitions)}
        if any({*arc} - nodes or (arc[0] in places) == (arc[1] in places) for arc in self.arcs):
            raise ValueError("every arc must join a place and a transition")
        try:
            self.depths()
        except CycleError:
            raise ValueError("the net has a cycle") from None
        # Without cycles, one source and one sink put every node on a path between the two.
        sources, targets = ({arc[end] for arc in self.arcs} for end in (0, 1))
        if nodes - targets != {SOURCE} or nodes - sources != {SINK} or not {SOURCE, SINK} <= places:
            raise ValueError(f"every node must lie on a path from place {SOURCE} to place {SINK}")
        for start in nodes:
            routes = defaultdict(list)
            for path in self._paths(start):
                if (start in places) != (path[-1] in places):
                    routes[path[-1]].append(set(path[:-1]))
            for end, paths in routes.items():
                if any(not one & other for one, other in combinations(paths, 2)):
                    raise ValueError(
                        f"the net is not well handled: two separate paths lead from {start} to {end}"
                    )

    def _paths(self, start: str) -> Iterator[tuple[str, ...]]:
        """Each path from a node, without that node."""
        for source, target in self.arcs:
            if source == start:
                yield (target,)
                yield from ((target, *rest) for rest in self._paths(target))
