"""The replies that the client returns. The service declares its own by the same classes."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True)


class Explanation(_Reply):
    """These sum to the value."""

    base: float
    bias: float
    tags: dict[str, float]


class Prediction(_Reply):
    id: str | None
    time: datetime | None
    values: dict[str, float | None] | None
    intervals: dict[str, tuple[float, float]] | None
    grade: str | None = None
    state: str | None
    probabilities: dict[str, dict[str, float]] | None
    quality: Literal["good", "uncertain", "bad"]
    qualities: dict[str, Literal["good", "uncertain", "bad"]]
    reasons: list[str]
    strategy: str
    version: int | None
    explanation: dict[str, Explanation] | None = None


class Forecast(_Reply):
    start: datetime | None = Field(alias="from")
    """The time of the present row."""
    forecast: list[Prediction]
    lot_end: Prediction | None
    """With `lot`, the value at the time when the present lot should end."""


class Rejection(_Reply):
    row: int | None
    column: str | None
    reason: str


class Predictions(_Reply):
    predictions: list[Prediction]
    rejected: list[Rejection]
    notes: list[str]


class Receipt(_Reply):
    batch: int | None
    rows: int
    labels: dict[str, int]
    held: int
    rejected: list[Rejection]
    notes: list[str]
    preview: dict[str, Any] | None = None


class Label(_Reply):
    id: str | None
    time: datetime | None
    target: str
    value: float | str | None
    qualifier: str | None
    status: str
    batch: int | None
    received: datetime
    unused: str | None
    start: datetime | None
    """Of a composite sample, which ends at `time`."""
    entered_by: str | None = None
    """The key that sent this value, be it the first, a correction or a withdrawal."""
    accepted_by: str | None = None
