"""An OPC UA link to a node-opcua that renumbers, dawdles and refuses. Its rows are taken from the spool."""

import json
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from cryptography import x509

from adaptsense.connect import config
from adaptsense.connect.opcua.link import OpcUaLink
from adaptsense.connect.sources import BAD, Finding, Hub
from adaptsense.connect.spool import Spool, Waiting
from adaptsense.domain.problems import BadInput
from tests.connect.parts import Plant
from tests.harness import until

OURS, OTHER = "urn:unit;ours", "urn:unit:other"
BY_URI = "nsu=urn:unit%3Bours"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    (folder / "units.json").write_text(json.dumps({OURS: 3, OTHER: 99}))
    with Plant(folder, tags=40) as plant:
        yield plant


@pytest.fixture
def plant(server):
    server.tell(set={"a": 3, "b": 4, "unrecorded": 5}, count=True, faults={}, rename={2: OURS, 3: OTHER})
    server.written.clear()
    return server


class Site:
    """A connector's folder, and a link that is started again when it fails, as the connector does."""

    def __init__(self, folder, url, tags, more="", every="0.2s", security="none"):
        if not isinstance(tags, dict):
            tags = {tag: f"ns=1;s={tag}" for tag in tags}
        nodes = ", ".join(f'{tag} = "{node}"' for tag, node in tags.items())
        (folder / "plant.toml").write_text(
            f'service = "http://127.0.0.1:1"\n[[source]]\nkind = "opcua"\nurl = "{url}"\nsensors = ["s"]\n'
            f'every = "{every}"\nsecurity = "{security}"\ntags = {{{nodes}}}\n{more}'
        )
        self.folder, self.config = folder, config.load(folder / "plant.toml")
        self.taken, self.failures = [], []

    def new_link(self):
        self.link = OpcUaLink(self.config.source[0], Hub(self.config, self.folder, self.folder))
        return self.link

    @contextmanager
    def running(self):
        link = self.new_link()

        def keep_running():
            while not link.hub.stop.wait(0.05):
                try:
                    link.jobs(self.spool)[0]()
                except Exception as error:
                    self.failures.append(str(error))

        with closing(Spool(self.folder, 1e8)) as self.spool:
            (thread := threading.Thread(target=keep_running, daemon=True)).start()
            try:
                yield self
            finally:
                link.hub.stop.set()
                thread.join(30)
                self.rows()
        assert not thread.is_alive()

    def rows(self):
        while isinstance(waiting := self.spool.next("s"), Waiting):
            self.taken += waiting.table.rows
            self.spool.done("s", waiting)
        return self.taken

    def more_rows(self, count=2):
        seen = len(self.rows())
        until(lambda: len(self.rows()) >= seen + count, 30, "rows")
        return self.taken[seen:]

    def steps(self):
        times = sorted(datetime.fromisoformat(row["time"]).timestamp() for row in self.rows())
        return {round(after - before, 3) for before, after in pairwise(times)}

    def troubles(self):
        return {what: cause for what, cause, _ in self.link.troubles.lasting()}

    def fails(self, text):
        until(lambda: any(text in failure for failure in self.failures), 30, f"a failure with {text!r}")

    def faults(self):
        return [each.text for each in self.new_link().check() if isinstance(each, Finding) and not each.ok]

    def past(self, span):
        with closing(Spool(self.folder, 1e8)) as self.spool:
            self.new_link().read_past(self.spool, span)
            return self.rows()


def unit(folder, plant, namespace, more=""):
    nodes = "\n".join(f'{role} = "{namespace};s={role}"' for role in ("value", "quality", "heartbeat"))
    return Site(folder, plant.url, {"a": f"{namespace};s=a"}, f"{more}\n[[source.write]]\n{nodes}")


def units_written(plant):
    return {node.split()[0] for node, *_ in plant.written}


def test_a_server_that_restarts_in_another_order_has_no_other_unit_touched(tmp_path):
    plant = Plant(tmp_path)
    (tmp_path / "units.json").write_text(json.dumps({OURS: 3}))
    for name in ("index", "polled", "subscribed"):
        (tmp_path / name).mkdir()
    by_index = unit(tmp_path / "index", plant, "ns=2")
    by_uri = [
        unit(tmp_path / "polled", plant, BY_URI),
        unit(tmp_path / "subscribed", plant, BY_URI, "subscribe = true"),
    ]
    with plant, by_uri[0].running(), by_uri[1].running():
        with by_index.running():
            for site in (by_index, *by_uri):
                site.more_rows()
            plant.kill()
            plant.written.clear()
            (tmp_path / "units.json").write_text(json.dumps({OTHER: 99, OURS: 3}))
            plant.start()
            by_index.fails(f"replace ns=2 with {BY_URI}")
        by_index.failures.clear()
        with by_index.running():
            by_index.fails(f"ns=2 was {OURS}, and is now {OTHER}")
        for attempt in (by_index.faults, lambda: by_index.past(timedelta(seconds=5))):
            with pytest.raises(BadInput, match="ns=2 was"):
                attempt()
        for site in by_uri:
            site.more_rows()
        with unit(tmp_path / "index", plant, BY_URI).running() as mended:  # its gap comes from the history
            until(lambda: len(mended.rows()) > 3 and not mended.link.troubles.lasting(), 30)
    assert {row["a"] for site in (by_index, *by_uri, mended) for row in site.taken} - {BAD, None} == {3}
    assert units_written(plant) == {OURS}


def test_namespaces_that_change_during_a_session_end_it(plant, tmp_path):
    with unit(tmp_path, plant, "ns=2").running() as site:
        site.more_rows()
        plant.tell(rename={2: OTHER, 3: OURS})
        site.fails("ns=2 was")
        plant.tell(rename={2: OURS, 3: OTHER})
        site.more_rows()


def test_a_folder_without_a_record_of_uris_is_trusted_only_where_one_namespace_fits(plant, tmp_path):
    Spool(tmp_path, 1).close()  # as 0.2.0 left it
    for _ in range(2):
        with unit(tmp_path, plant, "ns=2").running() as site:
            site.fails(f"{BY_URI} or nsu={OTHER}")
    assert not site.taken and not plant.written
    with Site(tmp_path, plant.url, ["a", "b"]).running() as site:
        assert site.more_rows()[0]["b"] == 4


def test_an_absent_namespace_is_named_and_the_other_tags_go_on(plant, tmp_path):
    site = Site(tmp_path, plant.url, {"a": f"{BY_URI};s=a", "x": "nsu=urn:none;i=2258", "y": "ns=9;s=a"})
    assert "no ns=9, nsu=urn:none. It has" in site.faults()[0]
    with site.running():
        row = site.more_rows()[0]
        assert (row["a"], row["x"], row["y"]) == (3, BAD, BAD) and "the namespaces" in site.troubles()


def test_a_node_is_not_read_and_written_under_two_names(plant, tmp_path):
    write = 'write = [{quality = "%s;s=quality", heartbeat = "%s;s=heartbeat"}]'
    with pytest.raises(BadInput, match="cannot also be used"):
        Site(tmp_path, plant.url, {"a": "ns=2;s=quality"}, write % (BY_URI, BY_URI)).faults()
    assert not Site(tmp_path, plant.url, {"a": f"nsu={OTHER};s=quality"}, write % (BY_URI, BY_URI)).faults()
    with pytest.raises(BadInput, match="another server"):
        Site(tmp_path, plant.url, {"a": "srv=1;ns=2;s=a"})


def test_live_rows_go_on_while_the_history_hangs_and_the_gap_outlasts_a_restart(plant, tmp_path):
    site = Site(tmp_path, plant.url, ["count"], 'timeout = "1s"')
    with site.running():
        site.more_rows()
    plant.tell(faults={"historyHangs": True})
    time.sleep(0.6)
    with site.running():
        until(lambda: "raise `timeout`" in site.troubles().get("filling a gap", ""), 30)
        site.more_rows()
        assert max(site.steps()) > 0.5
    assert "no gap can be filled now" in site.faults()[0]
    plant.tell(faults={})
    with site.running():
        site.more_rows()
        until(lambda: site.steps() == {0.2} and not site.troubles(), 30)
    assert all(abs(row["count"] - datetime.fromisoformat(row["time"]).timestamp()) < 3 for row in site.taken)


def test_an_analyser_gives_each_result_once_around_a_gap_that_is_filled_late(plant, tmp_path):
    site = Site(tmp_path, plant.url, ["analyser"], 'send = "labels"')
    plant.tell(set={"analyser": 1})
    with site.running():
        until(lambda: site.spool.mark(site.link._key), 30)
    for value in (2, 3):
        plant.tell(set={"analyser": value}, faults={"historyHangs": True})
        time.sleep(0.5)
    restarted = datetime.now(UTC)
    with site.running():
        until(lambda: site.spool.mark(site.link._key)["analyser"] == 3, 30)
        plant.tell(set={"analyser": 4})
        site.more_rows(1)
        plant.tell(faults={})
        until(lambda: not site.spool.mark(f"{site.link._key} gaps"), 30)
    results = sorted((datetime.fromisoformat(row["time"]), row["analyser"]) for row in site.taken)
    assert [value for _, value in results] == [2, 3, 4] and results[1][0] < restarted


@pytest.mark.parametrize(
    "faults",
    [{"stamps": "Source"}, {"stamps": "Server"}, {"refusals": {"b": 1}}, {"longestSpan": 400}],
    ids=str,
)
def test_a_fussy_historian_gives_all_its_rows(plant, tmp_path, faults):
    start = int(time.time()) // 60 * 60 - 20 * 60
    for minute in range(10):
        plant.tell(set={"a": minute, "b": -minute}, time=start + 60 * minute - 20)
    plant.tell(faults=faults)
    rows = Site(tmp_path, plant.url, ["a", "b"], every="1min").past(timedelta(minutes=25))
    assert [(row.get("a"), row.get("b")) for row in rows[:10]] == [(minute, -minute) for minute in range(10)]


def test_a_gap_without_a_history_is_reported(plant, tmp_path):
    site = Site(tmp_path, plant.url, ["count", "unrecorded"])
    with site.running():
        site.more_rows()
    time.sleep(0.5)
    with site.running():
        until(lambda: "no history for 'unrecorded'" in site.troubles().get("missed rows", ""), 30)
        assert site.steps() == {0.2}


@pytest.mark.parametrize(
    "device",
    [{"seconds": 1.5, "status": "BadCommunicationError"}, {"seconds": 3}],
    ids=["answers bad", "answers too late"],
)
def test_a_slow_device_holds_back_no_other_tag_or_output(plant, tmp_path, device):
    more = 'timeout = "2s"\n' + "".join(
        f'[[source.write]]\nquality = "ns=1;s={manner}.Int16"\nheartbeat = "ns=1;s={manner}.SByte"\n'
        for manner in ("drops", "keeps")
    )
    plant.tell(faults=device | {"slow": ["b", "drops.Int16"], "tellRequests": True})
    with Site(tmp_path, plant.url, ["a", "b", "unrecorded"], more).running() as site:
        until(lambda: "for 'b';" in site.troubles().get("slow answers", ""), 30)
        site.more_rows()
        assert {(row["a"], row["b"], row["unrecorded"]) for row in site.more_rows(3)} == {(3, BAD, 5)}
        assert len(plant.values("keeps.SByte")) > len(plant.values("drops.SByte"))
        plant.tell(faults={})
        until(lambda: site.rows()[-1]["b"] == 4 and "slow answers" not in site.troubles(), 30)
    assert not site.failures and max(plant.values("maxAge")) == 100


def test_check_says_when_the_whole_server_is_too_slow(plant, tmp_path):
    plant.tell(faults={"slow": ["a"], "seconds": 1.1})
    assert "takes longer than `every`" in Site(tmp_path, plant.url, ["a"]).faults()[0]


def test_steady_values_need_one_subscription(plant, tmp_path):
    plant.tell(faults={"tellRequests": True})
    with Site(tmp_path, plant.url, ["a"], "subscribe = true", every="4s").running() as site:
        site.more_rows(1)
        until(lambda: time.time() > plant.written[0][2] + 4.5, 30)
    assert plant.values("subscription") == [1] and not site.failures


@pytest.mark.parametrize("subscribe", ["false", "true"])
def test_more_tags_than_the_server_takes_in_one_call(plant, tmp_path, subscribe):
    plant.tell(
        faults={
            "limits": {"maxMonitoredItemsPerCall": 7, "maxNodesPerRead": 3 if subscribe == "false" else 99}
        }
    )
    assert not Site(tmp_path, plant.url, [f"t{i}" for i in range(40)], f"subscribe = {subscribe}").faults()


def test_our_certificate_is_no_authority_and_suits_a_slow_clock(plant, tmp_path):
    with pytest.raises(BadInput, match="not trusted"):
        Site(tmp_path, plant.url, ["a"], security="encrypt").faults()
    made = x509.load_der_x509_certificate((tmp_path / "connector.der").read_bytes())
    usage = made.extensions.get_extension_for_class(x509.KeyUsage).value
    assert not made.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert usage.key_cert_sign and usage.data_encipherment and not usage.crl_sign
    assert made.not_valid_before_utc < datetime.now(UTC) - timedelta(days=30)
    assert made.subject.get_attributes_for_oid(x509.NameOID.ORGANIZATION_NAME)


def test_an_address_without_a_port_means_4840(tmp_path):
    try:
        listener = socket.create_server(("127.0.0.1", 4840))
    except OSError:
        pytest.skip("port 4840 is in use")
    with listener:
        listener.settimeout(5)
        with suppress(TimeoutError):
            Site(tmp_path, "opc.tcp://127.0.0.1/plc", ["a"], 'timeout = "0.5s"').faults()
        with listener.accept()[0] as connection:
            assert connection.recv(200).endswith(b"opc.tcp://127.0.0.1:4840/plc")
