"""`SoftSensor`: a live sensor without a server. It runs the service's own code, so it answers alike."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd
from pydantic_core import to_jsonable_python
from sqlalchemy import exists, select

from adaptsense.client import frames
from adaptsense.dashboard import offline
from adaptsense.domain.data import Json
from adaptsense.domain.names import name_key
from adaptsense.domain.problems import BadInput, Conflict
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.library import inputs
from adaptsense.library.inputs import Data
from adaptsense.library.local import Local
from adaptsense.library.positions import Positions, are_positions
from adaptsense.library.threads import one_thread
from adaptsense.server.admin import archives, lifecycle, pinning, revising
from adaptsense.server.admin.grounds import Grounds
from adaptsense.server.intake import accepting, placement, receiving
from adaptsense.server.intake.delivery import MAX_PREDICT_ROWS, Call, Delivery
from adaptsense.server.queries import errors, insight, model_history, overview, review, stored_data
from adaptsense.server.queries.stored_data import Page, Selection
from adaptsense.server.queries.worth import worth_of
from adaptsense.server.serving import forecasting
from adaptsense.storage import tables
from adaptsense.storage.sensors import Bias, Sensor
from adaptsense.tables import ingest

_ACTOR = "library"
_COMPARED_ROWS = 100


class SoftSensor:
    """Keywords are a sensor's settings, of which `targets` is required. Methods raise BadInput.

    A DatetimeIndex is the time, and any other index holds the rows' ids. Unless `strategies` says otherwise,
    only the strategy that serves is run, beside `last-value`. In a notebook it shows as its review report.
    """

    def __init__(
        self, targets: list[str] | str | None = None, *, name: str = "sensor", **settings: Any
    ) -> None:
        lanes = list(dict.fromkeys([settings.get("serve") or "auto", "last-value"]))
        self._given = inputs.settings_of({"targets": targets, "strategies": lanes} | settings)
        self.name = lifecycle.checked_name(name)
        self._local: Local | None = None
        self._positions = Positions()

    def fit(self, history: "Data | Sequence[Data]", labels: "Data | None" = None) -> Self:
        """Start afresh from past rows, which may be a list of exports, of other periods or other tags.

        `labels` are their lab results, if those are not in `history`. They make no rows.
        """
        tables = inputs.tables_of(history)
        before, self._local = self._local, Local()
        try:
            lifecycle.create(self._local.service, _ACTOR, self.name, self._given)
            for number, table in enumerate(tables, 1):
                self._send("history", table, numbered=True, more=labels is not None or number < len(tables))
            if labels is not None:
                self._send("history", labels, numbered=True, results_only=True, lab=True)
            self._local.work()
        except BaseException:
            self._local = before
            raise
        self._positions = Positions()
        if not self.details["ready"]:
            failures = [each for lane in self.errors["strategies"].values() for each in lane["failures"]]
            raise BadInput(failures[0]["reason"] if failures else "no model could be fitted")
        return self

    def predict(self, rows: Data, *, dry_run: bool = False, explain: bool = False) -> pd.DataFrame:
        """For each target its value, `<target> low` and `<target> high`; then `quality` and its `reasons`.

        With limits, `<target> off spec` is the probability of being outside them.
        The rows are kept, as lags for later rows and for their lab results. A `dry_run` keeps nothing.
        """
        self._running.work()
        frame = inputs.frame_of(rows)
        predictions, ids, size = [], [], MAX_PREDICT_ROWS
        counted = frame is not None and not frames.sends_index(frame, (self._given.time, self._given.id))
        for start in range(0, 1 if frame is None else len(frame), size):
            part = rows if frame is None or len(frame) <= size else frame.iloc[start : start + size]
            part = (
                part.reset_index(drop=True)
                if counted and isinstance(part, pd.DataFrame | pd.Series)
                else part
            )
            reply = self._send("predict", part, dry_run=dry_run, explain=explain)
            predictions += reply["predictions"]
            lost = {each["row"] for each in reply["rejected"] if each["column"] is None}
            ids += [None if row in lost else each["id"] for row, each in enumerate(reply["predictions"], 1)]
        if frame is not None and are_positions(frame.index) and len(frame) == len(ids) and not dry_run:
            self._positions.remember(dict(zip(frame.index.tolist(), ids, strict=True)))
        return frames.predictions_frame(predictions, None if frame is None else frame.index)

    def forecast(
        self, horizon: str | timedelta | int, moves: Mapping[str, float] | None = None
    ) -> pd.DataFrame:
        """As `predict`, for each usual step after the newest row, if the tags stay or get these `moves`.

        `horizon` is a duration, or a number of rows. With `lot`, `attrs["lot_end"]` has the lot's last value.
        """
        self._running.work()
        with inputs.explained():
            question = forecasting.Question.model_validate({"horizon": horizon, "moves": moves or {}})
        return frames.forecast_frame(forecasting.forecast(self._running.service, self.name, question))

    def learn(self, lab: Data, *, rows: bool | None = None) -> Self:
        """Score the predictions against these lab results, and then adapt to them.

        A result that is sent again corrects the earlier one. Rows that were never predicted may come along.
        `rows` says whether the table has any, where a lab's column is named like a tag.
        """
        self._running.work(searches=True)
        frame, sensor, is_labs = inputs.frame_of(lab), self._stored, None if rows is None else not rows
        if frame is not None:
            tags = {name_key(column.name) for column in sensor.schema.columns}
            tags.discard(name_key(sensor.settings.lot or ""))
            has_rows = any(name_key(str(name)) in tags for name in frame.columns) if rows is None else rows
            tables_to_send = [(frame, has_rows)]
            by_lot = not has_rows and inputs.names_lots(frame, sensor.settings)
            if not by_lot and self._goes_by_position(frame, has_rows):
                results, others = self._matched(frame, has_rows)
                tables_to_send = [each for each in ((results, False), (others, True)) if len(each[0])]
            for table, with_rows in tables_to_send:
                call: Call = "batches" if with_rows else "labels"
                self._send(call, table, numbered=not with_rows, results_only=by_lot, lab=is_labs)
        else:
            self._send("batches", lab, lab=is_labs)
        self._running.work()
        return self

    def change(self, *, reason: str = "", revision: int | None = None, **settings: Any) -> Self:
        """Change settings, as `PATCH` does. None restores a default.

        There are no keys here, so `approval` holds only once the sensor is imported into a service.
        """
        grounds = Grounds(reason, revision)
        with inputs.explained():
            revising.change(self._running.service, _ACTOR, self.name, to_jsonable_python(settings), grounds)
        self._running.work()
        self._given = self.settings
        return self

    def accept(self, row: datetime | str | int, target: str | None = None) -> Self:
        """Learn the held result of that sample time or row."""
        predicted = None if isinstance(row, datetime | str) else self._positions.ids.get(row)
        id, time = (None, row.isoformat()) if isinstance(row, datetime) else (predicted or str(row), None)
        accepting.accept(self._running.service, _ACTOR, self.name, id, time, target)
        self._running.work()
        return self

    def pin(
        self, version: int | None, strategy: str | None = None, *, bias: Bias = "frozen", reason: str = ""
    ) -> Self:
        """Serve that version or, for None, the latest again. With `bias="live"`, its bias follows the lab."""
        grounds = Grounds(reason)
        if version is None:
            pinning.unpin(self._running.service, _ACTOR, self.name, grounds)
        else:
            try:
                pinning.pin(
                    self._running.service, _ACTOR, self.name, strategy, version, bias=bias, grounds=grounds
                )
            except Conflict:  # it was pruned, and a job to refit it is now waiting
                self._running.work()
                pinning.pin(
                    self._running.service, _ACTOR, self.name, strategy, version, bias=bias, grounds=grounds
                )
        return self

    @property
    def settings(self) -> SensorSettings:
        return self._stored.settings if self._local else self._given

    @property
    def details(self) -> Json:
        """As `GET /v1/sensors/{name}` gives them, with the `verdict` on whether to trust the sensor."""
        return overview.describe(self._running.service, self.name)

    @property
    def errors(self) -> Json:
        """The errors document."""
        return errors.document(self._running.service, self.name, None, unless=())[1] or {}

    @property
    def table(self) -> pd.DataFrame:
        """The errors, with a row for each strategy."""
        return frames.errors_frame(self.errors)

    def predictions(self) -> pd.DataFrame:
        """All that it has served."""
        service = self._running.service
        return frames.predictions_frame(
            list(_all(lambda page: stored_data.predictions(service, self.name, page)))
        )

    def labels(self, *, held: bool | None = None) -> pd.DataFrame:
        """The lab results or, with `held`, those that were not credible."""
        service, which = self._running.service, {"waiting": None, "target": None, "held": held}
        return frames.records_frame(
            _all(lambda page: stored_data.labels(service, self.name, page, revisions=False, **which))  # type: ignore[arg-type]
        )

    def versions(self, strategy: str | None = None, limit: int = 100) -> pd.DataFrame:
        """Newest first."""
        return frames.records_frame(
            model_history.lane_versions(self._running.service, self.name, strategy, None, limit)
        )

    def revisions(self, limit: int = 100) -> pd.DataFrame:
        """Which setting was changed, when and why. Newest first."""
        return frames.records_frame(
            model_history.sensor_revisions(self._running.service, self.name, None, limit)
        )

    def responses(self) -> pd.DataFrame:
        """By target and tag: its gain, and its dead time and time constant in seconds or, without
        times, rows. Rely on a gain only where it is `supported`.
        """
        found = insight.step_responses(self._running.service, self.name, None, self._stored.version or 0)
        rows = [
            {"target": target, "tag": tag, **each}
            for target, own in found.items()
            for tag, each in own.items()
        ]
        columns = [
            "target",
            "tag",
            "gain",
            "dead_time",
            "time_constant",
            "effect",
            "uncertainty",
            "supported",
        ]
        return pd.DataFrame(rows, columns=columns).set_index(["target", "tag"])

    def worth(self) -> pd.DataFrame:
        """By target, and for keeping every 1st, 2nd, 3rd and 6th lab result: `mae` and `margin`, and the
        same for the lab alone. A target with under 40 results has no lines."""
        found = worth_of(self._running.service, self.name)
        rows = [
            {"target": target, "every": int(every), **each}
            for target, own in found.items()
            for every, each in (own or {}).items()
        ]
        figures = [f"{lab}{name}" for lab in ("", "lab_") for name in ("mae", "margin", "margin_range")]
        return pd.DataFrame(rows, columns=["target", "every", *figures, "results"]).set_index(
            ["target", "every"]
        )

    def report(self, path: str | PathLike[str] | None = None) -> str:
        """The review as one HTML page that needs no network. With a path, it is also written there."""
        page = offline.review(review.document(self._running.service, self.name))
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def save(self, path: str | PathLike[str]) -> None:
        """Write its data and models to one file, which `load` and `adaptsense import` read."""
        with TemporaryDirectory(dir=Path(path).parent) as folder:
            draft = Path(folder) / "sensor"
            archives.save_sensor(self._running.service, self.name, draft)
            self._positions.write(draft)
            draft.replace(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """From `save` or `adaptsense export`. An export holds no models, so they are fitted again."""
        local = Local()
        name = archives.import_sensor(local.service, _ACTOR, Path(path), None, models=True)
        local.work()
        sensor = cls("any", name=name)
        sensor._local, sensor._positions = local, Positions.read(Path(path))
        sensor._given = sensor.settings
        return sensor

    def close(self) -> None:
        """Forget what was not saved, and end WEKA's processes.

        This also happens when the object is dropped.
        """
        if self._local:
            self._local.close()
        self._local = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"SoftSensor(targets={self.settings.targets!r}, name={self.name!r})"

    def _repr_html_(self) -> str | None:
        return offline.framed(self.report()) if self._local else None

    def __reduce__(self) -> Any:
        raise TypeError("a SoftSensor is not pickled or copied; use save() and SoftSensor.load()")

    @property
    def _running(self) -> Local:
        if self._local is None:
            raise BadInput("the sensor has no history yet; call fit() first")
        return self._local

    @property
    def _stored(self) -> Sensor:
        service = self._running.service
        with service.database.read() as connection:
            return service.sensors.get(connection, self.name)

    def _goes_by_position(self, lab: pd.DataFrame, has_rows: bool) -> bool:
        """Whether its index must be looked up among the predicted rows, since it may not hold their ids."""
        if not are_positions(lab.index) or inputs.names_rows(lab, self.settings):
            return False
        if self._positions.differ_from_ids:
            return True
        if any(position in self._positions.ids for position in lab.index):
            return False
        if not has_rows and not frames.sends_index(lab):
            return True
        with self._running.service.database.read() as connection:  # which holds this sensor alone
            return bool(connection.scalar(select(exists().where(tables.rows.c.id.is_(None)))))

    def _matched(self, lab: pd.DataFrame, has_rows: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The results of predicted rows, by those rows' ids; and the rows that were never predicted."""
        ids = pd.Index([self._positions.ids.get(position) for position in lab.index], dtype=object)
        known = ids.notna()
        if not has_rows and not known.all():
            raise BadInput(
                f"no row is known to have been predicted under the index {lab.index[~known][0]}; leave it "
                "out, or name the rows by a column `time` or `id`, with the ids that predictions() shows"
            )
        predicted, targets = lab[known].set_axis(ids[known]), set(map(name_key, self.settings.targets))
        results = [name for name in lab if name_key(str(name)) in targets]
        if has_rows and self._are_other_rows(predicted.drop(columns=results).head(_COMPARED_ROWS)):
            return predicted.head(0), lab
        return predicted[results], lab[~known] if frames.sends_index(lab) else lab[~known].reset_index(
            drop=True
        )

    def _are_other_rows(self, readings: pd.DataFrame) -> bool:
        """Whether most of these contradict the stored rows of their ids, as the next file's would."""
        if not len(readings):
            return False
        sensor = self._stored
        body, options = inputs.body_of(readings, sensor.settings)
        table = ingest.read(body, sensor.settings, sensor.schema, expect="rows", options=options).rows
        with self._running.service.database.read() as connection:
            return 2 * len(placement.place(connection, sensor, table).conflicts) > len(readings)

    def _send(
        self,
        call: Call,
        data: Data,
        *,
        numbered: bool = False,
        results_only: bool = False,
        lab: bool | None = None,
        **flags: Any,
    ) -> Json:
        with inputs.located(data), one_thread():
            body, options = inputs.body_of(data, self._given, numbered=numbered, results_only=results_only)
            options = options if lab is None else options.model_copy(update={"lab": lab})
            delivery = Delivery(call, body, None, _ACTOR, options=options, **flags)
            reply = receiving.receive(self._running.service, self.name, delivery)
        for note in reply["notes"]:
            warnings.warn(note.replace("GET …/labels?held=true", "labels(held=True)"), stacklevel=3)
        if rejected := reply["rejected"]:
            first = inputs.place(rejected[0]["row"], rejected[0]["column"]) + rejected[0]["reason"]
            warnings.warn(
                f"Rows or cells that were rejected: {len(rejected)}. The first is {first}", stacklevel=3
            )
        if call != "predict" and (waiting := reply["labels"]["waiting"]):
            warnings.warn(f"Lab results that match no row yet, and wait for it: {waiting}.", stacklevel=3)
        return reply


def _all(page_of: Callable[[Selection], Page]) -> Iterator[Json]:
    selection = Selection(limit=10_000)
    while True:
        yield from (page := page_of(selection)).items
        if page.next is None:
            return
        selection = replace(selection, after=page.next)
