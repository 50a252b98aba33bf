"""The strategies by name: our own, and those that other packages add."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING

from adaptsense.domain.problems import BadInput, reason_of
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Strategy
from adaptsense.online.strategies.last_value import LastValue

if TYPE_CHECKING:
    from adaptsense.models.weka.engine import Engine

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
        from adaptsense.online.strategies.pipelines import PipelineStrategy

        return PipelineStrategy(name, engine)
    if name in SABLES:
        from adaptsense.online.strategies.sable import Sable

        return Sable(name)
    if name == "auto":
        from adaptsense.online.strategies.auto import Auto

        return Auto(engine)
    if name == "last-value":
        return LastValue()
    if name not in plugins():
        raise BadInput(f"there is no strategy {name!r}; choose from {', '.join((*NAMES, *plugins()))}")
    try:
        found = plugins()[name].load()
        return found() if isinstance(found, type) else found
    except Exception as error:
        raise BadInput(f"the plug-in {name!r} cannot be loaded: {reason_of(error)}") from error


@cache
def plugins() -> dict[str, EntryPoint]:
    """Each entry point names a strategy, or its class. None can take the place of one of ours."""
    return {each.name: each for each in entry_points(group="adaptsense.strategies") if each.name not in NAMES}


def lanes_of(settings: SensorSettings) -> list[str]:
    """The strategies that a sensor runs."""
    if settings.strategies is not None:
        return list(dict.fromkeys(settings.strategies))
    return [*PIPELINES, "last-value", "auto", *(["sable-xv-rc"] if settings.task == "regress" else [])]


def check_settings(settings: SensorSettings, strategies: Mapping[str, Strategy], jars: Path | None) -> None:
    """Raises BadInput unless the strategies, and the search's engine, can run under these settings."""
    from adaptsense.models import pipelines as pipeline

    check_tasks(settings, strategies)
    pipeline.check_settings(settings, jars)
    if settings.search.engine == "auto-weka":
        from adaptsense.models.pipelines.jars import jar_folder
        from adaptsense.models.weka.auto_weka import requirements

        requirements(jar_folder(jars))


def check_tasks(settings: SensorSettings, strategies: Mapping[str, Strategy]) -> None:
    for name, strategy in strategies.items():
        task = strategy.traits(settings).task
        if task and settings.task and task != settings.task:
            what = "numbers" if task == "regress" else "states"
            raise BadInput(f"{name} predicts {what}, so it cannot run when the task is {settings.task}")
