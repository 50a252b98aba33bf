"""Which stored columns a revision's settings make tags of."""

from contextlib import suppress
from functools import lru_cache

from adaptsense.domain.expressions import compared_names, parse_formula
from adaptsense.domain.names import name_key, split_unit
from adaptsense.domain.settings.reading import ReadingSettings

AS_TEXT = " (as text)"
"""Ends the name of a column of fault texts, once a numeric column has taken its name."""
NAMES_THE_LOT = "it names the lot"


def mentioned(settings: ReadingSettings) -> frozenset[str]:
    """The keys of the names in `lot`, `grade`, `running` and the formulas."""
    return _mentioned((settings.lot, settings.grade), settings.running or "", *settings.formulas.values())


@lru_cache(maxsize=256)
def _mentioned(columns: tuple[str | None, ...], condition: str, *formulas: str) -> frozenset[str]:
    names = compared_names(condition) + [name for name in columns if name]
    for text in (condition, *formulas):
        with suppress(ValueError):
            names += parse_formula(text).words
    return frozenset(map(name_key, names))


class Roles:
    """Every method takes the key of a column's name."""

    def __init__(self, settings: ReadingSettings) -> None:
        self._aliases = {name_key(alias): name_key(tag) for alias, tag in settings.aliases.items()}
        self._targets = set(map(name_key, settings.targets))
        self._ignored = set(map(name_key, settings.ignore))
        self._named = None if settings.tags is None else set(map(self.tag_of, map(name_key, settings.tags)))
        self._mentioned = set(map(self.tag_of, mentioned(settings)))
        self.lot = self.tag_of(name_key(settings.lot)) if settings.lot else None
        self._analysers = {name_key(analyser.tag) for analyser in settings.analysers.values()}
        self.grade = name_key(settings.grade) if settings.grade else None
        special = self._aliases or self._ignored or self.lot or self.grade or self._analysers
        self._all_are_tags = self._named is None and not special

    def tag_of(self, key: str) -> str:
        """The tag that the column feeds."""
        return self._aliases.get(key, key)

    def is_named(self, key: str) -> bool:
        """Whether the settings ask for this column, whatever its cells look like."""
        tag = self.tag_of(key)
        return key in self._aliases or any(
            tag in names for names in (self._mentioned, self._analysers, self._named or ())
        )

    def why_no_tag(self, key: str, left_out: str | None) -> str | None:
        """None if models see it. `left_out` is what the column's cells said against it."""
        if self._all_are_tags and key not in self._targets and not key.endswith((")", "]")):
            return left_out  # the usual case, which every request meets for every column
        tag = self.tag_of(key.removesuffix(AS_TEXT))
        spellings = {tag, split_unit(tag)[0]}  # `purity` also names the column `purity (%)`
        if spellings & self._targets:
            return "it is a target"
        if tag == self.lot:
            return NAMES_THE_LOT
        if self.tag_of(key) in self._analysers:
            return None
        if tag == self.grade:
            return None
        if spellings & self._ignored:
            return "it is among `ignore`"
        if self._named is not None:
            return None if spellings & self._named else "it is not among `tags`"
        return None if key in self._aliases else left_out

    def is_used(self, key: str, left_out: str | None) -> bool:
        """Whether a tag, a formula or `running` rests on the column."""
        if self.why_no_tag(key, left_out) is None:
            return True
        return self.tag_of(key) in self._mentioned and key not in self._targets
