"""`backtest`: replay a plant's history, and compare the strategies on it."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adaptsense.client.frames import errors_frame
from adaptsense.dashboard import offline, report
from adaptsense.dashboard.recommendation import best_strategy, recommendation
from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.upload import Upload
from adaptsense.library.inputs import Data, frame_of, read, settings_of, tables_of
from adaptsense.library.threads import one_thread
from adaptsense.models.weka.engine import Engine
from adaptsense.online import replay
from adaptsense.online.replay.alignment import misalignments
from adaptsense.online.replay.delay import with_delay
from adaptsense.online.replay.pace import paced
from adaptsense.online.replay.summary import document_of, table_of
from adaptsense.online.strategies import check_settings, lanes_of, make_strategy
from adaptsense.settings import installation
from adaptsense.tables.view.compatibility import with_task


@dataclass(frozen=True, repr=False)
class Backtest:
    """In a notebook it shows as its report."""

    result: replay.Result
    title: str
    units: Mapping[str, str]
    assumptions: Sequence[str]
    notes: Sequence[str]
    """How the data was read, what was left out, and what had to be assumed."""
    index: Any = field(default=None)
    doubts: Sequence[str] = ()
    """Those of the notes that are about the tables, and how results pair with rows."""

    @cached_property
    def errors(self) -> Json:
        """The errors document, as `adaptsense backtest --json` prints it."""
        return document_of(self.result)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each strategy."""
        return errors_frame(self.errors)

    @property
    def recommendation(self) -> str:
        return recommendation(self.errors)

    def predictions(self, strategy: str | None = None) -> pd.DataFrame:
        """What a strategy, by default `auto` or else the first, predicted for each scored row."""
        lanes, record = self.result.lanes, self.result.record
        name = strategy or ("auto" if "auto" in lanes else next(iter(lanes)))
        if name not in lanes:
            raise BadInput(f"this backtest ran {', '.join(lanes)}, and not {name!r}")
        batches, columns = lanes[name].predictions, dict[str, Any]()
        keys = np.concatenate([batch.keys for batch in batches])
        for output in self.result.settings.outputs:
            parts = {"": "y", " low": "low", " high": "high"} if output.numeric else {"": "y"}
            for suffix, part in (parts | {" good": "good"}).items():
                cells = [getattr(batch.outputs[output.name], part) for batch in batches]
                columns[output.name + suffix] = np.concatenate(cells)
            columns[f"{output.name} lab"] = record.truth(output, keys)
        return pd.DataFrame(columns, index=self._index[keys]).iloc[np.argsort(keys)]

    @property
    def _index(self) -> Any:
        """The frame's own where its rows are the data set's, one for one."""
        dataset, own = self.result.record.dataset, self.index
        if own is not None and len(own) == len(dataset):
            if not dataset.timed:
                return own
            if isinstance(own, pd.DatetimeIndex):
                return own.sort_values()
        if dataset.timed:
            return pd.to_datetime(dataset.rows.times, unit="us", utc=True).rename("time")
        return pd.RangeIndex(len(dataset))

    def report(self, path: str | PathLike[str] | None = None) -> str:
        """The charts as one HTML page that needs no network. With a path, it is also written there."""
        page = report.render(self.result, title=self.title, units=self.units, assumptions=self.assumptions)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def __repr__(self) -> str:
        return f"{table_of(self.errors)}\n\n{self.recommendation}"

    def _repr_html_(self) -> str:
        return offline.framed(self.report())


def backtest(
    data: "Data | Sequence[Data]",
    labels: "Data | None" = None,
    *,
    train: float = 0.7,
    batches: int | None = None,
    batch_size: int | None = None,
    workers: int | None = None,
    **settings: Any,
) -> Backtest:
    """Learn the first rows, and then predict and learn the others in turn, as a live sensor would.

    `data` may be a list of exports, of other periods or other tags. `labels` are lab results, if they are not
    in `data`; they make no rows. `train` is a share below 1, or a number of rows.
    Results come one at a time, unless `batches` or `batch_size` (in rows) groups them. All other keywords are
    a sensor's settings, of which `targets` is required. Raises BadInput.
    """
    found = run(data, labels, settings_of(settings), replay.Plan(train, batches, batch_size), workers)
    for doubt in found.doubts:
        warnings.warn(doubt, stacklevel=2)
    return found


def run(
    data: "Data | Sequence[Data]",
    labels: "Data | None",
    settings: SensorSettings,
    plan: replay.Plan,
    workers: int | None = None,
    tell: Callable[[str], None] = lambda note: None,
    progress: Callable[[str, int, int], None] = lambda lane, done, steps: None,
) -> Backtest:
    """`tell` gets each note before the work begins."""
    tables, uploads, notes = tables_of(data), list[Upload](), list[str]()
    for table in tables:
        upload, more = read(table, settings, uploads, numbered=labels is not None)
        uploads, notes = [*uploads, upload], notes + more
    if labels is not None:
        upload, more = read(labels, settings, uploads, expect="labels", numbered=True)
        uploads, notes = [*uploads, upload], notes + more
    for note in notes:
        tell(note)
    schema = uploads[-1].schema
    settings = with_task(settings, schema)
    dataset = replay.Dataset.of_uploads(settings, *uploads)
    unused = [
        f"Lab results for {name} that are left out, {reason}: {count:,}."
        for name, reasons in dataset.unused.items()
        for reason, count in reasons.items()
    ]
    for note in unused:
        tell(note)
    settings, assumptions = paced(dataset, settings, plan)
    misaligned = list(misalignments(dataset))
    assumptions = [*misaligned, *assumptions]
    for note in assumptions:
        tell(note)
    logging.getLogger("adaptsense").addHandler(logging.NullHandler())  # the errors list failed adaptations
    site = installation()
    with (
        Engine(workers=workers or site.workers, heap_mb=site.heap_mb, jars=site.jars) as engine,
        one_thread(),
    ):
        strategies = {name: make_strategy(name, engine) for name in lanes_of(settings)}
        check_settings(settings, strategies, site.jars)
        result = replay.backtest(dataset, settings, strategies, plan, progress)
        result = with_delay(result, best_strategy(result.errors()), strategies, plan, progress)
    frame = frame_of(tables[0])
    title, index = (
        (Path(tables[0]).name, None) if frame is None else (", ".join(settings.targets), frame.index)
    )
    said = [*notes, *unused, *assumptions]
    return Backtest(result, title, schema.units, assumptions, said, index, [*notes, *misaligned])
