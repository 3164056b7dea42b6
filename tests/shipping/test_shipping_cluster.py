"""The Compose profile `cluster`, and the limits of a container."""

import subprocess

import pytest
from composing import composed, inspect, output
from processes import stored_runs, tables, wait_for

pytestmark = [pytest.mark.shipping, pytest.mark.slow, pytest.mark.timeout(1800)]

SWEEP = ["run", "--traces", "my.down", "--algorithms", "cubic,bbr2", "--repeats", "20"]


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    with composed(tmp_path_factory.mktemp("compose")) as compose:
        trace = "".join(f"{time_ms}\n" for time_ms in range(1, 20_000) if time_ms % 7)
        (compose.folder / "my.down").write_text(trace)
        compose.command += ["--profile", "cluster"]
        compose("up", "--detach", "--scale", "worker=2", "scheduler", "worker")
        yield compose


def test_the_cluster_is_private_and_shares_no_disk(compose):
    containers = compose("ps", "--quiet", "scheduler", "worker").split()
    assert len(containers) == 3
    for container in map(inspect, containers):
        [network] = container["NetworkSettings"]["Networks"]
        assert inspect(network)["Internal"]
        assert not container["HostConfig"]["PortBindings"]
        assert not container["Mounts"]


def test_the_limits_of_a_container_are_seen(compose):
    image = inspect(compose("ps", "--quiet", "scheduler").strip())["Image"]
    script = "from cellbench.support.machine import *; print(usable_cores(), free_memory_mb())"
    limits = ["--cpus", "1", "--memory", "500m", "--network", "none"]
    seen = output("docker", "run", "--rm", *limits, "--entrypoint", "python", image, "-c", script)
    cores, free_mb = map(int, seen.split())
    assert (cores, 400 < free_mb < 500) == (1, True)


def test_a_worker_killed_midway_changes_no_table(compose):
    local, spread = compose.folder / "results/local", compose.folder / "results/spread"
    doomed, _ = compose("ps", "--quiet", "worker").split()
    sweep = [*compose.command, "run", "--rm", "-T", "sweep", *SWEEP]
    output(*sweep, "--out", "results/local", cwd=compose.folder)

    def runs_a_guest():
        return "time-travel" in output("docker", "top", doomed)

    with subprocess.Popen(
        [*sweep, "--out", "results/spread", "--scheduler", "scheduler:8786"],
        cwd=compose.folder,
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
