"""What can be told from the text of a user's query, in any dialect."""

import re

_QUOTES_AND_COMMENTS = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_LIMIT = re.compile(r"\b(?:limit|top|fetch\s+(?:first|next))\s*\(?\s*(\d+)\b(?!\s*(?:,|percent\b))", re.I)
SINCE = re.compile(r"(?<![:\w\\]):since\b(?!:)")


def _bare(query: str) -> str:
    """With spaces in place of quoted text and comments, so that every word keeps its position."""
    return _QUOTES_AND_COMMENTS.sub(lambda match: " " * len(match[0]), query)


def _outer_limit(query: str) -> re.Match[str] | None:
    """A subquery's limit may be part of its meaning, as in looking up a latest value."""
    bare = _bare(query)
    for match in _LIMIT.finditer(bare):
        if bare.count("(", 0, match.start()) == bare.count(")", 0, match.start()):
            return match
    return None


def limit_of(query: str) -> int | None:
    match = _outer_limit(query)
    return int(match[1]) if match else None


def with_limit(query: str, limit: int | None) -> str:
    """With another number in the limit that it has."""
    if limit is None or not (match := _outer_limit(query)):
        return query
    return f"{query[: match.start(1)]}{limit}{query[match.end(1) :]}"


def has_order(query: str) -> bool:
    return bool(re.search(r"\border\s+by\b", _bare(query), re.I))


def uses_since(query: str) -> bool:
    return bool(SINCE.search(_bare(query)))


def allows_for_null(query: str) -> bool:
    """Whether it has any of the words with which a query can treat a null `:since` apart."""
    return bool(re.search(r"null|coalesce|nvl|greatest|\bcase\b", _bare(query), re.I))
