"""The README's and the tutorial's commands work as written, and the docs' links lead somewhere."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from adaptsense import SoftSensor
from tests.conftest import ROOT
from tests.harness import KEY, free_port


def commands(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@contextmanager
def shell(script, folder, **variables):
    """A script's process, whose whole group is ended afterwards."""
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "ADAPTSENSE_WORKERS": "1",
        **variables,
    }
    with subprocess.Popen(
        ["bash", "-ec", script],
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def test_the_tutorial(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = "trap 'kill $!' EXIT\n" + "echo\n".join(commands("docs/tutorial.md")).replace(
        "8000", str(free_port())
    )
    with shell(script, tmp_path, ADAPTSENSE_HOME=str(tmp_path / "home"), COLUMNS="200") as process:
        output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output
    assert all(
        text in output for text in ("Bad Input", "vs last-value", '"quality":"good"', '"served":{"rows":1,')
    )
    assert json.loads(output.splitlines()[-1])["scope"] == "write"
    assert (tmp_path / "report.html").exists()


def test_the_readme_runs_the_demo_and_quotes_the_tutorial():
    first, *others = commands("README.md")
    demo, test = (line.partition("#")[0].strip() for line in first.splitlines())
    assert test == "make test"
    tutorial = "".join(commands("docs/tutorial.md"))
    assert all(line in tutorial for block in others for line in block.splitlines())
    with shell(demo, ROOT, MAKEFLAGS="") as process:
        url, key = next(
            found for line in process.stdout if (found := re.search(r"(http://\S+)/#key=(\S+)", line))
        ).groups()
        errors = next(line.split() for line in process.stdout if line.split()[:1] == ["1"])
        reply = httpx.get(
            f"{url}/v1/sensors/reactor",
            headers={"Authorization": f"Bearer {key}"},
            trust_env=False,
            timeout=60,
        )
    assert len(errors) == 1 + len(reply.json()["strategies"]) == 9
    assert all(0 < float(error) < 20 for error in errors)


def test_the_replay_example_on_catalyst(service, data_folder):
    options = f"activity --limits 0.25275 0.57659 --url {service.url} --trials 1"
    options += " --strategy batch --strategy last-value"
    with shell(
        f"python examples/replay.py '{data_folder}/catalyst.csv' {options}", ROOT, ADAPTSENSE_API_KEY=KEY
    ) as process:
        *_, batch, last_value = process.communicate(timeout=600)[0].splitlines()
    assert batch.split()[:3] == ["batch", "1760", "rows,"]
    assert last_value.split() == ["last-value", "1760", "rows,", "17.16%", "wrong"]


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def test_the_connector_page_closes_a_loop(tmp_path):
    (command,) = commands("docs/connector.md")
    with shell(f"{command.strip()} --port 0 --batches 5", tmp_path) as process:
        output = process.communicate(timeout=300)[0]
    results = [line.split() for line in output.partition("trim\n")[2].splitlines()]
    assert process.returncode == 0 and len(results) == 5, output
    # Training leaves a gap in the rows, so the controller holds until the first lab result is learnt.
    acting = [line for line in results if line[2] == "good"]
    assert all(abs(float(line[0]) - float(line[1])) < 3 for line in acting), output
    assert any(0 < abs(float(line[3])) < 5 for line in acting), output


def python_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


def test_the_notebook_and_the_pages_that_continue_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, ROOT / "examples/make_export.py"], check=True)
    exec(python_of("notebook.md"), notebook := {})
    assert notebook["run"].recommendation.startswith("Use auto")
    assert "<iframe" in notebook["run"]._repr_html_()
    for page in ("instrument-failed.md", "spec-changed.md", "controller.md"):
        with SoftSensor.load("reactor.sensor") as sensor:
            exec(python_of(page), notebook | {"sensor": sensor})
            assert sensor.details["revision"] > 1 and not sensor.errors["strategies"]["auto"]["failures"]
    assert (tmp_path / "review.html").exists()


def test_the_plugin_page_quotes_the_example_which_conforms():
    code = python_of("plugins.md")
    assert (
        code.partition("\nfrom adaptsense.plugins.conformance")[0]
        in (ROOT / "examples/plugin/adaptsense_huber.py").read_text()
    )
    exec(code, {})
