// SPDX-License-Identifier: GPL-2.0
/*
 * The radio's wake-up. It is idle at the start, and after a time without packets. The next
 * packet starts a promotion, and both directions wait until that is over. The network reaches
 * an idle phone only at the times of paging.
 */
#include "waiting.h"

struct promotion {
	u64 length_ms, idle_after_ms, paging_ms;
};

/* The stages of both directions share it. */
static struct {
	struct stage *downlink;
	u64 connected_from_ns, idle_from_ns;
} radio;

static int promotion_init(struct stage *stage)
{
	if (!stage->path->options.is_uplink)
		radio.downlink = stage;
	return waiting_init(stage);
}

static void stay_awake(struct stage *stage)
{
	const struct promotion *promotion = stage_state(stage);

	radio.idle_from_ns = max(stage->path->now_ns, radio.connected_from_ns) +
			     promotion->idle_after_ms * NSEC_PER_MSEC;
}

static void promotion_enqueue(struct stage *stage, struct sk_buff *skb)
{
	const struct promotion *promotion = stage_state(stage);
	u64 now_ns = stage->path->now_ns, start_ns = now_ns, end_ns;

	if (stage == radio.downlink)
		start_ns = roundup(now_ns, promotion->paging_ms * NSEC_PER_MSEC);
	end_ns = start_ns + promotion->length_ms * NSEC_PER_MSEC;
	/* A phone that has something to send does not wait to be paged. */
	if (now_ns >= radio.idle_from_ns || end_ns < radio.connected_from_ns) {
		radio.connected_from_ns = end_ns;
		waiting_hasten(radio.downlink, end_ns);
	}
	stay_awake(stage);
	wait_until(stage, skb, radio.connected_from_ns);
}

static void promotion_advance(struct stage *stage)
{
	const struct link_path *path = stage->path;

	waiting_advance(stage);
	/* Packets that the cell has yet to send keep the radio awake too. */
	for (u32 position = stage->position + 1; position <= path->options.measured; position++)
		if (held_count(path->stages[position]))
			stay_awake(stage);
}

const struct stage_ops promotion_ops = {
	.name = "promotion",
	.state_bytes = sizeof(struct promotion),
	.options = (const struct option[]){
		OPTION(struct promotion, length_ms),
		OPTION(struct promotion, idle_after_ms),
		OPTION(struct promotion, paging_ms),
		{}
	},
	.init = promotion_init,
	.enqueue = promotion_enqueue,
	.advance = promotion_advance,
	.next_event_ns = waiting_next_event_ns,
	.drain = waiting_drain,
};
