"""`cellbench shell` takes every key of the path."""

import re

import pandas as pd
import pytest
import typer

from cellbench.cli.key_flags import with_switch_values
from cellbench.cli.main import app
from cellbench.declarations.key import Role
from cellbench.experiment.keys import keys_with

PING = ["--", "sh", "-c", "ping -n -c 20 -i 0.2 $MAHIMAHI_BASE"]


def test_it_has_a_flag_for_each_key_but_those_of_traffic_and_sweeps():
    commands = typer.main.get_command(app).commands
    of_run, of_shell = ({each.name for each in commands[name].params} for name in ("run", "shell"))
    of_experiments = {"file", "jobs", "scheduler", "case", "quick", "dry_run", "check"}
    of_experiments |= {"no_figures", "as_json", "quiet"}
    of_experiments |= set(keys_with(Role.TRAFFIC, Role.PLAN, Role.ANSWER))
    assert of_run - of_shell == of_experiments
    assert {"queue", "jitter", "link_log", "policer"} < of_shell


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("shell --pcap ls --pcap", "shell --pcap true ls --pcap"),
        ("shell --reorder -- true", "shell --reorder true -- true"),
        ("shell --rtt 9ms --root --pcap no x --ecn", "shell --rtt 9ms --root --pcap no x --ecn"),
        ("-q shell --rtt=9ms -v --link-log", "-q shell --rtt=9ms -v --link-log true"),
        ("shell --server --pcap x", "shell --server --pcap x"),
        ("run e.toml --ecn --reorder yes,no", "run e.toml --ecn true --reorder yes,no"),
        ("trace show --pcap", "trace show --pcap"),
    ],
)
def test_a_switch_stands_alone_and_the_commands_own_words_stay(typed, meant):
    assert with_switch_values(typed.split()) == meant.split()


@pytest.mark.guest
def test_jitter_and_the_recording_options_reach_the_link(command, here):
    """With this jitter, a round trip takes 41 to 102 ms."""
    flags = ["--jitter", "30ms", "--link-log", "--pcap", "--interval", "1s", "--out", "kept"]
    finished = command("shell", *flags, *PING)
    rtts_ms = [float(text) for text in re.findall(r"time=([\d.]+) ms", finished.stdout)]
    assert len(rtts_ms) == 20 and 41 <= min(rtts_ms) < 65 < 77 < max(rtts_ms) <= 102
    assert (here / "kept/mm-link.log").read_text().count(" - 88 ") == 20
    assert (here / "kept/server.pcap").stat().st_size == 24 + 40 * (16 + 80)
    assert pd.read_parquet(here / "kept/series.parquet")["time_s"][:3].tolist() == [1, 2, 3]


@pytest.mark.guest
@pytest.mark.parametrize(
    ("flags", "replies"),
    [
        # The ten replies reach the queue together, and it keeps the first three or the last.
        ("--traces 1.2Mbit/s --buffer 3p", [1, 2, 3]),
        ("--traces 1.2Mbit/s --buffer 3p --queue drophead", [8, 9, 10]),
        ("--policer 10kbit/s --policer-burst 6000B", [1, 2, 3, 4]),
    ],
)
def test_the_queue_and_the_policer_decide_which_of_a_burst_come_back(command, flags, replies):
    ping = "ping -n -c 10 -l 10 -s 1472 -W 1 $MAHIMAHI_BASE"
    finished = command("shell", "--root", *flags.split(), "--", "sh", "-c", ping)
    assert list(map(int, re.findall(r"icmp_seq=(\d+)", finished.stdout))) == replies
    assert f"10 packets sent, {10 - len(replies)} dropped" in finished.stderr


@pytest.mark.guest
@pytest.mark.parametrize(
    ("flags", "first_ms", "last_ms"),
    [
        ("--harq 100%", 74, 74),
        ("--promotion 400ms", 400, 0),
        ("--uplink-grant 1ms --uplink-grant-delay 30ms", 30, 30),
        ("--wired 67.2kbit/s", 10, 10),  # a reply has 84 bytes
    ],
)
def test_each_stage_adds_its_time_to_a_ping(command, flags, first_ms, last_ms):
    """Without them, a round trip takes 41 to 42 ms."""
    printed = command("shell", *flags.split(), *PING).stdout
    rtts_ms = dict(re.findall(r"icmp_seq=(\d+) .*time=([\d.]+) ms", printed))
    added_ms = [float(rtts_ms[number]) - 41.5 for number in ("1", "20")]
    assert added_ms == pytest.approx([first_ms, last_ms], abs=1)


@pytest.mark.guest
def test_a_handover_holds_pings_and_loses_none(command, each_engine):
    flags = ["--handover", "300ms", "--handover-gap", "1s", "--engine", each_engine]
    printed = command("shell", *flags, "--duration", "20s", *PING).stdout
    rtts_ms = [float(text) for text in re.findall(r"time=([\d.]+) ms", printed)]
    assert len(rtts_ms) == 20 and min(rtts_ms) < 45 < 200 < max(rtts_ms)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--link-log", "mm-link.log exists already"),
        ("--pcap --out mm-link.log/x", "Cannot write to mm-link.log/x"),
        ("--queue-target 5ms", "--queue-target: this would be ignored"),
        ("--socket-buffers unlimited", "would swallow all"),
        ("--interval 1ms --duration 4h", "--interval: that is over 10,000,000 samples"),
    ],
)
def test_what_cannot_work_is_refused_and_nothing_is_replaced(refusal, here, flags, complaint):
    (here / "mm-link.log").write_text("mine")
    assert complaint in refusal("shell", *flags.split(), "--", "true")
    assert [file.read_text() for file in here.iterdir()] == ["mine"]
