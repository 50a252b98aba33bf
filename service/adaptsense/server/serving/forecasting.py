"""Predict the coming rows, if the tags stay where they are or are moved. Nothing is stored."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from math import prod
from typing import Annotated

import numpy as np
from pydantic import Field, StrictInt
from sqlalchemy import Connection

from adaptsense.domain.data import Floats, Ints, Json, Rows, Values, Window
from adaptsense.domain.names import listing, name_key
from adaptsense.domain.outputs import Output
from adaptsense.domain.problems import BadInput, Conflict, UnreadableModel
from adaptsense.domain.settings.base import Settings
from adaptsense.domain.settings.duration import Duration
from adaptsense.domain.strategy import Estimates
from adaptsense.domain.times import microseconds
from adaptsense.models.ahead.courses import Courses
from adaptsense.models.ahead.moves import doubts_about
from adaptsense.models.ahead.wandering import MOST_STEPS, Wandering, is_logarithmic
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.effects import Effects
from adaptsense.quality.finishing import finished
from adaptsense.quality.quality import UNCERTAIN, Answers, answer
from adaptsense.quality.screened import for_learning
from adaptsense.quality.survey import row_limit
from adaptsense.server.context import Service
from adaptsense.server.serving import answering
from adaptsense.server.serving import opened as versions
from adaptsense.server.serving.live_rows import LiveRows
from adaptsense.server.serving.opened import Opened
from adaptsense.storage.codec import lab_of
from adaptsense.storage.present import present_time
from adaptsense.storage.sensors import Sensor
from adaptsense.storage.windows import RowReader

_PAST_ROWS = 6000  # that show how far a forecast may be off


class Question(Settings):
    horizon: Annotated[StrictInt, Field(ge=1)] | Duration
    """How far ahead: a duration such as `4h`, or a number of rows."""
    moves: dict[str, Annotated[float, Field(ge=-1e100, le=1e100)]] = Field(
        default_factory=dict, max_length=100
    )
    """By tag, what is added to its latest reading from the next row on."""


def forecast(service: Service, name: str, question: Question) -> Json:
    """A prediction for each usual step after the present row and, with `lot`, one for the lot's end."""
    with service.database.snapshot() as connection:
        return forecast_of(service, connection, service.sensors.get(connection, name), question)


def forecast_of(service: Service, connection: Connection, sensor: Sensor, question: Question) -> Json:
    if sensor.settings.task == "classify":
        raise BadInput(f"{sensor.name} predicts states, and only a number can be forecast")
    try:
        opened = versions.serving(service, connection, sensor)
        if opened is None or not opened.models:
            raise Conflict(f"{sensor.name} has no model yet")
        return _Forecast(service, connection, sensor, opened, question).document()
    except UnreadableModel:
        raise Conflict("the model must be refitted, which the next prediction asks for") from None


@dataclass(frozen=True)
class _Forecast:
    service: Service
    connection: Connection
    sensor: Sensor
    opened: Opened
    question: Question

    def document(self) -> Json:
        """The lot's end is worked out as one more coming row."""
        sensor, ends, answers = self.sensor, list[int](), {}
        for output in sensor.settings.outputs:
            answers[output.name] = self._answers(output, ends)
        times = self._coming.times.tolist()
        answering.add_doubts(
            self.service, self.connection, sensor, self.opened, answers, self._times_with_end
        )
        common = {"strategy": sensor.serve, "version": self.opened.version.number}
        records = answering.records(sensor, answers, len(times) + 1, self._grades)
        *steps, last = (
            answering.reply(sensor, None, time, record | common)
            for time, record in zip([*times, max(ends, default=0)], records, strict=True)
        )
        present = answering.reply(sensor, None, int(self._present.times[0]), None)["time"]
        return {"from": present, "forecast": steps, "lot_end": last if ends else None}

    @cached_property
    def _present(self) -> Rows:
        """As it is stored."""
        sensor, reader = self.sensor, RowReader(self.connection, self.sensor.id, self.sensor.width)
        if not len(row := reader.latest(1, present_time(self.connection, sensor))):
            raise Conflict(f"{sensor.name} has no rows to forecast from")
        return row

    @cached_property
    def _coming(self) -> Rows:
        """Copies of the present row at the coming times."""
        horizon, present = self.question.horizon, self._present
        spacing = int(next(iter(self.opened.models.values())).reference.spacing)
        if isinstance(horizon, timedelta) and not self.sensor.schema.timed:
            raise BadInput(
                f"the rows of {self.sensor.name} have no times, so give `horizon` as a number of rows"
            )
        count = horizon if isinstance(horizon, int) else -(-microseconds(horizon) // spacing)
        if not 0 < count <= MOST_STEPS:
            raise BadInput(f"`horizon` must be 1 to {MOST_STEPS:,} usual steps, and this one is {count:,}")
        steps, copies = np.arange(1, count + 1), present[np.zeros(count, np.int64)]
        return replace(copies, keys=self.sensor.rows + steps, times=copies.times + spacing * steps)

    @property
    def _times_with_end(self) -> Ints:
        return np.append(self._coming.times, self._coming.times[-1])

    @cached_property
    def _grades(self) -> Values | None:
        grades = self.sensor.view.grades(self._present)
        return None if grades is None else np.repeat(grades, len(self._coming) + 1)

    @cached_property
    def _changes(self) -> tuple[Floats, Floats]:
        """By coming row and tag, how far it is from the present reading: without the moves, and with them.

        Calculated tags and a lot's totals go on changing, and follow the moves.
        """
        view, coming = self.opened.view, self._coming
        places = {name_key(tag.name): at for at, tag in enumerate(view.tags)}
        direct, stored = np.zeros(len(view.tags)), coming.x.copy()
        for name, size in self.question.moves.items():
            key = view.roles.tag_of(name_key(name))
            if key not in view.sources or view.known[key].categorical:
                numeric = [view.known[each].name for each in view.sources if not view.known[each].categorical]
                raise BadInput(f"{name!r} is no measured tag of numbers; there are {listing(numeric)}")
            stored[:, view.sources[key]] += size / self._gain_of(key)
            if key in places:
                direct[places[key]] += size
        still = np.zeros((len(coming), len(view.tags)))
        if not (view.formulas or view.settings.lot):
            return still, still + direct
        still = self._seen_changes(coming)
        moved = self._seen_changes(replace(coming, x=stored)) if self.question.moves else still
        return still, np.where(direct != 0, direct, moved)

    def _seen_changes(self, coming: Rows) -> Floats:
        source, now = LiveRows(self.connection, self.sensor, self.opened.view, coming), self._present.times[0]
        seen = source.until(int(coming.times[-1]), len(coming) + 1)
        before, after = seen.x[seen.times <= now], seen.x[np.isin(seen.keys, coming.keys)]
        if not len(before) or len(after) < len(coming):  # rows that are stamped ahead lie among them
            return np.zeros((len(coming), seen.x.shape[1]))
        return np.nan_to_num(after - before[-1])

    def _gain_of(self, key: str) -> float:
        """That `rescale` gives the tag's present reading. A move is in the rescaled unit."""
        view, now = self.opened.view, self._present.times[0]
        own = (each for each in view.settings.rescale if view.roles.tag_of(name_key(each.tag)) == key)
        return prod(each.gain for each in own if each.bounds[0] <= now < each.bounds[1]) or 1

    def _answers(self, output: Output, ends: list[int]) -> Answers:
        """Adds to `ends` the time at which the lot should end, if that is known."""
        count, settings = len(self._coming) + 1, self.sensor.settings
        if (checked := self.opened.models.get(output.name)) is None:
            return answering.without_model(output, count)
        effects, (still, moved) = self._effects(output.name, checked), self._changes
        now = answer(effects, output, settings, lab_of(self.sensor.lab, output.name))
        made, steps, doubts = self._predicted(effects, moved), np.arange(1, count + 1), list[str]()
        past, here = self._past(output.name, checked), effects.screened.rows[effects.at]
        if isinstance(past, Wandering):
            sizes, told = past.at(steps), past.knows(steps)
            sizes = made.y * np.sinh(np.minimum(sizes, 50)) if is_logarithmic(checked) else sizes
        else:
            assert here.starts is not None
            start, value = int(here.starts[0]), float(effects.made.y[0])
            ages = int(here.times[0]) - start, self._coming.times - start
            course = past.following(ages[0], value, ages[1], settings.auto.coverage)
            sizes, told = course.sizes if course else np.zeros(count), np.full(count, bool(course))
            if course and here.running[0]:
                held = self._predicted(effects, still) if self.question.moves else made
                made = _shifted(made, course.values - held.y)
                ends.append(start + course.end)
        if self.question.moves:
            changed = np.flatnonzero((moved != still).any(axis=0))
            doubts += doubts_about(checked, changed, here.x[0] + moved[0])
        estimates, implausible = finished(made, effects, output, settings, self._grades, wider=sizes)
        answers = Answers(
            estimates, np.repeat(now.levels, count), [list(now.reasons[0]) for _ in range(count)]
        )
        answers.flag(
            implausible, UNCERTAIN, f"the forecast lies outside the plausible range of {output.name}"
        )
        answers.flag(~told, UNCERTAIN, "the history is too short to tell how far off such a forecast may be")
        for doubt in doubts:
            answers.flag(True, UNCERTAIN, doubt)
        return answers

    def _effects(self, name: str, checked: CheckedModel) -> Effects:
        """Of the present row. The process that predicted it has it at hand."""
        present = self._present
        place = self.opened.places.before(self.connection, self.sensor, int(present.times[0]) + 1).get(name)
        if place and place.recent.rows.keys[-1:].tolist() == present.keys.tolist():
            return Effects(checked, place.recent, np.array([len(place.recent) - 1]))
        return next(self.opened.effects(self.connection, self.sensor, name, present.keys, present.times))[1]

    def _predicted(self, effects: Effects, changes: Floats) -> Estimates:
        """For the coming rows, and once more for the last. They go on from the believed readings."""
        at, coming = int(effects.at[0]), self._coming
        known = effects.screened.rows[max(at - effects.checked.model.lookback, 0) : at + 1]
        copies = known[np.full(len(coming), -1)]
        rows = Rows.joined(
            [known, replace(copies, keys=coming.keys, times=coming.times, x=copies.x + changes)]
        )
        return effects.checked.predict(
            Window(rows, np.append(np.arange(len(known), len(rows)), len(rows) - 1))
        )

    def _past(self, name: str, checked: CheckedModel) -> Wandering | Courses:
        """Measured once for each version, on the rows up to its latest lab result."""
        if name not in self.opened.pasts:
            source, count = (
                LiveRows(self.connection, self.sensor, self.opened.view),
                row_limit(len(checked.tags)),
            )
            rows = for_learning(
                source.until(checked.watch.notes.through, min(count, _PAST_ROWS)), checked.watch
            )
            self.opened.pasts[name] = (
                Wandering.measure(checked, rows, self.sensor.settings.auto.coverage)
                if rows.starts is None
                else Courses.measure(checked, rows)
            )
        return self.opened.pasts[name]


def _shifted(made: Estimates, by: Floats) -> Estimates:
    low, high = (None if end is None else end + by for end in (made.low, made.high))
    return Estimates(made.y + by, low, high)
