"""Pipelines as WEKA's classes and options."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.components import Choice, Flag, Number, Option
from adaptsense.models.pipelines.parts import Part, Pipeline

# WEKA's own scaling widens its ranges with every row that it predicts, so we scale beforehand.
_UNSCALED_DISTANCE = 'weka.core.neighboursearch.LinearNNSearch -A "weka.core.EuclideanDistance -D"'


@dataclass(frozen=True)
class Writer:
    """Each method gives a class name followed by its options."""

    catalogue: Catalogue
    numeric: bool  # the target
    seed: int
    scaled: bool = True  # the rows are already scaled for the predictors that measure distances

    def learner(self, pipeline: Pipeline) -> list[str]:
        """The predictor inside its meta-predictor."""
        base = self.part(pipeline.predictor)
        if pipeline.meta is None:
            return base
        if pipeline.meta["others"] is None:
            return [*self.part(pipeline.meta), *_wrapped("-W", base)]
        name, *options = self.part(pipeline.meta)
        return [name, "-B", _joined(base), *options]

    def part(self, part: Part) -> list[str]:
        component = self.catalogue[part.method]
        words, last = [component.weka or component.name], []
        for each in component.hyperparameters:
            value = part[each.name]
            if each.name == "combiner" and value is None:  # WEKA's default, ZeroR, would ignore the members
                value = self.catalogue.part("LinearRegression" if self.numeric else "Logistic", "predictor")
            if value is None:
                continue
            match each:
                case Flag():
                    words += [each.flag] * value
                case Number():
                    words += [each.flag, repr(value)]
                case Option():
                    words += [each.flag, word] if (word := each.words[value]) else []
                case Choice(name="learner"):
                    last = _wrapped(each.flag, self.part(value))
                case Choice():
                    for inner in value if each.most else (value,):
                        words += [each.flag, _joined(self.part(inner))]
        if component.seed:
            words += [component.seed, str(self.seed)]
        if self.scaled and "-A" in component.fixed:
            words += ["-A", _UNSCALED_DISTANCE]
        return words + last


def command_line(catalogue: Catalogue, pipeline: Pipeline, *, numeric: bool, seed: int) -> str:
    """The part of a pipeline that WEKA runs, quoted for a POSIX shell and for WEKA's Explorer."""
    writer = Writer(catalogue, numeric, seed, scaled=False)
    words = writer.learner(pipeline)
    if pipeline.reduction and pipeline.reduction.method == "attribute-selection":
        selection = writer.part(Part("AttributeSelectedClassifier", pipeline.reduction.values))
        words = [*selection, *_wrapped("-W", words)]
    return _joined(words)


def split(text: str) -> list[str]:
    """The inverse of WEKA's quoting. Raises ValueError for an open quote."""
    return shlex.split(text)


def _wrapped(flag: str, words: Sequence[str]) -> list[str]:
    return [flag, words[0], *(["--", *words[1:]] if words[1:] else [])]


def _joined(words: Sequence[str]) -> str:
    escaped = (word.replace("\\", "\\\\").replace('"', '\\"') for word in words)
    return " ".join(f'"{word}"' if " " in word else word for word in escaped)
