"""Lots laid over each other, in Chromium against a real service."""

from adaptsense import Client
from benchmarks.sites.plants import fermenter


def test_lots_are_laid_over_each_other_by_age(tab, service):
    rows, lab, _ = fermenter(1, lots=5, lengths=(50, 60))
    rows["lot"] = rows.lot.replace("B005", "<b>5")
    sensor = service.sensor(targets=["titre"], lot="lot", strategies=["last-value"])
    start = rows.index[(rows.lot == "B004").argmax()]
    with Client(service.url, service.key) as client:
        client.add_history(sensor.name, rows[rows.index < start], more=True)
        client.add_history(sensor.name, lab[:start].to_frame())
        client.wait(sensor.name)
        client.predict(sensor.name, rows[start:])
    assert [lot["name"] for lot in sensor.get("lots", last=2)["lots"]] == ["<b>5", "B004"]
    tab.signed_in(service, f"/sensors/{sensor.name}")
    tab.until_chart("Lots", "chart.data.length === 5")
    traces = tab.traces("Lots")
    assert traces["B004"]["x"] == list(range((rows.lot == "B004").sum()))
    assert traces["B002"]["x"] == [24, 48, (rows.lot == "B002").sum() - 1]
    assert tab.card("Lots").get_by_text("<b>5", exact=True).is_visible()
