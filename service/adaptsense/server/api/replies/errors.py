"""Errors, and the errors document."""

from typing import Literal

from adaptsense.server.api.replies import ReplyModel

Confusion = dict[str, dict[str, int]] | None


class Errors(ReplyModel):
    """All but `rows` and `error_rate` go by numeric target. A figure that does not apply is null."""

    rows: int
    """Those with a scored result for any target."""
    error_rate: float | None
    """Of the joined state of all targets."""
    results: dict[str, int] | None
    error_rates: dict[str, float] | None
    """Of each target's own state, where it has limits."""
    mae: dict[str, float] | None
    relative_error: dict[str, float] | None
    """The mean of the absolute errors as shares of their lab results, over those that are not zero."""
    rmse: dict[str, float] | None
    bias: dict[str, float] | None
    r2: dict[str, float | None] | None
    coverage: dict[str, float] | None
    good_coverage: dict[str, float] | None
    """The same, among the predictions whose quality was good."""


class Comparison(ReplyModel):
    rank: float | None
    compared_rows: int
    gain: dict[str, float | None]
    """By reference strategy, the share of its loss that this one avoids."""
    p_value: dict[str, float | None]
    by_target: dict[str, dict[Literal["gain", "p_value"], float | None]]
    """The same against `last-value`, for each numeric target by itself."""
    same_as: list[str]
    """The lanes whose errors were the same as this one's in every compared batch."""
    own_weight: dict[str, float]
    """By output, the share of the latest version's weight on models that read tags as well as labels."""


class StateErrors(Errors):
    confusion: Confusion
    """By true state, then by predicted state."""
    confusions: dict[str, dict[str, dict[str, int]]] | None
    """The same for each numeric target that has limits."""


class ServedSummary(Errors):
    last_value: Errors
    """Of the last lab value that was known at each served prediction, over the same results."""


class BelievedErrors(ReplyModel):
    left_out: int
    results: int
    mae: float | None
    last_value_mae: float | None


class ServedErrors(ServedSummary, StateErrors):
    believed: dict[str, BelievedErrors]
    """Without the results that are held or set aside, for each target that has some among its scored ones."""
    by_grade: dict[str, ServedSummary]


class BatchErrors(Errors):
    batch: int
    version: int | None
    skipped_search: bool


class FailedStep(ReplyModel):
    batch: int
    reason: str


class LaneErrors(StateErrors, Comparison):
    by_grade: dict[str, Errors]
    through_batch: int | None
    bound: bool
    batches: list[BatchErrors]
    failures: list[FailedStep]


class ErrorsDocument(ReplyModel):
    rows: int
    cursor: str
    served: ServedErrors
    strategies: dict[str, LaneErrors]
