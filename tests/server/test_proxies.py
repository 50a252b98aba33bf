"""The service behind the real nginx, and in front of the real PgBouncer."""

import socket
import ssl
import subprocess
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import trustme

from tests.connect.parts import START, need, trained
from tests.dashboard.browser import Tab, chromium
from tests.harness import KEY, Running, free_port, until

EXAMPLE = Path(__file__).parents[2] / "examples" / "nginx.conf"


@contextmanager
def listening(command, port, **options):
    def answers():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(command, **options) as process:
        try:
            until(answers, 30, command[0])
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def proxied(service, tmp_path_factory):
    """A client of the example, in which only the addresses and the certificate are changed."""
    folder, port, authority = tmp_path_factory.mktemp("nginx"), free_port(), trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
    site = EXAMPLE.read_text()
    for theirs, ours in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/plant.example.pem": f"{folder}/tls.pem",
        "/etc/ssl/private/plant.example.key": f"{folder}/tls.pem",
        "http://127.0.0.1:8000": service.url,
    }.items():
        assert theirs in site
        site = site.replace(theirs, ours)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}\n"
        f"http {{ access_log off; {paths}\n{site}}}"
    )
    context = ssl.create_default_context()
    authority.configure_trust(context)
    with (
        listening([need("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], port),
        httpx.Client(
            base_url=f"https://127.0.0.1:{port}/soft",
            headers={"Authorization": f"Bearer {KEY}"},
            verify=context,
            trust_env=False,
            timeout=120,
        ) as client,
    ):
        yield client


def test_addresses_keep_the_prefix_and_the_scheme(proxied):
    base = str(proxied.base_url).rstrip("/")
    created = proxied.post(
        "/v1/sensors", json={"name": "far", "targets": ["y"], "strategies": ["last-value"]}
    )
    assert created.headers["location"] == "/soft/v1/sensors/far"
    assert proxied.get(created.url.join(created.headers["location"])).json()["name"] == "far"

    history = "time,a,y\n" + "".join(f"{START + 60 * i},{i % 7},{i % 5}.5\n" for i in range(40))
    padded = history.replace(".5\n", ".5" + " " * 30_000 + "\n")  # past nginx's default limit
    assert proxied.post("/v1/sensors/far/history", content=padded).is_success
    page = proxied.get("/v1/sensors/far/rows", params={"limit": 30})
    assert len(proxied.get(page.url.join(page.links["next"]["url"])).json()["rows"]) == 10

    assert tomllib.loads(proxied.get("/v1/sensors/far/connector").text)["service"] == base
    assert proxied.get("/openapi.json").json()["servers"] == [{"url": "/soft"}]
    assert proxied.get("/v1/sensors/").headers["location"] == f"{base}/v1/sensors"
    assert proxied.get("/v1/sensors", headers={"Authorization": ""}).status_code == 401


@pytest.mark.parametrize("prefix", ["", "/", "//other.example", "soft", "/a/../b", '/a"b'])
def test_a_malformed_prefix_is_ignored(service, prefix):
    assert "servers" not in service.http.get("/openapi.json", headers={"X-Forwarded-Prefix": prefix}).json()


@pytest.mark.parametrize("prefix", ["/v1", "/static", "/health/live"])
def test_a_prefix_that_is_also_a_path_changes_no_access(service, prefix):
    headers = {"X-Forwarded-Prefix": prefix}
    assert service.http.get("/v1/sensors", headers=headers).status_code == 200
    assert service.client(None).get("/v1/sensors", headers=headers).status_code == 401


def test_the_dashboard_and_the_docs_stay_under_the_prefix(proxied, service):
    need("chromium")
    sensor, base, replies = trained(service), str(proxied.base_url), []
    with chromium() as browser:
        page = Tab(browser, ignore_https_errors=True).page
        page.on("response", lambda reply: replies.append((reply.url, reply.status)))
        page.goto(f"{base.rstrip('/')}#key={KEY}")
        page.get_by_label("Search").fill(sensor.name)
        page.get_by_text(sensor.name).first.wait_for()
        page.goto(f"{base}#/sensors/{sensor.name}/connect")
        page.get_by_text(f"{base}v1/sensors/{sensor.name}/").first.wait_for(state="attached")
        page.goto(f"{base}docs")
        page.locator(".servers option[value='/soft']").wait_for(state="attached")
    assert [(url, status) for url, status in replies[1:] if status >= 400 or not url.startswith(base)] == []


def test_everything_works_through_pgbouncer_in_transaction_mode(postgres, tmp_path):
    direct, port, file = postgres.new_database(), free_port(), postgres.folder / "pgbouncer.ini"
    name = direct.rpartition("/")[2]
    file.write_text(
        f"[databases]\n{name} = host=127.0.0.1 port={postgres.port} user=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 8\nserver_round_robin = 1\n"
        "log_connections = 0\nlog_disconnections = 0\n"
    )
    running = Running(tmp_path / "home", f"postgresql://postgres@127.0.0.1:{port}/{name}")
    with listening([need("pgbouncer"), file], port, user=postgres.user):
        migration = running.spawn("migrate")  # at the same time as the service's own first start
        with running:
            sensor = trained(running)
            for minute in range(1, 9):
                row = {"time": START + 3600 * 39 + 60 * minute, "a": 3, "b": 4}
                assert sensor.predict([row])[0]["values"]
                sensor.post("labels", [{"time": row["time"], "y": 2.5}])
            sensor.settle()
            assert sensor.get()["batches"] == 8
            assert migration.wait(120) == 0, running.log.read_text()
            backup = running.run("backup", tmp_path / "plant.backup")
            assert backup.returncode == 0, backup.stderr
        with psycopg.connect(direct) as connection:
            locks = "select count(*) from pg_locks l join pg_database d on d.oid = l.database"
            held = connection.execute(f"{locks} where locktype = 'advisory' and datname = '{name}'")
            assert held.fetchone() == (0,)
    assert "prepared statement" not in running.log.read_text()
