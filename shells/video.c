// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A DASH player. It fetches one segment at a time over one connection, whenever
 * its buffer has room, and plays from the first segment on. Its quality is the
 * higher of two, as docs/flows.md describes:
 *
 * - the highest that 90% of the recent throughput sustains;
 * - one that rises with the buffer, from the lowest rate at a third full to the
 *   highest at five sixths.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "flow.h"

#define RECENT_SEGMENTS 5
#define SAFETY 0.9

struct player {
	uint64_t segment_bytes[MAX_QUALITIES];
	int qualities, segments;
	double ns_per_byte[RECENT_SEGMENTS];
	uint64_t dry_ns; /* when the buffer will be empty */
};

void serve_video(int fd)
{
	uint64_t bytes;

	while (must(recv(fd, &bytes, sizeof(bytes), MSG_WAITALL), "await a request"))
		send_zeros(fd, bytes);
}

static int choose_quality(const struct player *player, const struct flow *flow, uint64_t now_ns)
{
	const uint64_t *sizes = player->segment_bytes;
	int recent = MIN(player->segments, RECENT_SEGMENTS), quality = player->qualities - 1;
	double buffered_ms = (MAX(player->dry_ns, now_ns) - now_ns) / (double)NS_PER_MS;
	double rise = 2 * (buffered_ms / (flow->most_buffered_ms - flow->segment_ms) - 1.0 / 3);
	double allowed_bytes = sizes[0] + rise * (sizes[quality] - sizes[0]), ns_per_byte = 0;

	/* The mean of these gives the harmonic mean of the throughputs. */
	for (int i = 0; i < recent; i++)
		ns_per_byte += player->ns_per_byte[i] / recent;
	if (recent)
		allowed_bytes = MAX(allowed_bytes, SAFETY * flow->segment_ms * NS_PER_MS / ns_per_byte);
	while (quality && sizes[quality] > allowed_bytes)
		quality--;
	return quality;
}

void play_video(const struct flow *flow)
{
	uint64_t room_ns = (flow->most_buffered_ms - flow->segment_ms) * NS_PER_MS, asked_ns;
	struct player player = { 0 };

	for (char *text = flow->ladder; *text && player.qualities < MAX_QUALITIES; text += *text == ':')
		player.segment_bytes[player.qualities++] = strtoull(text, &text, 10);
	while ((asked_ns = monotonic_ns()) < flow_time_ns(flow, flow->stop_ms)) {
		int quality = choose_quality(&player, flow, asked_ns);
		uint64_t bytes = player.segment_bytes[quality], got_ns;

		log_transfer_start(flow, bytes, quality);
		must(send(flow->client_fd, &bytes, sizeof(bytes), MSG_NOSIGNAL), "ask for a segment");
		receive_zeros(flow, flow->client_fd, bytes, !player.segments);
		log_transfer_end(flow);
		got_ns = monotonic_ns();
		player.ns_per_byte[player.segments++ % RECENT_SEGMENTS] = (double)(got_ns - asked_ns) / bytes;
		player.dry_ns = MAX(player.dry_ns, got_ns) + flow->segment_ms * NS_PER_MS;
		sleep_until(MAX(player.dry_ns, room_ns) - room_ns);
	}
}
