"""Probes, the kernel's log, and where a module crashed."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from own_code import log_of, metrics, module, on_each_ack
from pytest import approx

import cellbench
from cellbench.guest.abi import LOG_LIMIT_BYTES

ROUGH = {"traces": "mahimahi/Verizon-LTE-short", "loss": "1%"}
PROBES = """
#ifdef CELLBENCH
	cellbench_probe(sk, "window", tcp_snd_cwnd(tcp_sk(sk)));
	cellbench_probe(sk, "negative", -(s64)tcp_sk(sk)->bytes_acked);
	cellbench_probe(sk, "huge", ~0ULL);
	cellbench_probe(sk, "bits", inet_csk(sk)->icsk_ca_state);
	if (tcp_sk(sk)->bytes_acked > 1000000)
		cellbench_probe(sk, "late", true);
#endif
"""


def test_probes_and_printing_change_no_result(run, each_engine):
    source = on_each_ack("probed", f'{PROBES}\npr_info("acked\\n");')
    runs = run(algorithms=[source, "reno"], engine=each_engine, duration="2s", **ROUGH).runs
    assert metrics(runs, "probed") == metrics(runs, "reno")


def test_each_flow_has_its_own_values_at_the_end_of_each_interval(run):
    code = """
        static void control(struct sock *sk, u32 ack, int flag, const struct rate_sample *rs)
        {
            tcp_snd_cwnd_set(tcp_sk(sk), 5 + tcp_sk(sk)->delivered % 17);
        """
    source = module("probed", f"{code}{PROBES}}}", cong_control="control")
    flows = {"a": {}, "b": {"start": "1s", "stop": "4s"}, "c": {"algorithm": "reno"}}
    results = run(algorithms=source, flow=flows, interval="10ms", buffer="1bdp")
    series = results.series(results.runs["run"][0])
    first, second, other = (series[series["flow"] == n].set_index("time_s") for n in range(3))

    for own, span in ((first, slice(0.2, 5)), (second, slice(1.3, 4))):
        assert own["probe_window"].loc[span].tolist() == own["cwnd"].loc[span].tolist()
    assert first["probe_window"].loc[2:3].tolist() != second["probe_window"].loc[2:3].tolist()
    assert second["probe_window"].loc[:1].isna().all()
    assert second["probe_window"].loc[4.01:].isna().all()
    assert other.filter(like="probe_").isna().all().all()
    assert -first["probe_negative"].iloc[-1] == approx(first["goodput_mbps"].sum() * 1250, rel=0.05)
    assert first["probe_huge"].iloc[-1] == 2.0**64
    has_passed = (-first["probe_negative"] > 1e6).tolist()
    assert first["probe_late"].notna().tolist() == has_passed


def test_a_long_series_keeps_its_probes_in_step(one_run):
    source = on_each_ack("probed", 'cellbench_probe(sk, "ms", tcp_sk(sk)->tcp_mstamp / 1000);')
    _, series = one_run(algorithms=source, interval="1ms", duration="40s", buffer="2bdp")
    age_ms = 1000 * series.index + 1000 - series["probe_ms"]  # the guest's clock is 1 s ahead
    assert age_ms[10:].median() <= 2
    assert age_ms.min() > -0.5


def test_the_timeline_draws_a_probe_for_those_that_have_it(run):
    results = run(algorithms=["reno", on_each_ack("probed", PROBES)])
    table = results.plot.timeline("probe_negative", ax := plt.figure().add_subplot())
    assert set(table["algorithm"]) == {"probed"}
    assert ax.get_ylabel() == "probe_negative"
    assert ax.get_ylim()[0] <= table["probe_negative"].min() < -1e6
    plt.close()
    with pytest.raises(cellbench.BadInput, match="probe_window"):
        results.plot.timeline("probe_windw")


@pytest.mark.parametrize(
    ("statements", "complaint"),
    [
        ('cellbench_probe(sk, "<b>", 1);', '"<b>" is no name for a probe'),
        (
            'char name[9];\nfor (int i = 0; i < 33; i++) { sprintf(name, "p%d", i); '
            "cellbench_probe(sk, name, i); }",
            'a run can have 32 probes, and "p32" is one more',
        ),
    ],
)
def test_a_probe_that_cannot_be_kept_fails_the_run_and_names_its_line(run, statements, complaint):
    [error] = run(algorithms=on_each_ack("probed", statements), may_fail=True).runs["error"]
    assert complaint in error
    assert re.search(r"in acked at probed.c:[67]\b", error)


def test_ssthresh_is_infinite_until_a_loss_and_then_half_of_renos_window(one_run):
    _, series = one_run(algorithms="reno", buffer="50p", duration="20s", interval="5ms")
    assert np.isnan(series["ssthresh"].iloc[0])
    assert series["ssthresh"][0.1] == np.inf
    assert series["ssthresh"].iloc[-1] == series["cwnd"].loc[10:].max() // 2


def test_the_log_keeps_every_line_in_trace_time(run, each_engine):
    say = """
        static int count;
        if (sample->pkts_acked && tcp_sk(sk)->bytes_sent)
            printk(KERN_DEBUG "ack %d", ++count);
    """
    keys = {"duration": "20s"} if each_engine == "fast" else {"duration": "1s"}
    log = log_of(run(algorithms=on_each_ack("says", say), engine=each_engine, **keys))
    times_s, counts = np.array(re.findall(r"(?m)^\[ *([\d.]+)\] ack (\d+)$", log), float).T
    assert counts.tolist() == list(range(1, len(counts) + 1))
    assert len(counts) > 400 * float(keys["duration"][:-1])
    # The handshake and the first data take two and a half round trips of 40 ms.
    assert 0.100 <= times_s[0] < 0.110
    assert times_s[-1] == approx(float(keys["duration"][:-1]), abs=0.05)


@pytest.mark.slow
def test_past_its_limit_the_log_says_what_it_left_out_and_still_has_the_crash(run):
    say = """
        static int count;
        for (int i = 0; i < 100; i++)
            pr_info("line %d %200s\\n", ++count, "");
        BUG_ON(count == 200000);
    """
    results = run(algorithms=on_each_ack("says", say), may_fail=True)
    log = log_of(results)
    kept, left_out, last = re.split(r"\[(\d+) messages are left out: the log is over 32 MB\]", log)
    assert LOG_LIMIT_BYTES <= len(kept) < LOG_LIMIT_BYTES + 300
    assert kept.count("] line ") + int(left_out) + last.count("] line ") == 200_000
    assert "in acked at says.c:9" in results.runs["error"][0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("tp->snd_cwnd = tp->srtt_us / tp->lost;", "a division by zero"),
        ("tp->snd_cwnd = div_u64(tp->bytes_acked, tp->lost);", "a division by zero"),
        ("tp->snd_cwnd = *(u32 *)sk->sk_user_data;", "a bad memory access"),
        ("memcpy(sk->sk_user_data, tp, tp->snd_cwnd);", "a bad memory access probably"),
        ('if (!tp->lost) panic("no");', "a fault probably"),
        ("WARN_ON(!tp->lost);", "a fault"),
        ("BUG_ON(!tp->lost);", "a fault"),
    ],
)
def test_a_crash_names_the_function_the_line_and_the_time(run, here, fault, cause):
    (here / "helper.h").write_text(
        f"static void helper(struct sock *sk, struct tcp_sock *tp)\n{{\n{fault}\n}}\n"
    )
    call = "if (tcp_sk(sk)->delivered > 5)\n\thelper(sk, tcp_sk(sk));\ntcp_sk(sk)->snd_cwnd++;"
    source = on_each_ack("crashes", call, '#include "helper.h"\n')
    [error] = run(algorithms=source, may_fail=True).runs["error"]
    assert re.match(rf"{cause} in helper at helper.h:3, 0.109 s into the run: ", error), error


def test_a_crash_while_loading_is_named_too(run):
    code = (
        "static int zero;\nmodule_param(zero, int, 0);\nstatic int share(void) { return 7 / zero; }"
    )
    code += "\n#undef module_init\n"
    code += "#define module_init(f) int init_module(void) { return share() + f(); }"
    [error] = run(algorithms=module("early", code), may_fail=True).runs["error"]
    assert error.startswith("a division by zero in share at early.c:6, during setup")
