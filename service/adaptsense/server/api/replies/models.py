"""Versions, pipelines and searches."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from adaptsense.domain.strategy import Trial
from adaptsense.server.api.replies import ReplyModel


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
    pipeline: dict[str, Any] | None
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


class StepResponse(ReplyModel):
    """Times are in seconds or, where the sensor's rows have none, in rows."""

    gain: float
    """The model's, in the target's unit for each unit of the tag. Rely on it only where it is `supported`."""
    uncertainty: float | None
    """How far the gain that the lab results allow may lie from it, at 95%. None where they cannot tell."""
    supported: bool
    """Whether the uncertainty is less than the gain. If not, there is no dead time or time constant."""
    dead_time: float | None
    time_constant: float | None
    unit: str | None
    at: float
    """The tag's value at the operating point."""
    effect: float
    """How far an ordinary movement of the tag moves the target."""
    moves_with: dict[str, float]
    """The tags whose gains cannot be told apart from this one's, with their correlations."""
    step: dict[Literal["time", "value"], list[float]]


class EquationTerm(ReplyModel):
    tag: str
    gain: float
    uncertainty: float
    centre: float
    dead_time: float
    time_constant: float
    log_floor: float | None
    """If given, the reading is replaced by ln(max(reading, log_floor))."""
    formula: str | None
    """Of a calculated tag, and of those that it uses."""
    caution: str | None


class Equation(ReplyModel):
    """constant + bias + the sum of gain * (the delayed and filtered reading - centre)"""

    constant: float
    bias: float
    bias_gain: float
    bias_from: datetime | int
    bias_through: datetime | int
    """The sample times of the first and the last lab result in the bias, which started at 0."""
    target_log_floor: float | None
    """If given, the sum is the value's natural logarithm."""
    terms: list[EquationTerm]
    interval: float
    """Between two executions."""
    time_unit: Literal["s", "rows"]
    labels: int
    """On which the errors were measured."""
    mae: dict[Literal["equation", "model", "last_value"], float | None]


class Comparison(ReplyModel):
    results: int
    mae: dict[Literal["frozen", "live", "adapting"], float]


class Movement(ReplyModel):
    start: float = Field(alias="from")
    to: float
    tags: dict[str, float]
    other: float


class Difference(ReplyModel):
    start: datetime | int = Field(alias="from")
    to: datetime | int
    strategy: str
    version: int
    targets: dict[str, Movement]


class Worth(ReplyModel):
    """With the sensor and, under `lab_`, with the last lab value alone, over the same results."""

    results: int
    mae: float
    margin: float
    """How far from a limit to aim, so that 95% of the product stays on its side."""
    margin_range: tuple[float, float]
    relative_margin: float | None
    lab_mae: float
    lab_margin: float
    lab_margin_range: tuple[float, float]
    lab_relative_margin: float | None
