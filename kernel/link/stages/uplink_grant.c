// SPDX-License-Identifier: GPL-2.0
/*
 * Uplink scheduling. A phone whose queue is empty asks for a grant at its next chance, and
 * its packets wait until that comes. While its queue is not empty, it needs no request.
 */
#include "waiting.h"

struct uplink_grant {
	u64 period_ms; /* between two chances to ask */
	u64 delay_ms;  /* from the request to the grant */

	u64 granted_ns; /* the time of the latest grant, which may lie ahead */
};

static void uplink_grant_enqueue(struct stage *stage, struct sk_buff *skb)
{
	struct uplink_grant *grant = stage_state(stage);

	if (skb_queue_empty(&stage->waiting.packets) && !held_count(measured_stage(stage->path)))
		grant->granted_ns = roundup(stage->path->now_ns, grant->period_ms * NSEC_PER_MSEC) +
				    grant->delay_ms * NSEC_PER_MSEC;
	wait_until(stage, skb, grant->granted_ns);
}

const struct stage_ops uplink_grant_ops = {
	.name = "uplink_grant",
	.state_bytes = sizeof(struct uplink_grant),
	.options = (const struct option[]){
		OPTION(struct uplink_grant, period_ms),
		OPTION(struct uplink_grant, delay_ms),
		{}
	},
	.init = waiting_init,
	.enqueue = uplink_grant_enqueue,
	.advance = waiting_advance,
	.next_event_ns = waiting_next_event_ns,
	.drain = waiting_drain,
};
