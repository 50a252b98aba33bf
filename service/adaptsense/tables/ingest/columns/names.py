"""The column names that a sensor knows, and those by which sources mark times and long data."""

import re

from adaptsense.domain.names import TIMES, bare, name_key, ranked
from adaptsense.tables.ingest.table import Parsing
from adaptsense.tables.view.roles import mentioned

# Like `TIMES`: each without spaces, and the best first.
REPORTED = ranked(
    """reported, reportedat, reportedon, reporttime, reportdate, reportedtime, reporteddate, datereported,
    timereported, reportingtime, released, releasedat, approved, approvedat, authorised, authorized,
    resulttime, resultdate, resultedat, entered, enteredat, enteredon, completed,
    completedat, datecompleted"""
)
_SAMPLE = "(?:sample|sampled|sampling|composite|collection|collected|period)"
_WHEN = "(?:time|date|datetime|at)?"
STARTS = re.compile(rf"({_SAMPLE})?(?:start|started|begin|from|beginn|von){_WHEN}")
ENDS = re.compile(rf"{_SAMPLE}?(?:end|ended|stop|to|until|ende|bis){_WHEN}")
"""The columns between whose times a composite sample was collected."""
LONG = {
    "name": ranked(
        """tagname, tag, tagpath, analyte, component, componentname, parameter, determinand, property, field,
        pointname, point, variable, signal, test, testname, analysis, target, name, path, fullpath,
        itemid, item, nodeid, tagid, topic, sensor, sensorid, channel, metric, attribute, measurement,
        series"""
    ),
    "value": ranked(
        "value, iptrendvalue, result, resultvalue, reportedvalue, reading, val, vvalue, wert, payload"
    ),
    "quality": ranked("quality, iptrendqlevel, qlevel, qualitycode, opcquality, statuscode, good"),
    "unit": ranked("unit, units, uom, engunits, unitsabbreviation, einheit"),
}
SAMPLES = {
    "status": ranked(
        """resultstatus, resultstate, teststatus, analysisstatus, validationstatus, approvalstatus, status,
        samplestatus, approval, valid, isvalid, retracted, rejected, cancelled, canceled,
        deleted, isdeleted"""
    ),
    "point": ranked(
        """samplepoint, samplingpoint, samplelocation, samplinglocation, samplesource, samplestream,
        probenahmestelle, messstelle, point, location, stream, sampletype"""
    ),
    "sample": ranked(
        """sampleid, sampleno, sampleno., samplenr, samplenumber, sample#, samplecode, sampleref, limsid,
        limsno, labid, labno, labnumber, probennummer, probennr, sample"""
    ),
}
"""What a lab says about each result."""
PLACES = ranked(
    """path, fullpath, tagpath, nodeid, element, asset, assetname, equipment, device, deviceid, machine,
    measurement, area, plant, site, location, point"""
)
"""Columns that tell apart series of one name."""
_UNITS = re.compile(
    r"(?i)(?:m?bar|psi|[hkm]?pa|atm|mm ?hg|mm ?h2o) ?[ag]?|(?:°|deg ?)?[cfk]|%|pp[mb]"
    r"|[mck]?m|ft|[km]?[wv]|m?a|rpm|hz"
    r"|(?:[km]?g|t|k?lb|n?m[3³]|l|gal|bbl|k?mol)(?:/(?:[shd]|hr|min|day|l|m[3³]))?|gpm|bpd"
)
ANALYTES = frozenset({"analyte", "determinand", "analysis", "test", "testname"})
"""Name columns that only a lab has."""


def is_unit(text: str | None) -> bool:
    """Whether what stands in brackets after a name is a usual unit, and not a place such as (top)."""
    return bool(text and _UNITS.fullmatch(text.strip()))


def is_role(name: str) -> bool:
    key = bare(name)
    return key in TIMES or any(key in names for names in LONG.values())


def known_keys(parsing: Parsing) -> set[str]:
    """The keys of all columns that the settings or earlier tables name."""
    return parsing.by_header("known names", None, lambda: _known_keys(parsing))


def _known_keys(parsing: Parsing) -> set[str]:
    settings = parsing.settings
    names = [*settings.targets, *(settings.tags or ()), *settings.ignore, settings.id, settings.time]
    names += [tag.name for tag in parsing.schema.columns]
    names += [settings.long.name, settings.long.value]
    names += [*mentioned(settings), *settings.aliases, *settings.aliases.values(), *parsing.schema.targets]
    return {name_key(name) for name in names if name}


def natural(key: str) -> list[str | int]:
    """Sorts x2 before x10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", key))]
