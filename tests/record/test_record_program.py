"""saturatr as a program on this host: its build, its flags, and loopback."""

import shutil
import subprocess

import pytest

from cellbench.record.program import saturatr
from cellbench.support.paths import data_folder

SIPHASH_MAIN = """
#include <stdio.h>
#include "siphash.h"
int main(void)
{
    char bytes[2000];
    uint64_t hash = siphash((struct key){ 0x0706050403020100, 0x0f0e0d0c0b0a0908 }, bytes,
                            fread(bytes, 1, sizeof(bytes), stdin));
    return fwrite(&hash, 8, 1, stdout) != 1;
}
"""


def output(*words, given=b""):
    return subprocess.run(words, input=given, capture_output=True, check=True).stdout


def test_our_siphash_is_openssls(here):
    sources = data_folder("saturatr")
    (here / "main.c").write_text(SIPHASH_MAIN)
    output("gcc", "-I", sources, "main.c", sources / "siphash.c", "-o", "siphash")
    options = "-macopt", f"hexkey:{bytes(range(16)).hex()}", "-macopt", "size:8"
    for size in (0, 1, 7, 8, 9, 144, 1168):
        given = bytes(index % 251 for index in range(size))
        theirs = output("openssl", "mac", *options, "-binary", "SIPHASH", given=given)
        assert output("./siphash", given=given) == theirs


@pytest.mark.slow
def test_an_arm64_server_talks_to_this_machines_client(here, loopback_server):
    output("make", "-C", data_folder("saturatr"), "CC=aarch64-linux-gnu-gcc", f"OUT={here}/arm")
    description = output("readelf", "--file-header", "--program-headers", "arm").decode()
    assert "AArch64" in description and "INTERP" not in description
    flags = loopback_server("127.0.0.1", shutil.which("qemu-aarch64"), "./arm")
    output(saturatr(), "client", "127.0.0.1", *flags, "--data-cap", "3MB", "--duration", "3s")
    [original] = here.glob("logs/*")
    assert (here / "recording.server.log").read_bytes() == original.read_bytes()
    assert original.stat().st_size > 1000


@pytest.mark.slow
def test_a_link_faster_than_the_hosts_gives_no_trace(command, here, loopback_server):
    """Loopback has no queue to fill, so whatever arrives is the hosts' speed."""
    flags = loopback_server("127.0.0.1", saturatr())
    done = command(
        "record", "client", "localhost", "--ipv4", *flags, "--duration", "3s", "--data-cap", "40GB"
    )
    assert done.returncode == 1
    assert "could not keep the downlink's queue full" in done.stderr
    assert "only a lower bound" in done.stderr and "Traceback" not in done.stderr
    assert {path.suffix for path in here.glob("recording.*")} == {".log"}


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ("client 127.0.0.1 --duration 60", "--duration 60: give a time from 3s to 3h, with its"),
        ("client 127.0.0.1 --duration nans", "--duration nans: give a time"),
        ("client 127.0.0.1 --data-cap 1TB", "give a size from 1MB to 40GB"),
        ("client 127.0.0.1 --direction sideways", "give both, down, up or in-turn"),
        ("client 127.0.0.1 --interface nosuch0", "--interface nosuch0: No such device"),
        ("client 127.0.0.1 --out no/where", "Cannot write no/where.client.log"),
        ("client 127.0.0.1 --out taken", "taken.down exists"),
        ("client 127.0.0.1 --token-file taken.down", "A token has 16 to"),
        ("client 127.0.0.1 --compat", "--compat needs a --feedback-interface"),
        ("client 127.0.0.1 --compat --direction up", "has no --direction"),
        ("client 127.0.0.1 --ipv6", "Cannot find the address of 127.0.0.1"),
        ("collect 127.0.0.1", "Give the --out that the client had"),
        ("server --interface 127.0.0.1 --port 0", "give a number from 1 to 65534"),
        ("server --interface 127.0.0.1 --out taken.down", "Give a folder for the logs"),
    ],
)
def test_bad_input(command, here, arguments, fix):
    (here / "taken.down").write_text("1\n")
    done = command("record", *arguments.split())
    assert done.returncode == 2 and fix in done.stderr
    assert [path.name for path in here.iterdir()] == ["taken.down"]


def test_a_client_needs_the_token(command, monkeypatch):
    monkeypatch.delenv("SATURATR_TOKEN")
    done = command("record", "client", "127.0.0.1")
    assert done.returncode == 2 and "Set SATURATR_TOKEN" in done.stderr
