// SPDX-License-Identifier: GPL-2.0
/*
 * Open-loop transfers: each begins when it arrives, whether or not the earlier ones are done.
 * It takes a new connection, or waits its turn for one of a pool. connections.c carries it out.
 */
#include <linux/file.h>
#include <net/netfilter/nf_conntrack.h>

#include "arrivals.h"

struct workqueue_struct *arrivals_queue;

static void read_next(struct arrivals *arrivals)
{
	host_file_read(arrivals->schedule, &arrivals->next, sizeof(arrivals->next));
}

/* The connection that was used last, or a new one, or NULL if the whole pool is busy. */
static struct end *free_connection(struct arrivals *arrivals)
{
	struct end *idle = list_first_entry_or_null(&arrivals->idle, struct end, idle_node);

	if (idle) {
		list_del(&idle->idle_node);
		return idle;
	}
	if (arrivals->pool_size && arrivals->open_count == arrivals->pool_size)
		return NULL;
	if (arrivals->open_count == MOST_OPEN_CONNECTIONS)
		panic("cellbench: %d connections are open at once, so the load is far above the "
		      "capacity. Lower `arrivals`, or set `connections`", MOST_OPEN_CONNECTIONS);
	return connection_open(arrivals);
}

static void begin_due_transfers(struct work_struct *work)
{
	struct arrivals *arrivals = container_of(work, struct arrivals, work);

	for (; arrivals->next.bytes; read_next(arrivals)) {
		u64 due_ns = arrivals->zero_ns + arrivals->next.time_ns;
		struct end *client;

		if (due_ns > ktime_get_ns()) {
			hrtimer_start(&arrivals->timer, due_ns, HRTIMER_MODE_ABS_SOFT);
			return;
		}
		client = free_connection(arrivals);
		if (!client)
			return;
		connection_request(client, arrivals->begun++, arrivals->next.bytes);
	}
}

static enum hrtimer_restart on_arrival(struct hrtimer *timer)
{
	queue_work(arrivals_queue, &container_of(timer, struct arrivals, timer)->work);
	return HRTIMER_NORESTART;
}

/* Logs the transfer that a connection has finished, and closes that or keeps it for the next. */
void arrivals_finish(struct end *client)
{
	struct arrivals *arrivals = client->arrivals;
	struct completion_record record = {
		.time_ns = ktime_get_ns() - arrivals->zero_ns,
		.number = client->request.number,
	};

	host_file_write(arrivals->log, &record, sizeof(record));
	host_file_flush(arrivals->log);
	if (!arrivals->pool_size) {
		connection_close(client);
		return;
	}
	list_add(&client->idle_node, &arrivals->idle);
	queue_work(arrivals_queue, &arrivals->work);
}

/* Starts a flow's transfers, from the two sockets that init has prepared for it. */
int arrivals_start(const struct start_arrivals *start)
{
	struct arrivals *arrivals = kzalloc(sizeof(*arrivals), GFP_KERNEL | __GFP_NOFAIL);
	struct socket *listener;
	char stem[16];
	int error;

	listener = sockfd_lookup(start->server_fd, &error); /* the references are kept for good */
	arrivals->pattern = sockfd_lookup(start->client_fd, &error);
	arrivals_queue = arrivals_queue ?: alloc_ordered_workqueue("arrivals", 0);
	if (!listener || !arrivals->pattern || !arrivals_queue || start->flow >= flow_count)
		return -EINVAL;
	arrivals->flow = start->flow;
	arrivals->zero_ns = start->zero_ns;
	arrivals->pool_size = start->pool_size;
	arrivals->autotunes = start->autotunes;
	INIT_LIST_HEAD(&arrivals->idle);
	INIT_WORK(&arrivals->work, begin_due_transfers);
	hrtimer_init(&arrivals->timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	arrivals->timer.function = on_arrival;

	snprintf(stem, sizeof(stem), "flow%u", start->flow);
	arrivals->schedule = host_file_open(stem, "arrivals");
	arrivals->log = host_file_create(stem, "completions");
	read_next(arrivals);
	flows_expect_overlap(start->flow);
	/* Linux sizes these two by the memory, and drops the SYNs that go beyond them. */
	sock_net(listener->sk)->ipv4.sysctl_max_syn_backlog = INT_MAX / 2;
	nf_conntrack_max = INT_MAX;
	connections_listen(arrivals, listener);
	queue_work(arrivals_queue, &arrivals->work);
	return 0;
}
