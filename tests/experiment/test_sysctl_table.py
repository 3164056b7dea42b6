"""The [sysctl] table: how it is written, what it refuses, and what it adds to a plan."""

import re
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from cellbench.cli.sysctl_flag import sysctl_table
from cellbench.experiment.schema import experiment_schema
from cellbench.experiment.sysctl_names import SETTABLE
from cellbench.model.identity import describe
from cellbench.model.sysctl import Sysctl
from cellbench.support.errors import BadInput

IDLE, WMEM = "net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_wmem"
WORKLOAD = "[workload.w]\nclient = 'true'\n"


def sysctls(plan):
    return [each.run.sysctls for each in plan.runs]


def faults(toml):
    return list(Draft7Validator(experiment_schema()).iter_errors(tomllib.loads(toml)))


@pytest.mark.parametrize(
    "toml",
    [
        f'[sysctl]\n"{IDLE}" = 0',
        f"[sysctl]\n{IDLE} = 0",
        f"sysctl.{IDLE} = false",
        '[sysctl.net.ipv4]\ntcp_slow_start_after_idle = "0"',
        '[sysctl]\n"net/ipv4/tcp_slow_start_after_idle" = [0, false, "off"]',
        '[sysctl]\n"/proc/sys/net/ipv4/tcp_slow_start_after_idle" = "0x0"',
        f'[sysctl]\n"{IDLE}" = 1\n[case.a.sysctl]\n{IDLE} = 0',
    ],
)
def test_each_spelling_is_one_setting(plan, toml):
    assert sysctls(plan(toml, algorithms="cubic")) == [(Sysctl("server", IDLE, (0,)),)]
    assert faults(toml) == []


@pytest.mark.parametrize(
    "value", ['"4096 16384 65536"', '" 4096\t16384  65536"', "[[4096, 16384, 65536]]"]
)
def test_three_numbers_are_one_value(plan, value):
    planned = plan(toml := f"sysctl.{WMEM} = {value}", algorithms="cubic")
    assert sysctls(planned) == [(Sysctl("server", WMEM, (4096, 16384, 65536)),)]
    assert faults(toml) == []


def test_a_list_is_a_sweep_in_which_default_sets_nothing_new(plan):
    table = {IDLE: [False, True], WMEM: ["default", "4096 16384 65536"]}
    runs = plan(algorithms="cubic", sysctl=table).runs
    assert runs[1].labels["setting"] == f"sysctl.{IDLE}=0 sysctl.{WMEM}=4096 16384 65536"
    assert [each.labels[f"swept_sysctl.{IDLE}"] for each in runs] == ["0", "0", "1", "1"]
    assert [each.run.sysctl(WMEM) for each in runs] == [None, (4096, 16384, 65536)] * 2
    assert len({describe(each.run) for each in runs}) == 4


def test_the_order_of_the_lines_is_no_part_of_a_run(plan):
    lines = [(IDLE, 0), ("net.ipv4.tcp_sack", 0)]
    first, second = (plan(sysctl=dict(each)).runs[0].run for each in (lines, lines[::-1]))
    assert describe(first) == describe(second)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("net.ipv4.tcp_slow_start_after_idel = 0", f"no such sysctl. Did you mean {IDLE}?"),
        ("tcp_slow_start_after_idle = 0", f"Did you mean {IDLE}?"),
        ("slow_start_after_idle = 0", f"Did you mean {IDLE}?"),
        ("net.ipv6.tcp_sack = 0", "Did you mean net.ipv4.tcp_sack?"),
        ("net.ipv4.tcp_tw_recycle = 1", "no such sysctl"),
        ("vm.swappiness = 1", "none of TCP's sysctls"),
        ("rtt = '40ms'", "Move it above the first [table]"),
        ("net.ipv4.tcp_congestion_control = 'bbr'", "`algorithms`"),
        ("net.core.default_qdisc = 'fq'", 'pacing = "fq"'),
        ("net.ipv4.tcp_ecn = 1", "`ecn`"),
        ("net.ipv4.tcp_rmem = '4096 131072 6291456'", "`socket_buffers`"),
        ("net.core.wmem_max = 1000000", "`socket_buffers`"),
        ("net.ipv4.tcp_mem = '1 2 3'", "the whole guest"),
        ("net.ipv4.tcp_moderate_rcvbuf = 0", "only where data is received"),
        ("net.ipv4.tcp_fastopen = 3", "only a workload's server"),
        ("net.ipv4.tcp_no_metrics_save = 0", "closes its connections"),
        ("net.ipv4.tcp_syn_retries = 3", "only the client opens"),
        (f"{WMEM} = [4096, 16384, 4194304]", 'one pair of quotes, as "4096 16384 4194304"'),
        (f"{WMEM} = '4194304 16384 4096'", "not in rising order"),
        (f"{WMEM} = '4096 16384 4MB'", "with no unit"),
        (f"{IDLE} = []", "at least one value"),
        *(
            (f"{IDLE} = {each}", "a whole number")
            for each in ("-1", "0.5", "'0 1'", "'010'", "''", "{}")
        ),
    ],
)
def test_a_refusal_names_the_line_and_the_fix(plan, line, said):
    with pytest.raises(BadInput, match=rf"line 2: sysctl\..*{re.escape(said)}"):
        plan(f"[sysctl]\n{line}")


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        (f'[sysctl]\n"{IDLE}" = 0\n{IDLE} = 1', "set twice"),
        (f"{IDLE} = 0", "It belongs in [sysctl]"),
        (f"sysctl = '{IDLE}=0'", "this is a table"),
        (f"sysctl.{IDLE} = 0\nflow.a.udp = '1Mbit/s'", "no TCP flow"),
    ],
)
def test_a_misplaced_one_is_refused(plan, toml, said):
    with pytest.raises(BadInput, match=re.escape(said)):
        plan(toml)


def test_the_schema_marks_an_unknown_name():
    assert len(faults('[sysctl]\n"net.ipv4.tcp_sak" = 0')) == 1
    assert len(faults("[sysctl]\nnet.ipv4.tcp_sak = 0")) == 1


def test_one_that_only_some_runs_use_has_a_note(plan):
    planned = plan(WORKLOAD, algorithms=["w", "cubic"], sysctl={"net.ipv4.tcp_fastopen": 3})
    assert any("Some runs ignore net.ipv4.tcp_fastopen" in note for note in planned.notes)


@pytest.mark.parametrize(("pacing", "has_note"), [("tcp", True), ("fq", False)])
def test_a_pacing_ratio_without_pacing_has_a_note(plan, pacing, has_note):
    notes = plan(pacing=pacing, sysctl={"net.ipv4.tcp_pacing_ss_ratio": 150}).notes
    assert any("paces nothing" in note for note in notes) == has_note


@pytest.mark.parametrize(
    ("limits", "sizes", "has_note"),
    [
        (["linux", "android-5g"], "default", True),
        ("linux", ["default", "4096 16384 65536"], True),
        (["linux", "android-5g"], "4096 16384 4194304", False),
        (["unlimited", "auto", "android-lte"], "default", False),
    ],
)
def test_two_kinds_of_writer_in_a_case_have_a_note(plan, limits, sizes, has_note):
    notes = plan(socket_buffers=limits, sysctl={WMEM: sizes}).notes
    assert any("event-driven" in note for note in notes) == has_note


def test_they_stay_at_the_sender_of_flow_0_even_in_solo_runs(plan):
    flows = {"a": {"direction": "up"}, "b": {"algorithm": "reno"}}
    planned = plan(algorithms="cubic", flow=flows, uplink="5Mbit/s", harm=True, sysctl={IDLE: 0})
    assert sysctls(planned) == [(Sysctl("client", IDLE, (0,)),)] * 3
    assert any("the other way keeps the defaults" in note for note in planned.notes)


def test_commas_in_the_flag_make_a_sweep_or_begin_another_name():
    table = sysctl_table(["a=0,1", "b = '1 2 3', c=4", "a=2"])
    assert table == {"a": ["0", "1", "2"], "b": ["1 2 3"], "c": ["4"]}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "--sysctl", IDLE], "is not NAME=VALUE"),
        (["run", "--sysctl", f"{WMEM}=4096,16384,65536"], f"--sysctl {WMEM}: one value of this"),
        (["shell", "--sysctl", f"{IDLE}=0,1", "true"], f"--sysctl {IDLE}: a shell takes one"),
    ],
)
def test_a_wrong_flag_is_refused_by_its_name(refusal, arguments, said):
    assert said in " ".join(refusal(*arguments).split())


@pytest.mark.guest
def test_a_shells_sysctl_needs_a_server(refusal):
    assert "add --server" in refusal("shell", "--sysctl", "net.ipv4.tcp_sack=0", "true")


def test_the_manual_lists_those_that_can_be_set():
    page = (Path(__file__).parents[2] / "docs/sysctl.md").read_text()
    table = page.partition("| For | Sysctls |")[2].partition("\n\n")[0]
    listed = re.findall(r"`((?:tcp_|net\.)[\w.]+)`", table)
    assert sorted(listed) == sorted(name.removeprefix("net.ipv4.") for name in SETTABLE)
