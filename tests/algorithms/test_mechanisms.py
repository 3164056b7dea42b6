"""Each mechanism of the BBR family, pinned by a scenario. Each scenario is run twice: on the
algorithm, where it must hold, and on a copy with that mechanism switched off, where it must not.

Unless a scenario says otherwise, the link carries one packet a millisecond and the base RTT is
40 ms. The two links add 1 to 2 ms, so a round takes about 42 ms and the BDP is about 42 packets.
"""

import math
from itertools import pairwise

import numpy as np
import pytest
import tomli_w
from pytest import approx

from cellbench.experiment.keys import KEYS

PACKETS_PER_MS_PER_MBPS = 1000 / 8 / 1448
SCENARIOS = []


def pins(algorithm, **switches):
    """Each switch is a piece of the source, and what to put there to turn the mechanism off."""

    def register(scenario):
        SCENARIOS.append((scenario, algorithm, switches))
        return scenario

    return register


def stays(series):
    """A row for each stay in a phase or mode, but the last: its first sample, and its length."""
    state = series["phase"].astype(object).fillna(series["mode"].astype(object)).dropna()
    firsts = series.loc[state[state != state.shift()].index].assign(state=state).reset_index()
    return firsts.assign(length_ms=1000 * firsts["time_s"].diff().shift(-1)).iloc[:-1]


def bdp(sample, bw="bw_mbps"):
    return sample[bw] * PACKETS_PER_MS_PER_MBPS * sample["min_rtt_ms"]


def ratios(values):
    finite = values[np.isfinite(values)]
    return [b / a for a, b in pairwise(finite[finite != finite.shift()])]


@pins("bbr2", plateau=("} else if (++bbr->flat_rounds >= PARAM(full_bw_cnt)) {", "} else if (0) {"))
def startup_ends_on_a_plateau(observe):
    """Once the estimate is within 1/1.25 of the link's 11.58 Mbit/s, the next round is the last
    that can count as growth, and three flat ones follow. With cwnd near 2.89 BDP plus the
    allowance, a round takes 42 to 150 ms. This exit sets no upper bound.
    """
    series = observe(duration="2s")
    assert stays(series)["state"].tolist()[:2] == ["STARTUP", "DRAIN"]
    drain = stays(series).iloc[1]
    nearly_full_s = series[series["max_bw_mbps"] > 11.58 / 1.25].index[0]
    assert 3 * 0.042 <= drain.time_s - nearly_full_s <= 4 * 0.150
    assert (series["pacing_gain"][0.15], drain.pacing_gain) == (739 / 256, 88 / 256)
    assert drain.inflight_hi == math.inf


@pins(
    "bbr2", loss_exit=("if (PARAM(full_loss_cnt) && bbr->loss_events", "if (0 && bbr->loss_events")
)
def startup_ends_on_loss(observe):
    """STARTUP puts 2.89 BDP into a path that holds 1.1, so far more than 2% is lost, on far more
    than 8 ACKs. That sets inflight_hi to the estimated BDP.
    """
    after_startup = stays(observe(traces="48Mbit/s", buffer="17p", duration="2s")).iloc[1]
    assert after_startup["inflight_hi"] == approx(bdp(after_startup, "max_bw_mbps"), abs=2)


@pins(
    "bbr2",
    wait=("return phase_has_lasted(sk, bbr_of(sk)->probe_wait_us);", "return false;"),
    refill=("if (bbr->round_start)\n\t\t\tenter_up(sk);", "enter_up(sk);"),
    up_exit=(
        "} else if (up_has_built_a_queue(sk, in_network)) {",
        "} else if (!up_has_built_a_queue(sk, 0) && 0) {",
    ),
)
def probes_cycle_every_2_to_3_s(observe):
    """At 100 ms, Reno's 63 rounds would be 6.4 s, so the wait of 2 s plus up to 1 s decides.
    REFILL lasts a round. UP adds a quarter of a BDP a round, and ends at 1.25 BDP + 2.
    """
    cycle = stays(observe(rtt="100ms", duration="30s", probe_rtt_mode_ms=0)).iloc[2:]
    order = ["DOWN", "CRUISE", "REFILL", "UP"]
    cycle = cycle[cycle["state"].eq("UP").cummax()].iloc[1:]
    assert cycle["state"].tolist()[:24] == order * 6
    assert cycle["pacing_gain"].tolist()[:4] == [0.75, 1, 1, 1.25]
    waits_s = cycle["time_s"].iloc[2:24:4].to_numpy() - cycle["time_s"].iloc[0:24:4].to_numpy()
    assert 2 <= waits_s.min() < waits_s.max() - 0.2 <= 2.81
    assert cycle[cycle["state"] == "REFILL"]["length_ms"].between(100, 110).all()
    assert cycle[cycle["state"] == "UP"]["length_ms"].between(100, 200).all()


@pins("bbr2", reno=("return bbr_of(sk)->rounds_since_probe >= rounds;", "return rounds == UNSET;"))
def probes_come_as_often_as_renos(observe):
    """At 20 ms the BDP, rounded up, is 23 packets. So a probe comes after 22 or 23 rounds, each of
    22 ms and up to 2 more for a pair of packets.
    """
    cycle = stays(observe(rtt="20ms", duration="10s", probe_rtt_mode_ms=0)).iloc[3:]
    downs_s = cycle[cycle["state"] == "DOWN"]["time_s"].to_numpy()
    refills_s = cycle[(cycle["state"] == "REFILL") & (cycle["time_s"] > downs_s[0])]["time_s"]
    waits_s = refills_s.to_numpy() - downs_s[: len(refills_s)]
    assert 22 * 0.022 <= waits_s.min() <= waits_s.max() <= 23 * 0.0242


@pins(
    "bbr2",
    entry=("if (expired && PARAM(probe_rtt_mode_ms)", "if (0 && PARAM(probe_rtt_mode_ms)"),
    small_window=("cwnd = min(cwnd, probe_rtt_cwnd(bbr));", "(void)0;"),
)
def probe_rtt_halves_the_window_every_5_s(observe, trace_file):
    """The delay rises every half second, so a new lowest RTT can come only just after PROBE_RTT,
    and the next begins 5 s later. It holds half a BDP for 200 ms, once it has drained to that.
    """
    rising = {500 * step: 20 + step for step in range(1, 40)}
    series = observe(traces=trace_file(down={"delay_ms": rising}), duration="18s")
    visits = stays(series).query("state == 'PROBE_RTT'")
    assert len(visits) == 3
    assert visits["length_ms"].between(200, 300).all()
    gaps_s = visits["time_s"].diff() - visits["length_ms"].shift() / 1000
    assert gaps_s.dropna().between(5, 5.5).all()
    assert visits["cwnd"].tolist() == approx((bdp(visits) / 2).tolist(), abs=1)


@pins(
    "bbr2",
    rate_cut=("scale(rate, UNIT - PARAM(beta))", "rate"),
    volume_cut=("scale(volume, UNIT - PARAM(beta))", "volume"),
)
def loss_cuts_the_lower_bounds_by_30_percent_a_round(observe):
    """In CRUISE the link falls from 48 to 6 Mbit/s. Each lossy round multiplies both bounds by
    180/256, until they meet what is delivered: 48 x 0.703^6 is 5.8.
    """
    series = observe(traces="48Mbit/s:600ms 6Mbit/s:9s", buffer="20p", duration="1500ms")[0.6:]
    assert ratios(series["bw_lo_mbps"])[1:4] == approx([180 / 256] * 3, rel=0.001)
    assert ratios(series["inflight_lo"])[1:4] == approx([180 / 256] * 3, rel=0.03)
    assert series["bw_lo_mbps"].min() == approx(6 * 1448 / 1500, rel=0.15)


@pins(
    "bbr2",
    upper_cut=("if (!rs->is_app_limited)\n\t\tbbr->inflight_hi", "if (0)\n\t\tbbr->inflight_hi"),
    headroom=("bbr->inflight_hi - headroom", "bbr->inflight_hi - 0 * headroom"),
)
def loss_while_probing_sets_the_upper_bound(observe, trace_file):
    """STARTUP is clean, and then 10% is lost. With under 52 in flight one loss is too many, so the
    next probe stops at what was in flight: 0.7 to 1.25 BDP. CRUISE then leaves 38/256 unused.
    """
    series = observe(traces=trace_file(down={"loss_pct": {2000: 0, 9000: 10}}), duration="4s")
    bounded = series[np.isfinite(series["inflight_hi"])]
    assert len(bounded) > 0
    assert 0.7 * 42 <= bounded["inflight_hi"].iloc[0] <= 1.25 * 42
    cruising = bounded[bounded["phase"] == "CRUISE"]
    cap = cruising["inflight_hi"] - (cruising["inflight_hi"] * 38 // 256).clip(lower=1)
    assert (cruising["cwnd"] - cap).max() == 0


@pins(
    "bbr2",
    timeout=("if (!is_probing(bbr) && bbr->inflight_lo == UNSET)", "if (0)"),
    undo=("if (!bbr->initialised || !PARAM(undo))", "if (1)"),
)
def a_spurious_timeout_is_undone(observe):
    """In CRUISE the link pauses for 600 ms; a tail probe, then the timer, fire within 450. cwnd
    falls to 1, and inflight_lo keeps the old window. The late ACKs show that nothing was lost,
    and lift it again.
    """
    series = observe(traces="12Mbit/s:1200ms 0Mbit/s:600ms 12Mbit/s:9s", duration="2s")
    before, during, after = series.loc[1.2], series.loc[1.79], series.loc[1.95]
    assert (before["phase"], before["inflight_lo"]) == ("CRUISE", math.inf)
    assert (during["tcp_state"], during["cwnd"]) == ("loss", 1)
    assert during["inflight_lo"] == approx(before["cwnd"], abs=1)
    assert (after["tcp_state"], after["inflight_lo"]) == ("open", math.inf)
    assert after["cwnd"] >= before["cwnd"] - 1


@pins(
    "bbr2",
    startup_exit=("if (bbr->ecn_rounds >= PARAM(full_ecn_cnt))", "if (0)"),
    cut=("if (bbr->ecn_in_round && bbr->ecn_eligible", "if (0 && bbr->ecn_eligible"),
    eligibility=("(!PARAM(ecn_max_rtt_us) || bbr->min_rtt_us <= PARAM(ecn_max_rtt_us))", "1"),
)
def ecn_ends_startup_and_cuts_the_volume(observe):
    """Nothing is dropped. Two rounds with half their packets marked end STARTUP at one BDP. When
    the link slows, a marked round cuts inflight_lo by alpha x 85/256, at most a third, and leaves
    bw_lo alone. By default, a path of over 5 ms uses no ECN.
    """
    keys = {"traces": "48Mbit/s:1500ms 12Mbit/s:9s", "ce_threshold": "3ms", "duration": "2500ms"}
    series = observe(**keys, ecn_enable=1, ecn_max_rtt_us=0)
    assert series["retransmissions"].sum() == 0
    after_startup = stays(series).iloc[1]
    assert after_startup["inflight_hi"] == approx(bdp(after_startup, "max_bw_mbps"), abs=2)
    cuts = ratios(series["inflight_lo"][1.5:])
    assert len(cuts) >= 3
    assert all(171 / 256 - 0.02 <= cut < 1 for cut in cuts[:3])
    assert series["bw_lo_mbps"].min() == math.inf
    assert observe(**keys, ecn_enable=1)[["inflight_hi", "inflight_lo"]].min(axis=None) == math.inf


@pins("adaptive", rule=("bbr->inflight_hi = bbr->inflight_latest;", "(void)0;"))
def adaptive_starts_each_probe_from_the_last_round(observe):
    """Without loss BBRv2 never sets inflight_hi. Adaptive sets it at each REFILL to what the last
    round delivered: the BDP of 42, or in later cruises the 85% of its bound that it may use.
    """
    cycle = stays(observe(duration="12s"))
    refills = cycle[cycle["state"] == "REFILL"]
    assert cycle["inflight_hi"][refills.index[0] - 1] == math.inf
    assert refills["inflight_hi"].tolist() == approx([42] * len(refills), abs=3)
    assert (cycle["inflight_hi"][refills.index[1:] - 1] > 45).all()


@pins(
    "adaptive-ratchet",
    first_bound=("bbr->inflight_hi == UNSET || bbr->inflight_latest >", "bbr->inflight_latest >"),
    never_lower=("bbr->inflight_latest > bbr->inflight_hi)", "1)"),
)
def the_ratchet_never_lowers_the_bound(observe):
    """The first REFILL sets inflight_hi to the BDP of 42, as in adaptive, and UP raises it. At 4 s
    the link halves, so a round delivers far less than the bound, which stays where it was.
    """
    series = observe(traces="12Mbit/s:4s 6Mbit/s:60s", duration="16s")
    refills = stays(series).query("state == 'REFILL'")
    assert refills["inflight_hi"].iloc[0] == approx(42, abs=3)
    assert (refills["time_s"] > 8).sum() >= 3
    assert series["inflight_hi"][refills["time_s"].iloc[0] :].is_monotonic_increasing


@pins(
    "bbr2plus",
    always_passes=("if (try_passed(plus))", "if (try_passed(plus) || 1)"),
    never_passes=("if (try_passed(plus))", "if (try_passed(plus) && 0)"),
)
def probe_try_goes_up_only_where_the_rtt_holds(observe):
    """A round at 281/256 on a full link queues a tenth of a BDP: 4 ms, where 2% of 42 ms is
    allowed. So tries fail until the link doubles at 3 s, and then the next one passes.
    """
    cycle = stays(observe(traces="12Mbit/s:3s 24Mbit/s:9s", duration="4500ms"))
    steady = cycle[cycle["state"].eq("REFILL").cummax() & (cycle["time_s"] < 2.9)]
    order = ["REFILL", "PRE_UP", "GUARD", "DOWN_SLIGHTLY", "CRUISE"]
    assert steady["state"].tolist()[:15] == order * 3
    assert (256 * steady["pacing_gain"]).tolist()[:5] == [256, 281, 256, 230, 256]
    assert steady[steady["state"] == "CRUISE"]["length_ms"].between(7 * 41, 11 * 44).all()
    assert "GUARD UP POST_UP" in " ".join(cycle[cycle["time_s"] > 2.9]["state"])


@pins(
    "bbr2plus",
    expiry=("if (rtt_rose || plus->filter_age", "if ((rtt_rose && 0) || plus->filter_age"),
)
def a_rising_rtt_expires_the_bandwidth_estimate(observe):
    """The link halves, so the RTT rises by far more than 9.8% a round, to four times its base.
    Two such rounds empty the filter; with a try in the way, up to six rounds of 170 ms. Age
    alone would take 25 rounds, twice.
    """
    series = observe(traces="24Mbit/s:3s 12Mbit/s:9s", duration="4200ms")
    assert series["max_bw_mbps"][3.0] == approx(23.2, rel=0.03)
    assert series["max_bw_mbps"][4.2] == approx(11, abs=0.7)  # 0.9 to 1 of the link's 11.6


@pins(
    "bbr2plus",
    to_v2=("\t\trestart_in_v2_mode(sk);", "\t\t(void)restart_in_v2_mode;"),
    to_plus=("plus->in_plus_mode = true;", "(void)0;"),
)
def a_standing_delay_switches_the_mode_and_back(observe, trace_file):
    """From 2 to 4.5 s the RTT is 52 ms, over 9.8% above min_rtt. Two such cruises, of 11 to 16
    rounds with their try, restart the flow in v2 mode. Back at 42 ms, it takes four cruises of
    BBRv2, each up to 43 rounds, to return. A failed try slows to 192/256 here, since 230/256 of
    that RTT would never drain to the old BDP.
    """
    delay = {"delay_ms": {2000: 20, 4500: 30, 60_000: 20}}
    trace = trace_file(down=delay, up={"delay_ms": {1: 20}})
    series = observe(traces=trace, duration="20s", pacing_gain_down_slightly=192)
    in_v2_mode = series[series["fell_back_to_v2"]]
    assert len(in_v2_mode) > 0
    assert 2 + 2 * 11 * 0.052 < in_v2_mode.index[0] < 2 + 3 * 16 * 0.052
    assert in_v2_mode["mode"].iloc[0] == "STARTUP"
    assert "PRE_UP" not in in_v2_mode["phase"].tolist()
    assert in_v2_mode.index[-1] < 4.5 + 5 * 2
    assert 4 <= stays(series[4.5 : in_v2_mode.index[-1] + 0.1])["state"].eq("CRUISE").sum() <= 5


@pins("bbr2plus", compensation=("if (!PLUS(rtt_comp_on))", "if (1)"))
def jitter_widens_the_window(observe, trace_file):
    """The downlink's delay swings between 5 and 65 ms, a deviation far above 0.4 of min_rtt. So
    cwnd may pass 2 BDP plus the allowance by twice the jitter: at least 0.8 BDP more. On a
    steady path it may not.
    """

    def excess_bdp(delay_ms):
        trace = trace_file(down={"delay_ms": delay_ms}, up={"delay_ms": {1: 5}})
        cruising = observe(traces=trace, duration="6s").query("phase == 'CRUISE'")
        return ((cruising["cwnd"] - cruising["extra_acked"]) / bdp(cruising) - 2).quantile(0.9)

    assert excess_bdp({100: 5, 200: 65}) > 0.8
    assert excess_bdp({1: 35}) < 0.1


@pins(
    "bbr3",
    no_exit=("else if (v3_of(sk)->full_bw_now)", "else if (0)"),
    no_growth=(
        "if (bbr->sample_bw >= scale(bbr->full_bw, PARAM(full_bw_thresh)))",
        "if (!bbr->full_bw_reached && "
        "bbr->sample_bw >= scale(bbr->full_bw, PARAM(full_bw_thresh)))",
    ),
)
def bbr3_leaves_up_on_a_plateau(observe):
    """On a steady link UP lasts three flat rounds, of 42 to 2.25 x 42 ms. When the link has grown
    fourfold, one UP climbs all the way: 1.25^7 is 4.8.
    """
    series = observe(traces="12Mbit/s:4s 48Mbit/s:9s", duration="9s", probe_rtt_mode_ms=0)
    ups = stays(series).query("state == 'UP'")
    steady, climb = ups[ups["time_s"] < 3.7], ups[ups["time_s"] > 4]
    assert len(steady) > 0 < len(climb)
    assert steady["length_ms"].between(3 * 42, 3 * 95).all()
    assert (steady["cwnd_gain"] == 2.25).all()
    end_s = climb["time_s"].iloc[0] + climb["length_ms"].iloc[0] / 1000
    assert series["max_bw_mbps"][:end_s].iloc[-1] == approx(46.3, rel=0.03)


@pytest.fixture
def play(one_run, trace_file):
    def play(scenario, algorithm):
        def observe(**settings):
            keys = {key: settings.pop(key) for key in KEYS if key in settings}
            if settings:
                keys["toml"] = tomli_w.dumps(
                    {"variant": {"tuned": {"base": algorithm, **settings}}}
                )
            return one_run(algorithms="tuned" if settings else algorithm, interval="1ms", **keys)[1]

        scenario(*[observe, trace_file][: scenario.__code__.co_argcount])

    return play


@pytest.mark.parametrize(
    ("scenario", "algorithm"),
    [pytest.param(*entry[:2], id=entry[0].__name__) for entry in SCENARIOS],
)
def test_the_mechanism_works(play, scenario, algorithm):
    play(scenario, algorithm)


@pytest.mark.parametrize(
    ("scenario", "algorithm", "switch"),
    [
        pytest.param(scenario, algorithm, switch, id=f"{scenario.__name__}-{name}")
        for scenario, algorithm, switches in SCENARIOS
        for name, switch in switches.items()
    ],
)
@pytest.mark.slow
def test_the_scenario_fails_without_it(play, edited_copy, scenario, algorithm, switch):
    source = edited_copy(algorithm, "tuned", *switch)
    with pytest.raises(AssertionError) as failure:
        play(scenario, source)
    assert failure.traceback[-1].name == scenario.__name__  # not a run that failed
