from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import pytest

from adaptsense.client import Client, Refused, Unavailable

START = datetime(2026, 3, 2, tzinfo=UTC)


class LosesReplies(httpx.HTTPTransport):
    """Delivers every request, but loses so many replies."""

    lost = 0

    def handle_request(self, request):
        reply = super().handle_request(request)
        if self.lost:
            self.lost -= 1
            reply.close()
            raise httpx.ReadTimeout("lost")
        return reply


def rows(first, last, **cells):
    return [{"time": START + timedelta(minutes=i), "a": np.float32(i), **cells} for i in range(first, last)]


def test_from_history_to_exports(service, tmp_path):
    name = f"client-{tmp_path.name}"
    with Client(service.url, service.key) as client:
        client.create_sensor(name, ["y"], strategies=["last-value"])
        assert client.add_history(name, rows(0, 40, y=2.5)).labels["new"] == 40
        client.wait(name)
        reply = client.predict(name, rows(40, 1100, b=float("nan")))
        assert (reply.predictions[0].values, reply.predictions[0].time) == (
            {"y": 2.5},
            rows(40, 41)[0]["time"],
        )
        (path := tmp_path / "lab.csv").write_text(
            "sample time,y\n2026-03-02 00:45:30,<3\n2026-03-02 00:50,BDL"
        )
        receipt = client.add_labels(name, path)
        assert (receipt.batch, [rejection.row for rejection in receipt.rejected]) == (1, [2])
        client.wait(name)
        assert client.errors(name)["served"]["mae"] == {"y": 0.5}
        assert list(client.predictions(name)) == reply.predictions
        late = client.labels(name, start=START + timedelta(minutes=40))
        assert [(label.value, label.qualifier) for label in late] == [(3, "<")]


def test_a_retried_table_is_stored_once(service):
    sensor, transport = service.sensor(), LosesReplies()
    transport.lost = 2
    with Client(service.url, service.key, first_wait=0, transport=transport) as client:
        assert len(client.predict(sensor.name, [{"a": 1}]).predictions) == 1
    assert (transport.lost, len(sensor.get("rows")["rows"])) == (0, 1)


def test_a_refusal_names_its_place(service):
    with Client(service.url, service.key) as client, pytest.raises(Refused, match="day_order") as caught:
        client.predict(service.sensor().name, "time,a\n3/2/2026,1")
    assert (caught.value.status, caught.value.row, caught.value.column) == (422, 1, "time")


@pytest.mark.parametrize(
    ("status", "error", "calls"), [(503, Unavailable, 3), (500, Unavailable, 1), (401, Refused, 1)]
)
def test_only_passing_failures_are_retried(status, error, calls):
    seen = []
    transport = httpx.MockTransport(lambda request: seen.append(request) or httpx.Response(status))
    with (
        Client("http://127.0.0.1", "key", retries=2, first_wait=0, transport=transport) as client,
        pytest.raises(error),
    ):
        client.sensor("reactor")
    assert len(seen) == calls
