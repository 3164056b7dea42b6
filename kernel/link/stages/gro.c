// SPDX-License-Identifier: GPL-2.0
/*
 * A receiver that coalesces segments, with Linux's own GRO. It is the last stage of a path.
 *
 * The stage is the receiver's device, which may hold packets for a flush time. They then cross
 * the veth pair one by one, and are counted there as on any path. At the far end a receive
 * handler takes them, and a NAPI poll gives all that came together to GRO.
 */
#include <linux/netdevice.h>

#include "path.h"

#define MARK_OF_GRO 1 /* on a packet that has been through it. Crossing the pair clears a mark */

struct gro {
	u64 flush_us;	/* from the first segment of data until all that wait are passed on */
	u64 warm_up_ms; /* which the counts of data leave out */

	struct sk_buff_head held, arrived; /* before and behind the veth pair */
	u64 flush_ns, arrived_count;
	struct napi_struct napi;
	struct gro_counters flows[MAX_FLOWS];
	struct host_file *totals;
};

static void count_received(struct stage *stage, const struct sk_buff *skb)
{
	struct gro *gro = stage_state(stage);
	struct gro_counters *flow = &gro->flows[flow_of(skb, stage->path->options.is_uplink)];

	flow->received += segment_count(skb);
	if (carries_tcp_data(skb) && stage->path->now_ns > gro->warm_up_ms * NSEC_PER_MSEC) {
		flow->data_segments += segment_count(skb);
		flow->data_packets++;
	}
}

/* Sees each packet twice: as it arrives, and as GRO hands it to the stack. */
static rx_handler_result_t receive(struct sk_buff **packet)
{
	struct sk_buff *skb = *packet;
	struct stage *stage = rcu_dereference(skb->dev->rx_handler_data);
	struct gro *gro = stage_state(stage);

	if (skb->mark == MARK_OF_GRO) {
		skb->mark = 0;
		count_received(stage, skb);
		return RX_HANDLER_PASS;
	}
	/* GRO takes a packet's pages, and a clone shares them with the sender's own copy. */
	if (skb_unclone(skb, GFP_ATOMIC))
		panic("cellbench: no memory to coalesce a packet");
	skb->mark = MARK_OF_GRO;
	__skb_queue_tail(&gro->arrived, skb);
	/* The pair carries 64 packets at a time, which must not cut a batch short. */
	if (++gro->arrived_count >= stage->counters.left)
		napi_schedule(&gro->napi);
	return RX_HANDLER_CONSUMED;
}

static int poll_arrived(struct napi_struct *napi, int budget)
{
	struct gro *gro = container_of(napi, struct gro, napi);
	struct sk_buff *skb;
	int done = 0;

	for (; done < budget && (skb = __skb_dequeue(&gro->arrived)); done++)
		napi_gro_receive(napi, skb);
	if (done < budget)
		napi_complete_done(napi, done);
	return done;
}

static int gro_init(struct stage *stage)
{
	struct net_device *sender = qdisc_dev(stage->path->qdisc), *receiver;
	struct gro *gro = stage_state(stage);

	scoped_guard(rcu)
		receiver = sender->netdev_ops->ndo_get_peer_dev(sender);
	gro->totals = host_file_create(stage->path->name, "gro");
	__skb_queue_head_init(&gro->held);
	__skb_queue_head_init(&gro->arrived);
	/* veth's own GRO is of no use: it needs a sender without TSO, and drops what overfills it. */
	receiver->features |= NETIF_F_GRO;
	netif_napi_add(receiver, &gro->napi, poll_arrived);
	napi_enable(&gro->napi);
	return netdev_rx_handler_register(receiver, receive, stage);
}

static u64 gro_next_event_ns(struct stage *stage)
{
	struct gro *gro = stage_state(stage);

	return skb_queue_empty(&gro->held) ? U64_MAX : gro->flush_ns;
}

static void gro_advance(struct stage *stage)
{
	struct gro *gro = stage_state(stage);

	while (gro_next_event_ns(stage) <= stage->path->now_ns)
		stage_pass(stage, __skb_dequeue(&gro->held));
}

/* Only TCP's data starts a wait. Other packets wait behind it, so that none overtakes. */
static void gro_enqueue(struct stage *stage, struct sk_buff *skb)
{
	struct gro *gro = stage_state(stage);

	if (skb_queue_empty(&gro->held))
		gro->flush_ns = stage->path->now_ns +
				(carries_tcp_data(skb) ? gro->flush_us * NSEC_PER_USEC : 0);
	__skb_queue_tail(&gro->held, skb);
	gro_advance(stage);
}

static struct sk_buff *gro_drain(struct stage *stage)
{
	struct gro *gro = stage_state(stage);

	if (!skb_queue_empty(&gro->held))
		return __skb_dequeue(&gro->held);
	host_file_write(gro->totals, gro->flows, flow_count * sizeof(*gro->flows));
	host_file_flush(gro->totals);
	return NULL;
}

const struct stage_ops gro_ops = {
	.name = "gro",
	.state_bytes = sizeof(struct gro),
	.options = (const struct option[]){
		OPTION(struct gro, flush_us),
		OPTION(struct gro, warm_up_ms),
		{}
	},
	.init = gro_init,
	.enqueue = gro_enqueue,
	.advance = gro_advance,
	.next_event_ns = gro_next_event_ns,
	.drain = gro_drain,
};
