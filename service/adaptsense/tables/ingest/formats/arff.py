"""WEKA's ARFF."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import arff

from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.limits import (
    MAX_DOCUMENT_CELLS,
    MAX_LINE_CHARACTERS,
    enforce,
    enforce_name,
    enforce_shape,
)
from adaptsense.tables.ingest.table import Parsing, RawTable
from adaptsense.tables.ingest.values.cells import text_of

_WORD = r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s{},]++)"""
_ATTRIBUTE = re.compile(
    rf"@attribute {_WORD} ?(?:\{{ ?{_WORD}.*\}}.*|date (?!%){_WORD}.*"
    r"|(?:numeric|real|integer|string|date)\b.*)",
    re.IGNORECASE,
)
_TOKEN = re.compile(_WORD + r"|[{}]")
_CODE = re.compile(
    r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^%]|(?<=[^\s,])%)*+"""
)  # a line without its comment
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_FIELDS = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "EEEE": "%A", "E": "%a", "d": "%d"}
_FIELDS |= {"D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "z": "%Z", "%": "%%"}
_FIELDS |= {"Z": "%z", "X": "%z"}


def open_arff(parsing: Parsing, text: str) -> RawTable:
    """The library gets every attribute as a string.

    So the usual cell rules apply, dates work, and its pattern for nominal types, which takes exponential
    time on a malformed one, is never tried.
    """
    enforce_shape(text.count("\n"), 0)
    lines = [line.strip().replace("\t", " ") for line in text.split("\n")]
    enforce(max(map(len, lines)), MAX_LINE_CHARACTERS, "characters in one line", "Is it a table?")
    data = _tidy_header(lines)
    names: list[str] = []
    formats: dict[int, str] = {}  # of the date attributes that declare one
    firsts: dict[int, str] = {}  # of each nominal attribute, the value that a sparse row leaves out
    for number, line in enumerate(lines):
        if line[:10].lower() == "@attribute":
            match = _ATTRIBUTE.fullmatch(" ".join(line.split()))
            if not match:
                raise BadInput(f"Line {number + 1} is no numeric, nominal, string or date attribute of ARFF.")
            if match[2]:
                firsts[len(names)] = _unquoted(match[2])
            if match[3]:
                formats[len(names)] = _unquoted(match[3])
            lines[number] = f"@attribute a{len(names)} string"
            names.append(enforce_name(_unquoted(match[1])))
    enforce_shape(len(lines) - len(names), len(names), MAX_DOCUMENT_CELLS)
    lines[data:] = [_tidy_row(line, len(names)) for line in lines[data:]]
    rows: list[Any]
    try:
        if any(line.startswith("{") for line in lines):
            sparse = arff.load(lines, return_type=arff.LOD_GEN)["data"]
            rows = [[row.get(i, firsts.get(i, "0")) for i in range(len(names))] for row in sparse]
        else:
            rows = arff.load(lines)["data"]
    except arff.ArffException as error:
        raise BadInput(f"The ARFF file cannot be read: {_describe(error)}") from None
    except (ValueError, LookupError, TypeError):
        raise BadInput("The ARFF file cannot be read: a row is malformed.") from None
    for column, pattern in formats.items():
        directives = _JAVA_FIELD.sub(_directive, pattern)
        for row in rows:
            with suppress(ValueError, TypeError, re.error):  # the usual spellings of times are tried then
                row[column] = datetime.strptime(row[column], directives).isoformat()
    return RawTable("ARFF", names, lambda: rows, nominal=frozenset(names[i] for i in firsts), decimal=".")


def _tidy_header(lines: list[str]) -> int:
    """Puts each declaration on one line, as the library needs it. Returns where the data begins."""
    declaration: list[str] = []
    first = 0
    for number, line in enumerate(lines):
        code = _without_comment(line)
        if code.startswith("@"):
            lines[first] = " ".join(declaration) or lines[first]
            declaration, first = [], number
            if code.lower().startswith("@data"):
                lines[number] = "@data"
                return number + 1
        if declaration or code.startswith("@"):
            declaration.append(code)
            lines[number] = ""
    lines[first] = " ".join(declaration)
    return len(lines)


def _tidy_row(line: str, width: int) -> str:
    """For WEKA, commas are spaces like any others, and a comment may end a row."""
    if line.count(",") == width - 1 and "%" not in line and not line.endswith(","):
        return line
    line = _without_comment(line)
    if "{" in line:
        return re.sub(r"[, ]+\}$", "}", line.rstrip(", "))
    cells = [token[0] for token in _TOKEN.finditer(line)]
    return ",".join(cells) if len(cells) in (0, width) else line


def _without_comment(line: str) -> str:
    return _CODE.match(line)[0].strip() if "%" in line else line  # type: ignore[index]


def _directive(field: re.Match[str]) -> str:
    """A field of Java's date patterns as one of `strptime`."""
    if field[1] is not None:
        return field[1].replace("%", "%%")
    return _FIELDS.get(field[0]) or _FIELDS.get(field[0][0], field[0])


def _unquoted(word: str) -> str:
    return text_of(re.sub(r"\\(.)", r"\1", word[1:-1]) if word[0] in "'\"" else word)


def _describe(error: arff.ArffException) -> str:
    """The library's message. It formats that with %, which the quoted data may hold too."""
    where = "a row of data" if error.line < 0 else f"line {error.line}"
    return text_of(error.message.replace("line %d", where)[:300])
