"""The files from which Auto-WEKA's SMAC starts warm. Earlier runs train its forest, and decide no race."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Parameters = Mapping[str, str]
"""One configuration: the values of SMAC's active parameters."""

_FAILED = 1e100  # the quality that Auto-WEKA gives a crash
_SEED = 7  # any but -1, which today's runs have: SMAC would take them for repeats, and not log them


@dataclass(frozen=True)
class Earlier:
    """A configuration that an earlier search scored."""

    parameters: Parameters
    losses: Sequence[float | None]  # by fold; None for a failure


class ParameterSpace:
    """Auto-WEKA's `autoweka.params`. It holds only the learners that suit the data."""

    def __init__(self, text: str) -> None:
        self._choices = {name: set(each.split(", ")) for name, each in _lines(r"(\S+) \{(.*?)\} .*", text)}
        self._ranges = {
            name: (float(low), float(high)) for name, low, high in _lines(r"(\S+) \[(\S+), (\S+)\] .*", text)
        }
        self._conditions = defaultdict[str, list[tuple[str, set[str]]]](list)
        for name, parent, each in _lines(r"(\S+) \| (\S+) in \{(.*)\}", text):
            self._conditions[name].append((parent, set(each.split(", "))))

    def __contains__(self, parameters: Parameters) -> bool:
        """Whether all its values are allowed, and no active parameter lacks one, as SMAC demands."""
        active = (
            name
            for name in (*self._choices, *self._ranges)
            if all(parameters.get(parent) in values for parent, values in self._conditions[name])
        )
        return set(active) == set(parameters) and all(self._allows(*each) for each in parameters.items())

    def _allows(self, name: str, value: str) -> bool:
        if name in self._choices:
            return value in self._choices[name]
        low, high = self._ranges[name]
        try:
            return low <= float(value) <= high
        except ValueError:
            return False


def _lines(pattern: str, text: str) -> list[tuple[str, ...]]:
    return re.findall(f"^{pattern}$", text, re.MULTILINE)


def write(home: Path, history: Sequence[Earlier], challenger: Parameters | None) -> None:
    """Leave options where SMAC looks for its user's defaults. The losses must be in SMAC's own units."""
    options = ["log-level = DEBUG"]  # at which its log says how many earlier runs it has read
    if history:
        state = home / "state"
        state.mkdir()
        options.append(f"warmstart = {state}")
        configurations, runs = list[str](), list[str]()
        for number, earlier in enumerate(history, 1):
            values = ", ".join(f"{name}='{value}'" for name, value in earlier.parameters.items())
            configurations.append(f"{number}: {values}\n")
            for fold, loss in enumerate(earlier.losses, 1):
                quality = _FAILED if loss is None else loss
                # The columns that matter are the run, configuration, fold, seed and quality.
                runs.append(
                    f"{len(runs) + 1},{number},{fold},{quality},0,15.0,{_SEED},0.1,0,1,{quality},0,0,SAT\n"
                )
        (state / "paramstrings-it1.txt").write_text("".join(configurations))
        (state / "runs_and_results-it1.csv").write_text("".join(runs))
    if challenger:
        values = " ".join(f"-{name} '{value}'" for name, value in challenger.items())
        options.append(f"initial-challengers = {values}")
    (home / ".aeatk").mkdir(exist_ok=True)
    (home / ".aeatk/smac.opt").write_text("\n".join(options) + "\n")
