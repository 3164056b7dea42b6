// SPDX-License-Identifier: GPL-2.0-or-later
/* A UDP flow at a constant rate. The link counts what gets through, so nobody reads it. */
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>

#include "flow.h"

#define HEADER_BYTES 28
#define GREETING_INTERVAL_MS 500
#define MOST_PER_CALL 256
/* Packets that are due within a step are sent together. */
#define SLOT_STEP_NS NS_PER_MS
#define SMOOTH_STEP_NS (NS_PER_MS / 10)

static char zeros[DEFAULT_MTU_BYTES];

static void send_at_rate(const struct flow *flow, int fd)
{
	struct iovec payload = { zeros, flow->datagram_bytes - HEADER_BYTES };
	uint64_t step_ns = flow->is_smooth ? SMOOTH_STEP_NS : SLOT_STEP_NS;
	uint64_t first_ns = MAX(monotonic_ns(), flow_time_ns(flow, flow->start_ms)), sent = 0;
	double spacing_ns = 8e9 * flow->datagram_bytes / flow->udp_bps;
	struct mmsghdr batch[MOST_PER_CALL];

	for (int i = 0; i < MOST_PER_CALL; i++)
		batch[i] = (struct mmsghdr){ .msg_hdr = { .msg_iov = &payload, .msg_iovlen = 1 } };
	for (;;) {
		uint64_t since_ns = roundup((uint64_t)(sent * spacing_ns), step_ns);
		uint64_t due = MAX(sent, (uint64_t)(since_ns / spacing_ns)) + 1;

		if (first_ns + since_ns >= flow_time_ns(flow, flow->stop_ms))
			return;
		sleep_until(first_ns + since_ns);
		while (sent < due)
			sent += must(sendmmsg(fd, batch, MIN(due - sent, MOST_PER_CALL), 0), "send");
	}
}

static void send_on_schedule(const struct flow *flow, int fd)
{
	FILE *schedule = fopen(flow->schedule, "re");
	unsigned int time_ms, ip_bytes;

	if (!schedule)
		fail("there is no schedule %s", flow->schedule);
	while (fscanf(schedule, "%u %u", &time_ms, &ip_bytes) == 2) {
		sleep_until(flow_time_ns(flow, time_ms));
		must(send(fd, zeros, ip_bytes - HEADER_BYTES, 0), "send");
	}
}

void *serve_datagrams(void *argument)
{
	struct flow *flow = argument;
	struct sockaddr_in client;
	socklen_t length = sizeof(client);

	if (flow->is_upward)
		return NULL;
	must(recvfrom(flow->server_fd, NULL, 0, 0, &client, &length), "await the client");
	must(connect(flow->server_fd, &client, length), "connect");
	(flow->schedule ? send_on_schedule : send_at_rate)(flow, flow->server_fd);
	return NULL;
}

/* Connects a UDP flow. The server learns the way back from a greeting, which may be lost. */
void *open_datagrams(void *argument)
{
	struct flow *flow = argument;
	struct pollfd answer = { .fd = flow->client_fd, .events = POLLIN };

	sleep_until(flow->zero_ns);
	must(connect(flow->client_fd, &flow->address, sizeof(flow->address)), "connect");
	if (flow->is_upward) {
		send_at_rate(flow, flow->client_fd);
		return NULL;
	}
	do
		must(send(flow->client_fd, NULL, 0, 0), "greet the server");
	while (!must(poll(&answer, 1, GREETING_INTERVAL_MS), "await the server"));
	return NULL;
}
