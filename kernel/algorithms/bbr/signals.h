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
