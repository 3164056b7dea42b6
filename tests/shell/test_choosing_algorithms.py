"""A program chooses among the built-in algorithms by setsockopt, and ss shows its sockets."""

import json
import re

import pytest

from cellbench.algorithms.catalog import catalog

pytestmark = pytest.mark.guest
IPERF = ("--server", "iperf3 -s -1")
# Prints the algorithm that a socket has after it has asked for each name, as a user without rights.
CHOOSE = """
import os, socket, sys
if not os.getuid():
    os.setuid(1234)
for name in sys.argv[1:]:
    tcp = socket.socket()
    tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, name.encode())
    print(tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16).strip(b"\\0").decode())
"""


def test_an_ordinary_user_can_choose_each_built_in_algorithm_at_both_ends(shell, here, each_engine):
    (here / "choose.py").write_text(CHOOSE)
    choose = f"/usr/bin/python3 choose.py {' '.join(catalog())}"
    server = f"{choose} > server.txt; iperf3 -s"
    finished = shell(choose, "--server", server, "--engine", each_engine)
    names = [name[:15] for name in catalog()]  # all that the kernel keeps
    assert finished.stdout.split() == (here / "server.txt").read_text().split() == names


def test_a_chosen_algorithm_behaves_as_it_does_as_the_default_and_is_named(shell):
    def delay_ms_and_messages(options, *flags):
        said = shell(f"iperf3 -c $MAHIMAHI_BASE -R -t 5 {options}", *IPERF, *flags).stderr
        return float(re.search(r"delay mean ([\d.]+) ms", said)[1]), said

    cubic_ms, of_cubic = delay_ms_and_messages("")
    bbr_ms, of_bbr = delay_ms_and_messages("-C bbr", "--algorithms", "bbr")
    chosen_ms, of_chosen = delay_ms_and_messages("-C bbr")
    assert chosen_ms == pytest.approx(bbr_ms, rel=0.2) and chosen_ms < cubic_ms / 5
    assert "not those of cubic alone. Of its TCP data it sent 100% with bbr" in of_chosen
    assert "warning" not in of_cubic + of_bbr


def test_ss_shows_the_rtt_and_the_algorithm(shell, each_engine):
    script = "iperf3 -c $MAHIMAHI_BASE -C bbr2 -Rt 2 >/dev/null & sleep 1.5; ss -tin"
    shown = shell(script, *IPERF, "--rtt", "70ms", "--engine", each_engine).stdout
    rtts_ms = dict(re.findall(r"(\w+) wscale:.* minrtt:([\d.]+)", shown))
    assert rtts_ms.keys() == {"cubic", "bbr2"}
    assert all(70 <= float(rtt_ms) <= 73 for rtt_ms in rtts_ms.values())


def test_a_tuned_default_answers_to_the_name_of_its_base(shell):
    script = "iperf3 -c $MAHIMAHI_BASE -C bbr2 -Rt 1 >&2; cat /sys/module/bbr2/*/loss_thresh"
    finished = shell(script, *IPERF, "--algorithms", "BBRv2(20%, 0.3)")
    assert finished.stdout == "51\n" and "chose its own" not in finished.stderr


def test_a_tuned_rival_leaves_the_built_in_algorithm_as_it_is(run, here):
    thresholds = " ".join(f"/sys/module/{name}/*/loss_thresh" for name in ("bbr2", "bbr2_tuned"))
    run(
        f"[workload.w]\nclient = 'cat {thresholds} > shown; ping -c1 $MAHIMAHI_BASE'",
        against="BBRv2(20%, 0.3)",
    )
    assert (here / "shown").read_text().split() == ["5", "51"]


def test_a_users_file_does_not_pass_for_the_built_in_algorithm_of_its_name(shell, edited_copy):
    source = edited_copy("cubic", "cubic", "beta __read_mostly = 717", "beta __read_mostly = 718")
    finished = shell("iperf3 -c $MAHIMAHI_BASE -C cubic -Rt 1 -J", *IPERF, "--algorithms", source)
    assert json.loads(finished.stdout)["end"]["sender_tcp_congestion"] == "cubic"
    assert re.search(r"not those of cubicc_\w+ alone.*% with cubic\.", finished.stderr)


def test_a_workload_gets_a_caution_for_its_own_choice_but_not_for_a_rivals(run):
    toml = "".join(
        f"[workload.{name}]\nserver = 'iperf3 -s'\nalgorithm = 'bbr2-unbounded'\n"
        f"client = 'iperf3 -c $MAHIMAHI_BASE -R -t 9 {options}'\n"
        for name, options in {"same": "-C bbr2-unbounded", "other": "-C bbr"}.items()
    )
    runs = run(toml, against="vegas").runs
    cautions = runs[runs["flow"] == 0].set_index("algorithm")["caution"]
    assert cautions["same"] == ""
    assert cautions["other"].endswith("it sent 100% with bbr")


def test_a_run_without_a_program_loads_only_its_own_algorithm(plan):
    [planned] = plan(algorithms="bbr").runs
    assert [each.name for each in planned.run.algorithms] == ["bbr"]
