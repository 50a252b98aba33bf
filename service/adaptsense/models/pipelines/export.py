"""Petri nets as PNML and SVG. Both are built as XML trees, so all text is escaped."""

import json
from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from adaptsense.models.pipelines.net import SINK, SOURCE, Net, Transition

_PNML = "http://www.pnml.org/version-2009/grammar"
_CAPTIONS = {"missing": "missing values", "meta": "meta-predictor", "split": "", "bias": "bias update"}
_RADIUS, _HEIGHT, _ROW, _GAP, _LETTER, _MARGIN = 9, 46, 62, 20, 8, 6


def pnml(net: Net) -> str:
    """A place/transition net after ISO/IEC 15909-2, with one token in its source."""
    root = Element("pnml", xmlns=f"{_PNML}/pnml")
    body = SubElement(root, "net", id="pipeline", type=f"{_PNML}/ptnet")
    page = SubElement(body, "page", id="page")
    centres = _layout(net)[0]

    def node(kind: str, identifier: str, name: str) -> Element:
        element = SubElement(page, kind, id=identifier)
        SubElement(SubElement(element, "name"), "text").text = name
        x, y = centres[identifier]
        SubElement(SubElement(element, "graphics"), "position", x=f"{x:.0f}", y=f"{y:.0f}")
        return element

    for place in net.places:
        element = node("place", place, place)
        if place == SOURCE:
            SubElement(SubElement(element, "initialMarking"), "text").text = "1"
    for transition in net.transitions:
        element = node("transition", transition.id, transition.method)
        detail = SubElement(element, "toolspecific", tool="adaptsense", version="1")
        SubElement(detail, "slot").text = transition.slot
        SubElement(detail, "hyperparameters").text = json.dumps(transition.hyperparameters)
    for number, (source, target) in enumerate(net.arcs, 1):
        SubElement(page, "arc", id=f"a{number}", source=source, target=target)
    # Not in the standard, but where ProM and pm4py look for a workflow net's end.
    final = SubElement(SubElement(SubElement(body, "finalmarkings"), "marking"), "place", idref=SINK)
    SubElement(final, "text").text = "1"
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def svg(net: Net) -> str:
    """Left to right, in the surrounding text's colour, with hyperparameters as tooltips. No styles or ids."""
    centres, halves = _layout(net)
    width = centres[SINK][0] + _RADIUS + _MARGIN
    height = max(y for _, y in centres.values()) + _ROW / 2
    size = {"viewBox": f"0 0 {width:.0f} {height:.0f}", "width": f"{width:.0f}", "height": f"{height:.0f}"}
    font = {"font-family": "system-ui, sans-serif", "text-anchor": "middle", "fill": "currentColor"}
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", **size, **font})
    SubElement(root, "title").text = "Petri net: " + ", ".join(one.method for one in net.transitions)
    for source, target in net.arcs:
        (x1, y1), (x2, y2) = centres[source], centres[target]
        x1, x2 = x1 + halves[source], x2 - halves[target]
        curve = f"M{x1:g},{y1:g} C{x2 - 8:g},{y1:g} {x1 + 2:g},{y2:g} {x2 - 6:g},{y2:g}"
        SubElement(root, "path", d=curve, fill="none", stroke="currentColor")
        SubElement(root, "path", d=f"M{x2:g},{y2:g} l-6,-3 v6 z")
    for place in net.places:
        centre = {"cx": f"{centres[place][0]:g}", "cy": f"{centres[place][1]:g}"}
        SubElement(root, "circle", centre, r=str(_RADIUS), fill="none", stroke="currentColor")
        if place == SOURCE:
            SubElement(root, "circle", centre, r="3.5")
    for transition in net.transitions:
        _draw(SubElement(root, "g"), transition, *centres[transition.id], halves[transition.id])
    return tostring(root, "unicode")


def _draw(group: Element, transition: Transition, x: float, y: float, half: float) -> None:
    values = (f"{name}: {json.dumps(value)}" for name, value in transition.hyperparameters.items())
    SubElement(group, "title").text = "\n".join([transition.method, *values])
    box = {
        "x": f"{x - half:g}",
        "y": f"{y - _HEIGHT / 2:g}",
        "width": f"{2 * half:g}",
        "height": str(_HEIGHT),
    }
    shade = {"split": "1", "predictor": "0.14", "meta": "0.14"}.get(transition.slot, "0.05")
    SubElement(group, "rect", box | {"fill-opacity": shade}, rx="3", stroke="currentColor")
    if transition.slot != "split":
        small, large = {"font-size": "10", "fill-opacity": "0.75"}, {"font-size": "13", "font-weight": "600"}
        SubElement(group, "text", small, x=f"{x:g}", y=f"{y - 6:g}").text = _caption(transition)
        SubElement(group, "text", large, x=f"{x:g}", y=f"{y + 12:g}").text = transition.method


def _caption(transition: Transition) -> str:
    return _CAPTIONS.get(transition.slot, transition.slot)


def _layout(net: Net) -> tuple[dict[str, tuple[float, float]], dict[str, float]]:
    """Each node's centre, and half its width."""
    halves: dict[str, float] = dict.fromkeys(net.places, _RADIUS)
    for one in net.transitions:
        letters = max(len(one.method), 0.75 * len(_caption(one)))
        halves[one.id] = 3 if one.slot == "split" else round(_LETTER * letters / 2 + 12)
    columns, depths = defaultdict(list), net.depths()
    for node in halves:
        columns[depths[node]].append(node)
    rows = max(map(len, columns.values()))
    centres, left = {}, float(_MARGIN)
    for depth in sorted(columns):
        nodes = columns[depth]
        half = max(halves[node] for node in nodes)
        for row, node in enumerate(nodes):
            centres[node], halves[node] = (left + half, _ROW * (row + (rows - len(nodes) + 1) / 2)), half
        left += 2 * half + _GAP * (1 if len(nodes) == len(columns.get(depth + 1, nodes)) else 2)
    return centres, halves
