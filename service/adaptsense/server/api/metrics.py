"""Prometheus metrics. Those about sensors come from the database, so any API process gives the same."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from adaptsense.domain.data import Json
from adaptsense.server.context import Service
from adaptsense.server.queries import overview
from adaptsense.server.queries.verdict import LEVELS

_BY_SENSOR = {
    "ready": "Whether a version serves",
    "rows": "Stored rows",
    "batches": "Stored batches",
    "waiting": "Lab results that wait for their row",
    "held": "Lab results that are held",
}
_BY_LANE = {
    "pending": "Steps still to do",
    "behind_seconds": "For how long the next step has waited",
    "failures": "Failed adaptations, searches and refits",
}


class _Sensors(Collector):
    def __init__(self, service: Service) -> None:
        self.service = service

    def collect(self) -> Iterator[Metric]:
        described = overview.describe_all(self.service, None)
        sensors = described["sensors"]
        yield GaugeMetricFamily("adaptsense_workers", "Workers that are alive", value=described["workers"])
        for field, text in _BY_SENSOR.items():
            gauge = GaugeMetricFamily(f"adaptsense_sensor_{field}", text, labels=["sensor"])
            for sensor in sensors:
                gauge.add_metric([sensor["name"]], sensor[field])
            yield gauge
        for field, text in _BY_LANE.items():
            gauge = GaugeMetricFamily(f"adaptsense_lane_{field}", text, labels=["sensor", "strategy"])
            for sensor in sensors:
                for strategy, lane in sensor["lanes"].items():
                    gauge.add_metric([sensor["name"], strategy], lane[field.removesuffix("_seconds")])
            yield gauge
        mae = GaugeMetricFamily(
            "adaptsense_served_mae", "Mean absolute served error", labels=["sensor", "target"]
        )
        wrong = GaugeMetricFamily(
            "adaptsense_served_error_rate", "Share of wrong served states", labels=["sensor"]
        )
        for sensor in sensors:
            for target, error in (sensor["served"]["mae"] or {}).items():
                mae.add_metric([sensor["name"], target], error)
            if sensor["served"]["error_rate"] is not None:
                wrong.add_metric([sensor["name"]], sensor["served"]["error_rate"])
        yield from (mae, wrong, *_verdicts(sensors))


def _verdicts(sensors: list[Json]) -> Iterator[Metric]:
    levels = GaugeMetricFamily(
        "adaptsense_sensor_verdict", "1 for the verdict's level", labels=["sensor", "level"]
    )
    recent = GaugeMetricFamily(
        "adaptsense_recent_mae", "Mean absolute error on the latest labels", labels=["sensor", "target", "of"]
    )
    ages = {
        age: GaugeMetricFamily(f"adaptsense_{age}_seconds", f"Age of the latest {what}", labels=["sensor"])
        for age, what in (("value_age", "prediction"), ("lab_age", "label"))
    }
    for sensor in sensors:
        name, verdict = sensor["name"], sensor["verdict"]
        for level in LEVELS:
            levels.add_metric([name, level], verdict["level"] == level)
        for whose, errors in verdict["recent"].items():
            for target, error in (errors["mae"] or {}).items():
                recent.add_metric([name, target, whose], error)
        for age, gauge in ages.items():
            if verdict[age] is not None:
                gauge.add_metric([name], verdict[age])
    yield from (levels, recent, *ages.values())


def make_registry(service: Service) -> tuple[CollectorRegistry, Histogram]:
    """The registry, and the histogram in it that times requests."""
    registry = CollectorRegistry()
    registry.register(_Sensors(service))
    ProcessCollector(registry=registry)
    buckets = (0.002, 0.005, 0.01, 0.025, 0.1, 0.5, 2, 10)
    seconds = Histogram(
        "adaptsense_request_seconds",
        "Time to answer",
        ["route", "status"],
        registry=registry,
        buckets=buckets,
    )
    return registry, seconds
