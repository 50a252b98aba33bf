"""One contender on one split of one data set."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from adaptsense.domain.data import Json
from adaptsense.online.replay import backtest
from adaptsense.online.strategies import make_strategy
from benchmarks.auto.cases import SPLITS
from benchmarks.auto.peers import PEERS, run_peer

if TYPE_CHECKING:
    from adaptsense.models.weka.engine import Engine

ABLATIONS = {
    "no search": {"search": False},
    "no search, no lags": {"search": False, "max_lag": 0},
    "no search, no bias update": {"search": False, "bias_update": False},
    "no search, best candidate alone": {"search": False, "weighting": "best"},
    "no search, equal weights": {"search": False, "weighting": "equal"},
}
TRIALS = 5
"""The budget of each search. Being in trials, it makes the errors of `auto` reproducible on any machine."""


@dataclass(frozen=True)
class Runs:
    folder: Path
    cache: Path  # keeps each run's errors, so that the benchmark can be stopped and resumed
    engine: "Engine"

    def errors(self, contender: str, name: str, split: str, seed: int = 0) -> Json:
        path = self.cache / f"{contender}, {name}, {split}, {seed}.json"
        if not path.exists():
            began = time.monotonic()
            errors = self._run(contender, name, split, seed)
            path.write_text(json.dumps(errors | {"seconds": time.monotonic() - began}))
        return json.loads(path.read_text())

    def _run(self, contender: str, name: str, split: str, seed: int) -> Json:
        dataset, settings, plan = SPLITS[split].prepare(
            self.folder, name, search={"trials": TRIALS, "seed": seed}, auto=ABLATIONS.get(contender, {})
        )
        if contender in PEERS:
            return run_peer(contender, dataset, settings, plan)
        strategy = make_strategy("auto" if contender in ABLATIONS else contender, self.engine)
        errors = backtest(dataset, settings, {contender: strategy}, plan).errors()["strategies"][contender]
        if errors["failures"]:
            raise RuntimeError(f"{contender} failed on {name}: {errors['failures']}")
        return errors
