"""Text stays text, whichever separator a spreadsheet opens our CSV with."""

import csv
import io

import pytest

from adaptsense.server.queries.equations import equation_table
from adaptsense.server.queries.stored_data import Page

TEXTS = ["x;=3+3", "x; +3", "x\t=3+3", "x\n@SUM(1)", "x\r-3+A1", 'x;"=3+3"', "x;;=1;=2", "x,y;=3"]


def formulas(text):
    return [
        cell
        for separator in ",;\t"
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        for cell in row
        if cell.lstrip().startswith(("=", "+", "-", "@"))
    ]


@pytest.mark.parametrize("text", TEXTS)
def test_no_part_of_a_cell_or_header_is_a_formula(text):
    assert formulas(Page([{}], None, ["a", text], lambda _: [text, text]).csv()) == []
    whole = dict.fromkeys(("time_unit", "constant", "bias", "bias_gain"), 1)
    assert formulas(equation_table({text: whole | {"mae": {}, "terms": [{"tag": text}]}}).csv()) == []


def test_other_text_and_numbers_are_unchanged():
    cells = ["a;b", "a-b; c=d", "1,-2", -5.0]
    assert list(csv.reader(io.StringIO(Page([], None, cells, list).csv()))) == [list(map(str, cells))]


def test_the_exports(service):
    sensor = service.sensor()
    sensor.post("history", [{"id": "x;=3+3", "a;=1": "on;=2", "y": "b;+SUM(A1)"}])
    sensor.settle()
    sensor.predict([{"id": "z;@A1", "a;=1": "on;=2"}])
    for part in ("rows", "labels", "predictions"):
        text = service.http.get(f"{sensor.path}/{part}?format=csv").text
        assert ";'" in text and formulas(text) == []
