"""The components by name, and the checks that stand between a given pipeline and WEKA."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from adaptsense.domain.problems import BadInput
from adaptsense.models.pipelines.components import Choice, Component, Flag, Hyperparameter, Number, active
from adaptsense.models.pipelines.entries import BUILT_IN
from adaptsense.models.pipelines.parts import OWN_LEARNERS, PAPER_SLOTS, SLOTS, Part, Pipeline, Value
from adaptsense.models.pipelines.table import Shape, Target

_TARGET_WORDS = {"numeric": "numbers", "binary": "states", "nominal": "more than two states"}


class Catalogue:
    """The built-in components and any extra predictors. Immutable."""

    def __init__(self, extra: Iterable[Component] = ()) -> None:
        self.extra = tuple(extra)
        self._by_name: dict[str, Component] = {}
        for component in (*BUILT_IN, *self.extra):
            if self._by_name.setdefault(component.name, component) is not component:
                raise BadInput(f"the catalogue already has a method named {component.name!r}")
        self._by_class = {component.weka: component for component in self if component.weka}

    def __iter__(self) -> Iterator[Component]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Component:
        return self._by_name[name]

    def names(self, kind: str | None = None) -> list[str]:
        return [component.name for component in self if kind in (None, component.kind)]

    def find(self, name: object, *kinds: str) -> Component:
        """The component of one of these kinds that has this name or WEKA class."""
        component = (self._by_name.get(name) or self._by_class.get(name)) if isinstance(name, str) else None
        if component is None or component.kind not in kinds:
            known = ", ".join(name for kind in kinds for name in self.names(kind))
            raise BadInput(f"{_short(name)} is not in the catalogue as {kinds[0]}; choose from {known}")
        return component

    def read(self, given: object) -> Pipeline:
        """A pipeline from our JSON. Omitted slots are empty; omitted hyperparameters take defaults."""
        if not isinstance(given, Mapping) or given.get("predictor") is None:
            raise BadInput('a pipeline needs a predictor, as in {"predictor": {"method": "RandomForest"}}')
        for slot in given:
            if slot not in SLOTS:
                raise BadInput(f"a pipeline has no slot {_short(slot)}; its slots are {', '.join(SLOTS)}")
        parts: dict[str, Any] = {
            slot: self.part(part, slot) for slot, part in given.items() if part is not None
        }
        return Pipeline(**parts)

    def part(self, given: object, kind: str) -> Part:
        """One part from its JSON, or from the method's name alone."""
        fields = dict(given) if isinstance(given, Mapping) else {"method": given}
        component = self.find(fields.pop("method", None), kind)
        values: dict[str, Value] = {}
        for each in component.hyperparameters:
            value = fields.pop(each.name, each.default)
            if active(each, values):
                values[each.name] = self._value(component, each, value)
        for name in fields:
            known = ", ".join(each.name for each in component.hyperparameters) or "none"
            raise BadInput(f"{component.name} has no hyperparameter {_short(name)}; it has {known}")
        return Part(component.name, tuple(values.items()))

    def _value(self, component: Component, each: Hyperparameter, value: Any) -> Value:
        if isinstance(each, Choice):
            if each.most is None:
                value = each.default if value is None else value
                return None if value is None else self.part(value, each.kind)
            if value is None or (isinstance(value, list) and len(value) <= each.most):
                return tuple(self.part(member, each.kind) for member in value or ())
            wanted = f"a list of at most {each.most} predictors"
        elif isinstance(each, Number):
            least, most = each.allowed
            if value is None or (value == each.off and not isinstance(value, bool)):
                return each.default
            if type(value) in (int, float) and least <= value <= most and not (each.whole and value % 1):
                return int(value) if each.whole else float(value)
            wanted = f"a {'whole ' * each.whole}number from {least:g} to {most:g}"
        elif isinstance(each, Flag):
            if isinstance(value, bool):
                return value
            wanted = "true or false"
        else:
            if isinstance(value, str) and value in each.words:
                return value
            wanted = f"one of {', '.join(each.words)}"
        raise BadInput(f"{each.name} of {component.name} must be {wanted}, not {_short(value)}")

    def objection(self, pipeline: Pipeline, shape: Shape) -> str | None:
        """Why WEKA could not fit this pipeline to such data, if it could not."""
        if own := [part.method for part in pipeline.walk() if part.method in OWN_LEARNERS]:
            others = [slot for slot in PAPER_SLOTS if slot != "predictor" and pipeline[slot]]
            if others or not pipeline.is_own:
                return f"{own[0]} prepares its own inputs, so only lags, memory and a bias go with it"
        meta = self[pipeline.meta.method] if pipeline.meta else None
        if meta and meta.base_needs and not getattr(self[pipeline.predictor.method], meta.base_needs):
            need = "takes weighted rows" if meta.base_needs == "weighted" else "is randomised"
            return f"{meta.name} needs a predictor that {need}, unlike {pipeline.predictor.method}"
        for slot in ("reduction", "meta", "predictor"):
            target = (meta and slot == "predictor" and meta.base_target) or shape.target
            for part in pipeline.walk((slot,)):
                if reason := self._objection(part, target, shape):
                    return reason
        return None

    def _objection(self, part: Part, target: Target, shape: Shape) -> str | None:
        component = self[part.method]
        if target not in component.targets:
            return f"{part.method} cannot predict {_TARGET_WORDS[target]}"
        if shape.categorical and not component.categorical:
            return f"{part.method} cannot use categorical tags"
        return component.clash(part, target) if component.clash else None


def _short(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 100 else f"{text[:100]}…"
