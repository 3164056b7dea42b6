"""The guest refuses a job that it does not understand, and owes nothing to the host's files."""

import os
import time
from dataclasses import replace

import pytest
from building import GUEST, job_of, only_run

from cellbench.guest import user_mode_linux
from cellbench.guest.interface import guest_root
from cellbench.guest.job import StageJob
from cellbench.support.errors import RunFailed

pytestmark = pytest.mark.guest
POLICER = {"rate_bps": 10**6, "burst_bytes": 10**4}


@pytest.mark.parametrize(
    ("stage", "complaint"),
    [
        (StageJob("shaper", {}), "the stage shaper is not listed in kernel/link/stages.c"),
        (StageJob("policer", POLICER | {"peak_bps": 1}), "policer has no option peak_bps=1"),
        (StageJob("policer", {"rate_bps": 1}), "the job gives policer no option burst_bytes"),
        (StageJob("policer", POLICER | {"rate_bps": 1.5}), r"policer has no option \.5"),
    ],
)
def test_a_stage_or_an_option_that_only_one_side_knows_fails_the_run(stage, complaint):
    with guest_root() as root:
        job = job_of(only_run(duration="10ms"), root)
        down, up = job.paths
        paths = replace(down, stages=(*down.stages, stage)), up
        with pytest.raises(RunFailed, match=complaint):
            GUEST.run(replace(job, paths=paths), root)


def test_reading_the_guests_files_before_it_boots_moves_no_packet(monkeypatch):
    """Once it made two packets of this run arrive sooner, near 29 s and 40 s."""
    run = only_run(traces="mahimahi/TMobile-LTE-driving", algorithms="bbr2", loss="1%")

    def packet_log():
        with guest_root() as root:
            GUEST.run(job_of(run, root), root)
            return (root / "down.packets").read_bytes()

    def boot_after_a_reader(job, root, *rest):
        for file in root.iterdir():  # as a read does, even on a host that is mounted noatime
            os.utime(file, (time.time() + 1, file.stat().st_mtime))
        return boot(job, root, *rest)

    fresh, boot = packet_log(), user_mode_linux.boot
    monkeypatch.setattr(user_mode_linux, "boot", boot_after_a_reader)
    assert packet_log() == fresh


def test_the_hosts_own_files_are_mounted_without_access_times(command):
    finished = command("shell", "--", "grep", " / hostfs", "/proc/self/mounts")
    assert "noatime" in finished.stdout
