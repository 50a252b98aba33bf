"""Which decimal mark a table uses."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from adaptsense.core.problems import BadInput
from adaptsense.ingest.cells import EITHER_WAY, digits_of, mark_shown
from adaptsense.ingest.table import Reading, Table, Unusable

_ENOUGH = 200
_PATIENCE = 20_000


def decimal_mark(reading: Reading, table: Table, columns: Sequence[int]) -> str:
    """The mark that the numbers in these columns prove. Raises BadInput where a guess could misread them."""
    given = reading.settings.decimal or table.decimal
    if given:
        return given
    proofs: Counter[str] = Counter()
    doubts: Counter[str] = Counter()
    doubtful: dict[int, tuple[int, str]] = {}  # by column, its first such cell
    hundreds: set[int] = set()  # columns with numbers such as 987, beside which 1.234 looks like thousands
    for line, row in enumerate(table.rows(), 1):
        for column in () if isinstance(row, Unusable) else columns:
            cell = row[column]  # type: ignore[index]
            if type(cell) is not str:
                continue
            if "." not in cell and "," not in cell:
                if len(cell) == 3 and cell.isdigit():
                    hundreds.add(column)
                continue
            digits = digits_of(cell.strip())
            if mark := mark_shown(digits):
                proofs[mark] += 1
            elif EITHER_WAY.fullmatch(digits):
                doubts[digits[-4]] += 1
                doubtful.setdefault(column, (line, digits))
        if (proofs or doubts) and (proofs.total() >= _ENOUGH or doubts.total() >= _PATIENCE):
            break
    if not proofs and not doubts:
        return "."
    for mark, count in proofs.most_common(1):
        # One mistyped cell among many does not turn every 1.234 into a thousand.
        if 50 * count >= doubts["," if mark == "." else "."]:
            if mark == "," or reading.recall("decimal", table.form + (table.separator or "")):
                reading.remember("decimal", table.form + (table.separator or ""), mark)
            return mark
    mark = doubts.most_common(1)[0][0]
    if len(doubts) == 1 and mark == reading.recall("decimal", table.form + (table.separator or "")):
        return mark
    if len(doubts) == 1 and mark == "." and table.separator != ";":
        return mark
    suspects = [column for column in doubtful if column in hundreds]
    if len(doubts) == 1 and table.separator == ";" and not suspects:
        if mark == "," or not reading.recall("decimal", table.form + ";"):
            return mark
    (column,) = islice(suspects or doubtful, 1)
    line, digits = doubtful[column]
    raise BadInput(
        f"{digits!r} may have a decimal mark or a thousands mark, and no other number settles it. "
        "Set `decimal` to '.' or ','.",
        row=line,
        column=table.names[column],
    )
