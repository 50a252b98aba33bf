"""Tables, rows, lab results and batches."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from adaptsense.client import Label, Prediction, Rejection
from adaptsense.server.api.replies import ReplyModel
from adaptsense.server.api.replies.errors import Errors


class StoredRow(ReplyModel):
    id: str
    time: datetime | None
    running: bool
    excluded: bool
    tags: dict[str, float | str | None]


class RowPage(ReplyModel):
    rows: list[StoredRow]
    next: str | None


class PredictionPage(ReplyModel):
    predictions: list[Prediction]
    next: str | None


class LabelPage(ReplyModel):
    labels: list[Label]
    next: str | None


class ChangedRows(ReplyModel):
    rows: int
    withdrawn: int
    """Lab results that went with deleted rows."""
    batch: int | None
    """The batch at which the lanes learn of it, if they have to."""
    rejected: list[Rejection]
    notes: list[str]


class Accepted(ReplyModel):
    accepted: int
    batch: int | None


class Campaigns(ReplyModel):
    """When each run of one grade starts, to the nearest bucket, and when the last one ends."""

    time: list[datetime | int]
    grade: list[str | None]
    to: datetime | int


class Chart(ReplyModel):
    start: datetime | int | None = Field(alias="from")
    to: datetime | int | None
    outputs: dict[str, dict[Literal["predictions", "labels"], dict[str, list[float | str | None]]]]
    grades: Campaigns | None


class BatchSummary(ReplyModel):
    batch: int
    received: datetime
    labelled: int
    revised: int
    paused: bool
    revision: int
    rebuilds: bool
    """It came from a change to settings or rows, and the lanes learn again what that touched."""
    served: Errors


class BatchList(ReplyModel):
    batches: list[BatchSummary]


class BarePredictions(ReplyModel):
    predictions: list[float | str | dict[str, float | None] | None]


class Suggestion(ReplyModel):
    """A setting that the data suggests."""

    setting: Literal["grade", "lot", "analysers", "sample_window"]
    column: str | None
    target: str | None
    reason: str


class Preview(ReplyModel):
    form: str
    shape: Literal["wide", "long"]
    separator: str | None
    sheets: list[str]
    """A workbook's, first the one that was read."""
    rows: int
    not_running: int
    labels: dict[str, int]
    first_time: datetime | None
    last_time: datetime | None
    columns: list[dict[str, Any]]
    suspicious: list[dict[Literal["tag", "target", "reason"], str | None]]
    suggested: list[Suggestion]
    rejected: list[Rejection]
    notes: list[str]


class Drift(ReplyModel):
    size: float
    """How much higher the tag now reads than the others imply."""
    start: datetime | int


class TagTrend(ReplyModel):
    readings: dict[str, list[float | str | None]]
    suspect: dict[str, list[float | str | None]]
    drift: Drift | None


class TagTrends(ReplyModel):
    checked: bool
    """False where the range holds too many rows to judge each one."""
    tags: dict[str, TagTrend]
