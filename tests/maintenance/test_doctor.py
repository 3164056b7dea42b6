"""cellbench doctor on a sound machine, and on one with each fault that it looks for."""

import json
import os
import platform
import re
import subprocess
from pathlib import Path

import pytest
from processes import BIN, cache_with_guest, forbid_ptrace, path_with_only, with_own_mounts

from cellbench.engines.mahimahi_programs import mahimahi_programs
from cellbench.guest.kernel import kernel
from cellbench.guest.programs import programs
from cellbench.guest.qemu.kernel import machine_kernel
from cellbench.maintenance.doctor import findings

pytestmark = pytest.mark.guest
DOCTOR = "cellbench doctor --json"


def verdicts(finished):
    found = {
        each["check"]: f"{each['status']}: {each['text']}" for each in json.loads(finished.stdout)
    }
    assert finished.returncode == any(text.startswith("failed") for text in found.values())
    return found


@pytest.fixture
def doctor(command):
    def doctor(preexec_fn=None, **environment):
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        return verdicts(command("doctor", "--json", env=environment, preexec_fn=preexec_fn))

    return doctor


def test_a_sound_machine_boots_a_guest(command):
    kernel(), mahimahi_programs()
    finished = command("doctor")
    statuses = [line.split()[0] for line in finished.stdout.splitlines()]
    assert (finished.returncode, statuses[:9]) == (0, ["ok"] * 9)
    assert "A guest ran CUBIC" in finished.stdout


def test_a_new_machine_is_told_what_comes_first_and_nothing_is_built(doctor, here):
    found = doctor(CELLBENCH_CACHE=here / "cache")
    assert found["guest"].startswith("note: It is not built yet")
    assert found["boot"].startswith("skipped")
    assert found["mahimahi"].startswith("note: It is not fetched yet")
    assert "cellbench trace fetch all" in found["traces"]
    assert not (here / "cache").exists()


def test_another_processor(here):
    found = verdicts(
        subprocess.run(
            ["setarch", "i686", BIN / "cellbench", "doctor", "--json"], capture_output=True
        )
    )
    assert found["processor"].startswith("failed: This is Linux on i686")
    assert found["boot"].startswith("skipped")


@pytest.mark.parametrize(("system", "processor"), [("Darwin", "arm64"), ("Linux", "aarch64")])
def test_arm_and_macos_are_told_what_works(monkeypatch, system, processor):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: processor)
    first, *others = findings()
    assert first.status == "failed"
    assert "Traces, reports and notebooks work here" in first.text
    assert [each.check for each in others if each.status != "skipped"] == ["traces"]


def test_no_ptrace(doctor, here):
    machine_kernel()
    found = doctor(forbid_ptrace)
    assert found["ptrace"].startswith("note: The guest runs inside QEMU")
    assert "ptrace_scope" in found["ptrace"]
    assert found["boot"].startswith("ok")

    found = doctor(forbid_ptrace, PATH=path_with_only(here / "bin"))
    assert found["ptrace"].startswith("failed")
    assert found["ptrace"].endswith("apt-get install qemu-system-x86 libelf-dev")
    assert found["boot"] == "skipped: It needs: ptrace."


def test_a_temporary_folder_that_forbids_programs_is_avoided(here):
    cache = cache_with_guest(here / "cache")
    script = f"""mkdir tmp && mount -t tmpfs -o noexec none tmp
        TMPDIR=$PWD/tmp CELLBENCH_CACHE={cache} {DOCTOR}"""
    found = verdicts(with_own_mounts(script))
    assert found["temporary folder"].startswith(f"ok: {cache}/tmp")
    assert found["boot"].startswith("ok")


@pytest.mark.parametrize(
    ("options", "complaints"),
    [
        ("noexec", {"temporary folder": "allows it in TMPDIR", "disk": "noexec"}),
        ("size=1m", {"temporary folder": "Make room", "disk": "needs 2.5 GB"}),
        ("ro", {"disk": "Cannot write to the cache"}),
    ],
)
def test_an_unsuitable_disk(here, options, complaints):
    script = f"""mkdir disk && mount -t tmpfs -o {options} none disk
        TMPDIR=$PWD/disk CELLBENCH_CACHE=disk/cache {DOCTOR}"""
    found = verdicts(with_own_mounts(script))
    for check, complaint in complaints.items():
        assert found[check].startswith("failed")
        assert complaint in found[check]


def test_too_little_memory(here):
    (here / "meminfo").write_text("MemAvailable: 102400 kB\n")
    found = verdicts(with_own_mounts(f"mount --bind meminfo /proc/meminfo; {DOCTOR}"))
    assert found["memory"].startswith("failed: 100 MB are free")


def test_missing_packages_are_named_in_one_command(here):
    path = path_with_only(here / "bin", "make", "patch", "perl", "xz")
    script = f"""mount -t tmpfs none /usr/sbin
        PATH={path} CELLBENCH_CACHE=cache {BIN}/{DOCTOR}"""
    found = verdicts(with_own_mounts(script))
    assert found["compiler"].endswith("apt-get install gcc bc bison flex libc6-dev")
    packages = "dnsmasq-base iproute2 iptables libpangocairo-1.0-0 libxcb-present0"
    assert found["mahimahi"].endswith(f"apt-get install {packages}")


def test_a_library_that_mahimahi_needs(here):
    linked = subprocess.check_output(["ldd", mahimahi_programs() / "mm-link"], text=True)
    folder = Path(re.search(r"=> (\S+libxcb-present\S+)", linked)[1]).resolve().parent
    script = f"""mkdir all && mount --bind {folder} all && cp -as $PWD/all fewer
        rm fewer/libxcb-present* && mount --bind fewer {folder} && {DOCTOR}"""
    found = verdicts(with_own_mounts(script))
    assert found["mahimahi"].startswith("note: There is no mahimahi engine")
    assert "mm-link needs libraries that are missing" in found["mahimahi"]
    assert found["mahimahi"].endswith("apt-get install libpangocairo-1.0-0 libxcb-present0")


def test_a_guest_that_is_damaged_or_does_not_boot(doctor, here):
    cache = cache_with_guest(here / "cache")
    (init := cache / "programs" / programs().name / "init").unlink()
    init.write_text("damaged")
    found = doctor(CELLBENCH_CACHE=cache)
    assert found["boot"].startswith("failed: A trial run failed")
    assert "cellbench cache clear kernel modules" in found["boot"]

    (cache / "kernel" / kernel().folder.name / "linux").unlink()
    assert "is damaged" in doctor(CELLBENCH_CACHE=cache)["guest"]


def test_a_damaged_download(doctor, here):
    (here / "downloads").mkdir()
    (here / "downloads" / ("0" * 64)).write_text("1\n")
    found = doctor(CELLBENCH_CACHE=here)
    assert found["traces"].startswith("failed")
    assert "Delete it, and fetch it again" in found["traces"]
