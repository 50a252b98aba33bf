"""A sensor's settings as a whole."""

from typing import Literal, Self

from pydantic import Field, model_validator

from adaptsense.domain.outputs import STATE, Output
from adaptsense.domain.settings.auto import AutoSettings
from adaptsense.domain.settings.duration import Duration, FewRowsOrDuration, RowsOrDuration
from adaptsense.domain.settings.reading import ReadingSettings
from adaptsense.domain.settings.sable import SableSettings
from adaptsense.domain.settings.sampling import SampleWindow
from adaptsense.domain.settings.search import SearchSettings

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
JUDGEMENTS = (
    *("targets", "limits", "plausible", "missing", "tags", "ignore", "running", "label_tolerance"),
    *("grade", "grade_limits"),
    *("aliases", "rescale", "exclude", "formulas", "signs", "lot", "scale", "analysers", "sample_window"),
)
"""The settings that decide what models see. A change to one holds for all stored data."""


class SensorSettings(ReadingSettings):
    area: str | None = Field(None, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]*$")
    """The part of the site that the sensor belongs to. The Overview filters by it."""
    label_delay: RowsOrDuration | None = None
    """How long after its sample a label counts as known in backtests and backfills: rows, or a duration."""
    label_tolerance: Duration | None = None
    """How long before a sample its row may be. By default 10 minutes, or the rows' spacing if longer."""
    sample_window: SampleWindow | None = None
    """How far from its logged time a sample may be drawn."""
    signs: dict[str, dict[str, Literal["+", "-"]]] = Field(default_factory=dict, max_length=20)
    """By target and tag, the sign of the tag's steady-state gain."""
    scale: dict[str, Literal["linear", "log"]] = Field(default_factory=dict, max_length=2000)
    """By target or tag, whether models learn it or its logarithm. By default, whichever fits better."""
    ramp: RowsOrDuration | None = None
    """The time, or the rows, over which a step from a new bias or model is spread in the served value."""
    warn_ahead: FewRowsOrDuration | None = None
    """The time, or the rows, within which a forecast beyond a limit is a finding and an alert."""
    min_rows: int = Field(30, ge=1, le=1_000_000)
    """New labels that must gather before a strategy that needs many of them adapts."""
    strategies: list[str] | None = Field(None, min_length=1, max_length=30)
    """The lanes to run."""
    serve: str | None = None
    """The strategy that answers predictions. By default `auto`, or else the first one."""
    paused: bool = False
    """While paused, batches are scored but not learnt. The first batch after the pause catches up."""
    approval: bool = False
    """Changes to the settings and the pin wait for a second admin key."""
    keep_days: float = Field(30, ge=0, le=36_500)
    """How long a replaced version's model is kept for late labels."""
    search: SearchSettings = SearchSettings()
    sable: SableSettings = SableSettings()
    auto: AutoSettings = AutoSettings()

    @model_validator(mode="after")
    def _limits_fit_targets(self) -> Self:
        for grade, limits in (("", self.limits), *self.grade_limits.items()):
            of_grade = grade and f" for the grade {grade!r}"
            for target, (low, high) in limits.items():
                if target not in self.targets:
                    raise ValueError(f"limits{of_grade} name {target!r}, which is not a target")
                if low is None and high is None:
                    raise ValueError(f"the limits of {target!r}{of_grade} need a low or a high one")
                if low is not None and high is not None and low > high:
                    raise ValueError(f"the limits of {target!r}{of_grade} must be given low first, then high")
        for target in self.signs:
            if target not in self.targets or self.task == "classify":
                raise ValueError(f"signs name {target!r}, which is not a target whose value is predicted")
        if self.sample_window and self.task == "classify":
            raise ValueError("sample_window needs targets whose value is predicted, and not their states")
        return self

    @property
    def outputs(self) -> tuple[Output, ...]:
        if self.task == "classify":
            return (Output(STATE, numeric=False, ordinal=all(map(self.limits_of, self.targets))),)
        return tuple(Output(name, numeric=True, limits=self.limits_of(name)) for name in self.targets)
