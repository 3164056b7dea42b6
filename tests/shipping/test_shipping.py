"""The two ways in which cellbench reaches people: as a wheel, and through Compose."""

import os
import shutil
import subprocess
import sys

import pytest
from composing import CHECKOUT, composed, inspect, output

import cellbench
from cellbench.guest.kernel import kernel

pytestmark = [pytest.mark.shipping, pytest.mark.timeout(1800)]
SHORT = """
algorithms = ["cubic", "bbr2plus"]
traces = "mahimahi/Verizon-LTE-driving"
duration = "5s"
cross_check = "2s"
"""
METRICS = ["goodput_mbps", "queue_delay_mean_ms", "packets_sent"]


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    (folder / "short.toml").write_text(SHORT)
    return cellbench.run(folder / "short.toml", out=folder / "out", figures=False)


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    with composed(tmp_path_factory.mktemp("compose")) as compose:
        (compose.folder / "short.toml").write_text(SHORT)
        yield compose


def test_a_wheel_works_outside_the_checkout(here, native):
    output(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", here, cwd=CHECKOUT)
    output(sys.executable, "-m", "venv", "venv")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pins = ["--constraint", CHECKOUT / "requirements/runtime.txt"]
    output("venv/bin/pip", "install", *pins, *here.glob("*.whl"), env=environment)
    (here / "short.toml").write_text(SHORT)
    output("venv/bin/cellbench", "run", "short.toml", env=environment)
    assert cellbench.load("results/short").runs.equals(native.runs)
    assert (here / "results/short/report.html").exists()
    assert "bbr2plus" in output(
        "venv/bin/cellbench", "run", "driving", "--dry-run", env=environment
    )


@pytest.mark.parametrize(
    "owner",
    [os.getuid() or 1000, *(pytest.param(each, marks=pytest.mark.slow) for each in (0, 1234))],
)
def test_compose_up_gives_the_results_to_the_owner_of_their_folder(compose, native, owner):
    if os.getuid() not in (0, owner):
        pytest.skip("only root can give a folder to another user")
    shutil.rmtree(results := compose.folder / "results")
    results.mkdir(mode=0o755)
    os.chown(results, owner, owner)
    compose("up", "--force-recreate", "--exit-code-from", "experiment", EXPERIMENT="short.toml")
    assert {path.stat().st_uid for path in results.rglob("*")} == {owner}
    contained = cellbench.load(results / "short")
    assert contained.runs[METRICS].equals(native.runs[METRICS])
    assert contained.cross_check_runs[METRICS].equals(native.cross_check_runs[METRICS])


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_without_an_exported_guest_the_image_builds_its_own(tmp_path, native):
    with composed(tmp_path, takes_our_guest=False) as compose:
        (compose.folder / "short.toml").write_text(SHORT)
        compose("up", "--exit-code-from", "experiment", EXPERIMENT="short.toml")
        contained = cellbench.load(compose.folder / "results/short")
    assert contained.runs[METRICS].equals(native.runs[METRICS])


def test_the_container_has_no_privilege_and_no_network(compose):
    compose("up", "--no-start")
    [container] = compose("ps", "--all", "--quiet").split()
    settings = inspect(container)["HostConfig"]
    assert (settings["NetworkMode"], settings["Privileged"]) == ("none", False)
    assert not settings["Devices"]
    assert settings["CapDrop"] == ["ALL"]
    assert {name.removeprefix("CAP_") for name in settings["CapAdd"]} == {"SETUID", "SETGID"}


@pytest.mark.slow
def test_compose_builds_and_runs_a_users_algorithm(compose):
    shutil.copy(kernel().tree / "net/ipv4/tcp_htcp.c", compose.folder / "my_cc.c")
    keys = ["--algorithms", "my_cc.c,htcp", "--traces", "12Mbit/s", "--duration", "3s"]
    compose("run", "--rm", "experiment", "run", *keys, "--out", "results/mine")
    mine, original = cellbench.load(compose.folder / "results/mine").runs[METRICS].itertuples(False)
    assert mine == original


@pytest.mark.slow
def test_compose_mounts_a_mirror_and_otherwise_marks_its_stand_ins(compose, public_traces):
    def is_synthetic(name, **environment):
        keys = ["--traces", "stationary@first=1,akamai/loss_based-good", "--stand-ins"]
        keys += ["--algorithms", "cubic", "--duration", "2s", "--out", f"results/{name}"]
        compose("run", "--rm", "experiment", "run", *keys, **environment)
        return cellbench.load(compose.folder / "results" / name).runs["synthetic"].tolist()

    assert is_synthetic("alone") == [True, True]
    assert is_synthetic("mirrored", CELLBENCH_MIRROR=str(public_traces / "mirror")) == [False] * 2


@pytest.mark.slow
def test_compose_fetches_for_runs_that_have_no_network(compose, public_traces):
    command = [sys.executable, "-um", "http.server", "0", "-b", "127.0.0.1", "-d", public_traces]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            mirror = f"http://127.0.0.1:{server.stdout.readline().split()[5]}/mirror"
            compose("run", "--rm", "fetch", "trace", "fetch", "nyc-2019", CELLBENCH_MIRROR=mirror)
        finally:
            server.terminate()
    shown = compose("run", "--rm", "experiment", "trace", "show", "nyc-2019/home1", "--json")
    assert '"synthetic": false' in shown
