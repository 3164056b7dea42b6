// SPDX-License-Identifier: GPL-2.0
/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The core that BBRv2 and all its variants share. It is BBRv2 (alpha).
 *
 * The model is two estimates and three bounds:
 *
 *	max_bw       the highest delivery rate of the last one or two probe cycles
 *	min_rtt      the lowest RTT of the last 10 seconds
 *	inflight_hi  the volume at which probing last met too much loss or ECN
 *	bw_lo,       short-term bounds, cut in each round with loss, and lifted
 *	inflight_lo  by the next probe
 *
 *	bw          = min(max_bw, bw_lo)
 *	pacing rate = pacing_gain * bw
 *	cwnd        = min(cwnd_gain * bw * min_rtt, inflight_hi, inflight_lo)
 *
 *	STARTUP -> DRAIN -> PROBE_BW: DOWN -> CRUISE -> REFILL -> UP -> DOWN ...
 *	any mode -> PROBE_RTT, after 5 seconds without a new lowest RTT
 *
 * Volumes are in packets, gains in 1/256, and rates in packets per microsecond
 * times 2^24. A variant includes this file and defines "variant" (see state.h).
 */
#include <linux/inet_diag.h>
#include <linux/module.h>
#include <linux/random.h>
#include <net/tcp.h>
#include <tcp_dctcp.h>

/* BBRv3 sets this to 3. Its one-line differences stand in the core, beside the rule they change. */
#ifndef BBR_VERSION
#define BBR_VERSION 2
#endif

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
/* SPDX-License-Identifier: GPL-2.0 */
/* A connection's state, and the places where a variant can step in. */

#define UNIT 256    /* a gain of 1 */
#define BW_SHIFT 24
#define UNSET U32_MAX

enum bbr_mode { MODE_STARTUP, MODE_DRAIN, MODE_PROBE_BW, MODE_PROBE_RTT };

enum bbr_phase {
	PHASE_UP, PHASE_DOWN, PHASE_CRUISE, PHASE_REFILL,
	/* Only BBRv2+ enters these. */
	PHASE_PRE_UP, PHASE_GUARD, PHASE_POST_UP, PHASE_DOWN_SLIGHTLY,
	PHASE_COUNT
};

/* ACKs lag a round behind sending: this is the phase that they report on. */
enum bbr_ack_phase {
	ACKS_INIT, ACKS_REFILLING, ACKS_PROBE_STARTING, ACKS_PROBE_FEEDBACK, ACKS_PROBE_STOPPING
};

struct bbr {
	bool initialised; /* TCP calls some callbacks during the handshake, before init */
	enum bbr_mode mode;
	enum bbr_phase phase;
	enum bbr_ack_phase ack_phase;
	u64 phase_start_us;
	u32 pacing_gain, cwnd_gain;

	/* A round ends when a packet sent after its mark is delivered. */
	u32 round_mark, loss_round_mark, rounds_since_probe;
	bool round_start, loss_round_start;

	u32 sample_bw; /* of the ACK in hand */
	u32 bw_old, bw_new, bw_lo, bw_latest;
	u32 inflight_hi, inflight_lo, inflight_latest;
	bool loss_in_round, ecn_in_round, loss_in_cycle, ecn_in_cycle;

	u32 min_rtt_us, min_rtt_jiffies;
	u32 probe_rtt_min_us, probe_rtt_min_jiffies;
	u32 probe_rtt_deadline_jiffies;
	bool probe_rtt_has_deadline, probe_rtt_round_done;

	u32 full_bw, flat_rounds, loss_events, ecn_rounds;
	bool full_bw_reached;

	u32 probe_wait_us;
	u32 up_rounds, up_acks, up_cnt; /* inflight_hi grows by 1 for each up_cnt packets ACKed */
	bool bw_probe_samples, prev_probe_too_high, stopped_risky_probe;

	u64 epoch_start_us;
	u32 epoch_acked;
	u16 extra_acked[2];
	u8 extra_acked_slot, extra_acked_age;

	bool ecn_eligible;
	u32 ecn_alpha, alpha_delivered, alpha_delivered_ce;
	u32 receiver_ce_state, receiver_prior_rcv_nxt;

	u32 prior_cwnd, undo_bw_lo, undo_inflight_lo, undo_inflight_hi;
	u8 prev_ca_state;
	u32 init_cwnd;
	bool idle_restart, try_fast_path, has_seen_rtt;

	u64 variant_state[]; /* zeroed at init */
};

/* Every member is optional. */
struct bbr_variant {
	size_t state_bytes;
	u32 up_extra_cwnd_gain;
	void (*set_defaults)(void);
	void (*init)(struct sock *sk);

	/* Additions, in the order in which an ACK meets them */
	void (*ack_begins)(struct sock *sk, const struct rate_sample *rs);
	void (*bw_sampled)(struct sock *sk);
	void (*drained)(struct sock *sk);
	void (*entering_phase)(struct sock *sk, enum bbr_phase phase);
	void (*model_updated)(struct sock *sk, const struct rate_sample *rs);
	u32 (*extra_cwnd)(struct sock *sk);
	void (*forget_plateau)(struct sock *sk); /* on a timeout or an undo */
	void (*tail_loss_repaired)(struct sock *sk);
	void (*describe)(struct sock *sk, struct tcp_bbr2_info *info);

	/* Replacements for the core's rule */
	void (*check_plateau)(struct sock *sk, const struct rate_sample *rs);
	bool (*ages_bw_each_cycle)(struct sock *sk);
	bool (*probe_wait_is_over)(struct sock *sk);
	/* Returns whether it settled this ACK's change of phase, if any. */
	bool (*advance_phase)(struct sock *sk, u32 in_network);
	/* Decides whether UP goes on, once the stop for a risky probe is ruled out. */
	void (*judge_up)(struct sock *sk, u32 in_network);
};

static const struct bbr_variant variant;
static u32 phase_pacing_gain[PHASE_COUNT];

#define CALL_VARIANT(hook, ...) (variant.hook ? variant.hook(__VA_ARGS__) : (void)0)

static struct bbr *bbr_of(const struct sock *sk)
{
	return inet_csk_ca(sk);
}
/* SPDX-License-Identifier: GPL-2.0 */
/* Quantities derived from the state. None is cached, so each sees every earlier change. */

/* The largest GSO packet when BBRv2 was released, and what BBRv3 uses. */
#define BURST_BYTES 65536

static u64 scale(u64 value, u32 gain)
{
	return value * gain / UNIT;
}

static u32 random_below(u32 limit)
{
	return limit ? get_random_u32_below(limit) : 0;
}

static bool in_phase(const struct bbr *bbr, enum bbr_phase phase)
{
	return bbr->mode == MODE_PROBE_BW && bbr->phase == phase;
}

/* While probing, loss is expected and leaves the lower bounds alone. */
static bool is_probing(const struct bbr *bbr)
{
	if (bbr->mode != MODE_PROBE_BW)
		return bbr->mode == MODE_STARTUP;
	return bbr->phase != PHASE_DOWN && bbr->phase != PHASE_DOWN_SLIGHTLY &&
	       bbr->phase != PHASE_CRUISE;
}

static bool phase_has_lasted(const struct sock *sk, u32 time_us)
{
	return tcp_sk(sk)->tcp_mstamp > bbr_of(sk)->phase_start_us + time_us;
}

static u32 max_bw(const struct bbr *bbr)
{
	return max(bbr->bw_old, bbr->bw_new);
}

static u32 bounded_bw(const struct bbr *bbr)
{
	return min(max_bw(bbr), bbr->bw_lo);
}

static u32 packets_in(u32 bw, u64 time_us)
{
	return bw * time_us >> BW_SHIFT;
}

/* Fits 64 bits up to 100 Gbit/s (2^27) with an RTT of a minute (2^26) and any gain (2^11). */
static u32 bdp(const struct bbr *bbr, u32 bw, u32 gain)
{
	if (bbr->min_rtt_us == UNSET)
		return bbr->init_cwnd;
	return DIV_ROUND_UP_ULL(scale((u64)bw * bbr->min_rtt_us, gain), 1 << BW_SHIFT);
}

static u32 smallest_burst(const struct sock *sk)
{
#if BBR_VERSION == 2
	return sk->sk_pacing_rate < PARAM(min_tso_rate) / 8 ? 1 : 2;
#else
	return sock_net(sk)->ipv4.sysctl_tcp_min_tso_segs;
#endif
}

/* About a millisecond of data, plus a bonus that only very short paths get. */
static u32 burst_packets(const struct sock *sk, u32 mss, u32 limit_bytes)
{
	u32 halvings = bbr_of(sk)->min_rtt_us >> PARAM(tso_rtt_shift);
	u64 bytes = sk->sk_pacing_rate >> sk->sk_pacing_shift;

	if (PARAM(tso_rtt_shift) && halvings < 32)
		bytes += BURST_BYTES >> halvings;
	bytes = min_t(u64, bytes, limit_bytes - 1 - MAX_TCP_HEADER);
	return max_t(u32, bytes / mss, smallest_burst(sk));
}

static u32 burst_goal(const struct sock *sk)
{
	return burst_packets(sk, tcp_sk(sk)->mss_cache, BURST_BYTES);
}

/* Room for a burst in each of the sender's queue, its device and the receiver's. */
static u32 with_room_for_bursts(const struct sock *sk, u32 packets)
{
	u32 bursts = 3 * burst_goal(sk);

	if (PARAM(cwnd_tso_bduget))
		packets = max3(packets, bursts, PARAM(cwnd_min_target));
	else
		packets = round_up(packets + bursts, 2);
	/* So that even a tiny window grows in UP. */
	return in_phase(bbr_of(sk), PHASE_UP) ? packets + 2 : packets;
}

static u32 inflight_for(const struct sock *sk, u32 bw, u32 gain)
{
	return with_room_for_bursts(sk, bdp(bbr_of(sk), bw, gain));
}

static u32 full_pipe(const struct sock *sk)
{
	return inflight_for(sk, max_bw(bbr_of(sk)), UNIT);
}

static u32 target_inflight(const struct sock *sk)
{
	return min(inflight_for(sk, bounded_bw(bbr_of(sk)), UNIT), tcp_snd_cwnd(tcp_sk(sk)));
}

/* What will be in the network when the next packet leaves, which pacing may put in the future. */
static u32 in_network_at_next_send(const struct sock *sk, u32 in_flight)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	const struct bbr *bbr = bbr_of(sk);
	u64 wait_ns = max(tp->tcp_wstamp_ns, tp->tcp_clock_cache) - tp->tcp_clock_cache;
	u32 delivered_by_then = packets_in(bounded_bw(bbr), wait_ns / NSEC_PER_USEC);

	if (bbr->pacing_gain > UNIT)
		in_flight += burst_goal(sk);
	return in_flight - min(in_flight, delivered_by_then);
}

static u32 cruise_cap(const struct bbr *bbr)
{
	s64 headroom = max_t(s64, 1, scale(bbr->inflight_hi, PARAM(inflight_headroom)));

	if (bbr->inflight_hi == UNSET)
		return UNSET;
	return max_t(s64, bbr->inflight_hi - headroom, PARAM(cwnd_min_target));
}

static u32 probe_rtt_cwnd(const struct bbr *bbr)
{
	if (!PARAM(probe_rtt_cwnd_gain))
		return PARAM(cwnd_min_target);
	return max(PARAM(cwnd_min_target), bdp(bbr, bounded_bw(bbr), PARAM(probe_rtt_cwnd_gain)));
}

static u32 extra_acked(const struct bbr *bbr)
{
	return max(bbr->extra_acked[0], bbr->extra_acked[1]);
}

static bool uses_ecn(const struct sock *sk)
{
	return PARAM(ecn_enable) && (BBR_VERSION == 2 || tcp_sk(sk)->ecn_flags & TCP_ECN_OK);
}

/* Did this sample meet more loss, or more marks, than a probe may cause? */
static bool is_too_high(const struct bbr *bbr, const struct rate_sample *rs)
{
	u32 marks_allowed;

	if (rs->lost > 0 && rs->tx_in_flight > 0 &&
	    rs->lost > scale(rs->tx_in_flight, PARAM(loss_thresh)))
		return true;
	if (!bbr->ecn_eligible || !PARAM(ecn_thresh) || rs->delivered <= 0 || rs->delivered_ce <= 0)
		return false;
	marks_allowed = scale(rs->delivered, PARAM(ecn_thresh));
	return BBR_VERSION == 2 ? rs->delivered_ce >= marks_allowed :
				  rs->delivered_ce > marks_allowed;
}
/* SPDX-License-Identifier: GPL-2.0 */
/* The PROBE_BW cycle, and the upper bound that its probes move. */

static void restart_round(struct sock *sk)
{
	bbr_of(sk)->round_mark = tcp_sk(sk)->delivered;
}

static void clear_signals(struct bbr *bbr)
{
	bbr->loss_in_round = bbr->ecn_in_round = false;
	bbr->loss_in_cycle = bbr->ecn_in_cycle = false;
	bbr->bw_latest = bbr->inflight_latest = 0;
}

static void clear_lower_bounds(struct bbr *bbr)
{
	bbr->bw_lo = bbr->inflight_lo = UNSET;
}

static void age_bw_filter(struct bbr *bbr)
{
	if (!bbr->bw_new)
		return;
	bbr->bw_old = bbr->bw_new;
	bbr->bw_new = 0;
}

/* Makes inflight_hi grow by about 1, 2, 4 ... packets a round. */
static void steepen(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	bbr->up_cnt = max(1U, tcp_snd_cwnd(tcp_sk(sk)) >> bbr->up_rounds);
	bbr->up_rounds = min(bbr->up_rounds + 1, 30U);
}

static void enter_phase(struct sock *sk, enum bbr_phase phase)
{
	CALL_VARIANT(entering_phase, sk, phase);
	bbr_of(sk)->phase = phase;
	bbr_of(sk)->try_fast_path = false;
}

static void enter_down(struct sock *sk, enum bbr_phase down)
{
	struct bbr *bbr = bbr_of(sk);

	clear_signals(bbr);
	bbr->up_cnt = UNSET;
	/* Random, so that flows on one link do not probe together. */
	bbr->rounds_since_probe = random_below(PARAM(bw_probe_rand_rounds));
	bbr->probe_wait_us = PARAM(bw_probe_base_us) + random_below(PARAM(bw_probe_rand_us));
	bbr->phase_start_us = tcp_sk(sk)->tcp_mstamp;
	bbr->ack_phase = ACKS_PROBE_STOPPING;
	restart_round(sk);
	enter_phase(sk, down);
}

static void enter_cruise(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	enter_phase(sk, PHASE_CRUISE);
	if (bbr->inflight_lo != UNSET)
		bbr->inflight_lo = min(bbr->inflight_lo, bbr->inflight_hi);
}

static void enter_refill(struct sock *sk, u32 up_rounds)
{
	struct bbr *bbr = bbr_of(sk);

	enter_phase(sk, PHASE_REFILL);
	clear_lower_bounds(bbr);
	if (bbr->inflight_hi != UNSET)
		bbr->inflight_hi += PARAM(refill_add_inc);
	bbr->up_rounds = up_rounds;
	bbr->up_acks = 0;
	bbr->stopped_risky_probe = false;
	bbr->ack_phase = ACKS_REFILLING;
	restart_round(sk);
}

static void enter_up(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	bbr->bw_probe_samples = true;
	bbr->ack_phase = ACKS_PROBE_STARTING;
	bbr->phase_start_us = tcp_sk(sk)->tcp_mstamp;
	restart_round(sk);
	enter_phase(sk, PHASE_UP);
	steepen(sk);
}

/* Once a probe: its later losses only repeat the news. */
static void probe_overshot(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);

	bbr->prev_probe_too_high = true;
	bbr->bw_probe_samples = false;
	if (!rs->is_app_limited)
		bbr->inflight_hi = max_t(u32, rs->tx_in_flight,
					 scale(target_inflight(sk), UNIT - PARAM(beta)));
	if (in_phase(bbr, PHASE_UP))
		enter_down(sk, PHASE_DOWN);
}

static bool is_held_by_inflight_hi(const struct sock *sk)
{
	return tcp_sk(sk)->is_cwnd_limited && tcp_snd_cwnd(tcp_sk(sk)) >= bbr_of(sk)->inflight_hi;
}

static void grow_inflight_hi(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);

	if (!is_held_by_inflight_hi(sk)) {
		if (BBR_VERSION == 2)
			bbr->up_acks = 0;
		return;
	}
	bbr->up_acks += rs->acked_sacked;
	if (bbr->up_acks >= bbr->up_cnt) {
		bbr->inflight_hi += bbr->up_acks / bbr->up_cnt;
		bbr->up_acks %= bbr->up_cnt;
		if (BBR_VERSION == 3)
			bbr->try_fast_path = false;
	}
	if (bbr->round_start)
		steepen(sk);
}

static void update_inflight_hi(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);

	if (is_too_high(bbr, rs)) {
		if (bbr->bw_probe_samples)
			probe_overshot(sk, rs);
	} else if (bbr->inflight_hi != UNSET) {
		bbr->inflight_hi = max(bbr->inflight_hi, rs->tx_in_flight);
		if (in_phase(bbr, PHASE_UP))
			grow_inflight_hi(sk, rs);
	}
}

/* Returns whether a new probe began. */
static bool advance_ack_phase(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);

	if (bbr->ack_phase == ACKS_PROBE_STARTING)
		bbr->ack_phase = ACKS_PROBE_FEEDBACK;
	if (bbr->ack_phase != ACKS_PROBE_STOPPING)
		return false;

	bbr->ack_phase = ACKS_INIT;
	bbr->bw_probe_samples = false;
	if (bbr->mode != MODE_PROBE_BW)
		return false;
	if (!rs->is_app_limited && (!variant.ages_bw_each_cycle || variant.ages_bw_each_cycle(sk)))
		age_bw_filter(bbr);
	/* A probe was stopped at the old bound, and proved harmless: go on from there. */
	if (!bbr->stopped_risky_probe || bbr->prev_probe_too_high)
		return false;
	enter_refill(sk, 0);
	return true;
}

static bool probe_wait_is_over(struct sock *sk)
{
	return phase_has_lasted(sk, bbr_of(sk)->probe_wait_us);
}

/* Probes as often as Reno would overflow this window, so as to share with it. */
static bool reno_would_probe(const struct sock *sk)
{
	u32 rounds = PARAM(bw_probe_max_rounds);

	if (PARAM(bw_probe_reno_gain))
		rounds = min_t(u64, rounds, scale(target_inflight(sk), PARAM(bw_probe_reno_gain)));
	return bbr_of(sk)->rounds_since_probe >= rounds;
}

static bool start_probe_if_due(struct sock *sk)
{
	const struct bbr *bbr = bbr_of(sk);

	if (PARAM(ecn_reprobe_gain) && bbr->ecn_eligible && bbr->ecn_in_cycle &&
	    !bbr->loss_in_cycle && inet_csk(sk)->icsk_ca_state == TCP_CA_Open) {
		u64 first_step = scale(bbr->inflight_hi, PARAM(ecn_reprobe_gain));

		enter_refill(sk, min(ilog2(first_step | 1), 30));
		return true;
	}
	if (!(variant.probe_wait_is_over ?: probe_wait_is_over)(sk) && !reno_would_probe(sk))
		return false;
	enter_refill(sk, 0);
	return true;
}

static bool down_is_done(const struct sock *sk, u32 in_network)
{
	const struct bbr *bbr = bbr_of(sk);

	if (in_network > cruise_cap(bbr))
		return false;
	return in_network <= full_pipe(sk) ||
	       (!PARAM(drain_to_target) && phase_has_lasted(sk, bbr->min_rtt_us));
}

static void end_probe(struct sock *sk)
{
	bbr_of(sk)->prev_probe_too_high = false;
	enter_down(sk, PHASE_DOWN);
}

#if BBR_VERSION == 2
static bool up_has_built_a_queue(const struct sock *sk, u32 in_network)
{
	const struct bbr *bbr = bbr_of(sk);

	return phase_has_lasted(sk, bbr->min_rtt_us) &&
	       in_network >= inflight_for(sk, max_bw(bbr), PARAM(bw_probe_pif_gain));
}
#endif

static void advance_from_up(struct sock *sk, u32 in_network)
{
	struct bbr *bbr = bbr_of(sk);

	if (bbr->prev_probe_too_high && in_network >= bbr->inflight_hi) {
		bbr->stopped_risky_probe = true;
		end_probe(sk);
	} else if (variant.judge_up) {
		variant.judge_up(sk, in_network);
#if BBR_VERSION == 2
	} else if (up_has_built_a_queue(sk, in_network)) {
		end_probe(sk);
#endif
	}
}

static void update_cycle(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);
	u32 in_network;

	if (!bbr->full_bw_reached || (bbr->round_start && advance_ack_phase(sk, rs)))
		return;
	update_inflight_hi(sk, rs);
	if (bbr->mode != MODE_PROBE_BW)
		return;

	in_network = in_network_at_next_send(sk, rs->prior_in_flight);
	if (variant.advance_phase && variant.advance_phase(sk, in_network))
		return;
	switch (bbr->phase) {
	case PHASE_DOWN:
	case PHASE_DOWN_SLIGHTLY:
		if (!start_probe_if_due(sk) && down_is_done(sk, in_network))
			enter_cruise(sk);
		break;
	case PHASE_CRUISE:
		start_probe_if_due(sk);
		break;
	case PHASE_REFILL:
		if (bbr->round_start)
			enter_up(sk);
		break;
	case PHASE_UP:
		advance_from_up(sk, in_network);
		break;
	default:
		break;
	}
}
/* SPDX-License-Identifier: GPL-2.0 */
/* What ACKs and losses teach the model: bandwidth, the lower bounds, ECN and aggregation. */

#define EPOCH_ACKED_MAX ((1U << 20) - 1)

static bool is_valid_sample(const struct rate_sample *rs)
{
	return rs->interval_us > 0 && rs->acked_sacked > 0;
}

static void startup_overshot(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	bbr->full_bw_reached = true;
	bbr->inflight_hi = full_pipe(sk);
	if (BBR_VERSION == 3)
		bbr->inflight_hi = max(bbr->inflight_hi, bbr->inflight_latest);
}

static void check_ecn_eligible(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	if (uses_ecn(sk) && (!PARAM(ecn_max_rtt_us) || bbr->min_rtt_us <= PARAM(ecn_max_rtt_us)))
		bbr->ecn_eligible = true;
}

/* Once a round. */
static void update_ecn_alpha(struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	struct bbr *bbr = bbr_of(sk);
	u32 delivered = tp->delivered - bbr->alpha_delivered;
	u32 marked_share;

	if (!PARAM(ecn_factor) || (BBR_VERSION == 2 && !delivered))
		return;
	check_ecn_eligible(sk);
	if (BBR_VERSION == 3 && (!bbr->ecn_eligible || !delivered))
		return;

	marked_share = (u64)(tp->delivered_ce - bbr->alpha_delivered_ce) * UNIT / delivered;
	bbr->ecn_alpha = min_t(u64, UNIT, scale(bbr->ecn_alpha, UNIT - PARAM(ecn_alpha_gain)) +
					  scale(marked_share, PARAM(ecn_alpha_gain)));
	bbr->alpha_delivered = tp->delivered;
	bbr->alpha_delivered_ce = tp->delivered_ce;

	if (bbr->full_bw_reached || !bbr->ecn_eligible || !PARAM(full_ecn_cnt) || !PARAM(ecn_thresh))
		return;
	bbr->ecn_rounds = marked_share >= PARAM(ecn_thresh) ? bbr->ecn_rounds + 1 : 0;
	if (bbr->ecn_rounds >= PARAM(full_ecn_cnt))
		startup_overshot(sk);
}

/* Keeps the loss round's highest rate and volume, and sees when that round ends. */
static void track_latest(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);

	bbr->loss_round_start = false;
	if (!is_valid_sample(rs))
		return;
	bbr->bw_latest = max(bbr->bw_latest, bbr->sample_bw);
	bbr->inflight_latest = max_t(u32, bbr->inflight_latest, rs->delivered);
	if (before(rs->prior_delivered, bbr->loss_round_mark))
		return;
	bbr->loss_round_mark = tcp_sk(sk)->delivered;
	bbr->loss_round_start = true;
}

static void restart_latest(struct bbr *bbr, const struct rate_sample *rs)
{
	if (!bbr->loss_round_start || (BBR_VERSION == 3 && rs->is_acking_tlp_retrans_seq))
		return;
	bbr->bw_latest = bbr->sample_bw;
	bbr->inflight_latest = rs->delivered;
}

/* A loss never cuts below what the round just delivered, so a "cut" can also raise a bound. */
static void cut_lower_bounds(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);
	u32 volume = bbr->inflight_lo == UNSET ? tcp_snd_cwnd(tcp_sk(sk)) : bbr->inflight_lo;
	u32 rate = bbr->bw_lo == UNSET ? max_bw(bbr) : bbr->bw_lo;
	u32 after_loss = UNSET, after_marks = UNSET;

	if (bbr->loss_in_round) {
		bbr->bw_lo = max_t(u32, bbr->bw_latest, scale(rate, UNIT - PARAM(beta)));
		after_loss = max_t(u32, bbr->inflight_latest, scale(volume, UNIT - PARAM(beta)));
	}
	if (bbr->ecn_in_round && bbr->ecn_eligible && PARAM(ecn_factor))
		after_marks = scale(volume, UNIT - scale(bbr->ecn_alpha, PARAM(ecn_factor)));
	if (min(after_loss, after_marks) != UNSET)
		bbr->inflight_lo = min(after_loss, after_marks);
	if (BBR_VERSION == 3)
		bbr->bw_lo = max(bbr->bw_lo, 1U);
}

static void update_bw_and_lower_bounds(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);

	if (!is_valid_sample(rs))
		return;
	if (!rs->is_app_limited || bbr->sample_bw >= max_bw(bbr))
		bbr->bw_new = max(bbr->bw_new, bbr->sample_bw);
	CALL_VARIANT(bw_sampled, sk);
	bbr->loss_in_round |= rs->losses > 0;
	if (!bbr->loss_round_start)
		return;
	if (!is_probing(bbr))
		cut_lower_bounds(sk);
	bbr->loss_in_round = bbr->ecn_in_round = false;
}

static void age_aggregation_slots(struct bbr *bbr)
{
	bool in_startup = PARAM(extra_acked_in_startup) && !bbr->full_bw_reached;

	if (++bbr->extra_acked_age < (in_startup ? 1 : PARAM(extra_acked_win_rtts)))
		return;
	bbr->extra_acked_age = 0;
	bbr->extra_acked_slot ^= 1;
	bbr->extra_acked[bbr->extra_acked_slot] = 0;
}

/* Measures how far ACKs run ahead of the estimated rate, so that cwnd can bridge their gaps. */
static void update_aggregation(struct sock *sk, const struct rate_sample *rs)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	struct bbr *bbr = bbr_of(sk);
	u32 expected, extra;
	u16 *slot;

	if (!PARAM(extra_acked_gain) || !is_valid_sample(rs) || rs->delivered < 0)
		return;
	if (bbr->round_start)
		age_aggregation_slots(bbr);

	expected = packets_in(bounded_bw(bbr),
			      tcp_stamp_us_delta(tp->delivered_mstamp, bbr->epoch_start_us));
	if (bbr->epoch_acked <= expected ||
	    bbr->epoch_acked + rs->acked_sacked >= PARAM(ack_epoch_acked_reset_thresh)) {
		bbr->epoch_start_us = tp->delivered_mstamp;
		bbr->epoch_acked = expected = 0;
	}
	bbr->epoch_acked = min(bbr->epoch_acked + rs->acked_sacked, EPOCH_ACKED_MAX);
	extra = min3(bbr->epoch_acked - expected, tcp_snd_cwnd(tp), (u32)U16_MAX);
	slot = &bbr->extra_acked[bbr->extra_acked_slot];
	*slot = max_t(u32, *slot, extra);
}

/* A loss round begins anew with its first loss. */
static void note_loss(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	if (!bbr->loss_in_round)
		bbr->loss_round_mark = tcp_sk(sk)->delivered;
	bbr->loss_in_round = bbr->loss_in_cycle = true;
}

/* The volume in flight at which loss crossed the threshold, within a lost skb of many packets. */
static u32 inflight_at_crossing(const struct rate_sample *rs, u32 packets)
{
	s64 ahead = (s64)rs->tx_in_flight - packets, lost_ahead = (s64)rs->lost - packets;
	s64 losses_left;

	if (ahead < 0 || lost_ahead < 0)
		return UNSET;
	losses_left = max_t(s64, 0, DIV_ROUND_UP(ahead * PARAM(loss_thresh), UNIT) - lost_ahead);
	return ahead + losses_left * UNIT / (UNIT - PARAM(loss_thresh));
}
/* SPDX-License-Identifier: GPL-2.0 */
/* Changes of mode: leaving STARTUP and DRAIN, and going through PROBE_RTT. */

static void check_startup_loss(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);

	if (bbr->full_bw_reached)
		return;
	if (rs->losses > 0)
		bbr->loss_events = min(bbr->loss_events + 1, 15U);
	if (!bbr->loss_round_start)
		return;
	if (PARAM(full_loss_cnt) && bbr->loss_events >= PARAM(full_loss_cnt) &&
	    inet_csk(sk)->icsk_ca_state == TCP_CA_Recovery && is_too_high(bbr, rs))
		startup_overshot(sk);
	else
		bbr->loss_events = 0;
}

static void check_plateau(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);

	if (bbr->full_bw_reached || !bbr->round_start || rs->is_app_limited)
		return;
	if (max_bw(bbr) >= scale(bbr->full_bw, PARAM(full_bw_thresh))) {
		bbr->full_bw = max_bw(bbr);
		bbr->flat_rounds = 0;
	} else if (++bbr->flat_rounds >= PARAM(full_bw_cnt)) {
		bbr->full_bw_reached = true;
	}
}

static void check_drain(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);
	struct bbr *bbr = bbr_of(sk);

	if (bbr->mode == MODE_STARTUP && bbr->full_bw_reached) {
		bbr->mode = MODE_DRAIN;
		tp->snd_ssthresh = full_pipe(sk); /* only for tools that show it */
		clear_signals(bbr);
	}
	if (bbr->mode == MODE_DRAIN &&
	    in_network_at_next_send(sk, tcp_packets_in_flight(tp)) <= full_pipe(sk)) {
		bbr->mode = MODE_PROBE_BW;
		CALL_VARIANT(drained, sk);
		enter_down(sk, PHASE_DOWN);
	}
}

/* In recovery or PROBE_RTT, cwnd may already be cut: keep the larger value. */
static void save_cwnd(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);
	u32 cwnd = tcp_snd_cwnd(tcp_sk(sk));

	if (bbr->prev_ca_state < TCP_CA_Recovery && bbr->mode != MODE_PROBE_RTT)
		bbr->prior_cwnd = cwnd;
	else
		bbr->prior_cwnd = max(bbr->prior_cwnd, cwnd);
}

static void restore_cwnd(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);

	tcp_snd_cwnd_set(tp, max(tcp_snd_cwnd(tp), bbr_of(sk)->prior_cwnd));
}

static void leave_probe_rtt_if_due(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	if (!bbr->probe_rtt_has_deadline || !after(tcp_jiffies32, bbr->probe_rtt_deadline_jiffies))
		return;
	bbr->probe_rtt_min_jiffies = tcp_jiffies32;
	restore_cwnd(sk);
	clear_lower_bounds(bbr);
	bbr->mode = bbr->full_bw_reached ? MODE_PROBE_BW : MODE_STARTUP;
	if (bbr->full_bw_reached) {
		enter_down(sk, PHASE_DOWN);
		enter_cruise(sk);
	}
}

static void enter_probe_rtt(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	bbr->mode = MODE_PROBE_RTT;
	save_cwnd(sk);
	bbr->probe_rtt_has_deadline = false;
	bbr->ack_phase = ACKS_PROBE_STOPPING;
	restart_round(sk);
}

/* Holds a small window for probe_rtt_mode_ms and one round, whichever ends later. */
static void continue_probe_rtt(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);
	struct bbr *bbr = bbr_of(sk);

	/* These slow samples say nothing about bandwidth. */
	tp->app_limited = (tp->delivered + tcp_packets_in_flight(tp)) ?: 1;
	if (bbr->probe_rtt_has_deadline) {
		bbr->probe_rtt_round_done |= bbr->round_start;
		if (bbr->probe_rtt_round_done)
			leave_probe_rtt_if_due(sk);
	} else if (tcp_packets_in_flight(tp) <= probe_rtt_cwnd(bbr)) {
		bbr->probe_rtt_deadline_jiffies =
			tcp_jiffies32 + msecs_to_jiffies(PARAM(probe_rtt_mode_ms));
		bbr->probe_rtt_has_deadline = true;
		bbr->probe_rtt_round_done = false;
		restart_round(sk);
	}
}

static bool is_lowest_rtt(const struct bbr *bbr, long rtt_us)
{
	/* In BBRv2 a tie counts, and so puts off PROBE_RTT. */
	return BBR_VERSION == 2 ? rtt_us <= bbr->probe_rtt_min_us : rtt_us < bbr->probe_rtt_min_us;
}

static void update_min_rtt(struct sock *sk, const struct rate_sample *rs)
{
	u32 window_ms = min(PARAM(probe_rtt_win_ms), PARAM(min_rtt_win_sec) * 1000);
	struct bbr *bbr = bbr_of(sk);
	bool expired = after(tcp_jiffies32, bbr->probe_rtt_min_jiffies + msecs_to_jiffies(window_ms));

	if (rs->rtt_us >= 0 && (is_lowest_rtt(bbr, rs->rtt_us) || (expired && !rs->is_ack_delayed))) {
		bbr->probe_rtt_min_us = rs->rtt_us;
		bbr->probe_rtt_min_jiffies = tcp_jiffies32;
	}
	if (bbr->probe_rtt_min_us <= bbr->min_rtt_us ||
	    after(tcp_jiffies32, bbr->min_rtt_jiffies + PARAM(min_rtt_win_sec) * HZ)) {
		bbr->min_rtt_us = bbr->probe_rtt_min_us;
		bbr->min_rtt_jiffies = bbr->probe_rtt_min_jiffies;
	}
	if (expired && PARAM(probe_rtt_mode_ms) && !bbr->idle_restart && bbr->mode != MODE_PROBE_RTT)
		enter_probe_rtt(sk);
	if (bbr->mode == MODE_PROBE_RTT)
		continue_probe_rtt(sk);
	if (rs->delivered > 0)
		bbr->idle_restart = false;
}
/* SPDX-License-Identifier: GPL-2.0 */
/* From the model to the two things that TCP obeys: the pacing rate and cwnd. */

/* Pacing 1% below the estimate lets a queue drain rather than creep up. */
#define PACED_US_PER_S 990000

static void choose_gains(struct bbr *bbr)
{
	switch (bbr->mode) {
	case MODE_STARTUP:
	case MODE_DRAIN:
		bbr->pacing_gain = bbr->mode == MODE_STARTUP ? PARAM(high_gain) : PARAM(drain_gain);
		bbr->cwnd_gain = PARAM(startup_cwnd_gain);
		break;
	case MODE_PROBE_BW:
		bbr->pacing_gain = phase_pacing_gain[bbr->phase];
		bbr->cwnd_gain = PARAM(cwnd_gain);
		if (bbr->phase == PHASE_UP)
			bbr->cwnd_gain += variant.up_extra_cwnd_gain;
		break;
	case MODE_PROBE_RTT:
		bbr->pacing_gain = bbr->cwnd_gain = UNIT;
		break;
	}
}

/* Payload only. */
static u64 bytes_per_s(const struct sock *sk, u64 bw, u32 gain, u32 us_per_s)
{
	u64 bytes_per_us = scale(bw * tcp_sk(sk)->mss_cache, gain);

	return max(1ULL, mul_u64_u32_shr(bytes_per_us, us_per_s, BW_SHIFT));
}

static unsigned long pacing_rate(const struct sock *sk, u64 bw, u32 gain)
{
	return min_t(u64, bytes_per_s(sk, bw, gain, PACED_US_PER_S), sk->sk_max_pacing_rate);
}

/* Before any rate sample: the first window, spread over a round trip. */
static void seed_pacing_rate(struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	u32 rtt_us = tp->srtt_us ? max(tp->srtt_us >> 3, 1U) : USEC_PER_MSEC;

	bbr_of(sk)->has_seen_rtt |= tp->srtt_us != 0;
	sk->sk_pacing_rate =
		pacing_rate(sk, ((u64)tcp_snd_cwnd(tp) << BW_SHIFT) / rtt_us, PARAM(high_gain));
}

static void set_pacing_rate(struct sock *sk, u32 gain)
{
	const struct bbr *bbr = bbr_of(sk);
	unsigned long rate = pacing_rate(sk, bounded_bw(bbr), gain);

	if (!bbr->has_seen_rtt && tcp_sk(sk)->srtt_us)
		seed_pacing_rate(sk);
	if (bbr->full_bw_reached || rate > sk->sk_pacing_rate)
		sk->sk_pacing_rate = rate;
}

static u32 aggregation_allowance(const struct bbr *bbr)
{
	if (!bbr->full_bw_reached && !PARAM(extra_acked_in_startup))
		return 0;
	return min_t(u64, scale(extra_acked(bbr), PARAM(extra_acked_gain)),
		     packets_in(bounded_bw(bbr), PARAM(extra_acked_max_us)));
}

static u32 grown_cwnd(struct sock *sk, u32 acked)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	struct bbr *bbr = bbr_of(sk);
	u32 cwnd = tcp_snd_cwnd(tp);
	u32 goal = with_room_for_bursts(sk, bdp(bbr, bounded_bw(bbr), bbr->cwnd_gain) +
					    aggregation_allowance(bbr));

	if (variant.extra_cwnd)
		goal += variant.extra_cwnd(sk);
	if (bbr->full_bw_reached) {
		bbr->try_fast_path = cwnd + acked >= goal;
		cwnd = min(cwnd + acked, goal);
	} else {
		bbr->try_fast_path = cwnd >= goal && cwnd >= 2 * bbr->init_cwnd;
		if (!bbr->try_fast_path)
			cwnd += acked;
	}
	if (PARAM(usage_based_cwnd))
		cwnd = min(cwnd, max(2 * tp->max_packets_out, tcp_snd_cwnd(tp)));
	return max(cwnd, PARAM(cwnd_min_target));
}

static u32 model_cap(const struct bbr *bbr)
{
	u32 cap = UNSET;

	if (bbr->mode == MODE_PROBE_RTT || in_phase(bbr, PHASE_CRUISE))
		cap = cruise_cap(bbr);
	else if (bbr->mode == MODE_PROBE_BW)
		cap = bbr->inflight_hi;
	return max(min(cap, bbr->inflight_lo), PARAM(cwnd_min_target));
}

static void set_cwnd(struct sock *sk, u32 acked)
{
	struct tcp_sock *tp = tcp_sk(sk);
	const struct bbr *bbr = bbr_of(sk);
	u32 cwnd = min(acked ? grown_cwnd(sk, acked) : tcp_snd_cwnd(tp), tp->snd_cwnd_clamp);

	if (bbr->mode == MODE_PROBE_RTT)
		cwnd = min(cwnd, probe_rtt_cwnd(bbr));
	tcp_snd_cwnd_set(tp, min(cwnd, model_cap(bbr)));
}
/* SPDX-License-Identifier: GPL-2.0 */
/* What TCP calls, and the module's registration. */

static void bbr_init(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);
	struct bbr *bbr = bbr_of(sk);

	memset(bbr, 0, ICSK_CA_PRIV_SIZE);
	bbr->initialised = true;
	bbr->round_mark = BBR_VERSION == 2 ? 0 : tp->delivered;
	bbr->loss_round_mark = tp->delivered + 1;
	bbr->bw_lo = bbr->inflight_lo = bbr->inflight_hi = bbr->up_cnt = UNSET;
	bbr->min_rtt_us = bbr->probe_rtt_min_us = tcp_min_rtt(tp);
	bbr->min_rtt_jiffies = bbr->probe_rtt_min_jiffies = tcp_jiffies32;
	bbr->epoch_start_us = tp->tcp_mstamp;
	bbr->ecn_alpha = PARAM(ecn_alpha_init);
	bbr->receiver_prior_rcv_nxt = tp->rcv_nxt;
	bbr->prior_cwnd = tp->prior_cwnd;
	bbr->init_cwnd = min(tcp_snd_cwnd(tp), 127U);
	CALL_VARIANT(init, sk);

	tp->snd_ssthresh = TCP_INFINITE_SSTHRESH;
	tp->fast_ack_mode = PARAM(fast_ack_mode);
	if (PARAM(ecn_enable) && tp->ecn_flags & TCP_ECN_OK)
		tp->ecn_flags |= TCP_ECN_ECT_PERMANENT;
	seed_pacing_rate(sk);
	cmpxchg(&sk->sk_pacing_status, SK_PACING_NONE, SK_PACING_NEEDED);
}

static void begin_ack(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);

	bbr->round_start = rs->interval_us > 0 && !before(rs->prior_delivered, bbr->round_mark);
	if (bbr->round_start) {
		restart_round(sk);
		bbr->rounds_since_probe = min(bbr->rounds_since_probe + 1, 255U);
		update_ecn_alpha(sk);
	}
	CALL_VARIANT(ack_begins, sk, rs);
	bbr->ecn_in_round |= rs->is_ece && (BBR_VERSION == 2 || bbr->ecn_eligible);
	bbr->sample_bw = rs->interval_us <= 0 ? 0 :
		DIV_ROUND_UP_ULL((u64)rs->delivered << BW_SHIFT, rs->interval_us);
}

/* An app-limited sample without congestion can teach the model nothing. */
static bool can_take_shortcut(const struct bbr *bbr, const struct rate_sample *rs)
{
	return PARAM(fast_path) && bbr->try_fast_path && rs->is_app_limited &&
	       bbr->sample_bw < max_bw(bbr) && !bbr->loss_in_round && !bbr->ecn_in_round;
}

static void learn_from_sample(struct sock *sk, const struct rate_sample *rs)
{
	if (BBR_VERSION == 2)
		track_latest(sk, rs);
	update_bw_and_lower_bounds(sk, rs);
	if (BBR_VERSION == 2)
		restart_latest(bbr_of(sk), rs);
	update_aggregation(sk, rs);
	check_startup_loss(sk, rs);
	(variant.check_plateau ?: check_plateau)(sk, rs);
}

static void bbr_on_ack(struct sock *sk, u32 ack, int flag, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);
	enum bbr_mode old_mode = bbr->mode;
	u32 old_min_rtt_us = bbr->min_rtt_us;
	bool shortcut;

	if (!bbr->initialised)
		return;
	begin_ack(sk, rs);
	if (BBR_VERSION == 3)
		track_latest(sk, rs);
	shortcut = can_take_shortcut(bbr, rs);
	if (!shortcut)
		learn_from_sample(sk, rs);
	check_drain(sk);
	update_cycle(sk, rs);
	update_min_rtt(sk, rs);

	if (!shortcut || !bbr->try_fast_path || bbr->mode != old_mode ||
	    bbr->min_rtt_us != old_min_rtt_us) {
		CALL_VARIANT(model_updated, sk, rs);
		choose_gains(bbr);
		set_pacing_rate(sk, bbr->pacing_gain);
		set_cwnd(sk, rs->acked_sacked);
	}

	if (BBR_VERSION == 3)
		restart_latest(bbr, rs);
	bbr->prev_ca_state = inet_csk(sk)->icsk_ca_state;
	bbr->loss_in_cycle |= rs->lost > 0;
	bbr->ecn_in_cycle |= rs->delivered_ce > 0;
}

static void bbr_on_skb_lost(struct sock *sk, const struct sk_buff *skb)
{
	const struct tcp_skb_cb *sent = TCP_SKB_CB(skb);
	struct rate_sample rs = {
		.tx_in_flight = sent->tx.in_flight,
		.lost = tcp_sk(sk)->lost - sent->tx.lost,
		.is_app_limited = sent->tx.is_app_limited,
	};
	const struct bbr *bbr = bbr_of(sk);

	note_loss(sk);
	/* The stamp is gone once the skb was SACKed. */
	if (!bbr->bw_probe_samples || !sent->tx.delivered_mstamp || !is_too_high(bbr, &rs))
		return;
	rs.tx_in_flight = inflight_at_crossing(&rs, tcp_skb_pcount(skb));
	probe_overshot(sk, &rs);
}

/* TCP asks this as a recovery begins, which is the moment to prepare its undo. */
static u32 bbr_ssthresh(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	save_cwnd(sk);
	bbr->undo_bw_lo = bbr->bw_lo;
	bbr->undo_inflight_lo = bbr->inflight_lo;
	bbr->undo_inflight_hi = bbr->inflight_hi;
	return tcp_sk(sk)->snd_ssthresh;
}

static u32 bbr_undo_cwnd(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	bbr->full_bw = bbr->flat_rounds = 0;
	bbr->loss_in_round = false;
	CALL_VARIANT(forget_plateau, sk);
	if (BBR_VERSION == 3)
		bbr->try_fast_path = false;
	if (!bbr->initialised || !PARAM(undo))
		return tcp_snd_cwnd(tcp_sk(sk));
	bbr->bw_lo = max(bbr->bw_lo, bbr->undo_bw_lo);
	bbr->inflight_lo = max(bbr->inflight_lo, bbr->undo_inflight_lo);
	bbr->inflight_hi = max(bbr->inflight_hi, bbr->undo_inflight_hi);
	return bbr->prior_cwnd;
}

static void bbr_set_state(struct sock *sk, u8 new_state)
{
	struct bbr *bbr = bbr_of(sk);

	if (!bbr->initialised)
		return;
	if (new_state == TCP_CA_Loss) {
		bbr->prev_ca_state = TCP_CA_Loss;
		bbr->full_bw = 0;
		CALL_VARIANT(forget_plateau, sk);
		/* TCP has just cut cwnd to 1; the coming cut must start from the window before. */
		if (!is_probing(bbr) && bbr->inflight_lo == UNSET)
			bbr->inflight_lo = max(tcp_snd_cwnd(tcp_sk(sk)), bbr->prior_cwnd);
	} else if (bbr->prev_ca_state == TCP_CA_Loss) {
		restore_cwnd(sk);
		bbr->try_fast_path = false;
	}
}

static void restart_from_idle(struct sock *sk)
{
	struct bbr *bbr = bbr_of(sk);

	bbr->idle_restart = true;
	bbr->epoch_start_us = tcp_sk(sk)->tcp_mstamp;
	bbr->epoch_acked = 0;
	if (bbr->mode == MODE_PROBE_BW)
		set_pacing_rate(sk, UNIT);
	else if (bbr->mode == MODE_PROBE_RTT)
		leave_probe_rtt_if_due(sk);
}

static void echo_ce(struct sock *sk, enum tcp_ca_event event)
{
	struct bbr *bbr = bbr_of(sk);

	if (!uses_ecn(sk) || !PARAM(precise_ece_ack))
		return;
	dctcp_ece_ack_update(sk, event, &bbr->receiver_prior_rcv_nxt, &bbr->receiver_ce_state);
	if (PARAM(fast_ack_mode) == 2 && event == CA_EVENT_ECN_IS_CE)
		tcp_enter_quickack_mode(sk, TCP_MAX_QUICKACKS);
}

static void bbr_on_event(struct sock *sk, enum tcp_ca_event event)
{
	if (!bbr_of(sk)->initialised)
		return;
	if (event == CA_EVENT_TX_START && tcp_sk(sk)->app_limited)
		restart_from_idle(sk);
	else if (event == CA_EVENT_ECN_IS_CE || event == CA_EVENT_ECN_NO_CE)
		echo_ce(sk, event);
	else if (event == CA_EVENT_TLP_RECOVERY)
		CALL_VARIANT(tail_loss_repaired, sk);
}

static u32 bbr_tso_segs(struct sock *sk, unsigned int mss)
{
	return burst_packets(sk, mss, sk->sk_gso_max_size);
}

/* Recovery can hold up to three windows in the send buffer. */
static u32 bbr_sndbuf_expand(struct sock *sk)
{
	return 3;
}

/* 1 to 3 are the other modes, 4 to 7 the four phases of BBRv2; any other phase is 0. */
static u8 reported_phase(const struct bbr *bbr)
{
	if (bbr->mode == MODE_PROBE_BW)
		return bbr->phase <= PHASE_REFILL ? 4 + bbr->phase : 0;
	return bbr->mode == MODE_PROBE_RTT ? 3 : 1 + bbr->mode;
}

static size_t bbr_get_info(struct sock *sk, u32 wanted, int *attribute, union tcp_cc_info *info)
{
	const struct bbr *bbr = bbr_of(sk);
	u64 bw = bytes_per_s(sk, bounded_bw(bbr), UNIT, USEC_PER_SEC);
	u64 bw_hi = bytes_per_s(sk, max_bw(bbr), UNIT, USEC_PER_SEC);
	u64 bw_lo = bbr->bw_lo == UNSET ? U64_MAX : bytes_per_s(sk, bbr->bw_lo, UNIT, USEC_PER_SEC);

	if (!(wanted & (BIT(INET_DIAG_BBRINFO - 1) | BIT(INET_DIAG_VEGASINFO - 1))))
		return 0;
	info->bbr2 = (struct tcp_bbr2_info){
		.bbr_bw_lsb = lower_32_bits(bw), .bbr_bw_msb = upper_32_bits(bw),
		.bbr_bw_hi_lsb = lower_32_bits(bw_hi), .bbr_bw_hi_msb = upper_32_bits(bw_hi),
		.bbr_bw_lo_lsb = lower_32_bits(bw_lo), .bbr_bw_lo_msb = upper_32_bits(bw_lo),
		.bbr_min_rtt = bbr->min_rtt_us,
		.bbr_pacing_gain = bbr->pacing_gain,
		.bbr_cwnd_gain = bbr->cwnd_gain,
		.bbr_mode = bbr->mode,
		.bbr_phase = reported_phase(bbr),
		.bbr_version = BBR_VERSION,
		.bbr_inflight_lo = bbr->inflight_lo,
		.bbr_inflight_hi = bbr->inflight_hi,
		.bbr_extra_acked = extra_acked(bbr),
	};
	CALL_VARIANT(describe, sk, &info->bbr2);
	*attribute = INET_DIAG_BBRINFO;
	return sizeof(info->bbr2);
}

static struct tcp_congestion_ops bbr_ops __read_mostly = {
	.name		 = KBUILD_MODNAME,
	.owner		 = THIS_MODULE,
	.flags		 = TCP_CONG_NON_RESTRICTED | TCP_CONG_WANTS_CE_EVENTS |
			   TCP_CONG_EAGER_APP_LIMITED | TCP_CONG_WANTS_TLP_EVENTS,
	.init		 = bbr_init,
	.cong_control	 = bbr_on_ack,
	.skb_marked_lost = bbr_on_skb_lost,
	.ssthresh	 = bbr_ssthresh,
	.undo_cwnd	 = bbr_undo_cwnd,
	.set_state	 = bbr_set_state,
	.cwnd_event	 = bbr_on_event,
	.tso_segs	 = bbr_tso_segs,
	.sndbuf_expand	 = bbr_sndbuf_expand,
	.get_info	 = bbr_get_info,
};

static int __init bbr_register(void)
{
	BUILD_BUG_ON(sizeof(struct bbr) + variant.state_bytes > ICSK_CA_PRIV_SIZE);
	CALL_VARIANT(set_defaults);
	phase_pacing_gain[PHASE_UP] = PARAM(pacing_gain_up);
	phase_pacing_gain[PHASE_DOWN] = PARAM(pacing_gain_down);
	phase_pacing_gain[PHASE_CRUISE] = PARAM(pacing_gain_cruise);
	phase_pacing_gain[PHASE_REFILL] = PARAM(pacing_gain_refill);
	return tcp_register_congestion_control(&bbr_ops);
}

static void __exit bbr_unregister(void)
{
	tcp_unregister_congestion_control(&bbr_ops);
}

module_init(bbr_register);
module_exit(bbr_unregister);
MODULE_LICENSE("GPL");

static const struct bbr_variant variant = {};

MODULE_DESCRIPTION("BBRv2 (alpha)");
