// SPDX-License-Identifier: GPL-2.0
/* Reads the flows' sockets: at each interval for the samples, and at set moments for the totals. */
#include <linux/inet_diag.h>
#include <net/tcp.h>

#include "module.h"

/* A flow of transfers has a connection for each. The earlier ones stay, to be counted. */
struct watched {
	struct sock *sk;
	struct watched *earlier;
};

struct flow {
	struct watched *sender, *receiver;
	u64 received_earlier_bytes;
	u32 retransmitted_earlier, receiver_limited_earlier_ms;
	u64 srtt_sum_us;
	u32 srtt_count;
	u16 timeouts_earlier;
};

struct flow_plan flow_plans[MAX_FLOWS];
u32 flow_count;
static struct flow flows[MAX_FLOWS];
static u32 end_ms, interval_ms, warm_up_ms, next_checkpoint_ms;
static struct host_file *checkpoints, *samples, *totals;
static struct net *program_net; /* of its server; NULL without a program */

void flows_init(void)
{
	struct host_file *plans = host_file_open("flows", "plans");

	host_file_read(plans, &flow_count, sizeof(flow_count));
	for (u32 i = 0; i < flow_count; i++)
		host_file_read(plans, &flow_plans[i], sizeof(flow_plans[i]));
	checkpoints = host_file_open("flows", "checkpoints");
	host_file_read(checkpoints, &next_checkpoint_ms, sizeof(next_checkpoint_ms));
	samples = host_file_create("flows", "samples");
	totals = host_file_create("flows", "totals");
}

void flows_start(const struct start *start)
{
	end_ms = start->duration_ms;
	interval_ms = start->sample_interval_ms;
	warm_up_ms = start->warm_up_ms;
}

static u32 time_spent_ms(const struct tcp_sock *tp, enum tcp_chrono state)
{
	u32 ticks = tp->chrono_stat[state - 1];

	if (tp->chrono_type == state)
		ticks += tcp_jiffies32 - tp->chrono_start;
	return jiffies_to_msecs(ticks);
}

/* Adds a socket to a flow. The server's first is its listener, which has counted nothing. */
int flows_watch(u32 index, int fd, bool is_sender)
{
	struct watched **end, *watched;
	struct socket *socket;
	struct flow *flow;
	int error;

	if (index >= flow_count)
		return -EINVAL;
	socket = sockfd_lookup(fd, &error); /* the reference is kept for good */
	if (!socket)
		return error;
	watched = kmalloc(sizeof(*watched), GFP_KERNEL | __GFP_NOFAIL);
	flow = &flows[index];
	end = is_sender ? &flow->sender : &flow->receiver;
	if (*end && is_sender) {
		flow->retransmitted_earlier += tcp_sk((*end)->sk)->total_retrans;
		flow->timeouts_earlier += tcp_sk((*end)->sk)->total_rto;
		flow->receiver_limited_earlier_ms +=
			time_spent_ms(tcp_sk((*end)->sk), TCP_CHRONO_RWND_LIMITED);
	} else if (*end) {
		flow->received_earlier_bytes += tcp_sk((*end)->sk)->bytes_received;
	}
	*watched = (struct watched){ socket->sk, *end };
	*end = watched;
	return 0;
}

void flows_watch_program(void)
{
	program_net = current->nsproxy->net_ns;
}

bool flows_have_program(void)
{
	return program_net;
}

void flows_shorten(u32 by_ms)
{
	end_ms -= by_ms;
}

static u64 received_bytes(const struct flow *flow)
{
	return flow->received_earlier_bytes + tcp_sk(flow->receiver->sk)->bytes_received;
}

static_assert(offsetof(struct sample, bw) + sizeof(struct tcp_bbr2_info) == sizeof(struct sample));

static void sample_sender(struct sample *sample, struct sock *sk)
{
	const struct tcp_congestion_ops *algorithm = inet_csk(sk)->icsk_ca_ops;
	const struct tcp_sock *tp = tcp_sk(sk);
	union tcp_cc_info info;
	int attribute = 0;
	size_t bytes = 0;

	sample->pacing_bytes_per_s = sk->sk_pacing_status ? sk->sk_pacing_rate : 0;
	sample->srtt_us = tp->srtt_us >> 3;
	sample->cwnd = tcp_snd_cwnd(tp);
	sample->in_flight = tcp_packets_in_flight(tp);
	sample->tcp_state = inet_csk(sk)->icsk_ca_state;
	if (algorithm->get_info)
		bytes = algorithm->get_info(sk, ~0U, &attribute, &info);
	if (attribute == INET_DIAG_BBRINFO) {
		sample->bbr_bytes = min(bytes, sizeof(info.bbr2));
		memcpy((u8 *)sample + offsetof(struct sample, bw), &info, sample->bbr_bytes);
	}
}

/* Writes one sample of a flow's sockets. For a program or UDP, it has only time and flow. */
static void write_sample(u32 index, u32 time_ms)
{
	struct sample sample = { .time_ms = time_ms, .flow = index };
	const struct flow *flow = &flows[index];

	if (flow->sender) {
		const struct tcp_sock *tp = tcp_sk(flow->sender->sk);

		sample.received_bytes = received_bytes(flow);
		sample.retransmitted = flow->retransmitted_earlier + tp->total_retrans;
		sample.timeouts = flow->timeouts_earlier + tp->total_rto;
		sample.receiver_limited_ms = flow->receiver_limited_earlier_ms +
					     time_spent_ms(tp, TCP_CHRONO_RWND_LIMITED);
		if (flow->sender->sk->sk_state == TCP_ESTABLISHED && time_ms <= flow_plans[index].stop_ms)
			sample_sender(&sample, flow->sender->sk);
	}
	host_file_write(samples, &sample, sizeof(sample));
}

/* Whether the connection has ended. One that has yet to connect is closed, but not shut down. */
static bool has_failed(const struct sock *sk)
{
	return sk->sk_state == TCP_CLOSE && sk->sk_shutdown;
}

static void count_sockets(struct socket_counters *counters, const struct flow *flow)
{
	counters->has_sockets = true;
	counters->socket_closed = has_failed(flow->sender->sk) || has_failed(flow->receiver->sk);
	counters->received_bytes = received_bytes(flow);
	counters->srtt_sum_us = flow->srtt_sum_us;
	counters->srtt_count = flow->srtt_count;
	strscpy(counters->algorithm, inet_csk(flow->sender->sk)->icsk_ca_ops->name);
	for (const struct watched *each = flow->sender; each; each = each->earlier) {
		const struct tcp_sock *tp = tcp_sk(each->sk);

		counters->data_segments += tp->data_segs_out;
		counters->sent_bytes += tp->bytes_sent;
		counters->retransmitted_bytes += tp->bytes_retrans;
		counters->ce_marks += tp->delivered_ce;
		counters->receiver_limited_ms += time_spent_ms(tp, TCP_CHRONO_RWND_LIMITED);
		counters->sender_limited_ms += time_spent_ms(tp, TCP_CHRONO_SNDBUF_LIMITED);
	}
}

static void write_totals(enum moment moment, u32 index, u32 time_ms)
{
	struct socket_counters counters = { .moment = moment, .time_ms = time_ms, .flow = index };

	if (flows[index].sender)
		count_sockets(&counters, &flows[index]);
	else if (program_net && !index)
		strscpy(counters.algorithm,
			rcu_dereference_raw(program_net->ipv4.tcp_congestion_control)->name);
	host_file_write(totals, &counters, sizeof(counters));
}

/* Writes the samples and totals that are due. Call it once the millisecond is over. */
void flows_record(u32 finished_ms)
{
	bool is_last = finished_ms == end_ms;
	bool is_sampled = interval_ms && (is_last || finished_ms % interval_ms == 0);

	if (!finished_ms || finished_ms > end_ms)
		return;
	for (u32 i = 0; i < flow_count; i++) {
		struct flow *flow = &flows[i];
		struct sock *sk = flow->sender ? flow->sender->sk : NULL;

		/* A connection with nothing to send has only an old RTT. */
		if (sk && tcp_sk(sk)->srtt_us && !tcp_rtx_and_write_queues_empty(sk)) {
			flow->srtt_sum_us += tcp_sk(sk)->srtt_us >> 3;
			flow->srtt_count++;
		}
		if (is_sampled)
			write_sample(i, finished_ms);
		if (finished_ms == warm_up_ms)
			write_totals(MOMENT_WARMED, i, finished_ms);
		if (finished_ms == flow_plans[i].stop_ms)
			write_totals(MOMENT_STOPPED, i, finished_ms);
		if (finished_ms == next_checkpoint_ms)
			write_totals(MOMENT_CHECKPOINT, i, finished_ms);
		if (is_last)
			write_totals(MOMENT_ENDED, i, finished_ms);
	}
	if (finished_ms == next_checkpoint_ms)
		host_file_read(checkpoints, &next_checkpoint_ms, sizeof(next_checkpoint_ms));
	if (is_last) {
		host_file_flush(samples);
		host_file_flush(totals);
	}
}
