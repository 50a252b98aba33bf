"""Pipelines: their catalogue, preprocessing, Petri nets and similarity. Needs no JVM."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adaptsense.domain.settings.sensor import SensorSettings


def check_settings(settings: "SensorSettings", jars: Path | None) -> None:
    """Raise BadInput unless the search settings can work for the task, or for some task if none is set."""
    # Imported here, since every WEKA child imports this package and needs no pydantic.
    from adaptsense.models.pipelines.checks import check_search
    from adaptsense.models.pipelines.jars import load_catalogue

    numeric = None if settings.task is None else settings.task == "regress"
    check_search(settings.search, load_catalogue(jars), numeric)
