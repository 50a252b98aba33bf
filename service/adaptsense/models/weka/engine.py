"""Fitting, scoring and predicting with pipelines, in WEKA children that stay warm."""

import hashlib
import os
import threading
import weakref
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from adaptsense.domain.data import Floats, Ints, Json
from adaptsense.domain.problems import BadInput, Failure, Interrupted, UnreadableModel
from adaptsense.models.pipelines.commands import Writer
from adaptsense.models.pipelines.cost import affordable_rows, estimate
from adaptsense.models.pipelines.jars import jar_folder, load_catalogue
from adaptsense.models.pipelines.parts import PREPROCESSING, Pipeline
from adaptsense.models.pipelines.prepare import DECOMPOSITIONS, Prepared
from adaptsense.models.pipelines.table import Table
from adaptsense.models.weka.cache import Cache
from adaptsense.models.weka.children import ChildPool
from adaptsense.models.weka.outputs import Decoder
from adaptsense.models.weka.wire import Arrays
from adaptsense.support import forks
from adaptsense.support.precedence import Precedence
from adaptsense.support.threads import safety_seconds

FIT_SECONDS = 40
"""A fit that is estimated to take longer learns from a sample of the rows."""
LEAST_HEAP_MB = 16
OVERHEAD_MB = 400
"""What a child may hold beside its heap: Python, the JVM itself, and cached tables."""
_PREDICT_ROWS = 1024
_PREDICT_SECONDS = 120


@dataclass(frozen=True, eq=False)
class Fold:
    """Which rows of a table to learn from, and which to predict."""

    table: Table
    train: Ints
    test: Ints

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.train.tobytes() + b"|" + self.test.tobytes()).hexdigest()


@dataclass(frozen=True, eq=False)
class Fitted:
    """`arrays` is all that `Engine.predict` needs; its "states" name the columns of probabilities."""

    arrays: Arrays
    rows: int  # learnt from; fewer than were given where those were too many
    matters: tuple[int, ...]  # the columns that reach the predictor


class Engine:
    """Thread-safe. No child starts until it is needed, and none outlives this process.

    Predictions, plain fits and trials each have children of their own, so none queues behind another.
    A call whose child is killed from outside is repeated, and raises Interrupted if that keeps happening.
    """

    def __init__(
        self,
        *,
        workers: int | None = None,
        heap_mb: int = 1024,
        jars: Path | None = None,
        home: Path | None = None,
        background: bool = False,
    ) -> None:
        if heap_mb < LEAST_HEAP_MB:
            raise BadInput(f"WEKA needs a heap of at least {LEAST_HEAP_MB} MB")
        if workers is not None and workers < 1:
            raise BadInput("a search needs at least one worker")
        self.workers = workers or _usable_cores()
        self.catalogue = load_catalogue(jars)
        self.jars = folder = jar_folder(jars)
        self.heap_mb = heap_mb
        self.precedence = Precedence()  # of steps over trials that run in this process
        setup = {
            "heap_mb": heap_mb,
            "jars": sorted(map(str, folder.glob("*.jar"))) if folder else [],
            "extra": [component.weka for component in self.catalogue.extra],
            "background": False,
        }
        self._predicting = ChildPool(1, setup, home)
        self._fitting = ChildPool(min(4, max(1, self.workers // 2)), setup, home)
        self._scoring = ChildPool(self.workers, setup | {"background": background}, home)
        self._finalizer = forks.finalize(self, _close, self._predicting, self._fitting, self._scoring)
        self._fits: Cache[Fitted] = Cache(64 * 2**20, 8)
        self._fits_lock = threading.Lock()
        self._running: weakref.WeakValueDictionary[str, threading.Semaphore] = weakref.WeakValueDictionary()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill the children. Calls under way, and later ones, raise Interrupted."""
        self._finalizer()

    def warm(self) -> None:
        """Start the predicting child, and return when it is ready."""
        self._predicting.warm()

    def rest(self, seconds: float) -> None:
        """End the fitting and the scoring children if they have been idle for so long."""
        self._fitting.rest(seconds)
        self._scoring.rest(seconds)

    def healthy(self) -> bool:
        """Whether predictions can be answered. Starts the predicting child if it is not running."""
        try:
            self.warm()
        except (Interrupted, RuntimeError, OSError):
            return False
        return True

    @property
    def pids(self) -> dict[str, list[int]]:
        """The living children, by what they do."""
        return {"predict": self._predicting.pids, "fit": self._fitting.pids, "score": self._scoring.pids}

    def fit(self, pipeline: Pipeline, table: Table, *, seed: int = 0) -> Fitted:
        """Fit to at least one row, within bounds on time and memory. Raises Failure.

        Equal calls, at once or soon after each other, make one fit.
        """
        key = f"{table.digest} {seed} {pipeline}"
        with self._fits_lock:
            turn = self._running.setdefault(key, threading.Semaphore())
        with turn:
            with self._fits_lock:
                fitted = self._fits.get(key)
            if fitted is None:
                fitted = self._fit(pipeline, table, seed)
                with self._fits_lock:
                    self._fits.put(key, fitted, fitted.arrays["weka"].nbytes)
        return fitted

    def _fit(self, pipeline: Pipeline, table: Table, seed: int) -> Fitted:
        request = self._request("fit", pipeline, table, seed)
        count = affordable_rows(pipeline, table.shape, FIT_SECONDS)
        order = np.random.default_rng(seed).permutation(len(table))
        while True:
            seconds = safety_seconds(estimate(pipeline, replace(table.shape, rows=count)).fit)
            try:
                _, arrays = self._fitting.call(
                    request, _arrays(table[np.sort(order[:count])]), seconds=seconds
                )
            except Failure as failure:
                if failure.status != "out of memory" or count < 200:
                    raise
                count //= 3
            else:
                states = {"states": np.array(table.states, dtype=str)}
                return Fitted({**arrays, **states}, count, Prepared.load(arrays).matters)

    def score(
        self,
        pipeline: Pipeline,
        fold: Fold,
        *,
        seed: int,
        seconds: float,
        stop: threading.Event | None = None,
    ) -> tuple[float, Floats]:
        """The seconds taken, and the fold's test rows as `predict` would give them. Raises Failure."""
        request = self._request("score", pipeline, fold.table, seed)
        request |= {"table": fold.table.digest, "fold": fold.digest}
        rows = {"train": fold.train, "test": fold.test}
        taken, result = self._scoring.call(
            request, rows, seconds=seconds, cached=_arrays(fold.table), stop=stop
        )
        return taken, result["predicted"]

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        """By row, a finite value or the probability of each state. Raises UnreadableModel.

        A row's answer depends on no other row and on no earlier call. `x` may have gained columns.
        """
        try:
            z, decoder = Prepared.load(arrays)(x), Decoder(arrays["seen"], arrays["usual"])
            request = {"action": "predict", "model": arrays["digest"].tobytes().hex()}
            blob = {"weka": arrays["weka"]}
        except (KeyError, IndexError, ValueError) as error:
            raise UnreadableModel(f"the model's arrays are incomplete: {error!r}") from error
        parts, done = [decoder(np.zeros((0, len(decoder.usual))))], 0
        while done < len(z):  # in slices of time, so that a long call does not hold up a short one
            try:
                rows = {"x": z[done : done + _PREDICT_ROWS]}
                _, result = self._predicting.call(request, rows, seconds=_PREDICT_SECONDS, cached=blob)
            except Failure as failure:
                raise UnreadableModel(f"WEKA cannot use the model: {failure}") from failure
            parts.append(decoder(result["raw"]))
            done += len(parts[-1])
        return np.concatenate(parts)

    def _request(self, action: str, pipeline: Pipeline, table: Table, seed: int) -> Json:
        if objection := self.catalogue.objection(pipeline, table.shape):
            raise Failure("failed", objection)
        writer = Writer(self.catalogue, not table.states, seed)
        components = [self.catalogue[part.method] for part in pipeline.walk()]
        steps = {slot: part.json() if (part := pipeline[slot]) else None for slot in PREPROCESSING}
        needs = {
            "feeds": sorted({component.feed for component in components if component.feed}),
            "gaps": all(component.gaps for component in components),
        }
        reduction = pipeline.reduction
        selection = None
        if reduction and reduction.method == "attribute-selection":
            selection = [writer.part(reduction[name]) for name in ("evaluator", "search")]
        return {
            "action": action,
            "states": len(table.states),
            "steps": steps | needs | {"seed": seed},
            "selection": selection,
            "decomposes": any(part.method in DECOMPOSITIONS for part in pipeline.walk()),
            "learner": writer.learner(pipeline),
        }


def _arrays(table: Table) -> Arrays:
    return {"x": table.x, "y": table.y, "categorical": table.categorical}


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _close(*pools: ChildPool) -> None:
    for pool in pools:
        pool.close()
