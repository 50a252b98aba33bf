"""A row is predicted outside its sensor's lock, so another process may store something meanwhile."""

import pytest

from adaptsense.domain.problems import Conflict
from adaptsense.server.intake import receiving
from adaptsense.server.queries import stored_data
from adaptsense.server.queries.stored_data import Selection
from tests.server.site import Site


def row(minute, **cells):
    return {"time": f"2026-01-01T00:{minute:02}:00Z", **cells}


def prepared(site):
    site.create(ignore=["spare"])
    site.send("history", [row(minute, a=minute % 3, b=1, y=minute / 10) for minute in range(20)])
    site.work()
    site.send("predict", [row(20, tag="a", value=1), row(20, tag="b", value=2)])
    return site


def outcome(site):
    with site.service.database.read() as connection:
        sensor = site.service.sensors.get(connection, site.name)
    served = stored_data.predictions(site.service, site.name, Selection()).items
    return sensor.rows, sensor.newest, sensor.batches, sensor.waiting, sensor.held, served


def overtake(monkeypatch, action):
    """Run the action once, when the next request has been predicted and is not yet stored."""
    original = receiving._predict

    def predict_then_act(*arguments):
        monkeypatch.setattr(receiving, "_predict", original)
        predicted = original(*arguments)
        action()
        return predicted

    monkeypatch.setattr(receiving, "_predict", predict_then_act)


def second_process(site):
    other = Site(site.service.installation.home, site.service.installation.database_url, site.service.engine)
    other.name = site.name
    return other


OTHERS = {
    "a row": lambda site: site.send("predict", [row(21, a=2, b=3)]),
    "the same row": lambda site: site.send("predict", [row(22, tag="a", value=5)]),
    "its lab result": lambda site: site.send("labels", [row(22, y=2.1)]),
    "a setting": lambda site: site.change(hold="30s"),
}


def test_a_row_that_is_overtaken_is_stored_as_if_it_came_second(site, monkeypatch):
    for number, (name, action) in enumerate(OTHERS.items()):
        calm, raced = (prepared(site.named(f"{kind}{number}")) for kind in ("calm", "raced"))
        action(calm)
        expected = calm.send("predict", [row(22, tag="a", value=5)])
        other = second_process(raced)
        overtake(monkeypatch, lambda: action(other))  # noqa: B023
        assert raced.send("predict", [row(22, tag="a", value=5)]) == expected, name
        assert outcome(raced) == outcome(calm), name
        other.service.database.close()


def test_an_idempotency_key_that_is_used_meanwhile_stores_nothing(site, monkeypatch):
    before, other = outcome(prepared(site)), second_process(site)
    overtake(monkeypatch, lambda: other.send("predict", [row(20, a=1, b=2)], idempotency_key="k"))
    with pytest.raises(Conflict, match="Idempotency-Key"):
        site.send("predict", [row(21, a=1, b=2)], idempotency_key="k")
    assert outcome(site) == before
    other.service.database.close()
