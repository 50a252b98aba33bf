"""Run the real Auto-WEKA, from the package that the user has put in the folder of jars."""

import json
import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import arff
import numpy as np

from adaptsense.domain.problems import BadInput
from adaptsense.models.pipelines.table import Table
from adaptsense.models.weka.engine import Engine

METRICS = {
    "mae": "meanAbsoluteError",
    "rmse": "rootMeanSquaredError",
    "error-rate": "errorRate",
    "kappa": "kappa",
}
_JAVAS = range(8, 18)  # its SMAC sets a security manager, which later ones forbid
_SECONDS_A_MINUTE = 50  # that it searches, of its limit
_WIND_DOWN_SECONDS = 0.2
# The shell leads a process group. When its input ends, as it also does if we are killed, it ends the group.
_GUARD = (
    '"$@" </dev/null >"$0/output" 2>&1 & read -r _; trap "" TERM; kill -TERM 0; rm -rf "$0"; kill -KILL 0'
)


@dataclass(frozen=True)
class Run:
    """One configuration on one fold."""

    parameters: dict[str, str]
    loss: float | None  # None if it crashed or ran out of time
    seconds: float


def requirements(jars: Path | None) -> tuple[Path, Path]:
    """Its jar, and a Java that it runs on. Raises BadInput, which says how to get them."""
    jar = (
        next(
            (found for found in sorted(jars.glob("*/autoweka.jar")) if (found.parent / "params").is_dir()),
            None,
        )
        if jars
        else None
    )
    if jar is None:
        raise BadInput(
            "search.engine=auto-weka needs Auto-WEKA's package. Download it from "
            "https://github.com/automl/autoweka/releases, and unzip it into weka_jars/autoweka/"
        )
    home = os.environ.get("JAVA_HOME")
    places = [
        home and Path(home, "bin/java"),
        shutil.which("java"),
        *sorted(Path("/usr/lib/jvm").glob("*/bin/java")),
    ]
    if (java := next((Path(each) for each in places if each and _major(Path(each)) in _JAVAS), None)) is None:
        raise BadInput(
            "Auto-WEKA needs Java 8 to 17, and cannot use the one that adaptsense "
            "brings. Install one, as with "
            "`apt install openjdk-17-jre-headless`, and put it on the PATH or in JAVA_HOME"
        )
    return jar.resolve(), java


@cache
def _major(java: Path) -> int:
    with suppress(OSError, subprocess.TimeoutExpired):
        said = subprocess.run([java, "-version"], capture_output=True, text=True, timeout=30).stderr
        if found := re.search(r'version "(?:1\.)?(\d+)', said):
            return int(found[1])
    return 0


def run(
    engine: Engine, table: Table, seconds: float, *, metric: str, seed: int, cancelled: Callable[[], bool]
) -> list[Run]:
    """All that it scored within the time. Its own limit counts in minutes, so it is stopped from here."""
    deadline, (jar, java) = time.monotonic() + seconds - _WIND_DOWN_SECONDS, requirements(engine.jars)
    if metric not in METRICS:
        raise BadInput(f"Auto-WEKA has no metric {metric}; choose from {', '.join(METRICS)}")
    weka = Path(find_spec("weka").origin).parent / "lib"  # type: ignore[union-attr, arg-type]
    path = [
        jar,
        *(weka / f"{name}.jar" for name in ("weka", "mtj", "core", "arpack_combined")),
        *jar.parent.glob("lib/*.jar"),
    ]
    with TemporaryDirectory(prefix="adaptsense-auto-weka-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "table.arff").write_text(_arff(table))
        options = f"-Djava.io.tmpdir={folder} -Duser.home={folder} -Djava.awt.headless=true -XX:-UsePerfData"
        env = os.environ | {
            "PATH": f"{java.parent}:{os.environ['PATH']}",
            "WEKA_HOME": name,
            "JAVA_TOOL_OPTIONS": options,
        }
        command = [
            str(java),
            "-cp",
            os.pathsep.join(map(str, path)),
            "weka.classifiers.meta.AutoWEKAClassifier",
            "-no-cv",
        ]
        command += [
            "-t",
            "table.arff",
            "-seed",
            str(seed),
            "-metric",
            METRICS[metric],
            "-memLimit",
            str(engine.heap_mb),
        ]
        command += ["-timeLimit", str(math.ceil(seconds / _SECONDS_A_MINUTE))]
        with subprocess.Popen(
            ["sh", "-c", _GUARD, name, *command],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ):
            while time.monotonic() < deadline and not cancelled():
                time.sleep(0.05)
                output = (
                    (folder / "output").read_text(errors="replace") if (folder / "output").exists() else ""
                )
                if 'Exception in thread "main"' in output or "Could not find or load main" in output:
                    raise RuntimeError(f"Auto-WEKA failed: {' '.join(output.split())[-500:]}")
            logs = [
                file.read_text(errors="replace")
                for file in folder.glob("*/*/out/autoweka/live-rundata-*.json")
            ]
    return [each for text in logs for each in _runs(text, metric)]


def _arff(table: Table) -> str:
    """Users' names stay out of it."""
    columns, labelled = [*table.x.T, table.y], [*table.categorical, bool(table.states)]
    attributes = [
        (
            f"a{at}",
            [f"v{code:.0f}" for code in np.unique(column[~np.isnan(column)])] or ["v"]
            if named
            else "NUMERIC",
        )
        for at, (column, named) in enumerate(zip(columns, labelled, strict=True))
    ]
    cells = [
        [None if cell != cell else f"v{cell:.0f}" if named else cell for cell in column.tolist()]
        for column, named in zip(columns, labelled, strict=True)
    ]
    return arff.dumps({"relation": "plant", "attributes": attributes, "data": list(zip(*cells, strict=True))})


def _runs(text: str, metric: str) -> Iterator[Run]:
    """SMAC's log is one JSON value after another, and names a configuration in full only the first time."""
    decoder, known, text = json.JSONDecoder(), {}, text.lstrip()
    while text:
        try:
            entry, end = decoder.raw_decode(text)
        except ValueError:  # it was still being written
            return
        text = text[end:].lstrip()
        if isinstance(entry, dict):
            configuration = entry["r-rc"]["rc-pc"]
            if "pc-settings" in configuration:
                active = configuration["pc-active-parameters"]
                known[configuration["@pc-id"]] = {name: configuration["pc-settings"][name] for name in active}
            quality = float(entry["r-quality"])
            sound = entry["r-run-result"] == "SAT" and abs(quality) < 1e50
            # It gives error rates in per cent, and kappa with its sign turned.
            loss = quality / 100 if metric == "error-rate" else 1 + quality if metric == "kappa" else quality
            yield Run(known[configuration["@pc-id"]], loss if sound else None, float(entry["r-runtime"]))
