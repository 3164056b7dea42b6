/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One end of a session, the same in the client and the server. On the data channel it sends data
 * and, where there is none, small probes; each carries a report on the other direction. With a
 * feedback channel, reports go there as well.
 */
#pragma once
#include "gauge.h"
#include "log.h"
#include "udp.h"
#include "window.h"

struct flow {
	struct key key;
	int64_t session;
	int packet_bytes;
	bool has_feedback;
	struct route routes[CHANNEL_COUNT]; /* one without a socket is not known yet */
	struct log log;

	struct window window;
	struct progress progress;
	bool is_filling, is_behind;
	int64_t allowance_bytes; /* told to the peer */
	int64_t data_end_bytes, sent_ns[CHANNEL_COUNT], reported_packets;

	struct gauge gauge;
	struct progress peer;
	int64_t newest_ns; /* the latest send time of all that has arrived, by the peer's clock */
	int64_t feedback_transit_ns, told_transit_ns, peer_transit_ns, compared_ns, awake_ns;
};

struct ignored_counts {
	uint64_t malformed, forged;
};

bool read_message(struct key key, const struct arrival *arrival, struct message *message,
		  struct ignored_counts *ignored);
void log_overflow(struct log *log, const struct arrival *arrival);
void start_flow(struct flow *flow, int64_t now);
bool receive_flow(struct flow *flow, const struct message *message, const struct arrival *arrival);
void send_flow(struct flow *flow, int64_t limit_bytes, int64_t now);
void update_log(struct flow *flow, int64_t now);
int64_t tick_ns(const struct flow *flow);
void send_message(struct key key, const struct route *route, struct message message,
		  int packet_bytes);
