"""When two spellings name the same column, or the same category."""

import re
import unicodedata
from functools import lru_cache

_WITH_UNIT = re.compile(r"(.*\S) ?[(\[]([^()\[\]]+)[)\]]")


@lru_cache(maxsize=8192)
def name_key(name: str) -> str:
    """What two spellings of one column name share: letter case, spaces and underscores do not matter."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def word_key(text: str) -> str:
    """What two spellings of one category or state share."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def split_unit(name: str) -> tuple[str, str | None]:
    """`Activity (%)` as its name and its unit."""
    match = _WITH_UNIT.fullmatch(name) if name.endswith((")", "]")) else None
    return (match[1], match[2]) if match else (name, None)


def listing(names: list[str]) -> str:
    """The first few names, for a message."""
    return ", ".join(repr(name[:60]) for name in names[:12]) + (", …" if len(names) > 12 else "") or "none"
