"""Formulas and `running`: understood, or refused by name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from adaptsense.domain.problems import BadInput
from adaptsense.tables.view.compatibility import misfits
from tests.tables.ingest.tables import load, tags

TABLE = """a,b,Feed (t/h),FI-101,101,pump_on,mode,Oil and gas
4,2,6,1,9,true,Auto,1
9,0,4,2,1,false,Manual,0
,3,7,3,9,true,Full Auto (local),1
1,1,,4,9,,,1"""


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a / b", [2, None, None, 1]),
        ("-a ^ 2 + 2 * B", [-12, -81, None, 1]),
        ("`Feed (t/h)` - 'FI-101' * \"101\"", [-3, 2, -20, None]),
        ("max(a, b, 3) + SQRT(a) % 2", [4, 10, None, 4]),
        ("log(b - 1) / 1 + round(pi, 2)", [3.14, None, pytest.approx(3.8331, abs=1e-4), None]),
        ("a > 3 or b > 2", [1, 1, 1, 0]),
        ("a > 3 and b < 3", [1, 1, 0, 0]),
        ("1 < b <= 2", [1, 0, 0, 0]),
        ("a if pump_on else clip(b, 5, 6)", [4, 5, None, None]),
        ("where(mode == 'manual', 1, 2)", [2, 1, 2, None]),
        ("mode not in (Auto, Cascade)", [0, 1, 1, None]),
        ("9 ** 9 ** 9", [None] * 4),
        ("twice + 1", [9, 19, None, 3]),
    ],
)
def test_a_formula_is_calculated(formula, expected):
    upload = load(TABLE, formulas={"f": formula, "twice": "2 * a"})
    assert (tags(upload)["f"], misfits(upload.view, timed=False)) == (expected, [])


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("a > 3 and pump_on", [1, 0, 1, 0]),
        ("mode = Auto or Manual", [1, 1, 0, 1]),
        ("mode in (auto, manual)", [1, 1, 0, 1]),
        ("mode = Full Auto (local)", [0, 0, 1, 1]),
        ("not (mode = Manual) and (feed (T/H) > 6.5 or FI-101 = 1)", [1, 0, 1, 1]),
        ("101 >= 5 and Oil and gas != 0", [1, 0, 1, 1]),
        ("pump_on = true", [1, 0, 1, 1]),
        ("a / b > 1.5", [1, 1, 1, 0]),
    ],
)
def test_running_is_understood(condition, expected):
    assert load(TABLE, running=condition, ignore=["mode"]).seen.running.tolist() == expected


@pytest.mark.parametrize(
    ("condition", "named"),
    [
        ("a > 5 and pomp", "'pomp' is no tag"),
        ("mode = Auto or Cascade", "'Cascade' is no tag"),
        ("mode > 5", "'mode' holds categories"),
        ("mode", "'mode' holds categories"),
        ("a = high", "'high' is no tag"),
        ("a > 5,5", "decimals with a point"),
    ],
)
def test_running_is_refused_by_name(condition, named):
    with pytest.raises(BadInput, match=named):
        load(TABLE, running=condition)


@pytest.mark.parametrize(
    "formula",
    [
        "a.__class__",
        "open('x')",
        "__import__('os')",
        "[a]",
        "a; b",
        "lambda: 1",
        "f + 1",
        "",
        "a (b)",
        "-" * 99 + "a",
        "min(a)",
        "a, b",
        "`a`(b)",
        "abs(*a)",
    ],
)
def test_a_formula_is_never_python(formula):
    with pytest.raises(ValidationError, match="'f'"):
        load(TABLE, formulas={"f": formula})


def test_a_formula_cannot_read_a_target():
    upload = load("a,y\n1,2", formulas={"leak": "y * 2"})
    assert "'y' is no tag" in misfits(upload.view, timed=False)[0][1]


PIECES = [
    "a",
    "b",
    "mode",
    "Auto",
    "1",
    "0.5",
    "and",
    "or",
    "not",
    "in",
    "if",
    "else",
    "max",
    "round",
    *"()+-*/^<=,'`%",
]


@given(st.lists(st.sampled_from(PIECES), max_size=9).map(" ".join))
def test_any_text_is_refused_or_gives_finite_numbers(text):
    for settings in ({"formulas": {"f": text}}, {"running": text}):
        try:
            cells = tags(load(TABLE, **settings)).get("f", [])
        except (ValidationError, BadInput):
            continue
        assert all(cell is None or abs(cell) < float("inf") for cell in cells)
