"""The grammar of `formulas` and `running`. Text becomes a checked tree; it is never run as Python."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from adaptsense.domain.data import Tag
from adaptsense.domain.names import name_key

MAX_CHARACTERS = 500
MAX_DEPTH = 60
MAX_ROWS_BACK = 10_000
LOOKING_BACK = {"lag": (2, 2), "moving_mean": (2, 2), "total": (1, 2)}
"""The functions that read earlier rows. The second argument says how many."""
ARGUMENTS = {
    **dict.fromkeys(("abs", "sqrt", "exp", "log", "ln", "log10", "log2", "sin", "cos", "tan"), (1, 1)),
    **dict.fromkeys(("asin", "acos", "atan", "tanh", "floor", "ceil", "sign"), (1, 1)),
    **dict.fromkeys(("min", "max", "mean"), (2, 100)),
    "round": (1, 2),
    "pow": (2, 2),
    "clip": (3, 3),
    "where": (3, 3),
    **LOOKING_BACK,
}
"""The functions, with the least and the most arguments that each takes."""

_KEYWORDS = ("and", "or", "not", "in", "if", "else")
_SYMBOLS = {"=": "==", "<>": "!=", "^": "**"}
_TOKEN = re.compile(
    r"""\s*(?:\0(?P<known>\d+)\0
    |(?P<quoted>`[^`]*`|"[^"]*"|'[^']*')
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)(?!\w)
    |(?P<word>\w+)(?P<called>(?=\s*\())?
    |(?P<symbol><=|>=|==|!=|<>|\*\*|[-+*/%^<>=(),]))""",
    re.VERBOSE,
)
_NODES = (
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Constant, ast.Load),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Mod, ast.Pow, ast.UAdd, ast.USub, ast.Not, ast.And, ast.Or),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
_PLAIN_COMPARISON = re.compile(r"([^<>=!]+)(?:<=|>=|==|!=|<|>|=)[^<>=]+")
_QUOTING = "put a name with spaces or signs in quotes, as in `FI-101`"


@dataclass(frozen=True)
class Expression:
    """In `tree`, the name `_3` stands for `words[3]`: a tag, or a category that a tag is compared with."""

    tree: ast.expr
    words: tuple[str, ...]


def parse_formula(text: str) -> Expression:
    """Raises ValueError, with a message for the user."""
    return _parse(text.replace("\0", ""), [])


def parse_condition(text: str, tags: Sequence[Tag]) -> Expression:
    """Like a formula, but a tag that starts a comparison needs no quotes, and nor does its category."""
    text, key = text.replace("\0", ""), name_key(text)
    words: list[str] = []

    def marked(word: str) -> str:
        words.append(word)
        return f"\0{len(words) - 1}\0"

    for tag in sorted((tag for tag in tags if name_key(tag.name) in key), key=lambda tag: -len(tag.name)):

        def replaced(match: re.Match[str], tag: Tag = tag) -> str:
            start, equals, rest = match[1] + marked(tag.name), match[2], match[3]
            if not (tag.categorical and equals):
                return start + (equals or "") + (rest or "")
            word = rest.strip()
            while word.endswith(")") and word.count(")") > word.count("("):
                word = word[:-1].rstrip()
            return start + equals + marked(word.strip("'\"`")) + rest.strip()[len(word) :]

        name = r"[\s_]+".join(map(re.escape, name_key(tag.name).split()))
        text = re.sub(
            rf"""(?ix)((?:^|\sand\s|\sor\s|\bnot\s|\()\s*){name}\s*(?=[<>=!])
            (?:(==|!=|=)\s*("[^"]*"|'[^']*'|`[^`]*`|[^<>=,]+?(?=\sand\s|\sor\s|$)))?""",
            replaced,
            text,
        )
    return _parse(text, words)


def compared_names(condition: str) -> list[str]:
    """What stands left of each sign in plain comparisons joined by `and` or `or`; else nothing.

    Until the sensor's columns are known, that is all that can be said of `Feed rate (t/h) > 5`.
    """
    parts = re.findall(r"(?is)(.+?[<>=].+?)(?:\sand\s|\sor\s(?=.*[<>=])|\Z)", condition)
    matches = [_PLAIN_COMPARISON.fullmatch(part.strip()) for part in parts]
    return [match[1].strip().strip("'\"") for match in matches if match] if all(matches) else []


def _parse(text: str, words: list[str]) -> Expression:
    text, place, parts = text.strip(), 0, []
    while place < len(text):
        token = _TOKEN.match(text, place)
        if token is None:
            raise ValueError(f"{text[place:].strip()[:1]!r} has no meaning here; {_QUOTING}")
        parts.append(_translated(token, words))
        place = token.end()
    try:
        tree = _Lists().visit(ast.parse(" ".join(parts), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"it is no expression such as `a / b` or `a > 5 and b < 2`; {_QUOTING}") from None
    _check(tree, 1)
    return Expression(tree, tuple(words))


def _translated(token: re.Match[str], words: list[str]) -> str:
    """A token in Python's spelling. Users' names stay out of it."""
    if token["known"]:
        return f"_{token['known']}"
    if token["symbol"]:
        return _SYMBOLS.get(token["symbol"], token["symbol"])
    if token["number"]:
        return repr(min(float(token["number"]), 1e308))
    word = (token["word"] or "").lower()
    if word in _KEYWORDS:
        return word
    if token["called"] is not None:
        if word not in ARGUMENTS:
            raise ValueError(f"there is no function {token['word']!r}; there are {', '.join(ARGUMENTS)}")
        return word
    words.append(token["word"] or token["quoted"][1:-1])
    return f"_{len(words) - 1}"


class _Lists(ast.NodeTransformer):
    """Turns `a in (b, c)` into `a == b or a == c`."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if len(node.ops) > 1 or not isinstance(node.ops[0], ast.In | ast.NotIn):
            return node
        right = node.comparators[0]
        choices = right.elts if isinstance(right, ast.Tuple) else [right]
        if not choices or not isinstance(node.left, ast.Name):
            raise ValueError("`in` takes a tag and a list, as in `mode in (Auto, Cascade)`")
        either = ast.BoolOp(ast.Or(), [ast.Compare(node.left, [ast.Eq()], [each]) for each in choices])
        return either if isinstance(node.ops[0], ast.In) else ast.UnaryOp(ast.Not(), either)


def _is_count_of_rows(node: ast.expr) -> bool:
    count = getattr(node, "value", None)
    return isinstance(count, float) and count.is_integer() and 1 <= count <= MAX_ROWS_BACK


def _check(node: ast.AST, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep; split it into several formulas")
    if not isinstance(node, _NODES):
        raise ValueError(
            "it may hold only arithmetic, comparisons and functions; write decimals with a point"
        )
    if isinstance(node, ast.Call):
        name = getattr(node.func, "id", "")
        if name not in ARGUMENTS:
            raise ValueError(f"an operator is missing before a bracket; {_QUOTING}")
        least, most = ARGUMENTS[name]
        if not least <= len(node.args) <= most:
            raise ValueError(f"{name} cannot take {len(node.args)} arguments")
        if name in LOOKING_BACK and not all(map(_is_count_of_rows, node.args[1:])):
            raise ValueError(
                f"{name} takes a whole number of rows up to {MAX_ROWS_BACK:,}, as in {name}(a, 3)"
            )
    for child in ast.iter_child_nodes(node):
        _check(child, depth + 1)
