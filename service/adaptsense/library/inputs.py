"""What users hand to the library: settings as keywords, and tables as DataFrames or files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from time import time_ns
from typing import Any, TypeAlias, cast

import pandas as pd
from pydantic import ValidationError

from adaptsense.client.frames import as_pandas, names_its_rows, prepared, sends_index
from adaptsense.domain.names import name_key
from adaptsense.domain.problems import BadInput
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.reading import FileOptions, ReadingSettings
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.upload import Upload
from adaptsense.tables import ingest
from adaptsense.tables.ingest.limits import MAX_BODY_BYTES, enforce

Data: TypeAlias = "pd.DataFrame | pd.Series[Any] | str | PathLike[str]"
"""A DataFrame, of pandas or polars; a Series that is named after its column; or a file's path."""
_SHOWN_REJECTIONS = 5


def settings_of(fields: Mapping[str, Any]) -> SensorSettings:
    if isinstance(fields.get("targets"), str):
        fields = {**fields, "targets": [fields["targets"]]}
    with explained():
        return SensorSettings.model_validate(fields)


@contextmanager
def explained() -> Iterator[None]:
    """Invalid settings become a BadInput that names the first of them."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        where = ".".join(str(part) for part in first["loc"] if "[" not in str(part) and "-" not in str(part))
        raise BadInput(f"{where or 'settings'}: {problem.removeprefix('Value error, ')}") from None


def frame_of(data: Data) -> pd.DataFrame | None:
    """None for a path."""
    data = as_pandas(data)
    if isinstance(data, pd.Series):
        return data.to_frame()
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, str | PathLike):
        return None
    raise BadInput(f"expected a DataFrame or a file's path, not {type(data).__name__}")


def tables_of(data: "Data | Sequence[Data]") -> Sequence[Data]:
    if not isinstance(data, list | tuple):
        return [cast(Data, data)]
    if not data:
        raise BadInput("the list of tables is empty")
    return data


def names_rows(frame: pd.DataFrame, settings: ReadingSettings) -> bool:
    return names_its_rows(frame, (settings.time, settings.id))


def names_lots(frame: pd.DataFrame, settings: ReadingSettings) -> bool:
    """Whether it has results that go by their lot alone, which its index or a column names."""
    lot, keys = name_key(settings.lot or ""), [name_key(str(name)) for name in frame.columns]
    if not lot or names_rows(frame, settings) or not set(keys) & set(map(name_key, settings.targets)):
        return False
    if name_key(str(frame.index.name)) == lot:
        return frame.index.is_unique
    counted = frame.index.name is None and frame.index.dtype.kind in "iu"
    return counted and lot in keys and frame.iloc[:, keys.index(lot)].is_unique


def body_of(
    data: Data, settings: ReadingSettings, *, numbered: bool = False, results_only: bool = False
) -> tuple[bytes | ingest.Frame, FileOptions]:
    """With `numbered`, rows that no column names are known by their index, even if that only counts them."""
    if (frame := frame_of(data)) is None:
        return _content(Path(data)), FileOptions()
    index = sends_index(frame, (settings.time, settings.id)) or (numbered and not names_rows(frame, settings))
    if settings.lot and name_key(str(frame.index.name)) == name_key(settings.lot):
        frame, index = frame.reset_index(drop=frame.index.name in frame.columns), False
    elif results_only and names_lots(frame, settings):
        index = False
    try:
        frame, index_name, options = prepared(frame, index=index, time=settings.time, id=settings.id)
    except ValueError as error:
        raise BadInput(str(error)) from None
    return ingest.Frame(frame, index_name), FileOptions.model_validate(options)


def _content(path: Path) -> bytes:
    enforce(path.stat().st_size, MAX_BODY_BYTES, "bytes", "Use a shorter period, or fewer columns.")
    return path.read_bytes()


@contextmanager
def located(data: Data) -> Iterator[None]:
    """A BadInput from the block gets the file, row and column into its message."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{_source(data)}{place(error.row, error.column)}{error}") from None


@contextmanager
def file_bytes(path: Path) -> Iterator[bytes]:
    with located(path):
        yield _content(path)


def place(row: int | None, column: str | None) -> str:
    parts = ([f"row {row}"] if row else []) + ([f"column {column!r}"] if column else [])
    return f"{', '.join(parts)}: " if parts else ""


def _source(data: Data) -> str:
    return f"{data}: " if isinstance(data, str | PathLike) else ""


def read(
    data: Data,
    settings: ReadingSettings,
    after: Sequence[Upload] = (),
    *,
    expect: ingest.Expect = "both",
    numbered: bool = False,
) -> tuple[Upload, list[str]]:
    """The table, and sentences on what was left out, missing or rejected."""
    with located(data):
        body, options = body_of(data, settings, numbered=numbered, results_only=expect == "labels")
        earlier, schema = ingest.EarlierTables(after), after[-1].schema if after else Schema()
        clock = ingest.Clock(time_ns() // 1000, earlier.newest)
        upload = ingest.read(
            body, settings, schema, expect=expect, clock=clock, options=options, earlier=earlier
        )
    remarks = list(upload.notes)
    if bad := sum(count for counts in upload.bad_cells.values() for count in counts.values()):
        remarks.append(f"Cells that hold no usable value and count as missing: {bad:,}.")
    for rejection in upload.rejected[:_SHOWN_REJECTIONS]:
        remarks.append(f"Rejected {place(rejection.row, rejection.column)}{rejection.reason}")
    if len(upload.rejected) > _SHOWN_REJECTIONS:
        remarks.append("More was rejected; `adaptsense inspect` lists it.")
    return upload, [_source(data) + remark for remark in remarks]
