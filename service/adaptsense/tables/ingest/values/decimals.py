"""Which decimal mark a table uses."""

from collections import Counter
from collections.abc import Sequence

from adaptsense.domain.problems import BadInput
from adaptsense.tables.ingest.table import Parsing, RawTable, Unusable
from adaptsense.tables.ingest.values.cells import EITHER_WAY, digits_of, is_grouped, mark_shown

_ENOUGH = 200
_PATIENCE = 20_000


def decimal_mark(parsing: Parsing, table: RawTable, columns: Sequence[int]) -> str | None:
    """The mark that these columns' numbers prove, if they have any. Raises BadInput rather than guess."""
    given = parsing.settings.decimal
    if table.decimal and (given in (None, table.decimal) or len(table.names) > 1):
        return table.decimal
    proofs: Counter[str] = Counter()
    doubts: Counter[str] = Counter()
    doubtful: dict[int, tuple[int, str]] = {}  # by column, its first such cell
    hundreds: set[int] = set()  # columns with numbers such as 987, beside which 1.234 looks like thousands
    largest = 0  # proofs such as 9.733.333.333, which a spreadsheet may have made of 9.733333333
    for line, row in enumerate(table.rows(), 1):
        if isinstance(row, Unusable):
            continue
        for column in columns:
            cell = row[column]
            if type(cell) is not str:
                continue
            if "." not in cell and "," not in cell:
                if len(cell) == 3 and cell.isdigit():
                    hundreds.add(column)
                continue
            digits = digits_of(cell.strip())
            if mark := mark_shown(digits):
                largest += is_grouped(digits) and len(digits) > 11
                proofs[mark] += 1
            elif EITHER_WAY.fullmatch(digits):
                doubts[digits[-4]] += 1
                doubtful.setdefault(column, (line, digits))
        if (proofs or doubts) and (proofs.total() >= _ENOUGH or doubts.total() >= _PATIENCE):
            break
    if given:
        return _checked(parsing, table, given, proofs, doubtful)
    if not proofs and not doubts:
        return None
    source = table.form + (table.separator or "")
    earlier = parsing.habits.decimal.get(source)
    shaky = 0 < largest == proofs.total() < doubts.total()
    for mark, count in () if shaky else proofs.most_common(1):
        # One mistyped cell among many does not turn every 1.234 into a thousand.
        if 50 * count >= doubts["," if mark == "." else "."]:
            if mark == "," or earlier:
                parsing.habits.decimal[source] = mark
            return mark
    mark = doubts.most_common(1)[0][0]
    suspects = [column for column in doubtful if column in hundreds]
    usual = not suspects and (mark == "," or not earlier) if table.separator == ";" else mark == "."
    if len(doubts) == 1 and not shaky and (mark == earlier or usual):
        return mark
    column = (suspects or list(doubtful))[0]
    line, digits = doubtful[column]
    raise BadInput(
        f"{digits!r} may have a decimal mark or a thousands mark, and no other number settles it. "
        "Set `decimal` to '.' or ','.",
        row=line,
        column=table.names[column],
    )


def _checked(
    parsing: Parsing, table: RawTable, given: str, proofs: Counter[str], doubtful: dict[int, tuple[int, str]]
) -> str:
    """The setting decides only what the table leaves open: it may have been made for another source."""
    other = "," if given == "." else "."
    if proofs[other] > proofs[given]:
        parsing.note(f"The numbers have the decimal mark {other!r}, so the setting `decimal` was not used.")
        return other
    for column, (line, digits) in doubtful.items() if not proofs else ():
        if other not in digits:
            continue
        if given == "," and (
            table.form.startswith("JSON") or (table.separator == "," and len(table.names) > 1)
        ):
            raise BadInput(
                f"By the setting `decimal`, {digits!r} is in the thousands, but such tables have decimal "
                "points. Send it with ?decimal=. or change the setting.",
                row=line,
                column=table.names[column],
            )
        parsing.note(f"By the setting `decimal`, {digits!r} was read as {digits.replace(other, '')}.")
        break
    return given
