"""Whether settings fit a sensor's columns, and what they settle about its schema."""

from dataclasses import replace
from datetime import datetime, timedelta

from adaptsense.domain.lots import LotTag
from adaptsense.domain.names import listing, name_key, word_key
from adaptsense.domain.problems import BadInput
from adaptsense.domain.schema import Schema
from adaptsense.domain.settings.reading import ReadingSettings
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.tables.view.rows import View


def with_task(settings: SensorSettings, schema: Schema) -> SensorSettings:
    """The settings with the task that the targets' values imply, once any has been read."""
    text = [name for name in settings.targets if schema.numeric.get(name) is False]
    if text and (settings.task == "regress" or any(map(settings.limits_of, text))):
        raise BadInput(
            f"the target {text[0]!r} holds text, but regression and limits need numbers", column=text[0]
        )
    if settings.task is None and schema.numeric.keys() & settings.targets:
        return settings.model_copy(update={"task": "classify" if text else "regress"})
    return settings


def extended(schema: Schema, settings: ReadingSettings) -> Schema:
    """With the settings' targets on record, and each alias's categories among those of its tag.

    Both lists are only ever appended to, so stored predictions and fitted models keep their meaning.
    """
    if not schema.targets and "zone" in settings.model_fields_set:  # stored settings no longer tell
        schema = replace(schema, habits=replace(schema.habits, zone_is_chosen=True))
    if new := [target for target in settings.targets if target not in schema.targets]:
        schema = replace(schema, targets=(*schema.targets, *new))
    if not settings.aliases:
        return schema
    aliases = {name_key(alias): name_key(tag) for alias, tag in settings.aliases.items()}
    columns, firsts = list(schema.columns), dict[str, int]()
    for place, column in enumerate(schema.columns):
        first = firsts.setdefault(aliases.get(name_key(column.name), name_key(column.name)), place)
        if first != place and column.categories and (known := columns[first].categories) is not None:
            keys = set(map(word_key, known))
            more = [word for word in column.categories if word_key(word) not in keys]
            columns[first] = replace(columns[first], categories=(*known, *more))
        if first != place and column.grades:
            grades = dict.fromkeys((*columns[first].grades, *column.grades))
            columns[first] = replace(columns[first], grades=tuple(grades))
    return schema if tuple(columns) == schema.columns else replace(schema, columns=tuple(columns))


def misfits(view: View, *, timed: bool | None) -> list[tuple[str, str]]:
    """Each setting that names what the sensor lacks, or cannot work on its columns, with the reason."""
    settings, found = view.settings, []
    names = listing([tag.name for tag in view.known.values()])
    found += [("running", problem) for problem in (view.condition.problems if view.condition else ())]
    stored = {name_key(column.name) for column in view.columns}
    for name in settings.formulas:
        found += [("formulas", f"in {name!r}, {text}") for text in view.formulas[name_key(name)].problems]
        if name_key(name) in stored:
            found.append(("formulas", f"{name!r} is a column already; choose another name"))
    found += _looking_back(view, names)
    if settings.grade and view.roles.grade not in view.sources:
        found.append(("grade", f"{settings.grade!r} is no stored column; there are {names}"))
    for alias, tag in settings.aliases.items():
        places = view.sources.get(name_key(tag), [])
        if not places:
            found.append(("aliases", f"{tag!r} is no tag; there are {names}"))
        elif len({view.columns[place].categorical for place in places}) > 1:
            found.append(("aliases", f"of {alias!r} and {tag!r}, one holds numbers and the other categories"))
    shown = {name_key(tag.name) for tag in view.tags}
    for name in settings.critical:
        if name_key(name) not in shown:
            found.append(
                ("critical", f"{name!r} is no tag; there are {listing([tag.name for tag in view.tags])}")
            )
    numeric = [tag.name for tag in view.tags if not tag.categorical]
    scalable = numeric + (settings.targets if settings.task != "classify" else [])
    for name in getattr(settings, "scale", ()):
        if name_key(name) not in map(name_key, scalable):
            found.append(("scale", f"{name!r} is no target or tag of numbers; there are {listing(scalable)}"))
    for name in (name for signs in getattr(settings, "signs", {}).values() for name in signs):
        if name_key(name) not in map(name_key, numeric):
            found.append(("signs", f"{name!r} is no tag of numbers; there are {listing(numeric)}"))
    for analyser in settings.analysers.values():
        if name_key(analyser.tag) not in map(name_key, numeric):
            found.append(
                ("analysers", f"{analyser.tag!r} is no tag of numbers; there are {listing(numeric)}")
            )
        if timed is False and analyser.delay:
            found.append(("analysers", "the sensor's rows have no times, so leave the delay out"))
    if timed is False and getattr(settings, "sample_window", None):
        found.append(("sample_window", "the sensor's rows have no times"))
    if timed is False and isinstance(getattr(settings, "ramp", None), timedelta):
        found.append(("ramp", "the sensor's rows have no times, so give a number of rows"))
    for rescaling in settings.rescale:
        known = view.known.get(name_key(rescaling.tag))
        if known is None or known.categorical or name_key(rescaling.tag) in view.formulas:
            found.append(("rescale", f"{rescaling.tag!r} is no column of numbers; there are {names}"))
    allowed = view.known.keys() | map(name_key, settings.targets) | stored
    for name in (name for exclusion in settings.exclude for name in exclusion.tags or ()):
        if name_key(name) not in allowed:
            found.append(("exclude", f"{name!r} is no tag or target; there are {names}"))
    for setting in ("rescale", "exclude") if timed is not None else ():
        ends = [end for period in getattr(settings, setting) for end in (period.start, period.end) if end]
        if any(isinstance(end, datetime) != timed for end in ends):
            kind = "times, so give times" if timed else "no times, so give row numbers"
            found.append((setting, f"the sensor's rows have {kind} as `from` and `to`"))
    return found


def _looking_back(view: View, names: str) -> list[tuple[str, str]]:
    """The misfits of `lot`, and of the formulas that read earlier rows."""
    settings, found = view.settings, []
    if settings.lot and not view.lot:
        found.append(("lot", f"{settings.lot!r} is no stored column; there are {names}"))
    for tag in view.tags:
        if isinstance(tag, LotTag) and name_key(tag.name) in view.known:
            found.append(("lot", f"it adds the tag {tag.name!r}, and a column or formula has that name"))
    for name in settings.formulas:
        if view.formulas[name_key(name)].totals_lot and not settings.lot:
            found.append(("formulas", f"in {name!r}, `total` needs `lot`, or rows as in total(a, 60)"))
    used = [view.condition] if view.condition else []
    for formula in used:  # the list grows by the formulas that these rest on
        used += [
            view.formulas[key]
            for key in formula.inputs
            if key in view.formulas and view.formulas[key] not in used
        ]
    if any(formula.looks_back for formula in used):
        found.append(("running", "it goes by each row alone, so it cannot rest on lag, moving_mean or total"))
    return found


def refuse(found: list[tuple[str, str]]) -> None:
    for setting, reason in found:
        raise BadInput(f"`{setting}` cannot be used: {reason}")
