"""Reading a given pipeline: our JSON, Auto-WEKA's result, or a WEKA command line.

Given text never reaches WEKA. It is translated option by option into a catalogued pipeline, and
whatever the catalogue does not list is refused.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.commands import split
from adaptsense.models.pipelines.components import Choice, Component, Flag, Hyperparameter, Number
from adaptsense.models.pipelines.parts import Pipeline

_FIELDS = (
    "classifier",
    "arguments",
    "attribute search",
    "attribute search arguments",
    "attribute evaluation",
    "attribute evaluation arguments",
)
_LINE = re.compile(rf"^[ \t]*(?:best )?({'|'.join(_FIELDS)}):(.*)$", re.MULTILINE)
# Options that change no prediction, with the number of values that each takes.
_COSMETIC = {"-num-slots": 1, "-batch-size": 1, "-num-decimal-places": 1, "-output-debug-info": 0}
_BAYES_DEFAULTS = split("-P 1 -S BAYES -E weka.classifiers.bayes.net.estimate.SimpleEstimator -- -A 0.5")


def read_given(catalogue: Catalogue, given: Mapping[str, Any] | str) -> Pipeline:
    """Also takes JSON as text, and a recipe or search result that holds a pipeline. Raises BadInput."""
    if isinstance(given, str):
        return _from_text(catalogue, given.strip())
    best = given.get("best")
    if isinstance(best, list) and best and isinstance(best[0], Mapping):
        given = best[0]
    fields = {str(key).replace("_", " ").removeprefix("best "): value for key, value in given.items()}
    if "classifier" in fields:
        return _from_result(catalogue, fields)
    return catalogue.read(given.get("pipeline", given))


def _from_text(catalogue: Catalogue, text: str) -> Pipeline:
    if text.startswith("{"):
        try:
            return read_given(catalogue, json.loads(text))
        except (ValueError, RecursionError) as error:
            raise BadInput(f"the pipeline is not valid JSON: {error}") from None
    fields = {name: value.strip() for name, value in reversed(_LINE.findall(text))}
    if "classifier" in fields:
        return _from_result(catalogue, fields)
    return catalogue.read(_learner(catalogue, _words(text)))


def _from_result(catalogue: Catalogue, fields: Mapping[str, Any]) -> Pipeline:
    for name in fields:
        if name not in (*_FIELDS, "metric"):
            raise BadInput(f"Auto-WEKA's result has no field {name[:100]!r}; it has {', '.join(_FIELDS)}")
    slots = _learner(catalogue, [str(fields["classifier"]), *_words(fields.get("arguments"))])
    selection = {}
    for kind, field in (("search", "attribute search"), ("evaluator", "attribute evaluation")):
        if fields.get(field) not in (None, "", "null", "NONE"):
            words = [str(fields[field]), *_words(fields.get(f"{field} arguments"))]
            selection[kind] = _part(catalogue, words, kind)
    if selection:
        if "reduction" in slots:
            raise BadInput("a pipeline can select attributes at most twice: once before its meta-predictor")
        slots["reduction"] = {"method": "attribute-selection", **selection}
    return catalogue.read(slots)


def _words(arguments: object) -> list[str]:
    """Arguments as a list, as Java prints a list, or as a command line."""
    if arguments is None or isinstance(arguments, list):
        return [str(word) for word in arguments or ()]
    text = str(arguments).strip()
    if text.startswith("[") and text.endswith("]"):
        return [word.strip() for word in text[1:-1].split(",") if word.strip()]
    try:
        return split(text)
    except ValueError as error:
        raise BadInput(f"WEKA's options cannot be read: {str(error).lower()}") from None


def _learner(catalogue: Catalogue, words: Sequence[str], outermost: bool = True) -> Json:
    component = catalogue.find(words[0] if words else "", "predictor", "meta")
    if component.kind == "predictor":
        return {"predictor": _part(catalogue, words, "predictor")}
    meta, base = _options(catalogue, component, words[1:])
    if meta.get("others"):
        return {"predictor": meta["others"].pop(0), "meta": meta}
    if not base:
        raise BadInput(f"{component.name} needs a predictor: name it with -W, or -B for Vote and Stacking")
    selects = outermost and component.name == "AttributeSelectedClassifier"
    if selects and catalogue.find(base[0], "predictor", "meta").kind == "meta":
        inner = _learner(catalogue, base, outermost=False)
        return {"reduction": meta | {"method": "attribute-selection"}, **inner}
    return {"predictor": _part(catalogue, base, "predictor"), "meta": meta}


def _part(catalogue: Catalogue, words: Sequence[str], kind: str) -> Json:
    return _options(catalogue, catalogue.find(words[0] if words else "", kind), words[1:])[0]


def _options(catalogue: Catalogue, component: Component, words: Sequence[str]) -> tuple[Json, list[str]]:
    """A component's JSON, and the words of the predictor that it wraps."""
    words = _kernel_joined(catalogue, words) if component.name == "GaussianProcesses" else words
    cut = words.index("--") if "--" in words else len(words)
    options, tail = iter(words[:cut]), list(words[cut + 1 :])
    by_flag = {each.flag: each for each in component.hyperparameters}
    part: Json = {"method": component.name}
    base: list[str] = []
    wraps = component.kind == "meta" and not any(each.name == "others" for each in by_flag.values())
    for flag in filter(None, options):
        each = by_flag.get(flag)
        if isinstance(each, Flag):
            part[each.name] = True
            continue
        if not (each or flag in (component.seed, *component.fixed, *_COSMETIC) or (wraps and flag == "-W")):
            raise BadInput(f"the catalogue has no option {flag[:100]!r} for {component.name}")
        word = next(options, None) if _COSMETIC.get(flag, 1) else ""
        if word is None:
            raise BadInput(f"option {flag} of {component.name} needs a value")
        if isinstance(each, Choice):
            inner = _words(word)
            if each.name == "learner":
                inner, tail = inner + tail, []
            value = _part(catalogue, inner, each.kind)
            part[each.name] = [*part.get(each.name, ()), value] if each.most else value
        elif each:
            part[each.name] = _plain(component, each, word)
        elif wraps and flag == "-W":
            base, tail = [word, *tail], []
        elif flag == component.seed or flag in _COSMETIC:
            if not re.fullmatch(r"-?\d*", word):
                raise BadInput(f"option {flag} of {component.name} must be a whole number")
        elif " ".join(word.split()) not in component.fixed[flag]:
            wanted = component.fixed[flag][0]
            raise BadInput(f"option {flag} of {component.name} can only be {wanted}, not {word[:200]!r}")
    if tail and not (component.name == "BayesNet" and tail == _BAYES_DEFAULTS):
        raise BadInput(f"the catalogue has no options {' '.join(tail)[:200]!r} for {component.name}")
    return part, base


def _kernel_joined(catalogue: Catalogue, words: Sequence[str]) -> list[str]:
    """Auto-WEKA can print a kernel's options after those of GaussianProcesses, and not within their
    quotes.
    """
    if "-K" not in words[:-1] or " " in words[at := words.index("-K") + 1]:
        return list(words)
    kernel = catalogue.find(words[at], "kernel")
    flags = {*(each.flag for each in kernel.hyperparameters), *kernel.fixed}
    own, inner = list(words[: at - 1]), [words[at]]
    for option in re.split(r" (?=-[A-Za-z])", " ".join(words[at + 1 :])):
        flag, *values = option.split() or [""]
        if flag == "-C":  # it gives the size of the kernel's cache, which changes no result, as a fraction
            continue
        noise = flag == "-L" and values  # the kernel's -L takes no value
        (inner if flag in flags and not noise else own).extend([flag, *values])
    return [*own, "-K", " ".join(inner)]


def _plain(component: Component, each: Hyperparameter, word: str) -> float | str:
    if isinstance(each, Number):
        try:
            return float(word)
        except ValueError:
            raise BadInput(f"option {each.flag} of {component.name} must be a number") from None
    spellings = {spelling: name for name, spelling in getattr(each, "words", {}).items() if spelling}
    if word not in spellings:
        known = ", ".join(spellings)
        raise BadInput(f"option {each.flag} of {component.name} must be one of {known}, not {word[:100]!r}")
    return spellings[word]
