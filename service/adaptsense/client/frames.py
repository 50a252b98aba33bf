"""DataFrames to the tables that the service reads, and its replies to DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

_KEYS = {"id", "time", "timestamp", "datetime", "date"}
_TIMES = ("time", "start", "received", "created")


def as_pandas(data: Any) -> Any:
    """A frame or series of polars, Arrow and the like as one of pandas. Anything else stays as it is."""
    data = data.collect() if hasattr(type(data), "collect") else data
    return data.to_pandas() if hasattr(type(data), "to_pandas") else data


def names_its_rows(frame: pd.DataFrame, keys: Iterable[str | None] = ()) -> bool:
    """Whether a column holds times or ids. `keys` are further names of such columns."""
    names = _KEYS | {key.lower() for key in keys if key}
    return any(str(name).lower() in names or kind.kind == "M" for name, kind in frame.dtypes.items())


def sends_index(frame: pd.DataFrame, keys: Iterable[str | None] = ()) -> bool:
    """An index that only counts rows says nothing if it starts at 0, or if a column names the rows."""
    index = frame.index
    if index.name is not None or index.dtype.kind not in "iu":
        return True
    return not (index.equals(pd.RangeIndex(len(index))) or names_its_rows(frame, keys))


def prepared(
    frame: pd.DataFrame, *, index: bool, time: str | None = None, id: str = "id"
) -> tuple[pd.DataFrame, str | None, dict[str, str]]:
    """The frame, its index's name as a column, and the options that it must be read with.

    With `index`, an index of times or durations becomes the time column, and any other the id column.
    """
    if frame.index.nlevels > 1 or frame.columns.nlevels > 1:
        raise ValueError("a MultiIndex is not supported; call reset_index(), or flatten the columns")
    options = {"decimal": ".", "encoding": "utf-8"}  # whatever the sensor's files are like
    if any(kind.kind in "mM" for kind in frame.dtypes.tolist()):
        frame = frame.copy(deep=False)
        for place in range(frame.shape[1]):
            if frame.dtypes.iloc[place].kind in "mM":
                frame.isetitem(place, _plain_times(pd.Index(frame.iloc[:, place])))
    if not index:
        return frame, None, options
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    timed = isinstance(frame.index, pd.DatetimeIndex)
    if not timed and (frame.index.dtype.kind in "mM" or frame.index.inferred_type in ("datetime", "date")):
        frame, timed = frame.set_axis(_plain_times(frame.index)), True
    if (name := (time or "time") if timed else id) in frame.columns:
        if not (frame[name] == frame.index).all():
            raise ValueError(f"the index and the column {name!r} both name the rows; drop one of them")
        frame = frame.drop(columns=name)
    return frame, name, options | ({"time": name, "day_order": "ymd"} if timed else {})


def _plain_times(times: pd.Index) -> pd.Index:
    """Durations as seconds, and moments of any type as a DatetimeIndex."""
    if times.dtype.kind == "m":
        return pd.TimedeltaIndex(times.astype("timedelta64[us]")).total_seconds()
    if times.dtype == object:
        return pd.to_datetime(times, utc=any(getattr(time, "tzinfo", None) for time in times))
    zone = getattr(getattr(times.dtype, "pyarrow_dtype", None), "tz", None)
    return pd.DatetimeIndex(times.astype(pd.DatetimeTZDtype("us", zone)) if zone else times)


def table_of(frame: pd.DataFrame, *, index: bool) -> tuple[bytes, dict[str, str]]:
    """The `prepared` frame as CSV, and its options."""
    frame, name, options = prepared(frame, index=index)
    frame = frame if name is None else frame.reset_index(names=name)
    flags = frame.select_dtypes(["bool", "boolean"]).columns
    return frame.astype(dict.fromkeys(flags, "Int8")).to_csv(index=False).encode(), options


def predictions_frame(predictions: Sequence[Mapping[str, Any]], index: Any = None) -> pd.DataFrame:
    """A row for each prediction. By default the index is their times or, without those, their ids."""
    rows = [_cells(prediction) for prediction in predictions]
    numbers = {name for each in predictions for name in each["values"] or ()}
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [row.get(name, np.nan) for row in rows]
        numeric = name.removesuffix(" low").removesuffix(" high") in numbers
        columns[name] = np.array(cells, float) if numeric else cells
    if index is None or len(index) != len(rows):  # as where a long table's lines have become rows
        times = pd.DatetimeIndex(
            pd.to_datetime([each["time"] for each in predictions], utc=True, format="ISO8601")
        )
        index = (
            pd.Index([each["id"] for each in predictions], name="id")
            if times.isna().all()
            else times.rename("time")
        )
    return pd.DataFrame(columns, index, copy=False)


def forecast_frame(reply: Mapping[str, Any]) -> pd.DataFrame:
    """On the coming times or, without those, on the number of rows ahead."""
    coming = reply["forecast"]
    frame = predictions_frame(
        coming, None if reply["from"] else pd.RangeIndex(1, len(coming) + 1, name="ahead")
    )
    frame.attrs["lot_end"] = reply["lot_end"]
    return frame


def _cells(prediction: Mapping[str, Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    values, qualities = prediction["values"], prediction["qualities"]
    for target, quality in qualities.items():
        if values is None:
            cells[target] = prediction["state"]
        else:
            low, high = (prediction["intervals"] or {}).get(target, (None, None))
            cells |= {target: values.get(target), f"{target} low": low, f"{target} high": high}
        if len(qualities) > 1:
            cells[f"{target} quality"] = quality
        if parts := (prediction.get("explanation") or {}).get(target):
            cells |= {f"{target} base": parts["base"], f"{target} bias": parts["bias"]}
            cells |= {f"{target} from {tag}": part for tag, part in parts["tags"].items()}
    others = {name: prediction[name] for name in ("state", "quality", "reasons", "strategy", "version")}
    others["reasons"] = "; ".join(others["reasons"])
    others |= {f"{target} off spec": chance for target, chance in off_specification(prediction).items()}
    # A target may itself be called `quality` or `state`, and then keeps its name.
    return cells | {f"prediction {name}" if name in cells else name: cell for name, cell in others.items()}


def off_specification(prediction: Mapping[str, Any]) -> dict[str, float]:
    """By target that has limits, the probability that it is low or high."""
    chances, targets = prediction["probabilities"] or {}, list(prediction["qualities"])
    if prediction["values"] is not None:
        return {target: min(round(own["low"] + own["high"], 4), 1.0) for target, own in chances.items()}
    joined = [(state.split("-"), chance) for state, chance in chances.get("state", {}).items()]
    if not joined or any(len(levels) != len(targets) for levels, _ in joined):
        return {}
    return {
        target: min(round(sum((chance for levels, chance in joined if levels[at] != "normal"), 0.0), 4), 1.0)
        for at, target in enumerate(targets)
        if all(levels[at] in ("low", "normal", "high") for levels, _ in joined)
    }


def records_frame(records: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows, lab results, versions and the like. A row's tags become columns."""
    frame = pd.DataFrame([{**record.get("tags", {}), **record} for record in records])
    frame = frame.drop(columns="tags", errors="ignore")
    times = [name for name in _TIMES if name in frame]
    return frame.assign(**{name: pd.to_datetime(frame[name], utc=True, format="ISO8601") for name in times})


def errors_frame(errors: Mapping[str, Any]) -> pd.DataFrame:
    """An errors document with a row for each strategy.

    With several targets, a figure's name has its target's.
    """
    rows = {}
    for name, lane in errors["strategies"].items():
        row = {"rows": lane["rows"], "error_rate": lane["error_rate"]}
        for figure in ("mae", "rmse", "bias", "r2", "coverage", "relative_error"):
            for target, value in (lane[figure] or {}).items():
                row[f"{figure} {target}" if len(lane["mae"]) > 1 else figure] = value
        rows[name] = (
            row
            | {f"gain over {other}": gain for other, gain in lane["gain"].items()}
            | {"rank": lane["rank"]}
        )
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("strategy").dropna(axis=1, how="all")
