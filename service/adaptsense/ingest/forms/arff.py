"""WEKA's ARFF."""

import re

import arff

from adaptsense.core.problems import BadInput
from adaptsense.ingest.cells import text_of
from adaptsense.ingest.limits import (
    MAX_DOCUMENT_CELLS,
    MAX_LINE_CHARACTERS,
    enforce,
    enforce_name,
    enforce_shape,
)
from adaptsense.ingest.table import Reading, Table

_TYPE = re.compile(
    r"""^[ \t]*@attribute[ \t]+('[^'\n]*'|"[^"\n]*"|[^\s{]+)[ \t]+(?:numeric|real|integer|date)\b.*""",
    re.IGNORECASE | re.MULTILINE,
)


def open_arff(reading: Reading, text: str) -> Table:
    # Numbers and dates are declared as text, so that the usual cell rules read them.
    lines = _TYPE.sub(r"@attribute \1 string", re.sub(r"\r\n?", "\n", text)).replace("\t", " ").split("\n")
    enforce(max(map(len, lines)), MAX_LINE_CHARACTERS, "characters in one line", "Is it a table?")
    try:
        document = arff.load(lines, return_type=arff.DENSE_GEN)
        attributes = document["attributes"]
        enforce_shape(len(lines) - len(attributes), len(attributes), MAX_DOCUMENT_CELLS)
        rows = list(document["data"])
    except arff.ArffException as error:
        raise BadInput(f"The ARFF file cannot be read: {_describe(error)}") from None
    except (ValueError, IndexError, KeyError, TypeError):
        raise BadInput("The ARFF file cannot be read: an attribute or a row is malformed.") from None
    names = [enforce_name(text_of(name)) for name, _ in attributes]
    nominal = frozenset(text_of(name) for name, kind in attributes if isinstance(kind, list))
    return Table("ARFF", names, lambda: rows, nominal=nominal, decimal=".")


def _describe(error: arff.ArffException) -> str:
    """The library's message. It formats that with %, which the quoted data may hold too."""
    where = "a row of data" if error.line < 0 else f"line {error.line}"
    return text_of(error.message.replace("line %d", where))[:300]
