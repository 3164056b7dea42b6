/* SPDX-License-Identifier: GPL-2.0 */
/* Propagation delay: a ring with a list for each millisecond, each in order of due time. */
#ifndef CELLBENCH_DELAY_H
#define CELLBENCH_DELAY_H

#include <linux/skbuff.h>

struct delay_line {
	struct sk_buff_head *ring;
	u32 ring_size; /* a power of 2 */
	u64 latest_due_ns;
	bool reorders; /* may a packet overtake when the delay falls? */
};

static inline u64 *due_ns_of(const struct sk_buff *skb)
{
	return (u64 *)skb->cb;
}

static inline struct sk_buff_head *delay_list(struct delay_line *line, u64 time_ms)
{
	return &line->ring[time_ms & (line->ring_size - 1)];
}

static inline int delay_init(struct delay_line *line, u32 max_delay_ms, bool reorders)
{
	line->reorders = reorders;
	line->ring_size = roundup_pow_of_two(max_delay_ms + 2);
	line->ring = kvcalloc(line->ring_size, sizeof(*line->ring), GFP_KERNEL);
	if (!line->ring)
		return -ENOMEM;
	for (u32 i = 0; i < line->ring_size; i++)
		__skb_queue_head_init(&line->ring[i]);
	return 0;
}

/* A flow's own further delay is outside the rule on order: other flows do not wait for it. */
static inline void delay_hold(struct delay_line *line, struct sk_buff *skb, u64 due_ns, u64 own_ns)
{
	struct sk_buff_head *list;
	struct sk_buff *before;

	line->latest_due_ns = max(line->latest_due_ns, due_ns);
	due_ns = (line->reorders ? due_ns : line->latest_due_ns) + own_ns;
	*due_ns_of(skb) = due_ns;
	list = delay_list(line, due_ns / NSEC_PER_MSEC);
	skb_queue_reverse_walk(list, before)
		if (*due_ns_of(before) <= due_ns)
			break;
	__skb_queue_after(list, before, skb);
}

/* When the next packet of this millisecond is due. */
static inline u64 delay_next_ns(struct delay_line *line, u32 now_ms)
{
	const struct sk_buff *first = skb_peek(delay_list(line, now_ms));

	return first ? *due_ns_of(first) : U64_MAX;
}

static inline struct sk_buff *delay_release(struct delay_line *line, u32 now_ms, u64 now_ns)
{
	return delay_next_ns(line, now_ms) <= now_ns ? __skb_dequeue(delay_list(line, now_ms)) : NULL;
}

#endif
