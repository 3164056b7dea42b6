// SPDX-License-Identifier: GPL-2.0
/*
 * BBRv3: gentler gains, and a plateau detector that ends UP as well as STARTUP.
 * Its smaller differences are the tests of BBR_VERSION in the core.
 */
#define BBR_VERSION 3
#include "bbr/core.h"

struct v3 {
	bool full_bw_now; /* has the present climb flattened out? */
};

static struct v3 *v3_of(const struct sock *sk)
{
	return (struct v3 *)bbr_of(sk)->variant_state;
}

static void set_defaults(void)
{
	SET_DEFAULT(high_gain, 710);
	SET_DEFAULT(startup_cwnd_gain, 512);
	SET_DEFAULT(pacing_gain_down, 232);
	SET_DEFAULT(full_loss_cnt, 6);
	SET_DEFAULT(ecn_reprobe_gain, 128);
}

static void forget_plateau(struct sock *sk)
{
	bbr_of(sk)->full_bw = bbr_of(sk)->flat_rounds = 0;
	v3_of(sk)->full_bw_now = false;
}

static void climb_from_this_sample(struct sock *sk)
{
	forget_plateau(sk);
	bbr_of(sk)->full_bw = bbr_of(sk)->sample_bw;
}

static void check_plateau_of_samples(struct sock *sk, const struct rate_sample *rs)
{
	struct bbr *bbr = bbr_of(sk);

	if (v3_of(sk)->full_bw_now || rs->is_app_limited)
		return;
	if (bbr->sample_bw >= scale(bbr->full_bw, PARAM(full_bw_thresh)))
		climb_from_this_sample(sk);
	else if (bbr->round_start && ++bbr->flat_rounds >= PARAM(full_bw_cnt))
		v3_of(sk)->full_bw_now = bbr->full_bw_reached = true;
}

static void entering_phase(struct sock *sk, enum bbr_phase phase)
{
	if (phase == PHASE_UP)
		climb_from_this_sample(sk);
}

static void judge_up(struct sock *sk, u32 in_network)
{
	/* A rate held flat by our own bound is no plateau of the path. */
	if (is_held_by_inflight_hi(sk))
		climb_from_this_sample(sk);
	else if (v3_of(sk)->full_bw_now)
		end_probe(sk);
}

/* No skb is marked lost when a tail loss probe repairs the hole. */
static void tail_loss_repaired(struct sock *sk)
{
	const struct bbr *bbr = bbr_of(sk);
	struct rate_sample rs = {
		.lost = 1,
		.tx_in_flight = bbr->inflight_latest + 1,
		.is_app_limited = tcp_sk(sk)->tlp_orig_data_app_limited,
	};

	note_loss(sk);
	if (bbr->bw_probe_samples && is_too_high(bbr, &rs))
		probe_overshot(sk, &rs);
}

static const struct bbr_variant variant = {
	.state_bytes		= sizeof(struct v3),
	.up_extra_cwnd_gain	= UNIT / 4,
	.set_defaults		= set_defaults,
	.entering_phase		= entering_phase,
	.forget_plateau		= forget_plateau,
	.tail_loss_repaired	= tail_loss_repaired,
	.check_plateau		= check_plateau_of_samples,
	.judge_up		= judge_up,
};

MODULE_DESCRIPTION("BBRv3");
