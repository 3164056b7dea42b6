"""The Compose profile `cluster`, and the limits of a container."""

import json
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
from processes import stored_runs, tables, wait_for

pytestmark = pytest.mark.shipping

CHECKOUT = Path(__file__).resolve().parents[1]
SWEEP = ["run", "--traces", "my.down", "--algorithms", "cubic,bbr2", "--repeats", "20"]


def output(*command):
    finished = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compose") / "project"
    left_out = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__")
    shutil.copytree(
        CHECKOUT,
        folder,
        ignore=lambda at, names: (
            left_out(at, names) | ({"results"} if at == str(CHECKOUT) else set())
        ),
    )
    (folder / "results").mkdir()
    (folder / "my.down").write_text("".join(f"{ms}\n" for ms in range(1, 20_000) if ms % 7))
    return folder


@pytest.fixture(scope="module")
def compose(project):
    has_plugin = not subprocess.run(
        ["docker", "compose", "version"], capture_output=True
    ).returncode
    compose = ["docker", "compose"] if has_plugin else ["docker-compose"]
    compose += ["--file", project / "docker-compose.yml", "--profile", "cluster"]
    compose += ["--project-name", f"cellbench-test-{secrets.token_hex(4)}"]
    try:
        output(*compose, "up", "--detach", "--scale", "worker=2", "scheduler", "worker")
        yield compose
    finally:
        output(*compose, "down", "--volumes", "--rmi", "local", "--timeout", "1")


def inspect(name):
    return json.loads(output("docker", "inspect", name))[0]


def test_the_cluster_is_private_and_shares_no_disk(compose):
    containers = output(*compose, "ps", "--quiet", "scheduler", "worker").split()
    assert len(containers) == 3
    for container in map(inspect, containers):
        [network] = container["NetworkSettings"]["Networks"]
        assert inspect(network)["Internal"]
        assert not container["HostConfig"]["PortBindings"]
        assert not container["Mounts"]


def test_the_limits_of_a_container_are_seen(compose):
    image = inspect(output(*compose, "ps", "--quiet", "scheduler").strip())["Image"]
    script = "from cellbench.machine import *; print(usable_cores(), free_memory_mb())"
    limits = ["--cpus", "1", "--memory", "500m", "--network", "none"]
    seen = output("docker", "run", "--rm", *limits, "--entrypoint", "python", image, "-c", script)
    cores, free_mb = map(int, seen.split())
    assert (cores, 400 < free_mb < 500) == (1, True)


def test_a_worker_killed_midway_changes_no_table(project, compose):
    local, spread = project / "results/local", project / "results/spread"
    doomed, _ = output(*compose, "ps", "--quiet", "worker").split()
    sweep = [*compose, "run", "--rm", "-T", "sweep", *SWEEP]
    output(*sweep, "--out", "results/local")

    def runs_a_guest():
        return "time-travel" in output("docker", "top", doomed)

    with subprocess.Popen(
        [*sweep, "--out", "results/spread", "--scheduler", "scheduler:8786"],
        stdin=subprocess.DEVNULL,
    ) as runner:
        try:
            wait_for(lambda: stored_runs(spread) and runs_a_guest())
            output("docker", "kill", doomed)
            assert len(stored_runs(spread)) < 40
            assert runner.wait() == 0
        finally:
            runner.kill()
    assert tables(spread) == tables(local)
