// SPDX-License-Identifier: GPL-2.0
/* The packets that wait in a stage. waiting.h describes the functions. */
#include "waiting.h"

struct wait_times {
	u64 since_ns, due_ns;
};

/* They lie in the part of skb->cb that belongs to whichever queue has the packet. */
static struct wait_times *times_of(const struct sk_buff *skb)
{
	qdisc_cb_private_validate(skb, sizeof(struct wait_times));
	return (struct wait_times *)qdisc_skb_cb(skb)->data;
}

int waiting_init(struct stage *stage)
{
	char suffix[16];

	snprintf(suffix, sizeof(suffix), "%u.packets", stage->position);
	stage->waiting.log = host_file_create(stage->path->name, suffix);
	__skb_queue_head_init(&stage->waiting.packets);
	return 0;
}

void wait_until(struct stage *stage, struct sk_buff *skb, u64 due_ns)
{
	*times_of(skb) = (struct wait_times){ .since_ns = stage->path->now_ns, .due_ns = due_ns };
	stage->waiting.bytes += link_size(skb);
	__skb_queue_tail(&stage->waiting.packets, skb);
	waiting_advance(stage);
}

void waiting_hasten(struct stage *stage, u64 due_ns)
{
	struct sk_buff *skb;

	skb_queue_walk(&stage->waiting.packets, skb)
		times_of(skb)->due_ns = min(times_of(skb)->due_ns, due_ns);
}

void waiting_advance(struct stage *stage)
{
	while (waiting_next_event_ns(stage) <= stage->path->now_ns) {
		struct sk_buff *skb = __skb_dequeue(&stage->waiting.packets);

		stage->waiting.bytes -= link_size(skb);
		log_packet(stage->waiting.log, stage->path, skb, times_of(skb)->since_ns, FATE_DEPARTED);
		stage_pass(stage, skb);
	}
}

u64 waiting_next_event_ns(struct stage *stage)
{
	const struct sk_buff *first = skb_peek(&stage->waiting.packets);

	return first ? times_of(first)->due_ns : U64_MAX;
}

struct sk_buff *waiting_drain(struct stage *stage)
{
	host_file_flush(stage->waiting.log);
	return __skb_dequeue(&stage->waiting.packets);
}
