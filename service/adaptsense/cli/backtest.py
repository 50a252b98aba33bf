"""`backtest`."""

import json
from pathlib import Path
from typing import Annotated

from adaptsense.cli import reading
from adaptsense.cli.reading import option
from adaptsense.cli.search import start_text
from adaptsense.domain.problems import BadInput

_SPLIT, _SEARCH, _OUTPUT = "History and batches", "Strategies and searches", "Output"


def backtest(
    files: reading.Files,
    target: reading.Targets = None,
    limits: reading.Limits = None,
    task: reading.Task = None,
    time: reading.Time = None,
    ignore: reading.Ignore = None,
    missing: reading.Missing = None,
    assignments: reading.Set = None,
    labels: Annotated[
        Path | None, option("Reading the file", "The lab's file. It makes no rows.", metavar="FILE")
    ] = None,
    train: Annotated[
        float, option(_SPLIT, "The history: a share below 1, or rows.", metavar="SHARE|ROWS", min=0, max=1e9)
    ] = 0.7,
    batches: Annotated[
        int | None,
        option(_SPLIT, "Split the rest into this many. By default, results come one at a time.", min=1),
    ] = None,
    batch_size: Annotated[
        int | None, option(_SPLIT, "Or into batches of this many rows.", min=1, max=10**9)
    ] = None,
    label_delay: Annotated[
        str | None,
        option(
            _SPLIT,
            "Until a label is known, such as 20 or 3h. By default, as the file says.",
            metavar="ROWS|DURATION",
        ),
    ] = None,
    strategy: Annotated[
        list[str] | None, option(_SEARCH, "Repeat for several. By default, a new sensor's.", metavar="NAME")
    ] = None,
    initial_seconds: Annotated[
        float | None, option(_SEARCH, "The first search's budget. By default 60.")
    ] = None,
    batch_seconds: Annotated[
        float | None, option(_SEARCH, "Each later search's budget. By default 10.")
    ] = None,
    trials: Annotated[int | None, option(_SEARCH, "A reproducible budget, in place of seconds.")] = None,
    workers: Annotated[
        int | None, option(_SEARCH, "Trials at a time. By default, one per core.", min=1, max=256)
    ] = None,
    seed: Annotated[int | None, option(_SEARCH, "By default 0.")] = None,
    start: Annotated[
        Path | None,
        option(_SEARCH, "Start from this pipeline: our JSON, or Auto-WEKA's result.", metavar="FILE"),
    ] = None,
    as_json: Annotated[bool, option(_OUTPUT, "Print the errors document.", "--json")] = False,
    report: Annotated[
        Path | None, option(_OUTPUT, "Also write a report with charts.", metavar="FILE.html", dir_okay=False)
    ] = None,
) -> None:
    """Replay a file as history and then batches, and compare the strategies' errors."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

    from adaptsense.library.backtesting import run
    from adaptsense.online.replay import Plan

    plan = Plan(train, batches, batch_size)
    if report and not report.parent.is_dir():
        raise BadInput(f"--report: there is no folder {report.parent}")
    sources = [path for path in (*files, labels) if path and path.exists()]
    if report and report.exists() and any(map(report.samefile, sources)):
        raise BadInput("--report would overwrite the data; give another file")
    search = {
        "initial_seconds": initial_seconds,
        "batch_seconds": batch_seconds,
        "trials": trials,
        "seed": seed,
        "start": start and start_text(start),
    }
    settings = reading.sensor_settings(
        targets=target or reading.default_targets(files[0]),
        time=time,
        ignore=ignore,
        missing=missing,
        limits=limits,
        task=task,
        assignments=assignments,
        extra={"strategies": strategy, "label_delay": label_delay}
        | {f"search.{key}": value for key, value in search.items()},
    )
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stderr=False) as progress:
        bars: dict[str, TaskID] = {}

        def show(lane: str, done: int, steps: int) -> None:
            if lane not in bars:
                bars[lane] = progress.add_task(lane)
            progress.update(bars[lane], completed=done, total=steps)

        result = run(files, labels, settings, plan, workers, reading.tell, show)
    print(json.dumps(result.errors, indent=1) if as_json else result)
    if report:
        result.report(report)
        reading.tell(f"The report is in {report}.")
