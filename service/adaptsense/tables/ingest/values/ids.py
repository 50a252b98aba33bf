"""Row ids."""

import re

import numpy as np

from adaptsense.domain.data import Ints
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.limits import MAX_NAME_CHARACTERS
from adaptsense.tables.ingest.table import Parsing
from adaptsense.tables.ingest.values.scan import Scan

_WHOLE = re.compile(r"^(-?\d+)[.,]00?$")  # a whole number that went through a float; 7.000 may be thousands


def tidy_id(text: str) -> str:
    return _WHOLE.sub(r"\1", text)


def read_ids(
    parsing: Parsing, scan: Scan, column: int | None, *, needed: bool
) -> tuple[Ints | None, list[str]]:
    """Each row's index into the distinct ids, or None if there are none. Rows that get -1 are rejected."""
    texts = None if column is None else scan.texts(column)
    if texts is None or not any(texts.distinct):
        if needed and len(scan.lines):
            raise BadInput(f"The column {parsing.settings.id!r} is empty, and there is no sample time.")
        return None, []
    places: dict[str, int] = {}
    merged = [places.setdefault(tidy_id(text), len(places)) for text in texts.distinct]
    ids, codes = list(places), np.array(merged, np.int64)[texts.codes]
    unusable = [code for code, text in enumerate(ids) if not 0 < len(text) <= MAX_NAME_CHARACTERS]
    if not unusable:
        return codes, ids
    rejected = np.isin(codes, unusable)
    reason = f"The id must have 1 to {MAX_NAME_CHARACTERS} characters."
    parsing.reject(scan.lines[rejected], parsing.settings.id, reason)
    return np.where(rejected, -1, codes), ids
