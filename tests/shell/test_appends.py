"""A guest's appends to the host's files, beside other writers."""

import os
import subprocess
import time

import pytest
from processes import BIN

pytestmark = pytest.mark.guest


def test_parallel_workloads_keep_all_their_lines(run, here):
    client = (
        "for i in $(seq 20); do ping -nc1 $MAHIMAHI_BASE; echo $CELLBENCH_OUT $i >&3; done "
        "3>> times.txt"
    )
    run(f"[workload.log]\nclient = '{client}'", seed=[1, 2, 3, 4], jobs=2)
    lines = (here / "times.txt").read_text().splitlines()
    assert len(lines) == len(set(lines)) == 80


def test_guests_and_the_host_append_at_full_speed_to_a_new_file(here):
    def appender(name):
        return ["sh", "-c", f"for i in $(seq 3000); do echo {name}$i >> log; done"]

    guests = [subprocess.Popen([BIN / "cellbench", "shell", *appender(name)]) for name in "ab"]
    wanted = [f"{name}{number + 1}" for name in "ab" for number in range(3000)]
    while None in [guest.poll() for guest in guests]:
        if (here / "log").exists():
            wanted.append(f"host{len(wanted)}")
            with (here / "log").open("a") as log:
                print(wanted[-1], file=log)
        time.sleep(0.001)
    assert sorted((here / "log").read_text().splitlines()) == sorted(wanted)


@pytest.fixture
def in_turns(here):
    """Runs a command in a guest. Each time that it prints `turn`, the host appends a line to log.

    Returns what else it printed.
    """

    def in_turns(*words):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        printed = ""
        with subprocess.Popen([BIN / "cellbench", "shell", "--", *words], **pipes) as guest:
            for line in guest.stdout:
                if line == b"turn\n":
                    with (here / "log").open("a") as log:
                        log.write("host\n")
                    os.write(guest.stdin.fileno(), b"\n")
                else:
                    printed += line.decode()
        assert guest.returncode == 0
        return printed

    return in_turns


def test_a_file_that_stays_open_takes_turns_with_the_host(in_turns, here):
    script = (
        "exec 3>> log; echo one >&3; cat log >/dev/null; echo turn; read _; echo two >&3; "
        "echo turn; read _; stat -c %s log; cat log"
    )
    wanted = "one\nhost\ntwo\nhost\n"
    assert in_turns("sh", "-c", script) == f"{len(wanted)}\n{wanted}"
    assert (here / "log").read_text() == wanted


def test_other_ways_of_writing_mix_with_appending(in_turns, here):
    (here / "log").write_text("....\n")
    script = """if True:
        import fcntl, mmap, os
        def turn(): print("turn", flush=True); input()
        plain, appending = os.open("log", os.O_RDWR), os.open("log", os.O_WRONLY | os.O_APPEND)
        mapped = mmap.mmap(plain, 5)
        mapped[0:1] = b"m"
        turn()
        os.writev(appending, [b"in ", b"parts\\n"])
        os.pwrite(plain, b"p", 1)
        turn()
        os.lseek(plain, 0, os.SEEK_END)
        os.write(plain, b"sought\\n")
        turn()
        fcntl.fcntl(plain, fcntl.F_SETFL, os.O_APPEND)
        os.write(plain, b"flagged\\n")
        print(mapped[:4].decode(), os.lseek(plain, 0, os.SEEK_CUR))
    """
    wanted = "mp..\nhost\nin parts\nhost\nsought\nhost\nflagged\n"
    assert in_turns("python3", "-c", script) == f"mp.. {len(wanted)}\n"
    assert (here / "log").read_text() == wanted


def test_a_large_append_arrives_whole(shell, here):
    (here / "data").write_bytes(data := os.urandom(20_000_000))
    (here / "log").write_bytes(b"first")
    shell("dd if=data bs=20000000 iflag=fullblock >> log")
    assert (here / "log").read_bytes() == b"first" + data


def test_output_that_the_host_appends_mixes_with_the_guests_own_appends(here):
    script = "exec 3>> log; echo one >&3; echo two; echo three >&3; echo four >> /dev/stdout"
    with (here / "log").open("a") as log:
        subprocess.run([BIN / "cellbench", "shell", "sh", "-c", script], stdout=log, check=True)
    assert (here / "log").read_text() == "one\ntwo\nthree\nfour\n"
