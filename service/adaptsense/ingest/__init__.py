"""Bytes to clean rows and labels."""

from adaptsense.ingest.preview_document import preview
from adaptsense.ingest.reader import arff_class, read
from adaptsense.ingest.table import Expect

__all__ = ["Expect", "arff_class", "preview", "read"]
