"""Whether a target, and the tags that span decades, are learnt as they are or as their logarithms."""

from dataclasses import dataclass, replace

import numpy as np

from adaptsense.domain.data import Floats, Ints, Json, Labels, Tag, Window
from adaptsense.domain.names import name_key
from adaptsense.domain.outputs import Output
from adaptsense.domain.strategy import Estimates, Record, Step
from adaptsense.models.feature_selection import choose
from adaptsense.models.history import History
from adaptsense.models.regression import Memory, quick_ridge

_FROM = 20  # labels
_JUDGED = 1500  # the latest labels
TARGET_SPAN, _TAG_SPAN = 4, 10  # the ratio of high to low values, below which the scale hardly matters
_BELOW = 0.03  # of the lowest usual value. Anything under that, such as 0, counts as that much
_MEMORY = Memory(0.5, 24)
_CLEARLY = 0.75  # the share of the present scales' loss that others must stay under; chance alone gives 0.85


@dataclass(frozen=True)
class Scales:
    """Each logarithmic one has a floor, which is the least value that it tells apart."""

    target: float | None = None
    tags: tuple[tuple[int, float], ...] = ()  # by column

    @classmethod
    def read(cls, recipe: Json) -> "Scales":
        floors = recipe.get("log_floors", {})
        return cls(floors.get("target"), tuple(map(tuple, floors.get("tags", ()))))

    def recipe(self) -> Json:
        floors = {"log_floors": {"target": self.target, "tags": list(map(list, self.tags))}}
        return {"scale": "log" if self.target else "linear"} | (floors if self != Scales() else {})

    def can_stand_for(self, other: "Scales") -> bool:
        """Whether the same series are logarithmic, and the floors here are not much higher."""
        mine, theirs = ({-1: each.target or 0} | dict(each.tags) for each in (self, other))
        return mine.keys() == theirs.keys() and all(
            bool(floor) == bool(theirs[key]) and floor <= 10 * theirs[key] for key, floor in mine.items()
        )

    def step(self, step: Step) -> Step:
        """With its labels and rows on these scales."""
        return step if self == Scales() else replace(step, record=_Scaled(step.record, self))

    def window(self, window: Window) -> Window:
        if not self.tags:
            return window
        rows, x = window.rows, window.rows.x.copy()
        for column, floor in self.tags:
            x[:, column] = np.log(np.maximum(x[:, column], floor))
        return replace(window, rows=replace(rows, x=x))

    def labels(self, y: Floats) -> Floats:
        return np.log(np.maximum(y, self.target)) if self.target else y

    def restored(self, made: Estimates) -> Estimates:
        """In the target's own unit. An interval then reaches further up than down."""
        if not self.target:
            return made
        y, (low, high) = _exp(made.y), (None if end is None else _exp(end) for end in (made.low, made.high))
        usual = None if made.usual is None else _exp(made.y + made.usual) - y
        bias = None if made.bias is None else y - _exp(made.y - made.bias)
        return Estimates(y, low, high, usual=usual, bias=bias)


def _exp(values: Floats) -> Floats:
    return np.exp(np.minimum(values, 340))


@dataclass(frozen=True)
class _Scaled:
    record: Record
    scales: Scales

    @property
    def tags(self) -> tuple[Tag, ...]:
        return self.record.tags

    def labels(self, output: Output, *, after: int, through: int, last: int | None = None) -> Labels:
        labels = self.record.labels(output, after=after, through=through, last=last)
        return replace(labels, y=self.scales.labels(labels.y))

    def window(self, keys: Ints, lookback: int) -> Window:
        return self.scales.window(self.record.window(keys, lookback))


def find_scales(step: Step, present: Scales) -> Scales:
    """Those on which a linear model of the latest labels is likeliest, as far as `scale` leaves a choice."""
    given: dict[str, str] = {name_key(name): scale for name, scale in step.settings.scale.items()}
    if step.settings.lot:  # what grows from nothing in each lot spans decades, and yet adds up
        given = (
            dict.fromkeys(map(name_key, [step.output.name, *(tag.name for tag in step.tags)]), "linear")
            | given
        )
    examples = step.known(last=_JUDGED)
    targets: list[float | None] = [None]
    if step.output.numeric:
        targets = floors_of(examples.y, given.get(name_key(step.output.name)), TARGET_SPAN)
    by_tag = {
        column: floors_of(values, given.get(name_key(tag.name)), _TAG_SPAN)
        for column, (tag, values) in enumerate(zip(step.tags, examples.x.T, strict=True))
        if not tag.categorical
    }
    fewest, most = (
        tuple((column, floor) for column, floors in by_tag.items() if (floor := floors[end]))
        for end in (0, -1)
    )
    options = list(dict.fromkeys(Scales(target, tags) for target in targets for tags in (fewest, most)))
    options = [present if present.can_stand_for(each) else each for each in options]
    if len(options) == 1 or not step.output.numeric:
        return options[0]
    favoured = present if present in options else options[0]
    return min(options, key=lambda each: _loss(each, step) * (_CLEARLY if each == favoured else 1))


def floors_of(values: Floats, given: str | None, span: float) -> list[float | None]:
    """The scales that are open to a series: None for the linear one, then the floor of the logarithmic."""
    values = values[~np.isnan(values)]
    if given == "linear" or not (values > 0).any():
        return [None]
    low, high = np.quantile(values[values > 0], [0.02, 0.98], method="nearest").tolist()
    if given == "log":
        return [_BELOW * low]
    spans = len(values) >= _FROM and high > span * low and np.mean(values <= 0) < 0.01
    return [None, _BELOW * low] if spans else [None]


def _loss(scales: Scales, step: Step) -> float:
    """Of a linear model: the geometric mean of its plain error, and of its held-out error as Box and Cox
    compare scales. By the second alone, a few large misses would count for too little."""
    history = History.read(scales.step(step), _JUDGED)
    features, y = history.features, history.examples.y[:, None]
    choice = choose(features, y)
    x = np.tensordot(features, choice.widened(choice.terms, features.shape[1:]))
    x = np.column_stack([x, np.zeros(len(x))])  # nothing may have been chosen
    coefficients, held_out = quick_ridge(x, y, _MEMORY)
    misses = _MEMORY.detrended(y - x @ coefficients)
    misses -= np.median(misses)
    if scales.target:
        held_out, misses = held_out * float(_exp(y.mean())), _exp(y[1:]) - _exp(y[1:] - misses)
    return float(np.sqrt(held_out) * np.sqrt(np.abs(misses).mean()))
