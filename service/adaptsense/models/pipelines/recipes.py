"""A version's recipe: what it says of its pipeline, and what can be made from that."""

from collections.abc import Sequence
from functools import lru_cache

from adaptsense.domain.data import Json
from adaptsense.models.pipelines import export
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.commands import command_line
from adaptsense.models.pipelines.net import Net
from adaptsense.models.pipelines.parts import DYNAMICS, PREPROCESSING, Pipeline

WEIGHTS: dict[str, float] = {**dict.fromkeys((*PREPROCESSING, *DYNAMICS), 1), "predictor": 2, "meta": 1.5}


@lru_cache(256)
def describe(catalogue: Catalogue, pipeline: Pipeline, *, numeric: bool, seed: int) -> Json:
    """The part of a recipe that the other functions here read. It is shared, so never change it."""
    return {
        "summary": pipeline.summary,
        "pipeline": pipeline.json(),
        "command": None if pipeline.is_own else command_line(catalogue, pipeline, numeric=numeric, seed=seed),
        "net": Net.of(pipeline).json(),
    }


def has_pipeline(recipe: Json) -> bool:
    return "pipeline" in recipe and "net" in recipe


def pnml(recipe: Json) -> str:
    return export.pnml(Net.read(recipe["net"]))


def svg(recipe: Json) -> str:
    return export.svg(Net.read(recipe["net"]))


def similarity(one: Json, other: Json) -> float:
    """The weighted share of slots that hold the same method, from 0 to 1. Two empty slots are the same."""
    return similarity_matrix([one, other])[0][1]


def similarity_matrix(recipes: Sequence[Json]) -> list[list[float]]:
    """Figure 2 of Martin Salvador et al."""
    methods = [_methods(recipe["pipeline"]) for recipe in recipes]
    dynamic = any(one[slot] for one in methods for slot in DYNAMICS)
    weights = {slot: weight for slot, weight in WEIGHTS.items() if dynamic or slot not in DYNAMICS}
    total = sum(weights.values())
    return [
        [
            sum(weight for slot, weight in weights.items() if one[slot] == other[slot]) / total
            for other in methods
        ]
        for one in methods
    ]


def _methods(pipeline: Json) -> dict[str, list[str]]:
    """Under Vote or Stacking the predictor's slot holds all members, in any order."""
    methods = {slot: [part["method"]] if (part := pipeline.get(slot)) else [] for slot in WEIGHTS}
    others = [part["method"] for part in (pipeline.get("meta") or {}).get("others", ())]
    return methods | {"predictor": sorted(methods["predictor"] + others)}
