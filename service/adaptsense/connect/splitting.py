"""Part the rows of a refused table into those to send again and those at fault."""

from collections.abc import Callable
from typing import Any, NamedTuple

from adaptsense.client import Refused, Unavailable
from adaptsense.domain.names import TIMES, bare

Rows = list[dict[str, Any]]
_SAMPLES = 7
_RESENT_ROWS = 1000  # a larger rest is halved, or each further odd row would send all of it again


class Split(NamedTuple):
    again: list[Rows]  # in order, each as a table of its own
    at_fault: Rows


def split(
    rows: Rows, refusal: Refused | Unavailable, *, joined: bool, passes: Callable[[Rows], bool]
) -> Split:
    """`joined` says that the rows were read apart. `passes` asks the service whether it would take some."""
    if len(rows) == 1 or refusal.status == 409:  # a conflict is the key's, whose table may be stored
        return Split([], rows)
    if isinstance(refusal, Unavailable) or refusal.status == 413:
        return Split(_halves(rows), [])
    # A query's result may be refused for what its rows show together, such as two sample points.
    if refusal.row is None and not joined:
        return Split([], rows)
    odd = _like_the_named_row(rows, refusal)
    rest = [row for place, row in enumerate(rows) if place not in odd]
    if not any(passes([row]) for row in rest[:: len(rest) // _SAMPLES + 1] + rest[-1:]):
        return Split([], rows)  # it lacks a setting, such as `day_order`
    again = [rest] if odd and len(rest) <= _RESENT_ROWS else _halves(rest)
    return Split(again, [rows[place] for place in sorted(odd)])


def _like_the_named_row(rows: Rows, refusal: Refused) -> set[int]:
    """The places of the rows that have the cell at fault. The service counts from 1, without empty rows."""
    filled = [place for place, row in enumerate(rows) if any(cell not in (None, "") for cell in row.values())]
    if refusal.row is None or not 1 <= refusal.row <= len(filled):
        return set()
    named, column = filled[refusal.row - 1], refusal.column or ""
    if column not in rows[named]:
        return {named}
    return {named} | {place for place in filled if rows[place].get(column) == rows[named][column]}


def _halves(rows: Rows) -> list[Rows]:
    """Cut between two times if there are two, so that no row is predicted from a part of its readings."""
    middle = len(rows) // 2
    times = [name for name in rows[0] if bare(name) in TIMES]
    cuts = [at for at in range(1, len(rows)) if any(rows[at].get(t) != rows[at - 1].get(t) for t in times)]
    cut = min(cuts, key=lambda at: abs(at - middle), default=middle)
    return [half for half in (rows[:cut], rows[cut:]) if half]
