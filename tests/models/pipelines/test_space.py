"""What the space offers, and what pipelines are expected to cost."""

from dataclasses import replace
from random import Random

import pytest

from adaptsense.domain.settings.search import SearchSettings
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.cost import affordable_rows, estimate
from adaptsense.models.pipelines.space import Space
from adaptsense.models.pipelines.table import Shape

CATALOGUE = Catalogue()
SHAPE = Shape(rows=1000, numeric=8, categorical=0, states=3, gaps=True)


def visited(shape, count=600, **settings):
    """Drawn pipelines, and a neighbour of each."""
    space, rng = Space(CATALOGUE, shape, SearchSettings(**settings)), Random(0)
    drawn = [space.draw(rng) for _ in range(count)]
    return [*space.defaults(), *drawn, *filter(None, (space.neighbour(one, rng) for one in drawn))]


def methods(pipelines):
    return {part.method for pipeline in pipelines for part in pipeline.walk()}


def test_every_component_is_reached_and_every_pipeline_is_valid():
    pipelines = [one for states in (0, 2, 3) for one in visited(replace(SHAPE, states=states))]
    assert methods(pipelines) == set(CATALOGUE.names())
    assert all(CATALOGUE.read(pipeline.json()) == pipeline for pipeline in pipelines)


def test_offers_only_what_suits_the_data():
    assert not methods(visited(replace(SHAPE, states=0))) & {
        "J48",
        "SMO",
        "AdaBoostM1",
        "InfoGainAttributeEval",
    }
    assert not methods(visited(replace(SHAPE, categorical=1))) & {
        "NaiveBayesMultinomial",
        "SimpleLinearRegression",
    }
    assert not any(pipeline.missing for pipeline in visited(replace(SHAPE, gaps=False)))
    wrappers = {
        one.meta.method for one in visited(SHAPE) if one.predictor.method in ("VotedPerceptron", "M5P")
    }
    assert wrappers <= {"MultiClassClassifier", "ClassificationViaRegression", "LogitBoost"}


def test_can_be_narrowed():
    only = {"predictor": ["J48", "SMO"], "reduction": ["pca"], "meta": ["none", "Vote"], "sampling": []}
    pipelines = visited(SHAPE, 100, only=only, exclude=["Puk", "wavelet"])
    assert {part.method for one in pipelines for part in one.predictors} == {"J48", "SMO"}
    assert {(one.reduction.method, one.sampling) for one in pipelines} == {("pca", None)}
    assert not methods(pipelines) & {"Puk", "wavelet", "Bagging"}


@pytest.mark.parametrize("states", [0, 9])
def test_costs_are_finite_and_grow_with_the_rows(states):
    shape = replace(SHAPE, states=states)
    for pipeline in visited(shape, 200):
        tiny, small, large = (
            estimate(pipeline, replace(shape, rows=rows)).fold(10) for rows in (1, 1000, 10**6)
        )
        assert 0 < tiny <= small < large < float("inf")


def test_a_huge_table_is_cut_to_a_model_that_can_be_served():
    shape, forest = replace(SHAPE, rows=10**7, states=0), CATALOGUE.read({"predictor": "RandomForest"})
    rows = affordable_rows(forest, shape, 1e9)
    assert 2000 < rows < 50_000
    assert estimate(forest, replace(shape, rows=rows)).servable
    assert affordable_rows(forest, SHAPE, 40) == SHAPE.rows
