"""A sensor's connectors as they last reported, and what is wrong with them."""

from collections.abc import Iterator

from adaptsense.domain.connector_health import REPORT_SECONDS
from adaptsense.domain.data import SECOND, Json
from adaptsense.domain.times import iso, spoken
from adaptsense.storage.database import now

_SILENT_SECONDS = 3 * REPORT_SECONDS
_BEHIND_SECONDS = 2 * REPORT_SECONDS
_SHOWN_TROUBLES = 3


def described(troubles: Json | None) -> list[Json]:
    """From what is stored with the sensor."""
    return [
        report
        | {
            "id": connector,
            "heard": iso(report["heard"]),
            "silent": now() - report["heard"] > _SILENT_SECONDS * SECOND,
        }
        for connector, report in sorted((troubles or {}).get("connectors", {}).items())
    ]


def findings(connector: Json) -> Iterator[tuple[str, str]]:
    """Titles and texts for the verdict."""
    name = f"The connector {connector['name']}"
    if connector["silent"]:
        cure = "Start it again or, if it is gone for good, forget it on the Connect page."
        yield "A connector is silent", f"{name} has not reported since {connector['heard'][:16]}Z. {cure}"
        return
    troubles = [
        f"{whose}{each['what']}: {each['cause'].rstrip('.')}"
        for whose, part in (*((f"{s['name']}, ", s) for s in connector["sources"]), ("", connector))
        for each in part["troubles"]
    ]
    if troubles:
        more = [f"and {len(troubles) - _SHOWN_TROUBLES} more"] * (len(troubles) > _SHOWN_TROUBLES)
        yield "A connector has trouble", f"{name} reports: {'; '.join(troubles[:_SHOWN_TROUBLES] + more)}."
    if connector["behind"] > _BEHIND_SECONDS:
        since = spoken(int(connector["behind"] * SECOND))
        yield (
            "A connector is behind",
            f"{name} has had a backlog for {since}. Tables waiting: {connector['waiting']:,}.",
        )
    if connector["set_aside"]:
        cure = "Mend the cause, send them by hand, and delete them."
        yield (
            "Refused data is set aside",
            f"{name} has files in its folder “refused”: {connector['set_aside']:,}. {cure}",
        )
