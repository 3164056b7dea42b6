"""Modules for older kernels, and for Google's, built unchanged."""

import re
import subprocess
from pathlib import Path

import pytest
from building import GUEST
from own_code import metrics, module, on_each_ack, series_of
from pytest import approx

import cellbench
from cellbench.algorithms.catalog import catalog
from cellbench.guest import shims

LINUX_6_1 = Path("/usr/src/linux-source-6.1.tar.xz")
OF_LINUX = [name for name, entry in catalog().items() if entry.source.startswith("net/")]
ROUGH = {"traces": "mahimahi/Verizon-LTE-short", "loss": "1%", "duration": "10s"}
VIDEO = {"traces": "mahimahi/Verizon-LTE-short", "loss": "2%", "duration": "60s", "repeats": 3}
VIDEO |= {"video": "1Mbit/s 3Mbit/s"}
TWO_ARGUMENTS = "static void control(struct sock *sk, const struct rate_sample *rs)"
EVERY_NAME = f"""
MODULE_VERSION("3");
static enum tcp_bbr2_phase v2_phase(void) {{ return BBR2_PHASE_PROBE_BW_REFILL; }}
static enum tcp_bbr_phase v3_phase(void) {{ return BBR_PHASE_PROBE_BW_CRUISE; }}

{TWO_ARGUMENTS}
{{
    struct tcp_sock *tp = tcp_sk(sk);

    tp->snd_cwnd = 20;
    if (!tp->srtt_us) {{
        __tcp_send_ack(sk, tp->rcv_nxt);
        __tcp_send_ack(sk, tp->rcv_nxt, 0);
    }}
    tp->ecn_flags |= TCP_ECN_ECT_PERMANENT;
    cellbench_probe(sk, "acked", rs->acked_sacked);
    cellbench_probe(sk, "larger", max(rs->losses - 1, tp->snd_cwnd));
    cellbench_probe(sk, "below_3", prandom_u32_max(3));
    cellbench_probe(sk, "below_0", prandom_u32_max(tp->lost));
    cellbench_probe(sk, "any", prandom_u32());
    cellbench_probe(sk, "v2_phase", v2_phase());
    cellbench_probe(sk, "ecn_low", tp->ecn_flags & TCP_ECN_LOW);
    cellbench_probe(sk, "suspicious", tcp_skb_tx_in_flight_is_suspicious(2, 0, 1));
    cellbench_probe(sk, "gso", GSO_MAX_SIZE);
    cellbench_probe(sk, "lag_us", tp->tcp_mstamp - 1000 * tcp_time_stamp(tp));
}}

static size_t describe(struct sock *sk, u32 wanted, int *attribute, union tcp_cc_info *info)
{{
    struct tcp_bbr_info *bbr = &info->bbr;

    *bbr = (struct tcp_bbr_info){{ .bbr_bw_lo = 125000, .bbr_mode = 2, .bbr_phase = v3_phase(),
                      .bbr_inflight_hi = 77, .bbr_extra_acked = 5 }};
    *attribute = INET_DIAG_BBRINFO;
    return sizeof(*bbr);
}}
"""


def notes(results):
    return " ".join(results.index["notes"])


def test_a_module_that_uses_every_name_builds_unchanged_and_is_told_so(run, here, capsys):
    file = module("old", EVERY_NAME, cong_control="control", get_info="describe")
    text = (here / file).read_text()
    results = run(algorithms=file)
    assert (here / file).read_text() == text

    series = series_of(results, "old")[1:]
    assert set(series["cwnd"]) == {20}
    assert set(series["probe_acked"]) <= {1, 2}
    assert set(series["probe_larger"]) == {2**32 - 1}  # -1 as unsigned, as C has always had it
    assert set(series["probe_below_3"]) == {0, 1, 2}
    assert series["probe_any"].max() > 2**31
    assert series["probe_lag_us"].between(0, 999).all()
    last = series.iloc[-1]
    assert series[["probe_below_0", "probe_ecn_low", "probe_suspicious"]].max().max() == 0
    assert (last.probe_v2_phase, last.probe_gso) == (7, 65536)
    assert (last.bw_mbps, last.phase, last.inflight_hi, last.extra_acked) == (1, "CRUISE", 77, 5)

    said, used = capsys.readouterr().err, {*shims.ALL_SHIMS} - {shims.VEGAS, shims.GOOGLE_HOOKS}
    assert {shim for shim in shims.ALL_SHIMS if shim.effect in notes(results)} == used
    assert "old is built with shims: cong_control is called with two" in " ".join(said.split())
    assert "warning" not in said
    assert notes(run(algorithms=file)) == notes(results)  # from the cache too


def test_a_modules_own_ways_round_a_change_stay_in_force(run):
    before = """\
        #include <linux/version.h>
        #if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
        #define DRAW() prandom_u32()
        #endif
        static u32 prandom_u32_max(u32 bound) { return 77; }
    """
    probes = 'cellbench_probe(sk, "own", prandom_u32_max(3)); // skb_marked_lost, GSO_MAX_SIZE'
    results = run(algorithms=on_each_ack("new", probes, before))
    assert series_of(results, "new")["probe_own"].iloc[-1] == 77
    assert notes(results) == ""


def test_gso_max_size_is_left_alone_with_a_note_if_the_module_may_be_new(run):
    results = run(algorithms=on_each_ack("new", 'cellbench_probe(sk, "gso", GSO_MAX_SIZE);'))
    assert series_of(results, "new")["probe_gso"].iloc[-1] == 8 * 65535
    assert "new uses GSO_MAX_SIZE, which is left at Linux 6.12's 512 KiB" in notes(results)


def as_google_wrote_it(name):
    """One of our BBRs, with nothing of what only our kernel has or Linux 6.10 brought."""
    code = catalog()[name].code(GUEST.kernel_source)
    for old, new in (
        (r" \|\s+TCP_CONG_EAGER_APP_LIMITED \| TCP_CONG_WANTS_TLP_EVENTS", ""),
        (r"u32 ack, int flag, ", ""),
        (r"BURST_BYTES 65536", "BURST_BYTES GSO_MAX_SIZE"),
        (r"get_random_u32_below", "prandom_u32_max"),
    ):
        code, count = re.subn(old, new, code)
        assert count, old
    return code


@pytest.mark.parametrize("name", ["bbr2", pytest.param("bbr3", marks=pytest.mark.slow)])
@pytest.mark.parametrize("keys", [VIDEO, {"traces": "1Gbit/s", "rtt": "2ms", "duration": "2s"}])
def test_a_bbr_for_googles_kernel_measures_as_ours(run, here, name, keys):
    (here / "theirs.c").write_text(as_google_wrote_it(name))
    results = run(algorithms=["theirs.c", name], **keys)
    assert metrics(results.runs, "theirs") == metrics(results.runs, name)
    assert shims.GOOGLE_HOOKS.effect in notes(results)
    assert shims.GSO_MAX_SIZE.effect in notes(results)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opt_out", "keys"),
    [
        ("TCP_CONG_EAGER_APP_LIMITED", VIDEO),
        ("GSO_LEGACY_MAX_SIZE", {"traces": "1Gbit/s", "rtt": "2ms", "duration": "2s"}),
    ],
)
def test_without_either_silent_shim_it_would_not(run, here, opt_out, keys):
    (here / "theirs.c").write_text(f"{as_google_wrote_it('bbr2')}\nstatic_assert({opt_out});\n")
    runs = run(algorithms=["theirs.c", "bbr2"], **keys).runs
    assert metrics(runs, "theirs") != metrics(runs, "bbr2")


def test_an_unknown_phase_is_empty(run, edited_copy):
    source = edited_copy("bbr2", "vague", "= reported_phase(bbr),", "= 0,")
    series = series_of(run(algorithms=source), "vague")
    assert "PROBE_BW" in set(series["mode"])
    assert series["phase"].isna().all()


@pytest.mark.parametrize(
    ("code", "callbacks", "advice"),
    [
        (
            f"{TWO_ARGUMENTS} {{ tcp_ca_event(sk, CA_EVENT_NON_DELAYED_ACK); }}",
            {"cong_control": "control"},
            "CA_EVENT_NON_DELAYED_ACK were removed in Linux 4.18, and no shim can raise them",
        ),
        ("static void acked(struct sock *s, u32 n, s32 rtt) {}", {"pkts_acked": "acked"}, "4.7"),
        ("static u32 f(struct sock *s) { return tcp_time_stamp; }", {"ssthresh": "f"}, "jiffies32"),
        ("static u32 f(struct sock *s) { return 2; }", {"tso_segs_goal": "f"}, "Linux 4.17"),
        ("static void f(struct sock *s) { skb_mstamp_get(0); }", {"init": "f"}, "tcp_mstamp"),
        ("static void f(struct sock *s) { do_gettimeofday(0); }", {"init": "f"}, "Linux 5.0"),
    ],
)
def test_where_no_shim_can_be_right_the_change_and_the_fix_come_first(run, code, callbacks, advice):
    with pytest.raises(cellbench.BadInput) as refusal:
        run(algorithms=module("old", code, **callbacks))
    ours, compilers = str(refusal.value).split("The compiler said:")
    assert advice in ours
    assert len(ours.strip().splitlines()) == 2
    assert "old.c:" in compilers
    assert "struct rate_sample *)'" not in compilers  # what a shim fixes is no longer there


def test_a_module_without_undo_cwnd_is_told_what_to_add(run):
    runs = run(algorithms=module("old", undo_cwnd=None), may_fail=True).runs
    assert "required since Linux 4.10. Add .undo_cwnd = tcp_reno_undo_cwnd" in runs["error"][0]


@pytest.fixture(scope="module")
def linux_6_1(tmp_path_factory):
    if not LINUX_6_1.exists():
        pytest.skip("Debian's linux-source-6.1 is not installed")
    folder = tmp_path_factory.mktemp("linux")
    files = ["--wildcards", "*/net/ipv4/tcp_*.[ch]", "--strip-components=3"]
    subprocess.run(["tar", "-xf", LINUX_6_1, "-C", folder, *files], check=True)
    return folder


@pytest.mark.slow
def test_each_congestion_control_of_linux_6_1_builds_and_does_as_todays(run, linux_6_1):
    registers = re.compile(
        r"module_init\(.*tcp_register_congestion_control|_control\(&.*module_init"
    )
    files = [f for f in linux_6_1.glob("*.c") if registers.search(" ".join(f.read_text().split()))]
    assert sorted(file.stem for file in files) == sorted(f"tcp_{name}" for name in OF_LINUX)
    results = run(algorithms=[*map(str, files), *OF_LINUX], repeats=3, **ROUGH)
    mbps = results.runs.groupby("algorithm")["throughput_mbps"].mean()
    for name in OF_LINUX:
        assert mbps[f"tcp_{name}"] == approx(mbps[name], rel=0.05), name
    assert "tcp_bbr is built with shims: cong_control" in notes(results)
    assert "tcp_yeah is built with shims: Vegas's functions" in notes(results)
