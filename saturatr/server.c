// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Serves one session at a time. Without the token, a datagram gets no answer. With it, an address
 * gets one CHALLENGE, no larger than what it sent, until it shows the cookie from that.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "flow.h"
#include "roles.h"

#define COOKIE_EPOCH_NS (30 * SECOND) /* a cookie is valid for one to two epochs */
#define CHALLENGE_EVERY_NS (50 * MS)
#define CHALLENGE_BURST 8
#define OVERTIME_NS (60 * SECOND) /* a client that outstays its duration by this is gone */
#define FETCHERS 64

struct server {
	struct key key, cookie_key;
	struct udp udp;
	struct ignored_counts ignored;
	int64_t challenged_ns;
	struct {
		int64_t session, newest_ns;
	} fetchers[FETCHERS];
	unsigned int fetcher_count;

	bool has_session, is_silent;
	struct flow flow;
	int64_t heard_ns, end_ns, allowance_bytes, greeted_ns[CHANNEL_COUNT];
};

static int64_t cookie(const struct server *server, const struct message *message,
		      const struct arrival *arrival, int epochs_ago)
{
	const struct address *peer = &arrival->from.peer;
	int64_t words[5] = { message->session, arrival->time_ns / COOKIE_EPOCH_NS - epochs_ago,
			     peer->port };

	memcpy(&words[3], &peer->host, sizeof(peer->host));
	return siphash(server->cookie_key, words, sizeof(words));
}

static void answer(const struct server *server, const struct message *message,
		   const struct arrival *arrival, enum type type, int64_t word)
{
	send_message(server->key, &arrival->from,
		     (struct message){ .kind = kind_of(type, CHANNEL(message), 0),
				       .session = message->session, .cookie = word }, 0);
}

static void challenge(struct server *server, const struct message *message,
		      const struct arrival *arrival)
{
	int64_t now = arrival->time_ns;

	if (server->challenged_ns > now)
		return;
	server->challenged_ns = MAX(server->challenged_ns, now - CHALLENGE_BURST * CHALLENGE_EVERY_NS) +
				CHALLENGE_EVERY_NS;
	answer(server, message, arrival, CHALLENGE, cookie(server, message, arrival, 0));
}

static void end_session(struct server *server, const char *reason)
{
	struct flow *flow = &server->flow;

	close_log(&flow->log, server->ignored.malformed + server->ignored.forged);
	server->has_session = false;
	say("Session %016" PRIx64 " ended: %s. Sent %.1f MB, received %.1f MB.", flow->session, reason,
	    flow->progress.position_bytes / 1e6, flow->gauge.arrived_bytes / 1e6);
}

static bool is_current(const struct server *server, const struct message *message)
{
	return server->has_session && message->session == server->flow.session;
}

/*
 * Starts the session that a HELLO asks for, or refuses it. A session that has run before already
 * has a log, so a replayed HELLO cannot restart it.
 */
static bool start_session(struct server *server, const struct message *hello,
			  const struct arrival *arrival)
{
	const char *name = server_log_name(hello->session);
	struct flow *flow = &server->flow;
	bool has_run = !access(name, F_OK);

	if (has_run || (server->has_session && !server->is_silent)) {
		answer(server, hello, arrival, REFUSAL, has_run ? SESSION_OVER : BUSY);
		return false;
	}
	if (server->has_session)
		end_session(server, "another client has come");
	*flow = (struct flow){
		.key = server->key, .session = hello->session,
		.packet_bytes = hello->hello.packet_bytes, .has_feedback = hello->hello.has_feedback,
		.window.delay_every_ns = hello->hello.delay_every_ns,
	};
	if (!open_log(&flow->log, name, "server", hello->session, "protocol own\n")) {
		say("Cannot write %s: %s.", name, strerror(errno));
		answer(server, hello, arrival, REFUSAL, CANNOT_LOG);
		return false;
	}
	start_flow(flow, arrival->time_ns);
	server->has_session = true;
	server->is_silent = false;
	server->allowance_bytes = server->greeted_ns[0] = server->greeted_ns[1] = 0;
	server->end_ns = arrival->time_ns + hello->hello.duration_ns + OVERTIME_NS;
	say("Session %016" PRIx64 " from %s.", hello->session, address_text(&arrival->from.peer));
	return true;
}

static void take_hello(struct server *server, const struct message *hello,
		       const struct arrival *arrival)
{
	enum channel channel = CHANNEL(hello);
	struct route *route = &server->flow.routes[channel];

	if (!is_current(server, hello) && !start_session(server, hello, arrival))
		return;
	if (hello->sent_ns <= server->greeted_ns[channel])
		return;
	server->greeted_ns[channel] = hello->sent_ns;
	if (route->udp && !same_address(&route->peer, &arrival->from.peer))
		say("The client has moved to %s.", address_text(&arrival->from.peer));
	*route = arrival->from;
	server->heard_ns = arrival->time_ns;
	answer(server, hello, arrival, WELCOME, 0);
}

static void take_flow(struct server *server, const struct message *message,
		      const struct arrival *arrival)
{
	const struct route *route = &server->flow.routes[CHANNEL(message)];
	bool is_proved = is_current(server, message) && route->udp &&
			 same_address(&route->peer, &arrival->from.peer);

	/* From a new address the uplink is still measured, but it keeps no data flowing to the old. */
	if (is_current(server, message) && receive_flow(&server->flow, message, arrival) && is_proved) {
		server->heard_ns = arrival->time_ns;
		server->allowance_bytes = message->flow.allowance_bytes;
	}
	if (!is_proved)
		challenge(server, message, arrival);
}

/* Tells a new FETCH from a replayed one. Each draws many chunks, so it is answered only once. */
static bool is_new_fetch(struct server *server, const struct message *fetch)
{
	unsigned int at = 0;

	while (at < FETCHERS && server->fetchers[at].session != fetch->session)
		at++;
	if (at == FETCHERS)
		at = server->fetcher_count++ % FETCHERS;
	else if (fetch->sent_ns <= server->fetchers[at].newest_ns)
		return false;
	server->fetchers[at].session = fetch->session;
	server->fetchers[at].newest_ns = fetch->sent_ns;
	return true;
}

static void take_fetch(struct server *server, const struct message *fetch,
		       const struct arrival *arrival)
{
	int fd;

	if (!is_new_fetch(server, fetch))
		return;
	fd = open(server_log_name(fetch->session), O_RDONLY);
	if (fd < 0) {
		answer(server, fetch, arrival, REFUSAL, NO_SUCH_LOG);
		return;
	}
	send_chunks(server->key, &arrival->from, fetch, fd);
	close(fd);
}

static void take(void *context, const struct arrival *arrival)
{
	struct server *server = context;
	struct message message;

	if (server->has_session)
		log_overflow(&server->flow.log, arrival);
	if (!read_message(server->key, arrival, &message, &server->ignored))
		return;
	/* A request to stop sending needs no proof of the address. */
	if (TYPE(&message) == FETCH && is_current(server, &message))
		end_session(server, "the client is done");
	if (TYPE(&message) == FLOW)
		take_flow(server, &message, arrival);
	else if (TYPE(&message) != HELLO && TYPE(&message) != FETCH)
		server->ignored.malformed++;
	else if (message.cookie != cookie(server, &message, arrival, 0) &&
		 message.cookie != cookie(server, &message, arrival, 1))
		challenge(server, &message, arrival);
	else if (TYPE(&message) == HELLO)
		take_hello(server, &message, arrival);
	else
		take_fetch(server, &message, arrival);
}

/* Runs one tick of the session. A silent client may just be in a tunnel, so its session waits. */
static void serve_session(struct server *server, int64_t now)
{
	bool is_silent = now - server->heard_ns > SILENCE_NS;

	if (is_silent != server->is_silent)
		say(is_silent ? "The client is silent. Sending nothing." : "The client is back.");
	server->is_silent = is_silent;
	if (!is_silent)
		send_flow(&server->flow, server->allowance_bytes, now);
	update_log(&server->flow, now);
	if (server->flow.log.error)
		end_session(server, strerror(server->flow.log.error));
	else if (now > server->end_ns)
		end_session(server, "its time is up");
}

enum status run_server(const struct options *options)
{
	static struct server server;

	server.key = key_of_token(options->token);
	fill_random(&server.cookie_key, sizeof(server.cookie_key));
	open_udp(&server.udp, options->interface, options->port, "--interface");
	say("Listening on UDP port %u. Logs go to %s/", options->port, options->out);
	while (!interruptions()) {
		if (server.has_session && !server.is_silent)
			sleep_ns(tick_ns(&server.flow));
		else
			await_udp(&server.udp, 1, server.has_session ? 50 * MS : SECOND);
		receive_all(&server.udp, take, &server);
		if (server.has_session)
			serve_session(&server, now_ns());
	}
	if (server.has_session)
		end_session(&server, "the server was stopped");
	say("Ignored %" PRIu64 " malformed datagrams, and %" PRIu64 " with a wrong token.",
	    server.ignored.malformed, server.ignored.forged);
	return DONE;
}
