"""A version that is ready to predict today's rows."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import numpy as np
from sqlalchemy import Connection

from adaptsense.domain.data import Ints, Rows
from adaptsense.models.ahead.courses import Courses
from adaptsense.models.ahead.wandering import Wandering
from adaptsense.online.lane import Version
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.effects import Effects
from adaptsense.quality.following import follow
from adaptsense.quality.screened import Screened, joined
from adaptsense.quality.watch import Notes, renumbered
from adaptsense.server.context import Service
from adaptsense.server.serving.live_pin import live_bias
from adaptsense.server.serving.live_rows import LiveRows
from adaptsense.server.serving.places import Places
from adaptsense.storage import lanes, versions
from adaptsense.storage.record import StoredRecord
from adaptsense.storage.sensors import Sensor
from adaptsense.tables.view.inheriting import doubts_about, inherited
from adaptsense.tables.view.rows import View


@dataclass(frozen=True)
class Opened:
    version: Version
    view: View
    doubts: list[str]  # reasons not to trust it under today's settings
    models: dict[str, CheckedModel]  # by output, those that the sensor still has a use for
    biases: dict[str, float] = field(default_factory=dict)  # by output, the size of a pin's live bias
    places: Places = field(default_factory=Places)
    pasts: dict[str, Wandering | Courses] = field(default_factory=dict)  # by output, once a forecast needs it

    def effects(
        self, connection: Connection, sensor: Sensor, output: str, keys: Ints, times: Ints
    ) -> Iterator[tuple[Ints, Effects]]:
        """For stored rows, as `follow` gives them."""
        place = self.places.before(connection, sensor, int(times.min())).get(output)
        source = LiveRows(connection, sensor, self.view)
        return (part[:2] for part in follow(self.models[output], source, keys, times, place=place))

    def screened(self, connection: Connection, sensor: Sensor, output: str, rows: Rows) -> Screened:
        """These stored rows as that output's model believes them. There must be one at least."""
        parts = list(self.effects(connection, sensor, output, rows.keys, rows.times))
        order = np.concatenate([positions for positions, _ in parts]).argsort()
        return joined([effects.screened[effects.at] for _, effects in parts])[order]


def serving(service: Service, connection: Connection, sensor: Sensor) -> Opened | None:
    """The version that serves, if one does. The process keeps it. Raises UnreadableModel."""
    if (number := sensor.version) is None:
        return None

    def work() -> Opened:
        version = service.version(sensor.lane, number)
        opened = open_version(service, connection, sensor, sensor.serve, version, with_news=True)
        return _with_live_biases(connection, sensor, opened) if is_live else opened

    is_live = sensor.pinned_bias == "live"
    key = sensor.lane, number, sensor.through, sensor.batches if is_live else None
    return sensor.definition.remembered("serving", key, work)


def _with_live_biases(connection: Connection, sensor: Sensor, opened: Opened) -> Opened:
    models, sizes = dict(opened.models), {}
    for output in sensor.settings.outputs:
        model = models.get(output.name)
        if model and (fitted := live_bias(connection, sensor, opened.version, output, model)):
            models[output.name], sizes[output.name] = replace(model, with_bias=fitted[0]), fitted[0].size
    return replace(opened, models=models, biases=sizes)


def forget(service: Service, sensor: Sensor) -> None:
    """After a model proved unreadable, so that its refit is loaded."""
    sensor.definition.memo.pop("serving", None)
    service.forget_versions()


def open_version(
    service: Service,
    connection: Connection,
    sensor: Sensor,
    strategy: str,
    version: Version,
    *,
    with_news: bool = False,
) -> Opened:
    """`with_news` adds what the serving lane has found out about the instruments since."""
    view, doubts = view_at(connection, sensor, version.batch)
    news = _news(connection, sensor, version, view) if with_news else {}
    outputs = [output.name for output in sensor.settings.outputs]
    models = {
        name: CheckedModel(
            service.strategy(strategy), fit.model, fit.watch.with_news(news.get(name)), view.tags
        )
        for name, fit in version.fits.items()
        if name in outputs
    }
    return Opened(version, view, doubts, models)


def view_at(connection: Connection, sensor: Sensor, batch: int) -> tuple[View, list[str]]:
    """How a version made at that batch sees the rows, and any reasons to doubt it under today's settings."""
    record = StoredRecord(lambda: nullcontext(connection), sensor, batch)
    if sensor.revision == 1 or record.stored.revision == sensor.revision:
        return sensor.view, []
    view = inherited(record.origin, sensor.settings, sensor.schema.columns)
    return view, doubts_about(view, record.origin, sensor.settings)


def _news(connection: Connection, sensor: Sensor, version: Version, view: View) -> Mapping[str, Notes]:
    if all(fit.through == sensor.through for fit in version.fits.values()):
        return {}
    news = lanes.notes(connection, sensor.lane, sensor.through)
    if version.number == sensor.current:
        return news
    # It is pinned, and the lane's latest version may have other tags.
    (latest,) = versions.recipes(connection, sensor.lane, before=(sensor.current or 0) + 1, limit=1)
    theirs = view_at(connection, sensor, latest.batch)[0].tags
    return {
        name: renumbered(
            news.get(name) or latest.notes(name),
            theirs,
            view.tags[: len(fit.watch.notes.ranges)],
        )
        for name, fit in version.fits.items()
        if name in latest.fits
    }
