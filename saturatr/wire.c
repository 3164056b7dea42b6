// SPDX-License-Identifier: GPL-2.0-or-later
#include <endian.h>
#include <string.h>

#include "wire.h"

#define MAX_TIME_NS (4000000000 * SECOND) /* the year 2096; two such add up within 64 bits */
#define MAX_POSITION_BYTES (4 * MAX_CAP_BYTES)

_Static_assert(sizeof(struct message) == 8 * MESSAGE_WORDS, "a message is whole words");

struct key key_of_token(const char *token)
{
	return (struct key){ siphash((struct key){ WIRE_MAGIC, 0 }, token, strlen(token)),
			     siphash((struct key){ WIRE_MAGIC, 1 }, token, strlen(token)) };
}

static uint64_t signature(struct key key, const uint8_t *datagram, size_t body_bytes)
{
	return htobe64(siphash(key, datagram + 8, HEADER_BYTES - 8 + body_bytes));
}

/* Writes the message's header into the datagram, and signs it. Any body must be there already. */
void encode(struct key key, const struct message *message, uint8_t *datagram)
{
	uint64_t words[MESSAGE_WORDS], signed_as;

	memcpy(words, message, sizeof(words));
	words[0] = WIRE_MAGIC;
	for (int i = 0; i < MESSAGE_WORDS; i++)
		words[i] = htobe64(words[i]);
	memcpy(datagram + 8, words, sizeof(words));
	signed_as = signature(key, datagram, BODY_BYTES(message));
	memcpy(datagram, &signed_as, 8);
}

static bool up_to(int64_t value, int64_t most)
{
	return value >= 0 && value <= most;
}

static bool is_transit(int64_t transit_ns)
{
	return transit_ns >= -MAX_TIME_NS && transit_ns <= MAX_TIME_NS;
}

static bool is_valid_flow(const struct message *message)
{
	const struct progress *progress = &message->flow.progress;
	const struct report *report = &message->flow.report;
	int64_t feedback_transit_ns = message->flow.feedback_transit_ns;

	return up_to(progress->sequence, UINT32_MAX) &&
	       up_to(progress->position_bytes, MAX_POSITION_BYTES) &&
	       up_to(progress->paused_ns, MAX_TIME_NS) &&
	       up_to(progress->late_stamp_ns, MAX_TIME_NS) &&
	       up_to(progress->late_until_ns, MAX_TIME_NS) &&
	       up_to(report->position_bytes, MAX_POSITION_BYTES) &&
	       up_to(report->recent_bytes_per_s, MAX_RATE_BYTES_PER_S) &&
	       up_to(report->peak_bytes_per_s, MAX_RATE_BYTES_PER_S) &&
	       up_to(report->wanted_queue_bytes, MAX_POSITION_BYTES) &&
	       is_transit(report->least_transit_ns) &&
	       (feedback_transit_ns == NEVER || is_transit(feedback_transit_ns)) &&
	       up_to(message->flow.allowance_bytes, MAX_CAP_BYTES);
}

/* Checks that every field is in range, so that no sum elsewhere can overflow. */
static bool is_valid(const struct message *message)
{
	if (!up_to(message->sent_ns, MAX_TIME_NS))
		return false;
	switch (TYPE(message)) {
	case HELLO:
		return message->hello.packet_bytes >= MIN_PACKET_BYTES &&
		       message->hello.packet_bytes <= MAX_PACKET_BYTES &&
		       up_to(message->hello.duration_ns, MAX_DURATION_NS) &&
		       up_to(message->hello.delay_every_ns, MAX_DURATION_NS) &&
		       (message->hello.has_feedback || CHANNEL(message) == DATA_CHANNEL);
	case REFUSAL:
		return up_to(message->refusal, REFUSAL_COUNT - 1);
	case FLOW:
		return is_valid_flow(message);
	case FETCH:
		return up_to(message->fetch.block, UINT32_MAX) &&
		       up_to(message->fetch.wanted_chunks, (1LL << BLOCK_CHUNKS) - 1);
	case CHUNK:
		return up_to(message->chunk.number, UINT32_MAX) &&
		       up_to(message->chunk.log_bytes, MAX_CAP_BYTES);
	default:
		return true;
	}
}

enum verdict decode(struct key key, const uint8_t *datagram, size_t bytes, struct message *message)
{
	uint64_t words[MESSAGE_WORDS], signed_as;

	if (bytes < HEADER_BYTES || bytes > MAX_PACKET_BYTES)
		return MALFORMED;
	memcpy(&signed_as, datagram, 8);
	memcpy(words, datagram + 8, sizeof(words));
	for (int i = 0; i < MESSAGE_WORDS; i++)
		words[i] = be64toh(words[i]);
	memcpy(message, words, sizeof(words));
	if (message->magic != WIRE_MAGIC || TYPE(message) >= TYPE_COUNT ||
	    CHANNEL(message) >= CHANNEL_COUNT ||
	    BODY_BYTES(message) > MIN(bytes - HEADER_BYTES, CHUNK_BYTES))
		return MALFORMED;
	if (signed_as != signature(key, datagram, BODY_BYTES(message)))
		return FORGED;
	return is_valid(message) ? GENUINE : MALFORMED;
}
