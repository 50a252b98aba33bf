"""The strategies by name."""

from typing import TYPE_CHECKING

from adaptsense.core.problems import BadInput
from adaptsense.core.settings.sensor import SensorSettings
from adaptsense.core.strategy import Strategy
from adaptsense.strategies.last_value import LastValue

if TYPE_CHECKING:
    from adaptsense.weka.engine import Engine

PIPELINES = ("baseline", "batch", "batch-smac", "cumulative", "cumulative-smac")
SABLES = (
    *(f"sable-{mechanism}{rc}" for mechanism in (0, 1, 2, 3, 4, "xv") for rc in ("", "-rc")),
    "sable-retrain",
    "sable-optimal",
)
NAMES = (*PIPELINES, "last-value", "auto", *SABLES)


def make_strategy(name: str, engine: "Engine") -> Strategy:
    """Each family is imported on first use, which keeps start-up quick."""
    if name in PIPELINES:
        from adaptsense.strategies.pipelines import PipelineStrategy

        return PipelineStrategy(name, engine)
    if name in SABLES:
        from adaptsense.strategies.sable import Sable

        return Sable(name)
    if name == "auto":
        from adaptsense.strategies.auto import Auto

        return Auto(engine)
    if name == "last-value":
        return LastValue()
    raise BadInput(f"there is no strategy {name!r}; choose from {', '.join(NAMES)}")


def lanes_of(settings: SensorSettings) -> list[str]:
    """The strategies that a sensor runs."""
    if settings.strategies is not None:
        return list(dict.fromkeys(settings.strategies))
    return [*PIPELINES, "last-value", "auto", *(["sable-xv-rc"] if settings.task == "regress" else [])]


def check_strategy(name: str, strategy: Strategy, settings: SensorSettings) -> None:
    if strategy.traits(settings).numeric_only and settings.task == "classify":
        raise BadInput(f"{name} predicts numbers, so it cannot run when the task is classify")
