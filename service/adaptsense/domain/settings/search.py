"""Settings of pipeline searches."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

from adaptsense.domain.settings.base import Settings, else_refused

Slot: TypeAlias = Literal[
    "lags",
    "memory",
    "missing",
    "outliers",
    "transformation",
    "reduction",
    "sampling",
    "predictor",
    "meta",
    "bias",
]
Metric: TypeAlias = Literal["error-rate", "balanced-error", "kappa", "log-loss", "mae", "rmse"]
NUMERIC_METRICS = ("mae", "rmse")


class SearchSettings(Settings):
    space: Literal["plant", "paper"] = "plant"
    """`plant` adds lags, memory and a bias update, and validates forward in time.

    `paper` is Martin Salvador et al.'s.
    """
    engine: Literal["smac", "auto-weka"] = "smac"
    """Our own search, or the real Auto-WEKA, whose package must be in the folder of jars."""
    initial_seconds: float = Field(60, gt=0, le=604_800)
    """Budget of the first search, shared between the targets."""
    batch_seconds: float = Field(10, gt=0, le=604_800)
    """Budget of each later search, shared between the targets."""
    trials: int | None = Field(None, ge=1, le=100_000)
    """A budget in trials for every search, in place of seconds. Results are then reproducible."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seed of everything random."""
    validation: Literal["shuffled", "time-ordered"] = "shuffled"
    """In the paper's space: whether folds are drawn at random, or each is predicted from the rows before it.
    """
    folds: int | None = Field(None, ge=2, le=100)
    """By default five, of which a short budget on many rows scores only some."""
    metric: Metric | None = None
    """What a search minimises. By default `error-rate` for states and `mae` for numbers."""
    only: dict[Slot, list[str]] = Field(default_factory=dict)
    """By slot, the only methods that a search may put there; `none` allows an empty slot."""
    exclude: list[str] = Field(default_factory=list, max_length=200)
    """Methods that a search may use nowhere."""
    start: Annotated[dict[str, Any] | str, else_refused("give an object or a text")] | None = None
    """The pipeline to start from: our JSON, Auto-WEKA's result, or a WEKA command line."""
    tune: bool = True
    """Whether to search at all. If not, the lanes keep `start`, or else the default pipeline."""
