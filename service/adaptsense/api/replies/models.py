"""Versions, pipelines and searches."""

from datetime import datetime
from typing import Any

from adaptsense.api.replies import ReplyModel
from adaptsense.core.strategy import Trial


class OutputModel(ReplyModel):
    first_new_batch: int
    through_batch: int
    recipe: dict[str, Any]


class VersionSummary(ReplyModel):
    strategy: str
    version: int
    batch: int
    revision: int
    created: datetime
    serving: bool
    pruned: bool
    outputs: dict[str, OutputModel]


class VersionList(ReplyModel):
    versions: list[VersionSummary]


class PipelineDocument(ReplyModel):
    pipeline: dict[str, Any]
    net: dict[str, Any]
    command: Any


class Similarities(ReplyModel):
    versions: list[int]
    batches: list[int]
    matrix: list[list[float]]


class TrialList(ReplyModel):
    trials: list[Trial]


class ScoredRows(ReplyModel):
    labels: list[float | str]
    predictions: list[float | str]


class SearchSummary(ReplyModel):
    id: int
    owner: str
    output: str
    batch: int
    trials: int
    cancelled: bool
    started: datetime
    finished: datetime | None
    result: dict[str, Any] | None
    failure: str | None


class SearchList(ReplyModel):
    searches: list[SearchSummary]


class CancelledSearches(ReplyModel):
    cancelled: int
