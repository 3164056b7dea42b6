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
	if (PARAM(ecn_enable) && tp->ecn_flags & TCP_ECN_OK && !variant.ect_on_new_data_only)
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
