// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Brings the server's log to the client, on the same port and under the same token. The client
 * asks for a block of chunks, and again for those that were lost.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "flow.h"
#include "roles.h"

#define BLOCK_BYTES (BLOCK_CHUNKS * CHUNK_BYTES)
#define WHOLE_BLOCK ((1LL << BLOCK_CHUNKS) - 1)
#define FIRST_WAIT_NS (300 * MS)
#define LONGEST_WAIT_NS (2 * SECOND)
#define GIVE_UP_NS (30 * SECOND)

struct collection {
	struct key key;
	struct message fetch;
	int64_t log_bytes; /* -1 until the first chunk */
	int64_t heard_ns, ask_ns, wait_ns;
	bool is_refused;
	uint8_t block[BLOCK_BYTES];
};

void send_chunks(struct key key, const struct route *route, const struct message *fetch, int fd)
{
	uint8_t datagram[1][DATAGRAM_ROOM];
	struct stat file;

	if (fstat(fd, &file))
		return;
	for (int i = 0; i < BLOCK_CHUNKS; i++) {
		int64_t number = fetch->fetch.block * BLOCK_CHUNKS + i;
		int64_t wanted = fetch->fetch.wanted_chunks >> i;
		struct message chunk = { .session = fetch->session, .sent_ns = fetch->sent_ns,
					 .chunk = { number, file.st_size, wanted == 1 } };
		ssize_t bytes;

		if (!(wanted & 1))
			continue;
		bytes = pread(fd, datagram[0] + HEADER_BYTES, CHUNK_BYTES, number * CHUNK_BYTES);
		if (bytes <= 0)
			return;
		chunk.kind = kind_of(CHUNK, DATA_CHANNEL, bytes);
		encode(key, &chunk, datagram[0]);
		send_batch(route, datagram, HEADER_BYTES + bytes, 1);
	}
}

static int64_t block_bytes(const struct collection *collection)
{
	return MAX(0, MIN(BLOCK_BYTES, collection->log_bytes - collection->fetch.fetch.block * BLOCK_BYTES));
}

static void take_chunk(struct collection *collection, const struct message *message,
		       const struct arrival *arrival)
{
	int64_t index = message->chunk.number - collection->fetch.fetch.block * BLOCK_CHUNKS;
	int64_t *wanted = &collection->fetch.fetch.wanted_chunks;

	if (index < 0 || index >= BLOCK_CHUNKS || !(*wanted >> index & 1))
		return;
	collection->log_bytes = message->chunk.log_bytes;
	memcpy(collection->block + index * CHUNK_BYTES, arrival->datagram + HEADER_BYTES,
	       BODY_BYTES(message));
	*wanted &= ((1LL << howmany(block_bytes(collection), CHUNK_BYTES)) - 1) & ~(1LL << index);
	collection->heard_ns = arrival->time_ns;
	collection->wait_ns = FIRST_WAIT_NS;
	collection->ask_ns = message->chunk.is_last_asked ? 0 : arrival->time_ns + FIRST_WAIT_NS;
}

static void take(void *context, const struct arrival *arrival)
{
	struct collection *collection = context;
	struct message message;

	if (decode(collection->key, arrival->datagram, arrival->bytes, &message) != GENUINE ||
	    message.session != collection->fetch.session)
		return;
	if (TYPE(&message) == CHUNK) {
		take_chunk(collection, &message, arrival);
	} else if (TYPE(&message) == CHALLENGE && message.cookie != collection->fetch.fetch.cookie) {
		collection->fetch.fetch.cookie = message.cookie;
		collection->ask_ns = 0;
	} else if (TYPE(&message) == REFUSAL && message.refusal == NO_SUCH_LOG) {
		collection->is_refused = true;
	} else if (TYPE(&message) == FLOW) { /* the queue is still draining, ahead of the chunks */
		collection->heard_ns = arrival->time_ns;
	}
}

/* Fetches the server's log into `fd`. Returns what went wrong, or NULL. */
static const char *fetch_into(int fd, struct collection *collection, const struct route *route)
{
	int earlier_interruptions = interruptions();

	while (interruptions() == earlier_interruptions) {
		int64_t now = now_ns();

		if (collection->is_refused)
			return "the server has no log of this recording";
		if (now - collection->heard_ns > GIVE_UP_NS)
			return "the server does not answer";
		if (!collection->fetch.fetch.wanted_chunks) {
			if (!write_all(fd, collection->block, block_bytes(collection)))
				return strerror(errno);
			collection->fetch.fetch.block++;
			if (!block_bytes(collection))
				return NULL;
			collection->fetch.fetch.wanted_chunks = WHOLE_BLOCK;
			collection->ask_ns = 0;
		}
		if (now >= collection->ask_ns) {
			send_message(collection->key, route, collection->fetch, 0);
			collection->ask_ns = now + collection->wait_ns;
			collection->wait_ns = MIN(2 * collection->wait_ns, LONGEST_WAIT_NS);
		}
		await_udp(route->udp, 1, collection->ask_ns - now);
		receive_all(route->udp, take, collection);
	}
	return "interrupted";
}

/* Fetches the server's log, and writes it atomically as NAME.server.log. */
enum status collect(const struct options *options, const struct route *route, int64_t session)
{
	static struct collection collection;
	char *partial = strdup(out_path(options, "server.log.partial"));
	int fd = open(partial, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	const char *problem;

	collection = (struct collection){
		.key = key_of_token(options->token), .log_bytes = -1,
		.heard_ns = now_ns(), .wait_ns = FIRST_WAIT_NS,
		.fetch = { .kind = FETCH, .session = session, .fetch.wanted_chunks = WHOLE_BLOCK },
	};
	say("Collecting the server's log.");
	problem = fd < 0 ? strerror(errno) : fetch_into(fd, &collection, route);
	if (fd >= 0 && (close(fd) || (!problem && rename(partial, out_path(options, "server.log")))))
		problem = strerror(errno);
	unlink(partial);
	free(partial);
	if (problem)
		say("The server's log, which holds the uplink, was not collected: %s.\n"
		    "Run \"collect\" in place of \"client\", with the same host and --out, or copy %s "
		    "from the server to %s.",
		    problem, server_log_name(session), out_path(options, "server.log"));
	return problem ? FAILED : DONE;
}

enum status run_collect(const struct options *options)
{
	struct udp udp;

	open_udp(&udp, options->interface, 0, "--interface");
	return collect(options, &(struct route){ .udp = &udp, .peer = options->server },
		       logged_session(options));
}
