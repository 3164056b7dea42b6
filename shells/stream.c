// SPDX-License-Identifier: GPL-2.0-or-later
/* A TCP flow: one endless transfer, or transfers of a size, each on a connection of its own. */
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "flow.h"

/* Enough unsent data that the sender is never short, even at many Gbit/s. */
#define UNSENT_BYTES (8 << 20)

static void watch(const struct flow *flow, int fd, bool is_server)
{
	tell_link(&(struct command){
		.kind = is_server == flow->is_upward ? COMMAND_WATCH_RECEIVER : COMMAND_WATCH_SENDER,
		.watch = { flow->index, fd },
	});
}

/* Sets a TCP socket's options. Both ends run the algorithm: some choose how ECN is echoed. */
void prepare_stream(const struct flow *flow, int fd, bool is_server)
{
	const uint64_t *cap = &flow->cap_bytes_per_s;

	if (setsockopt(fd, SOL_TCP, TCP_CONGESTION, flow->algorithm, strlen(flow->algorithm)))
		fail("no congestion control %s is registered", flow->algorithm);
	set_option(fd, SOL_TCP, TCP_NOTSENT_LOWAT, MIN(flow->unsent_bytes ?: UNSENT_BYTES, UNSENT_BYTES));
	/* Or the end of a transfer would wait for an ACK. */
	set_option(fd, SOL_TCP, TCP_NODELAY, flow->bytes != ENDLESS || flow->ladder || flow->has_arrivals);
	if (*cap)
		must(setsockopt(fd, SOL_SOCKET, SO_MAX_PACING_RATE, cap, sizeof(*cap)), "cap the rate");
	watch(flow, fd, is_server);
}

/* Hands the flow to the link module, whose connections take after its two sockets. */
void start_arrivals(const struct flow *flow)
{
	tell_link(&(struct command){
		.kind = COMMAND_START_ARRIVALS,
		.arrivals = { flow->zero_ns, flow->index, flow->pool_size, flow->autotunes,
			      flow->server_fd, flow->client_fd },
	});
}

/* Serves a flow's connections. The link keeps each socket open, so closing one sends nothing. */
void *serve_streams(void *argument)
{
	struct flow *flow = argument;

	for (;;) {
		int fd = must(accept4(flow->server_fd, NULL, NULL, SOCK_CLOEXEC), "accept");

		watch(flow, fd, true);
		if (flow->ladder) {
			serve_video(fd);
		} else if (flow->is_upward) {
			receive_zeros(flow, fd, flow->bytes, true);
			sem_post(&flow->all_received);
		} else {
			send_zeros(fd, flow->bytes);
		}
		close(fd);
	}
	return NULL;
}

static void transfer(struct flow *flow)
{
	bool is_logged = flow->bytes != ENDLESS;

	if (is_logged)
		log_transfer_start(flow, flow->bytes, -1);
	must(connect(flow->client_fd, &flow->address, sizeof(flow->address)), "connect");
	if (flow->ladder) {
		play_video(flow);
	} else if (flow->is_upward) {
		send_zeros(flow->client_fd, flow->bytes);
		sem_wait(&flow->all_received);
	} else {
		receive_zeros(flow, flow->client_fd, flow->bytes, true);
	}
	if (is_logged)
		log_transfer_end(flow);
}

void *open_streams(void *argument)
{
	struct flow *flow = argument;

	sleep_until(flow_time_ns(flow, flow->start_ms));
	transfer(flow);
	while (--flow->transfers) {
		sleep_until(monotonic_ns() + flow->pause_ms * NS_PER_MS);
		if (monotonic_ns() >= flow_time_ns(flow, flow->stop_ms))
			break;
		close(flow->client_fd);
		flow->client_fd = must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
		prepare_stream(flow, flow->client_fd, false);
		transfer(flow);
	}
	return NULL;
}
