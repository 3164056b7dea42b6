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
 *
 * Smooth service pays by the same rules, but from a budget that grows with each
 * nanosecond, and of which an idle link keeps up to a burst.
 */
#ifndef CELLBENCH_LINK_H
#define CELLBENCH_LINK_H

#include <net/sch_generic.h>

#define FULL_PACKET_BYTES 1504

struct link {
	struct Qdisc *queue;
	struct sk_buff *in_transit;
	u32 unpaid_bytes;
	u64 credit; /* of smooth service, in millionths of a byte */
	u64 credited_until_ns;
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
	skb_clear_hash(skb); /* a router knows a flow by its headers, not by its socket */
	/* fq_codel and cake limit bytes by truesize, so for now that is the link's size too. */
	skb->priority = skb->truesize;
	qdisc_skb_cb(skb)->pkt_len = skb->truesize = link_size(skb);
	link->queue->enqueue(skb, link->queue, &dropped);
	if (dropped)
		kfree_skb_list(dropped);
}

/* Returns whether a packet is in transit, after taking one from the queue if need be. */
static inline bool link_is_busy(struct link *link)
{
	struct sk_buff *skb;

	if (!link->in_transit && link->queue->q.qlen && (skb = link->queue->dequeue(link->queue))) {
		skb->destructor = NULL;
		link->unpaid_bytes = skb->truesize;
		skb->truesize = skb->priority;
		skb->priority = 0;
		link->in_transit = skb;
	}
	return link->in_transit;
}

/* Spends from the budget, and returns the next packet that it pays off, if any. */
static inline struct sk_buff *link_serve(struct link *link, u64 *budget_bytes)
{
	struct sk_buff *skb;
	u32 paid_bytes;

	if (!*budget_bytes || !link_is_busy(link))
		return NULL;
	paid_bytes = min_t(u64, *budget_bytes, link->unpaid_bytes);
	*budget_bytes -= paid_bytes;
	link->unpaid_bytes -= paid_bytes;
	if (link->unpaid_bytes)
		return NULL;
	skb = link->in_transit;
	link->in_transit = NULL;
	return skb;
}

#endif
