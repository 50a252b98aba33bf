"""The quality codes of readings."""

import re
from collections.abc import Callable

import numpy as np

from adaptsense.domain.data import Bools, Ints
from adaptsense.domain.names import word_key
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.table import Parsing
from adaptsense.tables.ingest.values.cells import Cell, Kind, parse
from adaptsense.tables.ingest.values.scan import Column, Texts


def is_good_in_opc_ua(code: int) -> bool:
    return 0 <= code < 2**30  # the two highest of 32 bits are the severity


_CONVENTIONS: dict[str, Callable[[int], bool]] = {
    "opc-ua": is_good_in_opc_ua,
    "opc-da": lambda code: code & 0xC0 == 0xC0,
    "ip21": lambda code: code in (0, 4),  # 4 is good, and modified by hand
    "aveva": lambda code: code in (0, 133),  # 133 marks the first value of a query
}
_CODE = re.compile(r"(-?\d{1,12})(?:[.,]0+)?|(0x[0-9a-f]{1,8})")
_GOOD = re.compile(r"(?:good|ok\b|(?:true|valid|gut|normal)$|$)|.*\bstatusgood|.*\(0x0+\)$")

_BAD = re.compile(
    r"bad|uncertain|questionable|doubtful|suspect|invalid|error|stale|fault|comm\b|schlecht|unsicher|false$"
)


def is_good(text: str) -> bool:
    return bool(_GOOD.match(word_key(text)))


def is_bad(text: str) -> bool:
    """Whether a word surely is a quality that is not good, even in a column that might hold other things."""
    return bool(_BAD.match(word_key(text))) or parse(text).kind is Kind.FAULT


def is_code(text: str) -> bool:
    return bool(_CODE.fullmatch(word_key(text)))


def good_quality(parsing: Parsing, texts: Texts, column: str, lines: Ints) -> Bools:
    """Which rows have a good or no quality. Raises BadInput for numeric codes of an undeclared convention."""
    good = []
    for place, text in enumerate(texts.distinct):
        code = _CODE.fullmatch(word_key(text))
        if code and parsing.settings.quality is None:
            raise BadInput(
                f"The quality code {text} is good in some systems and bad in others. Set `quality` to "
                "opc-ua, ip21 or aveva (where 0 is good), or to opc-da (where 192 is good).",
                row=int(lines[np.argmax(texts.codes == place)]),
                column=column,
            )
        if code and code[1] == "192" and parsing.settings.quality != "opc-da":
            parsing.note("The quality code 192 is OPC DA's, where 0 is bad. Should `quality` be opc-da?")
        if code and parsing.settings.quality:
            good.append(_CONVENTIONS[parsing.settings.quality](int(code[1]) if code[1] else int(code[2], 16)))
        else:
            good.append(is_good(text))
    return np.array(good, bool)[texts.codes]


def without_bad(column: Column, bad: Bools) -> Column:
    return column.overruled(bad, "bad quality", Cell(Kind.FAULT))
