"""How a version that was made under an earlier revision sees today's rows.

It keeps its own tags and formulas, since its models know them by position. It follows today's judgement
of the instruments wherever that cannot contradict what it learnt.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from adaptsense.domain.names import name_key
from adaptsense.domain.schema import StoredTag
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.tables.view.rows import View


@dataclass(frozen=True)
class Origin:
    """What a version was made from."""

    settings: SensorSettings
    columns: int  # how many the sensor had
    horizon: int  # the latest sample time


def inherited(origin: Origin, today: SensorSettings, columns: Sequence[StoredTag]) -> View:
    own = origin.settings
    taken = {name_key(column.name) for column in columns[: origin.columns]}
    taken |= set(map(name_key, (*own.aliases, *own.aliases.values(), *own.formulas, *own.targets)))
    renamed = set(map(name_key, own.aliases))
    aliases = {
        alias: tag
        for alias, tag in today.aliases.items()
        if name_key(alias) not in taken and name_key(tag) not in renamed
    }
    helpers = {name: text for name, text in today.formulas.items() if name_key(name) not in taken}
    changes = {
        **{name: getattr(today, name) for name in ("missing", "plausible", "exclude", "running")},
        "aliases": own.aliases | aliases,
        "formulas": own.formulas | helpers,  # today's `running` may need them
        "ignore": [*own.ignore, *helpers],
        "rescale": [
            *(rescaling for rescaling in own.rescale if rescaling.bounds[0] <= origin.horizon),
            *(rescaling for rescaling in today.rescale if rescaling.bounds[0] > origin.horizon),
        ],
    }
    return View(own.model_copy(update=changes), columns)


def doubts_about(view: View, origin: Origin, today: SensorSettings) -> list[str]:
    """Why a version with this inherited view cannot be trusted under today's settings."""
    differing = set(view.settings.rescale) ^ set(today.rescale)
    reasons = [f"the model predates the rescaling of {tag}" for tag in sorted({r.tag for r in differing})]
    own = origin.settings
    if today.task == "classify" and (own.targets, own.specification) != (today.targets, today.specification):
        reasons.append("the model predicts the states of earlier limits or targets")
    if any(signs.items() - own.signs.get(target, {}).items() for target, signs in today.signs.items()):
        reasons.append("the model predates the setting `signs`")
    return reasons
