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

static bool down_is_done(const struct sock *sk, u32 in_network, u32 bw)
{
	const struct bbr *bbr = bbr_of(sk);

	if (in_network > cruise_cap(bbr))
		return false;
	return in_network <= inflight_for(sk, bw, UNIT) ||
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
	u32 in_network, bw;

	if (!bbr->full_bw_reached || (bbr->round_start && advance_ack_phase(sk, rs)))
		return;
	update_inflight_hi(sk, rs);
	if (bbr->mode != MODE_PROBE_BW)
		return;

	in_network = in_network_at_next_send(sk, rs->prior_in_flight);
	/* BBRv2+ may expire the estimate next. On this ACK, DOWN still drains to the old one. */
	bw = max_bw(bbr);
	if (variant.advance_phase && variant.advance_phase(sk, in_network))
		return;
	switch (bbr->phase) {
	case PHASE_DOWN:
	case PHASE_DOWN_SLIGHTLY:
		if (!start_probe_if_due(sk) && down_is_done(sk, in_network, bw))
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
