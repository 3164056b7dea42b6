"""The two ways in which cellbench reaches people: as a wheel, and through Compose."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from functools import partial

import pytest
import yaml
from composing import CHECKOUT, composed, inspect, output

import cellbench
from cellbench.engines.mahimahi_programs import PACKAGE
from cellbench.guest.kernel import kernel

pytestmark = [pytest.mark.shipping, pytest.mark.timeout(1800)]
SHORT = """
algorithms = ["cubic", "bbr2plus"]
traces = "mahimahi/Verizon-LTE-driving"
stand_ins = true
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


def install_wheel(here, pins, *extras):
    """Installs a new wheel with these pinned dependencies, and returns its command."""
    output(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", here, cwd=CHECKOUT)
    output(sys.executable, "-m", "venv", "venv")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    wheel = str(next(here.glob("*.whl"))) + f"[{','.join(extras)}]" * bool(extras)
    constraint = ["--constraint", CHECKOUT / "requirements" / pins]
    output("venv/bin/pip", "install", *constraint, wheel, env=environment)
    return partial(output, "venv/bin/cellbench", env=environment)


def test_a_wheel_works_outside_the_checkout(here, native):
    cellbench_there = install_wheel(here, "runtime.txt")
    (here / "short.toml").write_text(SHORT)
    cellbench_there("run", "short.toml")
    assert cellbench.load("results/short").runs.equals(native.runs)
    assert (here / "results/short/report.html").exists()
    assert "bbr2plus" in cellbench_there("run", "driving", "--dry-run")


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
    assert is_synthetic("remote", CELLBENCH_MIRROR="http://127.0.0.1:9/mirror") == [True, True]
    mirror = {"CELLBENCH_MIRROR": str(public_traces / "mirror")}
    with pytest.raises(AssertionError, match="name it or a folder above it in CELLBENCH_MIRROR_F"):
        is_synthetic("unseen", **mirror)
    mirror["CELLBENCH_MIRROR_FOLDER"] = str(public_traces)
    assert is_synthetic("mirrored", **mirror) == [False, False]


@pytest.mark.slow
def test_compose_fetches_for_runs_that_have_no_network(compose, public_traces):
    command = [sys.executable, "-um", "http.server", "0", "-b", "127.0.0.1", "-d", public_traces]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            mirror = f"http://127.0.0.1:{server.stdout.readline().split()[5]}/mirror"
            compose("run", "--rm", "fetch", "trace", "fetch", "nyc-2019", CELLBENCH_MIRROR=mirror)
        finally:
            server.terminate()
    folder = {"CELLBENCH_MIRROR_FOLDER": str(public_traces / "mirror")}
    compose("run", "--rm", "fetch", "trace", "fetch", "hsr-pitree", **folder)
    for name in ("nyc-2019/home1", "rail@first=1"):
        shown = compose("run", "--rm", "experiment", "trace", "show", name, "--json")
        assert '"synthetic": false' in shown


def test_where_seccomp_denies_ptrace_the_image_gives_the_same_numbers(compose, native):
    denial = {"names": ["ptrace"], "action": "SCMP_ACT_ERRNO"}
    profile = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [denial]}
    (compose.folder / "no-ptrace.json").write_text(json.dumps(profile))
    compose("up", "--no-start")
    image = inspect(compose("ps", "--all", "--quiet", "experiment").strip())["Image"]
    (out := compose.folder / "denied").mkdir()
    os.chown(out, os.getuid() or 1000, -1)
    limits = ["--rm", "--network=none", "--cap-drop=ALL", f"--user={out.stat().st_uid}"]
    limits += ["--security-opt", "seccomp=no-ptrace.json", f"--volume={compose.folder}:/project:z"]
    run = ["run", "short.toml", "--cross-check", "off", "--no-figures", "--out", "denied"]
    output("docker", "run", *limits, image, *run, cwd=compose.folder)
    emulated = cellbench.load(out)
    assert emulated.index["kernel"]["emulator"] == "QEMU"
    assert emulated.runs.drop(columns="run").equals(native.runs.drop(columns="run"))


def test_every_bind_has_an_selinux_label(compose):
    every_service = [f"--profile={name}" for name in compose("config", "--profiles").split()]
    services = yaml.safe_load(compose(*every_service, "config"))["services"].values()
    mounts = [mount for service in services for mount in service.get("volumes", ())]
    # Compose 1 prints a mount as text, and Compose 2 as a table.
    labels = [each.endswith("z") for each in mounts if isinstance(each, str) and each[0] == "/"]
    labels += [
        "selinux" in each["bind"] for each in mounts if isinstance(each, dict) and "bind" in each
    ]
    assert len(labels) > 10 and all(labels)


@pytest.mark.slow
def test_the_image_is_built_without_debian_11(tmp_path, server):
    with composed(tmp_path) as compose:
        with zipfile.ZipFile(guest := compose.folder / "containers/guest.zip") as whole:
            kept = [(each, whole.read(each)) for each in whole.infolist()]
        with zipfile.ZipFile(guest, "w") as without_mahimahi:
            for member, content in kept:
                if not member.filename.startswith("debian/"):
                    without_mahimahi.writestr(member, content)
        keys = ["--traces", "3Mbit/s", "--duration", "1s", "--cross-check", "1s", "--no-figures"]
        said = compose(
            "run", "--rm", "experiment", "run", *keys, CELLBENCH_DEBIAN_MIRROR=server.url
        )
    assert f"/{PACKAGE}" in server.asked
    assert "There was no cross-check" in said


@pytest.mark.slow
def test_the_lowest_versions_that_are_allowed_work(here, native):
    declared = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    lowest = (CHECKOUT / "requirements/lowest.txt").read_text()
    extras = declared["optional-dependencies"]
    for bound in itertools.chain(declared["dependencies"], *extras.values()):
        pin = re.escape(bound.replace(">=", "=="))
        assert re.search(rf"(?m)^{pin}(\.0)*( |$)", lowest), f"{bound} is not tested: make lock"
    if sys.version_info[:2] != (3, 11):
        pytest.skip("some of these versions have no wheel for a Python after 3.11")
    cellbench_there = install_wheel(here, "lowest.txt", *extras)
    (here / "short.toml").write_text(SHORT)
    brief = ["--budget", "4", "--duration", "1s"]
    for words in (
        ["--help"],
        ["run", "--help"],
        ["run", "short.toml", "--robustness", "--out", "results/short"],
        ["compare", "results/short", "results/short"],
        ["search", "--algorithm", "bbr", *brief],
        ["trace", "show", "stand-in/rail@first=1", "--picture", "trace.png"],
    ):
        cellbench_there(*words)
    assert cellbench.load("results/short").runs[METRICS].equals(native.runs[METRICS])
    assert (here / "results/short/figures/throughput-delay.png").exists()
    imports = "import cellbench.gym, cellbench.scheduling.cluster.send, ipywidgets, sklearn.tree"
    output("venv/bin/python", "-I", "-c", imports)
    output("venv/bin/jupyter-lab", "--version")
