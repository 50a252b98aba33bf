"""What a child does with each request: fit, score on a fold, or predict."""

import hashlib
import importlib
import json
import time
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from adaptsense.domain.data import Floats, Ints, Json
from adaptsense.models.pipelines import filters
from adaptsense.models.pipelines.prepare import Prepared, prepare
from adaptsense.models.pipelines.table import Table
from adaptsense.models.weka.cache import Cache
from adaptsense.models.weka.jvm import JavaError, Weka, out_of_memory
from adaptsense.models.weka.outputs import Decoder
from adaptsense.models.weka.wire import Arrays

_MB = 2**20
_SLICE = 0.02  # seconds of predicting between two looks at the clock and at other callers
_ZERO_R = ["weka.classifiers.rules.ZeroR"]


class _Unknown(Exception):
    """The request names a table or model that this child does not hold."""


@dataclass(frozen=True)
class _Training:
    prepared: Prepared
    decoder: Decoder
    header: Any
    rows: Any
    trivial: bool  # nothing to learn from, or nothing to learn


class Work:
    def __init__(self, weka: Weka, heap_mb: int) -> None:
        self.weka = weka
        self._tables: Cache[Table] = Cache(48 * _MB, 32)
        self._folds: Cache[tuple[_Training, Any]] = Cache(min(heap_mb // 16, 32) * _MB, 100)
        self._models: Cache[tuple[Any, Any]] = Cache(heap_mb // 4 * _MB, 256)

    def answer(self, request: Json, arrays: Arrays) -> tuple[Json, Arrays]:
        """Never raises: a reply holds `failure` and `message`, or `unknown`, or the result."""
        actions = {"fit": self._fit, "score": self._score, "predict": self._predict, "import": self._import}
        try:
            with np.errstate(all="ignore"):
                return {}, actions[request["action"]](request, arrays)
        except _Unknown:
            return {"unknown": True}, {}
        except Exception as error:
            if isinstance(error, TimeoutError):
                return {"failure": "too slow", "message": "it ran out of time"}, {}
            if out_of_memory(error):
                self._folds.clear()
                self._models.clear()
                return {"failure": "out of memory", "message": "it needs a larger heap"}, {}
            return {"failure": "failed", "message": " ".join(str(error).split())[:300] or repr(error)}, {}

    def _import(self, request: Json, arrays: Arrays) -> Arrays:
        importlib.import_module("adaptsense.models.pipelines.decompositions")
        return {}

    def _fit(self, request: Json, arrays: Arrays) -> Arrays:
        training = self._training(_table(request, arrays), request)
        blob = self.weka.dump(self._model(training, request), training.header)
        digest = np.frombuffer(hashlib.sha256(blob).digest(), np.uint8)
        stored = {"weka": np.frombuffer(blob, np.uint8), "digest": digest}
        return {**training.prepared.arrays, **training.decoder.arrays, **stored}

    def _score(self, request: Json, arrays: Arrays) -> Arrays:
        deadline = time.monotonic() + request["seconds"]
        key = json.dumps([request[name] for name in ("table", "fold", "steps", "selection")])
        fold = self._folds.get(key)
        if fold is None:
            table = self._tables.get(request["table"])
            if table is None:
                if "x" not in arrays:
                    raise _Unknown
                table = self._tables.put(request["table"], _table(request, arrays), arrays["x"].nbytes)
            training = self._training(table[arrays["train"]], request)
            fold = training, self.weka.rows(training.header, training.prepared(table.x[arrays["test"]]))
            size = (len(arrays["train"]) + len(arrays["test"])) * (8 * len(training.prepared.keep) + 64)
            self._folds.put(key, fold, size)
        training, test = fold
        model = self._model(training, request)
        total, parts, done = len(arrays["test"]), [], 0
        while done < total:
            began = time.monotonic()
            parts.append(self._some(model, test, done, total))
            done += len(parts[-1])
            # The first slices may hold a lazy learner's one-off work, so they say nothing of the rest.
            needed = (time.monotonic() - began) / len(parts[-1]) * (total - done) if len(parts) > 2 else 0
            if done < total and (self.weka.stopped.is_set() or time.monotonic() + needed / 3 > deadline):
                raise TimeoutError
        return {"predicted": training.decoder(np.concatenate(parts))}

    def _predict(self, request: Json, arrays: Arrays) -> Arrays:
        """Predicts the first rows, as many as fit in a slice of time."""
        loaded = self._models.get(request["model"])
        if loaded is None:
            if "weka" not in arrays:
                raise _Unknown
            if hashlib.sha256(arrays["weka"].data).hexdigest() != request["model"]:
                raise ValueError("its bytes do not match their digest")
            serialised = zlib.decompress(arrays["weka"].data)
            loaded = self._models.put(request["model"], self.weka.load(serialised), len(serialised))
        model, header = loaded
        return {"raw": self._some(model, self.weka.rows(header, arrays["x"]), 0, len(arrays["x"]))}

    def _some(self, model: Any, rows: Any, start: int, end: int) -> Floats:
        began, parts, count = time.monotonic(), list[Floats](), 4
        while start < end and (not parts or time.monotonic() - began < _SLICE):
            parts.append(self._raw(model, rows, start, min(count, end - start)))
            start += count
            count *= 3
        return np.concatenate(parts)

    def _raw(self, model: Any, rows: Any, start: int, count: int) -> Floats:
        """NaN for a row on which WEKA throws."""
        try:
            return self.weka.predict(model, rows, start, count)
        except JavaError as error:
            if out_of_memory(error):
                raise
        if count == 1:
            return np.full((1, rows.numClasses()), np.nan)
        return np.concatenate([self._raw(model, rows, row, 1) for row in range(start, start + count)])

    def _training(self, table: Table, request: Json) -> _Training:
        def rows(x: Floats, levels: Ints, y: Floats) -> tuple[Decoder, Any, Any]:
            decoder = Decoder.fit(y, len(table.states), filters.spread(y[:, None].clip(-1e150, 1e150))[0])
            header = self.weka.header(levels, len(decoder.seen))
            return decoder, header, self.weka.rows(header, x, decoder.encode(y))

        def select(x: Floats, levels: Ints, y: Floats) -> Ints:
            evaluator, search = request["selection"]
            return self.weka.select(evaluator, search, rows(x, levels, y)[2])

        prepared, x, y = prepare(table, request["steps"], select)
        constant = not (np.fmax.reduce(x) > np.fmin.reduce(x)).any()
        return _Training(prepared, *rows(x, prepared.levels, y), trivial=constant or not np.ptp(y))

    def _model(self, training: _Training, request: Json) -> Any:
        return self.weka.fit(_ZERO_R if training.trivial else request["learner"], training.rows)


def _table(request: Json, arrays: Arrays) -> Table:
    return Table(arrays["x"], arrays["y"], arrays["categorical"], ("",) * request["states"])
