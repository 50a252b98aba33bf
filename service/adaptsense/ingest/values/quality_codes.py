"""Quality codes of long data."""

import re
from collections.abc import Callable

import numpy as np

from adaptsense.core.data import Bools, Ints
from adaptsense.core.names import word_key
from adaptsense.core.problems import BadInput
from adaptsense.ingest.table import Parsing
from adaptsense.ingest.values.scan import Texts

_CONVENTIONS: dict[str, Callable[[int], bool]] = {
    "opc-ua": lambda code: 0 <= code < 2**30,  # the two highest of 32 bits are the severity
    "opc-da": lambda code: code & 0xC0 == 0xC0,
    "ip21": lambda code: code == 0,
    "aveva": lambda code: code in (0, 133),  # 133 marks the first value of a query
}
_CODE = re.compile(r"(-?\d{1,12})(?:[.,]0+)?|(0x[0-9a-f]{1,8})")
_GOOD = re.compile(r"(?:good|ok\b|true$|$)|.*\bstatusgood|.*\(0x0+\)$")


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
        if code and parsing.settings.quality:
            good.append(_CONVENTIONS[parsing.settings.quality](int(code[1]) if code[1] else int(code[2], 16)))
        else:
            good.append(bool(_GOOD.match(word_key(text))))
    return np.array(good, bool)[texts.codes]
