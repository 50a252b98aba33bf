"""The columns of a wide table that give the quality of other columns' cells."""

import re
from collections.abc import Callable, Sequence

from adaptsense.domain.names import name_key, split_unit
from adaptsense.tables.ingest.table import Parsing, Row
from adaptsense.tables.ingest.values.cells import text_of
from adaptsense.tables.ingest.values.quality_codes import is_bad, is_code, is_good
from adaptsense.tables.view.roles import mentioned

_WORD = r"(?:(?:opc ?)?quality(?: ?code)?|qual|qlevel|qc?|status(?: ?code)?|flag|good|valid|qualität|güte)"
_ANY = re.compile(rf"{_WORD}\b")
_ALONE = re.compile(rf"{_WORD}(?:\.\d+)?")  # pandas numbers repeated names
_NAMED = re.compile(rf"(.+?)[ .:/-]+[(\[]?{_WORD}[)\]]?|{_WORD}[ .:/-]+(?:of )?[(\[]?(.+?)[)\]]?|(.+)quality")
_VALUE = re.compile(r"[ .:/-]+[(\[]?(?:value|val|pv|wert)[)\]]?$")


def is_quality_name(key: str) -> bool:
    return bool(_ALONE.fullmatch(key))


def quality_columns(
    parsing: Parsing, names: Sequence[str], others: dict[str, int], head: Callable[[], Sequence[Row]]
) -> dict[int, int]:
    """By column of values, the column of its quality. Both the name and the cells must say so.

    So `pump status` with On and Off stays a tag, and so does `steam quality` with 0.97.
    """
    settings, keys = parsing.settings, [name_key(name) for name in names]
    if not _ANY.search("\n".join(keys)):
        return {}
    targets = set(map(name_key, settings.targets))
    taken = targets | {
        *map(
            name_key, (*(settings.tags or ()), *settings.ignore, *settings.categorical, *mentioned(settings))
        )
    }
    stems = {_VALUE.sub("", split_unit(key)[0]): column for key, column in others.items()} | others
    lab = {column for key, column in others.items() if key in targets}

    def holds_qualities(column: int) -> bool:
        texts, coded = (
            {text_of(row[column]) for row in head()} - {""},
            bool(re.search("qual|code|good$|valid$", keys[column])),
        )
        if all(map(is_code, texts)):  # none at all too
            return bool(settings.quality) or not texts or (coded and texts <= {"0", "192"}) or "192" in texts
        known = [is_good(text) or is_bad(text) for text in texts if coded or text not in ("true", "false")]
        return any(known) and (coded or 2 * sum(known) > len(texts))

    found, alone = dict[int, int](), list[int]()
    for column, key in enumerate(keys):
        if key in taken:
            continue
        if is_quality_name(key):
            alone += [column] if holds_qualities(column) else []
        elif (named := _NAMED.fullmatch(key)) and (own := stems.get(named[named.lastindex or 1])) is not None:
            found |= {own: column} if own in lab or holds_qualities(column) else {}
    if sum(map(is_quality_name, keys)) > 1:
        return {column - 1: column for column in alone if column - 1 in others.values()} | found
    # One for the whole row. Until targets are chosen, it may be the product's quality.
    if alone and targets and re.search("qual|code", keys[alone[0]]):
        return {column: alone[0] for column in others.values() if column not in (*alone, *lab)} | found
    return found
