/* SPDX-License-Identifier: GPL-2.0 */
/* Module parameters. They are fixed at loading, and a value out of range is refused, not clamped. */

struct bbr_parameter {
	u32 value, min, max;
	bool given;
};

static int bbr_set_parameter(const char *text, const struct kernel_param *entry)
{
	struct bbr_parameter *parameter = entry->arg;
	u32 value;

	if (kstrtou32(text, 0, &value) || value < parameter->min || value > parameter->max)
		return -ERANGE;
	parameter->value = value;
	parameter->given = true;
	return 0;
}

static int bbr_get_parameter(char *text, const struct kernel_param *entry)
{
	return sysfs_emit(text, "%u\n", ((struct bbr_parameter *)entry->arg)->value);
}

static const struct kernel_param_ops bbr_parameter_ops = {
	.set = bbr_set_parameter,
	.get = bbr_get_parameter,
};

/*
 * "needs" says when a parameter has any effect: each of its words must hold, where "a" means
 * that a is on, "!a" that it is off, and "a|b" either. The runner refuses one that would be idle.
 */
#define DEFINE_PARAM(name, initial, lowest, highest, unit, needs, role)			\
	static struct bbr_parameter bbr_param_##name = { initial, lowest, highest };	\
	module_param_cb(name, &bbr_parameter_ops, &bbr_param_##name, 0444);		\
	MODULE_PARM_DESC(name, role);							\
	MODULE_INFO(parm_range, #name ":" #lowest ":" #highest ":" unit ":" needs)

#define PARAM(name) (bbr_param_##name.value)

/* For a variant's set_defaults(). */
#define SET_DEFAULT(name, initial) \
	(PARAM(name) = bbr_param_##name.given ? PARAM(name) : (initial))

/* 739/256 is 2/ln 2, which doubles the rate each round; 88/256 is its inverse. */
DEFINE_PARAM(high_gain, 739, 0, 2047, "/256", "", "pacing gain in STARTUP");
DEFINE_PARAM(startup_cwnd_gain, 739, 0, 2047, "/256", "", "cwnd gain in STARTUP and DRAIN");
DEFINE_PARAM(drain_gain, 88, 0, 1023, "/256", "", "pacing gain in DRAIN");
DEFINE_PARAM(cwnd_gain, 512, 0, 2047, "/256", "", "cwnd gain in PROBE_BW");
DEFINE_PARAM(pacing_gain_up, 320, 0, 1023, "/256", "", "pacing gain in UP");
DEFINE_PARAM(pacing_gain_down, 192, 0, 1023, "/256", "", "pacing gain in DOWN");
DEFINE_PARAM(pacing_gain_cruise, 256, 0, 1023, "/256", "", "pacing gain in CRUISE");
DEFINE_PARAM(pacing_gain_refill, 256, 0, 1023, "/256", "", "pacing gain in REFILL");
DEFINE_PARAM(cwnd_min_target, 4, 1, 15, "packets", "", "floor of cwnd");

DEFINE_PARAM(full_bw_thresh, 320, 0, 1023, "/256", "", "growth that keeps STARTUP going");
/* The original accepts up to 7, but counts in two bits. */
DEFINE_PARAM(full_bw_cnt, 3, 1, 3, "rounds", "", "flat rounds that end STARTUP");
DEFINE_PARAM(full_loss_cnt, 8, 0, 15, "ACKs", "",
	     "ACKs with loss in a round that can end STARTUP; 0 is off");

DEFINE_PARAM(min_rtt_win_sec, 10, 0, 31, "s", "", "life of min_rtt");
DEFINE_PARAM(probe_rtt_win_ms, 5000, 0, 16383, "ms", "",
	     "spacing of PROBE_RTT; at most min_rtt_win_sec");
DEFINE_PARAM(probe_rtt_mode_ms, 200, 0, 511, "ms", "", "time held in PROBE_RTT; 0 is off");
DEFINE_PARAM(probe_rtt_cwnd_gain, 128, 0, 255, "/256", "probe_rtt_mode_ms",
	     "share of the BDP kept in PROBE_RTT");

DEFINE_PARAM(beta, 76, 0, 255, "/256", "", "cut on loss");
DEFINE_PARAM(loss_thresh, 5, 0, 255, "/256", "", "loss tolerated while probing");
DEFINE_PARAM(inflight_headroom, 38, 0, 255, "/256", "", "share of inflight_hi unused in CRUISE");
DEFINE_PARAM(undo, 1, 0, 1, "bool", "", "restore the bounds after a spurious recovery");

#if BBR_VERSION == 2
DEFINE_PARAM(bw_probe_pif_gain, 320, 0, 511, "/256", "", "share of the BDP in flight that ends UP");
#endif
#ifndef WAIT_NEEDS
#define WAIT_NEEDS "bw_probe_max_rounds"
#endif
DEFINE_PARAM(bw_probe_base_us, 2000000, 0, 67108863, "us", WAIT_NEEDS, "fixed wait between probes");
DEFINE_PARAM(bw_probe_rand_us, 1000000, 0, 67108863, "us", WAIT_NEEDS,
	     "random wait between probes");
DEFINE_PARAM(bw_probe_max_rounds, 63, 0, 255, "rounds", "", "longest wait between probes");
DEFINE_PARAM(bw_probe_rand_rounds, 2, 0, 15, "rounds", "bw_probe_max_rounds",
	     "random head start of that count");
DEFINE_PARAM(bw_probe_reno_gain, 256, 0, 511, "/256", "bw_probe_max_rounds",
	     "rounds of wait per packet of window; 0 uses only the longest");
DEFINE_PARAM(refill_add_inc, 0, 0, 3, "packets", "", "added to inflight_hi at REFILL");
DEFINE_PARAM(drain_to_target, 1, 0, 1, "bool", "", "if off, DOWN also ends after one min_rtt");

DEFINE_PARAM(extra_acked_gain, 256, 0, 2047, "/256", "",
	     "weight of the allowance for ACK aggregation; 0 is off");
DEFINE_PARAM(extra_acked_win_rtts, 5, 0, 31, "rounds", "extra_acked_max_us",
	     "life of one aggregation slot");
DEFINE_PARAM(extra_acked_in_startup, 1, 0, 1, "bool", "extra_acked_max_us",
	     "use the allowance before the pipe is full");
DEFINE_PARAM(extra_acked_max_us, 100000, 0, 4294967295, "us", "extra_acked_gain",
	     "longest allowance, at the estimated rate");
DEFINE_PARAM(ack_epoch_acked_reset_thresh, 1048576, 0, 4294967295, "packets", "extra_acked_max_us",
	     "forces a new aggregation epoch");

#if BBR_VERSION == 2
DEFINE_PARAM(min_tso_rate, 1200000, 0, 4294967295, "bit/s", "",
	     "below this rate, bursts may be one packet");
#endif
DEFINE_PARAM(tso_rtt_shift, 9, 0, 15, "log2 us", "",
	     "RTT step that halves the burst bonus; 0 is no bonus");
/* Spelt as in the original. */
DEFINE_PARAM(cwnd_tso_bduget, 1, 0, 1, "bool", "", "three bursts are a floor (1) or a pad (0)");
DEFINE_PARAM(usage_based_cwnd, 0, 0, 1, "bool", "", "grow to at most twice the window in use");
DEFINE_PARAM(fast_path, 1, 0, 1, "bool", "", "shortcut for app-limited ACKs");
DEFINE_PARAM(fast_ack_mode, 1, 0, 2, "mode", "",
	     "as a receiver: 1 ACKs even if the window shrinks, 2 ACKs quickly on CE");

DEFINE_PARAM(ecn_enable, 0, 0, 1, "bool", "", "use ECN");
DEFINE_PARAM(ecn_max_rtt_us, 5000, 0, 524287, "us", "ecn_factor",
	     "use ECN only up to this min_rtt; 0 is any");
DEFINE_PARAM(ecn_alpha_init, 256, 0, 256, "/256", "ecn_factor",
	     "first average of the marked share");
DEFINE_PARAM(ecn_alpha_gain, 16, 0, 255, "/256", "ecn_factor", "weight of a round in that average");
DEFINE_PARAM(ecn_factor, 85, 0, 255, "/256", "ecn_enable",
	     "cut per unit of that average; 0 ignores ECN");
DEFINE_PARAM(ecn_thresh, 128, 0, 255, "/256", "ecn_factor",
	     "marked share that is too high; 0 is off");
DEFINE_PARAM(full_ecn_cnt, 2, 0, 3, "rounds", "ecn_thresh",
	     "highly marked rounds that end STARTUP; 0 is off");
DEFINE_PARAM(ecn_reprobe_gain, 0, 0, 511, "/256", "ecn_factor",
	     "steepness of an early probe after marks; 0 is off");
DEFINE_PARAM(precise_ece_ack, 1, 0, 1, "bool", "ecn_enable",
	     "as a receiver, echo marks like DCTCP");
