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
