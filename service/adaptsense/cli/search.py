"""`search`."""

import json
import time as clock
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from adaptsense.cli import reading
from adaptsense.cli.opening import installation
from adaptsense.cli.reading import option
from adaptsense.domain.problems import BadInput

if TYPE_CHECKING:
    from adaptsense.domain.settings.search import SearchSettings
    from adaptsense.domain.settings.sensor import SensorSettings
    from adaptsense.domain.strategy import Trial
    from adaptsense.models.pipelines.table import Table
    from adaptsense.models.weka.engine import Engine

_BUDGET, _SPACE, _OUTPUT = "Budget", "What to search", "Output"
_METRICS = "error-rate, balanced-error, kappa or log-loss; for numbers, mae or rmse. By default, the first."
_CAUTION = (
    "A validation error compares pipelines. It is not the error to expect on later rows: "
    "`adaptsense backtest` measures that."
)


def search(
    file: reading.File,
    target: reading.Targets = None,
    limits: reading.Limits = None,
    task: reading.Task = None,
    time: reading.Time = None,
    ignore: reading.Ignore = None,
    missing: reading.Missing = None,
    assignments: reading.Set = None,
    seconds: Annotated[float | None, option(_BUDGET, "How long to search. By default 60.")] = None,
    trials: Annotated[int | None, option(_BUDGET, "A reproducible budget, in place of seconds.")] = None,
    workers: Annotated[
        int | None, option(_BUDGET, "Trials at a time. By default, one per core.", min=1, max=256)
    ] = None,
    memory: Annotated[
        int | None, option(_BUDGET, "Each worker's Java heap. By default 1024.", metavar="MB", max=2**20)
    ] = None,
    seed: Annotated[int | None, option(_BUDGET, "By default 0.")] = None,
    engine_name: Annotated[
        str | None,
        option(_SPACE, "Our own search, or the real Auto-WEKA.", "--engine", metavar="smac|auto-weka"),
    ] = None,
    metric: Annotated[str | None, option(_SPACE, _METRICS, metavar="NAME")] = None,
    validation: Annotated[
        str | None,
        option(_SPACE, "By default time-ordered if the rows have times.", metavar="shuffled|time-ordered"),
    ] = None,
    folds: Annotated[int | None, option(_SPACE, "By default 5 shuffled, or 10 time-ordered.")] = None,
    only: Annotated[
        list[str] | None,
        option(_SPACE, "Such as predictor=J48,IBk or meta=none.", metavar="SLOT=METHOD,..."),
    ] = None,
    exclude: Annotated[list[str] | None, option(_SPACE, "A method to leave out.", metavar="METHOD")] = None,
    start: Annotated[
        Path | None,
        option(_SPACE, "A pipeline to start from: our JSON or Auto-WEKA's result.", metavar="FILE"),
    ] = None,
    best: Annotated[int, option(_OUTPUT, "How many pipelines to print.", min=1, max=1000)] = 1,
    as_json: Annotated[bool, option(_OUTPUT, "Print JSON.", "--json")] = False,
) -> None:
    """Find the best WEKA pipelines for a file, as Auto-WEKA does."""
    from adaptsense.models.pipelines.commands import command_line
    from adaptsense.models.weka.engine import Engine
    from adaptsense.online.strategies import check_settings

    if seconds is not None and trials is not None:
        raise BadInput("give --seconds or --trials, not both")
    options = {
        "space": "paper",
        "engine": engine_name,
        "initial_seconds": seconds,
        "trials": trials,
        "seed": seed,
        "metric": metric,
        "validation": validation,
        "folds": folds,
        "only": _by_slot(only or []),
        "exclude": [name.strip() for names in exclude or () for name in names.split(",")],
        "start": start and start_text(start),
    }
    settings = reading.sensor_settings(
        targets=target or reading.default_targets(file),
        time=time,
        ignore=ignore,
        missing=missing,
        limits=limits,
        task=task,
        assignments=assignments,
        extra={f"search.{key}": value for key, value in options.items()},
    )
    if settings.search.space != "paper":
        raise BadInput(
            "`search` takes each row by itself, so it has no lags; `adaptsense "
            "backtest` searches the plant's space"
        )
    settings, table, filled = _tables(file, settings)
    site = installation()
    check_settings(settings, {}, site.jars)
    heap = site.heap_mb if memory is None else memory
    with Engine(workers=workers or site.workers, heap_mb=heap, jars=site.jars) as engine:
        result = _run(engine, table, filled, settings.search, best)
    for entry in result["best"]:
        pipeline = engine.catalogue.read(entry["pipeline"])
        command = command_line(
            engine.catalogue, pipeline, numeric=not table.states, seed=settings.search.seed
        )
        entry |= {"summary": pipeline.summary, "command": command}
    print(json.dumps(result, indent=1) if as_json else _text(result))


def start_text(path: Path) -> str:
    """The text of a file that gives a pipeline. Of Auto-WEKA's whole output, only the result."""
    from adaptsense.library.inputs import file_bytes

    with file_bytes(path) as data:
        text = data.decode("utf-8-sig", "replace")
    at = text.find("best classifier:")
    return text if at < 0 else "\n".join(text[at:].splitlines()[:6])


def _by_slot(options: Sequence[str]) -> dict[str, list[str]]:
    only: dict[str, list[str]] = {}
    for given in options:
        slot, equals, names = given.partition("=")
        if not equals:
            raise BadInput(f"--only takes SLOT=METHOD,..., such as predictor=J48,IBk, not {given!r}")
        only.setdefault(slot.strip(), []).extend(name.strip() for name in names.split(","))
    return only


def _tables(file: Path, settings: "SensorSettings") -> tuple["SensorSettings", "Table", "Table"]:
    """The settings that the file implies; the labelled rows; and those with gaps filled from earlier rows."""
    import numpy as np

    from adaptsense.domain.data import Window
    from adaptsense.domain.outputs import present
    from adaptsense.library.inputs import read
    from adaptsense.models.pipelines.table import Table, held
    from adaptsense.online.replay import Dataset
    from adaptsense.tables.view.compatibility import with_task

    upload, notes = read(file, settings)
    for note in notes:
        reading.tell(note)
    settings = with_task(settings, upload.schema)
    dataset = Dataset.of_uploads(settings, upload)
    if dataset.timed and "validation" not in settings.search.model_fields_set:
        # Shuffled folds would let a pipeline copy the labels of a row's neighbours in time.
        in_order = settings.search.model_copy(update={"validation": "time-ordered"})
        settings = settings.model_copy(update={"search": in_order})
    if len(settings.outputs) > 1:
        raise BadInput("a pipeline predicts one number: search for each --target by itself")
    (labels,) = dataset.labels(settings).values()
    window = Window(dataset.rows, np.flatnonzero(present(labels)))
    y = labels[window.at]
    return settings, Table.of(window.x, y, dataset.tags), Table.of(held(window), y, dataset.tags)


def _run(
    engine: "Engine", table: "Table", filled: "Table", settings: "SearchSettings", best: int
) -> dict[str, Any]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    from adaptsense.online.replay.memory import MemoryLog
    from adaptsense.search.tuning.driver import search_pipelines
    from adaptsense.search.tuning.plain import Plain

    began, budget = clock.monotonic(), settings.initial_seconds
    columns = BarColumn(), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as progress:
        bar = progress.add_task("starting WEKA", total=settings.trials or budget)

        class Shown(MemoryLog):
            def record(self, trials: Sequence["Trial"]) -> None:
                count = trials[-1].number + 1
                done = count if settings.trials else clock.monotonic() - began
                progress.update(bar, completed=done, description=f"{count:,} tried")

        result = search_pipelines(lambda: Plain(engine, table, settings, filled), Shown(), budget, best=best)
    del result["history"]
    result["validation"] = "shuffled" if settings.engine == "auto-weka" else settings.validation
    return {"trials": result["trials"], "seconds": round(clock.monotonic() - began, 2)} | result


def _text(result: dict[str, Any]) -> str:
    metric = {"kappa": "1 - kappa"}.get(result["metric"], result["metric"])
    blocks = [f"Pipelines scored: {result['trials']:,} in {result['seconds']:.1f} s."]
    for rank, entry in enumerate(result["best"], 1):
        error = "not scored" if entry["validation_error"] is None else f"{entry['validation_error']:.4g}"
        slots = {slot: part for slot, part in entry["pipeline"].items() if part}
        lines = [f"validation {metric}: {error}", f"WEKA: {entry['command']}", f"JSON: {json.dumps(slots)}"]
        blocks.append("\n   ".join([f"{rank}. {entry['summary']}", *lines]))
    return "\n\n".join([*blocks, *filter(None, [result.get("note")]), _CAUTION])
