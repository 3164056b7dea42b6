// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Feeds one role of saturatr damaged datagrams, most of them correctly signed, so that they get
 * past the token. Nothing is sent: its sockets are closed. fuzz/sanitized builds and runs it, with
 * ROLE_SOURCE as the role's file and ROLE_server, ROLE_client, ROLE_collect or ROLE_compat defined.
 */
#include <stdio.h>
#include <stdlib.h>

#include ROLE_SOURCE

/* Mostly small or near a power of two, where the checks are. */
static int64_t odd_word(void)
{
	uint64_t any = (uint64_t)random() << 33 ^ random();

	switch (random() % 4) {
	case 0: return random() % 4 - 1;
	case 1: return (1ULL << random() % 64) - random() % 2;
	case 2: return any >> random() % 64;
	default: return -(any >> random() % 64);
	}
}

#ifdef ROLE_compat
static void feed(struct arrival *arrival)
{
	static struct compat compat = { .is_server = true, .sockets = { { .fd = -1 }, { .fd = -1 } } };
	struct header header = { odd_word(), odd_word(), odd_word(), odd_word(), random() % 2, 0 };

	arrival->from.udp = &compat.sockets[random() % 2];
	arrival->bytes = random() % 4 ? (random() % 2 ? DATA_BYTES : sizeof(header)) : arrival->bytes;
	memcpy(arrival->datagram, &header, sizeof(header));
	take(&compat, arrival);
	if (compat.has_session)
		send_data(&compat, arrival->time_ns);
}
#else
static void sign_damaged(struct key key, struct message message, struct arrival *arrival)
{
	int64_t words[MESSAGE_WORDS];

	memcpy(words, &message, sizeof(words));
	for (int changes = random() % 8; changes; changes--)
		words[3 + random() % (MESSAGE_WORDS - 3)] = odd_word();
	memcpy(&message, words, sizeof(words));
	encode(key, &message, arrival->datagram);
	if (random() % 10 == 0)
		arrival->datagram[random() % HEADER_BYTES] = random();
}
#endif

#ifdef ROLE_client
static void feed(struct arrival *arrival)
{
	static struct options options = { .packet_bytes = 1400 };
	static struct client client;
	struct flow *flow = &client.flow;
	enum channel channel = random() % CHANNEL_COUNT;
	enum type type = random() % 10 ? FLOW : random() % TYPE_COUNT;
	int64_t now = arrival->time_ns, limit_bytes;

	if (!client.options || random() % 1000 == 0) {
		client = (struct client){ .options = &options, .start_ns = now, .shown_ns = now };
		*flow = (struct flow){ .packet_bytes = 1400, .log.fd = -1, .has_feedback = random() % 2,
				       .window.delay_every_ns = 2 * SECOND };
		for (int i = 0; i < CHANNEL_COUNT; i++) {
			client.sockets[i].fd = -1;
			flow->routes[i].udp = &client.sockets[i];
		}
		start_flow(flow, now);
	}
	arrival->from.udp = &client.sockets[channel];
	sign_damaged(flow->key, (struct message){ .kind = kind_of(type, channel, 0), .sent_ns = now },
		     arrival);
	take(&client, arrival);
	limit_bytes = share_cap(&client, random() % IN_TURN, MAX_CAP_BYTES);
	send_flow(flow, limit_bytes, now);
	update_log(flow, now);
	show_progress(&client, now);
}
#endif

#ifdef ROLE_collect
static void feed(struct arrival *arrival)
{
	static struct collection collection;
	enum type type = random() % 10 ? CHUNK : random() % TYPE_COUNT;
	struct message message = {
		.kind = kind_of(type, DATA_CHANNEL, random() % (CHUNK_BYTES + 50)),
		.chunk = { random() % (3 * BLOCK_CHUNKS), random() % (3 * BLOCK_BYTES), random() % 2 },
	};

	if (!collection.fetch.fetch.wanted_chunks) {
		collection.fetch.fetch.block = random() % 3;
		collection.fetch.fetch.wanted_chunks = WHOLE_BLOCK;
	}
	sign_damaged(collection.key, message, arrival);
	take(&collection, arrival);
}
#endif

#ifdef ROLE_server
static void feed(struct arrival *arrival)
{
	static struct server server = { .udp.fd = -1 };
	static int64_t session;
	struct message message = { .session = session, .sent_ns = arrival->time_ns };
	enum type type = random() % 100 ? FLOW : random() % 50 ? HELLO : random() % TYPE_COUNT;

	arrival->from.udp = &server.udp;
	message.kind = kind_of(type, random() % CHANNEL_COUNT, 0);
	if (type == HELLO)
		message.hello = (typeof(message.hello)){ 0, 1400, random() % 2, 600 * SECOND, SECOND };
	if (type != FLOW)
		message.cookie = cookie(&server, &message, arrival, 0);
	sign_damaged(server.key, message, arrival);
	take(&server, arrival);
	if (server.has_session)
		serve_session(&server, arrival->time_ns);
	else if (random() % 100 == 0)
		session++;
}
#endif

int main(int count, char **words)
{
	static struct arrival arrival;

	start_system();
	arrival.time_ns = now_ns();
	for (long left = count > 1 ? atol(words[1]) : 100000; left; left--) {
		arrival.time_ns += random() % (random() % 1000 ? 5 * MS : 2 * SECOND);
		arrival.bytes = random() % (DATAGRAM_ROOM + 1);
		arrival.from.peer.port = random() % 100 == 0;
		feed(&arrival);
	}
	puts("No fault was found.");
	return 0;
}
