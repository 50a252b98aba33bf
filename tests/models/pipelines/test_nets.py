"""Petri nets, their exports, and the similarity of pipelines."""

import json
from dataclasses import replace
from random import Random
from xml.etree import ElementTree

import pytest

from adaptsense.domain.settings.search import SearchSettings
from adaptsense.models.pipelines import export, recipes
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.net import Net, Transition
from adaptsense.models.pipelines.space import Space
from adaptsense.models.pipelines.table import Shape

CATALOGUE = Catalogue()
STEPS = {"missing": "em", "outliers": "interquartile-range", "transformation": "wavelet", "reduction": "pca"}
VOTE = STEPS | {
    "sampling": "periodic",
    "predictor": "J48",
    "meta": {"method": "Vote", "others": ["IBk", "J48"]},
}


def recipe(pipeline):
    return json.loads(
        json.dumps(recipes.describe(CATALOGUE, CATALOGUE.read(pipeline), numeric=False, seed=0))
    )


def test_members_are_parallel_branches():
    net = Net.read(recipe(VOTE)["net"])
    by_method = {one.method: one.id for one in net.transitions}
    assert sum(source == by_method["split"] for source, _ in net.arcs) == 3
    assert sum(target == by_method["Vote"] for _, target in net.arcs) == 3
    assert len({net.depths()[one.id] for one in net.transitions if one.slot == "predictor"}) == 1


def test_every_sampled_pipeline_has_a_transition_for_each_method():
    space, rng = Space(CATALOGUE, Shape(100, 5, 0, 3, True), SearchSettings()), Random(0)
    for pipeline in (space.draw(rng) for _ in range(200)):
        methods = [one.method for one in Net.of(pipeline).transitions if one.slot != "split"]
        assert sorted(methods) == sorted(pipeline.summary.translate(str.maketrans("→(),", "    ")).split())


@pytest.mark.parametrize(
    ("arcs", "message"),
    [
        ("i>a a>p p>b b>p b>o", "cycle"),
        ("i>a a>o i>b b>p", "on a path"),
        ("i>p p>a a>o", "join a place"),
        ("i>a a>p a>q p>b q>c b>o c>o", "not well handled"),
        ("i>a i>b a>p b>q p>c q>c c>o", "not well handled"),
    ],
)
def test_other_nets_are_refused(arcs, message):
    pairs = tuple(tuple(arc.split(">")) for arc in arcs.split())
    nodes = {node for pair in pairs for node in pair}
    transitions = tuple(Transition(node, "predictor", node, {}) for node in nodes & set("abc"))
    with pytest.raises(ValueError, match=message):
        Net(tuple(nodes - set("abc")), transitions, pairs).check()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pipeline", [{"predictor": "J48"}, {"predictor": "J48", "meta": "Bagging"}, VOTE])
def test_pm4py_reads_the_pnml_and_finds_it_sound(pipeline, tmp_path):
    import pm4py

    stored = recipe(pipeline)
    (tmp_path / "net.pnml").write_text(recipes.pnml(stored), encoding="utf-8")
    net, initial, final = pm4py.read_pnml(str(tmp_path / "net.pnml"))
    assert sorted(one.label for one in net.transitions) == sorted(
        one["method"] for one in stored["net"]["transitions"]
    )
    assert pm4py.check_is_workflow_net(net)
    assert pm4py.check_soundness(net, initial, final)[0]


def test_text_stays_text_and_boxes_do_not_overlap():
    net, name = Net.read(recipe(VOTE)["net"]), '<script>"&'
    net = replace(net, transitions=(replace(net.transitions[0], method=name), *net.transitions[1:]))
    for document in (export.svg(net), export.pnml(net)):
        assert "<script" not in document
        assert name in ElementTree.fromstring(document).itertext()
    root = ElementTree.fromstring(export.svg(net))
    boxes = [
        [float(box.get(key)) for key in ("x", "y", "width", "height")] for box in root.iterfind(".//{*}rect")
    ]
    assert len(boxes) == len(net.transitions)
    for at, (x, y, width, height) in enumerate(boxes):
        assert 0 <= x <= float(root.get("width")) - width and 0 <= y <= float(root.get("height")) - height
        assert all(x >= a + w or a >= x + width or y >= b + h or b >= y + height for a, b, w, h in boxes[:at])


def test_similarity_weighs_slots_by_method_alone():
    tree, tuned = recipe({"predictor": "J48"}), recipe({"predictor": {"method": "J48", "leaf": 9}})
    bagged = recipe({"predictor": "IBk", "meta": "Bagging", "missing": "mean"})
    assert recipes.similarity_matrix([tree, tuned, bagged])[0] == [1, 1, 4 / 8.5]
    assert recipes.similarity(tree, recipe(VOTE)) == 0
    reordered = VOTE | {"predictor": "IBk", "meta": {"method": "Stacking", "others": ["J48", "J48"]}}
    assert recipes.similarity(recipe(VOTE), recipe(reordered)) == 7 / 8.5
