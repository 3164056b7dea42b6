// SPDX-License-Identifier: GPL-2.0-or-later
#include "flow.h"

#define PROBE_EVERY_NS (25 * MS)
#define DENSE_EVERY_NS (4 * MS) /* probes into an empty queue, and reports on a fast flow */
#define PACKETS_PER_REPORT 8
#define SLOWEST_PROBES_NS (100 * MS)
#define PROBE_SPACING_BYTES 4000 /* so that probes take little of a slow link */
#define PAUSE_NS (150 * MS)
#define LATE_NS (2 * MS)
#define MOST_BATCHES 16 /* at one go, so that the socket is read in between */
#define LONGEST_TICK_NS (5 * MS)
#define TICK_BYTES 30000 /* about a tenth of what a socket holds by default */

static uint8_t datagrams[BATCH][DATAGRAM_ROOM];

void start_flow(struct flow *flow, int64_t now)
{
	fill_random(datagrams, sizeof(datagrams)); /* padding that no link can compress */
	flow->feedback_transit_ns = flow->told_transit_ns = flow->peer_transit_ns = NEVER;
	flow->compared_ns = flow->awake_ns = now;
}

/* Stamps, signs and sends one message, padded to `packet_bytes` if it is shorter. */
void send_message(struct key key, const struct route *route, struct message message,
		  int packet_bytes)
{
	message.sent_ns = now_ns();
	encode(key, &message, datagrams[0]);
	send_batch(route, datagrams,
		   MAX(HEADER_BYTES, packet_bytes - ip_overhead_bytes(&route->peer)), 1);
}

bool read_message(struct key key, const struct arrival *arrival, struct message *message,
		  struct ignored_counts *ignored)
{
	enum verdict verdict = decode(key, arrival->datagram, arrival->bytes, message);

	ignored->malformed += verdict == MALFORMED;
	ignored->forged += verdict == FORGED;
	return verdict == GENUINE;
}

void log_overflow(struct log *log, const struct arrival *arrival)
{
	if (arrival->overflows_before)
		add_record(log, (struct record){ LOG_OVERFLOW, 0, arrival->overflows_before,
						 arrival->time_ns, 0 });
}

static void log_packet(struct flow *flow, const struct message *message,
		       const struct arrival *arrival)
{
	const struct progress *progress = &message->flow.progress;
	int bytes = arrival->bytes + ip_overhead_bytes(&arrival->from.peer);

	if (progress->sequence > flow->peer.sequence) {
		if (progress->paused_ns > flow->peer.paused_ns)
			add_record(&flow->log, (struct record){ LOG_PAUSE, 0, 0, arrival->time_ns,
								progress->paused_ns - flow->peer.paused_ns });
		if (progress->late_stamp_ns != flow->peer.late_stamp_ns)
			add_record(&flow->log, (struct record){ LOG_LATE, 0, 0, progress->late_stamp_ns,
								progress->late_until_ns });
		flow->peer = *progress;
	}
	add_record(&flow->log, (struct record){ LOG_PACKET, bytes, progress->sequence,
						arrival->time_ns, message->sent_ns });
	gauge_arrival(&flow->gauge, progress->position_bytes, bytes, message->sent_ns,
		      arrival->time_ns);
}

static void log_transit(struct flow *flow, enum record_kind kind, int64_t now, int64_t transit_ns)
{
	if (transit_ns != NEVER)
		add_record(&flow->log, (struct record){ kind, 0, 0, now, transit_ns });
}

/* Handles a FLOW message. Returns whether it is the newest so far, which a replayed one is not. */
bool receive_flow(struct flow *flow, const struct message *message, const struct arrival *arrival)
{
	bool is_newest = message->sent_ns > flow->newest_ns;

	if (CHANNEL(message) == DATA_CHANNEL)
		log_packet(flow, message, arrival);
	if (CHANNEL(message) == (flow->has_feedback ? FEEDBACK_CHANNEL : DATA_CHANNEL))
		flow->feedback_transit_ns =
			MIN(flow->feedback_transit_ns, arrival->time_ns - message->sent_ns);
	if (message->flow.is_steering)
		take_report(&flow->window, &message->flow.report, message->sent_ns);
	if (is_newest) {
		flow->newest_ns = message->sent_ns;
		if (message->flow.feedback_transit_ns != flow->peer_transit_ns)
			log_transit(flow, LOG_OUTWARD, arrival->time_ns, message->flow.feedback_transit_ns);
		flow->peer_transit_ns = message->flow.feedback_transit_ns;
	}
	return is_newest;
}

static struct message flow_message(const struct flow *flow, enum channel channel, int64_t now)
{
	return (struct message){
		.kind = kind_of(FLOW, channel, 0), .session = flow->session, .sent_ns = now,
		.flow = { flow->progress, flow->gauge.report, flow->told_transit_ns,
			  flow->allowance_bytes, flow->gauge.packets > 0 },
	};
}

/* Sends numbered packets, and returns how many were sent. `now` moves on to when they had left. */
static int send_numbered(struct flow *flow, int packet_bytes, int count, int64_t *now)
{
	const struct route *route = &flow->routes[DATA_CHANNEL];
	struct progress *progress = &flow->progress;
	int64_t last_ns = flow->sent_ns[DATA_CHANNEL], stamp_ns = *now;
	struct message message = flow_message(flow, DATA_CHANNEL, stamp_ns);

	if (last_ns && stamp_ns - last_ns > PAUSE_NS)
		message.flow.progress.paused_ns += stamp_ns - last_ns;
	for (int i = 0; i < count; i++) {
		message.flow.progress.sequence++;
		message.flow.progress.position_bytes += packet_bytes;
		encode(flow->key, &message, datagrams[i]);
	}
	route->udp->last_error = 0;
	count = send_batch(route, datagrams, packet_bytes - ip_overhead_bytes(&route->peer), count);
	/* A modem that has lost the network may refuse packets. That is the link losing them. */
	if (route->udp->last_error)
		count = 1;
	*now = now_ns();
	if (!count)
		return 0;
	progress->sequence += count;
	progress->position_bytes += count * packet_bytes;
	progress->paused_ns = message.flow.progress.paused_ns;
	if (*now - stamp_ns > LATE_NS) {
		progress->late_stamp_ns = stamp_ns;
		progress->late_until_ns = *now;
	}
	flow->sent_ns[DATA_CHANNEL] = stamp_ns;
	return count;
}

static void send_data(struct flow *flow, int64_t limit_bytes, int64_t *now)
{
	int64_t position_bytes = flow->progress.position_bytes, bytes, left;

	if (!flow->is_filling)
		start_window(&flow->window, *now);
	flow->is_filling = true;
	bytes = sendable_bytes(&flow->window, position_bytes, flow->data_end_bytes, *now);
	left = MIN(MIN(bytes, limit_bytes - position_bytes) / flow->packet_bytes, MOST_BATCHES * BATCH);
	flow->is_behind = left == MOST_BATCHES * BATCH;
	while (left > 0) {
		int asked = MIN(left, BATCH), sent = send_numbered(flow, flow->packet_bytes, asked, now);

		flow->window.credit_bytes -= sent * flow->packet_bytes;
		if (sent)
			flow->data_end_bytes = flow->progress.position_bytes;
		flow->is_behind &= sent == asked;
		left = sent == asked ? left - sent : 0;
	}
}

static bool is_due(struct flow *flow, enum channel channel, bool is_urgent, int64_t now)
{
	int64_t every_ns = is_urgent ? DENSE_EVERY_NS : PROBE_EVERY_NS;
	int64_t bytes_per_s = flow->window.report.peak_bytes_per_s;

	if (channel == DATA_CHANNEL && bytes_per_s && !flow->window.seems_empty)
		every_ns = MAX(every_ns, MIN(SLOWEST_PROBES_NS, PROBE_SPACING_BYTES * SECOND / bytes_per_s));
	return flow->routes[channel].udp && now - flow->sent_ns[channel] >= every_ns;
}

/* Sends data up to the position `limit_bytes`, and any probes and reports. With 0, no data goes. */
void send_flow(struct flow *flow, int64_t limit_bytes, int64_t now)
{
	const struct route *data = &flow->routes[DATA_CHANNEL];
	bool has_news = flow->gauge.packets - flow->reported_packets >= PACKETS_PER_REPORT;
	int64_t start_ns = now;

	update_report(&flow->gauge, now);
	flow->window.seems_empty = flow->is_behind = false;
	if (is_due(flow, FEEDBACK_CHANNEL, has_news, now)) {
		send_message(flow->key, &flow->routes[FEEDBACK_CHANNEL],
			     flow_message(flow, FEEDBACK_CHANNEL, now), 0);
		now = now_ns();
		flow->sent_ns[FEEDBACK_CHANNEL] = start_ns;
	}
	if (limit_bytes && data->udp)
		send_data(flow, limit_bytes, &now);
	if (is_due(flow, DATA_CHANNEL, flow->window.seems_empty || (has_news && !flow->has_feedback), now))
		send_numbered(flow, HEADER_BYTES + ip_overhead_bytes(&data->peer), 1, &now);
	if (flow->sent_ns[flow->has_feedback ? FEEDBACK_CHANNEL : DATA_CHANNEL] >= start_ns)
		flow->reported_packets = flow->gauge.packets;
}

/* Logs stalls and transit times, and flushes the log. Call it more often than PAUSE_NS. */
void update_log(struct flow *flow, int64_t now)
{
	/* If the whole machine slept, its kernel stamped nothing either. */
	if (now - flow->awake_ns > PAUSE_NS)
		add_record(&flow->log, (struct record){ LOG_STALL, 0, 0, now, flow->awake_ns });
	flow->awake_ns = now;
	/* The quickest crossings each way give the offset between the two clocks, and its drift. */
	if (now - flow->compared_ns >= SECOND) {
		log_transit(flow, LOG_INWARD, now, flow->feedback_transit_ns);
		flow->told_transit_ns = flow->feedback_transit_ns;
		flow->feedback_transit_ns = NEVER;
		flow->compared_ns = now;
	}
	flush_log_if_due(&flow->log, now);
}

/*
 * Returns how long to sleep between batches. The kernel stamps arrivals, so there is no need to
 * wake for each datagram.
 */
int64_t tick_ns(const struct flow *flow)
{
	int64_t bytes_per_s =
		MAX(flow->gauge.report.peak_bytes_per_s, flow->window.report.peak_bytes_per_s);

	return flow->is_behind ? 0 : MIN(LONGEST_TICK_NS, TICK_BYTES * SECOND / (bytes_per_s + 1));
}
