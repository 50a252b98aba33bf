"""`backtest`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptsense.cli import reading
from adaptsense.cli.opening import installation
from adaptsense.cli.search import start_text
from adaptsense.core.problems import BadInput

if TYPE_CHECKING:
    from adaptsense.backtest import Dataset, Plan, Result
    from adaptsense.core.settings.sensor import SensorSettings


def _option(panel: str, text: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **options)


_SPLIT, _SEARCH, _OUTPUT = "History and batches", "Strategies and searches", "Output"


def backtest(
    file: reading.File,
    target: reading.Targets = None,
    limits: reading.Limits = None,
    task: reading.Task = None,
    time: reading.Time = None,
    ignore: reading.Ignore = None,
    missing: reading.Missing = None,
    assignments: reading.Set = None,
    labels: Annotated[
        Path | None, _option("Reading the file", "A second file, with the lab results.", metavar="FILE")
    ] = None,
    train: Annotated[
        float, _option(_SPLIT, "The history: a share below 1, or rows.", metavar="SHARE|ROWS", min=0, max=1e9)
    ] = 0.7,
    batches: Annotated[
        int | None,
        _option(_SPLIT, "Split the rest into this many. By default, results come one at a time.", min=1),
    ] = None,
    batch_size: Annotated[
        int | None, _option(_SPLIT, "Or into batches of this many rows.", min=1, max=10**9)
    ] = None,
    label_delay: Annotated[
        str | None,
        _option(
            _SPLIT,
            "Until a label is known, such as 20 or 3h. By default, as the file says.",
            metavar="ROWS|DURATION",
        ),
    ] = None,
    strategy: Annotated[
        list[str] | None, _option(_SEARCH, "Repeat for several. By default, a new sensor's.", metavar="NAME")
    ] = None,
    initial_seconds: Annotated[
        float | None, _option(_SEARCH, "The first search's budget. By default 60.")
    ] = None,
    batch_seconds: Annotated[
        float | None, _option(_SEARCH, "Each later search's budget. By default 10.")
    ] = None,
    trials: Annotated[int | None, _option(_SEARCH, "A reproducible budget, in place of seconds.")] = None,
    workers: Annotated[
        int | None, _option(_SEARCH, "Trials at a time. By default, one per core.", min=1, max=256)
    ] = None,
    seed: Annotated[int | None, _option(_SEARCH, "By default 0.")] = None,
    start: Annotated[
        Path | None,
        _option(_SEARCH, "Start from this pipeline: our JSON, or Auto-WEKA's result.", metavar="FILE"),
    ] = None,
    as_json: Annotated[bool, _option(_OUTPUT, "Print the errors document.", "--json")] = False,
    report: Annotated[
        Path | None, _option(_OUTPUT, "Also write a report with charts.", metavar="FILE.html", dir_okay=False)
    ] = None,
) -> None:
    """Replay a file as history and then batches, and compare the strategies' errors."""
    from adaptsense.backtest import Dataset, Plan
    from adaptsense.backtest.pace import paced
    from adaptsense.backtest.summary import document_of, table_of
    from adaptsense.dashboard.recommendation import recommendation
    from adaptsense.view.fitting import with_task

    if batches and batch_size:
        raise BadInput("give --batches or --batch-size, not both")
    if (train >= 1 and not train.is_integer()) or train != train:
        raise BadInput("--train takes a share below 1, or a whole number of rows")
    if report and not report.parent.is_dir():
        raise BadInput(f"--report: there is no folder {report.parent}")
    if (
        report
        and report.exists()
        and any(path and path.exists() and report.samefile(path) for path in (file, labels))
    ):
        raise BadInput("--report would overwrite the data; give another file")
    search = {
        "initial_seconds": initial_seconds,
        "batch_seconds": batch_seconds,
        "trials": trials,
        "seed": seed,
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
        extra={"strategies": strategy, "label_delay": label_delay}
        | {f"search.{key}": value for key, value in search.items()},
    )
    table = reading.read_file(file, settings)
    lab = labels and reading.read_file(labels, settings, table, expect="labels")
    schema = (lab or table).schema
    settings = with_task(settings, schema)
    dataset = Dataset.of_uploads(settings, table, *([lab] if lab else []))
    for name, reasons in dataset.unused.items():
        for reason, count in reasons.items():
            print(f"Lab results for {name} that are left out, {reason}: {count:,}.", file=sys.stderr)
    plan = Plan(train, batches, batch_size)
    settings, assumptions = paced(dataset, settings, plan)
    for sentence in assumptions:
        print(sentence, file=sys.stderr)
    result = _run(dataset, settings, plan, workers)
    document = document_of(result)
    if as_json:
        print(json.dumps(document, indent=1))
    else:
        print(table_of(document), recommendation(document), sep="\n\n")
    if report:
        from adaptsense.dashboard.report import render

        report.write_text(
            render(result, title=file.name, units=schema.units, assumptions=assumptions), encoding="utf-8"
        )
        print(f"The report is in {report}.", file=sys.stderr)


def _run(dataset: "Dataset", settings: "SensorSettings", plan: "Plan", workers: int | None) -> "Result":
    import logging

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from adaptsense import backtest, pipeline
    from adaptsense.strategies import check_strategy, lanes_of, make_strategy
    from adaptsense.weka.engine import Engine

    logging.getLogger("adaptsense").addHandler(logging.NullHandler())  # the table lists failed adaptations
    site = installation()
    pipeline.check_settings(settings, site.jars)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Engine(workers=workers or site.workers, heap_mb=site.heap_mb, jars=site.jars) as engine:
        strategies = {name: make_strategy(name, engine) for name in lanes_of(settings)}
        for name, strategy in strategies.items():
            check_strategy(name, strategy, settings)
        with Progress(*columns, console=Console(stderr=True)) as progress:
            bars = {name: progress.add_task(name) for name in strategies}
            return backtest.backtest(
                dataset,
                settings,
                strategies,
                plan,
                lambda name, done, steps: progress.update(bars[name], completed=done, total=steps),
            )
