// SPDX-License-Identifier: GPL-2.0
/* Reads the flows' sockets: at each interval for the samples, and at set moments for the totals. */
#include <linux/inet_diag.h>
#include <net/tcp.h>

#include "module.h"

/* One socket of a flow, which has several if it is made of transfers */
struct watched {
	struct sock *sk;
	struct flow *flow;
	bool is_sender;
	struct list_head node;
};

struct sums {
	struct socket_counters counters;
	u32 retransmitted, timeouts;
};

struct flow {
	struct list_head senders, receivers; /* the oldest first */
	struct sums retired;		     /* of the sockets that are no longer in those */
	bool overlaps;			     /* several transfers may be under way at once */
	u64 srtt_sum_us;
	u32 srtt_count;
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
	for (u32 i = 0; i < flow_count; i++) {
		host_file_read(plans, &flow_plans[i], sizeof(flow_plans[i]));
		INIT_LIST_HEAD(&flows[i].senders);
		INIT_LIST_HEAD(&flows[i].receivers);
	}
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

static void add_socket_to(struct sums *sums, const struct watched *watched)
{
	struct socket_counters *counters = &sums->counters;
	const struct tcp_sock *tp = tcp_sk(watched->sk);

	if (!watched->is_sender) {
		/* TCP counts a FIN as a byte. */
		counters->received_bytes += tp->bytes_received - sock_flag(watched->sk, SOCK_DONE);
		return;
	}
	counters->data_segments += tp->data_segs_out;
	counters->sent_bytes += tp->bytes_sent;
	counters->retransmitted_bytes += tp->bytes_retrans;
	counters->ce_marks += tp->delivered_ce;
	counters->receiver_limited_ms += time_spent_ms(tp, TCP_CHRONO_RWND_LIMITED);
	counters->sender_limited_ms += time_spent_ms(tp, TCP_CHRONO_SNDBUF_LIMITED);
	sums->retransmitted += tp->total_retrans;
	sums->timeouts += tp->total_rto;
}

static struct sums sums_of(const struct flow *flow)
{
	struct sums sums = flow->retired;
	const struct watched *each;

	list_for_each_entry(each, &flow->senders, node)
		add_socket_to(&sums, each);
	list_for_each_entry(each, &flow->receivers, node)
		add_socket_to(&sums, each);
	return sums;
}

void flows_expect_overlap(u32 index)
{
	flows[index].overlaps = true;
}

/* Counts a socket for a flow. The caller keeps it until flows_retire(). */
struct watched *flows_add_socket(u32 index, struct sock *sk, bool is_sender)
{
	struct watched *watched = kmalloc(sizeof(*watched), GFP_KERNEL | __GFP_NOFAIL);
	struct flow *flow = &flows[index];

	*watched = (struct watched){ sk, flow, is_sender };
	scoped_guard(irqsave) /* the clock reads the lists */
		list_add_tail(&watched->node, is_sender ? &flow->senders : &flow->receivers);
	return watched;
}

/* Keeps only the counts of a socket that will send and receive no more data. */
void flows_retire(struct watched *watched)
{
	guard(irqsave)();
	add_socket_to(&watched->flow->retired, watched);
	list_del(&watched->node);
	kfree(watched);
}

/* Adds one of init's sockets, which follows the others. The server's first is its listener. */
int flows_watch(u32 index, int fd, bool is_sender)
{
	struct watched *added, *each, *next;
	struct socket *socket;
	int error;

	if (index >= flow_count)
		return -EINVAL;
	socket = sockfd_lookup(fd, &error); /* the reference is kept for good */
	if (!socket)
		return error;
	added = flows_add_socket(index, socket->sk, is_sender);
	list_for_each_entry_safe(each, next,
				 is_sender ? &flows[index].senders : &flows[index].receivers, node)
		if (each != added && (!is_sender || tcp_rtx_and_write_queues_empty(each->sk)))
			flows_retire(each);
	return 0;
}

static struct sock *newest(const struct list_head *sockets)
{
	return list_last_entry(sockets, struct watched, node)->sk;
}

/* The socket whose state stands for the flow's: the oldest with data to deliver, or the newest. */
static struct sock *shown_sender(const struct flow *flow)
{
	const struct watched *each;

	if (flow->overlaps)
		list_for_each_entry(each, &flow->senders, node)
			if (each->sk->sk_state == TCP_ESTABLISHED &&
			    !tcp_rtx_and_write_queues_empty(each->sk))
				return each->sk;
	return list_empty(&flow->senders) ? NULL : newest(&flow->senders);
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

static_assert(offsetof(struct sample, bw) + sizeof(struct tcp_bbr2_info) == sizeof(struct sample));

static void sample_sender(struct sample *sample, struct sock *sk)
{
	const struct tcp_congestion_ops *algorithm = inet_csk(sk)->icsk_ca_ops;
	const struct tcp_sock *tp = tcp_sk(sk);
	union tcp_cc_info info = {};
	int attribute = 0;
	size_t bytes = 0;

	sample->pacing_bytes_per_s = sk->sk_pacing_status ? sk->sk_pacing_rate : 0;
	sample->srtt_us = tp->srtt_us >> 3;
	sample->cwnd = tcp_snd_cwnd(tp);
	sample->ssthresh = tp->snd_ssthresh;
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
	struct sock *sk = shown_sender(&flows[index]);
	struct sums sums = sums_of(&flows[index]);
	bool is_sending = sk && sk->sk_state == TCP_ESTABLISHED && time_ms <= flow_plans[index].stop_ms;

	sample.received_bytes = sums.counters.received_bytes;
	sample.retransmitted = sums.retransmitted;
	sample.timeouts = sums.timeouts;
	sample.receiver_limited_ms = sums.counters.receiver_limited_ms;
	if (is_sending)
		sample_sender(&sample, sk);
	host_file_write(samples, &sample, sizeof(sample));
	probes_sample(is_sending ? sk : NULL);
}

/* Whether the connection has ended. One that has yet to connect is closed, but not shut down. */
static bool has_failed(const struct sock *sk)
{
	return sk->sk_state == TCP_CLOSE && sk->sk_shutdown;
}

static void describe_sockets(struct socket_counters *counters, const struct flow *flow)
{
	struct sock *sender = newest(&flow->senders);

	counters->has_sockets = true;
	/* Those that overlap are closed on purpose, and connections.c sees any that fails. */
	counters->socket_closed = !flow->overlaps &&
				  (has_failed(sender) || has_failed(newest(&flow->receivers)));
	counters->srtt_sum_us = flow->srtt_sum_us;
	counters->srtt_count = flow->srtt_count;
	strscpy(counters->algorithm, inet_csk(sender)->icsk_ca_ops->name);
}

static void write_totals(enum moment moment, u32 index, u32 time_ms)
{
	struct socket_counters counters = sums_of(&flows[index]).counters;

	counters.moment = moment;
	counters.time_ms = time_ms;
	counters.flow = index;
	if (!list_empty(&flows[index].senders))
		describe_sockets(&counters, &flows[index]);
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
		struct sock *sk = shown_sender(flow);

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
		probes_flush();
		host_file_flush(totals);
	}
}
