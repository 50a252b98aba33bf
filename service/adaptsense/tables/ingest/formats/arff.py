"""WEKA's ARFF."""

import re

import arff

from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.limits import (
    MAX_DOCUMENT_CELLS,
    MAX_LINE_CHARACTERS,
    enforce,
    enforce_name,
    enforce_shape,
)
from adaptsense.tables.ingest.table import Parsing, RawTable, Row
from adaptsense.tables.ingest.values.cells import text_of

_WORD = r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s{},]++)"""
_ATTRIBUTE = re.compile(
    rf"@attribute {_WORD} ?(?:\{{ ?{_WORD}.*\}}.*|(?:numeric|real|integer|string|date)\b.*)", re.IGNORECASE
)


def open_arff(parsing: Parsing, text: str) -> RawTable:
    """The library gets every attribute as a string.

    So the usual cell rules apply, dates work, and its pattern for nominal types, which takes exponential
    time on a malformed one, is never tried.
    """
    enforce_shape(text.count("\n"), 0)
    lines = [line.strip().replace("\t", " ") for line in text.split("\n")]
    enforce(max(map(len, lines)), MAX_LINE_CHARACTERS, "characters in one line", "Is it a table?")
    names: list[str] = []
    firsts: dict[int, str] = {}  # of each nominal attribute, the value that a sparse row leaves out
    for number, line in enumerate(lines):
        if line[:10].lower() == "@attribute":
            match = _ATTRIBUTE.fullmatch(" ".join(line.split()))
            if not match:
                raise BadInput(f"Line {number + 1} is no numeric, nominal, string or date attribute of ARFF.")
            if match[2]:
                firsts[len(names)] = _unquoted(match[2])
            lines[number] = f"@attribute a{len(names)} string"
            names.append(enforce_name(_unquoted(match[1])))
    enforce_shape(len(lines) - len(names), len(names), MAX_DOCUMENT_CELLS)
    rows: list[Row]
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
    return RawTable("ARFF", names, lambda: rows, nominal=frozenset(names[i] for i in firsts), decimal=".")


def _unquoted(word: str) -> str:
    return text_of(re.sub(r"\\(.)", r"\1", word[1:-1]) if word[0] in "'\"" else word)


def _describe(error: arff.ArffException) -> str:
    """The library's message. It formats that with %, which the quoted data may hold too."""
    where = "a row of data" if error.line < 0 else f"line {error.line}"
    return text_of(error.message.replace("line %d", where)[:300])
