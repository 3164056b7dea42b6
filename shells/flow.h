/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One flow of the job: a thread at the client's end, and one at the server's. */
#ifndef CELLBENCH_FLOW_H
#define CELLBENCH_FLOW_H

#include <netinet/in.h>
#include <semaphore.h>

#include "guest.h"

#define ENDLESS UINT64_MAX

struct flow {
	unsigned int index;
	char *algorithm; /* NULL for UDP */
	bool is_upward, autotunes, is_smooth;
	uint64_t start_ms, stop_ms, cap_bytes_per_s;
	uint64_t bytes, transfers, pause_ms;
	uint64_t has_arrivals, pool_size;
	uint64_t unsent_bytes; /* the sender's tcp_notsent_lowat; 0: it has none */
	char *ladder; /* of a video: the bytes of a segment at each quality, between colons */
	uint64_t segment_ms, most_buffered_ms;
	uint64_t udp_bps, datagram_bytes; /* both with the IP header */
	uint64_t is_call;
	char *schedule; /* in place of a rate: a file with a time in ms and an IP length on each line */

	int server_fd, client_fd;
	struct sockaddr_in address;
	uint64_t zero_ns; /* trace time 0 */
	sem_t all_received;
};

static inline uint64_t flow_time_ns(const struct flow *flow, uint64_t trace_ms)
{
	return flow->zero_ns + trace_ms * NS_PER_MS;
}

/* traffic.c */
void start_thread(void *(*work)(void *), void *argument);

/* call.c */
void start_call(const struct flow *flow, bool has_nat);

/* stream.c */
void prepare_stream(const struct flow *flow, int fd, bool is_server);
void start_arrivals(const struct flow *flow);
void *serve_streams(void *flow);
void *open_streams(void *flow);

/* zeros.c */
void set_option(int fd, int level, int name, int value);
void send_zeros(int fd, uint64_t bytes);
void receive_zeros(const struct flow *flow, int fd, uint64_t bytes, bool is_new);

/* transfer_log.c */
void log_transfer_start(const struct flow *flow, uint64_t bytes, int quality);
void log_transfer_end(const struct flow *flow);

/* video.c */
void serve_video(int fd);
void play_video(const struct flow *flow);

/* datagrams.c */
void *serve_datagrams(void *flow);
void *open_datagrams(void *flow);

#endif
