"""SQL that takes back changes on SQLite. Triggers write it into the `undo` table as the changes are made."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Column, Table


def triggers(table: Table) -> Iterator[str]:
    """Statements that create them, for one connection only."""
    name = table.name
    columns = ", ".join(f'"{column.name}"' for column in table.c)
    values = " || ', ' || ".join(f'quote(old."{column.name}")' for column in table.c)
    changes = " || ".join(
        f"""CASE WHEN old."{c.name}" IS new."{c.name}" THEN '' ELSE ', ' || {_equal("old", [c])} END"""
        for c in table.c
    )
    this = _equal("new", table.primary_key)
    notes = {
        "INSERT": f"'DELETE FROM {name} WHERE ' || {this}",
        "DELETE": f"'INSERT INTO {name} ({columns}) VALUES (' || {values} || ')'",
        "UPDATE": f"'UPDATE {name} SET ' || substr(changes, 3) || ' WHERE ' || {this} "
        f"FROM (SELECT {changes} AS changes) WHERE changes != ''",
    }
    for change, note in notes.items():
        yield (
            f"CREATE TEMP TRIGGER undo_{change}_{name} AFTER {change} ON main.{name} "
            f"BEGIN INSERT INTO undo (statement) SELECT {note}; END"
        )


def _equal(record: str, columns: Iterable[Column[object]]) -> str:
    """An expression that gives text such as `"sensor_id" = 1 AND "key" = 7`."""
    return " || ' AND ' || ".join(f"""'"{c.name}" = ' || quote({record}."{c.name}")""" for c in columns)
