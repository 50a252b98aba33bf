"""The options and steps that `inspect`, `backtest` and `search` share. Importing this is quick."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptsense.domain.problems import BadInput

if TYPE_CHECKING:
    from adaptsense.domain.settings.sensor import SensorSettings


def option(panel: str, text: str, *names: str, **options: Any) -> Any:
    """One that the help lists in that panel."""
    return typer.Option(*names, help=text, rich_help_panel=panel, **options)


def _option(flag: str, metavar: str, text: str) -> Any:
    return option("Reading the file", text, flag, metavar=metavar, show_default=False)


_FORMS = "CSV, xlsx, xls, Parquet, JSON, ARFF or line protocol; may be gzipped."
File = Annotated[Path, typer.Argument(metavar="FILE", help=_FORMS)]
Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help=f"{_FORMS} Several exports are joined by time.")
]
Targets = Annotated[list[str] | None, _option("--target", "COL", "A column to predict. Repeat for several.")]
Time = Annotated[str | None, _option("--time", "COL", "The time column, if it is not obvious.")]
Ignore = Annotated[list[str] | None, _option("--ignore", "COL", "A column to leave out.")]
Missing = Annotated[
    list[str] | None, _option("--missing", "VALUE", "A value that means no reading, like -9999.")
]
Limits = Annotated[
    list[str] | None, _option("--limits", "COL=LOW,HIGH", "A target's normal range. One end may be empty.")
]
Task = Annotated[
    str | None, _option("--task", "classify|regress", "By default, regress for numeric targets.")
]
Set = Annotated[
    list[str] | None, _option("--set", "KEY=VALUE", "Any sensor setting, such as zone=Europe/Berlin.")
]


def sensor_settings(
    *,
    targets: list[str] | None,
    time: str | None = None,
    ignore: list[str] | None = None,
    missing: list[str] | None = None,
    limits: list[str] | None = None,
    task: str | None = None,
    assignments: list[str] | None = None,
    extra: Mapping[str, Any] | None = None,
    need_targets: bool = True,
) -> "SensorSettings":
    """Validated settings. `extra` has dotted keys, and its None values are skipped; `--set` overrides all.

    Without `need_targets`, the settings may have no target, which only a preview accepts.
    """
    from adaptsense.library.inputs import settings_of

    given = {"targets": targets, "time": time, "ignore": ignore, "missing": missing, "task": task}
    fields: dict[str, Any] = {"limits": _limits(limits or [])}
    for key, value in (given | dict(extra or {})).items():
        if value is not None:
            _assign(fields, key, value)
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals:
            raise BadInput(f"--set takes KEY=VALUE, such as zone=Europe/Berlin, not {assignment!r}")
        _assign(fields, key.strip(), _value(key.strip(), text))
    if need_targets and not fields.get("targets"):
        raise BadInput(
            "name the column to predict with --target; `adaptsense inspect FILE` lists the columns"
        )
    if fields.get("targets"):
        return settings_of(fields)
    return settings_of(fields | {"targets": ["(none)"]}).model_copy(update={"targets": []})


def _limits(options: list[str]) -> dict[str, tuple[float | None, float | None]]:
    limits = {}
    for option in options:
        column, _, bounds = option.rpartition("=")
        try:
            low, high = (None if end.strip() in ("", "null") else float(end) for end in bounds.split(","))
        except ValueError:
            raise BadInput(
                f"--limits takes COL=LOW,HIGH, such as activity=0.25,0.58 or impurity=,5.8, not {option!r}"
            ) from None
        limits[column] = low, high
    return limits


def _value(key: str, text: str) -> Any:
    """JSON if it is JSON, else text. One name stands for a list of one."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = text
    if key in ("targets", "tags", "ignore", "categorical", "missing", "strategies", "critical", "retracted"):
        return value if value is None or isinstance(value, list) else [text]
    return (
        text
        if (
            key in ("time", "id", "lot", "grade", "sheet")
            or key.startswith(("aliases.", "formulas.", "sample_points."))
            or (key.startswith("analysers.") and key.endswith(".tag"))
        )
        and value is not None
        else value
    )


def _assign(fields: dict[str, Any], key: str, value: Any) -> None:
    by_column = key.startswith(
        ("limits.", "scale.", "plausible.", "units.", "declared.", "aliases.", "formulas.", "sample_points.")
    )  # names may hold dots
    *groups, last = key.split(".", 1 if by_column else 2 if key.startswith("signs.") else 8)
    if key.startswith("grade_limits.") and len(groups) > 1 and isinstance(value, list):
        groups = [groups[0], ".".join(groups[1:])]  # a grade such as 0.3, and then the target
    elif key.startswith("grade_limits."):
        groups, last = groups[:1], key.partition(".")[2]
    if key.startswith("analysers."):  # a target's name may hold dots too
        target, _, part = key.removeprefix("analysers.").rpartition(".")
        is_part = target and part in ("tag", "delay")
        *groups, last = ("analysers", target, part) if is_part else key.split(".", 1)
    for group in groups:
        fields = fields.setdefault(group, {})
        if not isinstance(fields, dict):
            raise BadInput(f"{key}: {group} is no group of settings")
    fields[last] = value


def tell(note: str) -> None:
    print(note, file=sys.stderr)


def default_targets(path: Path) -> list[str] | None:
    """An ARFF file's last attribute, which WEKA takes for the class. None for any other form."""
    from adaptsense.library.inputs import file_bytes
    from adaptsense.tables.ingest import arff_class

    with file_bytes(path) as data:
        name = arff_class(data)
    return None if name is None else [name]
