"""Names for series that share one, such as the Temperature of two reactors."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from adaptsense.domain.data import Ints
from adaptsense.domain.names import bare, name_key
from adaptsense.tables.ingest.columns.names import PLACES, known_keys
from adaptsense.tables.ingest.limits import MAX_COLUMNS, MAX_NAME_CHARACTERS
from adaptsense.tables.ingest.table import Parsing
from adaptsense.tables.ingest.values.scan import Texts


def distinct_names(parsing: Parsing, series: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """By name and place, the tag's name. A name that is unique stays, and is that series' for good."""
    known, places = known_keys(parsing), defaultdict(list)
    targets = set(map(name_key, parsing.settings.targets))
    for name, place in dict.fromkeys(series):
        places[name].append(place)
    names = {}
    for name, own in places.items():
        key = name_key(name)
        for place in own:
            full = _full_name(name, place)
            if (
                place
                and len(own) == 1
                and name_key(full) not in known
                and len(parsing.habits.paths) < MAX_COLUMNS
            ):
                parsing.habits.paths.setdefault(key, _without_server(place)[:MAX_NAME_CHARACTERS])
            owner = parsing.habits.paths.get(key, "")
            plain = not place or (name_key(owner) == name_key(_without_server(place)[:MAX_NAME_CHARACTERS]))
            names[name, place] = name if plain and name_key(full) not in known else full
            if names[name, place] != name and key in known - targets and name_key(full) not in known:
                parsing.note(
                    f"{name!r} of {place!r} is a series of its own. `aliases` can join it to {name!r}."
                )
    return names


def told_apart(parsing: Parsing, names: Texts, times: Ints, candidates: dict[str, Texts]) -> Texts:
    """A long table's names, completed by the further columns that tell series of one name apart.

    A column does so if its header names a place, or if it separates readings that share a name and a time.
    """
    known = known_keys(parsing) - set(map(name_key, names.distinct))
    targets = set(map(name_key, parsing.settings.targets))
    parts, codes = list[Texts](), names.codes
    for header, texts in candidates.items():
        if len(texts.distinct) > MAX_COLUMNS:
            continue
        finer = _pairs(codes, texts.codes)
        firsts = np.unique(finer, return_index=True)[1][:MAX_COLUMNS].tolist()
        full = (
            _full_name(names.distinct[names.codes[row]], texts.distinct[texts.codes[row]]) for row in firsts
        )
        if (
            bare(header) in PLACES
            or not known.isdisjoint(map(name_key, full))
            or _separates(codes, finer, times)
        ):
            parts, codes = [*parts, texts], finer
    if not parts:
        return names
    pairs = []
    for row in np.unique(codes, return_index=True)[1][: MAX_COLUMNS + 1].tolist():
        name = names.distinct[names.codes[row]]
        place = ".".join(filter(None, (part.distinct[part.codes[row]] for part in parts)))
        pairs.append((name, "" if name_key(name) in targets else place))  # results go by their sample point
    chosen = distinct_names(parsing, pairs)
    return Texts(codes, [chosen[pair] for pair in pairs])


def _separates(codes: Ints, finer: Ints, times: Ints) -> bool:
    """Whether, for some name, most times have several readings that the finer codes keep apart."""
    if finer.max(initial=0) == codes.max(initial=0):
        return False
    coarse, fine = (
        np.bincount(codes[np.unique(_pairs(own, times), return_index=True)[1]]) for own in (codes, finer)
    )
    return bool(((fine >= 1.5 * coarse) & (coarse > 0)).any())


def _pairs(one: Ints, other: Ints) -> Ints:
    """A number for each distinct pair, from 0."""
    return np.unique(one * (other.max(initial=0) + 1) + other, return_inverse=True)[1]


def _without_server(place: str) -> str:
    """PI's paths start with the server, whose name differs after a failover."""
    return re.sub(r"^\\\\[^\\]*\\", "", place)


def _full_name(name: str, place: str) -> str:
    place = _without_server(place)
    return place if re.search(rf"[|/\\.=]{re.escape(name)}$", place) else f"{place}.{name}" if place else name
