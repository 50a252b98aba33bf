"""How one configuration fared, and its stored form, the trial."""

from dataclasses import dataclass
from statistics import fmean

from adaptsense.domain.data import Json
from adaptsense.domain.strategy import Trial
from adaptsense.search.problem import Configuration, Space

COMPLETE = "complete"
OUT_OF_TIME = "out of time"


@dataclass(frozen=True)
class TrialScore:
    configuration: Configuration
    status: str
    losses: tuple[float, ...] = ()  # of the whole folds that it ran
    estimate: float | None = None  # of its error on all folds
    sample: float | None = None  # its loss on the first fold when trained on a sample
    seconds: float = 0
    message: str | None = None

    @property
    def error(self) -> float | None:
        return fmean(self.losses) if self.losses else None

    def trial(self, space: Space, batch: int, number: int, detail: Json) -> Trial:
        stored, summary = space.write(self.configuration)
        fields: Json = {"summary": summary, "folds": list(self.losses), **detail}
        optional = {"estimate": self.estimate, "sample": self.sample, "message": self.message}
        fields |= {name: value for name, value in optional.items() if value is not None}
        return Trial(batch, number, stored, self.status, self.error, self.seconds, fields)

    @classmethod
    def of(cls, trial: Trial, space: Space) -> "TrialScore | None":
        """None where the space no longer knows the trial's configuration."""
        if (configuration := space.read(trial.pipeline)) is None:
            return None
        detail = trial.detail
        return cls(
            configuration,
            trial.status,
            tuple(detail.get("folds", ())),
            detail.get("estimate"),
            detail.get("sample"),
            trial.seconds,
            detail.get("message"),
        )
