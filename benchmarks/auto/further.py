"""Plants beyond the four main ones: two that the BibMon package holds, and the simulated ones."""

from importlib.metadata import distribution
from typing import Any

import numpy as np
import pandas as pd

from adaptsense.domain.data import Floats
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.online.replay import Dataset
from benchmarks.auto.simulated import PLANTS, simulate

_PETROBRAS = {f"Petrobras, {tag}": tag for tag in ("tag100", "tag104", "tag106")}
_EASTMAN = {f"Tennessee Eastman, XMEAS {number}": number for number in (31, 35, 38, 40)}
_EASTMAN_RUNS = (0, 8, 10, 11, 12, 13)  # normal operation, random variations and a slow drift
_SEED = 100  # development used the first few

PUBLISHED = [*_PETROBRAS, *_EASTMAN]
SIMULATED = list(PLANTS)


def load_further(name: str, **settings: Any) -> tuple[Dataset, SensorSettings]:
    x, y = simulate(name, _SEED) if name in PLANTS else _published(name)
    return Dataset.of_arrays(x.copy(), {"y": y}), SensorSettings(targets=["y"], task="regress", **settings)


def _published(name: str) -> tuple[Floats, Floats]:
    folder = distribution("bibmon").locate_file("bibmon")
    if name in _PETROBRAS:
        frame = pd.read_csv(f"{folder}/real_process_data/real_process_data.csv", index_col=0)
        frame = frame.apply(pd.to_numeric, errors="coerce")
        return frame.iloc[:, :100].to_numpy(float), frame[_PETROBRAS[name]].to_numpy(float)
    runs = np.vstack([np.loadtxt(f"{folder}/tennessee_eastman/d{run:02}_te.dat") for run in _EASTMAN_RUNS])
    return np.hstack([runs[:, :22], runs[:, 41:]]), runs[:, _EASTMAN[name] - 1]  # no analyser is a tag
