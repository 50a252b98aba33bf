"""A DataFrame, read as its CSV file would be, but without writing and parsing its numbers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from adaptsense.domain.data import Values, rows_at_once
from adaptsense.tables.ingest.formats.grid import open_grid
from adaptsense.tables.ingest.limits import enforce_shape
from adaptsense.tables.ingest.table import Frame, Parsing, RawTable, Row


def open_frame(parsing: Parsing, source: Frame) -> RawTable:
    frame, index_name = source
    names = [*([] if index_name is None else [index_name]), *map(str, frame.columns)]
    enforce_shape(len(frame), len(names))
    texts = {
        column: _texts(frame.iloc[:, column])
        for column, kind in enumerate(frame.dtypes.tolist())
        if not (isinstance(kind, np.dtype) and (kind == np.float64 or kind.kind in "iu"))
    }
    # A comma may be a decimal mark. To settle that, the numbers are needed as they would be written too.
    commas = any("," in text for column in texts.values() for text in column)
    if commas:
        texts |= {c: _texts(frame.iloc[:, c]) for c in range(frame.shape[1]) if c not in texts}
    index, size = None if index_name is None else _texts(frame.index), rows_at_once(10 * len(names))

    def grid() -> Iterator[Row]:
        yield names
        for start in range(0, len(frame) if names else 0, size):
            part = slice(start, start + size)
            cells = (frame if len(frame) <= size else frame.iloc[part]).to_numpy(object, copy=True)
            for column, own in texts.items():
                cells[:, column] = own[part]
            if index is not None:
                cells = np.column_stack([index[part], cells])
            cells[cells[:, 0] != cells[:, 0], 0] = ""  # NaN. An empty row is told by its first cell
            yield from cells.tolist()

    kinds = [frame.index.dtype, *frame.dtypes.tolist()] if index_name else frame.dtypes.tolist()
    zone = next(filter(None, (getattr(getattr(kind, "tz", None), "key", None) for kind in kinds)), None)
    return replace(open_grid(parsing, "DataFrame", grid), decimal=None if commas else ".", zone=zone)


def _texts(column: Any) -> Values:
    """A Series or an Index as `to_csv` writes it, with truths as 1 and 0."""
    if column.dtype.kind == "b":
        column = column.astype("Int8")
    if getattr(column.dtype, "tz", None) or column.dtype == object:
        texts = np.array(list(map(str, column.array)), object)
    else:
        texts = column.astype(str).to_numpy(object, copy=True)
    texts[column.array.isna()] = ""
    return texts
