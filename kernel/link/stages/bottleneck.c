// SPDX-License-Identifier: GPL-2.0
/*
 * The bottleneck, by the rules of Mahimahi's mm-link. The series is the budget of
 * each millisecond, in bytes.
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
#include <net/inet_ecn.h>

#include "queues.h"

#define MILLIONTHS 1000000

struct bottleneck {
	struct queue_options queue;
	u64 burst_bytes;     /* that smooth service may save up */
	u64 ce_threshold_us; /* marks ECN packets that waited longer; 0: never */

	struct Qdisc *qdisc;
	struct sk_buff *in_transit;
	u32 unpaid_bytes;
	u64 credit; /* of smooth service, in millionths of a byte */
	u64 credited_until_ns;
	u32 offered_until_ms;
};

/* A queue frees what it drops and tells nobody, so each packet's destructor counts it. */
static struct stage *stage_of_queue;

static void count_drop(struct sk_buff *skb)
{
	stage_count_drop(stage_of_queue, skb);
}

static int bottleneck_init(struct stage *stage)
{
	struct bottleneck *link = stage_state(stage);

	link->qdisc = mahimahi_queue(stage->path, &link->queue);
	if (is_measured(stage))
		stage->path->queue = &link->qdisc;
	return link->qdisc ? 0 : -ENOMEM;
}

static void join_queue(struct stage *stage, struct sk_buff *skb)
{
	struct bottleneck *link = stage_state(stage);
	struct sk_buff *dropped = NULL;

	stage_of_queue = stage;
	skb->destructor = count_drop;
	/* A router knows a flow by its headers, not by its socket. */
	skb_clear_hash(skb);
	skb->priority = 0;
	packet_state(skb)->arrival_ns = stage->path->now_ns;
	/* fq_codel and cake limit bytes by truesize, so for now that is the link's size too. */
	packet_state(skb)->truesize = skb->truesize;
	qdisc_skb_cb(skb)->pkt_len = skb->truesize = link_size(skb);
	link->qdisc->enqueue(skb, link->qdisc, &dropped);
	if (dropped)
		kfree_skb_list(dropped);
}

/* Returns whether a packet is in transit, after taking one from the queue if need be. */
static bool is_busy(struct stage *stage)
{
	struct bottleneck *link = stage_state(stage);
	struct sk_buff *skb;

	stage_of_queue = stage;
	if (!link->in_transit && link->qdisc->q.qlen && (skb = link->qdisc->dequeue(link->qdisc))) {
		skb->destructor = NULL;
		link->unpaid_bytes = skb->truesize;
		skb->truesize = packet_state(skb)->truesize;
		link->in_transit = skb;
	}
	return link->in_transit;
}

static struct sk_buff *take_in_transit(struct bottleneck *link)
{
	struct sk_buff *skb = link->in_transit;

	link->in_transit = NULL;
	return skb;
}

static void depart(struct stage *stage, struct sk_buff *skb)
{
	const struct bottleneck *link = stage_state(stage);
	u64 wait_ns = stage->path->now_ns - packet_state(skb)->arrival_ns;

	if (link->ce_threshold_us && wait_ns > link->ce_threshold_us * NSEC_PER_USEC)
		INET_ECN_set_ce(skb);
	stage_pass(stage, skb);
}

/* Passes on each packet that the budget pays off, and returns what is left of it. */
static u64 spend(struct stage *stage, u64 budget_bytes)
{
	struct bottleneck *link = stage_state(stage);

	while (budget_bytes && is_busy(stage)) {
		u32 paid_bytes = min_t(u64, budget_bytes, link->unpaid_bytes);

		budget_bytes -= paid_bytes;
		link->unpaid_bytes -= paid_bytes;
		if (!link->unpaid_bytes)
			depart(stage, take_in_transit(link));
	}
	return budget_bytes;
}

/* Spends the credit that has grown until now. Bytes per ms are millionths of a byte per ns. */
static void serve_smoothly(struct stage *stage)
{
	struct bottleneck *link = stage_state(stage);
	u64 now_ns = stage->path->now_ns;

	link->credit += (now_ns - link->credited_until_ns) * stage->series_value;
	link->credited_until_ns = now_ns;
	link->credit = spend(stage, link->credit / MILLIONTHS) * MILLIONTHS + link->credit % MILLIONTHS;
	if (!is_busy(stage))
		link->credit = min(link->credit, link->burst_bytes * MILLIONTHS);
}

static void bottleneck_enqueue(struct stage *stage, struct sk_buff *skb)
{
	const struct bottleneck *link = stage_state(stage);

	join_queue(stage, skb);
	if (stage->path->options.is_smooth && !link->in_transit)
		serve_smoothly(stage);
}

static void bottleneck_advance(struct stage *stage)
{
	struct bottleneck *link = stage_state(stage);
	u32 finished_ms = stage->path->now_ns / NSEC_PER_MSEC;

	/* A millisecond's budget counts as offered once that millisecond is over. */
	if (finished_ms > link->offered_until_ms && finished_ms <= stage->path->options.duration_ms) {
		stage->counters.offered_bytes += stage->series_value;
		link->offered_until_ms = finished_ms;
	}
	if (stage->path->options.is_smooth)
		serve_smoothly(stage);
	else
		spend(stage, stage->series_value);
}

static u64 bottleneck_next_event_ns(struct stage *stage)
{
	const struct bottleneck *link = stage_state(stage);
	u64 owed = (u64)link->unpaid_bytes * MILLIONTHS - link->credit;

	if (!link->in_transit || !stage->series_value)
		return U64_MAX;
	return stage->path->now_ns + DIV_ROUND_UP(owed, stage->series_value);
}

static struct sk_buff *bottleneck_drain(struct stage *stage)
{
	return is_busy(stage) ? take_in_transit(stage_state(stage)) : NULL;
}

const struct stage_ops bottleneck_ops = {
	.name = "bottleneck",
	.state_bytes = sizeof(struct bottleneck),
	.options = (const struct option[]){
		OPTION(struct bottleneck, queue.kind),
		OPTION(struct bottleneck, queue.target_ms),
		OPTION(struct bottleneck, queue.interval_ms),
		OPTION(struct bottleneck, queue.limit_bytes),
		OPTION(struct bottleneck, queue.limit_packets),
		OPTION(struct bottleneck, queue.seed),
		OPTION(struct bottleneck, burst_bytes),
		OPTION(struct bottleneck, ce_threshold_us),
		{}
	},
	.init = bottleneck_init,
	.enqueue = bottleneck_enqueue,
	.advance = bottleneck_advance,
	.next_event_ns = bottleneck_next_event_ns,
	.drain = bottleneck_drain,
};
