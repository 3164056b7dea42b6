"""JupyterLab in its container, as `docker compose up notebook` starts it."""

import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
import requests

import cellbench

pytestmark = pytest.mark.shipping
ROOT = Path(__file__).parents[1]
OWNER = os.getuid() or 1234  # root proves more by not owning results/
RUN = "cellbench.run(traces='12Mbit/s', algorithms='reno', duration='1s', out='results/mine')"


@pytest.fixture
def compose(tmp_path):
    """In a copy of the project, so that its results/ stays as it is."""
    project = tmp_path / "project"
    unwanted = shutil.ignore_patterns(".git", ".venv", ".*_cache", "results")
    shutil.copytree(ROOT, project, ignore=unwanted)
    (project / "results").mkdir()
    (project / "notebooks/results").symlink_to((ROOT / "notebooks/results").readlink())
    for folder in ("results", "notebooks"):
        os.chown(project / folder, OWNER, -1)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    environment = os.environ | {"JUPYTER_PORT": str(port), "CELLBENCH_MIRROR": ""}
    environment["COMPOSE_PROJECT_NAME"] = f"cellbench-notebook-{port}"

    def compose(*arguments):
        finished = subprocess.run(
            [*program, *arguments], cwd=project, env=environment, capture_output=True, text=True
        )
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    yield compose, project, port
    compose("--profile", "notebook", "down", "--volumes", "--rmi", "local")


def printed_link(compose):
    for _ in range(240):
        if link := re.search(
            r"(http://127\.0\.0\.1:\d+)/\S*token=(\w+)", compose("logs", "notebook")
        ):
            return link.groups()
        time.sleep(0.5)
    pytest.fail(f"JupyterLab printed no link:\n{compose('logs', 'notebook')}")


def test_jupyter_is_on_loopback_behind_a_token_and_runs_experiments(compose):
    compose, project, port = compose
    compose("up", "--no-start")
    assert "notebook_1" not in compose("ps", "--all").replace("-1", "_1")

    compose("up", "--detach", "notebook")
    address, token = printed_link(compose)
    assert compose("port", "notebook", str(port)).split() == [f"127.0.0.1:{port}"]
    browser = requests.Session()
    browser.trust_env = False  # no proxy
    assert browser.get(f"{address}/api/contents/results").status_code == 403
    browser.headers["Authorization"] = f"token {token}"

    cell = {"cell_type": "code", "id": "a", "source": f"import cellbench\n{RUN}", "metadata": {}}
    cell |= {"outputs": [], "execution_count": None}
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    saved = {"type": "notebook", "content": notebook}
    assert browser.put(f"{address}/api/contents/notebooks/mine.ipynb", json=saved).ok
    execute = ["jupyter", "execute", "/project/notebooks/mine.ipynb"]
    compose("exec", "-T", "--user", str(OWNER), "notebook", *execute)

    listed = browser.get(f"{address}/api/contents/results/mine").json()["content"]
    assert "report.html" in [entry["name"] for entry in listed]
    assert cellbench.load(project / "results/mine").runs["status"].tolist() == ["ok"]
    assert (project / "notebooks/mine.ipynb").stat().st_uid == OWNER
