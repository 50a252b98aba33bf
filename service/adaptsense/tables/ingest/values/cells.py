"""What one cell means. Every form and every size of table goes through these rules."""

import math
import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from adaptsense.domain.settings.reading import ReadingSettings


class Kind(Enum):
    NUMBER = auto()
    MEASURE = auto()  # a number with a unit beside it
    TRUTH = auto()  # 1 or 0 among numbers, a word among words
    BLANK = auto()
    FAULT = auto()  # a source's way to say that it has no reading
    VAGUE = auto()  # a fault among numbers, a word among words
    WITHDRAWN = auto()
    WORD = auto()


@dataclass(frozen=True)
class Cell:
    kind: Kind
    number: float = math.nan
    suffix: str = ""  # a number's qualifier, or a measure's unit
    sentinel: "Cell | None" = None  # where only the setting `missing` makes it a fault: what it is otherwise


def _words(text: str) -> frozenset[str]:
    return frozenset(word.strip() for word in text.split(","))


_BLANKS = _words(", nan, -nan, +nan, null, ?, nat, <na>, \\n, (null)")
_FAULTS = _words(
    """bad input, i/o timeout, calc failed, no data, pt created, comm fail, scan off, intf shut, over range,
    under range, not connect, not connected, arc off-line, bad total, out of serv, no sample, no result,
    unit down, bad output, scan timeout, no lab data, bad data, invalid data, bad quality, inp outrange,
    set to bad, calc off, calc overflow, doserverdown, tag not found, n/a, n.a., inf, -inf, +inf, infinity,
    -infinity, +infinity, ∞, -∞"""
)
_FAULT_FORMS = re.compile(
    r"\[-\d+\].*|[+-]?1[.,]#[a-z]+\d*|-?nan\(\w*\)|#[a-z/0_ ]+[!?]|#n/a|#nv|#+|err:\d+|bad_\w+|\[…\]"
)
_VAGUE = _words(
    """shutdown, bad, error, err, fail, failed, fault, configure, invalid, none, na, missing, unknown,
    offline, timeout, overflow, underflow, undefined, pending, bdl, nd, n.d., <lod, <loq, <dl, -, --, ---,
    –, —, ., *, ***, ???"""  # noqa: RUF001
)

_MARKERS = (2**31 - 1, 2**31, 2**32 - 1, 1e30, 9.96921e36, 9.969209968386869e36, 9.9e37, 9.91e37, 1e38)
_LONGEST_NUMBER = 400  # characters
_PLAIN = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([., '])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")
_DRESSED = re.compile(
    r"(<=|>=|[<>≤≥])? ?([+-]?[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][+-]?\d+)?)(?: ?([%°].*)| (\D.*))?"
)
_JOINED_FLAG = re.compile(r"\d+[.,]\d+[HL]")
_FLAGS = _words("H, L, HH, LL, A, J, E, *")
_UNIT = re.compile(r"[%°$€£][^\s\d]{0,3}|[^\W\d][\w/%°.·-]{0,11}")
_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff\ufeff\u200b]")
EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
"""Numbers such as 1,234, whose mark may be a decimal or a thousands mark."""


def text_of(cell: Any) -> str:
    """A cell of any type as tidy text that can be stored. A whole number has no decimals."""
    if isinstance(cell, str):
        if not (cell.isascii() and cell.isprintable()):
            cell = unicodedata.normalize("NFC", _UNPRINTABLE.sub("", cell))
        return " ".join(cell.split())
    if isinstance(cell, float):
        return (
            ""
            if math.isnan(cell)
            else str(int(cell))
            if cell.is_integer() and abs(cell) < 1e19
            else str(cell)
        )
    if isinstance(cell, bool):
        return str(cell).lower()
    return "" if cell is None else "[…]" if isinstance(cell, list | dict) else str(cell)


def is_marker(size: Any) -> Any:
    """Whether a number's size, or each in an array, is one by which programs write "no value".

    Those are the ends of their number types, and the fill values of netCDF and of instruments.
    """
    ends = ((size >= 3.4e38) & (size <= 3.41e38)) | (size >= 1.79e308)
    return ends | np.isin(size, _MARKERS)


def is_plain_number(text: str) -> bool:
    return len(text) <= _LONGEST_NUMBER and bool(_PLAIN.fullmatch(text))


def is_grouped(text: str) -> bool:
    """Whether it is a whole number with thousands marks, or reads like one."""
    grouped = _GROUPED.fullmatch(text)
    return bool(grouped and grouped[2] in ".," and not grouped[3])


def _number(digits: str, decimal: str) -> float | None:
    if _PLAIN.fullmatch(digits) and (decimal in digits or not EITHER_WAY.fullmatch(digits)):
        return float(digits.replace(",", "."))
    if grouped := _GROUPED.fullmatch(digits):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[4] or 0}")
    return None


def _undress(text: str) -> tuple[str, str, str] | None:
    """A number's qualifier, digits and what follows them."""
    if len(text) > _LONGEST_NUMBER:
        return None
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    if text[:1] == "(" and text[-1:] == ")":
        text = f"-{text[1:-1]}"
    elif text[-1:] == "-":
        text = f"-{text[:-1]}"
    if _JOINED_FLAG.fullmatch(text):
        text = f"{text[:-1]} {text[-1]}"
    elif text[:1] in ("$", "€", "£"):
        text = f"{text[1:]} {text[0]}"
    match = _DRESSED.fullmatch(text)
    return (match[1] or "", match[2], match[3] or match[4] or "") if match else None


def digits_of(text: str) -> str:
    """The number in a text as it is written, or nothing."""
    parts = _undress(text)
    return parts[1] if parts else ""


def mark_shown(digits: str) -> str | None:
    """The decimal mark that these digits prove, if any."""
    if EITHER_WAY.fullmatch(digits):
        return None
    if _PLAIN.fullmatch(digits):
        return "," if "," in digits else "." if "." in digits else None
    grouped = _GROUPED.fullmatch(digits)
    return (grouped[3] or {".": ",", ",": "."}.get(grouped[2])) if grouped else None


def parse(text: str, decimal: str = ".") -> Cell:
    """The meaning of a tidy text. `decimal` only decides numbers that could be read either way."""
    folded = text.casefold()
    if folded in _BLANKS:
        return Cell(Kind.BLANK)
    if folded in _FAULTS or _FAULT_FORMS.fullmatch(folded):
        return Cell(Kind.FAULT)
    if folded in _VAGUE:
        return Cell(Kind.VAGUE)
    if folded in ("true", "false"):
        return Cell(Kind.TRUTH, float(folded == "true"))
    if folded == "withdrawn":
        return Cell(Kind.WITHDRAWN)
    qualifier, digits, rest = _undress(text) or ("", "", "")
    number = _number(digits, decimal)
    if number is None:
        return Cell(Kind.WORD)
    if abs(number) > 2e9 and is_marker(abs(number)):
        return Cell(Kind.FAULT)
    if not rest or rest in _FLAGS:
        return Cell(Kind.NUMBER, number, f"{qualifier} {rest}".strip())
    return Cell(Kind.MEASURE, number, rest) if not qualifier and _UNIT.fullmatch(rest) else Cell(Kind.WORD)


class Rules:
    """`parse`, together with the sentinels and values that the user declared."""

    def __init__(self, settings: ReadingSettings, decimal: str) -> None:
        self.decimal = decimal
        self.sentinels = settings.sentinels
        self._missing = {text_of(value).casefold() for value in settings.missing}
        self._declared = {text_of(text).casefold(): value for text, value in settings.declared.items()}

    def __call__(self, text: str, decimal: str | None = None) -> Cell:
        folded = text.casefold()
        if folded in self._declared:
            return Cell(Kind.NUMBER, self._declared[folded], text)
        cell = parse(text, decimal or self.decimal)
        if cell.number in self.sentinels and cell.kind is not Kind.TRUTH:
            return Cell(Kind.FAULT, sentinel=cell)
        if folded in self._missing:
            return Cell(Kind.FAULT, sentinel=cell if cell.kind in (Kind.WORD, Kind.VAGUE) else None)
        return cell
