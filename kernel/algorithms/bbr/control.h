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
