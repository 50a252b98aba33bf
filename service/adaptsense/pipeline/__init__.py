"""Pipelines: their catalogue, preprocessing, Petri nets and similarity. Needs no JVM."""

from adaptsense.pipeline.checks import check_settings

__all__ = ["check_settings"]
