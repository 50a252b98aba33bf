"""How a table would be read, for people to check before they rely on it."""

from dataclasses import asdict, replace

import numpy as np

from adaptsense.domain.data import Floats, Ints, Json, Tag, Values
from adaptsense.domain.lots import LotTag
from adaptsense.domain.names import name_key
from adaptsense.domain.outputs import present
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.reading import FileOptions, ReadingSettings
from adaptsense.domain.times import iso
from adaptsense.domain.upload import LabResults, Upload
from adaptsense.tables.ingest.columns.kinds import LAB_RESULT
from adaptsense.tables.ingest.earlier import Earlier
from adaptsense.tables.ingest.formats import open_table
from adaptsense.tables.ingest.reader import NO_TARGETS, read_table
from adaptsense.tables.ingest.suggestions import suggested_columns
from adaptsense.tables.ingest.table import NO_EARLIER, NO_OPTIONS, Clock, Expect, Frame, Parsing
from adaptsense.tables.view.compatibility import misfits
from adaptsense.tables.view.labels import are_sentinels
from adaptsense.tables.view.rows import View

_SAMPLES = 5
_FROZEN_ROWS = 30
_ALIKE = 0.98
_ALIKE_ROWS = 10
_BLANK_COLUMN: Json = dict.fromkeys(
    (
        "name",
        "role",
        "kind",
        "unit",
        "count",
        "missing",
        "bad",
        "frozen",
        "range",
        "quartiles",
        "samples",
        "why",
    )
)


def preview(
    data: bytes | Frame,
    settings: ReadingSettings | None,
    schema: Schema,
    *,
    expect: Expect,
    content_type: str | None = None,
    clock: Clock | None = None,
    options: FileOptions = NO_OPTIONS,
    earlier: Earlier = NO_EARLIER,
) -> Json:
    """What `read` makes of a table, as JSON; docs/data.md lists the fields. Raises what `read` raises.

    Without settings or targets, every usable column is shown as a tag.
    """
    parsing = Parsing(data, settings or NO_TARGETS, schema, expect, clock, None, options, earlier)
    table = open_table(parsing, content_type)
    parsing, upload = read_table(parsing, table)
    view = View(parsing.settings, upload.schema.columns)
    upload = _as_seen(upload, view)
    rows, targets = upload.rows, parsing.settings.targets if expect != "rows" else []
    order = np.arange(len(rows)) if rows.times is None else np.argsort(rows.times, kind="stable")
    seen = view.rows(rows.as_rows()[order])[order.argsort()]
    read = [place for place, tag in enumerate(view.tags) if not isinstance(tag, LotTag)]
    tags = [(place, view.tags[place]) for place in read] if len(rows) else []
    columns = [
        *({"name": name, "role": role} for name, role in parsing.roles.items()),
        *(_target(upload, target) for target in targets),
        *(_tag(tag, seen.x[order, place]) for place, tag in tags),
        *({"name": name, "role": "left out", "why": why} for name, why in parsing.left_out.items()),
    ]
    places = {name_key(name): place for place, name in enumerate(table.names)}
    columns.sort(key=lambda column: places.get(name_key(column["name"]), len(places)))
    times = rows.times if len(rows) else next((found.times for found in upload.results.values()), None)
    absent = [f"The table has no results for {name!r}." for name in targets if name not in upload.results]
    return {
        "form": table.form,
        "shape": "long" if table.events or "value" in parsing.roles.values() else "wide",
        "separator": table.separator,
        "sheets": list(table.sheets),
        "rows": len(rows),
        "not_running": int((~seen.running).sum()),
        "labels": {target: int(present(found.values).sum()) for target, found in upload.results.items()},
        "first_time": None if times is None else iso(int(times.min())),
        "last_time": None if times is None else iso(int(times.max())),
        "columns": [
            _BLANK_COLUMN | column | {"bad": upload.bad_cells.get(column["name"], {})} for column in columns
        ],
        "suspicious": _suspicious(
            parsing, upload, tuple(view.tags[place] for place in read), seen.x[:, read]
        ),
        "suggested": list(suggested_columns([view.tags[place] for place in read], seen.x[:, read][order])),
        "rejected": [asdict(rejection) for rejection in upload.rejected],
        "notes": [*upload.notes, *absent],
    }


def _as_seen(upload: Upload, view: View) -> Upload:
    """With the targets' results alone, and without their sentinels."""
    results = {}
    for target in filter(upload.results.__contains__, view.settings.targets):
        found = upload.results[target]
        real = ~are_sentinels(view.settings, found.values)
        at, times = (None if part is None else part[real] for part in (found.at, found.times))
        if real.any():
            results[target] = LabResults(found.values[real], found.lines[real], at, None, times)
    problems = [
        f"`{setting}` cannot be used: {why}." for setting, why in misfits(view, timed=upload.schema.timed)
    ]
    return replace(upload, results=results, notes=[*upload.notes, *(problems if len(upload.rows) else ())])


def _summary(values: Values) -> Json:
    given = values[present(values)]
    summary = {"count": len(given), "samples": list(dict.fromkeys(given[:1000].tolist()))[:_SAMPLES]}
    if given.dtype == object or not len(given):
        return summary
    quartiles = 2 * np.quantile(given / 2, [0.25, 0.5, 0.75])  # halved, so that no difference overflows
    return summary | {"range": [float(given.min()), float(given.max())], "quartiles": quartiles.tolist()}


def _tag(tag: Tag, values: Floats) -> Json:
    given = values[~np.isnan(values)]
    column = {"name": tag.name, "role": "tag", "unit": tag.unit, "missing": len(values) - len(given)}
    if tag.categories is not None:
        return (
            column | {"kind": "categorical"} | _summary(np.array(tag.categories, object)[given.astype(int)])
        )
    changes = np.flatnonzero(given[1:] != given[:-1])
    longest = int(np.diff(changes, prepend=-1, append=len(given) - 1).max())
    frozen = longest >= _FROZEN_ROWS or longest == len(given) > _SAMPLES
    return column | {"kind": "numeric", "frozen": longest if frozen else None} | _summary(given)


def _target(upload: Upload, target: str) -> Json:
    numeric, found = upload.schema.numeric.get(target), upload.results.get(target)
    return {
        "name": target,
        "role": "target",
        "kind": None if numeric is None else "numeric" if numeric else "categorical",
        "unit": upload.schema.units.get(target),
    } | _summary(np.empty(0) if found is None else found.values)


def _suspicious(parsing: Parsing, upload: Upload, tags: tuple[Tag, ...], x: Floats) -> list[Json]:
    found: list[Json] = [
        {"tag": name, "target": None, "reason": f"It is left out: {LAB_RESULT}."}
        for name, why in parsing.left_out.items()
        if why.startswith(LAB_RESULT)
    ]
    for target, results in upload.results.items():
        at = _rows_of(results, upload.rows.times)
        usable = (at >= 0) & present(results.values)
        y, at = results.values[usable], at[usable]
        for place, tag in enumerate(tags if len(at) else ()):
            if likeness := _likeness(x[at, place], y):
                reason = f"It {likeness}. If it comes from the lab too, add it to `ignore`."
                found.append({"tag": tag.name, "target": target, "reason": reason})
    return found


def _rows_of(results: LabResults, times: Ints | None) -> Ints:
    if results.at is not None:
        return results.at
    if results.times is None or times is None or not len(times):
        return np.full(len(results), -1)
    order = np.argsort(times)
    latest = np.searchsorted(times[order], results.times, side="right") - 1
    return np.where(latest < 0, -1, order[latest])


def _likeness(x: Floats, y: Values) -> str | None:
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    levels, x_ranks = np.unique(x, return_inverse=True)
    states, y_ranks = np.unique(y, return_inverse=True)
    if len(x) < _ALIKE_ROWS or len(levels) < 2 or len(states) < 2:
        return None
    if y.dtype == object:
        pairs = len(np.unique(x_ranks * len(states) + y_ranks))
        return "tells the state on every labelled row" if pairs == len(levels) <= len(x) / 4 else None
    correlation = np.corrcoef(x_ranks, y_ranks)[0, 1]
    return (
        f"follows the target with a rank correlation of {correlation:.3f}"
        if abs(correlation) >= _ALIKE
        else None
    )
