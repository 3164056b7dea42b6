// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens a session, decides who sends and for how long, and keeps both ends within the data cap. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "flow.h"
#include "roles.h"

#define HELLO_EVERY_NS (250 * MS)
#define ANSWER_WITHIN_NS (10 * SECOND)
#define BETWEEN_PHASES_NS (2 * SECOND) /* for the downlink's queue to drain */
/* What is kept back from the cap: for the server's log, and for probes after the last data. */
#define LOG_BYTES_PER_PACKET 32
#define RESERVE_BYTES 100000
#define NEARLY_ALL_PCT 97

struct client {
	const struct options *options;
	struct flow flow;
	struct udp sockets[CHANNEL_COUNT];
	int channels;
	struct ignored_counts ignored;
	int64_t cookies[CHANNEL_COUNT], greeted_ns[CHANNEL_COUNT];
	bool is_welcome[CHANNEL_COUNT];
	const char *refusal;
	int64_t start_ns, shown_ns, granted_bytes;
};

static const char *const refusals[REFUSAL_COUNT] = {
	[BUSY] = "The server is busy with another client. Try again later, or on another --port.",
	[SESSION_OVER] = "The server has ended the session. Its own output says why.",
	[CANNOT_LOG] = "The server cannot write its log. Make room in its --out folder.",
	[NO_SUCH_LOG] = "The server has no log of this session.",
};

static void greet(struct client *client, enum channel channel, int64_t now)
{
	const struct options *options = client->options;
	struct message hello = {
		.kind = kind_of(HELLO, channel, 0), .session = client->flow.session,
		.hello = { client->cookies[channel], options->packet_bytes, client->flow.has_feedback,
			   options->duration_ns * (options->directions == IN_TURN ? 2 : 1),
			   options->delay_every_ns },
	};

	/* The first HELLOs are full-sized, so that a path that cannot carry data fails at once. */
	send_message(client->flow.key, &client->flow.routes[channel], hello,
		     channel == DATA_CHANNEL && !client->start_ns ? options->packet_bytes : 0);
	client->greeted_ns[channel] = now;
}

static void take_challenge(struct client *client, const struct message *challenge, int64_t now)
{
	enum channel channel = CHANNEL(challenge);
	bool is_new = challenge->cookie != client->cookies[channel];

	client->cookies[channel] = challenge->cookie;
	if (is_new && client->start_ns && channel == DATA_CHANNEL)
		add_record(&client->flow.log, (struct record){ .kind = LOG_MOVE, .time_ns = now });
	if (is_new || now - client->greeted_ns[channel] >= HELLO_EVERY_NS)
		greet(client, channel, now);
}

static void take(void *context, const struct arrival *arrival)
{
	struct client *client = context;
	struct message message;

	if (arrival->from.udp == &client->sockets[DATA_CHANNEL])
		log_overflow(&client->flow.log, arrival);
	if (!read_message(client->flow.key, arrival, &message, &client->ignored) ||
	    message.session != client->flow.session ||
	    arrival->from.udp != &client->sockets[CHANNEL(&message)])
		return;
	if (TYPE(&message) == FLOW)
		receive_flow(&client->flow, &message, arrival);
	else if (TYPE(&message) == CHALLENGE)
		take_challenge(client, &message, arrival->time_ns);
	else if (TYPE(&message) == WELCOME)
		client->is_welcome[CHANNEL(&message)] = true;
	else if (TYPE(&message) == REFUSAL)
		client->refusal = refusals[message.refusal];
}

static void receive(struct client *client)
{
	for (int channel = 0; channel < client->channels; channel++)
		receive_all(&client->sockets[channel], take, client);
}

static void explain_silence(const struct client *client, enum channel channel)
{
	const char *peer = address_text(&client->flow.routes[channel].peer);
	const char *link = channel == DATA_CHANNEL ? "" : " by the feedback interface";
	int error = client->sockets[channel].last_error;

	if (error)
		say("Cannot send to %s%s: %s. Check the %s.", peer, link, strerror(error),
		    error == EMSGSIZE ? "interface's MTU, and give a smaller --packet-size" :
					"interface and its routes");
	else
		say("No answer from %s%s. Check that the server runs, that its firewall lets UDP in, and "
		    "that both ends have the same token. If so, try --packet-size 1280B.", peer, link);
}

static bool join(struct client *client, enum channel channel)
{
	int64_t now = now_ns(), deadline_ns = now + ANSWER_WITHIN_NS;

	for (; !client->is_welcome[channel]; now = now_ns()) {
		if (interruptions() || client->refusal) {
			say("%s", client->refusal ?: "Interrupted.");
			return false;
		}
		if (now > deadline_ns || client->sockets[channel].last_error == EMSGSIZE) {
			explain_silence(client, channel);
			return false;
		}
		if (now - client->greeted_ns[channel] >= HELLO_EVERY_NS)
			greet(client, channel, now);
		await_udp(client->sockets, client->channels, HELLO_EVERY_NS);
		receive(client);
	}
	return true;
}

/* The bytes that both ends have sent. Lost ones count too: an operator may charge for them. */
static int64_t used_bytes(const struct flow *flow)
{
	return flow->progress.position_bytes + flow->peer.position_bytes;
}

static void show_progress(struct client *client, int64_t now)
{
	const struct flow *flow = &client->flow;
	const struct report *down = &flow->gauge.report, *up = &flow->window.report;
	int64_t rtt_ns = down->least_transit_ns + up->least_transit_ns;
	bool is_live = now - flow->gauge.last_arrival_ns < SECOND || flow->has_feedback;

	if (now - client->shown_ns < SECOND || !flow->window.report_ns)
		return;
	client->shown_ns += (now - client->shown_ns) / SECOND * SECOND;
	say("%4" PRId64 " s  down %6.2f Mbit/s, queue %4" PRId64 " ms  up %6.2f Mbit/s, queue %4" PRId64
	    " ms  base RTT %3" PRId64 " ms  used %.1f MB%s",
	    (int64_t)((now - client->start_ns) / SECOND), down->recent_bytes_per_s * 8 / 1e6,
	    (int64_t)(down->queue_delay_ns / MS), up->recent_bytes_per_s * 8 / 1e6,
	    (int64_t)(up->queue_delay_ns / MS), (int64_t)(rtt_ns / MS), used_bytes(flow) / 1e6,
	    is_live ? "" : "  (the server is not heard)");
}

/*
 * The server may send only what the client has granted, and a grant cannot be taken back, so the
 * cap holds even when no report gets through. Returns the position that the client may send to.
 */
static int64_t share_cap(struct client *client, enum directions directions, int64_t cap_bytes)
{
	struct flow *flow = &client->flow;
	int64_t spare_bytes = cap_bytes - used_bytes(flow);

	if (directions != UP)
		client->granted_bytes = MAX(client->granted_bytes, flow->peer.position_bytes +
					    (directions == DOWN ? spare_bytes * 9 / 10 : spare_bytes / 2));
	flow->allowance_bytes = directions == UP ? 0 : client->granted_bytes;
	return cap_bytes - MAX(client->granted_bytes, flow->peer.position_bytes);
}

/*
 * Records these directions for `length_ns`, and returns whether the recording may go on.
 * With a cap of 0, neither end sends data.
 */
static bool run_phase(struct client *client, enum directions directions, int64_t length_ns,
		      int64_t cap_bytes)
{
	struct flow *flow = &client->flow;
	int64_t now = now_ns(), end_ns = now + length_ns;

	for (; now < end_ns; now = now_ns()) {
		int64_t usable_bytes =
			cap_bytes - RESERVE_BYTES - flow->progress.sequence * LOG_BYTES_PER_PACKET;
		int64_t limit_bytes = share_cap(client, directions, usable_bytes);

		if (interruptions() || client->refusal || flow->log.error)
			return false;
		if (cap_bytes && (100 * used_bytes(flow) >= NEARLY_ALL_PCT * usable_bytes ||
				  (directions != DOWN &&
				   flow->progress.position_bytes + flow->packet_bytes > limit_bytes))) {
			say("Stopping, to stay within the data cap.");
			break;
		}
		send_flow(flow, cap_bytes && directions != DOWN ? limit_bytes : 0, now);
		update_log(flow, now);
		show_progress(client, now);
		sleep_ns(tick_ns(flow));
		receive(client);
	}
	return true;
}

static void record(struct client *client)
{
	const struct options *options = client->options;
	int64_t duration_ns = options->duration_ns, cap_bytes = options->cap_bytes;

	say("Recording for %g s%s, or up to %g MB. Ctrl-C ends it early and keeps the result.",
	    duration_ns / 1e9, options->directions == IN_TURN ? " each way" : "", cap_bytes / 1e6);
	client->start_ns = client->shown_ns = client->flow.awake_ns = now_ns();
	if (options->directions != IN_TURN)
		run_phase(client, options->directions, duration_ns, cap_bytes);
	else if (run_phase(client, DOWN, duration_ns, cap_bytes * 2 / 3) &&
		 run_phase(client, UP, BETWEEN_PHASES_NS, 0))
		run_phase(client, UP, duration_ns, cap_bytes);
	say("Used %.1f MB.", used_bytes(&client->flow) / 1e6);
}

enum status run_client(const struct options *options)
{
	static struct client client;
	struct flow *flow = &client.flow;
	enum status status;

	refuse_to_replace(options);
	client.options = options;
	*flow = (struct flow){
		.key = key_of_token(options->token), .packet_bytes = options->packet_bytes,
		.has_feedback = options->feedback_interface,
		.window.delay_every_ns = options->delay_every_ns,
		.routes[DATA_CHANNEL] = { .udp = &client.sockets[DATA_CHANNEL], .peer = options->server },
	};
	client.channels = flow->has_feedback ? 2 : 1;
	open_udp(&client.sockets[DATA_CHANNEL], options->interface, 0, "--interface");
	if (flow->has_feedback) {
		open_udp(&client.sockets[FEEDBACK_CHANNEL], options->feedback_interface, 0,
			 "--feedback-interface");
		flow->routes[FEEDBACK_CHANNEL] = (struct route){ .udp = &client.sockets[FEEDBACK_CHANNEL],
								 .peer = options->feedback_server };
	}
	fill_random(&flow->session, sizeof(flow->session));
	open_client_log(&flow->log, options, flow->session);
	start_flow(flow, now_ns());
	if (!join(&client, DATA_CHANNEL) || (flow->has_feedback && !join(&client, FEEDBACK_CHANNEL))) {
		unlink(out_path(options, "client.log"));
		return FAILED;
	}
	record(&client);
	close_log(&flow->log, client.ignored.malformed + client.ignored.forged);
	if (client.refusal)
		say("%s", client.refusal);
	if (flow->log.error)
		report_log_error(&flow->log, options);
	status = collect(options, &flow->routes[client.channels - 1], flow->session);
	return client.refusal || flow->log.error ? FAILED : status;
}
