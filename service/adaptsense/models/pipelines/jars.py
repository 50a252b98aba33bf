"""Extra predictors: jars in a folder, with a catalogue entry in a JSON file beside each."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.base import Settings
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.components import Component, Flag, Hyperparameter, Number, Option
from adaptsense.models.pipelines.table import Target

_Word = Annotated[str, Field(pattern=r"^[\w.+-]+$", max_length=100)]
_Switch = Annotated[str, Field(pattern=r"^-[A-Za-z][\w-]*$", max_length=100)]


class _HyperparameterEntry(Settings):
    name: _Word
    flag: _Switch
    type: Literal["integer", "real", "flag", "word"]
    default: float | None = None
    low: float = 0
    high: float = 0
    log: bool = False
    words: list[_Word] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.name in ("method", "others", "combiner", "learner"):
            raise ValueError(f"the name {self.name!r} is reserved")
        if self.type == "word" and not self.words:
            raise ValueError("a word needs `words`")
        if self.type in ("integer", "real"):
            if self.low >= self.high or (self.log and self.low <= 0):
                raise ValueError("a number needs `low` below `high`, and above 0 with `log`")
            if self.default is not None and not self.low <= self.default <= self.high:
                raise ValueError("`default` must lie from `low` to `high`")
        return self

    def declared(self) -> Hyperparameter:
        if self.type == "flag":
            return Flag(self.name, self.flag)
        if self.type == "word":
            return Option(self.name, self.flag, {word: word for word in self.words})
        kind = int if self.type == "integer" else float
        default = None if self.default is None else kind(self.default)
        low, high = kind(self.low), kind(self.high)
        return Number(self.name, self.flag, default, low, high, self.log, limits=(low, high))


class _Entry(Settings):
    weka: str = Field(alias="class", pattern=r"^(\w+\.)+\w+$")
    targets: list[Target] = Field(min_length=1)
    categorical: bool = False
    gaps: bool = False
    weighted: bool = False
    seed: _Switch | None = None
    hyperparameters: list[_HyperparameterEntry] = Field(default_factory=list)

    def declared(self) -> Component:
        implied: list[Target] = ["binary"] if "nominal" in self.targets else []
        return Component(
            self.weka.rpartition(".")[2],
            "predictor",
            self.weka,
            tuple(each.declared() for each in self.hyperparameters),
            targets=frozenset(self.targets + implied),
            categorical=self.categorical,
            gaps=self.gaps,
            weighted=self.weighted,
            seed=self.seed,
        )


def jar_folder(jars: Path | None) -> Path | None:
    """The configured folder, or else `weka_jars` in the working directory if it exists."""
    if jars is not None and not jars.is_dir():
        raise BadInput(f"the folder of jars, {jars}, does not exist")
    folder = jars or Path("weka_jars")
    return folder.resolve() if folder.is_dir() else None


def load_catalogue(jars: Path | None = None) -> Catalogue:
    """Raises BadInput for an entry that is malformed or has no jar."""
    folder = jar_folder(jars)
    extra = []
    for path in sorted(folder.glob("*.json")) if folder else ():
        if not any(path.parent.glob("*.jar")):
            raise BadInput(f"the catalogue entry {path.name} has no jar beside it")
        try:
            extra.append(_Entry.model_validate_json(path.read_text("utf-8-sig", "replace")).declared())
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "its text"
            raise BadInput(f"the catalogue entry {path.name} is wrong in {where}: {first['msg']}") from None
    return Catalogue(extra)
