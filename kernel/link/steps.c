// SPDX-License-Identifier: GPL-2.0
/*
 * The congestion control of algorithms that run on the host. At each step it reports what TCP
 * saw and waits for the answer, while virtual time stands still. Between steps it holds the
 * window and the pacing rate that it was given, through loss too.
 */
#include <linux/module.h>
#include <net/tcp.h>

#include "module.h"

static char *stepped[MAX_FLOWS]; /* NAME:FD for each algorithm, with the host's socket for it */
static int stepped_count;
module_param_array(stepped, charp, &stepped_count, 0);

struct algorithm {
	struct tcp_congestion_ops ops;
	int fd;
};

struct connection {
	struct sock *sk;
	struct list_head node; /* in `busy`, unless it is idle */
	u64 number;	       /* 0 before its first step */
	bool is_stepped;
	bool awaits_ack; /* after a timeout, which leaves TCP one packet until an ACK comes */
	u32 flow, due_ms, delivered_at_step;
	u32 cwnd;
	u64 pacing_bytes_per_s;
	u64 latest_rtt_us, rtt_sum_us, rtt_count, timeouts;
};

static LIST_HEAD(busy);
static bool has_begun, is_over; /* the run */

static struct connection *connection_of(const struct sock *sk)
{
	return inet_csk_ca(sk);
}

/* The rate that Linux derives from a window. It sizes bursts by it, even without pacing. */
static u64 rate_of_window(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	u64 bytes = (u64)tp->mss_cache * max(tcp_snd_cwnd(tp), tp->packets_out);
	u64 percent = sock_net(sk)->ipv4.sysctl_tcp_pacing_ca_ratio;

	return div_u64(bytes * percent * (8 * USEC_PER_SEC / 100), tp->srtt_us ?: 1);
}

static void hold_settings(struct sock *sk)
{
	const struct connection *connection = connection_of(sk);

	if (!connection->awaits_ack)
		tcp_snd_cwnd_set(tcp_sk(sk), connection->cwnd);
	sk->sk_pacing_rate = min_t(u64, connection->pacing_bytes_per_s ?: rate_of_window(sk),
				   sk->sk_max_pacing_rate);
	if (connection->pacing_bytes_per_s)
		cmpxchg(&sk->sk_pacing_status, SK_PACING_NONE, SK_PACING_NEEDED);
	else if (sk->sk_max_pacing_rate == ULONG_MAX)
		cmpxchg(&sk->sk_pacing_status, SK_PACING_NEEDED, SK_PACING_NONE);
}

static int fd_of(const struct sock *sk)
{
	return container_of(inet_csk(sk)->icsk_ca_ops, struct algorithm, ops)->fd;
}

static void check_host(int result)
{
	if (result > 0)
		return;
	pr_err("cellbench: the algorithm on the host has ended\n");
	console_loglevel = CONSOLE_LOGLEVEL_SILENT; /* a call trace would only mislead */
	panic("stopped");
}

static void report(const struct connection *connection, u64 time_us, bool is_last)
{
	struct sock *sk = connection->sk;
	const struct tcp_sock *tp = tcp_sk(sk);
	const struct step_report seen = {
		.connection = connection->number,
		.flow = connection->flow,
		.is_last = is_last,
		.time_us = time_us,
		.cwnd = tcp_snd_cwnd(tp),
		.pacing_bytes_per_s = connection->pacing_bytes_per_s ? sk->sk_pacing_rate : 0,
		.in_flight = tcp_packets_in_flight(tp),
		.mss_bytes = tp->mss_cache,
		.tcp_state = inet_csk(sk)->icsk_ca_state,
		.is_app_limited = !!tp->app_limited,
		.srtt_us = tp->srtt_us >> 3,
		.min_rtt_us = tcp_min_rtt(tp),
		.latest_rtt_us = connection->latest_rtt_us ?: tp->srtt_us >> 3,
		.sample_packets = tp->rate_delivered,
		.sample_us = tp->rate_interval_us,
		.rtt_sum_us = connection->rtt_sum_us,
		.rtt_count = connection->rtt_count,
		.sent = tp->data_segs_out,
		.delivered = tp->delivered,
		.lost = tp->lost,
		.retransmitted = tp->total_retrans,
		.ce_marks = tp->delivered_ce,
		.timeouts = connection->timeouts,
	};
	int result;

	while ((result = host_write(fd_of(sk), &seen, sizeof(seen))) == -EINTR)
		;
	check_host(result);
}

/* Call it with interrupts off, so that reading the clock takes no virtual time. */
static u64 trace_time_us(void)
{
	return has_begun ? clock_now_ns() / NSEC_PER_USEC : 0;
}

static void step(struct connection *connection)
{
	static struct {
		struct step_action action;
		struct step_probe probes[MAX_PROBES];
	} answer;
	static u64 connection_count;
	struct sock *sk = connection->sk;
	u64 time_us;
	int result;

	guard(irqsave)();
	time_us = trace_time_us();
	connection->number = connection->number ?: ++connection_count;
	report(connection, time_us, false);
	while ((result = host_read(fd_of(sk), &answer, sizeof(answer))) == -EINTR)
		;
	check_host(result);

	connection->cwnd = answer.action.cwnd ?: connection->cwnd;
	connection->pacing_bytes_per_s = answer.action.pacing_bytes_per_s;
	connection->due_ms = time_us / USEC_PER_MSEC + answer.action.interval_ms;
	connection->delivered_at_step = tcp_sk(sk)->delivered;
	for (u32 i = 0; i < answer.action.probe_count; i++)
		probes_set(sk, answer.probes[i].name, answer.probes[i].bits, PROBE_DOUBLE);
	hold_settings(sk);
}

static void end_steps(struct connection *connection)
{
	guard(irqsave)();
	if (connection->is_stepped && connection->number)
		report(connection, trace_time_us(), true);
	connection->is_stepped = false;
	list_del_init(&connection->node);
}

static void mark_busy(struct connection *connection)
{
	guard(irqsave)();
	if (connection->is_stepped && connection->number && list_empty(&connection->node))
		list_add_tail(&connection->node, &busy);
}

/* The first step comes as the connection opens, unless the handshake gave no RTT. */
static void begin_steps_if_due(struct connection *connection)
{
	const struct tcp_sock *tp = tcp_sk(connection->sk);

	if (!connection->is_stepped || connection->number || is_over)
		return;
	if (!tp->srtt_us || tcp_min_rtt(tp) == U32_MAX)
		return;
	step(connection);
	mark_busy(connection);
}

/* Has TCP send what a larger window allows. Its pacing timer does that, whoever has the socket. */
static void send_more(struct sock *sk)
{
	struct hrtimer *timer = &tcp_sk(sk)->pacing_timer;

	if (hrtimer_is_queued(timer))
		return;
	sock_hold(sk);
	hrtimer_start(timer, ktime_get(), HRTIMER_MODE_ABS_PINNED_SOFT);
}

static bool is_idle(const struct connection *connection)
{
	return tcp_rtx_and_write_queues_empty(connection->sk) &&
	       tcp_sk(connection->sk)->delivered == connection->delivered_at_step;
}

void steps_tick(u32 now_ms, u32 end_ms)
{
	struct connection *each, *next;

	has_begun = true;
	is_over = now_ms >= end_ms;
	list_for_each_entry_safe(each, next, &busy, node) {
		u32 cwnd_before = tcp_snd_cwnd(tcp_sk(each->sk));

		if (is_over || now_ms >= flow_plans[each->flow].stop_ms) {
			end_steps(each);
		} else if (now_ms >= each->due_ms && is_idle(each)) {
			list_del_init(&each->node);
		} else if (now_ms >= each->due_ms) {
			step(each);
			if (tcp_snd_cwnd(tcp_sk(each->sk)) > cwnd_before)
				send_more(each->sk);
		}
	}
}

static void on_open(struct sock *sk)
{
	struct connection *connection = connection_of(sk);
	u32 of_server = inet_sk(sk)->inet_num - FIRST_FLOW_PORT;
	u32 of_client = ntohs(inet_sk(sk)->inet_dport) - FIRST_FLOW_PORT;
	bool is_server = of_server < flow_count, is_ours = is_server || of_client < flow_count;

	BUILD_BUG_ON(sizeof(*connection) > ICSK_CA_PRIV_SIZE);
	*connection = (struct connection){ .sk = sk, .cwnd = tcp_snd_cwnd(tcp_sk(sk)) };
	INIT_LIST_HEAD(&connection->node);
	if (is_ours)
		connection->flow = is_server ? of_server : of_client;
	/* Either end of a program's connection may be the one that sends. */
	connection->is_stepped = !is_ours || is_server != flow_plans[connection->flow].is_upward;
	begin_steps_if_due(connection);
}

static void on_ack(struct sock *sk, u32 ack, int flag, const struct rate_sample *rs)
{
	struct connection *connection = connection_of(sk);

	if (!connection->sk) /* the handshake is not over */
		return;
	if (rs->rtt_us > 0) {
		connection->latest_rtt_us = rs->rtt_us;
		connection->rtt_sum_us += rs->rtt_us;
		connection->rtt_count++;
	}
	connection->awaits_ack = false;
	begin_steps_if_due(connection);
	hold_settings(sk);
}

static void on_event(struct sock *sk, enum tcp_ca_event event)
{
	if (event == CA_EVENT_TX_START)
		mark_busy(connection_of(sk));
}

static void on_state(struct sock *sk, u8 new_state)
{
	struct connection *connection = connection_of(sk);

	if (new_state == TCP_CA_Loss) { /* at each timeout, also at repeated ones */
		connection->awaits_ack = true;
		connection->timeouts++;
	}
}

static void on_close(struct sock *sk)
{
	if (connection_of(sk)->sk)
		end_steps(connection_of(sk));
}

static u32 same_ssthresh(struct sock *sk)
{
	return tcp_sk(sk)->snd_ssthresh;
}

static u32 same_cwnd(struct sock *sk)
{
	return tcp_snd_cwnd(tcp_sk(sk));
}

int steps_init(void)
{
	for (int i = 0; i < stepped_count; i++) {
		struct algorithm *algorithm = kzalloc(sizeof(*algorithm), GFP_KERNEL | __GFP_NOFAIL);
		char *fd_text = stepped[i], *name = strsep(&fd_text, ":");
		int error;

		algorithm->ops = (struct tcp_congestion_ops){
			.owner = THIS_MODULE,
			.flags = TCP_CONG_NON_RESTRICTED,
			.init = on_open,
			.cong_control = on_ack,
			.cwnd_event = on_event,
			.set_state = on_state,
			.release = on_close,
			.ssthresh = same_ssthresh,
			.undo_cwnd = same_cwnd,
		};
		strscpy(algorithm->ops.name, name);
		error = kstrtoint(fd_text, 10, &algorithm->fd) ?:
			tcp_register_congestion_control(&algorithm->ops);
		if (error)
			return error;
	}
	return 0;
}
