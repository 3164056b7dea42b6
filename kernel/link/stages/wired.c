// SPDX-License-Identifier: GPL-2.0
/*
 * A wire of constant rate behind a drop-tail queue. A packet takes the time of its IP length.
 * The queue counts as the cell's does, and so without the packet in transit.
 *
 * In slots, a packet leaves in the millisecond in which its last bit is sent. So a wire that
 * is fast enough changes nothing.
 */
#include "waiting.h"

struct wired {
	u64 rate_bps, limit_bytes, limit_packets;

	u64 busy_until_ps;
};

static bool has_room(struct stage *stage, const struct sk_buff *skb)
{
	const struct sk_buff *in_transit = skb_peek(&stage->waiting.packets);
	const struct wired *wired = stage_state(stage);

	if (!in_transit)
		return true;
	if (wired->limit_packets)
		return skb_queue_len(&stage->waiting.packets) <= wired->limit_packets;
	return stage->waiting.bytes - link_size(in_transit) + link_size(skb) <= wired->limit_bytes;
}

static void wired_enqueue(struct stage *stage, struct sk_buff *skb)
{
	struct wired *wired = stage_state(stage);
	u64 due_ns;

	if (!has_room(stage, skb)) {
		stage_drop(stage, skb);
		return;
	}
	wired->busy_until_ps = max(wired->busy_until_ps, stage->path->now_ns * PSEC_PER_NSEC) +
			       ip_size(skb) * PSEC_PER_SEC * BITS_PER_BYTE / wired->rate_bps;
	due_ns = wired->busy_until_ps / PSEC_PER_NSEC;
	if (!stage->path->options.is_smooth)
		due_ns = rounddown(due_ns, NSEC_PER_MSEC);
	wait_until(stage, skb, due_ns);
}

const struct stage_ops wired_ops = {
	.name = "wired",
	.state_bytes = sizeof(struct wired),
	.options = (const struct option[]){
		OPTION(struct wired, rate_bps),
		OPTION(struct wired, limit_bytes),
		OPTION(struct wired, limit_packets),
		{}
	},
	.init = waiting_init,
	.enqueue = wired_enqueue,
	.advance = waiting_advance,
	.next_event_ns = waiting_next_event_ns,
	.drain = waiting_drain,
};
