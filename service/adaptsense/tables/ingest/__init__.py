"""Bytes to readings and lab results, as they came. Nothing here keeps state."""

from adaptsense.tables.ingest.earlier import Earlier, EarlierTables
from adaptsense.tables.ingest.preview_document import preview
from adaptsense.tables.ingest.reader import arff_class, read, results_among
from adaptsense.tables.ingest.table import Clock, Expect, Frame, Memory
from adaptsense.tables.ingest.values.ids import tidy_id

__all__ = [
    "Clock",
    "Earlier",
    "EarlierTables",
    "Expect",
    "Frame",
    "Memory",
    "arff_class",
    "preview",
    "read",
    "results_among",
    "tidy_id",
]
