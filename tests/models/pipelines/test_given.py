"""Given pipelines: what is read, and what is refused."""

import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.search import SearchSettings
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.models.pipelines import check_settings
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.commands import command_line
from adaptsense.models.pipelines.given import read_given
from adaptsense.models.pipelines.parts import Pipeline
from adaptsense.models.pipelines.space import Space
from adaptsense.models.pipelines.table import Shape

CATALOGUE = Catalogue()
C, A = "weka.classifiers", "weka.attributeSelection"
RESULT = f"""
best classifier: {C}.meta.AdaBoostM1
arguments: [-P, 82, -I, 14, -Q, -S, 1, -W, {C}.functions.SMO, --, -C, 1.37, -N, 1, -M, -K, \
{C}.functions.supportVector.Puk -S 2.5 -O 0.3]
attribute search: {A}.GreedyStepwise
attribute search arguments: [-C, -B, -R]
attribute evaluation: {A}.CfsSubsetEval
attribute evaluation arguments: [-M]
metric: errorRate
estimated errorRate: 0.014
"""


def test_reads_auto_wekas_printed_result():
    pipeline = read_given(CATALOGUE, RESULT.replace("\n", "\r\n"))
    assert pipeline.summary == "attribute-selection → AdaBoostM1(SMO)"
    assert dict(pipeline.meta.values) == {"iterations": 14, "resample": True, "weight_percent": 82}
    assert pipeline.predictor.json() == {
        "method": "SMO",
        "complexity": 1.37,
        "scaling": "standardise",
        "calibrate": True,
        "kernel": {"method": "Puk", "omega": 0.3, "sigma": 2.5},
    }
    assert pipeline.reduction["search"]["backward"]
    assert pipeline.reduction["evaluator"]["missing_separate"]


def test_reads_auto_wekas_result_as_fields():
    members = ["-B", f"{C}.trees.J48 -M 5", "-B", f"{C}.trees.RandomForest -I 10 -K 0 -depth 0"]
    fields = {"classifier": f"{C}.meta.Vote", "arguments": ["-R", "PROD", *members], "attribute_search": None}
    pipeline = read_given(CATALOGUE, fields)
    assert pipeline.summary == "Vote(J48, RandomForest)"
    assert (pipeline.predictors[1]["trees"], pipeline.predictors[1]["depth"]) == (10, None)
    assert read_given(CATALOGUE, json.dumps(fields)) == pipeline


@pytest.mark.parametrize("states", [0, 2, 4])
def test_json_and_command_lines_read_back(states):
    space, rng = (
        Space(CATALOGUE, Shape(100, 5, 0, states, True), SearchSettings(space="paper")),
        Random(states),
    )
    for pipeline in (space.draw(rng) for _ in range(300)):
        assert read_given(CATALOGUE, json.dumps({"best": [{"pipeline": pipeline.json()}]})) == pipeline
        line = command_line(CATALOGUE, pipeline, numeric=not states, seed=3)
        again = read_given(CATALOGUE, line)
        assert again.predictors == pipeline.predictors
        assert command_line(CATALOGUE, again, numeric=not states, seed=3) == line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{C}.misc.SerializedClassifier -model x", "SerializedClassifier"),
        (f"{C}.meta.Bagging -W {C}.scripting.GroovyClassifier", "GroovyClassifier"),
        (f'{C}.meta.Vote -B "{C}.trees.J48" -B "java.lang.Runtime"', "Runtime"),
        (f'{C}.meta.Vote -B "{C}.trees.J48" -P model.bin', "no option '-P'"),
        (
            f'{C}.meta.Bagging -W {C}.functions.SMO -- -K "{C}.functions.supportVector.StringKernel"',
            "StringKernel",
        ),
        (f'{C}.functions.SMO -calibrator "{C}.misc.SerializedClassifier"', "SerializedClassifier"),
        (f'{C}.lazy.IBk -A "weka.core.neighboursearch.KDTree"', "KDTree"),
        (f"{C}.bayes.BayesNet -B network.xml", "no option '-B'"),
        (f"{C}.bayes.BayesNet -Q {C}.bayes.net.search.fixed.FromFile", "FromFile"),
        (f"{C}.bayes.BayesNet -- -E org.example.Estimator", "Estimator"),
        (f"{C}.functions.MultilayerPerceptron -G", "no option '-G'"),
        (f"{C}.meta.Bagging -W {C}.meta.Bagging", "as predictor"),
        (f"{C}.trees.RandomForest -S org.example.Seed", "whole number"),
        (f"{C}.trees.RandomForest -I", "needs a value"),
        (f"{C}.trees.RandomForest -I nan", "whole number from 1"),
        (f'{C}.trees.J48 "-M', "quotation"),
        (RESULT.replace("CfsSubsetEval", "PrincipalComponents"), "PrincipalComponents"),
        ('{"predictor": {"method": "J48", "leaves": 3}}', "no hyperparameter 'leaves'"),
        ('{"predictor": {"method": "J48", "leaf": true}}', "whole number"),
        ('{"predictor": "J48", "filter": "pca"}', "no slot 'filter'"),
        ('{"predictor": "pca"}', "as predictor"),
        ('{"predictor": ', "not valid JSON"),
        ("", "not in the catalogue"),
    ],
)
def test_refuses_what_the_catalogue_lacks(text, message):
    with pytest.raises(BadInput, match=message):
        read_given(CATALOGUE, text)


WORDS = st.sampled_from(
    [
        "predictor",
        "meta",
        "method",
        "others",
        "kernel",
        "Vote",
        "SMO",
        "classifier",
        "arguments",
        "best",
        "pipeline",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
)
OPTIONS = st.sampled_from(["-W", "-B", "-K", "-S", "--", "1", "Vote", "Bagging", "SMO", "Puk", '""', "'"])


@given(st.dictionaries(WORDS, JSON) | st.lists(OPTIONS).map(" ".join))
def test_anything_gives_a_pipeline_or_a_message(anything):
    try:
        assert isinstance(read_given(CATALOGUE, anything), Pipeline)
    except BadInput as error:
        assert str(error)


@pytest.mark.parametrize(
    ("task", "search", "message"),
    [
        ("regress", {"metric": "kappa"}, "not for numbers"),
        ("regress", {"start": {"predictor": "J48"}}, "J48 cannot predict numbers"),
        ("classify", {"start": {"predictor": "J48", "meta": "RandomCommittee"}}, "randomised"),
        ("classify", {"only": {"predictor": ["M5P"], "meta": ["none"]}}, "leave no pipeline"),
        (None, {"only": {"predictor": []}}, "leave no pipeline"),
        (None, {"only": {"meta": ["J48"]}}, "as meta"),
        (None, {"exclude": ["Forest"]}, "'Forest' is not in the catalogue"),
    ],
)
def test_settings_that_cannot_work_are_refused(task, search, message):
    with pytest.raises(BadInput, match=message):
        check_settings(SensorSettings(targets=["y"], task=task, search=search), None)
    check_settings(SensorSettings(targets=["y"], search={"metric": "kappa", "start": RESULT}), None)
