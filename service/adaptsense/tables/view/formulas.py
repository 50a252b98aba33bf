"""Formulas and conditions, calculated for many rows at once.

Truth is 1 or 0, and NaN where a missing reading leaves it open.
"""

import ast
import threading
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from simpleeval import SimpleEval

from adaptsense.domain.data import Floats, Tag
from adaptsense.domain.expressions import LOOKING_BACK, Expression
from adaptsense.domain.names import listing, name_key, word_key
from adaptsense.tables.view.memory import Memory

_CONSTANTS = {"true": 1.0, "false": 0.0, "pi": np.pi}


def _truth(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b))


def _not(a: Any) -> Any:
    return np.where(np.isnan(a), np.nan, np.equal(a, 0))


def _and(*parts: Any) -> Any:
    """One false part settles it, even where another is missing."""
    false = reduce(np.logical_or, (np.equal(part, 0) for part in parts))
    return np.where(false, 0.0, np.where(reduce(np.logical_or, map(np.isnan, parts)), np.nan, 1.0))


_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: lambda a, b: np.where(np.equal(b, 0), np.nan, np.divide(a, b)),
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Not: _not,
    ast.Eq: _truth(np.equal),
    ast.NotEq: _truth(np.not_equal),
    ast.Lt: _truth(np.less),
    ast.LtE: _truth(np.less_equal),
    ast.Gt: _truth(np.greater),
    ast.GtE: _truth(np.greater_equal),
}
_SAME_IN_NUMPY = ("abs", "sqrt", "exp", "log", "log10", "log2", "sin", "cos", "tan", "asin", "acos", "atan")
_FUNCTIONS = {
    **{name: getattr(np, name) for name in (*_SAME_IN_NUMPY, "tanh", "floor", "ceil", "sign", "pow", "clip")},
    "ln": np.log,
    "min": lambda *parts: reduce(np.minimum, parts),
    "max": lambda *parts: reduce(np.maximum, parts),
    "mean": lambda *parts: sum(parts) / len(parts),
    "round": lambda a, digits=0: np.rint(a * np.power(10.0, digits)) / np.power(10.0, digits),
    "where": lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test, a, b)),
    "and": _and,
    "or": lambda *parts: _not(_and(*map(_not, parts))),
}


class Formula:
    """An expression whose words were looked up among the tags. Safe to use from several threads."""

    def __init__(self, expression: Expression, tags: Mapping[str, Tag]) -> None:
        """`tags` goes by the keys of all their names. A word that cannot be used is missing in every row."""
        self.inputs: set[str] = set()  # keys of the tags' own names
        self.problems: list[str] = []
        self.reach = 0  # at least as many rows as it looks back
        self.totals_lot = False  # whether it looks back to the lot's start
        self._words, self._tags = expression.words, tags
        self._tree = self._bound(expression.tree)
        self._evaluator = SimpleEval(_OPERATORS, dict(_FUNCTIONS))
        self._turn = threading.Lock()

    def __call__(self, columns: Mapping[str, Floats], rows: int, memory: Memory | None = None) -> Floats:
        """`columns` has each of the inputs. What is no finite number, such as 1 / 0, is missing."""
        with self._turn, np.errstate(all="ignore"):
            self._evaluator.names = columns
            if self.looks_back:
                self._evaluator.functions |= {
                    name: _looking_back(memory, name, rows) for name in LOOKING_BACK
                }
            result = np.broadcast_to(self._evaluator.eval("", self._tree), rows).astype(float)
            self._evaluator.names = {}
        result[np.isinf(result)] = np.nan
        return result

    @property
    def looks_back(self) -> bool:
        return bool(self.reach or self.totals_lot)

    def _word(self, node: ast.expr) -> str | None:
        return self._words[int(node.id[1:])] if isinstance(node, ast.Name) else None

    def _tag(self, node: ast.expr) -> Tag | None:
        return self._tags.get(name_key(self._word(node) or ""))

    def _bound(self, node: ast.expr) -> ast.expr:
        """With tags' keys for names, and calls for what Python would decide once for all rows."""
        match node:
            case ast.Name():
                return self._number(node)
            case ast.BinOp(left, operator, right):
                return ast.BinOp(self._bound(left), operator, self._bound(right))
            case ast.UnaryOp(sign, operand):
                return ast.UnaryOp(sign, self._bound(operand))
            case ast.BoolOp(ast.And(), parts):
                return _call("and", *map(self._bound, parts))
            case ast.BoolOp(_, parts):
                return _call("or", *map(self._bound, self._alternatives(parts)))
            case ast.IfExp(test, body, otherwise):
                return _call("where", *map(self._bound, (test, body, otherwise)))
            case ast.Call(ast.Name(name), arguments):
                if name in LOOKING_BACK:
                    self.reach += sum(int(ast.literal_eval(rows)) for rows in arguments[1:])
                    self.totals_lot |= len(arguments) == 1
                return _call(name, *map(self._bound, arguments))
            case ast.Compare(first, signs, others):
                return _call("and", *map(self._comparison, (first, *others), signs, others))
        return node

    def _number(self, node: ast.Name) -> ast.expr:
        tag, word = self._tag(node), self._word(node) or ""
        if tag is None and word.lower() in _CONSTANTS:
            return ast.Constant(_CONSTANTS[word.lower()])
        if tag is None:
            names = listing(list(dict.fromkeys(tag.name for tag in self._tags.values())))
            self.problems.append(f"{word!r} is no tag with readings; there are {names}")
        elif tag.categorical:
            self.problems.append(f"{tag.name!r} holds categories, so it can only be compared by = or !=")
        else:
            return self._input(tag)
        return ast.Constant(np.nan)

    def _input(self, tag: Tag) -> ast.expr:
        self.inputs.add(name_key(tag.name))
        return ast.Name(name_key(tag.name))

    def _comparison(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> ast.expr:
        for one, other in ((left, right), (right, left)) if isinstance(sign, ast.Eq | ast.NotEq) else ():
            tag = self._tag(one)
            if tag and tag.categorical and (code := self._code(tag, other)) is not None:
                return ast.Compare(self._input(tag), [sign], [ast.Constant(code)])
        return ast.Compare(self._bound(left), [sign], [self._bound(right)])

    def _code(self, tag: Tag, node: ast.expr) -> float | None:
        """The code of the category that a word or number names; -1 if the tag has not had it yet."""
        word = f"{node.value:.15g}" if isinstance(node, ast.Constant) else self._word(node)  # type: ignore[str-bytes-safe]
        if word is None:
            return None
        known, key = [word_key(category) for category in tag.categories or ()], word_key(word)
        spellings = (spelling for spelling in (key, key.removesuffix(".0")) if spelling in known)
        return next((float(known.index(spelling)) for spelling in spellings), -1.0)

    def _alternatives(self, parts: list[ast.expr]) -> list[ast.expr]:
        """Reads `mode = Auto or Manual` as meant, if Manual is a category of `mode` and no tag."""
        parts = list(parts)
        for place in range(1, len(parts)):
            before, part = parts[place - 1], parts[place]
            if isinstance(before, ast.Compare) and isinstance(before.ops[0], ast.Eq) and not self._tag(part):
                tag = self._tag(before.left)
                if tag and tag.categorical and self._code(tag, part) not in (None, -1):
                    parts[place] = ast.Compare(before.left, [ast.Eq()], [part])
        return parts


def _looking_back(memory: Memory | None, name: str, rows: int) -> Callable[..., Any]:
    def call(values: Any, *counts: float) -> Any:
        values = np.broadcast_to(values, rows).astype(float)
        values[np.isinf(values)] = np.nan
        return getattr(memory, name)(values, *map(int, counts)) if memory else np.nan

    return call


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), list(arguments), [])
