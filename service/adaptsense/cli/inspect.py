"""`adaptsense inspect`: how a file would be read."""

import json
from time import time_ns
from typing import Annotated, Any

import typer

from adaptsense.cli import reading

_SHOWN_REJECTIONS = 20


def inspect(
    file: reading.File,
    target: reading.Targets = None,
    time: reading.Time = None,
    ignore: reading.Ignore = None,
    missing: reading.Missing = None,
    limits: reading.Limits = None,
    task: reading.Task = None,
    assignments: reading.Set = None,
    lab: Annotated[bool, typer.Option("--lab", help="The file is the lab's, so it makes no rows.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every listed rejection.")] = False,
) -> None:
    """Show how each column of a file is read, what is missing or frozen, and what is rejected."""
    from adaptsense.domain.schema import Schema
    from adaptsense.tables.ingest import Clock, preview

    settings = reading.sensor_settings(
        targets=target,
        time=time,
        ignore=ignore,
        missing=missing,
        limits=limits,
        task=task,
        assignments=assignments,
        need_targets=False,
    )
    from adaptsense.library.inputs import file_bytes

    with file_bytes(file) as data:
        found = preview(
            data, settings, Schema(), expect="labels" if lab else "both", clock=Clock(time_ns() // 1000)
        )
    if as_json:
        print(json.dumps(found))
    else:
        _show(found)


def _show(found: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from adaptsense.library.inputs import place

    console = Console(markup=False, highlight=False, emoji=False)
    facts = [f"{found['rows']:,} rows"]
    facts += [f"{count:,} labels of {target}" for target, count in found["labels"].items()]
    facts += [f"{found['not_running']:,} rows not running"] if found["not_running"] else []
    facts += [f"{found['first_time']} to {found['last_time']}"] if found["first_time"] else []
    console.print(f"{found['form']}, {found['shape']}: {', '.join(facts)}")
    headers = (
        Column(title, overflow="fold") for title in ("Column", "Read as", "Missing", "Values", "Remarks")
    )
    table = Table(*headers, box=box.SIMPLE_HEAD)
    for column in found["columns"]:
        table.add_row(*(Text(_printable(cell)) for cell in _cells(column)))
    console.print(table)
    lines = [f"Check {entry['tag']!r}. {entry['reason']}" for entry in found["suspicious"]] + found["notes"]
    lines += [
        "{column!r} may name the {setting}. {reason} If so, set `{setting}`.".format(**each)
        for each in found["suggested"]
    ]
    for rejection in found["rejected"][:_SHOWN_REJECTIONS]:
        lines.append(f"Rejected {place(rejection['row'], rejection['column'])}{rejection['reason']}")
    if len(found["rejected"]) > _SHOWN_REJECTIONS:
        lines.append("More was rejected; --json lists it.")
    for line in lines:
        console.print(_printable(line))


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def _cells(column: dict[str, Any]) -> list[str]:
    values = (
        "{:.6g} to {:.6g}".format(*column["range"]) if column["range"] else ", ".join(column["samples"] or ())
    )
    remarks = [f"{count:,} of {text!r}" for text, count in column["bad"].items()]
    remarks += [f"frozen for {column['frozen']:,} rows"] if column["frozen"] else []
    remarks += [column["why"].partition(". ")[0]] if column["why"] else []
    return [
        column["name"],
        f"{column['kind'] or ''} {column['role']}".strip(),
        "" if column["missing"] is None else f"{column['missing']:,}",
        f"{values} {column['unit'] or ''}".strip(),
        "; ".join(remarks),
    ]
