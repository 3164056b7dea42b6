// SPDX-License-Identifier: GPL-2.0
/*
 * BBRv2+ (Yang et al.), as its authors' code behaves. In plus mode, delay guides the cycle:
 *
 *	CRUISE -> REFILL -> PRE_UP -> GUARD -+- RTT steady -> UP <-> POST_UP -> DOWN
 *	                                     +- RTT rose ---> DOWN_SLIGHTLY
 *
 * and a rising RTT expires the bandwidth estimate. A queue that will not drain suggests
 * a loss-based rival, and sends the flow to v2 mode, which is plain BBRv2.
 */
#include <linux/win_minmax.h>

/* Only v2 mode waits by the clock. */
#define WAIT_NEEDS "bw_probe_max_rounds !bbr2plus_fast_conv_on|bbr2plus_switch_to_bbr2_thresh"

#include "bbr/core.h"
#include "bbr/plus_parameters.h"

#define REPORTS_V2_MODE 0x80

struct plus {
	bool in_plus_mode, has_drained;
	u32 round_no, filter_age;
	s32 cruise_rounds_left;
	/* All RTTs are in microseconds. A bucket is one round by default. */
	u32 bucket_rounds, bucket_min, previous_bucket_min, min_before_up;
	u32 smoothed_rtt, first_rtt;
	u32 cruise_min, previous_cruise_min, margin_rtt, streak;
	struct minmax recent_min, jitter;
};

static struct plus *plus_of(const struct sock *sk)
{
	return (struct plus *)bbr_of(sk)->variant_state;
}

static void set_defaults(void)
{
	SET_DEFAULT(loss_thresh, 51); /* 20%, as in all the paper's experiments */
	phase_pacing_gain[PHASE_PRE_UP] = PARAM(pacing_gain_pre_up);
	phase_pacing_gain[PHASE_GUARD] = PARAM(pacing_gain_guard);
	phase_pacing_gain[PHASE_POST_UP] = PARAM(pacing_gain_post_up);
	phase_pacing_gain[PHASE_DOWN_SLIGHTLY] = PARAM(pacing_gain_down_slightly);
}

static void init(struct sock *sk)
{
	struct plus *plus = plus_of(sk);

	plus->in_plus_mode = PLUS(fast_conv_on);
	plus->bucket_min = plus->previous_bucket_min = plus->min_before_up = UNSET;
	plus->smoothed_rtt = plus->first_rtt = UNSET;
	plus->cruise_min = plus->previous_cruise_min = plus->margin_rtt = UNSET;
	minmax_reset(&plus->recent_min, 0, UNSET);
}

static void ack_begins(struct sock *sk, const struct rate_sample *rs)
{
	bool cruising = in_phase(bbr_of(sk), PHASE_CRUISE);
	struct plus *plus = plus_of(sk);

	if (bbr_of(sk)->round_start) {
		plus->round_no++;
		plus->filter_age++;
		plus->cruise_rounds_left -= cruising;
	}
	if (rs->rtt_us <= 0)
		return;
	if (cruising)
		plus->cruise_min = min_t(u32, plus->cruise_min, rs->rtt_us);
	/* Looks meant the other way round, but this is the released behaviour. */
	if (plus->round_no % 1500 || rs->rtt_us < plus->margin_rtt)
		plus->margin_rtt = rs->rtt_us;
}

static void bw_sampled(struct sock *sk)
{
	if (bbr_of(sk)->sample_bw >= max_bw(bbr_of(sk)))
		plus_of(sk)->filter_age = 0;
}

static void note_recent_min(struct plus *plus)
{
	minmax_running_min(&plus->recent_min, PLUS(rc_min_rtt_win_sz), plus->round_no,
			   plus->bucket_min);
}

/* Runs after the cycle, which at a round's start therefore still sees the round just ended. */
static void update_buckets(struct sock *sk, const struct rate_sample *rs)
{
	struct plus *plus = plus_of(sk);
	u32 rtt = rs->rtt_us;
	bool closes;

	if (!plus->in_plus_mode || rs->rtt_us <= 0)
		return;
	closes = bbr_of(sk)->round_start && ++plus->bucket_rounds % PLUS(fast_conv_srtt_round) == 0;
	if (plus->first_rtt == UNSET) {
		plus->first_rtt = plus->smoothed_rtt = rtt;
		plus->bucket_min = plus->previous_bucket_min = rtt;
		note_recent_min(plus);
	} else if (closes) {
		note_recent_min(plus);
		plus->previous_bucket_min = plus->bucket_min;
		plus->bucket_min = rtt;
	} else {
		plus->bucket_min = min(plus->bucket_min, rtt);
		plus->smoothed_rtt = (7ULL * plus->smoothed_rtt + rtt) / 8;
	}
}

static bool is_within(u32 rtt, u32 reference, u32 tolerance)
{
	return rtt <= reference + min_t(u64, scale(reference, tolerance),
					PLUS(fast_conv_rtt_error_us));
}

static bool try_passed(const struct plus *plus)
{
	u32 tolerance = PLUS(fast_conv_preup_rtt_thresh);

	if (PLUS(copa_style))
		return is_within(plus->bucket_min, plus->previous_bucket_min, tolerance);
	/* The released code never renews its reference, so that stays the first RTT. */
	return is_within(plus->smoothed_rtt, plus->first_rtt, tolerance);
}

static void expire_bw_if_stale(struct sock *sk)
{
	struct plus *plus = plus_of(sk);
	u64 high_rtt = scale(minmax_get(&plus->recent_min), PLUS(fast_conv_rtt_thresh));
	bool rtt_rose = plus->bucket_min != UNSET && plus->bucket_min > high_rtt;

	if (rtt_rose || plus->filter_age >= PLUS(fast_conv_rounds_to_advance_bw_filter)) {
		age_bw_filter(bbr_of(sk));
		plus->filter_age = 0;
	}
}

static bool advance_phase(struct sock *sk, u32 in_network)
{
	const struct plus *plus = plus_of(sk);
	const struct bbr *bbr = bbr_of(sk);

	if (!plus->in_plus_mode || !bbr->round_start)
		return false;
	switch (bbr->phase) {
	case PHASE_REFILL:
		enter_phase(sk, PHASE_PRE_UP);
		return true;
	case PHASE_PRE_UP:
		enter_phase(sk, PHASE_GUARD);
		return true;
	case PHASE_GUARD:
		if (try_passed(plus))
			enter_up(sk);
		else
			enter_down(sk, PHASE_DOWN_SLIGHTLY);
		return true;
	case PHASE_POST_UP:
		if (is_within(plus->previous_bucket_min, plus->min_before_up,
			      PLUS(fast_conv_probe_again_thresh)))
			enter_up(sk);
		else
			enter_down(sk, PHASE_DOWN);
		return true;
	case PHASE_UP:
		return false;
	default:
		expire_bw_if_stale(sk);
		return false;
	}
}

static void judge_up(struct sock *sk, u32 in_network)
{
	if (!up_has_built_a_queue(sk, in_network))
		return;
	if (plus_of(sk)->in_plus_mode) {
		restart_round(sk);
		enter_phase(sk, PHASE_POST_UP);
	} else {
		end_probe(sk);
	}
}

static bool cruise_is_over(struct sock *sk)
{
	const struct plus *plus = plus_of(sk);

	return plus->in_plus_mode ? plus->cruise_rounds_left <= 0 : probe_wait_is_over(sk);
}

static bool in_v2_mode(struct sock *sk)
{
	return !plus_of(sk)->in_plus_mode;
}

static void restart_in_v2_mode(struct sock *sk)
{
	struct plus *plus = plus_of(sk);
	struct bbr *bbr = bbr_of(sk);

	plus->in_plus_mode = false;
	plus->cruise_min = UNSET;
	bbr->mode = MODE_STARTUP;
	bbr->full_bw_reached = false;
	bbr->full_bw = bbr->flat_rounds = 0;
}

static void judge_last_cruise(struct sock *sk)
{
	u32 min_rtt_us = bbr_of(sk)->min_rtt_us;
	struct plus *plus = plus_of(sk);
	u64 high_rtt = min(plus->previous_cruise_min, min_rtt_us) +
		       scale(plus->margin_rtt, PLUS(mode_switch_rtt_high_thresh));
	u64 low_rtt = min_rtt_us + scale(plus->margin_rtt, PLUS(mode_switch_rtt_low_thresh));
	bool hit = plus->in_plus_mode ? plus->cruise_min > high_rtt : plus->cruise_min <= low_rtt;
	u32 needed = plus->in_plus_mode ? PLUS(switch_to_bbr2_thresh) : PLUS(switch_to_bbr2p_thresh);

	plus->streak = hit ? plus->streak + 1 : 0;
	if (plus->streak < needed)
		return;
	plus->streak = 0;
	if (plus->in_plus_mode)
		restart_in_v2_mode(sk);
	else
		plus->in_plus_mode = true;
}

static void entering_phase(struct sock *sk, enum bbr_phase phase)
{
	struct plus *plus = plus_of(sk);

	if (phase == PHASE_DOWN || phase == PHASE_DOWN_SLIGHTLY) {
		plus->cruise_rounds_left = PLUS(fast_conv_probe_cycle_base) +
					   random_below(PLUS(fast_conv_probe_cycle_random));
	} else if (phase == PHASE_UP) {
		plus->min_before_up = plus->bucket_min;
	} else if (phase == PHASE_CRUISE) {
		if (PLUS(switch_to_bbr2_thresh) && plus->cruise_min != UNSET &&
		    plus->previous_cruise_min != UNSET)
			judge_last_cruise(sk);
		plus->previous_cruise_min = plus->cruise_min;
		plus->cruise_min = UNSET;
	}
}

static void drained(struct sock *sk)
{
	plus_of(sk)->has_drained = true;
}

/* Under jitter min_rtt understates the usual RTT, and the window that follows from it. */
static u32 jitter_compensation(struct sock *sk)
{
	const struct bbr *bbr = bbr_of(sk);
	struct plus *plus = plus_of(sk);
	u32 gain = plus->has_drained ? PLUS(rtt_comp_thresh) : PLUS(rtt_comp_startup_thresh);
	u32 jitter_us;

	if (!PLUS(rtt_comp_on))
		return 0;
	if (plus->round_no)
		minmax_running_max(&plus->jitter, PLUS(rtt_comp_jitter_win_sz), plus->round_no,
				   tcp_sk(sk)->mdev_us / 4);
	jitter_us = minmax_get(&plus->jitter);
	if (jitter_us <= scale(bbr->min_rtt_us, PLUS(rtt_comp_rtt_var_thresh)))
		return 0;
	return packets_in(max_bw(bbr), scale(jitter_us, gain));
}

/* The usual record has no place for the four new phases, or the mode. */
static void describe(struct sock *sk, struct tcp_bbr2_info *info)
{
	info->bbr_variant_detail = bbr_of(sk)->phase | (in_v2_mode(sk) ? REPORTS_V2_MODE : 0);
}

static const struct bbr_variant variant = {
	.state_bytes		= sizeof(struct plus),
	.ect_on_new_data_only	= true, /* as in the BBRv2 of 2019, which its authors copied */
	.set_defaults		= set_defaults,
	.init			= init,
	.ack_begins		= ack_begins,
	.bw_sampled		= bw_sampled,
	.drained		= drained,
	.entering_phase		= entering_phase,
	.model_updated		= update_buckets,
	.extra_cwnd		= jitter_compensation,
	.describe		= describe,
	.ages_bw_each_cycle	= in_v2_mode,
	.probe_wait_is_over	= cruise_is_over,
	.advance_phase		= advance_phase,
	.judge_up		= judge_up,
};

MODULE_DESCRIPTION("BBRv2+");
