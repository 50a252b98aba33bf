"""The compose file's commands as plain processes, TLS, and the first start."""

import re
import ssl

import httpx
import trustme
import yaml

from tests.conftest import ROOT
from tests.harness import Running
from tests.plants import as_rows, drifting


def test_the_compose_files_commands_make_a_service_with_no_shared_disk(tmp_path, postgres):
    text = (ROOT / "docker-compose.yml").read_text()
    command = {name: service.get("command") for name, service in yaml.safe_load(text)["services"].items()}
    assert set(re.findall(r"\$\{\w+(..)", text)) == {":?"}, "no secret has a default"
    url = postgres.new_database()
    api, second, worker = (
        Running(tmp_path / name, url, worker=False) for name in ("api", "second", "worker")
    )
    api.arguments = [*command["api"], "--host", "127.0.0.1", "--port", str(api.port)]
    assert worker.run(*command["migrate"]).returncode == 0
    with api, second:
        worker.spawn(*command["worker"])
        try:
            sensor = api.sensor(strategies=["sable-2"])
            sensor.post("history", as_rows(drifting(), 0, 120))
            sensor.settle()
            backup = worker.run("backup", tmp_path / "backup")
        finally:
            worker.stop()
        table = {"rows": as_rows(drifting(), 120, 125)}
        assert second.http.post(f"{sensor.path}/predict", json=table).json()["predictions"] == sensor.predict(
            table["rows"]
        )
        assert sensor.get()["rows"] == 125
        assert api.http.get("/health/ready").status_code == 200
    assert sensor.name in backup.stdout
    assert sensor.name in Running(tmp_path / "restored").run("restore", tmp_path / "backup").stdout


def test_the_first_start_prints_a_key_once_and_serves_tls(tmp_path):
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    authority.configure_trust(trust := ssl.create_default_context())
    service = Running(tmp_path / "home", worker=False, ADAPTSENSE_API_KEY="")
    service.arguments += ["--tls-cert", str(tmp_path / "server.pem")]
    service.http = httpx.Client(
        base_url=service.url.replace("http", "https"), verify=trust, trust_env=False, timeout=60
    )
    for _ in range(2):
        with service:
            (key,) = re.findall(r"only this once: (\S+)", service.log.read_text())
            assert (
                service.http.get("/v1/whoami", headers={"Authorization": f"Bearer {key}"}).json()["scope"]
                == "admin"
            )
    assert "last admin key" in service.run("keys", "revoke", 1).stderr
