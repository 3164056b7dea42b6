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
