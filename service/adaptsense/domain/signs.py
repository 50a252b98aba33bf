"""Which tags the setting `signs` binds."""

from collections.abc import Sequence

from adaptsense.domain.data import Tag
from adaptsense.domain.expressions import parse_formula
from adaptsense.domain.lots import LotTag, total_name
from adaptsense.domain.names import name_key
from adaptsense.domain.outputs import Output
from adaptsense.domain.settings.sensor import SensorSettings


def signed_tags(
    settings: SensorSettings, output: Output, tags: Sequence[Tag]
) -> tuple[dict[int, int], tuple[int, ...]]:
    """By tag, 1 or -1; and the calculated tags through which a signed one could act with the wrong sign."""
    given = {
        name_key(tag): 1 if sign == "+" else -1 for tag, sign in settings.signs.get(output.name, {}).items()
    }
    if not (given and output.numeric):
        return {}, ()
    inputs = {
        name_key(name): set(map(name_key, parse_formula(text).words))
        for name, text in settings.formulas.items()
    }
    inputs |= {name_key(tag.name): {name_key(tag.of)} for tag in tags if isinstance(tag, LotTag) and tag.of}
    # What more of a tag does now, more of it earlier in the lot does too.
    given |= {name_key(total_name(key)): sign for key, sign in given.items() if settings.lot}
    reached = set(given)
    while more := {name for name, words in inputs.items() if words & reached} - reached:
        reached |= more
    keys = [name_key(tag.name) for tag in tags]
    signs = {column: given[key] for column, key in enumerate(keys) if key in given}
    return signs, tuple(column for column, key in enumerate(keys) if key in reached and key not in given)
