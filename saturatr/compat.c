// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The protocol of the original saturatr (Winstein, Sivaraman and Balakrishnan, NSDI 2013), as a
 * 64-bit little-endian machine speaks it: data on one port, and on the next an ACK for each packet
 * and the client's heartbeats. Its window rule is kept. The log is ours.
 */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "flow.h"
#include "roles.h"

#define DATA_BYTES 1400 /* of UDP payload */
#define NONE (-1)
#define FIRST_WINDOW 20
#define MAX_WINDOW 1500
#define WINDOW_CUT 20
#define CUT_ABOVE_WINDOW 30
#define GROW_BELOW_NS (750 * MS)
#define CUT_ABOVE_NS (3 * SECOND)

struct header {
	int32_t sequence, acknowledged;
	int64_t sent_ns, arrival_ns;
	int32_t sender, padding;
};

struct compat {
	bool is_server, has_session;
	int32_t own_id, session;
	struct udp sockets[CHANNEL_COUNT];
	struct route routes[CHANNEL_COUNT];
	struct log log;
	int32_t window, next, acknowledged;
	int64_t sent_ns, heard_ns, rtt_ns, sent_bytes, arrived_bytes, acknowledged_bytes;
	uint64_t ignored;
};

/* Converts a header to the wire's byte order, or back. */
static struct header swapped(struct header header)
{
	return (struct header){ htole32(header.sequence), htole32(header.acknowledged),
				htole64(header.sent_ns), htole64(header.arrival_ns),
				htole32(header.sender), 0 };
}

/* Sends `count` packets with this header, numbered upwards from its sequence. */
static int send_headers(const struct route *route, struct header header, size_t bytes, int count)
{
	static uint8_t datagrams[BATCH][DATAGRAM_ROOM];

	for (int i = 0; i < count; i++, header.sequence++) {
		struct header wire = swapped(header);

		memcpy(datagrams[i], &wire, sizeof(wire));
	}
	return send_batch(route, datagrams, bytes, count);
}

static void start_session(struct compat *compat, int32_t session, int64_t now)
{
	compat->has_session = true;
	compat->session = session;
	compat->window = FIRST_WINDOW;
	compat->next = 0;
	compat->acknowledged = NONE;
	compat->heard_ns = now;
}

/* Starts a session. Unlike the original, it accepts any new client once the last one is silent. */
static void welcome(struct compat *compat, int32_t session, const struct arrival *arrival)
{
	const char *name = server_log_name((uint32_t)session);

	if (compat->has_session && arrival->time_ns - compat->heard_ns < SILENCE_NS)
		return;
	if (compat->has_session)
		close_log(&compat->log, compat->ignored);
	compat->has_session = false;
	if (!open_log(&compat->log, name, "server", (uint32_t)session, "protocol original\n")) {
		say("Cannot write %s: %s.", name, strerror(errno));
		return;
	}
	start_session(compat, session, arrival->time_ns);
	compat->routes[DATA_CHANNEL].udp = NULL;
	compat->routes[FEEDBACK_CHANNEL] = arrival->from;
	say("Session from %s. Its uplink goes to %s.", address_text(&arrival->from.peer), name);
}

static void take_data(struct compat *compat, struct header header, const struct arrival *arrival)
{
	int bytes = arrival->bytes + ip_overhead_bytes(&arrival->from.peer);

	if (!compat->has_session || (compat->is_server && header.sender != compat->session))
		return;
	if (!compat->routes[DATA_CHANNEL].udp)
		compat->routes[DATA_CHANNEL] = arrival->from;
	compat->heard_ns = arrival->time_ns;
	compat->arrived_bytes += bytes;
	log_overflow(&compat->log, arrival);
	add_record(&compat->log, (struct record){ LOG_PACKET, bytes, header.sequence, arrival->time_ns,
						  header.sent_ns });
	send_headers(&compat->routes[FEEDBACK_CHANNEL],
		     (struct header){ NONE, header.sequence, header.sent_ns, arrival->time_ns,
				      header.sender, 0 }, sizeof(header), 1);
}

static void take_ack(struct compat *compat, struct header header, int64_t now)
{
	compat->heard_ns = now;
	compat->acknowledged = MAX(compat->acknowledged, header.acknowledged);
	compat->acknowledged_bytes += DATA_BYTES + ip_overhead_bytes(&compat->routes[DATA_CHANNEL].peer);
	compat->rtt_ns = now - header.sent_ns;
	if (compat->rtt_ns < GROW_BELOW_NS && compat->window < MAX_WINDOW)
		compat->window++;
	if (compat->rtt_ns > CUT_ABOVE_NS && compat->window > CUT_ABOVE_WINDOW)
		compat->window -= WINDOW_CUT;
}

static void take(void *context, const struct arrival *arrival)
{
	struct compat *compat = context;
	bool is_data = arrival->from.udp == &compat->sockets[DATA_CHANNEL];
	struct header header;

	memcpy(&header, arrival->datagram, sizeof(header));
	header = swapped(header);
	if (arrival->bytes != (is_data ? DATA_BYTES : sizeof(header)) || header.sent_ns < 0 ||
	    (is_data ? header.sequence < 0 : header.sequence != NONE))
		compat->ignored++;
	else if (is_data)
		take_data(compat, header, arrival);
	else if (header.acknowledged != NONE && header.sender == compat->own_id &&
		 header.acknowledged < compat->next)
		take_ack(compat, header, arrival->time_ns);
	else if (header.acknowledged != NONE || !compat->is_server)
		compat->ignored++;
	else if (compat->has_session && header.sender == compat->session)
		compat->heard_ns = arrival->time_ns;
	else
		welcome(compat, header.sender, arrival);
}

static void send_data(struct compat *compat, int64_t now)
{
	const struct route *route = &compat->routes[DATA_CHANNEL];
	int left = compat->window - (compat->next - compat->acknowledged - 1), sent = 1;

	if (!route->udp || (compat->is_server && now - compat->heard_ns > SILENCE_NS))
		return;
	if (now - compat->sent_ns >= SECOND)
		left = MAX(left, 1);
	for (; left > 0 && sent && compat->next < INT32_MAX - BATCH; left -= sent) {
		compat->sent_ns = now_ns();
		sent = send_headers(route, (struct header){ compat->next, NONE, compat->sent_ns, 0,
							    compat->own_id, 0 },
				    DATA_BYTES, MIN(left, BATCH));
		compat->next += sent;
		compat->sent_bytes += sent * (DATA_BYTES + ip_overhead_bytes(&route->peer));
	}
}

/* Waits for datagrams, handles them and sends data. Returns the current time. */
static int64_t poll_once(struct compat *compat)
{
	int64_t now;

	await_udp(compat->sockets, CHANNEL_COUNT, 100 * MS);
	receive_all(&compat->sockets[FEEDBACK_CHANNEL], take, compat);
	receive_all(&compat->sockets[DATA_CHANNEL], take, compat);
	now = now_ns();
	if (compat->has_session) {
		send_data(compat, now);
		flush_log_if_due(&compat->log, now);
	}
	return now;
}

static void serve(struct compat *compat, const struct options *options)
{
	fill_random(&compat->own_id, sizeof(compat->own_id));
	compat->own_id &= 0x3fffff; /* a process id, as in the original, so never a client's date */
	for (int channel = 0; channel < CHANNEL_COUNT; channel++)
		open_udp(&compat->sockets[channel], options->interface, options->port + channel,
			 "--interface");
	say("Listening on UDP ports %u and %u. Logs go to %s/", options->port, options->port + 1,
	    options->out);
	while (!interruptions() && !(compat->has_session && compat->log.error))
		poll_once(compat);
}

static void record(struct compat *compat, const struct options *options)
{
	int64_t start_ns = now_ns(), now = start_ns, seconds = 0, down_bytes = 0, up_bytes = 0;

	refuse_to_replace(options);
	open_udp(&compat->sockets[DATA_CHANNEL], options->interface, 0, "--interface");
	open_udp(&compat->sockets[FEEDBACK_CHANNEL], options->feedback_interface, 0,
		 "--feedback-interface");
	compat->routes[DATA_CHANNEL] = (struct route){ .udp = &compat->sockets[0], options->server };
	compat->routes[FEEDBACK_CHANNEL] =
		(struct route){ .udp = &compat->sockets[1], options->feedback_server };
	compat->routes[FEEDBACK_CHANNEL].peer.port++;
	compat->own_id = start_ns / SECOND;
	open_client_log(&compat->log, options, (uint32_t)compat->own_id);
	start_session(compat, compat->own_id, now);
	while (!interruptions() && !compat->log.error && now - start_ns < options->duration_ns &&
	       compat->sent_bytes + compat->arrived_bytes < options->cap_bytes) {
		if (now - start_ns >= seconds * SECOND) {
			send_headers(&compat->routes[FEEDBACK_CHANNEL],
				     (struct header){ NONE, NONE, now, 0, compat->own_id, 0 },
				     sizeof(struct header), 1);
			say("%4" PRId64 " s  down %6.2f Mbit/s  up %6.2f Mbit/s  RTT %4.0f ms  used %.1f MB",
			    seconds++, (compat->arrived_bytes - down_bytes) * 8 / 1e6,
			    (compat->acknowledged_bytes - up_bytes) * 8 / 1e6, compat->rtt_ns / 1e6,
			    (compat->sent_bytes + compat->arrived_bytes) / 1e6);
			down_bytes = compat->arrived_bytes;
			up_bytes = compat->acknowledged_bytes;
		}
		now = poll_once(compat);
	}
	say("The uplink is in the server's log, which this protocol cannot collect.");
}

enum status run_compat(const struct options *options)
{
	static struct compat compat;

	say("Warning: --compat has no authentication. Anyone who reaches the server's ports can aim "
	    "its traffic at any address. Keep it behind a firewall.");
	compat.is_server = options->role == SERVER;
	if (compat.is_server)
		serve(&compat, options);
	else
		record(&compat, options);
	if (compat.has_session)
		close_log(&compat.log, compat.ignored);
	if (compat.log.error)
		say("Cannot write the log: %s. It holds what came before.", strerror(compat.log.error));
	say("Ignored %" PRIu64 " malformed datagrams.", compat.ignored);
	return compat.log.error ? FAILED : DONE;
}
