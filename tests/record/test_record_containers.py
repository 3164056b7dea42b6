"""saturatr's image: between two containers in real time, and as the Compose service."""

import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from cellbench.record.program import saturatr

pytestmark = [pytest.mark.shipping, pytest.mark.slow, pytest.mark.timeout(1800)]
CHECKOUT = Path(__file__).resolve().parents[2]
BASE_IMAGE = os.environ.get("BASE_IMAGE", "cellbench-base")
ETHERNET_SHARE = 1400 / 1414  # tbf counts the Ethernet header, and a trace does not


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def image():
    """The shipped image, and tc to shape the link with."""
    name, base = f"saturatr-test-{uuid.uuid4().hex[:8]}", f"BASE_IMAGE={BASE_IMAGE}"
    dockerfile = (CHECKOUT / "containers/saturatr.Dockerfile").read_text()
    dockerfile += "COPY tools/install-packages /\nRUN sh /install-packages iproute2\n"
    build = (
        "docker",
        "build",
        "--network=host",
        "--build-arg",
        base,
        "-t",
        name,
        "-f",
        "-",
        CHECKOUT,
    )
    run(*build, input=dockerfile)
    yield name
    run("docker", "rmi", "--no-prune", name)


@pytest.fixture
def between_containers(image, here):
    name = f"saturatr-test-{uuid.uuid4().hex[:8]}"

    def container(mbps, arguments, *options):
        shape = f"tc qdisc add dev eth0 root tbf rate {mbps}mbit burst {mbps}kb latency 500ms"
        return [
            *("docker", "run", "--rm", "--network", name, "--cap-add=NET_ADMIN", *options),
            "--cpu-shares=16384",  # this runs in real time, perhaps beside other tests
            *("--env=SATURATR_TOKEN", "--entrypoint=sh", image),
            *("-c", f"{shape} && exec saturatr-entrypoint {arguments}"),
        ]

    def record(down_mbps, up_mbps, flags):
        run(*container(down_mbps, "server", "--detach", "--name", name))
        run(*container(up_mbps, f"client {name} --out r {flags}", f"--volume={here}:/results"))

    run("docker", "network", "create", "--internal", name)
    yield record
    subprocess.run(["docker", "rm", "--force", name], capture_output=True)
    run("docker", "network", "rm", name)


def test_a_link_of_known_rate(between_containers, load):
    between_containers(20, 5, "--duration 10s")
    trace = load("r.client.log")
    print(trace.mean_mbps, trace.up.rate_bps.mean / 1e6, *trace.notes, sep="\n")
    assert trace.mean_mbps == pytest.approx(20 * ETHERNET_SHARE, rel=0.03)
    assert trace.up.rate_bps.mean == pytest.approx(5e6 * ETHERNET_SHARE, rel=0.03)


def test_500_mbit_is_kept_up_with_or_refused(between_containers, command, load):
    between_containers(500, 500, "--duration 5s --direction down")
    shown = command("trace", "show", "r.client.log")
    print(shown.stdout, shown.stderr)
    if shown.returncode:
        assert "could not keep the downlink's queue full" in shown.stderr
    else:
        assert load("r.client.log").mean_mbps == pytest.approx(500 * ETHERNET_SHARE, rel=0.03)


def test_the_compose_service_records_into_results(here, loopback_server):
    for name in ("containers", "saturatr", "tools"):
        shutil.copytree(CHECKOUT / name, here / name)
    for name in ("docker-compose.yml", ".dockerignore"):
        shutil.copy(CHECKOUT / name, here)
    (here / ".env").write_text(f"BASE_IMAGE={BASE_IMAGE}\n")
    (here / "results").mkdir()
    compose = "docker-compose", "--project-name", f"saturatr-test-{uuid.uuid4().hex[:8]}"
    assert "record" in run(*compose, "config", "--profiles").stdout.split()
    flags = loopback_server("127.0.0.1", saturatr())
    try:
        run(*compose, "run", "--rm", "saturatr", "client", "127.0.0.1", *flags, "--data-cap", "3MB")
    finally:
        subprocess.run([*compose, "--profile", "record", "down", "--rmi", "local"], check=False)
    [original] = here.glob("logs/*")
    assert (here / "results/recording.server.log").read_bytes() == original.read_bytes()
