"""Every component of the catalogue, on the real WEKA."""

import json
import subprocess
import sys
from random import Random

import numpy as np
import pytest

from adaptsense.domain.settings.search import SearchSettings
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.commands import Writer, command_line
from adaptsense.models.pipelines.cost import estimate
from adaptsense.models.pipelines.entries import dynamics
from adaptsense.models.pipelines.entries.preprocessing import SUBSET_EVALUATORS
from adaptsense.models.pipelines.given import read_given
from adaptsense.models.pipelines.space import Space
from adaptsense.support.packing import pack, unpack
from tests.models.weka.tables import error, sample

CATALOGUE = Catalogue()
PAPER = SearchSettings(space="paper")
FOR_WEKA = [component for component in CATALOGUE if component not in dynamics.ENTRIES]
CASES = [
    (component.name, target)
    for component in FOR_WEKA
    for target in ("nominal" if "nominal" in component.targets else "binary", "numeric")
    if target in component.targets and (component.kind != "optimiser" or target == "numeric")
]
# These are not expected to learn much of the test's target.
WEAK = {"ZeroR", "NaiveBayesMultinomial", "random-subset", "zero", "NormalizedPolyKernel", "VotedPerceptron"}


def around(name, target):
    """A pipeline that uses the component."""
    kind, numeric = CATALOGUE[name].kind, target == "numeric"
    base = {"predictor": {"method": "REPTree", "unpruned": True}}
    if kind in ("evaluator", "search"):
        single = name == "Ranker" or (kind == "evaluator" and name not in SUBSET_EVALUATORS)
        ranked = {"evaluator": "CorrelationAttributeEval", "search": {"method": "Ranker", "keep": 3}}
        slot, method = (
            ("reduction", "attribute-selection") if numeric else ("meta", "AttributeSelectedClassifier")
        )
        return base | {slot: {"method": method, **(ranked if single else {}), kind: name}}
    if kind in ("kernel", "optimiser"):
        part = {"method": name, "gamma": 1} if name == "RBFKernel" else name
        return {"predictor": {"method": "SMOreg" if numeric else "SMO", kind: part}}
    if name in ("Vote", "Stacking"):
        return base | {"meta": {"method": name, "others": ["IBk", "DecisionStump"]}}
    return base | {kind: {"method": "SGD", "loss": "squared"} if name == "SGD" and numeric else name}


@pytest.mark.parametrize(("name", "target"), CASES)
def test_fits_predicts_saves_and_loads(engine, name, target):
    table = sample(target, gaps=True, grades=CATALOGUE[name].categorical)
    fitted = engine.fit(CATALOGUE.read(around(name, target)), table)
    predicted = engine.predict(unpack(pack({"y": fitted.arrays}))["y"], table.x)
    guess = (
        1 - np.bincount(table.y.astype(int)).max() / len(table) if table.states else np.abs(table.y).mean()
    )
    assert name in WEAK or error(table, predicted) < 0.85 * guess

    wild = np.repeat([[-9999.0], [1e308], [-np.inf], [np.nan]], table.x.shape[1], axis=1)
    answers = engine.predict(fitted.arrays, wild)
    assert np.isfinite(answers).all()
    assert not table.states or np.allclose(answers.sum(axis=1), 1)
    assert np.array_equal(engine.predict(fitted.arrays, table.x[::-1])[::-1], predicted)
    assert np.array_equal(engine.predict(fitted.arrays, table.x[7:8])[0], predicted[7])


@pytest.mark.parametrize("target", ["binary", "nominal", "numeric"])
def test_sampled_pipelines_fit_and_load(engine, target):
    table, rng = sample(target, 50, gaps=True, grades=target == "nominal"), Random(target)
    space = Space(CATALOGUE, table.shape, PAPER)
    drawn = [space.draw(rng) for _ in range(40)]
    quick = [pipeline for pipeline in drawn if estimate(pipeline, table.shape).fold(50) < 0.05]
    assert len(quick) > 20
    for pipeline in quick:
        arrays = engine.fit(pipeline, table).arrays
        predicted = engine.predict(arrays, table.x[:10])
        assert np.isfinite(predicted).all(), pipeline
        assert np.array_equal(engine.predict(arrays, table.x[9:10])[0], predicted[9]), pipeline


ASK_WEKA = """
import json, sys
from jpype import JClass
from adaptsense.models.weka.jvm import Weka
weka, (lists, lines, classes) = Weka(256, sys.argv[1], [], []), json.load(sys.stdin)
refused = []
for words in lists + [list(map(str, JClass("weka.core.Utils").splitOptions(line))) for line in lines]:
    try:
        weka.make(words)
    except Exception as error:
        refused.append([words, str(error)])
traits = {}
for name in classes:
    made, capability = JClass(name)(), JClass("weka.core.Capabilities$Capability")
    traits[name] = [str(one.name()) for one in capability.values() if made.getCapabilities().handles(one)]
    for kind in ("WeightedInstancesHandler", "Randomizable"):
        traits[name] += [kind] * isinstance(made, JClass("weka.core." + kind))
    if hasattr(made, "getOptions"):
        traits[name].append(str(JClass("weka.core.Utils").joinOptions(made.getOptions())))
print(json.dumps([refused, traits]))
"""


@pytest.fixture(scope="module")
def weka_says(tmp_path_factory):
    """What WEKA refuses of 600 sampled configurations, and what it says of each class."""
    lists, lines, rng = [], [], Random(0)
    for target in ("binary", "nominal", "numeric"):
        space = Space(CATALOGUE, sample(target, gaps=True).shape, PAPER)
        for pipeline in (space.draw(rng) for _ in range(200)):
            lists.append(Writer(CATALOGUE, target == "numeric", 1).learner(pipeline))
            lines.append(command_line(CATALOGUE, pipeline, numeric=target == "numeric", seed=1))
    classes = [one.weka for one in FOR_WEKA if one.kind in ("predictor", "meta", "evaluator")]
    home = str(tmp_path_factory.mktemp("weka"))
    asked = subprocess.run(
        [sys.executable, "-c", ASK_WEKA, home],
        input=json.dumps([lists, lines, classes]),
        capture_output=True,
        text=True,
        env={"WEKA_HOME": home},
        check=True,
    )
    return json.loads(asked.stdout.splitlines()[-1])


def test_weka_parses_sampled_configurations(weka_says):
    assert weka_says[0] == []


def test_capabilities_are_wekas_own(weka_says):
    for name, traits in weka_says[1].items():
        component = CATALOGUE.find(name, "predictor", "meta", "evaluator")
        targets = {kind for kind in ("numeric", "binary", "nominal") if f"{kind.upper()}_CLASS" in traits}
        # SGD reports the targets of its default loss alone.
        assert component.targets == targets | ({"numeric"} if component.name == "SGD" else set()), name
        assert component.categorical == ("NOMINAL_ATTRIBUTES" in traits), name
        assert component.gaps == ("MISSING_VALUES" in traits), name
        if component.kind == "predictor":
            assert component.weighted == ("WeightedInstancesHandler" in traits), name
            assert component.random == ("Randomizable" in traits), name


def test_wekas_own_default_options_read_as_our_defaults(weka_says):
    for component in FOR_WEKA:
        if component.kind == "predictor":
            line = f"{component.weka} {weka_says[1][component.weka][-1]}"
            assert read_given(CATALOGUE, line).predictor.method == component.name
            if component.name != "SMOreg":  # WEKA prints its optimiser's variant the wrong way round
                assert read_given(CATALOGUE, line) == CATALOGUE.read({"predictor": component.name})
