"""The column names that a sensor knows, and those by which sources mark times and long data."""

import re

from adaptsense.core.names import name_key
from adaptsense.ingest.table import Parsing
from adaptsense.view.roles import mentioned


def _ranked(text: str) -> dict[str, int]:
    return {name.strip(): rank for rank, name in enumerate(text.split(","))}


# Each without spaces, and the best first: a lab file's sample time comes before its other times.
TIMES = _ranked(
    """sampletime, sampledatetime, sampletimestamp, sampledat, sampled, sampledon, samplingtime, sampledate,
    sampleddate, datesampled, timesampled, samplingdate, collectedat, collected, collectiontime,
    collectiondate, timestamp, datetime, date/time, tstamp, iptrendtime, ts, time, date, zeitstempel, zeit,
    datum, uhrzeit"""
)
LONG = {
    "name": _ranked(
        """tagname, tag, tagpath, analyte, component, componentname, parameter, determinand, property, field,
        pointname, point, variable, signal, test, testname, analysis, target, name"""
    ),
    "value": _ranked("value, iptrendvalue, result, resultvalue, reportedvalue, reading, val, vvalue, wert"),
    "quality": _ranked("quality, iptrendqlevel, qlevel, qualitycode, opcquality, statuscode, good"),
    "unit": _ranked("unit, units, uom, engunits, unitsabbreviation, einheit"),
}
ANALYTES = frozenset({"analyte", "determinand", "analysis", "test", "testname"})
"""Name columns that only a lab has."""


def bare(name: str) -> str:
    """A name as `TIMES` and `LONG` spell it."""
    return name_key(name).replace(" ", "")


def is_role(name: str) -> bool:
    key = bare(name)
    return key in TIMES or any(key in names for names in LONG.values())


def known_keys(parsing: Parsing) -> set[str]:
    """The keys of all columns that the settings or earlier tables name."""
    settings = parsing.settings
    names = [*settings.targets, *(settings.tags or ()), *settings.ignore, settings.id, settings.time]
    names += [tag.name for tag in parsing.schema.columns]
    names += [settings.long.name, settings.long.value]
    names += [*mentioned(settings), *settings.aliases, *settings.aliases.values(), *parsing.schema.targets]
    return {name_key(name) for name in names if name}


def natural(key: str) -> list[str | int]:
    """Sorts x2 before x10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", key))]
