// SPDX-License-Identifier: GPL-2.0
/*
 * Handovers. One that succeeds is only a gap in the bottleneck's budgets. The series is 1
 * during one that fails, which drops the bottleneck's queue and all that arrives.
 */
#include "path.h"

static void handover_enqueue(struct stage *stage, struct sk_buff *skb)
{
	if (stage->series_value)
		stage_drop(stage, skb);
	else
		stage_pass(stage, skb);
}

static void handover_advance(struct stage *stage)
{
	struct stage *cell = measured_stage(stage->path);
	struct sk_buff *skb;

	while (stage->series_value && (skb = cell->ops->drain(cell)))
		stage_drop(cell, skb);
}

/* Handovers begin and end on whole milliseconds. */
static u64 handover_next_event_ns(struct stage *stage)
{
	return U64_MAX;
}

const struct stage_ops handover_ops = {
	.name = "handover",
	.enqueue = handover_enqueue,
	.advance = handover_advance,
	.next_event_ns = handover_next_event_ns,
};
