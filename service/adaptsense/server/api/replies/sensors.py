"""Sensors, their settings and their tags."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from adaptsense.client import Prediction, Rejection
from adaptsense.domain.connector_health import ConnectorHealth
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.server.api.replies import ReplyModel
from adaptsense.server.api.replies.errors import Comparison, Errors, ServedSummary


class LaneProgress(Comparison):
    through_batch: int | None
    pending: int
    behind: float
    """Seconds for which its next step has waited."""
    searching: bool
    version: int | None
    failures: int
    failure: str | None
    interrupted: str | None
    """Why its next step is being tried again."""
    errors: Errors


class VerdictFinding(ReplyModel):
    level: Literal["bad", "caution", "neutral", "good"]
    title: str
    text: str
    topic: Literal[
        "value", "limit", "rows", "lab", "held", "error", "training", "backlog", "connector", "drift", "model"
    ]


class Verdict(VerdictFinding):
    """The gravest of the findings."""

    findings: list[VerdictFinding]
    value_age: float | None
    """Seconds since the time of the latest prediction's row."""
    lab_age: float | None
    """Seconds since the latest label."""
    recent: dict[Literal["strategy", "strategy_last_value", "served", "last_value"], Errors]
    """Over the latest 30 labels or so. `last_value` is over the same results as `served`."""


class Connector(ConnectorHealth):
    """As it last reported."""

    id: str
    heard: datetime
    silent: bool


class SensorSummary(SensorSettings):
    """The settings, with the `tags`, `units`, `strategies` and `serve` in force, and the progress."""

    tags: list[str] | None
    name: str
    revision: int
    proposals: list[int]
    """The pending ones."""
    timed: bool | None
    started: bool
    ready: bool
    version: int | None
    pinned: bool
    pinned_bias: Literal["frozen", "live"] | None
    rows: int
    batches: int
    pending: int
    waiting: int
    held: int
    verdict: Verdict
    created: datetime
    row_received: datetime | None
    label_received: datetime | None
    latest: Prediction | None
    scales: dict[str, Literal["linear", "log"]]
    """By output, the scale on which the serving version has learnt it."""
    served: ServedSummary
    connectors: list[Connector]
    warnings: list[str]
    lanes: dict[str, LaneProgress]


class SensorDetails(SensorSummary):
    spacing: float | None
    """Seconds between the latest rows."""
    span: tuple[datetime | int, datetime | int] | None
    workers: int


class SensorList(ReplyModel):
    sensors: list[SensorSummary]
    workers: int


class Change(ReplyModel):
    before: Any = Field(alias="from")
    to: Any


class Revision(ReplyModel):
    revision: int
    time: datetime
    actor: str
    reason: str
    proposal: int | None
    approved_by: str | None
    approving_key_made_by: str | None
    changes: dict[str, Change]
    settings: dict[str, Any]


class RevisionList(ReplyModel):
    revisions: list[Revision]


class RevisionEffects(ReplyModel):
    """What a change of settings would do."""

    changes: dict[str, Change]
    rebuilds: bool
    tags: dict[Literal["added", "removed"], list[str]]
    rows: dict[Literal["total", "changed", "not_running_before", "not_running_after"], int] | None
    labels: dict[str, dict[Literal["before", "after", "added", "removed", "changed"], int]]
    notes: list[str]


class TagHealth(ReplyModel):
    name: str
    unit: str | None
    categorical: bool
    latest: float | str | None
    training_range: tuple[float, float] | None
    matters: bool
    faults: list[str]
    missing: float
    bad_cells: dict[str, int]


class PastRejection(Rejection):
    received: datetime
    call: str


class TagsReport(ReplyModel):
    rows: int
    tags: list[TagHealth]
    rejected: list[PastRejection]
