"""What an analyser and the lab together have to teach a model at one step."""

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from adaptsense.domain.data import SECOND, Floats, Ints, Json, Labels, Window
from adaptsense.domain.names import name_key
from adaptsense.domain.strategy import Estimates, Model, Record, Step
from adaptsense.domain.times import microseconds, position
from adaptsense.models.analyser.correction import WILD, Comparison
from adaptsense.models.analyser.follower import VALUES, Follower, Predict
from adaptsense.models.analyser.readings import CALIBRATION, Analyses, fresh, jitter_of, nearest, spread_of
from adaptsense.models.analyser.twins import twins
from adaptsense.models.history import MEMORY
from adaptsense.models.relabelled import Relabelled, rows_around
from adaptsense.models.scales import TARGET_SPAN, Scales, floors_of
from adaptsense.models.storage import flatten, restore
from adaptsense.models.track import stretched

KEY = "analyser"
"""Of a model's recipe and arrays, where it follows an analyser."""
_PAIRS = 20, 100  # how many of the latest lab results it is compared with, at least and at most
_ROWS, _CELLS = 20_000, 1_000_000  # that are read, at most
_LEAST_VALUES = 20
_PER_RESULT = 24  # values that become labels between two lab results
_JUDGED = 500  # the latest values, on which the model's error is measured
_LONGEST_DELAY = 4 * 3600 * SECOND, 16  # that is looked for: a time, or rows if that is longer
_DELAY_FROM = 6  # pairs
_TWINS_STAND = 20  # batches
_MOST_REACH = 600  # rows
_FOLLOWERS: WeakKeyDictionary[Model, Follower] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Past:
    """The latest lab results, and the rows around them."""

    labels: Labels
    window: Window
    spacing: int
    between: int  # the usual time from one result to the next
    column: int

    @classmethod
    def read(cls, step: Step, column: int, record: Record) -> "_Past":
        labels = step.record.labels(step.output, after=-1, through=step.through, last=_PAIRS[1])
        apart = np.abs(np.diff(labels.keys))
        budget = min(_ROWS, _CELLS // len(step.tags))
        rows = max(int(np.quantile(apart, 0.9)), 8) if len(apart) else budget // _PAIRS[0]
        labels = labels[-max(budget // rows, _PAIRS[0]) :]
        rows = min(rows, budget // len(labels))
        window = rows_around(record, labels, rows // 2, rows // 2 + 1)
        steps = np.diff(window.rows.times)
        spacing = int(np.quantile(steps[steps > 0], 0.5, method="lower")) if (steps > 0).any() else 1
        between = int(np.median(np.diff(window.times))) if len(labels) > 1 else 0
        return cls(labels, window, spacing, max(between, spacing), column)

    def analyses(self, scales: Scales) -> tuple[Analyses, float]:
        """Those that are believed, and the jitter of a held value."""
        rows, lab = self.window.rows, scales.labels(self.labels.y)
        values = scales.labels(np.clip(rows.x[:, self.column], -1e150, 1e150))
        new = fresh(rows, values, jitter := jitter_of(values))
        found = Analyses(rows.times[new], values[new])
        if len(found) >= _LEAST_VALUES:
            found = found.without_calibrations()
            # By the lab's range, since a dead instrument can fill much of its own.
            away, margin = found.values - np.median(found.values) + np.median(lab), np.ptp(lab) / 2
            if len(lab) >= _PAIRS[0] and margin:
                found = found[(away >= lab.min() - margin) & (away <= lab.max() + margin)]
        return found, jitter

    def shown(self, analyses: Analyses, delay: int, shifts: Ints) -> Floats:
        """By lab result, what the analyser made of its sample, which was drawn at one of these shifts."""
        single, mean = self.window.spread()
        return mean(analyses.at(single.times[:, None] + shifts + delay).mean(axis=1))


@dataclass(frozen=True)
class Lesson:
    source: Step
    earlier: Json | None  # what the last model's recipe says of the analyser
    past: _Past
    scales: Scales
    analyses: Analyses
    jitter: float
    delay: int
    shown: Floats  # by lab result; NaN where the analyser was out, or has yet to show it

    @classmethod
    def read(cls, step: Step, model: Model | None) -> "Lesson | None":
        """None without an analyser, or while it has shown too few values."""
        if step.analyser is None or not step.output.numeric:
            return None
        if not len(step.record.labels(step.output, after=-1, through=step.through, last=1)):
            return None
        past, earlier = _Past.read(step, *step.analyser), model.recipe.get(KEY) if model else None
        given = {name_key(name): scale for name, scale in step.settings.scale.items()}
        floors = floors_of(past.labels.y, given.get(name_key(step.output.name)), TARGET_SPAN)
        lessons = [each for floor in floors if (each := cls._on(step, past, Scales(floor), earlier))]
        return min(lessons, key=lambda lesson: lesson._misfit, default=None)

    @classmethod
    def _on(cls, step: Step, past: _Past, scales: Scales, earlier: Json | None) -> "Lesson | None":
        analyses, jitter = past.analyses(scales)
        if len(analyses) < _LEAST_VALUES:
            return None
        shifts, given = np.zeros(1, np.int64), step.settings.analysers[step.output.name].delay
        if window := step.settings.sample_window:
            shifts = np.linspace(-microseconds(window.early), microseconds(window.late), 5).astype(np.int64)
        if given is None:
            before = round(earlier["delay"] * _unit(past.spacing)) if earlier else None
            delay = _delay(past, analyses, scales.labels(past.labels.y), shifts, before)
        else:
            delay = microseconds(given)
        shown = past.shown(analyses, delay, shifts)
        return (
            None
            if np.isnan(shown).all()
            else cls(step, earlier, past, scales, analyses, jitter, delay, shown)
        )

    @cached_property
    def _lab(self) -> Floats:
        return self.scales.labels(np.clip(self.past.labels.y, -1e150, 1e150))

    def _compared(self, shown: Floats) -> Comparison:
        paired = ~np.isnan(shown)
        return Comparison.of(self.past.window.times[paired], shown[paired], self._lab[paired])

    @cached_property
    def _comparison(self) -> Comparison:
        return self._compared(self.shown)

    @property
    def _misfit(self) -> float:
        """In the target's unit at its geometric mean, so that scales can be compared."""
        size = float(np.abs(self._comparison.misses).mean())
        return size * float(np.exp(self._lab.mean())) if self.scales.target else size

    @cached_property
    def _fails_latest(self) -> bool:
        """Whether the latest lab result, which has no pair yet, is far from the analyser's last value."""
        now, last, misses = self.past.window.times[-1], self.analyses[-1:], self._comparison.misses
        if not np.isnan(self.shown[-1]) or now - last.times[0] > 3 * self.analyses.cycle or len(misses) < 5:
            return False
        moves = (
            self.analyses.at(self.analyses.times + now - last.times[0] + self.delay) - self.analyses.values
        )
        usual = np.hypot(spread_of(misses), spread_of(np.append(moves[~np.isnan(moves)], 0)))
        return bool(
            abs(self._comparison.correction(last.values, last.times)[0] - self._lab[-1]) > WILD * usual
        )

    @cached_property
    def _believed(self) -> tuple[Ints, Analyses]:
        """The rows that were sampled, and their values. None is on either side of a wild pair."""
        rows, analyses = self.past.window.rows, self.analyses
        at, near = nearest(rows.times, analyses.times - self.delay, self.past.spacing)
        wild = np.zeros(len(self.shown) + 2, bool)
        wild[1:-1][~np.isnan(self.shown)] = self._comparison.wild
        wild[-2] |= self._fails_latest
        following = self.past.window.times.searchsorted(rows.times[at])
        kept = near & rows.running[at] & ~wild[following] & ~wild[following + 1]
        return at[kept], analyses[kept]

    @cached_property
    def _twins(self) -> Json:
        """They are judged only now and then, since a change makes the model start again."""
        if self.earlier and 0 <= self.source.through - self.earlier["twins"]["batch"] < _TWINS_STAND:
            return dict(self.earlier["twins"])
        return {"columns": twins(self.scales.step(self._taught)), "batch": self.source.through}

    @cached_property
    def step(self) -> Step:
        """With corrected analyses among its labels, each in the batch of the next lab result."""
        record = self._taught.record
        assert isinstance(record, Relabelled)
        return replace(self._taught, record=replace(record, hidden=tuple(self._twins["columns"])))

    @cached_property
    def _taught(self) -> Step:
        step, past, (at, analyses) = self.source, self.past, self._believed
        times, labelled = past.window.rows.times[at], past.window.times
        following = labelled.searchsorted(times)
        kept = (following == labelled.searchsorted(analyses.times)) & ~np.isin(at, past.window.at)
        kept &= np.diff(times // max(past.between // _PER_RESULT, past.spacing), prepend=-1) != 0
        at, following = at[kept], following[kept]
        y = self.scales.restored(Estimates(self._comparison.correction(analyses.values[kept], times[kept]))).y
        batches = np.minimum.accumulate(past.labels.batch[::-1])[::-1][following]
        taught = Labels(past.window.rows.keys[at], y, batches, past.labels.seen[following])
        lab = step.record.labels(step.output, after=-1, through=step.through, last=MEMORY)
        places = np.concatenate([np.full(len(lab) - len(past.labels), -1), past.window.at, at])
        known = _joined(lab, taught)[np.argsort(places, kind="stable")]
        record = Relabelled(step.record, known, step.through, ())
        settings = step.settings.model_copy(update={"sample_window": None})  # these labels' times are known
        return replace(step, settings=settings, record=record, analyser=None)

    @property
    def goes_on(self) -> bool:
        """Whether the model has learnt from values with the same delay, and without the same twins."""
        own = self.delay / _unit(self.past.spacing), self._twins["columns"]
        return self.earlier is not None and (self.earlier["delay"], self.earlier["twins"]["columns"]) == own

    def finished(self, model: Model, predict: Predict, stretch: float) -> Model:
        """The model that has learnt from `step`, with its follower. `predict` is the model's alone."""
        past, (at, analyses) = self.past, self._believed
        if len(at) < _LEAST_VALUES:
            return model
        cycle, rows = analyses.cycle, past.window.rows
        pace = max(min(CALIBRATION // 4, past.between // VALUES), past.spacing)
        paced = np.append(np.diff(analyses.times // pace) != 0, True)
        at, analyses = at[paced][-_JUDGED:], analyses[paced][-_JUDGED:]
        # All long after the latest label, or the model's bias would have learnt these very values.
        last, _ = nearest(rows.times, self.analyses.times[-1:] - self.delay, past.spacing)
        keys, places = np.unique(
            rows.keys[np.concatenate([at, last, past.window.at[-1:]])], return_inverse=True
        )
        window = self.source.record.window(keys, model.lookback)[places]
        later = np.full(len(window), past.window.times[-1] + past.between)
        made = self.scales.labels(predict(replace(window, moments=later)).y)
        errors = self._comparison.correction(analyses.values, rows.times[at]) - made[:-2]
        comparison = self._compared(shown := self._with_latest_pair(made[-1] - made[-2]))
        noise, wander = _variances(errors, analyses.times)
        ahead = wander * (self.delay + max(cycle - past.spacing, 0) / 2)
        reach = min(max(past.between, VALUES * max(pace, cycle)) // past.spacing, _MOST_REACH)
        follower = Follower(
            column=np.array(past.column),
            floor=np.array(self.scales.target or 0.0),
            jitter=np.array(self.jitter),
            correction=comparison.correction.latest(),
            delay=np.array(self.delay),
            spacing=np.array(past.spacing),
            cycle=np.array(cycle),
            pace=np.array(pace),
            reach=np.array(reach),
            noise=np.array(noise),
            wander=np.array(wander),
            strays=np.array(np.sqrt(noise + wander * past.between)),
            half_width=np.array(stretch * comparison.half_width(ahead, self.source.settings.auto.coverage)),
            refuted=np.array(self._fails_latest if np.isnan(shown[-1]) else comparison.wild[-1]),
        )
        return replace(
            model,
            recipe=self._recipe(model.recipe, comparison, stretch, refuted=bool(follower.refuted)),
            arrays={**model.arrays, **flatten(follower, KEY)},
            lookback=model.lookback + follower.lookback,
        )

    def _with_latest_pair(self, move: float) -> Floats:
        """No row after the latest lab result is read, so the model carries the last value on to its time."""
        shown, labels, step = self.shown.copy(), self.past.labels, self.source
        last, cycle = self.analyses[-1:], self.analyses.cycle
        punctual = not step.settings.sample_window and (labels.spans is None or not labels.spans[-1])
        if punctual and np.isnan(shown[-1]) and self.past.window.times[-1] - last.times[0] <= 2 * cycle:
            shown[-1] = last.values[0] + move / max(1 - float(self._comparison.correction.span), 0.1)
        return shown

    def _recipe(self, recipe: Json, comparison: Comparison, stretch: float, *, refuted: bool) -> Json:
        tag, unit = self.source.tags[self.past.column], _unit(self.past.spacing)
        own = {
            "tag": tag.name,
            "delay": self.delay / unit,
            "scale": "log" if self.scales.target else "linear",
        }
        own |= {"offset": float(comparison.correction.offsets[-2]), "span": float(comparison.correction.span)}
        warnings = list(recipe["warnings"])
        if drift := comparison.drift():
            size, start = drift
            amount = (
                f"{abs(np.expm1(size)):.0%}" if self.scales.target else f"{abs(size):.2g} {tag.unit or ''}"
            )
            since = position(start, timed=True) if unit > 1 else f"row {position(start, timed=False)}"
            warnings.append(
                f"The analyser {tag.name} has drifted since about {since}, and now reads {amount.rstrip()} "
                f"{'higher' if size > 0 else 'lower'} than the lab. "
                "Predictions allow for that. Have it calibrated."
            )
        if refuted:
            warnings.append(
                f"The analyser {tag.name} is far from the latest lab result, "
                "so predictions do not follow it until the next one."
            )
        # The candidates were scored on the analyser's values, and errors are only shown against the lab.
        candidates = [each | {"error": None} for each in recipe["candidates"]]
        return recipe | {
            KEY: own | {"stretch": stretch, "twins": self._twins},
            "warnings": warnings,
            "candidates": candidates,
        }


def follower_of(model: Model) -> Follower | None:
    if KEY in model.recipe and model not in _FOLLOWERS:
        _FOLLOWERS[model] = restore(Follower, model.arrays, KEY)
    return _FOLLOWERS[model] if KEY in model.recipe else None


def stretch_after(model: Model, step: Step, predict: Predict) -> float:
    """The factor on the interval's width, once the model's own has met the step's lab results."""
    if not (stretch := model.recipe.get(KEY, {}).get("stretch")) or step.analyser is None:
        return 1
    if not len(labels := step.record.labels(step.output, after=step.after, through=step.through, last=30)):
        return float(stretch)
    (column, record), window = step.analyser, step.examples(labels, model.lookback).window
    x = window.rows.x.copy()
    x[:, column] = replace(step, record=record).examples(labels, model.lookback).window.rows.x[:, column]
    made = predict(replace(window, rows=replace(window.rows, x=x)))
    if made.low is None or made.high is None:
        return float(stretch)
    return stretched(stretch, (made.low <= labels.y) & (labels.y <= made.high), step.settings.auto.coverage)


def _unit(spacing: int) -> int:
    """Of durations in a recipe: seconds or, where rows have no times, rows."""
    return SECOND if spacing >= SECOND // 1000 else 1


def _delay(past: _Past, analyses: Analyses, lab: Floats, shifts: Ints, before: int | None) -> int:
    """That at which the analyser's changes are most like the lab's. A new one must be clearly likelier.

    The tags cannot tell it, since to them a late analyser looks like a slow plant.
    """
    timed = _unit(past.spacing) > 1
    most = min(
        max(timed * _LONGEST_DELAY[0] // past.spacing, _LONGEST_DELAY[1]), past.between // past.spacing
    )
    rows = np.unique(np.append(np.arange(min(most, 16) + 1), np.geomspace(1, most, 60).round())).astype(
        np.int64
    )
    delays = np.unique(np.append(rows * past.spacing, before or 0))
    apart = np.array([past.shown(analyses, delay, shifts) - lab for delay in delays.tolist()])
    changes = [np.diff(own[~np.isnan(own)]) for own in apart]
    count = np.median(list(map(len, changes)))
    if count < _DELAY_FROM - 1:
        return before or 0
    sizes = np.array([_size(own) if len(own) >= 0.6 * count else np.inf for own in changes])
    # Neighbouring changes share a pair, so each counts for less than one.
    scores = 0.7 * count * np.log(sizes) + np.log1p(delays / past.spacing) / 2 - (delays == before)
    return int(delays[scores.argmin()])


def _size(changes: Floats) -> float:
    changes = changes - np.median(changes)
    return float(np.minimum(np.abs(changes), 2.5 * spread_of(changes)).mean()) + 1e-150


def _variances(errors: Floats, times: Ints) -> tuple[float, float]:
    """Of white noise, and of a random walk in a unit of time, that together would move like these errors."""
    if len(errors) < 8:
        return spread_of(errors) ** 2, 0
    near, far = (spread_of(errors[lag:] - errors[:-lag]) ** 2 for lag in (1, 4))
    walk = float(np.clip((far - near) / 3, near / 20, 0.9 * near))
    return (near - walk) / 2, walk / max(float(np.median(np.diff(times))), 1)


def _joined(lab: Labels, taught: Labels) -> Labels:
    spans = None if lab.spans is None else np.append(lab.spans, np.zeros(len(taught), np.int64))
    parts = (np.append(getattr(lab, name), getattr(taught, name)) for name in ("keys", "y", "batch", "seen"))
    keys, y, batch, seen = parts
    return Labels(keys, y, batch, seen, spans)
