/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The bottleneck, by the rules of Mahimahi's mm-link:
 *
 * - A packet's size is its IP length plus 4, the header of a TUN device.
 * - A delivery opportunity is a budget of 1504 bytes. It pays for the packet in
 *   transit, then for packets from the queue. What is left over is lost.
 * - A packet in transit has left the queue and no longer counts toward its limit.
 * - A packet departs with the opportunity that pays its last byte.
 * - The opportunities of a millisecond come before its arrivals, so every packet
 *   waits at least 1 ms.
 */
#ifndef CELLBENCH_LINK_H
#define CELLBENCH_LINK_H

#include <net/sch_generic.h>

#define OPPORTUNITY_BYTES 1504

struct link {
	struct Qdisc *queue;
	struct sk_buff *in_transit;
	u32 unpaid_bytes;
};

static inline u32 link_size(const struct sk_buff *skb)
{
	return skb->len - skb_network_offset(skb) + 4;
}

/* Whenever the queue drops the packet, now or later, it calls on_drop. */
static inline void link_arrive(struct link *link, struct sk_buff *skb,
			       void (*on_drop)(struct sk_buff *skb))
{
	struct sk_buff *dropped = NULL;

	skb->destructor = on_drop;
	qdisc_skb_cb(skb)->pkt_len = link_size(skb);
	link->queue->enqueue(skb, link->queue, &dropped);
	kfree_skb_list(dropped);
}

/* Spends from the budget, and returns the next packet that it pays off, if any. */
static inline struct sk_buff *link_serve(struct link *link, u64 *budget_bytes)
{
	struct sk_buff *skb = link->in_transit;
	u32 paid_bytes;

	if (!*budget_bytes)
		return NULL;
	if (!skb) {
		skb = link->queue->dequeue(link->queue);
		if (!skb)
			return NULL;
		skb->destructor = NULL;
		link->unpaid_bytes = link_size(skb);
	}
	paid_bytes = min_t(u64, *budget_bytes, link->unpaid_bytes);
	*budget_bytes -= paid_bytes;
	link->unpaid_bytes -= paid_bytes;
	link->in_transit = link->unpaid_bytes ? skb : NULL;
	return link->unpaid_bytes ? NULL : skb;
}

#endif
