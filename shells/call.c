// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A video call over UDP. The runner draws its frames, as call.N.frames. Each datagram begins
 * with its number, and call.N.arrivals gets the time at which it reached the receiver's socket.
 * measure/call.py reads both.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "flow.h"

#define BATCH 64
/* The kernel notes each arrival's time, so the receiver need not wake for it. */
#define READ_INTERVAL_NS (100 * NS_PER_MS)
#define GREETING_LEAD_MS 2000 /* before the call's start */

struct frame {
	uint32_t made_ms, bytes, datagrams;
};

struct arrival {
	uint32_t number;
	uint64_t time_ns;
} __attribute__((packed));

struct call {
	const struct flow *flow;
	int sender_fd, receiver_fd, log_fd;
	uint64_t wall_zero_ns; /* trace time 0, on the clock of the timestamps */
	atomic_bool is_connected;
	pthread_mutex_t reading;
};

static struct call calls[MAX_FLOWS];
static int call_count;

static uint64_t ns_of(struct timespec time)
{
	return time.tv_sec * 1000 * NS_PER_MS + time.tv_nsec;
}

static int open_file(const struct flow *flow, const char *ending, int flags)
{
	char path[40];

	snprintf(path, sizeof(path), "/call.%u.%s", flow->index, ending);
	return must(open(path, flags | O_CLOEXEC, 0644), path);
}

/* Sends a frame in datagrams of equal size, and returns the number of the next datagram. */
static uint32_t send_frame(int fd, const struct frame *frame, uint32_t number)
{
	static char zeros[DEFAULT_MTU_BYTES];
	struct mmsghdr batch[BATCH];
	struct iovec parts[BATCH][2];
	uint32_t numbers[BATCH], sent = 0;

	while (sent < frame->datagrams) {
		uint32_t count = MIN(frame->datagrams - sent, BATCH);

		for (uint32_t i = 0; i < count; i++) {
			uint32_t bytes = (frame->bytes + sent + i) / frame->datagrams;

			numbers[i] = number + sent + i;
			parts[i][0] = (struct iovec){ &numbers[i], sizeof(*numbers) };
			parts[i][1] = (struct iovec){ zeros, bytes - sizeof(*numbers) };
			batch[i] = (struct mmsghdr){ .msg_hdr = { .msg_iov = parts[i], .msg_iovlen = 2 } };
		}
		sent += must(sendmmsg(fd, batch, count, 0), "send a frame");
	}
	return number + sent;
}

/* Learns the way back through Mahimahi's NAT. Returns the time, which call.N.connected gets too. */
static uint64_t await_greeting(struct call *call)
{
	struct sockaddr_in client;
	socklen_t length = sizeof(client);
	uint64_t time_ms;

	must(recvfrom(call->sender_fd, NULL, 0, 0, &client, &length), "await the client");
	must(connect(call->sender_fd, &client, length), "connect");
	call->is_connected = true;
	time_ms = howmany(monotonic_ns() - call->flow->zero_ns, NS_PER_MS);
	must(dprintf(open_file(call->flow, "connected", O_WRONLY | O_CREAT), "%" PRIu64 "\n", time_ms),
	     "note the call's start");
	return time_ms;
}

static void *send_frames(void *argument)
{
	struct call *call = argument;
	FILE *frames = fdopen(open_file(call->flow, "frames", O_RDONLY), "r");
	uint64_t connected_ms = call->is_connected ? 0 : await_greeting(call);
	struct frame frame;
	uint32_t number = 0;

	while (fread(&frame, sizeof(frame), 1, frames)) {
		if (frame.made_ms < connected_ms)
			continue;
		sleep_until(flow_time_ns(call->flow, frame.made_ms));
		number = send_frame(call->sender_fd, &frame, number);
	}
	return NULL;
}

/* Logs a batch of the datagrams that wait in the socket, and returns how many it had. */
static int log_batch(const struct call *call)
{
	_Alignas(struct cmsghdr) char stamps[BATCH][CMSG_SPACE(sizeof(struct timespec))];
	struct arrival arrivals[BATCH];
	struct mmsghdr batch[BATCH];
	struct iovec numbers[BATCH];
	int count;

	for (int i = 0; i < BATCH; i++) {
		numbers[i] = (struct iovec){ &arrivals[i], sizeof(arrivals[i].number) };
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &numbers[i], .msg_iovlen = 1,
						    .msg_control = stamps[i],
						    .msg_controllen = sizeof(stamps[i]) };
	}
	count = recvmmsg(call->receiver_fd, batch, BATCH, MSG_DONTWAIT, NULL);
	if (count < 0 && errno == EAGAIN)
		return 0;
	must(count, "receive frames");
	for (int i = 0; i < count; i++) {
		struct cmsghdr *stamp = CMSG_FIRSTHDR(&batch[i].msg_hdr);
		struct timespec time;

		if (!stamp)
			fail("a datagram has no timestamp");
		memcpy(&time, CMSG_DATA(stamp), sizeof(time));
		arrivals[i].time_ns = MAX(ns_of(time), call->wall_zero_ns) - call->wall_zero_ns;
	}
	if (write(call->log_fd, arrivals, count * sizeof(*arrivals)) != (long)(count * sizeof(*arrivals)))
		fail("cannot log a call; is the temporary folder full?");
	return count;
}

static void log_arrivals(struct call *call)
{
	while (log_batch(call) == BATCH)
		;
}

static void *receive_frames(void *argument)
{
	struct call *call = argument;
	uint64_t first_ms = MAX(call->flow->start_ms, GREETING_LEAD_MS) - GREETING_LEAD_MS;

	for (uint64_t at_ns = flow_time_ns(call->flow, first_ms);; at_ns += READ_INTERVAL_NS) {
		sleep_until(at_ns);
		pthread_mutex_lock(&call->reading);
		if (!call->is_connected)
			must(send(call->receiver_fd, NULL, 0, 0), "greet the server");
		log_arrivals(call);
		pthread_mutex_unlock(&call->reading);
	}
	return NULL;
}

/* Starts a call on a flow's two sockets. Without a NAT between them, it needs no greeting. */
void start_call(const struct flow *flow, bool has_nat)
{
	struct call *call = &calls[call_count++];
	struct sockaddr_in client;
	socklen_t length = sizeof(client);
	struct timespec wall;

	*call = (struct call){
		.flow = flow,
		.sender_fd = flow->is_upward ? flow->client_fd : flow->server_fd,
		.receiver_fd = flow->is_upward ? flow->server_fd : flow->client_fd,
		.log_fd = open_file(flow, "arrivals", O_WRONLY | O_CREAT),
		.is_connected = !has_nat,
		.reading = PTHREAD_MUTEX_INITIALIZER,
	};
	clock_gettime(CLOCK_REALTIME, &wall);
	call->wall_zero_ns = ns_of(wall) - monotonic_ns() + flow->zero_ns;
	set_option(call->receiver_fd, SOL_SOCKET, SO_TIMESTAMPNS, true);
	set_option(call->receiver_fd, SOL_SOCKET, SO_RCVBUFFORCE, INT_MAX / 2);
	must(connect(flow->client_fd, &flow->address, sizeof(flow->address)), "connect");
	if (!has_nat) {
		must(getsockname(flow->client_fd, &client, &length), "find the client's port");
		must(connect(flow->server_fd, &client, length), "connect");
	}
	start_thread(send_frames, call);
	start_thread(receive_frames, call);
}

/* Logs the last arrivals. The locks stay taken, so that no log is cut off in a write. */
void end_calls(void)
{
	for (int i = 0; i < call_count; i++) {
		pthread_mutex_lock(&calls[i].reading);
		log_arrivals(&calls[i]);
	}
}
