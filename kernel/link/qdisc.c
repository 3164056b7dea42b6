// SPDX-License-Identifier: GPL-2.0
/*
 * A path as a qdisc. It has two classes, for children: the bottleneck's queue,
 * which is one of Mahimahi's until another is put there, and the sender's pacer.
 */
#include <net/pkt_sched.h>

#include "path.h"

static u32 data_segments(const struct sk_buff *skb)
{
	return carries_tcp_data(skb) ? segment_count(skb) : 0;
}

static void admit(struct link_path *path, struct sk_buff *skb, u32 flow)
{
	struct entry_counters *entry = &path->entries[flow];
	const struct flow_plan *plan = &flow_plans[flow];
	u32 with_data = data_segments(skb);

	/* A flow stops by falling silent, whatever its socket still holds. */
	if (with_data && path->options.stops_flows && plan->is_upward == path->options.is_uplink &&
	    path->now_ms >= plan->stop_ms) {
		entry->withheld += with_data;
		kfree_skb(skb);
		return;
	}
	entry->entered += segment_count(skb);
	entry->entered_with_data += with_data;
	path_enter(path, skb);
}

/* Takes a packet into the path. It never fails: a sender must learn of drops from the network. */
static int path_enqueue(struct sk_buff *skb, struct Qdisc *qdisc, struct sk_buff **to_free)
{
	struct link_path *path = qdisc_priv(qdisc);
	u32 flow = flow_of(skb, path->options.is_uplink);

	if (!path->running || flow >= MAX_FLOWS) {
		path->counters.strays++;
		__qdisc_drop(skb, to_free);
	} else if (path->pacer) {
		path->entries[flow].withheld += data_segments(skb);
		if (path->pacer->enqueue(skb, path->pacer, to_free) != NET_XMIT_SUCCESS)
			path->counters.strays++;
	} else {
		admit(path, skb, flow);
	}
	return NET_XMIT_SUCCESS;
}

static struct sk_buff *path_dequeue(struct Qdisc *qdisc)
{
	struct link_path *path = qdisc_priv(qdisc);
	struct sk_buff *skb;

	while (path->pacer && path->running && (skb = path->pacer->dequeue(path->pacer))) {
		u32 flow = flow_of(skb, path->options.is_uplink);

		path->entries[flow].withheld -= data_segments(skb);
		admit(path, skb, flow);
	}
	skb = __skb_dequeue(&path->leaving);
	if (skb)
		qdisc->q.qlen--;
	return skb;
}

static int path_init(struct Qdisc *qdisc, struct nlattr *text, struct netlink_ext_ack *extack)
{
	char *items __free(kfree) = text ? nla_strdup(text, GFP_KERNEL) : NULL;
	struct link_path *path = qdisc_priv(qdisc);
	int error;

	if (!items)
		return -EINVAL;
	path->qdisc = qdisc;
	error = build_path(path, items);
	if (!error)
		path_start(path);
	return error;
}

static int path_graft(struct Qdisc *qdisc, unsigned long class, struct Qdisc *child,
		      struct Qdisc **old, struct netlink_ext_ack *extack)
{
	struct link_path *path = qdisc_priv(qdisc);
	struct Qdisc **place = class == CLASS_QUEUE ? path->queue : &path->pacer;

	if (!place)
		return -EOPNOTSUPP;
	child->flags |= TCQ_F_NOPARENT; /* the path itself counts what a child drops */
	*old = *place;
	*place = child;
	return 0;
}

static unsigned long path_find(struct Qdisc *qdisc, u32 class)
{
	return TC_H_MIN(class);
}

static struct Qdisc *path_leaf(struct Qdisc *qdisc, unsigned long class)
{
	return NULL;
}

static void path_walk(struct Qdisc *qdisc, struct qdisc_walker *walker)
{
}

static const struct Qdisc_class_ops class_ops = {
	.graft	= path_graft,
	.find	= path_find,
	.leaf	= path_leaf,
	.walk	= path_walk,
};

/* A path lasts as long as its guest, so there is nothing to destroy. */
struct Qdisc_ops path_qdisc_ops __read_mostly = {
	.id		= CELLBENCH_QDISC,
	.cl_ops		= &class_ops,
	.priv_size	= sizeof(struct link_path),
	.init		= path_init,
	.enqueue	= path_enqueue,
	.dequeue	= path_dequeue,
	.peek		= qdisc_peek_dequeued,
	.owner		= THIS_MODULE,
};
