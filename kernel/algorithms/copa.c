// SPDX-License-Identifier: GPL-2.0
/*
 * Copa, by Arun and Balakrishnan (NSDI 2018). It steers towards a rate that falls as the queue grows:
 *
 *	standing    = the lowest RTT of the last half round trip
 *	queue delay = standing - the lowest RTT of the last 10 seconds
 *	target rate = K / queue delay, where K is the paper's 1/delta
 *	rate        = cwnd / standing
 *
 * Each round trip, cwnd moves towards the target by velocity * K packets. The velocity doubles
 * while the direction holds. If the queue never nearly empties, a flow that fills buffers must be
 * competing, and K then grows and halves like that flow's window.
 */
#include <linux/module.h>
#include <linux/win_minmax.h>
#include <net/tcp.h>

#define WINDOW_SHIFT 16 /* a step is a fraction of a packet */
#define LEAST_WINDOW (2ULL << WINDOW_SHIFT)
#define MIN_RTT_LIFE_US (10 * USEC_PER_SEC)
#define STEADY_ROUNDS 3 /* in one direction, before the velocity doubles */

static unsigned int inverse_delta = 2;
module_param(inverse_delta, uint, 0444);
MODULE_PARM_DESC(inverse_delta, "K, or 1/delta: the packets that a flow aims to keep queued");

static bool switching = true;
module_param(switching, bool, 0444);
MODULE_PARM_DESC(switching, "turn to the competitive mode when the queue never empties");

struct copa {
	u64 window, window_at_round, window_before_timeout; /* 0 before init */
	struct minmax min_rtt, standing_rtt, recent_min_rtt, recent_max_rtt;
	u32 k, velocity, steady_rounds;
	u32 round_mark; /* tp->delivered when the round began */
	u32 period_start_us, period_delivered, period_lost; /* for the share of loss */
	bool is_in_slow_start, was_in_slow_start, is_rising, is_competitive, has_halved_k;
};

static bool is_below_target(u64 window, u32 k, u32 standing_us, u32 min_rtt_us)
{
	return window * (standing_us - min(standing_us, min_rtt_us)) <= ((u64)k * standing_us << WINDOW_SHIFT);
}

/* What moves the window by so many packets in a round trip. */
static u64 step_for(u64 window, u32 acked, u64 packets_per_round)
{
	return mul_u64_u64_div_u64(acked * packets_per_round, 1ULL << 2 * WINDOW_SHIFT, window);
}

static void set_cwnd_and_pacing(struct sock *sk)
{
	struct copa *copa = inet_csk_ca(sk);
	struct tcp_sock *tp = tcp_sk(sk);
	u32 rtt_us = minmax_get(&copa->standing_rtt);
	u32 cwnd = min_t(u64, copa->window >> WINDOW_SHIFT, tp->snd_cwnd_clamp);

	tcp_snd_cwnd_set(tp, cwnd);
	/* TCP's test of whether the window is in use depends on this. */
	tp->snd_ssthresh = copa->is_in_slow_start ? TCP_INFINITE_SSTHRESH : cwnd;
	if (rtt_us == U32_MAX)
		rtt_us = USEC_PER_MSEC; /* the handshake gave none; BBR assumes the same */
	sk->sk_pacing_rate = min_t(u64, div_u64(2ULL * cwnd * tp->mss_cache * USEC_PER_SEC, rtt_us ?: 1),
				   sk->sk_max_pacing_rate);
}

static void begin_loss_period(struct sock *sk)
{
	struct copa *copa = inet_csk_ca(sk);

	copa->period_start_us = tcp_sk(sk)->tcp_mstamp;
	copa->period_delivered = tcp_sk(sk)->delivered;
	copa->period_lost = tcp_sk(sk)->lost;
}

static void turn(struct copa *copa, bool is_rising)
{
	copa->is_rising = is_rising;
	copa->velocity = 1;
	copa->steady_rounds = 0;
}

static void begin_slow_start(struct sock *sk, u64 window)
{
	struct copa *copa = inet_csk_ca(sk);

	copa->window = copa->window_at_round = max(window, LEAST_WINDOW);
	copa->k = inverse_delta;
	copa->is_in_slow_start = true;
	turn(copa, true);
	begin_loss_period(sk);
}

static void copa_init(struct sock *sk)
{
	struct copa *copa = inet_csk_ca(sk);
	struct tcp_sock *tp = tcp_sk(sk);

	*copa = (struct copa){ .round_mark = tp->delivered };
	minmax_reset(&copa->min_rtt, tp->tcp_mstamp, tcp_min_rtt(tp));
	copa->standing_rtt = copa->recent_min_rtt = copa->min_rtt;
	begin_slow_start(sk, (u64)tcp_snd_cwnd(tp) << WINDOW_SHIFT);
	set_cwnd_and_pacing(sk);
	cmpxchg(&sk->sk_pacing_status, SK_PACING_NONE, SK_PACING_NEEDED);
}

static void filter_rtt(struct sock *sk, u32 rtt_us)
{
	struct copa *copa = inet_csk_ca(sk);
	u32 now_us = tcp_sk(sk)->tcp_mstamp, srtt_us = tcp_sk(sk)->srtt_us >> 3;

	minmax_running_min(&copa->min_rtt, MIN_RTT_LIFE_US, now_us, rtt_us);
	minmax_running_min(&copa->standing_rtt, srtt_us / 2, now_us, rtt_us);
	minmax_running_min(&copa->recent_min_rtt, 4 * srtt_us, now_us, rtt_us);
	minmax_running_max(&copa->recent_max_rtt, 4 * srtt_us, now_us, rtt_us);
}

/* Whether the queue was under a tenth of its peak, at some time in the last four round trips. */
static bool queue_nearly_emptied(const struct copa *copa)
{
	s64 min_rtt_us = minmax_get(&copa->min_rtt);
	s64 least_us = minmax_get(&copa->recent_min_rtt) - min_rtt_us;

	return least_us <= 0 || 10 * least_us < minmax_get(&copa->recent_max_rtt) - min_rtt_us;
}

static void update_k(struct copa *copa, bool round_begins, bool has_loss)
{
	copa->is_competitive = switching && !queue_nearly_emptied(copa);
	copa->has_halved_k &= !round_begins;
	if (!copa->is_competitive) {
		copa->k = inverse_delta;
	} else if (has_loss && !copa->has_halved_k) {
		copa->k = max(copa->k / 2, inverse_delta);
		copa->has_halved_k = true;
	} else if (round_begins) {
		copa->k++;
	}
}

static void update_velocity(struct copa *copa, bool may_grow)
{
	bool has_risen = copa->window > copa->window_at_round;

	if (has_risen != copa->is_rising || copa->is_in_slow_start)
		turn(copa, has_risen);
	else if (++copa->steady_rounds >= STEADY_ROUNDS && may_grow)
		copa->velocity *= 2;
	copa->window_at_round = copa->window;
}

static void move_window(struct copa *copa, u32 acked, bool may_grow)
{
	bool goes_up = is_below_target(copa->window, copa->k, minmax_get(&copa->standing_rtt),
				       minmax_get(&copa->min_rtt));
	u64 step;

	copa->is_in_slow_start &= goes_up;
	if (goes_up != copa->is_rising && copa->velocity > 1)
		turn(copa, goes_up);
	/* So that a round trip at most doubles the window. */
	copa->velocity = max_t(u64, min_t(u64, copa->velocity, (copa->window >> WINDOW_SHIFT) / copa->k), 1);
	step = copa->is_in_slow_start ? (u64)acked << WINDOW_SHIFT :
	       step_for(copa->window, acked, (u64)copa->velocity * copa->k);
	if (!goes_up)
		copa->window -= min(step, copa->window - LEAST_WINDOW);
	else if (may_grow)
		copa->window += step;
}

/* A policer drops and shows no delay. So over 30% of loss cuts the window by 30%. */
static void check_heavy_loss(struct sock *sk)
{
	struct copa *copa = inet_csk_ca(sk);
	const struct tcp_sock *tp = tcp_sk(sk);
	u32 period_us = (u32)tp->tcp_mstamp - copa->period_start_us;
	u64 lost = tp->lost - copa->period_lost, packets = lost + (tp->delivered - copa->period_delivered);

	if (period_us <= 2 * (tp->srtt_us >> 3) || packets <= 20)
		return;
	if (10 * lost > 3 * packets)
		copa->window = max(copa->window * 7 / 10, LEAST_WINDOW);
	begin_loss_period(sk);
}

static void copa_on_ack(struct sock *sk, u32 ack, int flag, const struct rate_sample *rs)
{
	struct copa *copa = inet_csk_ca(sk);
	bool round_begins = rs->prior_mstamp && !before(rs->prior_delivered, copa->round_mark);
	bool may_grow = tcp_is_cwnd_limited(sk);

	if (!copa->window)
		return;
	if (rs->rtt_us > 0)
		filter_rtt(sk, rs->rtt_us);
	if (round_begins) {
		copa->round_mark = tcp_sk(sk)->delivered;
		update_velocity(copa, may_grow);
	}
	update_k(copa, round_begins, rs->losses > 0);
	if (rs->acked_sacked)
		move_window(copa, rs->acked_sacked, may_grow);
	check_heavy_loss(sk);
	set_cwnd_and_pacing(sk);
#ifdef CELLBENCH
	cellbench_probe(sk, "standing_rtt_us", minmax_get(&copa->standing_rtt));
	cellbench_probe(sk, "min_rtt_us", minmax_get(&copa->min_rtt));
	cellbench_probe(sk, "velocity", copa->velocity);
	cellbench_probe(sk, "inverse_delta", copa->k);
	cellbench_probe(sk, "is_competitive", copa->is_competitive);
#endif
}

/* TCP asks this as a recovery or a first timeout begins, which is the moment to prepare its undo. */
static u32 copa_ssthresh(struct sock *sk)
{
	struct copa *copa = inet_csk_ca(sk);

	copa->window_before_timeout = 0;
	return tcp_sk(sk)->snd_ssthresh;
}

static void copa_set_state(struct sock *sk, u8 new_state)
{
	struct copa *copa = inet_csk_ca(sk);

	if (new_state != TCP_CA_Loss || !copa->window)
		return;
	if (!copa->window_before_timeout) {
		copa->window_before_timeout = copa->window;
		copa->was_in_slow_start = copa->is_in_slow_start;
	}
	begin_slow_start(sk, LEAST_WINDOW);
}

static u32 copa_undo_cwnd(struct sock *sk)
{
	struct copa *copa = inet_csk_ca(sk);

	if (copa->window_before_timeout) {
		copa->window = copa->window_at_round = copa->window_before_timeout;
		copa->is_in_slow_start = copa->was_in_slow_start;
		copa->window_before_timeout = 0;
	}
	return copa->window ? copa->window >> WINDOW_SHIFT : tcp_snd_cwnd(tcp_sk(sk));
}

static struct tcp_congestion_ops copa_ops __read_mostly = {
	.name		= KBUILD_MODNAME,
	.owner		= THIS_MODULE,
	.flags		= TCP_CONG_NON_RESTRICTED,
	.init		= copa_init,
	.cong_control	= copa_on_ack,
	.ssthresh	= copa_ssthresh,
	.set_state	= copa_set_state,
	.undo_cwnd	= copa_undo_cwnd,
};

static int __init copa_register(void)
{
	BUILD_BUG_ON(sizeof(struct copa) > ICSK_CA_PRIV_SIZE);
	return inverse_delta ? tcp_register_congestion_control(&copa_ops) : -ERANGE;
}

static void __exit copa_unregister(void)
{
	tcp_unregister_congestion_control(&copa_ops);
}

module_init(copa_register);
module_exit(copa_unregister);
MODULE_DESCRIPTION("Copa");
MODULE_LICENSE("GPL");
