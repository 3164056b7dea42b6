/* SPDX-License-Identifier: GPL-2.0 */
/* Propagation delay in whole milliseconds, as in mm-delay: a ring with one list per due time. */
#ifndef CELLBENCH_DELAY_H
#define CELLBENCH_DELAY_H

#include <linux/skbuff.h>

struct delay_line {
	struct sk_buff_head *ring;
	u32 ring_size;
	u32 latest_due_ms;
	bool reorders; /* may a packet overtake when the delay falls? */
};

static inline int delay_init(struct delay_line *line, u32 max_delay_ms, bool reorders)
{
	line->reorders = reorders;
	line->ring_size = max_delay_ms + 1;
	line->ring = kvcalloc(line->ring_size, sizeof(*line->ring), GFP_KERNEL);
	if (!line->ring)
		return -ENOMEM;
	for (u32 i = 0; i < line->ring_size; i++)
		__skb_queue_head_init(&line->ring[i]);
	return 0;
}

static inline void delay_hold(struct delay_line *line, struct sk_buff *skb, u32 due_ms)
{
	line->latest_due_ms = max(line->latest_due_ms, due_ms);
	if (!line->reorders)
		due_ms = line->latest_due_ms;
	__skb_queue_tail(&line->ring[due_ms % line->ring_size], skb);
}

static inline struct sk_buff *delay_release(struct delay_line *line, u32 now_ms)
{
	return __skb_dequeue(&line->ring[now_ms % line->ring_size]);
}

#endif
