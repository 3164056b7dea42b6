"""JupyterLab in its container, as `docker compose up notebook` starts it."""

import os
import re
import socket
import time

import pytest
import requests
from composing import composed

import cellbench

pytestmark = [pytest.mark.shipping, pytest.mark.slow, pytest.mark.timeout(1800)]
OWNER = os.getuid() or 1234  # root proves more by not owning results/
RUN = "cellbench.run(traces='12Mbit/s', algorithms='reno', duration='1s', out='results/mine')"


@pytest.fixture
def compose(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        monkeypatch.setenv("JUPYTER_PORT", str(free.getsockname()[1]))
    with composed(tmp_path) as compose:
        for folder in ("results", "notebooks"):
            os.chown(compose.folder / folder, OWNER, -1)
        yield compose


def printed_link(compose):
    for _ in range(240):
        if link := re.search(
            r"(http://127\.0\.0\.1:\d+)/\S*token=(\w+)", compose("logs", "notebook")
        ):
            return link.groups()
        time.sleep(0.5)
    pytest.fail(f"JupyterLab printed no link:\n{compose('logs', 'notebook')}")


def test_jupyter_is_on_loopback_behind_a_token_and_runs_experiments(compose):
    project, port = compose.folder, os.environ["JUPYTER_PORT"]
    compose("up", "--no-start")
    assert compose("ps", "--all", "--quiet", "notebook") == ""

    compose("up", "--detach", "notebook")
    address, token = printed_link(compose)
    assert compose("port", "notebook", port).split() == [f"127.0.0.1:{port}"]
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
