"""Parquet files. Importing this takes a while."""

from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from adaptsense.client.frames import prepared, sends_index
from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.formats.frames import open_frame
from adaptsense.tables.ingest.limits import MAX_BODY_BYTES, enforce, enforce_shape, expansion_limit
from adaptsense.tables.ingest.table import Frame, Parsing, RawTable

_CURE = "Send it in several parts, or as CSV."


def open_parquet(parsing: Parsing, data: bytes) -> RawTable:
    settings = parsing.settings
    try:
        frame = _table(data).to_pandas()
        index = sends_index(frame, (settings.time, settings.id)) and not _only_counts(frame.index)
        frame, index_name, _ = prepared(frame, index=index, time=settings.time, id=settings.id)
    except BadInput:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise BadInput(f"The Parquet file cannot be read: {str(error)[:300]}") from None
    return replace(open_frame(parsing, Frame(frame, index_name)), form="Parquet")


def _only_counts(index: pd.Index) -> bool:
    """pandas saves the numbers that the rows had in some larger frame. They are no ids."""
    return index.name is None and index.dtype.kind in "iu"


def _table(data: bytes) -> pa.Table:
    """A few bytes may stand for millions of equal cells, so sizes are checked before anything is built."""
    file, limit = pq.ParquetFile(pa.BufferReader(data)), expansion_limit(len(data), MAX_BODY_BYTES)
    groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
    rows, fields = max(file.metadata.num_rows, sum(group.num_rows for group in groups)), file.schema_arrow
    enforce_shape(rows, len(fields))
    if nested := [field.name for field in fields if pa.types.is_nested(field.type)]:
        raise BadInput("The column holds lists or records. Flatten it, or leave it out.", column=nested[0])
    parts = (group.column(column) for group in groups for column in range(group.num_columns))
    cells = rows * sum(max(8, file.schema.column(column).length or 0) for column in range(len(fields)))
    unpacked = max(cells, sum(part.total_uncompressed_size for part in parts))
    enforce(unpacked, limit, "bytes once decompressed", _CURE)
    # As dictionaries, texts are not yet copied into each cell that has them.
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=fields.names)
    table, size = file.read(use_threads=False), 0
    for part in (part for column in table.columns for part in column.chunks):
        if pa.types.is_dictionary(part.type) and _is_text(part.type.value_type):
            size += pc.sum(pc.binary_length(part.dictionary).take(part.indices)).as_py() or 0
    enforce(size, limit, "bytes once decompressed", _CURE)
    return table


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
