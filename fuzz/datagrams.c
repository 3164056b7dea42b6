// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Feeds saturatr's server damaged datagrams, most of them correctly signed, so that they get past
 * the token. Nothing is sent: its socket is closed. Give it an empty folder to work in:
 *
 *   gcc -g -O1 -D_GNU_SOURCE -fsanitize=address,undefined -fno-sanitize-recover=all -I saturatr \
 *       fuzz/datagrams.c $(ls saturatr/[a-z]*.c | grep -v -e /main.c -e /server.c -e /compat.c) \
 *       -o /tmp/datagrams && (cd "$(mktemp -d)" && /tmp/datagrams 1000000 2>&1 | tail)
 *
 * With -DCOMPAT it feeds the original's protocol to the server of that.
 */
#include <stdio.h>
#include <stdlib.h>

#ifdef COMPAT
#include "compat.c"
#else
#include "server.c"
#endif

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

#ifdef COMPAT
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
static void feed(struct arrival *arrival)
{
	static struct server server = { .udp.fd = -1 };
	static int64_t session;
	struct message message = { .session = session, .sent_ns = arrival->time_ns };
	enum type type = random() % 100 ? FLOW : random() % 50 ? HELLO : random() % TYPE_COUNT;
	int64_t words[MESSAGE_WORDS];

	arrival->from.udp = &server.udp;
	message.kind = kind_of(type, random() % CHANNEL_COUNT, 0);
	if (type == HELLO)
		message.hello = (typeof(message.hello)){ 0, 1400, random() % 2, 600 * SECOND, SECOND };
	if (type != FLOW)
		message.cookie = cookie(&server, &message, arrival, 0);
	memcpy(words, &message, sizeof(words));
	for (int changes = random() % 8; changes; changes--)
		words[3 + random() % (MESSAGE_WORDS - 3)] = odd_word();
	memcpy(&message, words, sizeof(words));
	encode(server.key, &message, arrival->datagram);
	if (random() % 10 == 0)
		arrival->datagram[random() % HEADER_BYTES] = random();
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
