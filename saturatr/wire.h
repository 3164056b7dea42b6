/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Our datagrams. Each is a header of big-endian 64-bit words: a signature, then a struct message.
 * After it comes padding, or in a CHUNK a piece of the server's log.
 *
 *   client                       server
 *   HELLO               ->                  once on each channel, at the size of a data packet
 *                       <-       CHALLENGE  a cookie, which only that address can have learnt
 *   HELLO with cookie   ->
 *                       <-       WELCOME or REFUSAL
 *   FLOW               <->       FLOW       from a new address, it draws a new CHALLENGE
 *   FETCH with cookie   ->                  ends the session
 *                       <-       CHUNKs
 */
#pragma once
#include "siphash.h"
#include "system.h"

#define WIRE_MAGIC 0x7361747572000001 /* "satur", and the version */
#define MESSAGE_WORDS 18
#define HEADER_BYTES (8 * (1 + MESSAGE_WORDS))
#define MIN_PACKET_BYTES 1280 /* these two are IP packets; a full CHUNK fits the lesser */
#define MAX_PACKET_BYTES 1500
#define CHUNK_BYTES 1024
#define BLOCK_CHUNKS 60 /* one bit each in a word */
#define MAX_DURATION_NS (6 * 3600 * SECOND)
#define MAX_CAP_BYTES 40000000000LL /* so that the log stays within what cellbench reads */
#define MAX_RATE_BYTES_PER_S 10000000000LL

enum type { HELLO, CHALLENGE, WELCOME, REFUSAL, FLOW, FETCH, CHUNK, TYPE_COUNT };
enum channel { DATA_CHANNEL, FEEDBACK_CHANNEL, CHANNEL_COUNT };
enum refusal { BUSY, SESSION_OVER, CANNOT_LOG, NO_SUCH_LOG, REFUSAL_COUNT };

/* What a receiver tells the sender. */
struct report {
	int64_t position_bytes; /* the furthest that has arrived; nothing before it is awaited */
	int64_t recent_bytes_per_s, peak_bytes_per_s;
	int64_t wanted_queue_bytes;
	int64_t least_transit_ns; /* arrival time minus send time, across the two clocks */
	int64_t queue_delay_ns;
};

/* What a sender tells the receiver. */
struct progress {
	int64_t sequence;
	int64_t position_bytes; /* IP bytes sent on the data channel, with this packet */
	int64_t paused_ns; /* all the time in which it sent not even probes */
	int64_t late_stamp_ns, late_until_ns; /* the last batch that left well after its stamp */
};

struct message {
	int64_t magic, kind; /* kind is type and channel, and a CHUNK's length */
	int64_t session, sent_ns;
	union {
		struct {
			int64_t cookie, packet_bytes, has_feedback, duration_ns, delay_every_ns;
		} hello;
		int64_t cookie, refusal;
		struct {
			struct progress progress;
			struct report report;
			int64_t feedback_transit_ns; /* the least of the last second, or NEVER */
			int64_t allowance_bytes; /* the position up to which the server may send data */
			int64_t is_steering; /* the report is valid */
		} flow;
		struct {
			int64_t cookie, block, wanted_chunks;
		} fetch;
		struct {
			int64_t number, log_bytes, is_last_asked;
		} chunk;
	};
};

enum verdict { GENUINE, MALFORMED, FORGED };

static inline int64_t kind_of(enum type type, enum channel channel, size_t body_bytes)
{
	return type | channel << 8 | body_bytes << 16;
}

#define TYPE(message) ((enum type)((message)->kind & 0xff))
#define CHANNEL(message) ((enum channel)((message)->kind >> 8 & 0xff))
#define BODY_BYTES(message) ((size_t)((uint64_t)(message)->kind >> 16))

struct key key_of_token(const char *token);
void encode(struct key key, const struct message *message, uint8_t *datagram);
enum verdict decode(struct key key, const uint8_t *datagram, size_t bytes, struct message *message);
