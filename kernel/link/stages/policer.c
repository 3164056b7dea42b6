// SPDX-License-Identifier: GPL-2.0
/*
 * A token bucket that starts full, and is refilled each millisecond. A packet pays its
 * IP length and passes at once. If the tokens are too few, it is dropped and pays nothing.
 */
#include "path.h"

/* With this many, a rate in bits per second is also the tokens of one millisecond. */
#define TOKENS_PER_BYTE (BITS_PER_BYTE * MSEC_PER_SEC)

struct policer {
	u64 rate_bps, burst_bytes;

	u64 missing_tokens; /* from a full bucket */
	u32 refilled_ms;
};

static void policer_enqueue(struct stage *stage, struct sk_buff *skb)
{
	struct policer *policer = stage_state(stage);
	u64 refill = (stage->path->now_ms - policer->refilled_ms) * policer->rate_bps;
	u64 price = (u64)ip_size(skb) * TOKENS_PER_BYTE;

	policer->missing_tokens -= min(refill, policer->missing_tokens);
	policer->refilled_ms = stage->path->now_ms;
	if (policer->missing_tokens + price > policer->burst_bytes * TOKENS_PER_BYTE) {
		stage_drop(stage, skb);
		return;
	}
	policer->missing_tokens += price;
	stage_pass(stage, skb);
}

const struct stage_ops policer_ops = {
	.name = "policer",
	.state_bytes = sizeof(struct policer),
	.options = (const struct option[]){
		OPTION(struct policer, rate_bps),
		OPTION(struct policer, burst_bytes),
		{}
	},
	.enqueue = policer_enqueue,
};
