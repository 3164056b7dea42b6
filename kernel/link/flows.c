// SPDX-License-Identifier: GPL-2.0
/* Reads the flows' sockets: at each interval for the samples, and at the end for the books. */
#include <net/tcp.h>

#include "module.h"
#include "records.h"

struct flow {
	struct sock *sender, *receiver;
	u64 srtt_sum_us;
	u32 srtt_count;
};

static struct flow flows[MAX_FLOWS];
static u32 flow_count, end_ms, interval_ms;
static struct host_file *samples;
static struct net *program_net; /* of its server; NULL without a program */

void flows_start(u32 duration_ms, u32 sample_interval_ms)
{
	end_ms = duration_ms;
	interval_ms = sample_interval_ms;
	samples = host_file_create("flows", "samples");
}

/* The sender is first given as its listener, and again once that has accepted. */
int flows_watch(u32 flow, int fd, bool is_sender)
{
	struct socket *socket;
	int error;

	if (flow >= MAX_FLOWS)
		return -EINVAL;
	socket = sockfd_lookup(fd, &error); /* the reference is kept for good */
	if (!socket)
		return error;
	if (is_sender)
		flows[flow].sender = socket->sk;
	else
		flows[flow].receiver = socket->sk;
	flow_count = max(flow_count, flow + 1);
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

bool flows_is_watched(u32 flow)
{
	return flow < MAX_FLOWS && flows[flow].sender;
}

void flows_shorten(u32 by_ms)
{
	end_ms -= by_ms;
}

static u32 time_spent_ms(const struct tcp_sock *tp, enum tcp_chrono state)
{
	u32 ticks = tp->chrono_stat[state - 1];

	if (tp->chrono_type == state)
		ticks += tcp_jiffies32 - tp->chrono_start;
	return jiffies_to_msecs(ticks);
}

static void write_sample(u32 index, u32 time_ms)
{
	struct sock *sk = flows[index].sender;
	const struct tcp_congestion_ops *algorithm = inet_csk(sk)->icsk_ca_ops;
	const struct tcp_sock *tp = tcp_sk(sk);
	struct sample sample = {
		.time_ms = time_ms,
		.flow = index,
		.received_bytes = tcp_sk(flows[index].receiver)->bytes_received,
	};

	if (sk->sk_state == TCP_ESTABLISHED) {
		union tcp_cc_info info;
		int attribute = 0;
		size_t bytes = 0;

		sample.pacing_bytes_per_s = sk->sk_pacing_status ? sk->sk_pacing_rate : 0;
		sample.srtt_us = tp->srtt_us >> 3;
		sample.cwnd = tcp_snd_cwnd(tp);
		sample.in_flight = tcp_packets_in_flight(tp);
		sample.retransmitted = tp->total_retrans;
		sample.receiver_limited_ms = time_spent_ms(tp, TCP_CHRONO_RWND_LIMITED);
		sample.tcp_state = inet_csk(sk)->icsk_ca_state;
		if (algorithm->get_info)
			bytes = algorithm->get_info(sk, ~0U, &attribute, &info);
		if (attribute == INET_DIAG_BBRINFO) {
			sample.bbr_bytes = min(bytes, sizeof(sample.bbr));
			memcpy(&sample.bbr, &info, sample.bbr_bytes);
		}
	}
	host_file_write(samples, &sample, sizeof(sample));
}

static void write_books(u32 index)
{
	const struct flow *flow = &flows[index];
	const struct tcp_sock *tp = tcp_sk(flow->sender);

	host_file_printf(books,
			 "flow %u algorithm=%s socket_closed=%d received_bytes=%llu data_segments=%u sent_bytes=%llu retransmitted_bytes=%llu ce_marks=%u srtt_sum_us=%llu srtt_count=%u receiver_limited_ms=%u sender_limited_ms=%u\n",
			 index, inet_csk(flow->sender)->icsk_ca_ops->name,
			 flow->sender->sk_state == TCP_CLOSE || flow->receiver->sk_state == TCP_CLOSE,
			 tcp_sk(flow->receiver)->bytes_received, tp->data_segs_out, tp->bytes_sent,
			 tp->bytes_retrans, tp->delivered_ce, flow->srtt_sum_us, flow->srtt_count,
			 time_spent_ms(tp, TCP_CHRONO_RWND_LIMITED),
			 time_spent_ms(tp, TCP_CHRONO_SNDBUF_LIMITED));
}

/* A program's sockets are its own affair, so its records only keep its place. */
static void look_at_program(u32 finished_ms, bool is_last)
{
	if (interval_ms && (is_last || finished_ms % interval_ms == 0))
		host_file_write(samples, &(struct sample){ .time_ms = finished_ms }, sizeof(struct sample));
	if (is_last)
		host_file_printf(books, "flow 0 algorithm=%s\n",
				 rcu_dereference_raw(program_net->ipv4.tcp_congestion_control)->name);
}

/* Call once everything that belongs to the millisecond has happened. */
void flows_look(u32 finished_ms)
{
	bool is_last = finished_ms == end_ms;

	if (!finished_ms || finished_ms > end_ms)
		return;
	if (program_net)
		look_at_program(finished_ms, is_last);
	for (u32 i = 0; i < flow_count; i++) {
		struct flow *flow = &flows[i];

		if (!flow->sender || !flow->receiver)
			continue;
		if (tcp_sk(flow->sender)->srtt_us) {
			flow->srtt_sum_us += tcp_sk(flow->sender)->srtt_us >> 3;
			flow->srtt_count++;
		}
		if (interval_ms && (is_last || finished_ms % interval_ms == 0))
			write_sample(i, finished_ms);
		if (is_last)
			write_books(i);
	}
	if (is_last)
		host_file_flush(samples);
}
