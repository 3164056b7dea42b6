// SPDX-License-Identifier: GPL-2.0
/*
 * Link-layer retransmission. The packets of one millisecond are a block, and each try of
 * it may fail. A block is never lost, and never overtakes another.
 */
#include "random.h"
#include "waiting.h"

struct harq {
	u64 failure_ppb, seed;
	u64 tries, retry_ms;
	u64 recovery_ms; /* that the layer above takes to resend a block whose last try failed */

	struct rnd_state random;
	u32 next_block_ms, block_delay_ms;
};

static int harq_init(struct stage *stage)
{
	struct harq *harq = stage_state(stage);

	seed_generator(&harq->random, harq->seed);
	return waiting_init(stage);
}

static u32 draw_delay_ms(struct harq *harq)
{
	for (u32 failures = 0; failures < harq->tries; failures++)
		if (!happens(&harq->random, harq->failure_ppb))
			return failures * harq->retry_ms;
	return (harq->tries - 1) * harq->retry_ms + harq->recovery_ms;
}

static void harq_enqueue(struct stage *stage, struct sk_buff *skb)
{
	struct harq *harq = stage_state(stage);

	/* Empty blocks are drawn too, so that every algorithm meets the same failures. */
	for (; harq->next_block_ms <= stage->path->now_ms; harq->next_block_ms++)
		harq->block_delay_ms = draw_delay_ms(harq);
	wait_until(stage, skb, stage->path->now_ns + harq->block_delay_ms * NSEC_PER_MSEC);
}

const struct stage_ops harq_ops = {
	.name = "harq",
	.state_bytes = sizeof(struct harq),
	.options = (const struct option[]){
		OPTION(struct harq, failure_ppb),
		OPTION(struct harq, seed),
		OPTION(struct harq, tries),
		OPTION(struct harq, retry_ms),
		OPTION(struct harq, recovery_ms),
		{}
	},
	.init = harq_init,
	.enqueue = harq_enqueue,
	.advance = waiting_advance,
	.next_event_ns = waiting_next_event_ns,
	.drain = waiting_drain,
};
